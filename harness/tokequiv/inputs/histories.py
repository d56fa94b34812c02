"""Requests in an order that shows state: caches, buffers and options that outlive a request, and batches.

Each trial has texts of its own, so that what one trial leaves in a cache is not the next one's first answer.
"""

import unicodedata
from collections.abc import Iterator, Sequence
from itertools import count, permutations
from typing import Any

from tokequiv.inputs.plan import Plan
from tokequiv.ops.answers import Ids
from tokequiv.ops.decode import Decode
from tokequiv.ops.encode import Encode
from tokequiv.ops.history import Request
from tokequiv.ops.operation import IdsOf, Op
from tokequiv.ops.units import cycled

_SHARED_LENGTHS = (4, 8, 16, 32, 64, 128, 256, 1024, 4096)
"""A cache key may be made of only so many characters."""
_BATCH_SIZES = (2, 3, 4, 5, 7, 8, 9, 16, 17, 32, 33, 64, 65, 100, 101, 128, 129, 256, 257, 513, 1025)
_WORDS = ("the", "a", "of", "people", "water", "international", "12", "it's", "Zürich", "世界", "end.", "(x)")
_SENTENCE, _WORD = "the people of the world, ", "understanding"
_TURNS = ("user\nHi", " there", "fore", "\n", "\nWhat is 12", "34?", " ", " It", "'s", " cafe", "\u0301")
"""Each but the first changes the ids of what came before it, or could."""


class _Histories:
    def __init__(self, plan: Plan, ids_of: IdsOf) -> None:
        added = plan.description.added if plan.description else ()
        self._specials = [token.content for token in added if token.special][:3] or ["<s>"]
        self._ids_of = ids_of
        self._plan = plan
        self._numbers = count(26)

    def _name(self) -> str:
        """Two letters or more that no trial has had yet."""
        number, letters = next(self._numbers), ""
        while number:
            number, letter = divmod(number, 26)
            letters += chr(ord("a") + letter)
        return letters

    def switching_options(self) -> Iterator[Request]:
        for first, second in permutations((Encode(), *Encode().variants()), 2):
            for special in self._specials:
                name = self._name()
                yield from (Request(op, [f"{name} {special} b"]) for op in (first, second))
            name = self._name()
            start = f"{name} {self._specials[0]}" if first.unusual and second.unusual else self._specials[-1]
            yield from (Request(first, [f"{start}a {name}"]), Request(second, [f"{start}b {name}"]))
        for ops in permutations((Decode(), Decode(skip_special=True))):
            ids = self._ids_of(f"{self._name()} {self._specials[0]} b")
            yield from (Request(op, [ids]) for op in ops)

    def _near_texts(self) -> Iterator[Sequence[str]]:
        for size in _SHARED_LENGTHS[: 5 if self._plan.profile == "quick" else None]:
            for filler in (_SENTENCE, _WORD):
                same, end = cycled(self._name() + filler, size), cycled(filler, size - 2) + self._name()
                yield f"{same}one", f"{same}two", same, f"{same}one more"
                yield f"one{end}", f"two{end}", end
                yield f"{same}x{end}", f"{same}y{end}"
        name = self._name()
        yield f"{name}word", f"{name}Word", f"{name}WORD", f"{name}wrod", f"{name}word\0", f"{name}word\0s"
        yield f"{name}it", f" {name}it", f"{name}it ", f"a {name}it", f"a\n{name}it", f"a{name}it"
        yield f"{name}é", unicodedata.normalize("NFD", f"{name}é"), f"{name}e", f"{name}è", f"{name}ǩ"
        yield f"{name}Aa", f"{name}BB", f"{name}😀", f"{name}😁", f"{name}\uf600", ""
        for special in self._specials:
            turns = [special + self._name(), *_TURNS, special, *_TURNS[:3]]
            growing = ["".join(turns[:end]) for end in range(1, len(turns) + 1)]
            yield *growing, *growing[-2::-3]

    def near_keys(self) -> Iterator[Request]:
        """Texts that a cache may take for one another, each asked again after the others."""
        for number, texts in enumerate(self._near_texts()):
            op = Encode(add_special=bool(number % 2))
            yield from (Request(op, [text]) for text in texts)
            yield Request(op, texts[::-1])
            if number % 5 == 0:
                yield from (Request(Decode(), [self._ids_of(text)]) for text in texts)

    def leftovers(self) -> Iterator[Request]:
        """A decoder may keep the start of a character, or the knowledge that it has begun."""
        word, split = self._ids_of("a word"), self._ids_of("a 🦊𠮷")
        for cut in range(1, len(split)):
            yield from (Request(Decode(), [ids]) for ids in (split[:cut], word, split[:cut], split[cut:]))
            yield Request(Decode(), [split[:cut], word])

    def batches(self) -> Iterator[Request]:
        """Lengths are mixed and unsorted, and some inputs are empty or stand twice."""
        rng = self._plan.random("batches")
        texts = ["", "a", *(" ".join(rng.choices(_WORDS, k=1 + at % 7 * (at % 3))) for at in range(38))]
        texts += [f"a {self._specials[0]} b", cycled(_SENTENCE, 400)]
        id_lists: list[Ids] = list(filter(None, map(self._ids_of, texts)))
        for number, size in enumerate(_BATCH_SIZES[: 13 if self._plan.profile == "quick" else None]):
            pools: list[tuple[Op, Sequence[Any]]] = [
                (Encode(add_special=add), texts) for add in (False, True)
            ]
            pools += [(Decode(skip_special=bool(number % 2)), id_lists)] if id_lists else []
            yield from (Request(op, rng.choices(pool, k=size)) for op, pool in pools)


def history(plan: Plan, ids_of: IdsOf) -> list[Request]:
    made = _Histories(plan, ids_of)
    return [*made.switching_options(), *made.near_keys(), *made.leftovers(), *made.batches()]


def afterwards(plan: Plan, ids_of: IdsOf) -> list[Request]:
    """For a process that has been through everything else."""
    made = _Histories(plan, ids_of)
    return [*made.switching_options(), *made.batches()]
