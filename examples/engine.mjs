// A `cmd` engine in JavaScript: GPT-2's byte-level BPE, with no dependencies.
//
//   tokequiv check openai-community/gpt2 'cmd:node examples/engine.mjs {model}'
import { readFileSync } from "node:fs";
import { createInterface } from "node:readline";

const { model, added_tokens: added } = JSON.parse(readFileSync(process.argv[2], "utf8"));
const ids = new Map([...Object.entries(model.vocab), ...added.map((token) => [token.content, token.id])]);
const pieces = new Map([...ids].map(([piece, id]) => [id, piece]));
const ranks = new Map(model.merges.map((merge, rank) => [[merge].flat().join(" "), rank]));
const specials = new Set(added.map((token) => token.id));
const literal = (token) => token.content.replace(/\W/g, "\\$&");
const SPECIAL = new RegExp(`(${added.map(literal).join("|") || "(?!)"})`);
// JavaScript's \s is not Unicode's White_Space.
const WORD =
  /'(?:[stmd]|re|ve|ll)| ?\p{L}+| ?\p{N}+| ?[^\p{White_Space}\p{L}\p{N}]+|\p{White_Space}+(?!\P{White_Space})|\p{White_Space}+/gu;

// Each byte is spelled as one printable character.
let spare = 256;
const printable = (byte) => (byte > 32 && byte < 127) || (byte > 160 && byte !== 173);
const letters = Array.from({ length: 256 }, (_, byte) => String.fromCharCode(printable(byte) ? byte : spare++));

// Each pass makes one merge wherever it fits. A pass for each place would be slow on a long run.
function encodeWord(word) {
  let parts = Array.from(Buffer.from(word), (byte) => letters[byte]);
  for (;;) {
    const pending = parts.map((part, at) => ranks.get(`${part} ${parts[at + 1] ?? ""}`) ?? Infinity);
    const best = pending.reduce((least, rank) => Math.min(least, rank));
    if (best === Infinity) return parts.map((part) => ids.get(part));
    const merged = [];
    for (let at = 0; at < parts.length; at++) merged.push(pending[at] === best ? parts[at] + parts[++at] : parts[at]);
    parts = merged;
  }
}

function encode(text, parseSpecial) {
  const spans = parseSpecial ? text.split(SPECIAL) : [text];
  return spans.flatMap((span, at) => (at % 2 ? ids.get(span) : (span.match(WORD) ?? []).flatMap(encodeWord)));
}

function decode(list, skipSpecial) {
  const kept = list.filter((id) => !(skipSpecial && specials.has(id)));
  const spelled = kept.map((id) => pieces.get(id)).join("");
  return Buffer.from(Array.from(spelled, (letter) => letters.indexOf(letter))).toString();
}

const handlers = {
  hello: () => ({ protocol: 1, name: "example-javascript", version: "1.0" }),
  // GPT-2 adds no special token, so `add_special` changes nothing.
  encode: (request) => ({ results: request.texts.map((text) => encode(text, request.parse_special)) }),
  decode: (request) => ({ results: request.ids.map((list) => decode(list, request.skip_special)) }),
};

for await (const line of createInterface({ input: process.stdin })) {
  const request = JSON.parse(line);
  console.log(JSON.stringify(handlers[request.op]?.(request) ?? { unsupported: `no op ${request.op}` }));
}
