"""The tolerated rules that two answers prove by themselves. Each must explain the whole difference."""

import codecs
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import accumulate, groupby

from tokequiv.adapters.base import Failure
from tokequiv.compare.pair import Pair
from tokequiv.compare.question import Outcome
from tokequiv.formats.description import Description
from tokequiv.formats.surface import BYTE_TOKEN, surfaces

RULES = {
    "invalid-utf8": "The ids' bytes are not UTF-8, and the two mark the broken bytes differently.",
    "unicode-version": "The code point is newer than one engine's Unicode tables, so its class differs.",
    "unigram-tie": "Two segmentations have the same score, and the engines break the tie differently.",
    "id-map": "The same pieces are numbered differently, and the ids were mapped by piece text.",
    "extra-ids": "One side has ids that the other's format cannot hold, or that are only padding.",
    "special-surface": "sentencepiece prints the unknown and control ids in its own way.",
    "decode-spacing": "The two differ only in a leading space, or in the spaces between WordPiece tokens.",
    "empty-decode": "The engine refuses to decode an empty list of ids.",
    "lossy": "A round trip loses the same on both sides.",
}
_FLOAT32_EPSILON = 1.2e-7
_REPLACEMENT = "\ufffd"


def tolerated_by(pair: Pair, outcome: Outcome) -> tuple[str, ...]:
    """The rules that together explain a difference; empty if they do not."""
    question, item, expected, actual = outcome
    if isinstance(expected, Failure) or isinstance(actual, Failure):
        failed = pair.candidate if isinstance(actual, Failure) else pair.reference
        refused = question.op == "decode" and not item and outcome.kind == "error"
        return ("empty-decode",) if refused and "empty-decode" in failed.traits else ()
    description = pair.description
    if question.op == "decode":
        return _decoding_rules(pair, outcome)
    if (
        question.op in ("encode", "chat")
        and pair.trusted_scores
        and description
        and is_tie(description, expected, actual)
    ):
        return ("unigram-tie",)
    return ()


def is_tie(description: Description, expected: Sequence[int], actual: Sequence[int]) -> bool:
    """Every stretch where the two part spells the same text for the same score."""
    if description.model != "Unigram" or not all(
        0 <= i < len(description.pieces) for i in (*expected, *actual)
    ):
        return False
    pieces, scores = description.pieces, description.scores
    reached = 0.0
    for ours, theirs in _stretches(description, expected, actual):
        score = sum(scores[index] for index in ours if index < len(scores))
        reached += abs(score)
        if ours == theirs:
            continue
        both = (*ours, *theirs)
        if (
            description.unk_id in both
            or max(both) >= len(scores)
            or description.special_ids.intersection(both)
        ):
            return False
        if "".join(pieces[i] or "" for i in ours) != "".join(pieces[i] or "" for i in theirs):
            return False
        # sentencepiece adds up a whole text's scores in single precision.
        if abs(score - sum(scores[index] for index in theirs)) > _FLOAT32_EPSILON * reached * len(both):
            return False
    return True


def _stretches(
    description: Description, expected: Sequence[int], actual: Sequence[int]
) -> Iterator[tuple[Sequence[int], Sequence[int]]]:
    """The two lists, cut wherever both end a token at the same place."""

    def ends(ids: Sequence[int]) -> dict[int, int]:
        lengths = accumulate(len(description.pieces[index] or "") for index in ids)
        return {end: count for count, end in enumerate(lengths, 1)}

    our_ends, their_ends = ends(expected), ends(actual)
    ours = theirs = 0
    for end in our_ends:
        if end in their_ends:
            yield expected[ours : our_ends[end]], actual[theirs : their_ends[end]]
            ours, theirs = our_ends[end], their_ends[end]
    yield expected[ours:], actual[theirs:]


def _decoding_rules(pair: Pair, outcome: Outcome) -> tuple[str, ...]:
    _, ids, expected, actual = outcome
    description = pair.description
    spacing = "decode-spacing" in pair.traits
    if spacing and _spacing_differs_only(description, expected, actual):
        return ("decode-spacing",)
    if description is None or _REPLACEMENT not in expected + actual:
        return ()
    spare = _broken_characters(description, ids)
    if spare is None:
        return ()
    if _same_but_for(expected, actual, spare):
        return ("invalid-utf8",)
    if spacing and _same_but_for(expected.lstrip(" "), actual.lstrip(" "), spare):
        return ("invalid-utf8", "decode-spacing")
    return ()


def _spacing_differs_only(description: Description | None, expected: str, actual: str) -> bool:
    if description and description.model == "WordPiece":
        prefix = description.model_options["continuing_subword_prefix"]
        bare = [text.replace(" ", "") for text in (expected, actual)]
        return bare[0] == bare[1] or bare[0] == prefix + bare[1] or bare[1] == prefix + bare[0]
    if description and description.byte_level:  # its spaces are bytes like any other
        return False
    if description and any(step["type"] == "Precompiled" for step in description.normalizer):
        return expected.lstrip(" ") == actual.lstrip(" ")  # it removes all leading spaces, not one
    return expected == " " + actual or actual == " " + expected


def _broken_characters(description: Description, ids: Sequence[int]) -> Counter[str] | None:
    """The whole characters that share a run of byte tokens with broken bytes; None if nothing is broken.

    tokenizers replaces all of such a run, and other engines only the broken bytes.
    """
    table = surfaces(description)
    if not all(0 <= index < len(table) for index in ids):
        return None

    def is_byte(index: int) -> bool:
        return description.byte_level or bool(BYTE_TOKEN.fullmatch(description.pieces[index] or ""))

    spare: Counter[str] = Counter()
    broken = False
    # A skipped special id joins the bytes on either side of it in some engines, and parts them in others.
    for kept in (ids, [index for index in ids if index not in description.special_ids]):
        for in_bytes, run in groupby(kept, is_byte):
            data = b"".join(table[index] for index in run)
            text = codecs.decode(data, "utf-8", "ignore")
            if in_bytes and len(text.encode()) < len(data):
                broken = True
                spare |= Counter() if description.byte_level else Counter(text) + spare
            elif in_bytes and broken and kept is not ids:
                spare += Counter(text if not description.byte_level else filter(lambda c: c > "\x7f", text))
    return spare if broken else None


def _same_but_for(expected: str, actual: str, spare: Counter[str]) -> bool:
    """Equal apart from replacement characters, and from `spare` characters that only one side has."""
    shorter, longer = sorted((text.replace(_REPLACEMENT, "") for text in (expected, actual)), key=len)
    remaining = iter(longer)
    return all(char in remaining for char in shorter) and Counter(longer) - Counter(shorter) <= spare
