"""Predicts what the reference does with a short text, to aim inputs. No verdict rests on it."""

import re
import string
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property, lru_cache
from itertools import compress, islice, pairwise, starmap
from operator import add

from tokequiv.adapters.library import open_library
from tokequiv.adapters.stepwise import Stepwise
from tokequiv.errors import TokequivError
from tokequiv.formats.description import Description
from tokequiv.formats.surface import BYTE_TOKEN, spell_bytes, surface_of, surfaces
from tokequiv.inputs.packing import pack
from tokequiv.inputs.utf8 import completions, text_of

_NEVER = 1 << 62
_JOINTS = "\n" + string.digits + "~^|`{}@#ǂᚠꙮ"
_RARE_LETTERS = "ǂȝʬߊᚠꙮ"
_NEIGHBOURS = [("", ""), ("", "a"), ("a", ""), ("", "\x07"), ("\x07", ""), ("", "\x0b\x0b"), ("\x0b", "")]


class Pipeline:
    """The real normalizer and pre-tokenizer, without the cost of loading the vocabulary again."""

    def __init__(self, description: Description) -> None:
        self.description = description
        options = description.model_options
        self.prefix: str = options.get("continuing_subword_prefix") or ""
        self.suffix: str = options.get("end_of_word_suffix") or ""
        self.ignores_merges = bool(options.get("ignore_merges"))
        self._shown: dict[tuple[str, bool], str | None] = {}
        self._normalize_all: Callable[[Sequence[str]], list[str]] = list
        self.words: Callable[[str], list[str]] = lambda text: [self.normalize(text)]
        """What the model is given, in the vocabulary's spelling."""
        stepwise = Stepwise(open_library("tokenizers"), "the reference")
        with suppress(TokequivError):  # another engine may run stages that tokenizers refuses
            self._normalize_all = stepwise.normalizer(description.normalizer)
            if description.pre_tokenizer:
                self.words = stepwise.splitter(description.pre_tokenizer, description.normalizer)
        self._whole_numbers = len(self.words("1234567890")) == 1

    def normalize(self, text: str) -> str:
        return self._normalize_all([text])[0]

    def are_plain(self, texts: Sequence[str]) -> list[bool]:
        """Whether each text is one ordinary word, which `packed` keeps apart from its neighbours."""
        words = [text.removeprefix(" ") for text in texts]
        plain = [word.isalpha() or (self._whole_numbers and word.isdecimal()) for word in words]
        if self.description.byte_level:
            return plain
        forms = iter(self._normalize_all(list(compress(words, plain))))
        return [is_word and next(forms).endswith(word) for word, is_word in zip(words, plain, strict=True)]

    @cached_property
    def model_ids(self) -> list[int]:
        added = {token.id for token in self.description.added}
        return [i for i, piece in enumerate(self.description.tokens) if piece and i not in added]

    @cached_property
    def plain(self) -> dict[int, str]:
        """The text of each id that is an ordinary word, or part of one."""
        table, tokens = surfaces(self.description), self.description.tokens
        ids = (i for i in self.model_ids if len(table[i]) > 1 or not BYTE_TOKEN.fullmatch(tokens[i] or ""))
        texts = [(i, text_of(table[i].removesuffix(b" ") if self.suffix else table[i]) or "") for i in ids]
        return dict(compress(texts, self.are_plain([text for _, text in texts])))

    @cached_property
    def awkward(self) -> list[int]:
        """The model's other ids: spaces, punctuation, bytes. Each needs a context of its own."""
        plain = self.plain
        return [i for i in self.model_ids if i not in plain]

    @cached_property
    def joint(self) -> str:
        """Text after which the model starts afresh, without a word's leading space."""
        pieces = [self.description.tokens[i] or "" for i in self.model_ids]
        if self.description.model == "WordPiece":
            taken = {piece[0] for piece in pieces if len(piece) > 1}
            stems = (each for each in pieces if len(each) == 1 and each.isalpha() and each not in taken)
            return " " + next((stem for stem in stems if self.words(stem + "e") == [stem + "e"]), "q")
        merging: set[str] = set()
        for char in _JOINTS:
            last = "".join(self.words(f"e{char}e")[-1:])
            if last == "e":
                return char
            merging = merging or set("".join(p for p in pieces if len(p) > 1 and not BYTE_TOKEN.fullmatch(p)))
            if last.endswith(self._spell(char) + "e") and merging.isdisjoint(self._spell(char)):
                return char
        return "\n"

    @cached_property
    def filler(self) -> str:
        """A letter that lengthens a word and merges with nothing before it."""
        after = {right[:1] for _, right in self.description.merges}
        return next((char for char in _RARE_LETTERS if self._spell(char)[0] not in after), _RARE_LETTERS[0])

    @cached_property
    def _spaces_part_words(self) -> bool:
        return not re.search(rb"[A-Za-z0-9] ", b"\0".join(surfaces(self.description)))

    def packed(self, words: Iterable[str]) -> Iterator[str]:
        """Plain words, many to a text, each tokenized as if alone."""
        joint, bare = self.joint, " " if self._spaces_part_words else None
        return pack((word if word[0] == bare else joint + word for word in words), opening=joint)

    def _spell(self, text: str) -> str:
        return spell_bytes(text.encode()) if self.description.byte_level else text

    @cached_property
    def ranks(self) -> dict[tuple[str, str], int]:
        return {pair: rank for rank, pair in enumerate(self.description.merges)}

    @cached_property
    def merge_results(self) -> list[str]:
        return list(self.results_of_merges())

    def results_of_merges(self) -> Iterator[str]:
        merges, prefix = self.description.merges, self.prefix
        return (
            (left + right.removeprefix(prefix) for left, right in merges) if prefix else starmap(add, merges)
        )

    def symbols(self, word: str) -> list[str]:
        symbols = [*word[:1], *[self.prefix + char for char in word[1:]]] if self.prefix else list(word)
        if self.suffix and symbols:
            symbols[-1] += self.suffix
        return symbols

    def merge(self, symbols: list[str]) -> list[int]:
        """Runs BPE in place, and returns the ranks that it applied."""
        rank_of, results, applied = self.ranks.get, self.merge_results, []
        ranks = [rank_of(pair, _NEVER) for pair in pairwise(symbols)]
        while ranks and (rank := min(ranks)) != _NEVER:
            at = ranks.index(rank)
            applied.append(rank)
            symbols[at : at + 2] = (result := results[rank],)
            del ranks[at]
            if at:
                ranks[at - 1] = rank_of((symbols[at - 1], result), _NEVER)
            if at < len(ranks):
                ranks[at] = rank_of((result, symbols[at + 1]), _NEVER)
        return applied

    def skips_merges(self, word: str) -> bool:
        return self.ignores_merges and word in self.description.ids

    def find(self, data: bytes, wanted: Callable[[str], bool], attempts: int) -> str | None:
        """A text around these bytes, one of whose words is wanted."""
        for text in islice(self._around(data, attempts), attempts):
            if any(map(wanted, self.words(text))):
                return text
        return None

    def _around(self, data: bytes, attempts: int) -> Iterator[str]:
        if (text := text_of(data)) is None:
            for count, (head, tail) in enumerate(completions(data, 3 * attempts)):
                yield self.joint * (count % 2) + (head + data + tail).decode()
        else:
            yield self.joint + text
            for before, after in (("", self.filler), *_NEIGHBOURS, (self.joint, self.filler)):
                yield before + text + after
            if self.prefix:  # A piece with the prefix and without the suffix is inside a word.
                yield from (before + text + self.filler for before in (self.filler, "a"))

    def showing(self, piece: str, *, merged: bool = False) -> str | None:
        """A text that yields the piece; if `merged`, by merges rather than by look-up."""
        key = piece, merged and self.ignores_merges
        if key not in self._shown:
            data = surface_of(self.description, piece)
            self._shown[key] = self.find(data, lambda word: self._yields(word, *key), 48)
        return self._shown[key]

    def _yields(self, word: str, piece: str, merged: bool) -> bool:
        description = self.description
        if not description.byte_level and (byte := BYTE_TOKEN.fullmatch(piece)):
            return any(int(byte[1], 16) in char.encode() for char in word if char not in description.ids)
        if description.model == "BPE":
            if self.skips_merges(word):
                return word == piece and not merged
            self.merge(symbols := self.symbols(word))
            return piece in symbols
        if description.model == "Unigram":
            return piece in word
        if self.prefix and piece.startswith(self.prefix):
            return word == self.joint[1:] + piece.removeprefix(self.prefix)
        return word == piece


@lru_cache(maxsize=2)
def pipeline_of(description: Description) -> Pipeline:
    return Pipeline(description)
