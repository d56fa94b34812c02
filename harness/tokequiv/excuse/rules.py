"""The tolerated rules, and the proofs of those that two answers can show. Each predicts all that differs."""

import codecs
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import accumulate, groupby

from tokequiv.compare.outcome import Outcome
from tokequiv.compare.pair import Pair
from tokequiv.excuse.cause import Cause
from tokequiv.formats.description import Description
from tokequiv.formats.surface import BYTE_TOKEN, surfaces
from tokequiv.ops.answers import Unsupported
from tokequiv.ops.decode import Decode
from tokequiv.ops.encode import Encode

_SENTENCES = {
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
_STAGES = {
    "unigram-tie": "model",
    "unicode-version": "pre-tokenizer",
    "id-map": "model",
    "extra-ids": "added-tokens",
    "lossy": "unknown",
}
TOLERATED = {
    rule: Cause(rule, _STAGES.get(rule, "decoder"), sentence, "tolerated", confidence="confirmed")
    for rule, sentence in _SENTENCES.items()
}
TRAITS = ("id-map", "extra-ids", "special-surface", "decode-spacing", "empty-decode")
"""The rules that hold only for an engine which claims them."""
_FLOAT32_EPSILON = 1.2e-7
REPLACEMENT = "\ufffd"
_PLAIN_WORDS = "a a"


class Rules:
    def __init__(self, pair: Pair) -> None:
        self.pair = pair

    def accounting_for(self, outcome: Outcome) -> tuple[str, ...]:
        """The rules that together predict a difference; none if they do not."""
        pair, (op, item, expected, actual, _) = self.pair, outcome
        if failure := outcome.failure:
            failed = pair.candidate if failure is actual else pair.reference
            refused = isinstance(op, Decode) and not item and failure.kind == "error" and not failure.batch
            return ("empty-decode",) if refused and "empty-decode" in failed.traits else ()
        if isinstance(op, Decode):
            return self._for_texts(item, expected, actual)
        tie = pair.description and pair.trusted_scores and is_tie(pair.description, expected, actual)
        return ("unigram-tie",) if tie else ()

    def _for_texts(self, ids: Sequence[int], expected: str, actual: str) -> tuple[str, ...]:
        description = self.pair.description
        if _spacing_differs_only(description, expected, actual) and self._spacing_is_claimed:
            return ("decode-spacing",)
        if description is None or REPLACEMENT not in expected + actual:
            return ()
        spare = broken_characters(description, ids)
        if spare is None:
            return ()
        if _same_but_for(expected, actual, spare):
            return ("invalid-utf8",)
        if _same_but_for(expected.lstrip(" "), actual.lstrip(" "), spare) and self._spacing_is_claimed:
            return ("invalid-utf8", "decode-spacing")
        return ()

    @cached_property
    def _spacing_is_claimed(self) -> bool:
        """The reference's claim counts only against a candidate that spaces plain words as they were."""
        pair = self.pair
        if "decode-spacing" in pair.candidate.traits or "decode-spacing" not in pair.reference.traits:
            return "decode-spacing" in pair.candidate.traits
        (ids,) = pair.reference.ask(Encode(), [_PLAIN_WORDS])
        probes = pair.ask(Decode(), [tuple(ids)]) if isinstance(ids, list) else []
        return all(  # golden vectors cannot be probed
            each.actual in (_PLAIN_WORDS, each.expected) or isinstance(each.actual, Unsupported)
            for each in probes
        )


def is_tie(description: Description, expected: Sequence[int], actual: Sequence[int]) -> bool:
    """Whether every stretch where the two part spells the same text for the same score."""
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


def broken_characters(description: Description, ids: Sequence[int]) -> Counter[str] | None:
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
    """Whether they are equal but for replacement characters, and `spare` ones that only one side has."""
    shorter, longer = sorted((text.replace(REPLACEMENT, "") for text in (expected, actual)), key=len)
    remaining = iter(longer)
    return all(char in remaining for char in shorter) and Counter(longer) - Counter(shorter) <= spare
