"""Finds the texts in which two BPE merges want the same symbol.

If `a+b` and `b+c` each apply to their own result, nothing else crosses either boundary in `abc`, and
the lower rank takes `b`. A merge that moves past any such rival has moved past the nearest one.
"""

from bisect import bisect_left
from collections import Counter, defaultdict
from functools import lru_cache

from tokequiv.formats.description import Description
from tokequiv.formats.surface import surface_of, surfaces
from tokequiv.inputs.pipeline import pipeline_of
from tokequiv.inputs.utf8 import text_of

Contest = tuple[float, str, bool]
"""How close it is, its text, and whether that is a plain word that may be packed."""

_SPARE_RIVALS = 6
"""How many more to look at, as some turn out not to compete."""


class RivalMerges:
    def __init__(self, description: Description) -> None:
        self._description = description
        self._pipeline = pipeline_of(description)
        self._merges, self._results = description.merges, self._pipeline.merge_results
        self._surfaces = surfaces(description)
        self._plain = {description.tokens[index]: text for index, text in self._pipeline.plain.items()}
        self.live = self._live_ranks()
        self._made_at = {self._results[rank]: rank for rank in self.live}
        self._by_left: dict[str, list[int]] = defaultdict(list)
        self._by_right: dict[str, list[int]] = defaultdict(list)
        for rank in self.live:
            left, right = self._merges[rank]
            self._by_left[left].append(rank)
            self._by_right[right].append(rank)

    def _live_ranks(self) -> list[int]:
        """Converted vocabularies list every way to split a token, of which only one can ever apply."""
        pipeline, ways = self._pipeline, Counter(self._results)
        if pipeline.prefix or pipeline.suffix:
            return list(range(len(self._results)))
        live = [rank for rank, result in enumerate(self._results) if ways[result] == 1]
        for result, count in ways.items():
            if count > 1:
                applied = pipeline.merge(symbols := list(result))
                if len(symbols) == 1:
                    live += applied[-1:]
        return sorted(live)

    def making(self, piece: str) -> list[int]:
        return [self._made_at[piece]] if piece in self._made_at else []

    def contests(self, rank: int, depth: int, widest_gap: int) -> list[Contest]:
        """The merge against its nearest later rivals, and its nearest earlier ones."""
        merges, results, reach = self._merges, self._results, depth + _SPARE_RIVALS
        left, right = merges[rank]
        later: list[int] = []
        earlier: list[int] = []
        for rivals, other_half in ((self._by_left.get(right), left), (self._by_right.get(left), right)):
            if rivals:
                at = bisect_left(rivals, rank)
                later += rivals[at + (left == right) : at + reach]
                # A rival that applies before this merge's other half exists wins at any rank.
                start = bisect_left(rivals, self._made_at.get(other_half, 0), max(0, at - reach), at)
                earlier += rivals[start:at]
        later.sort()
        earlier.sort(reverse=True)
        contests: list[Contest] = []
        for rivals in (later, earlier, [rank] if left == right else []):
            wanted, previous = depth, -1
            for rival in rivals:
                if not wanted or (gap := abs(rival - rank)) > widest_gap:
                    break
                # `b+a` is listed twice, as it can stand on either side of `a+b`.
                follows, previous = merges[rival][0] == right and rival != previous, rival
                first, second = (rank, rival) if follows else (rival, rank)
                rejoin = self._rejoin(first, second)
                parts = self._with_neighbour(first, second) if rejoin else (results[first], merges[second][1])
                if parts and (contest := self._contest(gap, first, second, *parts)):
                    contests.append(contest)
                    wanted -= not rejoin  # a long shot must not stand in for a sure contest
        return contests

    def _contest(self, gap: int, first: int, second: int, start: str, end: str) -> Contest | None:
        pipeline, plain = self._pipeline, self._plain
        whole = start + end.removeprefix(pipeline.prefix)
        if start in plain and end in plain and self._results[second] in plain:
            text = plain[start] + plain[end]
            return gap, text + pipeline.filler if self._needs_filler(whole) else text, True
        data, inside = self._surface(start) + self._surface(end), whole.removeprefix(pipeline.prefix)
        inside = inside.removesuffix(pipeline.suffix)

        def competes(word: str) -> bool:
            if inside not in word or pipeline.skips_merges(word):
                return False
            return word == inside or min(first, second) in pipeline.merge(pipeline.symbols(word))

        if (valid := text_of(data)) and pipeline.is_plain(valid) and not self._needs_filler(whole):
            return gap, valid, True
        found = pipeline.find(data, competes, 3 if valid else 8)
        return (gap, found, False) if found else None

    def _rejoin(self, first: int, second: int) -> bool:
        """Whether `ab+c` and `a+bc` are both merges, so that either order ends in the same token."""
        merges, results, ranks = self._merges, self._results, self._pipeline.ranks
        return (results[first], merges[second][1]) in ranks and (merges[first][0], results[second]) in ranks

    def _with_neighbour(self, first: int, second: int) -> tuple[str, str] | None:
        """`abc` in two parts, with a neighbour that takes `a` or `c` while it waits to rejoin."""
        merges, start, end = self._merges, self._results[first], self._merges[second][1]
        rejoins_at = self._pipeline.ranks[start, end]
        after, before = self._by_left.get(end, []), self._by_right.get(merges[first][0], [])
        if (at := bisect_left(after, second + 1)) < len(after) and after[at] < rejoins_at:
            return start, self._results[after[at]]
        if (at := bisect_left(before, first + 1)) < len(before) and before[at] < rejoins_at:
            return merges[before[at]][0] + start.removeprefix(self._pipeline.prefix), end
        return None

    def _needs_filler(self, whole: str) -> bool:
        """Whether the text, as a word of its own, would be looked up or marked as ending there."""
        return self._pipeline.skips_merges(whole) or not whole.endswith(self._pipeline.suffix)

    def _surface(self, piece: str) -> bytes:
        index = self._description.ids.get(piece)
        return surface_of(self._description, piece) if index is None else self._surfaces[index]


@lru_cache(maxsize=2)
def rival_merges_of(description: Description) -> RivalMerges:
    return RivalMerges(description)
