"""The tolerated rules that are about certain ids: `extra-ids` and `special-surface`."""

from collections.abc import Collection

from tokequiv.compare.judges.table import Judges
from tokequiv.compare.outcome import Outcome
from tokequiv.compare.pair import Pair
from tokequiv.compare.side import Side
from tokequiv.excuse.rules import REPLACEMENT, broken_characters
from tokequiv.excuse.trigger import Trigger
from tokequiv.formats.surface import surfaces
from tokequiv.ops.answers import NoAnswer
from tokequiv.ops.decode import Decode
from tokequiv.ops.encode import Encode

_UNKNOWN_SURFACE = "\u2047"
_JOINTS = " #"
"""Leaving a token out changes the space, or WordPiece's prefix, beside it."""


def extra_ids(pair: Pair) -> Trigger:
    """The ids that a side which claims the rule cannot hold, or that are padding, and their texts."""
    ours, theirs = pair.reference.description, pair.candidate.description
    claims = (side for side in (pair.reference, pair.candidate) if "extra-ids" in side.traits)
    extra = {i for side in claims for i in pair.spare_ids if not (side.description and side.has_id(i))}
    if not ours or not theirs:
        return Trigger(ids=frozenset(extra)) | Trigger.under(Decode())
    for side, other, own, others in (
        (pair.candidate, pair.reference, theirs, ours),
        (pair.reference, pair.candidate, ours, theirs),
    ):
        if "extra-ids" in side.traits:
            extra |= {index for index in own.padding_ids if not other.has_id(index)}
            extra |= {index for index in others.padding_ids if not side.has_id(index)}
            if "id-map" in side.traits or "added-tokens" in own.unstored:  # no place for added tokens
                extra |= {token.id for token in others.added if not side.has_id(token.id)}
    texts = {token.content for token in (*ours.added, *theirs.added) if token.id in extra and token.content}
    return (
        Trigger(strings=frozenset(texts), ids=frozenset(extra))
        | Trigger.under(Encode())
        | Trigger.under(Decode())
    )


def special_surface(judges: Judges) -> Trigger:
    """The special ids of a side that claims the rule, as far as both sides print them as the rule says."""
    pair, claimed = judges.pair, set[int]()
    for side in (pair.candidate, pair.reference):
        if "special-surface" in side.traits and (description := side.description or pair.description):
            claimed |= {i for i in description.special_ids if not side.description or side.has_id(i)}
    word, ids = tuple(pair.plain_ids), sorted(claimed)
    for op in (Decode(), Decode(skip_special=True)) if claimed else ():
        plain, *probes = judges.ask_aside(op, [word + word, *((*word, index, *word) for index in ids)])
        claimed -= {
            i for i, each in zip(ids, probes, strict=True) if not prints_as_claimed(pair, each, plain, [i])
        }
    return Trigger(ids=frozenset(claimed)) | Trigger.under(Decode())


def prints_as_claimed(pair: Pair, outcome: Outcome, without: Outcome, ids: Collection[int]) -> bool:
    """Whether these ids add nothing to either side's text but what it may print for them.

    The side that claims the rule may print nothing, the id's own piece, or sentencepiece's unknown sign.
    The other side may print the piece, unless it is told to skip it. `without` is the input without the ids.
    """
    sides = (
        (pair.reference, outcome.expected, without.expected),
        (pair.candidate, outcome.actual, without.actual),
    )
    if outcome.failure or (without.failure and without.input):
        return False
    # An id between bytes can break a character, and leaving it out can break others.
    spare = broken_characters(pair.description, outcome.input) if pair.description else None
    broken = [] if spare is None else [REPLACEMENT, *spare]
    for side, text, plain in sides:
        if isinstance(text, str) and not isinstance(plain, NoAnswer):
            allowed = [*_allowed(pair, side, ids, skipping=bool(outcome.op.unusual)), *broken]
            if _bare(text, allowed) != _bare(plain if isinstance(plain, str) else "", allowed):
                return False
    return True


def _allowed(pair: Pair, side: Side, ids: Collection[int], *, skipping: bool) -> list[str]:
    description = side.description or pair.description
    assert description
    claims, table = "special-surface" in side.traits, surfaces(description)
    printed = (
        i for i in ids if i < len(table) and (claims or not skipping or i not in description.special_ids)
    )
    pieces = sorted((_bare(table[i].decode(errors="replace"), []) for i in printed), key=len, reverse=True)
    return [*filter(None, pieces), *[_UNKNOWN_SURFACE] * claims]


def _bare(text: str, pieces: list[str]) -> str:
    before = None
    while text != before:
        before = text
        for piece in (*_JOINTS, *pieces):
            text = text.replace(piece, "")
    return text
