"""Finds the texts in which two BPE merges want the same symbol.

If `a+b` and `b+c` each apply to their own result, nothing else crosses either boundary in `abc`, and
the lower rank takes `b`. A merge that moves past any such rival has moved past the nearest one.
"""

from collections.abc import Generator, Iterator
from functools import cached_property, lru_cache, partial

import numpy as np

from tokequiv.formats.description import Description
from tokequiv.formats.surface import surface_of, surfaces
from tokequiv.inputs.arrays import Array, paired, rows, spans
from tokequiv.inputs.merge_table import NEVER, MergeTable, RanksBySymbol
from tokequiv.inputs.pipeline import pipeline_of
from tokequiv.inputs.utf8 import text_of

Contest = tuple[float, str, bool]
"""How close it is, its text, and whether that is a plain word that may be packed."""

_SPARE_RIVALS = 6
"""How many more to look at, as some turn out not to compete."""
_NO_RIVAL = 2 * NEVER
_MERGES_AT_ONCE = 16_384


def _shape(opening: bytes, end: bytes) -> bytes:
    """A text that pre-tokenizers cut as they cut this one, and many others; empty if there is none."""
    if end.isalpha():
        may_be_contraction = len(end) < 3 and b"'" in opening[-3:]
        return b"" if may_be_contraction else opening + (b"x" if end[:1].islower() else b"X")
    return b"0" * len(opening + end) if end.isdigit() and opening.isdigit() else b""


