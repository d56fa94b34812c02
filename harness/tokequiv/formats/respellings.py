"""Other legal spellings of one tokenizer.json. Each differs from the file in one way and means the same."""

import json
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from tokequiv.formats.description import STAGE_FIELDS
from tokequiv.formats.files import parse_json, read_text
from tokequiv.formats.format_2 import FORMAT_2
from tokequiv.formats.tokenizer_json import MODEL_DEFAULTS

ORIGINAL = "original"
REWRITTEN = "rewritten"
"""Only parsed and written again, as every other spelling is too."""
_FILE_DEFAULTS = dict.fromkeys(("truncation", "padding", *STAGE_FIELDS.values()))
_STEP_DEFAULTS: Mapping[str, Mapping[str, Any]] = {
    "BPE": {"dropout": None, **MODEL_DEFAULTS["BPE"]},
    "Unigram": MODEL_DEFAULTS["Unigram"],
    "ByteLevel": {"use_regex": True},
    "Metaspace": {"prepend_scheme": "always", "split": True},
}
_TABLES = ("vocab", "merges", "special_tokens")
"""Their keys are tokens, not settings."""


@dataclass(frozen=True)
class Document:
    data: dict[str, Any]
    escaped: bool
    indented: bool

    def text(self) -> str:
        separators = None if self.indented else (",", ":")
        indent = 2 if self.indented else None
        return json.dumps(self.data, ensure_ascii=self.escaped, indent=indent, separators=separators)

    @property
    def in_format_2(self) -> bool:
        """That format has one way to spell a merge, and other defaults."""
        return self.data.get("version") == FORMAT_2

    def with_model(self, **changes: Any) -> "Document":
        return replace(self, data={**self.data, "model": {**self.data["model"], **changes}})


def read_document(path: Path) -> Document:
    text = read_text(path)
    data = parse_json(text, path)
    escaped = text.isascii() and not json.dumps(data, ensure_ascii=False).isascii()
    return Document(data, escaped, "\n" in text.strip())


def _merges_as_strings(document: Document) -> Document | None:
    merges = document.data["model"].get("merges")
    if not merges or isinstance(merges[0], str) or document.in_format_2:
        return None
    if any(" " in left + right or left.startswith("#version") for left, right in merges):
        return None
    return document.with_model(merges=[" ".join(merge) for merge in merges])


def _merges_as_pairs(document: Document) -> Document | None:
    merges = document.data["model"].get("merges")
    if not merges or not isinstance(merges[0], str):
        return None
    return document.with_model(merges=[each.split(" ") for each in merges if not each.startswith("#version")])


def _each_object(value: Any, change: Callable[[dict[str, Any]], dict[str, Any]]) -> Any:
    if isinstance(value, list):
        return [_each_object(each, change) for each in value]
    if isinstance(value, dict):
        return change({k: each if k in _TABLES else _each_object(each, change) for k, each in value.items()})
    return value


def _keys_reversed(document: Document) -> Document:
    return replace(document, data=_each_object(document.data, lambda table: dict(reversed(table.items()))))


def _vocab_reversed(document: Document) -> Document | None:
    vocab = document.data["model"]["vocab"]
    if not isinstance(vocab, dict) or len(set(vocab.values())) < len(vocab):
        return None
    return document.with_model(vocab=dict(reversed(vocab.items())))


def _defaults(document: Document, *, written: bool) -> Document | None:
    def change(table: dict[str, Any]) -> dict[str, Any]:
        defaults = _FILE_DEFAULTS if "model" in table else _STEP_DEFAULTS.get(table.get("type", ""), {})
        if table.get("type") == "Metaspace" and table.get("add_prefix_space") is False:
            return table  # an old key, which overrides the default
        if document.in_format_2 and table.get("type") in ("ByteLevel", "Metaspace"):
            return table
        if written:
            return table | {key: value for key, value in defaults.items() if key not in table}
        return {key: value for key, value in table.items() if key not in defaults or value != defaults[key]}

    data = _each_object(document.data, change)
    return None if data == document.data else replace(document, data=data)


def _unicode(document: Document, *, escaped: bool) -> Document | None:
    if document.escaped == escaped or json.dumps(document.data, ensure_ascii=False).isascii():
        return None
    return replace(document, escaped=escaped)


def _layout(document: Document, *, indented: bool) -> Document | None:
    return None if document.indented == indented else replace(document, indented=indented)


@dataclass(frozen=True)
class Spelling:
    what: str
    """Follows "a tokenizer.json"."""
    respell: Callable[[Document], Document | None]
    """None where the file is spelled so already, or cannot be."""
    opposite: str = ORIGINAL


SPELLINGS = {
    "merges-as-strings": Spelling('with its merges as "a b" strings', _merges_as_strings, "merges-as-pairs"),
    "merges-as-pairs": Spelling('with its merges as ["a", "b"] pairs', _merges_as_pairs, "merges-as-strings"),
    "unicode-escaped": Spelling("with \\u escapes", lambda d: _unicode(d, escaped=True), "unicode-raw"),
    "unicode-raw": Spelling("with raw UTF-8", lambda d: _unicode(d, escaped=False), "unicode-escaped"),
    "keys-reversed": Spelling("with its keys in another order", _keys_reversed),
    "vocab-reversed": Spelling("with its vocabulary in another order", _vocab_reversed),
    "defaults-written": Spelling(
        "that writes its defaults out", lambda d: _defaults(d, written=True), "defaults-left-out"
    ),
    "defaults-left-out": Spelling(
        "that leaves its defaults out", lambda d: _defaults(d, written=False), "defaults-written"
    ),
    "indented": Spelling("that is indented", lambda d: _layout(d, indented=True), "one-line"),
    "one-line": Spelling("on one line", lambda d: _layout(d, indented=False), "indented"),
    REWRITTEN: Spelling("that a JSON library has written again", lambda document: document),
}
"""By the name that witnesses and accept files use."""


def respellings(document: Document) -> Iterator[tuple[str, Document]]:
    for name, spelling in SPELLINGS.items():
        if name != REWRITTEN and (respelled := spelling.respell(document)):
            yield name, respelled
