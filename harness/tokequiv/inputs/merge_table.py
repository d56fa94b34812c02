"""BPE's merges as arrays of numbered symbols, and which of them can ever apply."""

from collections import defaultdict
from collections.abc import Iterable
from itertools import count, islice
from operator import itemgetter

import numpy as np

from tokequiv.inputs.arrays import Array, Table, code_points, paired
from tokequiv.inputs.pipeline import Pipeline

NEVER = 1 << 29
"""The rank of a merge that there is not."""
_WORDS_AT_ONCE = 16_384


class MergeTable:
    def __init__(self, pipeline: Pipeline) -> None:
        description = pipeline.description
        self._numbers = defaultdict(count(len(description.pieces)).__next__, description.ids)
        self.left = self._numbered(map(itemgetter(0), description.merges))
        self.right = self._numbered(map(itemgetter(1), description.merges))
        self.result = self._numbered(pipeline.results_of_merges())
        unlisted = islice(self._numbers, len(description.ids), None)
        self.symbols = [*(piece or "" for piece in description.pieces), *unlisted, ""]
        """By number, which is the id of those that have one. Number -1 is the empty symbol."""
        self._ranks = Table(paired(self.left, self.right), np.arange(len(self.left)), NEVER)
        marked = pipeline.prefix or pipeline.suffix
        self.live = np.arange(len(self.left)) if marked else self._live_ranks()

    def _numbered(self, symbols: Iterable[str]) -> Array:
        return np.fromiter(map(self._numbers.__getitem__, symbols), np.int32)

    def number(self, symbol: str) -> int:
        return self._numbers.get(symbol, -1)

    def rank(self, left: Array, right: Array) -> Array:
        return self._ranks[paired(left, right)]

    def _live_ranks(self) -> Array:
        """Converted vocabularies list every way to split a token, of which only one can ever apply."""
        ways = np.bincount(self.result)
        live, several = [np.flatnonzero(ways[self.result] == 1)], np.flatnonzero(ways > 1)
        for first in range(0, len(several), _WORDS_AT_ONCE):
            live += self._last_merges([self.symbols[each] for each in several[first:][:_WORDS_AT_ONCE].data])
        return np.sort(np.concatenate(live))

    def _last_merges(self, words: list[str]) -> list[Array]:
        """Runs BPE on all the words, a merge in each at a time, for the ranks that leave one symbol."""
        codes, which = np.unique(code_points("".join(words)), return_inverse=True)
        symbols = np.array([self.number(chr(code)) for code in codes.data], np.int32)[which]
        lengths = np.array([len(word) for word in words if word], np.int64)
        ranks, last = self.rank(symbols, np.roll(symbols, -1)), []
        while len(lengths):
            ends = np.cumsum(lengths)
            ranks[ends - 1] = NEVER
            lowest = np.minimum.reduceat(paired(ranks, np.arange(len(ranks))), ends - lengths)
            rank, at = lowest >> 32, lowest & 0xFFFFFFFF
            last.append(rank[(rank < NEVER) & (lengths == 2)])
            goes_on = (rank < NEVER) & (lengths > 2)
            kept, at = np.repeat(goes_on, lengths), at[goes_on]
            symbols[at] = merged = self.result[rank[goes_on]]
            # What these put across the end of a word is overwritten in the next round.
            ranks[at - 1] = self.rank(symbols[at - 1], merged)
            ranks[at] = self.rank(merged, symbols.take(at + 2, mode="clip"))
            kept[at + 1] = False
            symbols, ranks, lengths = symbols[kept], ranks[kept], lengths[goes_on] - 1
        return last


class RanksBySymbol:
    """The live merges that have a given symbol on one side, in order."""

    def __init__(self, side: Array, live: Array) -> None:
        self._keys = np.concatenate([[-1], np.sort(paired(side[live], live)), [np.iinfo(np.int64).max]])

    def beyond(self, symbols: Array, ranks: Array, steps: Array) -> Array:
        """A row for each symbol: its merges so many steps after the rank (before it, if negative)."""
        keys = paired(symbols, ranks)
        at = np.searchsorted(self._keys, keys)
        at = (
            at[:, None]
            + np.where(steps > 0, steps - 1, steps)
            + (self._keys[at] == keys)[:, None] * (steps > 0)
        )
        found = self._keys.take(at, mode="clip")
        return np.where(found >> 32 == symbols[:, None], found.astype(np.int32), NEVER)
