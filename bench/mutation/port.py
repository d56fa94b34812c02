"""A stand-in for somebody's port: `tokenizers`, with hooks where ports go wrong."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field

from bench.mutation.edits import Edit, edited
from bench.plain import Plain, decoded


class Crash(Exception):
    """The port's process dies here."""


class Hang(Exception):
    """The port never answers."""


@dataclass(frozen=True)
class Quirk:
    """The hooks in the order in which they run. Any of them may raise."""

    loaded: Edit | None = None  # how the port reads the file
    options: dict[str, bool] = field(default_factory=dict)  # used whatever the caller asks for
    text: Callable[[str], str] | None = None
    chunks: Callable[[str], list[str]] | None = None  # each is tokenized alone
    encoded: Callable[[list[int]], list[int]] | None = None
    ids: Callable[[list[int]], list[int]] | None = None
    piece: Callable[[str], str] | None = None
    batch: int = 0  # decode so many ids at a time
    decoded: Callable[[str], str] | None = None


class Port:
    def __init__(self, text: str, quirk: Quirk | None = None) -> None:
        self.quirk = quirk = quirk or Quirk()
        text = edited(text, quirk.loaded) if quirk.loaded else text
        self.tokenizer = Plain(text)
        self.decoder = json.loads(text)["decoder"] if quirk.piece else None
        self.specials = self.tokenizer.special_ids()

    def encode(self, text: str, *, add_special: bool, parse_special: bool) -> list[int]:
        quirk = self.quirk
        add = quirk.options.get("add_special", add_special)
        parse = quirk.options.get("parse_special", parse_special)
        text = quirk.text(text) if quirk.text else text
        if quirk.chunks:
            ids = [
                each for chunk in quirk.chunks(text) for each in self.tokenizer.encode(chunk, False, parse)
            ]
            ids = self._with_specials(ids) if add else ids
        else:
            ids = self.tokenizer.encode(text, add, parse)
        return quirk.encoded(ids) if quirk.encoded else ids

    def _with_specials(self, ids: list[int]) -> list[int]:
        specials = self.tokenizer.encode("")
        start = self.tokenizer.encode("a").index(self.tokenizer.encode("a", False)[0])
        return specials[:start] + ids + specials[start:]

    def decode(self, ids: list[int], *, skip_special: bool) -> str:
        quirk = self.quirk
        skip = quirk.options.get("skip_special", skip_special)
        ids = quirk.ids(ids) if quirk.ids else ids
        size = quirk.batch or len(ids) or 1
        text = "".join(self._text_of(ids[start : start + size], skip) for start in range(0, len(ids), size))
        return quirk.decoded(text) if quirk.decoded else text

    def _text_of(self, ids: list[int], skip: bool) -> str:
        if not self.quirk.piece:
            return self.tokenizer.decode(ids, skip)
        pieces = (
            self.tokenizer.native.id_to_token(each) for each in ids if not (skip and each in self.specials)
        )
        return decoded(self.decoder, [self.quirk.piece(each) for each in pieces if each])
