"""Every token and every pair of tokens on which two BPEs differ.

A sequence of tokens is what BPE gives for its text exactly when each token, and each adjacent pair, is what
BPE gives for its own text: the first merge to cross a seam in the whole would cross it in that pair alone.
So if two BPEs differ on a word, they differ on the text of one token or of two, and that text is in the word.

Tokens are simply all tried. Pairs are too many, but `bpe.py` shows that a pair's fate depends only on the
last merges along its seam and on the winners of their contests. So only those tokens are suspects that
have, at an edge, a last merge on which the sides disagree, or one that is in a contest with another winner.
For each suspect, each side lists the neighbours that it would merge with, and the lists are compared.
"""

from collections.abc import Iterator

from tokequiv.prove.argument import Clock
from tokequiv.prove.bpe import LEFT, RIGHT, Bpe


class MergeOrders:
    def __init__(self, ours: Bpe, theirs: Bpe, clock: Clock) -> None:
        self._sides = ours, theirs
        self._clock = clock
        self.suspects = 0
        """How many tokens have been tried beside all their neighbours."""

    def built_by_one(self) -> list[str]:
        ours, theirs = (each.last_merges for each in self._sides)
        return sorted(ours.keys() ^ theirs.keys(), key=lambda token: (len(token), token))

    def kept_apart_by_one(self) -> Iterator[tuple[str, str]]:
        """The pairs of tokens that both sides build, and that only one side leaves as they are."""
        ours, theirs = self._sides
        disputed = set(self.built_by_one())
        for token, edge in sorted(self._suspects(), key=lambda each: (len(each[0]), each)):
            if token not in disputed:
                self.suspects += 1
                others = (ours.merging_with(token, edge) ^ theirs.merging_with(token, edge)) - disputed
                for other in sorted(others, key=lambda each: (len(each), each)):
                    yield (token, other) if edge == RIGHT else (other, token)

    def _suspects(self) -> set[tuple[str, int]]:
        """Each is a token, and the edge of it at which the seam is."""
        ours, theirs = (each.last_merges for each in self._sides)
        roots: set[tuple[str, int]] = set()
        for token, (left, right) in ours.items() ^ theirs.items():
            # As a merge across the seam it needs both its parts there, so the rarer of them is enough.
            rarer = min((left, RIGHT), (right, LEFT), key=lambda each: len(self._reaching(*each)))
            roots |= {(token, LEFT), (token, RIGHT), rarer}
        for left, right in self._contests_with_other_winners():
            roots |= {(left, RIGHT), (right, LEFT)}
        return {(token, edge) for root, edge in roots for token in self._reaching(root, edge)}

    def _reaching(self, token: str, edge: int) -> set[str]:
        self._clock.check()
        return {each for side in self._sides for each in side.with_edge([token], edge)}

    def _contests_with_other_winners(self) -> Iterator[tuple[str, str]]:
        """Of the last merges that both have. Most are settled by which token is finished first."""
        import numpy as np

        ours, theirs = self._sides
        common = {token for token, _ in ours.last_merges.items() & theirs.last_merges.items()}
        for shared, ending in ours.made_from[RIGHT].items():
            if not (rights := [each for each in ours.made_from[LEFT].get(shared, ()) if each in common]):
                continue
            times = [np.array([side.finished_at[each] for each in rights]) for side in self._sides]
            for left in filter(common.__contains__, ending):
                self._clock.check()
                first, second = ours.finished_at[left], theirs.finished_at[left]
                settled = ((times[0] < first) & (times[1] < second)) | (
                    (times[0] > first) & (times[1] > second)
                )
                for right in map(rights.__getitem__, np.flatnonzero(~settled).tolist()):
                    if ours.left_wins(left, right) != theirs.left_wins(left, right):
                        yield left, right
