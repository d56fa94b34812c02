"""The merge list that does what sentencepiece's BPE does with scores."""

from collections.abc import Iterable, Sequence


def merges_from_scores(
    tokens: Sequence[str | None], scores: Sequence[float], mergeable_ids: Iterable[int]
) -> list[tuple[str, str]]:
    """Every way to join two mergeable pieces into a third, the best-scoring result first.

    Among joins of equal score sentencepiece takes the leftmost, where a merge list has to rank them.
    Leftmost joining grows one piece at the left before it starts another, so the longer left part goes first.
    """
    ids = {piece: index for index in mergeable_ids if (piece := tokens[index])}
    lengths = sorted({len(piece) for piece in ids})
    ranked = []
    for piece, index in ids.items():
        for cut in lengths:
            if cut >= len(piece):
                break
            if piece[:cut] in ids and piece[cut:] in ids:
                ranked.append((-scores[index], -cut, index, piece))
    ranked.sort()
    return [(piece[:-cut], piece[-cut:]) for _, cut, _, piece in ranked]
