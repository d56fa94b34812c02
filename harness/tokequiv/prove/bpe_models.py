"""Two BPE models with all their options.

A word is looked up whole, if the model does that. Otherwise each character becomes a token or falls back
to bytes or the unknown token, and the tokens are merged. So two models are equal if they fall back alike,
merge alike, look up the same words where merging would not build them, and give the same id to every token
that can come out. A difference in a text that no word can hold does not count.
"""

from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import chain

from tokequiv.compare.structure import some
from tokequiv.formats.surface import BYTE_ALPHABET, UTF8_BYTES, spell_bytes, unspell_bytes
from tokequiv.prove.argument import Clock, Ruling, UndecidedError, first_leads
from tokequiv.prove.bpe import Bpe, Merge
from tokequiv.prove.merge_orders import MergeOrders
from tokequiv.prove.tokenizer_file import TokenizerFile
from tokequiv.prove.words import AS_A_WORD, Words, as_typed

_STAGE = "model"
UNKNOWN_TEXTS = (
    *map(chr, range(0xC0)),
    *(chr(code) * 2 for code in (*range(0xC0, 0x800, 0x40), *range(0x800, 0xD000, 0x1000), 0xD000, 0xE000)),
    *(chr(code) * 2 for code in (0xF000, 0x13000, 0x40000, 0x80000, 0xC0000, 0x100000)),
)
"""They hold every byte of UTF-8, in characters that most vocabularies lack."""


def byte_token(byte: int) -> str:
    return f"<0x{byte:02X}>"


class BpeModel:
    def __init__(self, file: TokenizerFile, words: Words, clock: Clock) -> None:
        self.file = file
        self.ids = file.vocabulary
        self._options = options = file.description.model_options
        self.affixes = options["continuing_subword_prefix"] or "", options["end_of_word_suffix"] or ""
        self._words = words
        self._clock = clock

    @cached_property
    def orders(self) -> list[Bpe]:
        """A GGUF states scores, and the `gguf` engine runs a list made from them, so both must be right."""
        description = self.file.description
        tables: list[dict[Merge, float]] = []
        if scores := description.scores:
            tables.append({merge: -scores[self.ids["".join(merge)]] for merge in description.merges})
        if description.format != "sentencepiece":
            tables.append({merge: rank for rank, merge in enumerate(description.merges)})
        return [Bpe(each, *self.affixes, self._clock) for each in tables]

    def builds(self, piece: str) -> bool:
        return piece in self.ids and any(each.builds(piece) for each in self.orders)

    def has_a_twin(self, piece: str) -> bool:
        """tokenizers 1.0 takes a piece that is not spelled in bytes for the one that is, as " " for "Ġ"."""
        twin = spell_bytes(unspell_bytes(piece)) if self._words.in_bytes else piece
        return twin != piece and twin in self.ids

    @cached_property
    def whole_words(self) -> dict[str, int]:
        """The words that are looked up. sentencepiece and tiktoken look up fewer than their descriptions."""
        description = self.file.description
        if not self._options["ignore_merges"]:
            return {}
        if description.format == "sentencepiece":
            return {description.pieces[at] or "": at for at in description.metadata["user_defined_ids"]}
        unranked = frozenset(description.metadata.get("unranked_ids", ()))
        return {piece: index for piece, index in self.ids.items() if index not in unranked}

    def needed_whole_words(self) -> Iterator[str]:
        """Without those that merging is known to build: ranks are described by the merges that fire."""
        description = self.file.description
        built = set(map("".join, description.merges)) if description.format == "tiktoken" else ()
        return (piece for piece in self.whole_words if piece not in built)

    @cached_property
    def fallback(self) -> dict[str, object]:
        """All that decides the ids of a character which is no token. It is empty if there is no such one."""
        prefix, suffix = self.affixes
        spellings = [(before, after) for before in {"", prefix} for after in {"", suffix}]
        if self._words.in_bytes and all(
            before + BYTE_ALPHABET[byte] + after in self.ids
            for byte in UTF8_BYTES
            for before, after in spellings
        ):
            return {}
        found: dict[str, object] = {}
        if self._options["byte_fallback"]:
            needed = (
                byte for byte in UTF8_BYTES if prefix or suffix or byte > 0x7F or chr(byte) not in self.ids
            )
            found = {byte_token(byte): self.ids.get(byte_token(byte)) for byte in needed}
            if None not in found.values():
                return found
        if (unknown := self._options["unk_token"]) is None:
            return found | {"unk_token": None}
        return found | {"unk_token": self.ids.get(unknown, "missing"), "fuse_unk": self._options["fuse_unk"]}

    @cached_property
    def merges_only_text(self) -> bool:
        """Not so if a byte token or the unknown token is a part of a merge, or a spelling is ambiguous."""
        stand_ins = {self._options["unk_token"]} if "unk_token" in self.fallback else set()
        stand_ins |= self.fallback.keys() & map(byte_token, range(256))
        merges = self.file.description.merges
        return stand_ins.isdisjoint(chain.from_iterable(merges)) and self.orders[0].is_unambiguous

    @property
    def drops_characters(self) -> bool:
        return self.fallback.get("unk_token", 0) is None

    @property
    def is_blind_to_cuts(self) -> bool:
        fallback = self.fallback
        singly = (
            len(fallback) == 2 and isinstance(fallback.get("unk_token"), int) and not fallback["fuse_unk"]
        )
        return not any(self.affixes) and ("unk_token" not in fallback or singly) and self.merges_only_text


