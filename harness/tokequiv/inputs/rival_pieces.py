"""Finds the texts in which a Unigram piece wins, or loses, by the least.

Pieces `xy` and `yz` compete for `y` in `xyz`. Each one's claim is its score less that of the best
split of its other part, and the difference of the two claims is the margin. So the closest rivals are
neighbours in a sorted list of the claims on `y`.
"""

from array import array
from bisect import bisect_left, bisect_right
from collections import defaultdict
from functools import lru_cache
from itertools import islice, takewhile
from math import inf

from tokequiv.formats.description import Description
from tokequiv.formats.surface import BYTE_TOKEN, METASPACE, surface_of
from tokequiv.inputs.pipeline import pipeline_of
from tokequiv.inputs.rival_merges import Contest
from tokequiv.inputs.utf8 import text_of

_TIE = 1e-4
"""Engines add scores at different precisions, so a smaller margin is a tie."""
_SPARE_RIVALS = 3
_HOSTS = 12
_LONGEST_PIECE = 64


class _Side:
    """The claims of pieces on their ends. Given reversed pieces, those on their starts."""

    def __init__(self, scores: dict[str, float], claimants: list[str]) -> None:
        self._starts = {piece[:size]: -inf for piece in scores for size in range(1, len(piece))} | scores
        self.score = scores.__getitem__
        self._sorted = sorted(claimants)
        self.best: dict[str, float] = {"": 0.0}
        """The score of the best split of each start of a claimant."""
        for piece in claimants:
            known = len(piece)
            while piece[:known] not in self.best:
                known -= 1
            for size, score in enumerate(self.extend(piece, known)[known + 1 :], known + 1):
                self.best[piece[:size]] = score
        claims = defaultdict(list)
        for piece in claimants:
            for cut in range(1, len(piece)):
                if piece[cut:] in self.best and (rest := self.best[piece[:cut]]) > -inf:
                    claims[piece[cut:]].append((scores[piece] - rest, piece))
        self.claims: dict[str, tuple[array[float], list[str]]] = {}
        while claims:
            shared, each = claims.popitem()
            each.sort()
            self.claims[shared] = array("d", [claim for claim, _ in each]), [piece for _, piece in each]

    def extend(self, text: str, known: int) -> list[float]:
        """The best split's score for each start of the text (Viterbi); up to `known`, from `best`."""
        score_of, size = self._starts.get, len(text)
        best = [self.best[text[:end]] for end in range(known + 1)] + [-inf] * (size - known)
        for start in range(size):
            end = (known if known > start else start) + 1
            while end <= size and (score := score_of(text[start:end])) is not None:
                if best[start] + score > best[end]:
                    best[end] = best[start] + score
                end += 1
        return best

    def hosts(self, piece: str, most: int) -> list[str]:
        """Longer claimants that start with the piece."""
        at = bisect_right(self._sorted, piece)
        return list(takewhile(lambda each: each.startswith(piece), self._sorted[at : at + most]))


_Candidate = tuple[float, bool, str, str, int, bool]
"""The margin, whether the claimant loses, the claimant, its rival, the length that the two share, and
whether the text reads forwards."""


class RivalPieces:
    def __init__(self, description: Description, one_in: int) -> None:
        """Of the pieces, the likeliest one in `one_in` compete."""
        self._description = description
        self._pipeline = pipeline_of(description)
        scored = ((description.tokens[i] or "", description.scores[i]) for i in self._pipeline.model_ids)
        self._scores = {p: s for p, s in scored if len(p) <= _LONGEST_PIECE and not BYTE_TOKEN.fullmatch(p)}
        likeliest = sorted(self._scores, key=self._scores.__getitem__, reverse=True)
        self.pieces = likeliest[: len(likeliest) // one_in + 1]
        self._ends = _Side(self._scores, self.pieces)
        backwards = {piece[::-1]: self._scores[piece] for piece in likeliest}
        self._starts = _Side(backwards, list(backwards)[: len(self.pieces)])

    def contests(self, piece: str, depth: int) -> list[Contest]:
        """The piece's narrowest wins, and its narrowest losses."""
        if piece not in self._scores:
            return []
        wins: list[_Candidate] = []
        losses: list[_Candidate] = []
        for forwards, spelled in ((True, piece), (False, piece[::-1])):
            own, other = (self._ends, self._starts) if forwards else (self._starts, self._ends)
            stakes = [(spelled, cut, wins, losses) for cut in range(1, len(piece))]
            # Where a longer piece loses its end to a rival, this one is what remains of it.
            stakes += [(host, len(piece), losses, wins) for host in own.hosts(spelled, depth * _HOSTS)]
            for claimant, cut, if_won, if_lost in stakes:
                rivals = other.claims.get(claimant[: cut - 1 : -1])
                if not rivals or (claim := own.score(claimant) - own.best[claimant[:cut]]) == inf:
                    continue
                (claims, names), shared = rivals, len(claimant) - cut
                at = bisect_left(claims, claim - _TIE)
                for i in range(max(0, at - depth), at):
                    if_won.append((claim - claims[i], False, claimant, names[i], shared, forwards))
                at = bisect_left(claims, claim + _TIE, at)
                for i in range(at, min(len(claims), at + depth)):
                    if_lost.append((claims[i] - claim, True, claimant, names[i], shared, forwards))
        return [*self._confirmed(wins, depth), *self._confirmed(losses, depth)]

    def contests_within_others(self, piece: str, most: int) -> list[Contest]:
        """The longer pieces that hold this one, each against it and in its own closest contests."""
        if piece not in self._scores:
            return []
        contests: list[Contest] = []
        for host in islice((each for each in self.pieces if piece in each and each != piece), most):
            before, _, after = host.partition(piece)
            split = self._ends.best[before] + self._scores[piece] + self._starts.best[after[::-1]]
            contests += [*self._contest(abs(self._scores[host] - split), host), *self.contests(host, 1)]
        return contests

    def _contest(self, margin: float, whole: str) -> list[Contest]:
        if not (text := text_of(surface_of(self._description, whole))):
            return []
        return [(margin, text, METASPACE not in whole[1:] and self._pipeline.joint not in text)]

    def _confirmed(self, candidates: list[_Candidate], depth: int) -> list[Contest]:
        """The closest of them in which no third split beats both."""
        contests: list[Contest] = []
        candidates.sort()
        for margin, lost, claimant, rival, shared, forwards in candidates[: depth * (1 + _SPARE_RIVALS)]:
            own, other = (self._ends, self._starts) if forwards else (self._starts, self._ends)
            rest = rival[:-shared]
            whole = claimant + rest[::-1]
            winner = own.score(claimant) + other.best[rest] + margin * lost
            if own.extend(whole, len(claimant))[-1] > winner + _TIE / 2:
                continue
            contests += self._contest(margin, whole if forwards else whole[::-1])
            if len(contests) == depth:
                break
        return contests


@lru_cache(maxsize=2)
def rival_pieces_of(description: Description, one_in: int) -> RivalPieces:
    return RivalPieces(description, one_in)
