"""Steps of a pipeline that several formats imply, spelled as in tokenizer.json."""

from typing import Literal

from tokequiv.formats.description import Step
from tokequiv.formats.surface import METASPACE

# Spelled so that JavaScript, which has no \A or \z, reads them too.
TEXT_START, TEXT_END = r"(?<![\s\S])", r"(?![\s\S])"
BYTE_LEVEL_REGEX = r"'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+"
"""The split that ByteLevel has built in."""
BYTE_SPELLING: Step = {
    "type": "ByteLevel",
    "add_prefix_space": False,
    "trim_offsets": True,
    "use_regex": False,
}
"""ByteLevel with neither that split nor a prefix."""


def split_step(regex: str) -> Step:
    return {"type": "Split", "pattern": {"Regex": regex}, "behavior": "Isolated", "invert": False}


def replace_step(kind: Literal["String", "Regex"], pattern: str, content: str) -> Step:
    return {"type": "Replace", "pattern": {kind: pattern}, "content": content}


def metaspace_step(scheme: str, *, split: bool) -> Step:
    return {"type": "Metaspace", "replacement": METASPACE, "prepend_scheme": scheme, "split": split}
