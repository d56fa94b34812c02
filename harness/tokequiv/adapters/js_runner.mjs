// transformers.js on the line protocol. Usage: node js_runner.mjs BUNDLE
// Two lines come before `hello`: tokenizer.json, then tokenizer_config.json.
import { Console } from "node:console";
import { pathToFileURL } from "node:url";

globalThis.console = new Console(process.stderr); // standard output is for replies

// Not readline, which may also split at U+2028.
async function* linesOf(stream) {
  let parts = [];
  for await (let block of stream) {
    for (let end; (end = block.indexOf(10)) >= 0; block = block.subarray(end + 1)) {
      yield Buffer.concat([...parts, block.subarray(0, end)]).toString();
      parts = [];
    }
    parts.push(block);
  }
}

async function imported(path) {
  const url = pathToFileURL(path);
  try {
    return await import(url);
  } catch (error) {
    if (error.message !== "self is not defined") throw error;
    globalThis.self = globalThis; // version 2 is bundled for browsers; a later one would take this for one
    return import(`${url}?again`);
  }
}

// The class is chosen as AutoTokenizer chooses it.
function build(library, data, config) {
  const base = library.PreTrainedTokenizer;
  if (!base) throw Error("the package exports neither PreTrainedTokenizer nor Tokenizer");
  const named = library[config.tokenizer_class?.replace(/Fast$/, "")];
  return new (named?.prototype instanceof base ? named : base)(data, config);
}

// A template's strftime_now must see the same time in every engine.
const RealDate = Date;
function stopClock(localTime) {
  globalThis.Date = class extends RealDate {
    constructor(...given) {
      super(...(given.length ? given : [localTime]));
    }
  };
}

function each(inputs, answer) {
  const results = inputs.map((input) => {
    try {
      return answer(input);
    } catch (error) {
      return { error: String(error) };
    }
  });
  return { results };
}

function checked(ids) {
  if (!ids.every(Number.isInteger)) throw Error(`not all ids are numbers: [${ids.map(String)}]`);
  return ids;
}

const decoding = (skip) => ({ skip_special_tokens: skip, clean_up_tokenization_spaces: false });

function basics(name, version, tokenizer, encode) {
  return {
    hello: () => ({
      protocol: 1,
      name,
      version,
      traits: ["empty-decode"],
      wants: ["template-variables", "lone-surrogates"],
    }),

    encode: ({ texts, add_special, parse_special }) =>
      parse_special
        ? each(texts, (text) => checked(encode(text, { add_special_tokens: add_special })))
        : { unsupported: `${name} always parses special tokens` },

    decode: ({ ids, skip_special }) => each(ids, (one) => tokenizer.decode(one, decoding(skip_special))),
  };
}

function standalone(tokenizer) {
  return {
    ...basics("tokenizers.js", undefined, tokenizer, (text, options) => tokenizer.encode(text, options).ids),

    pair: ({ pairs }) =>
      each(pairs, ([text, text_pair]) => {
        const encoded = tokenizer.encode(text, { text_pair, return_token_type_ids: true });
        return { ids: checked(encoded.ids), type_ids: encoded.token_type_ids ?? null };
      }),
  };
}

function operations(library, tokenizer) {
  const version = library.env?.version;
  const noPair = /^[12]\./.test(version) ? [null] : []; // before 3, a second text comes before the options
  const encode = (text, options) => tokenizer.encode(text, ...noPair, options);

  function idOf(key) {
    const token = tokenizer[key] ?? tokenizer.getToken?.(key);
    if (!token) return null;
    return tokenizer.convert_tokens_to_ids?.(token) ?? tokenizer.model?.tokens_to_ids?.get(token) ?? null;
  }

  return {
    ...basics("transformers.js", version, tokenizer, encode),

    stop() {
      const [bos, eos] = [idOf("bos_token"), idOf("eos_token")];
      return (bos ?? eos) === null ? { unsupported: "it tells neither BOS nor EOS" } : { bos, eos };
    },

    chat({ conversations, templates, clock }) {
      stopClock(clock);
      if (templates) tokenizer.chat_template = templates;
      const named = typeof tokenizer.chat_template === "object";
      return each(conversations, ({ messages, tools, add_generation_prompt, template, variables }) => {
        if (template && !(named ? Object.hasOwn(tokenizer.chat_template, template) : template === "default")) {
          throw Error(`no chat template is called ${template}`); // or the name would be rendered
        }
        const options = { ...variables, tools, add_generation_prompt, chat_template: named ? template : null };
        return checked(
          tokenizer.apply_chat_template(messages, { ...options, return_tensor: false, return_dict: false }),
        );
      });
    },

    // The calls that `generate` makes.
    stream({ streams, skip_special }) {
      if (!library.TextStreamer) return { unsupported: "this release has no TextStreamer" };
      return each(streams, ({ prompt, ids }) => {
        const chunks = [];
        const streamer = new library.TextStreamer(tokenizer, {
          skip_prompt: true,
          callback_function: (chunk) => chunks.push(chunk),
          decode_kwargs: decoding(skip_special),
        });
        streamer.put([prompt.map(BigInt)]);
        for (const id of ids) streamer.put([[BigInt(id)]]);
        streamer.end();
        return chunks;
      });
    },

    pair: ({ pairs }) =>
      each(pairs, ([text, text_pair]) => {
        const encoded = tokenizer(text, { text_pair, return_tensor: false, return_token_type_ids: true });
        return { ids: checked(encoded.input_ids), type_ids: encoded.token_type_ids ?? null };
      }),
  };
}

async function load(lines) {
  const nextJson = async () => JSON.parse((await lines.next()).value);
  try {
    const library = await imported(process.argv[2]);
    const files = [await nextJson(), await nextJson()];
    if (library.Tokenizer && !library.PreTrainedTokenizer) return standalone(new library.Tokenizer(...files));
    return operations(library, build(library, ...files));
  } catch (error) {
    console.error(String(error)); // Node's own report would quote a line of the minified bundle
    process.exit(1);
  }
}

const lines = linesOf(process.stdin);
const handlers = await load(lines);
for await (const line of lines) {
  const request = JSON.parse(line);
  const reply = handlers[request.op]?.(request) ?? { unsupported: `no op ${request.op}` };
  process.stdout.write(JSON.stringify(reply) + "\n");
}
