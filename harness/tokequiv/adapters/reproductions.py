"""For each engine, a few lines that ask it one question without tokequiv: what a bug report needs."""

from collections.abc import Mapping
from dataclasses import dataclass

from tokequiv.adapters.drivers.hf import Line0, line_of
from tokequiv.adapters.js_package import BEFORE_3, STANDALONE, package_of


@dataclass(frozen=True)
class Reproduction:
    """`string.Template` texts. $path, the witness's keys and the options become literals of the language."""

    language: str
    needs: str
    """$version is the one that ran."""
    setup: str
    ops: Mapping[str, str]


_JS_DECODING = "{ skip_special_tokens: $skip_special, clean_up_tokenization_spaces: false }"


def _on_tokenizers(script: Mapping[str, str]) -> Reproduction:
    ops = {
        "encode": script["encode"],
        "decode": "print(ascii(tokenizer.decode($ids, skip_special_tokens=$skip_special)))",
        "stream": script["stream"],
        "pair": script["pair"] + '\nprint({"ids": encoded.ids, "type_ids": encoded.type_ids})',
    }
    ops |= {"offsets": script["offsets"]} if "offsets" in script else {}
    return Reproduction("python", "pip install tokenizers==$version", script["setup"], ops)


_JS_FILES = """import fs from "node:fs";
import path from "node:path";
import * as library from "PACKAGE";
const read = (file) => (fs.existsSync(file) ? JSON.parse(fs.readFileSync(file, "utf8")) : {});
const file = $path;
const config = read(path.join(path.dirname(file), "tokenizer_config.json"));
const Tokenizer = CLASS;
const tokenizer = new Tokenizer(read(file), config);
const print = (answer) => console.log(JSON.stringify(answer));"""
_JS_CLASS = 'library[config.tokenizer_class?.replace(/Fast$$/, "")] ?? library.PreTrainedTokenizer'
_JS_OPS = {
    "encode": "print(tokenizer.encode($text, { add_special_tokens: $add_special }));",
    "decode": f"print(tokenizer.decode($ids, {_JS_DECODING}));",
    "pair": """const [text, text_pair] = $pair;
const encoded = tokenizer(text, { text_pair, return_tensor: false, return_token_type_ids: true });
print({ ids: encoded.input_ids, type_ids: encoded.token_type_ids ?? null });""",
    "chat": """const { messages, tools, add_generation_prompt, template, variables } = $conversation;
const options = { ...variables, tools, add_generation_prompt, chat_template: template };
print(tokenizer.apply_chat_template(messages, { ...options, return_tensor: false, return_dict: false }));""",
}
_OTHER_JS_OPS = {
    BEFORE_3: {"encode": "print(tokenizer.encode($text, null, { add_special_tokens: $add_special }));"},
    STANDALONE: {
        "encode": "print(tokenizer.encode($text, { add_special_tokens: $add_special }).ids);",
        "pair": """const [text, text_pair] = $pair;
const encoded = tokenizer.encode(text, { text_pair, return_token_type_ids: true });
print({ ids: encoded.ids, type_ids: encoded.token_type_ids ?? null });""",
    },
}


def _on_javascript(package: str) -> Reproduction:
    maker = "library.Tokenizer" if package == STANDALONE else _JS_CLASS
    setup = _JS_FILES.replace("PACKAGE", package).replace("CLASS", maker)
    needs = f"npm install {package}@$version; save as a .mjs file"
    return Reproduction("javascript", needs, setup, _JS_OPS | _OTHER_JS_OPS.get(package, {}))


_REPRODUCTIONS = {
    "spm": Reproduction(
        "python",
        "pip install sentencepiece==$version",
        """from sentencepiece import SentencePieceProcessor
processor = SentencePieceProcessor(model_file=$path)""",
        {
            "encode": "print(processor.encode($text))  # BOS and EOS are the caller's to add",
            "decode": "print(ascii(processor.decode($ids)))",
        },
    ),
    "transformers": Reproduction(
        "python",
        "pip install transformers==$version",
        """from pathlib import Path
from transformers import AutoTokenizer
path = Path($path)
gguf = {"gguf_file": path.name} if path.suffix == ".gguf" else {}
tokenizer = AutoTokenizer.from_pretrained(path if path.is_dir() else path.parent, **gguf)""",
        {
            "encode": """text = $text
print(tokenizer.encode(text, add_special_tokens=$add_special, split_special_tokens=not $parse_special))""",
            "decode": "print(ascii(tokenizer.decode($ids, skip_special_tokens=$skip_special)))",
            "offsets": """text = $text
options = dict(add_special_tokens=$add_special, split_special_tokens=not $parse_special)
print(tokenizer(text, return_offsets_mapping=True, **options)["offset_mapping"])""",
            "stream": "tokenizer = tokenizer.backend_tokenizer\n" + Line0.script["stream"],
            "chat": """options = $conversation
messages, template = options.pop("messages"), options.pop("template", None)
options |= options.pop("variables", {})
print(tokenizer.apply_chat_template(messages, chat_template=template, return_dict=False, **options))""",
        },
    ),
    "llamacpp": Reproduction(
        "python",
        "pip install llama-cpp-python",
        """import ctypes
import llama_cpp
model = llama_cpp.Llama($path, vocab_only=True, verbose=False)
vocab = llama_cpp.llama_model_get_vocab(model.model)""",
        {
            "encode": """text = $text
print(model.tokenize(text.encode(), add_bos=$add_special, special=$parse_special))""",
            "decode": """ids = $ids
out = ctypes.create_string_buffer(1024 * len(ids) + 1)
tokens = (ctypes.c_int32 * len(ids))(*ids)
size = llama_cpp.llama_detokenize(vocab, tokens, len(ids), out, len(out), False, not $skip_special)
print(ascii(out.raw[:size].decode(errors="replace")))""",
        },
    ),
    "cmd": Reproduction(
        "json",
        "send these lines to the program's standard input",
        '{"op": "hello", "protocol": 1}',
        {
            "encode": '{"op": "encode", "texts": [$text], "add_special": $add_special, '
            '"parse_special": $parse_special}',
            "decode": '{"op": "decode", "ids": [$ids], "skip_special": $skip_special}',
        },
    ),
}


def reproduction_for(engine: str, version: str) -> Reproduction | None:
    if engine == "js":
        return _on_javascript(package_of(version))
    return _on_tokenizers(line_of(version).script) if engine == "hf" else _REPRODUCTIONS.get(engine)
