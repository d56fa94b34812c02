"""Seeded changes to a vocabulary, its merges or its scores. Each spells its clue from what it changed."""

import math
from collections import ChainMap
from collections.abc import Callable, Mapping
from itertools import pairwise
from random import Random

from bench.mutation import edits
from bench.mutation.bases import Base
from bench.mutation.edits import Edit
from bench.mutation.plan import Draw, Recipe

Merge = tuple[str, ...]
Ranks = dict[Merge, float]
# Shares of a list that is ordered by frequency.
Band = tuple[float, float]
ANY: Band = (0, 1)
COMMON: Band = (0, 0.03)
RARE: Band = (0.9, 1)
FREQUENT = 1000


def _index(random: Random, size: int, band: Band) -> int:
    return random.randrange(int(size * band[0]), int(size * band[1]))


def _draw(base: Base, edit: Edit, pieces: list[str]) -> Draw | None:
    text = base.text_for(pieces)
    return None if text is None else Draw(edit, [text])


def _merged(word: str, ranks: Mapping[Merge, float]) -> list[str]:
    parts = list(word)
    while pairs := [(ranks.get(pair, math.inf), at) for at, pair in enumerate(pairwise(parts))]:
        rank, at = min(pairs)
        if rank == math.inf:
            break
        parts[at : at + 2] = [parts[at] + parts[at + 1]]
    return parts


def _reranked(base: Base, word: str, changed: Ranks) -> Draw | None:
    """Give merges other ranks (infinity drops one), if that changes how the word is cut."""
    ranks = ChainMap(changed, base.ranks)
    right = _merged(word, base.ranks)
    if right == _merged(word, ranks):
        return None

    def reordered(_: object) -> list[str]:
        order = base.ranks | changed
        return [" ".join(merge) for merge in sorted(order, key=order.__getitem__) if order[merge] < math.inf]

    return _draw(base, edits.change("model/merges", reordered), right)


def merge_dropped(band: Band) -> Recipe:
    def recipe(base: Base, random: Random) -> Draw | None:
        merge = base.merges[_index(random, len(base.merges), band)]
        return _reranked(base, "".join(merge), {merge: math.inf})

    return recipe


def _rivals(band: Band, reach: int, change: Callable[[Base, Merge, Merge], Ranks]) -> Recipe:
    """Change a merge and the next one within reach that wants one of its halves."""

    def recipe(base: Base, random: Random) -> Draw | None:
        rank = _index(random, len(base.merges), band)
        first = base.merges[rank]
        for later in base.merges[rank + 1 : rank + 1 + reach]:
            if first[1] == later[0]:
                return _reranked(base, "".join(first) + later[1], change(base, first, later))
            if later[1] == first[0]:
                return _reranked(base, later[0] + "".join(first), change(base, first, later))
        return None

    return recipe


def merges_swapped(band: Band, reach: int) -> Recipe:
    return _rivals(band, reach, lambda base, a, b: {a: base.ranks[b], b: base.ranks[a]})


merge_moved_first = _rivals(ANY, 5000, lambda base, first, later: {later: -1})
merge_moved_last = _rivals(ANY, 5000, lambda base, first, later: {first: len(base.merges)})


def merges_cut(most: int) -> Recipe:
    def recipe(base: Base, random: Random) -> Draw | None:
        lost = base.merges[-random.randint(most // 2, most) :]
        return _reranked(base, "".join(lost[0]), dict.fromkeys(lost, math.inf))

    return recipe


def token_lost(band: Band) -> Recipe:
    def recipe(base: Base, random: Random) -> Draw | None:
        piece = base.pieces[_index(random, len(base.pieces), band)]
        # A Unigram vocabulary cannot have a gap, so a filler holds the id.
        edit = edits.rename({piece: "<unused>"}) if base.scores else edits.remove_token(piece)
        return _draw(base, edit, [piece])

    return recipe


def ids_swapped(base: Base, random: Random) -> Draw | None:
    first, second = base.pieces[(at := random.randrange(len(base.pieces) - 1)) : at + 2]
    return _draw(base, edits.swap_ids(first, second), [first])


def _segmented(word: str, scores: Mapping[str, float]) -> tuple[float, list[str]]:
    best: list[tuple[float, list[str]]] = [(0, [])]
    for end in range(1, len(word) + 1):
        ways = ((best[start], word[start:end]) for start in range(end))
        best.append(max((sum_ + scores.get(last, -math.inf), [*path, last]) for (sum_, path), last in ways))
    return best[-1]


def _contest(base: Base, random: Random, parts: int) -> tuple[str, float, list[str], list[str]]:
    """A word of so many pieces: one of them, its lead, and the best cuts with and without it."""
    word = random.choice(base.pieces) + "".join(random.choices(base.pieces[:FREQUENT], k=parts - 1))
    if "▁" in word[1:]:
        return word, math.inf, [], []
    score, right = _segmented(word, base.scores)
    piece = random.choice(right)
    rival_score, rival = _segmented(word, ChainMap({piece: -math.inf}, base.scores))
    return piece, score - rival_score, right, rival


def _rescored(function: Callable[[str, float], float]) -> Edit:
    return edits.change("model/vocab", lambda vocab: [[each, function(each, old)] for each, old in vocab])


def score_moved(*, parts: int, most: float, up: bool = False) -> Recipe:
    """Lower a piece's score, or raise its rival's, just enough to change the winner."""

    def recipe(base: Base, random: Random) -> Draw | None:
        piece, lead, right, rival = _contest(base, random, parts)
        if not 0.01 < lead < most:
            return None
        target, shift = (max(rival, key=len), lead + 0.05) if up else (piece, -lead - 0.05)
        if up and (target in right or base.scores[target] + shift >= 0):
            return None
        return _draw(base, _rescored(lambda each, old: old + shift * (each == target)), right)

    return recipe


def scores_changed(function: Callable[[float], float]) -> Recipe:
    def recipe(base: Base, random: Random) -> Draw | None:
        _, lead, right, rival = _contest(base, random, 2)
        if not 0.002 < lead < math.inf:
            return None
        ours, theirs = (sum(function(base.scores[each]) for each in cut) for cut in (right, rival))
        if theirs < ours + 0.002:
            return None
        return _draw(base, _rescored(lambda _, old: function(old)), right)

    return recipe
