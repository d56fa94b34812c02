"""Finds the texts in which a Unigram piece wins, or loses, by the least.

Pieces `xy` and `yz` compete for `y` in `xyz`. Each one's claim is its score less that of the best
split of its other part, and the difference of the two claims is the margin. So the closest rivals are
neighbours in a sorted list of the claims on `y`.
"""

from collections.abc import Iterator
from functools import lru_cache

import numpy as np

from tokequiv.formats.description import Description
from tokequiv.formats.surface import BYTE_TOKEN, METASPACE, surface_of
from tokequiv.inputs.arrays import Array, paired, places, rows, spans
from tokequiv.inputs.piece_splits import PieceSplits
from tokequiv.inputs.pipeline import pipeline_of
from tokequiv.inputs.rival_merges import Contest
from tokequiv.inputs.utf8 import text_of

_TIE = 1e-4
"""Engines add scores at different precisions, so a smaller margin is a tie."""
_UNIT = 1e-6
"""Claims are sorted as whole numbers of these, in the low bits of a key."""
_CLAIM_BITS = 40
_FARTHEST_SCORE = 1e9
_SPARE_RIVALS = 3
_HOSTS = 12
_LONGEST_PIECE = 64
_MOST_CANDIDATES = 20_000
"""For one piece, on one side, in one direction."""
_CONTESTS_AT_ONCE = 8_192


