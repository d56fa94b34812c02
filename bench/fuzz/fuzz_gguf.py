"""Fuzz the GGUF reader: python bench/fuzz/fuzz_gguf.py -max_total_time=600"""

import sys
import tempfile
from pathlib import Path

import atheris

sys.path.insert(0, str(Path(__file__).parents[2] / "tests"))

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


def main() -> None:
    with tempfile.TemporaryDirectory() as seeds:
        for model in tiny_gguf.KEYS:
            tiny_gguf.write(Path(seeds, model), model)
            tiny_gguf.write(Path(seeds, f"{model}-rare"), model, RARE_KEYS, OTHER_KEYS)
        limits = ["-rss_limit_mb=512", "-malloc_limit_mb=64", "-timeout=20"]
        atheris.Setup([sys.argv[0], *limits, *sys.argv[1:], seeds], tiny_gguf.describe_or_refuse)
        atheris.Fuzz()


if __name__ == "__main__":
    main()
