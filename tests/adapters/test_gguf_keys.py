"""Each key that `gguf` reads, set each way in each model, against the real llama.cpp."""

import base64
import json
from functools import cache
from itertools import product

import pytest

import bare
import real
import tiny_gguf
from tokequiv.errors import TokequivError
from tokequiv.formats.gguf_keys import REACH, SCHEME
from tokequiv.formats.rwkv import escaped
from tokequiv.formats.surface import BYTE_ALPHABET

MARKERS = ["<unk>", "<s>", "</s>", "<u>"]
LETTERS = ["▁", "a", "b", "A", "e", "é", "\u0301", "ab", "▁a"]
BYTES = [f"<0x{byte:02X}>" for byte in range(256)]
TEXTS = [
    "",
    "a",
    "ab a",
    " ab",
    " a",
    "  a   b ",
    "A",
    "é",
    "e\u0301",
    "ａ",
    "猫",
    "a</s>a",
    "</s> a",
    "a<u>a",
]
IDS = {"unknown_token_id": 0, "bos_token_id": 1, "eos_token_id": 2, "seperator_token_id": 2}


def vocabulary(pieces, *, bytes_too=False, **keys):
    extra = BYTES if bytes_too else []
    tokens = [*MARKERS, *pieces, *extra]
    types = [2, 3, 3, 4, *[1] * len(pieces), *[6] * len(extra)]
    scores = [-10 + len(token) / 8 - index / 512 for index, token in enumerate(tokens)]
    return {"tokens": tokens, "token_type": types, "scores": scores, "merges": None, **IDS, **keys}


MODELS = {
    "llama": vocabulary(LETTERS, bytes_too=True),
    "gemma4": vocabulary(LETTERS, bytes_too=True, merges=["a b", "▁ a"]),
    "t5": vocabulary(LETTERS, bytes_too=True),
    "gpt2": vocabulary([*BYTE_ALPHABET, "ab", "Ġa"], merges=["a b", "Ġ a"], pre="gpt-2"),
    "bert": vocabulary(["▁a", "▁b", "b", "▁A", "▁e", "▁é", "\u0301"]),
    "rwkv": vocabulary([*(escaped(bytes([byte])) for byte in range(256)), "ab", " a"]),
}
VALUES = {
    **dict.fromkeys([*REACH, "clean_spaces"], (True, False, None)),
    **dict.fromkeys([*IDS, "cls_token_id"], (5,)),
    SCHEME: ("first", "always", "never", "often"),
    "precompiled_charsmap": ("t5's",),
    "token_type_count": (1, 2),
}
CHANGES = [
    *({key: value} for key, values in VALUES.items() for value in values),
    *({"add_space_prefix": a, "remove_extra_whitespaces": b} for a, b in product((True, False), repeat=2)),
    *({"add_space_prefix": on, SCHEME: each} for on in (True, False) for each in ("first", "never")),
    *({"normalizer.lowercase": on, "normalizer.strip_accents": not on} for on in (True, False)),
    *({f"add_{role}_token": True, f"{role}_token_id": 5} for role in ("bos", "eos")),
]


@cache
def charsmap():
    normalizer = json.loads(real.tokenizer_json("t5").read_bytes())["normalizer"]
    return base64.b64decode(normalizer["precompiled_charsmap"])


def answers(opened):
    try:
        with opened() as engine:
            return [engine.encode(TEXTS, add_special=add, parse_special=True) for add in (False, True)]
    except TokequivError:
        return "refused"


def both(folder, model, change):
    keys = dict.fromkeys(tiny_gguf.KEYS["llama"]) | MODELS[model] | {"model": model} | change
    if keys.get("precompiled_charsmap"):
        keys["precompiled_charsmap"] = charsmap()
    path = tiny_gguf.write(folder / "tiny.gguf", "llama", keys)
    return answers(lambda: bare.opened("gguf", path)), answers(lambda: bare.vendored_llama_cpp(path))


@pytest.mark.parametrize("model", MODELS)
def test_every_key_means_what_it_does_to_llama_cpp(tmp_path, model):
    found = {json.dumps(change): both(tmp_path, model, change) for change in CHANGES}
    if model == "gpt2":  # llama.cpp then adds a ▁ in bytes, which no pipeline can
        for change in [each for each in found if '"first"' in each]:
            assert found.pop(change)[0] == "refused"
    assert {change: pair for change, pair in found.items() if pair[0] != pair[1]} == {}
    assert sum(ours != "refused" for ours, _ in found.values()) > len(CHANGES) - 6


@pytest.mark.parametrize(
    ("model", "change"),
    [
        ("gpt2", {"pre": "kimi-k2", "merges": None}),
        ("gpt2", {"merges": ["a b", "Ġ a", "x y"]}),
        ("gpt2", {"merges": ["a b", "Ġ a", "a b"]}),
        ("gpt2", {"add_bos_token": True, "bos_token_id": None}),
        ("t5", {"unknown_token_id": None}),
    ],
)
def test_what_llama_cpp_does_without(tmp_path, model, change):
    ours, theirs = both(tmp_path, model, change)
    assert ours == theirs != "refused"