class _Side:
    """The claims of pieces on their ends, or on their starts, sorted by what is claimed and how strongly."""

    def __init__(self, splits: PieceSplits, cuts: Array, claimed: Array, other: Array, rest: Array) -> None:
        """By cut: the nodes of the part claimed and of the other part, and the latter's best score."""
        cuts = cuts[np.isfinite(rest[cuts])]
        half = 1 << _CLAIM_BITS - 1
        claims = np.clip((splits.scores[splits.piece_at[cuts]] - rest[cuts]) / _UNIT, -half / 2, half / 2)
        keys = (claimed[cuts].astype(np.int64) << _CLAIM_BITS) + claims.astype(np.int64) + half
        order = np.argsort(keys, kind="stable")
        self.keys, self.cuts = keys[order], cuts[order]
        del claims, keys, order
        # Where a longer piece loses its claim, a piece that is all the rest of it wins.
        remains = splits.piece_of[other[self.cuts]]
        remains[splits.scores[remains] < rest[self.cuts] - _TIE] = -1
        holders = np.concatenate([splits.piece_at[self.cuts], remains])
        stakes = paired(holders, np.arange(len(holders), dtype=np.int32))
        stakes.sort()
        self._stakes = stakes.astype(np.int32)
        self._first_stake = np.searchsorted(stakes, np.arange(len(splits.scores) + 1) << 32)
        self._lengths = splits.lengths

    def candidates(self, rivals: "_Side", pieces: Array, depth: int) -> Iterator[tuple[Array, ...]]:
        """Columns: twice the place in `pieces`, plus one for a loss; the margin; this cut; the rival's."""
        first = self._first_stake[pieces]
        counts = np.minimum(self._first_stake[pieces + 1] - first, self._lengths[pieces] + depth * _HOSTS)
        holder, at = spans(first, counts)
        remains, claim = np.divmod(self._stakes[at], max(1, len(self.keys)))
        keys, tie = self.keys[claim], round(_TIE / _UNIT)
        reach = np.clip(_MOST_CANDIDATES // counts[holder], 1, depth)
        below = np.searchsorted(rivals.keys, keys - tie)
        above = np.searchsorted(rivals.keys, keys + tie)
        for lost, start, end in ((0, below - reach, below), (1, above, above + reach)):
            start, end = np.maximum(start, 0), np.minimum(end, len(rivals.keys))
            stake, rival = spans(start, end - start)
            same = rivals.keys[rival] >> _CLAIM_BITS == keys[stake] >> _CLAIM_BITS
            stake, rival = stake[same], rival[same]
            outcome, margin = (
                2 * holder[stake] + (remains[stake] ^ lost),
                abs(keys[stake] - rivals.keys[rival]),
            )
            yield outcome, margin, self.cuts[claim[stake]], rivals.cuts[rival]


class RivalPieces:
    def __init__(self, description: Description, one_in: int) -> None:
        """Of the pieces, the likeliest one in `one_in` compete."""
        self._description = description
        self._pipeline = pipeline_of(description)
        ids = np.array(self._pipeline.model_ids, np.int64)
        scores = np.nan_to_num(np.array(description.scores, float)[ids]).clip(
            -_FARTHEST_SCORE, _FARTHEST_SCORE
        )
        order = np.argsort(-scores, kind="stable")
        likeliest = [description.tokens[index] or "" for index in ids[order].data]
        usable = [len(piece) <= _LONGEST_PIECE and not BYTE_TOKEN.fullmatch(piece) for piece in likeliest]
        self._pieces = [piece for piece, wanted in zip(likeliest, usable, strict=True) if wanted]
        self._competing = min(len(self._pieces), len(self._pieces) // one_in + 1)
        order = order[np.array(usable, bool)]
        self._places = np.full(len(description.pieces) + 1, -1)
        self._places[ids[order]] = np.arange(len(order))
        self._splits = splits = PieceSplits(self._pieces, scores[order], self._competing)
        inner = splits.head[: len(splits.tail)] > 0
        inner[splits.ends[: self._competing]] = False
        cuts = np.flatnonzero(inner).astype(np.int32)
        self._ends = _Side(splits, cuts[splits.tail[cuts] >= 0], splits.tail, splits.head, splits.before)
        contested = np.isin(splits.head[cuts], splits.tail[self._ends.cuts], kind="table")
        self._starts = _Side(splits, cuts[contested], splits.head, splits.tail, splits.after)

    def every_contest(self, depth: int) -> Iterator[Contest]:
        """Those of the likeliest pieces first."""
        step = _CONTESTS_AT_ONCE // depth + 1
        for first in range(0, self._competing, step):
            yield from self._contests(np.arange(first, min(first + step, self._competing)), depth)

    def contests_of(self, piece: str, depth: int) -> list[Contest]:
        """Its own, and the longer pieces that hold it: each against it and in its own closest contests."""
        if (place := self._places[self._description.ids.get(piece, -1)]) < 0:
            return []
        splits, contests = self._splits, list(self._contests(np.array([place]), depth))
        hosts: dict[int, None] = {}
        at = -1
        while len(hosts) < depth and (at := splits.text.find(piece, at + 1, len(splits.piece_at))) >= 0:
            host, end = splits.piece_at[at], at + len(piece)
            if host != place and host not in hosts and end <= splits.ends[host]:
                hosts[host] = None
                split = splits.before[at] + splits.scores[place] + splits.after[end]
                contests += self._contest(abs(splits.scores[host] - split), self._pieces[host])
        return [*contests, *self._contests(np.array(list(hosts), np.int64), 1)]

    def _contests(self, pieces: Array, depth: int) -> Iterator[Contest]:
        """The pieces' narrowest wins and narrowest losses, the closest first."""
        splits, names = self._splits, self._pieces
        found = list(self._ends.candidates(self._starts, pieces, depth))
        for outcome, margin, right, left in self._starts.candidates(self._ends, pieces, depth):
            found.append((outcome, margin, left, right))
        outcome, margin, left, right = map(np.concatenate, zip(*found, strict=True))
        order = np.argsort((outcome << _CLAIM_BITS) + margin, kind="stable")
        attempts, wanted, kept = places(outcome[order]) // depth, np.full(2 * len(pieces), depth), []
        for attempt in range(1 + _SPARE_RIVALS):
            tried = order[attempts == attempt]
            tried = tried[wanted[outcome[tried]] > 0]
            tried = tried[self._unbeaten(left[tried], right[tried])]
            kept.append(tried := tried[places(outcome[tried]) < wanted[outcome[tried]]])
            wanted -= np.bincount(outcome[tried], minlength=len(wanted))
        order = np.concatenate(kept)
        order = order[np.unique(paired(left[order], right[order]), return_index=True)[1]]
        order = order[np.argsort(margin[order], kind="stable")]
        left, right = left[order], right[order]
        columns = margin[order] * _UNIT, splits.piece_at[left], right, splits.ends[splits.piece_at[right]]
        for by, first, cut, end in rows(*columns):
            yield from self._contest(by, names[first] + splits.text[cut:end])

    def _unbeaten(self, left: Array, right: Array) -> Array:
        """Whether no third split beats both claims, which are given by their cuts."""
        splits = self._splits
        first, second = splits.piece_at[left], splits.piece_at[right]
        winner = np.maximum(
            splits.scores[first] + splits.after[right], splits.before[left] + splits.scores[second]
        )
        unbeaten: Array = splits.best(first, right) <= winner + _TIE / 2
        return unbeaten

    def _contest(self, margin: float, whole: str) -> list[Contest]:
        if not (text := text_of(surface_of(self._description, whole))):
            return []
        return [(margin, text, METASPACE not in whole[1:] and self._pipeline.joint not in text)]


@lru_cache(maxsize=2)
def rival_pieces_of(description: Description, one_in: int) -> RivalPieces:
    return RivalPieces(description, one_in)
