"""The keys that llama.cpp heeds in some of its models only, as of llama-cpp-python 0.3.38."""

from collections.abc import Mapping
from typing import NamedTuple

SCHEME = "metaspace.prepend_scheme"


class Reach(NamedTuple):
    models: tuple[str, ...]
    """Those whose encoding it changes."""
    steps: tuple[str, ...]
    """The types of the tokenizer.json steps that it stands for."""


_AFFIXES = ("TemplateProcessing", "BertProcessing", "RobertaProcessing")
REACH: Mapping[str, Reach] = {
    "add_bos_token": Reach(("llama", "gpt2", "t5"), _AFFIXES),
    "add_eos_token": Reach(("llama", "gpt2", "gemma4", "t5"), _AFFIXES),
    "add_sep_token": Reach(("llama", "gpt2", "gemma4", "t5"), _AFFIXES),
    "add_space_prefix": Reach(("llama", "t5"), ("Prepend", "Metaspace", "ByteLevel")),
    "remove_extra_whitespaces": Reach(("t5",), ("Replace", "Strip", "WhitespaceSplit")),
    "precompiled_charsmap": Reach(("t5",), ("Precompiled",)),
    "normalizer.nfc": Reach(("t5",), ("NFC",)),
    "normalizer.lowercase": Reach(("bert",), ("Lowercase", "BertNormalizer")),
    "normalizer.strip_accents": Reach(("bert",), ("StripAccents", "BertNormalizer")),
    SCHEME: Reach(("gpt2", "gemma4"), ("Metaspace", "Prepend")),
}
