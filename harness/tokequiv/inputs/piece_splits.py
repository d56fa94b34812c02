"""Unigram's best splits of every start and every end of its pieces, all found at once."""

from collections.abc import Iterator

import numpy as np

from tokequiv.inputs.arrays import Array, Table, code_points, paired, spans

_END = 0x110000
_PIECES_AT_ONCE = 16_384


class PieceSplits:
    """The pieces lie end to end, and a cut is a position there: each piece has its length plus one.

    A node stands for a string with which some piece starts, as in a trie. Node 0 is the empty one.
    """

    def __init__(self, pieces: list[str], scores: Array, wanted: int) -> None:
        """All pieces take part in the splits, and the first `wanted` are split."""
        self.text = "\0".join([*pieces, ""])
        self.scores = scores
        self.lengths = np.fromiter(map(len, pieces), np.int64, len(pieces))
        self.ends = np.cumsum(self.lengths + 1) - 1
        self.starts = self.ends - self.lengths
        self._codes = code_points(self.text)
        self._codes[self.ends] = _END
        self.piece_at = np.repeat(np.arange(wanted, dtype=np.int32), self.lengths[:wanted] + 1)
        self.head = np.zeros(len(self._codes), np.int32)
        """The node of what is before each cut."""
        self._children, nodes = self._trie()
        self.piece_of = np.full(nodes + 1, -1, np.int32)
        """The piece that a node spells, or -1, also for node -1."""
        self.piece_of[self.head[self.ends]] = np.arange(len(pieces))
        self.tail = np.full(len(self.piece_at), -1, np.int32)
        """The node of what is after each cut, or -1."""
        self.before, self.after = np.full((2, len(self.piece_at)), -np.inf)
        """The score of the best split on either side of each cut."""
        self.before[self.starts[:wanted]] = self.after[self.ends[:wanted]] = 0
        for first in range(0, wanted, _PIECES_AT_ONCE):
            self._split(np.arange(self.starts[first], self.ends[min(first + _PIECES_AT_ONCE, wanted) - 1]))

    def _trie(self) -> tuple[Table, int]:
        levels, nodes, cuts = [np.empty(0, np.int64)], 1, self.starts
        while len(cuts := cuts[self._codes[cuts] != _END]):
            keys, which = np.unique(paired(self.head[cuts], self._codes[cuts]), return_inverse=True)
            cuts = cuts + 1
            self.head[cuts] = nodes + which
            levels.append(keys)
            nodes += len(keys)
        return Table(np.concatenate(levels), np.arange(1, nodes), -1), nodes

    def _read(self, nodes: Array, cuts: Array) -> Iterator[tuple[Array, Array, Array]]:
        """Reads on from each node at its cut. After each character: who goes on, at what node and cut."""
        which = np.arange(len(cuts))
        while len(which):
            nodes = self._children[paired(nodes, self._codes[cuts])]
            alive = np.flatnonzero(nodes >= 0)
            which, nodes, cuts = which[alive], nodes[alive], cuts[alive] + 1
            yield which, nodes, cuts
            alive = np.flatnonzero(self._codes[cuts] != _END)
            which, nodes, cuts = which[alive], nodes[alive], cuts[alive]

    def _split(self, cuts: Array) -> None:
        """Viterbi, forwards and backwards."""
        found = []
        for which, nodes, reached in self._read(np.zeros_like(cuts), cuts):
            last = self._codes[reached] == _END
            self.tail[cuts[which[last]]] = nodes[last]
            whole = (pieces := self.piece_of[nodes]) >= 0
            found.append((cuts[which[whole]], reached[whole], self.scores[pieces[whole]]))
        start, end, score = map(np.concatenate, zip(*found, strict=True))
        offsets = (start - self.starts[self.piece_at[start]]).astype(np.int16)
        by_offset = np.split(np.argsort(offsets, kind="stable"), np.cumsum(np.bincount(offsets)))
        for each in by_offset:
            self.before[end[each]] = np.maximum(
                self.before[end[each]], self.before[start[each]] + score[each]
            )
        for each in reversed(by_offset):
            np.maximum.at(self.after, start[each], self.after[end[each]] + score[each])

    def best(self, pieces: Array, cuts: Array) -> Array:
        """The score of the best split of each piece followed by what is after a cut."""
        best: Array = self.before[self.ends[pieces]] + self.after[cuts]
        text, start = spans(self.starts[pieces], self.lengths[pieces])
        may_cross = self.tail[start] >= 0
        text, start = text[may_cross], start[may_cross]
        for which, nodes, reached in self._read(self.tail[start], cuts[text]):
            whole = (crossing := self.piece_of[nodes]) >= 0
            score = (
                self.before[start[which[whole]]] + self.scores[crossing[whole]] + self.after[reached[whole]]
            )
            np.maximum.at(best, text[which[whole]], score)
        return best
