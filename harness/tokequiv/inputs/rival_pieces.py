"""Finds the texts in which a Unigram piece wins, or loses, by the least.

Pieces `xy` and `yz` compete for `y` in `xyz`. Each one's claim is its score less that of the best
split of its other part, and the difference of the two claims is the margin. So the closest rivals are
neighbours in a sorted list of the claims on `y`.
"""

from array import array
from bisect import bisect_left
from collections import defaultdict
from functools import lru_cache
from math import inf

from tokequiv.formats.description import Description
from tokequiv.formats.surface import BYTE_TOKEN, METASPACE, surface_of
from tokequiv.inputs.pipeline import pipeline_of
from tokequiv.inputs.rival_merges import Contest
from tokequiv.inputs.utf8 import text_of

_TIE = 1e-4
"""Engines add scores at different precisions, so a smaller margin is a tie."""
_SPARE_RIVALS = 3
_LONGEST_PIECE = 64


class _Side:
    """The claims of all pieces on their ends. On reversed pieces, those on their starts."""

    def __init__(self, scores: dict[str, float]) -> None:
        self.scores = scores
        self._starts = {piece[:size]: -inf for piece in scores for size in range(1, len(piece))} | scores
        self.best_of_starts = {piece: array("d", self.best_of_prefixes(piece)) for piece in scores}
        self.claims: dict[str, tuple[array[float], list[str]]] = {}

    def best_of_prefixes(self, text: str) -> list[float]:
        """The best split's score for each prefix (Viterbi)."""
        size, score_of = len(text), self._starts.get
        best = [0.0] + [-inf] * size
        for start in range(size):
            base = best[start]
            for end in range(start + 1, size + 1):
                score = score_of(text[start:end])
                if score is None:
                    break
                if base + score > best[end]:
                    best[end] = base + score
        return best

    def stake_claims(self) -> None:
        claims = defaultdict(list)
        for piece, best in self.best_of_starts.items():
            score = self.scores[piece]
            for cut in range(1, len(piece)):
                if best[cut] > -inf and piece[cut:] in self._starts:
                    claims[piece[cut:]].append((score - best[cut], piece))
        while claims:
            shared, each = claims.popitem()
            each.sort()
            self.claims[shared] = array("d", [claim for claim, _ in each]), [piece for _, piece in each]


class RivalPieces:
    def __init__(self, description: Description) -> None:
        self._description = description
        self._pipeline = pipeline_of(description)
        scored = ((description.tokens[i] or "", description.scores[i]) for i in self._pipeline.model_ids)
        self._scores = {p: s for p, s in scored if len(p) <= _LONGEST_PIECE and not BYTE_TOKEN.fullmatch(p)}
        self.pieces = list(self._scores)
        self._ends = _Side(self._scores)
        self._starts = _Side({piece[::-1]: score for piece, score in self._scores.items()})
        self._ends.stake_claims()
        self._starts.stake_claims()

    def contests(self, piece: str, depth: int) -> list[Contest]:
        """The piece's narrowest wins, and its narrowest losses."""
        if piece not in self._scores:
            return []
        wins: list[tuple[float, float, str, str, int, bool]] = []
        losses: list[tuple[float, float, str, str, int, bool]] = []
        score, reach = self._scores[piece], depth + 1
        for own, other, spelled in (
            (self._ends, self._starts, piece),
            (self._starts, self._ends, piece[::-1]),
        ):
            best, forward = own.best_of_starts[spelled], own is self._ends
            for cut in range(1, len(piece)):
                if best[cut] == -inf or not (rivals := other.claims.get(spelled[: cut - 1 : -1])):
                    continue
                (claims, names), claim, shared = rivals, score - best[cut], len(piece) - cut
                at = bisect_left(claims, claim - _TIE)
                for i in range(max(0, at - reach), at):
                    wins.append((claim - claims[i], score, spelled, names[i], shared, forward))
                at = bisect_left(claims, claim + _TIE, at)
                for i in range(at, min(len(claims), at + reach)):
                    losses.append(
                        (claims[i] - claim, score + claims[i] - claim, spelled, names[i], shared, forward)
                    )
        return [*self._confirmed(wins, depth), *self._confirmed(losses, depth)]

    def _confirmed(
        self, candidates: list[tuple[float, float, str, str, int, bool]], depth: int
    ) -> list[Contest]:
        """The closest of them in which no third split beats both."""
        contests: list[Contest] = []
        candidates.sort()
        for margin, score, spelled, rival, shared, forward in candidates[: depth * (1 + _SPARE_RIVALS)]:
            own, other = (self._ends, self._starts) if forward else (self._starts, self._ends)
            rest = len(rival) - shared
            whole = spelled + rival[rest - 1 :: -1]
            if own.best_of_prefixes(whole)[-1] > score + other.best_of_starts[rival][rest] + _TIE / 2:
                continue
            whole = whole if forward else whole[::-1]
            if text := text_of(surface_of(self._description, whole)):
                packable = METASPACE not in whole[1:] and self._pipeline.joint not in text
                contests.append((margin, text, packable))
                if len(contests) == depth:
                    break
        return contests


@lru_cache(maxsize=2)
def rival_pieces_of(description: Description) -> RivalPieces:
    return RivalPieces(description)