class _Comparison:
    def __init__(self, ours: BpeModel, theirs: BpeModel, words: Words, clock: Clock) -> None:
        self._sides = self._ours, self._theirs = ours, theirs
        self._words = words
        self._clock = clock
        self._harmless = 0
        self._suspects = 0
        self._differing: list[str] = []

    def ruling(self) -> Ruling:
        ours, theirs = self._sides
        if ours.affixes != theirs.affixes:
            return Ruling(
                _STAGE, False, "The subword prefix or the word suffix differs.", ("a", "tokenizing")
            )
        same_merges = self._have_the_same_merges()
        for what, texts in (
            ("The ids differ for the token", self._other_ids()),
            ("Merging differs on", () if same_merges else self._other_merging()),
            ("Only one looks up the word", self._other_whole_words()),
        ):
            if leads := first_leads(texts):
                return Ruling(_STAGE, False, f"{what} {some(self._differing)}.", as_typed(leads))
        if ours.fallback != theirs.fallback:
            keys = [
                k
                for k in ours.fallback | theirs.fallback
                if ours.fallback.get(k, ()) != theirs.fallback.get(k, ())
            ]
            return Ruling(
                _STAGE, False, f"Unknown characters fall back differently: {some(keys)}.", UNKNOWN_TEXTS
            )
        count = len(ours.file.description.merges)
        reason = f"The ids and the {count:,} merges are the same."
        if not same_merges:
            reason = "The ids are the same, and every token and every pair of tokens merges alike"
            reason += f" ({self._suspects:,} were tried beside all neighbours)." if self._suspects else "."
        return Ruling(_STAGE, True, reason + harmless_ones(self._harmless))

    def _have_the_same_merges(self) -> bool:
        ours, theirs = (each.file.description for each in self._sides)
        same_kind = ours.format == theirs.format or not (ours.scores or theirs.scores)
        return same_kind and [*ours.merges] == [*theirs.merges] and [*ours.scores] == [*theirs.scores]

    def _counted(self, what: str, texts: Iterable[str]) -> list[str]:
        if found := list(texts):
            self._differing.append(what)
        self._harmless += not found
        return found

    def _showing(self, token: str) -> list[str]:
        """Where characters are dropped, a merged token may have come from a text that does not hold it."""
        text = self._ours.orders[0].text_of(token)
        if len(text) > 1 and any(each.drops_characters for each in self._sides):
            return self._words.showing(text) or [self._words.anywhere(text)]
        return self._words.showing(text)

    def _other_ids(self) -> Iterator[str]:
        ours, theirs = self._sides
        for piece, _ in sorted(ours.ids.items() ^ theirs.ids.items(), key=lambda each: each[::-1]):
            if any(ours.affixes) or not all(each.merges_only_text for each in self._sides):
                text = self._words.anywhere(ours.orders[0].text_of(piece))
                yield from self._counted(piece, [text, f"a{text}", f"{text}a", piece[0]])
            elif any(each.builds(piece) or each.has_a_twin(piece) for each in self._sides):
                yield from self._counted(piece, self._showing(piece))
            elif any(piece in each.whole_words for each in self._sides):
                yield from self._counted(piece, self._words.around(piece, AS_A_WORD))

    def _other_merging(self) -> Iterator[str]:
        if not all(each.merges_only_text for each in self._sides):
            raise UndecidedError(
                "The merges differ, and the prover cannot tell the text of each of their tokens."
            )
        first, *others = (*self._ours.orders, *self._theirs.orders)
        for other in others:
            orders = MergeOrders(first, other, self._clock)
            for token in orders.built_by_one():
                yield from self._counted(token, self._showing(token))
            if self._differing:  # the pairs around a token that differs could take minutes
                return
            for pair in orders.kept_apart_by_one():
                yield from self._counted(" ".join(pair), self._showing(first.joined(pair)))
            self._suspects += orders.suspects

    def _other_whole_words(self) -> Iterator[str]:
        for looking, merging in (self._sides, self._sides[::-1]):
            for piece in looking.needed_whole_words():
                if piece not in merging.whole_words and (any(merging.affixes) or not merging.builds(piece)):
                    yield from self._counted(piece, self._words.around(piece, AS_A_WORD))


def harmless_ones(count: int) -> str:
    return f" They differ only on texts that no word can hold ({count:,})." if count else ""


def compare_bpe(ours: BpeModel, theirs: BpeModel, words: Words, clock: Clock) -> Ruling:
    return _Comparison(ours, theirs, words, clock).ruling()
