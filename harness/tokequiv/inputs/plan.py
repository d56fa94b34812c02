"""How much each profile tries, and how much of a tokenizer some answers cover."""

from collections.abc import Callable, Container, Iterable, Iterator, Sequence, Sized
from copy import copy
from dataclasses import dataclass, replace
from functools import wraps
from random import Random
from typing import Literal, TypeVar

from tokequiv.formats.cache import NO_CACHE, Cache
from tokequiv.formats.description import Description

Profile = Literal["quick", "default", "full"]
T = TypeVar("T")

SCALAR_VALUES = 1_112_064


@dataclass(frozen=True)
class Budget:
    examples: int
    """Hypothesis examples for each strategy."""
    one_in: int
    """Of the ordinary tokens, merges and code points, one in this many is tried."""
    shuffles: int
    """Passes over the vocabulary in a random order."""
    rivals: int
    """Rivals of each merge or piece, in each direction."""
    added_in_depth: int
    """Added tokens that get every context; the others get one for each flag."""
    class_grams: int
    """The most sequences over one alphabet of character classes. It decides their length."""
    shapes: int
    """Tokens that stand for their sequence of character classes."""
    uniform_sample: int | None
    """Code points drawn from each huge uniform kind; None is every scalar value."""
    longest_limit: int
    """The largest of the usual limits that texts are cut around."""
    long_runs: tuple[int, ...]
    """Lengths of the runs of one character."""
    run_characters: int
    """How many characters get such runs."""
    longest: int
    """The last seam of the longest texts, and the length to which runs grow."""
    longest_texts: int
    seams_for_each: int
    """Up to this length, every hazard lies across every seam."""
    chat_trials: int
    """Conversations that are rendered in search of a template's branches."""


BUDGETS: dict[str, Budget] = {
    "quick": Budget(8, 10, 1, 1, 8, 5_000, 30, 60, 512, (33_000,), 2, 1 << 13, 1, 1 << 9, 300),
    "default": Budget(25, 1, 1, 1, 40, 50_000, 200, 600, 4_096, (33_000,), 6, 1 << 20, 3, 1 << 14, 6_000),
    "full": Budget(
        500,
        1,
        4,
        4,
        1_000,
        2_000_000,
        5_000,
        None,
        65_536,
        (33_000, 140_000),
        12,
        1 << 20,
        13,
        1 << 17,
        40_000,
    ),
}
_TO_ACCEPT = replace(BUDGETS["default"], examples=200, uniform_sample=3_000)
"""An entry must hold for other seeds and profiles, so an update tries more than ten of their runs draw."""


class Plan:
    """What the generators share."""

    def __init__(
        self,
        description: Description | None,
        profile: Profile,
        seed: int,
        *,
        accepting: bool = False,
        cache: Cache = NO_CACHE,
    ) -> None:
        self.description = description
        self.profile = profile
        self.seed = seed
        self.budget = _TO_ACCEPT if accepting and profile != "full" else BUDGETS[profile]
        self.cache = cache.under("inputs", description, profile, self.budget, seed)
        self.built: set[str] = set()
        """The pieces for which a text was made in which the model has to build them from characters."""

    def random(self, name: str) -> Random:
        """A stream of its own for each name, so that no generator depends on which others ran."""
        return Random(f"{self.seed} {name}")

    def share(self, items: Sequence[T], name: str) -> Sequence[T]:
        """The profile's share of the items, in their order."""
        step = self.budget.one_in
        return items if step == 1 else items[self.random(name).randrange(step) :: step]

    def coverage(self, ids: Container[int], characters: Sized) -> dict[str, tuple[int, int]]:
        """(covered, total), given the characters of the compared texts and the reference's ids for them.

        It is of encoding alone, so tokens that no text spells stay uncovered. A merge is covered once its
        result was among the ids, and a text was made in which the model has to build it.
        """
        from tokequiv.inputs.pipeline import pipeline_of

        covered = dict.fromkeys(("tokens", "merges", "added_tokens"), (0, 0))
        if description := self.description:
            results, index_of = pipeline_of(description).merge_results, description.ids
            covered = {
                "tokens": _tally(i in ids for i, piece in enumerate(description.pieces) if piece is not None),
                "merges": _tally(piece in self.built and index_of.get(piece, -1) in ids for piece in results),
                "added_tokens": _tally(token.id in ids for token in description.added),
            }
        return {**covered, "code_points": (len(characters), SCALAR_VALUES)}


def kept(make: Callable[[Plan], Iterator[T]]) -> Callable[[Plan], Iterator[T]]:
    """For a generator of texts or id lists that takes long: a later audit reads them from the cache."""

    @wraps(make)
    def inputs(plan: Plan) -> Iterator[T]:
        cache = plan.cache.under(make.__module__, make.__name__)
        if found := cache.read(tuple[list[str | tuple[int, ...]], set[str]]):
            yield from found[0]
            plan.built |= found[1]
            return
        own, made = copy(plan), []
        own.built = set()
        for item in make(own):
            made += [item] if cache.folder else []
            yield item
        cache.write([made, list(own.built)])
        plan.built |= own.built

    return inputs


def _tally(flags: Iterable[int]) -> tuple[int, int]:
    every = bytes(flags)
    return every.count(1), len(every)
