"""A Unigram model that differs from a loaded one in a few pieces answers most words as that one does."""

from collections.abc import Sequence
from dataclasses import replace

from tokequiv.formats.description import Description
from tokequiv.formats.surface import BYTE_TOKEN

_FEW_PIECES = 64


def changed_pieces(old: Description, new: Description) -> set[str] | None:
    """A word that holds none of these gets the same ids from both. None if there is no such short list."""
    if (old.model_options, len(old.tokens)) != (new.model_options, len(new.tokens)):
        return None
    if min(old.scores) != min(new.scores):  # an unknown character is scored by the lowest
        return None
    rows = zip(*(zip(each.tokens, each.scores, strict=True) for each in (old, new)), strict=True)
    pieces = {piece or "" for one, other in rows if one != other for piece, _ in (one, other)}
    return None if len(pieces) > _FEW_PIECES or any(map(BYTE_TOKEN.fullmatch, pieces)) else pieces


def only_for(description: Description, words: Sequence[str]) -> tuple[Description, list[int]]:
    """The model with only the pieces that these words can get, and the real id of each."""
    longest = max(len(piece or "") for piece in description.tokens)
    spans = {
        word[start : start + size]
        for word in words
        for start in range(len(word))
        for size in range(1, min(longest, len(word) - start) + 1)
    }
    scores, options = description.scores, dict(description.model_options)
    needed = {description.unk_id, min(range(len(scores)), key=scores.__getitem__)}
    has_bytes = options.get("byte_fallback")
    ids = [
        index
        for index, piece in enumerate(description.tokens)
        if piece in spans or index in needed or (has_bytes and BYTE_TOKEN.fullmatch(piece or ""))
    ]
    if description.unk_id is not None:
        options["unk_id"] = ids.index(description.unk_id)
    tokens = [description.tokens[index] for index in ids]
    return replace(description, tokens=tokens, scores=[scores[i] for i in ids], model_options=options), ids
