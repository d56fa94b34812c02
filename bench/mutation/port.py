"""A stand-in for somebody's port: `tokenizers`, with hooks where ports go wrong."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import groupby
from typing import NamedTuple

from bench.mutation.edits import Edit, Spec, edited, step
from bench.plain import Plain, decoded

# The ids of one word: a pre-token, as the file's own model would be given it.
Model = Callable[[str], list[int]]

_VISIBLE = [*range(0x21, 0x7F), *range(0xA1, 0xAD), *range(0xAE, 0x100)]
_SHIFTED = [byte for byte in range(256) if byte not in _VISIBLE]
# The code point that stands for each byte in a byte-level word.
SYMBOL_OF = {byte: byte for byte in _VISIBLE} | {byte: 256 + at for at, byte in enumerate(_SHIFTED)}


class Crash(Exception):
    """The port's process dies here."""


class Hang(Exception):
    """The port never answers."""


class Call(NamedTuple):
    text: str
    add_special: bool
    parse_special: bool


@dataclass(frozen=True)
class Quirk:
    """The hooks in the order in which they run. Any of them may raise."""

    only_if: Callable[[Call], bool] | None = None  # any other call to encode is answered rightly
    loaded: Edit | None = None  # how the port reads the file
    options: dict[str, bool] = field(default_factory=dict)  # used whatever the caller asks for
    text: Callable[[str], str] | None = None
    chunks: Callable[[str], list[str]] | None = None  # each is tokenized alone
    model: Callable[[Spec], Model] | None = None  # the port's own, built from the file's "model"
    encoded: Callable[[list[int]], list[int]] | None = None
    ids: Callable[[list[int]], list[int]] | None = None
    piece: Callable[[str], str] | None = None
    batch: int = 0  # decode so many ids at a time
    decoded: Callable[[str], str] | None = None


class _WithModel:
    """The file's pipeline around another model.

    tokenizers 1.0 does not hand out its words, so the library runs with a model that spells each word and
    ends it with a space. No base has a word with a space in it.
    """

    def __init__(self, text: str, build: Callable[[Spec], Model]) -> None:
        spec = json.loads(text)
        self.model = build(spec["model"])
        pieces = {f"<0x{byte:02X}>": bytes([byte]) for byte in range(256)}
        pieces |= {chr(at) + end: (chr(at) + end).encode() for at in SYMBOL_OF.values() for end in ("", " ")}
        vocab = {token["content"]: token["id"] for token in spec["added_tokens"]}
        vocab |= {piece: number for number, piece in enumerate(pieces, max(vocab.values(), default=-1) + 1)}
        self.spellings = {vocab[piece]: data for piece, data in pieces.items()}
        spec["model"] = step("BPE", vocab=vocab, merges=[], byte_fallback=True, end_of_word_suffix=" ")
        self.speller = Plain(json.dumps(spec))

    def encode(self, text: str, add_special: bool, parse_special: bool) -> list[int]:
        ids: list[int] = []
        spelled = self.speller.encode(text, add_special, parse_special)
        for is_text, run in groupby(spelled, self.spellings.__contains__):
            if is_text:
                for word in b"".join(map(self.spellings.__getitem__, run)).decode().split(" ")[:-1]:
                    ids += self.model(word)
            else:
                ids += run
        return ids


class Port:
    def __init__(self, text: str, quirk: Quirk | None = None) -> None:
        self.quirk = quirk = quirk or Quirk()
        self.faithful = Plain(text) if quirk.only_if else None
        text = edited(text, quirk.loaded) if quirk.loaded else text
        self.tokenizer = Plain(text)
        self.encoder = _WithModel(text, quirk.model) if quirk.model else self.tokenizer
        self.decoder = json.loads(text)["decoder"] if quirk.piece else None
        self.specials = self.tokenizer.special_ids()

    def encode(self, text: str, *, add_special: bool, parse_special: bool) -> list[int]:
        quirk = self.quirk
        if self.faithful and quirk.only_if and not quirk.only_if(Call(text, add_special, parse_special)):
            return self.faithful.encode(text, add_special, parse_special)
        add = quirk.options.get("add_special", add_special)
        parse = quirk.options.get("parse_special", parse_special)
        text = quirk.text(text) if quirk.text else text
        if quirk.chunks:
            ids = [each for chunk in quirk.chunks(text) for each in self.encoder.encode(chunk, False, parse)]
            ids = self._with_specials(ids) if add else ids
        else:
            ids = self.encoder.encode(text, add, parse)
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
