"""Fuzz the GGUF reader: python bench/fuzz/fuzz_gguf.py -max_total_time=600"""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import atheris
from fuzzing import fuzz

with atheris.instrument_imports(include=["tokequiv"]):
    import tiny_gguf

RARE_KEYS = {
    "metaspace.prepend_scheme": "first",
    "normalizer.nfc": True,
    "normalizer.lowercase": True,
    "normalizer.strip_accents": True,
    "clean_spaces": True,
    "add_eos_token": True,
    "add_sep_token": True,
    "token_type_count": 2,
    "eot_token_id": 1,
    "precompiled_charsmap": b"\4\0\0\0\0\0\0\0a\0",
}
OTHER_KEYS = {"general.name": "Phi3", "tokenizer.chat_template": "a", "tokenizer.chat_template.rag": "b"}


def seeds() -> Iterator[bytes]:
    with tempfile.TemporaryDirectory() as folder:
        for model in tiny_gguf.KEYS:
            yield tiny_gguf.write(Path(folder, model), model).read_bytes()
            yield tiny_gguf.write(Path(folder, model), model, RARE_KEYS, OTHER_KEYS).read_bytes()


if __name__ == "__main__":
    fuzz(tiny_gguf.describe_or_refuse, seeds(), "-malloc_limit_mb=64")