class RivalMerges:
    def __init__(self, description: Description) -> None:
        self._pipeline = pipeline = pipeline_of(description)
        self._table = table = MergeTable(pipeline)
        self._by_left = RanksBySymbol(table.left, table.live)
        self._by_right = RanksBySymbol(table.right, table.live)
        self._made_at = np.full(len(table.symbols), -1)
        np.maximum.at(self._made_at, table.result[table.live], table.live)
        unlisted = table.symbols[len(description.pieces) : -1]
        self._surfaces = [*surfaces(description), *(surface_of(description, each) for each in unlisted), b""]
        self._words = [pipeline.plain.get(number, "") for number in range(len(table.symbols))]
        self._plain = np.array([*map(bool, self._words[:-1]), True])
        self._parted: dict[bytes, bool] = {}
        """Whether the pre-tokenizer cuts through a shape, so that no contest of that shape can show."""

    def every_contest(self, depth: int, widest_gap: int) -> Iterator[Contest]:
        """Those of the earliest merges first."""
        live, step = self._table.live, _MERGES_AT_ONCE // depth + 1
        for first in range(0, len(live), step):
            yield from self._contests(live[first : first + step], depth, widest_gap)

    def contests_of(self, piece: str, depth: int) -> list[Contest]:
        """Those of the merge that makes the piece."""
        rank = self._made_at[self._table.number(piece)]
        return [] if rank < 0 else list(self._contests(np.array([rank]), depth, len(self._table.left)))

    def _rivals(self, ranks: Array, reach: int, widest_gap: int) -> tuple[Array, Array, Array]:
        """A row for each merge and direction: its rank, the direction, and its rivals, nearest first.

        A rival is twice its gap, plus one if it stands before the merge. Each row ends in `_NO_RIVAL`.
        """
        left, right = self._table.left[ranks], self._table.right[ranks]
        doubled = ranks[left == right]
        rivals = np.full((2 * len(ranks) + len(doubled), 2 * reach + 1), _NO_RIVAL, np.int32)
        later, earlier, itself = np.split(rivals, [len(ranks), 2 * len(ranks)])
        itself[:, 0] = 0
        sides = (self._by_left, right, left), (self._by_right, left, right)
        for direction, block in ((1, later), (-1, earlier)):
            for before, (merges, shared, other_half) in enumerate(sides):
                found = merges.beyond(shared, ranks, direction * np.arange(1, reach + 1))
                gaps = abs(found - ranks[:, None])
                near = (found != NEVER) & (gaps <= widest_gap)
                if direction < 0:  # one that applies before this merge's other half exists wins at any rank
                    near &= found >= self._made_at[other_half, None]
                block[:, before * reach : (before + 1) * reach] = np.where(near, 2 * gaps + before, _NO_RIVAL)
        rivals.sort()
        directions = np.repeat([1, -1, 0], [len(ranks), len(ranks), len(doubled)])
        return np.concatenate([ranks, ranks, doubled]), directions, rivals

    def _contests(self, ranks: Array, depth: int, widest_gap: int) -> Iterator[Contest]:
        """Each merge against its nearest later rivals and its nearest earlier ones."""
        ranks, directions, rivals = self._rivals(ranks, depth + _SPARE_RIVALS, widest_gap)
        counts, tried = (rivals != _NO_RIVAL).sum(axis=1), np.zeros(len(ranks), np.int64)
        wanted = np.full(len(ranks), depth)
        while (taken := np.minimum(wanted, counts - tried)).any():
            row, column = spans(tried, taken)
            tried += taken
            gap, before = np.divmod(rivals[row, column], 2)
            own, rival = ranks[row], ranks[row] + gap * directions[row]
            first, second = np.where(before, rival, own), np.where(before, own, rival)
            _, once, which = np.unique(paired(first, second), return_index=True, return_inverse=True)
            settled = yield from self._between(first[once], second[once])
            wanted -= np.bincount(row[settled[which]], minlength=len(wanted))

    def _between(self, first: Array, second: Array) -> Generator[Contest, None, Array]:
        """Yields the contests of `a+b` with `b+c`, nearest first, and returns which are sure to show."""
        table, plain, words, pipeline = self._table, self._plain, self._words, self._pipeline
        head, start, end, sure, possible = self._parts(first, second)
        is_word = plain[head] & plain[start] & plain[end] & plain[table.result[second]]
        gaps, order = abs(first - second), np.flatnonzero(possible)
        order = order[np.argsort(gaps[order], kind="stable")]
        columns = gaps, np.minimum(first, second), is_word, head, start, end
        may_need_filler = pipeline.ignores_merges or pipeline.suffix
        for at, gap, rank, word, *parts in rows(order, *(column[order] for column in columns)):
            if word:
                text = words[parts[0]] + words[parts[1]] + words[parts[2]]
                fill = may_need_filler and self._needs_filler(self._spelled(*parts))
                yield gap, text + pipeline.filler if fill else text, True
            elif found := self._in_context(rank, *parts):
                yield gap, *found
            else:
                sure[at] = False
        return sure

    def _parts(self, first: Array, second: Array) -> tuple[Array, Array, Array, Array, Array]:
        """Three symbols that spell each contest, whether it is sure, and whether it is possible at all.

        If `ab+c` and `a+bc` are both merges, either order ends in the same token. That leaves a long
        shot: a neighbour that takes `c`, or else `a`, while it waits to rejoin.
        """
        table, step = self._table, np.array([1])
        head, start, end = np.full(len(first), -1), table.result[first], table.right[second]
        rejoins_at = table.rank(start, end)
        at = np.flatnonzero(rejoins_at != NEVER)
        at = at[table.rank(table.left[first[at]], table.result[second[at]]) != NEVER]
        after = self._by_left.beyond(end[at], second[at], step)[:, 0]
        before = self._by_right.beyond(table.left[first[at]], first[at], step)[:, 0]
        takes_end = after < rejoins_at[at]
        takes_start = ~takes_end & (before < rejoins_at[at])
        end[at[takes_end]] = table.result[after[takes_end]]
        head[at[takes_start]] = table.left[before[takes_start]]
        sure, possible = np.ones((2, len(first)), bool)
        sure[at], possible[at] = False, takes_end | takes_start
        return head, start, end, sure, possible

    def _spelled(self, head: int, start: int, end: int) -> str:
        symbols, prefix = self._table.symbols, self._pipeline.prefix
        opening = symbols[start] if head < 0 else symbols[head] + symbols[start].removeprefix(prefix)
        return opening + symbols[end].removeprefix(prefix)

    def _in_context(self, rank: int, head: int, start: int, end: int) -> tuple[str, bool] | None:
        """A text for a contest that is not made of plain words, and whether it is one itself."""
        pipeline, table = self._pipeline, self._surfaces
        opening = table[head] + table[start]
        if self._parted.get(shape := _shape(opening, table[end])):
            return None
        data, whole = opening + table[end], self._spelled(head, start, end)
        if (valid := text_of(data)) and pipeline.are_plain([valid])[0] and not self._needs_filler(whole):
            return valid, True
        inside = whole.removeprefix(pipeline.prefix).removesuffix(pipeline.suffix)
        if found := pipeline.find(data, partial(self._competes, rank, inside), 3 if valid else 8):
            return found, False
        if valid and shape and shape not in self._parted:
            inside = inside[: -len(table[end])] + chr(shape[-1]) if table[end].isalpha() else shape.decode()
            self._parted[shape] = not pipeline.find(shape, lambda word: inside in word, 3)
        return None

    def _competes(self, rank: int, inside: str, word: str) -> bool:
        pipeline = self._pipeline
        if inside not in word or pipeline.skips_merges(word):
            return False
        alone = word == inside or (word == pipeline.joint + inside and inside[:1] not in self._after_joint)
        return alone or rank in pipeline.merge(pipeline.symbols(word))

    @cached_property
    def _after_joint(self) -> set[str]:
        """The characters with which the joint merges after all."""
        joint, symbols, table = self._pipeline.joint, self._table.symbols, self._table
        ends_in_joint = np.array([symbol.endswith(joint) for symbol in symbols])
        rights = table.right[ends_in_joint[table.left]]
        return {symbols[right].removeprefix(self._pipeline.prefix)[:1] for right in rights.data}

    def _needs_filler(self, whole: str) -> bool:
        """Whether the text, as a word of its own, would be looked up or marked as ending there."""
        return self._pipeline.skips_merges(whole) or not whole.endswith(self._pipeline.suffix)


@lru_cache(maxsize=2)
def rival_merges_of(description: Description) -> RivalMerges:
    return RivalMerges(description)
