"""For each difference between two descriptions, inputs made to show it."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from tokequiv.compare.structure import Difference
from tokequiv.formats.description import Description, Step
from tokequiv.formats.surface import METASPACE
from tokequiv.inputs import added_tokens, classes, merges, vocabulary
from tokequiv.inputs.plan import Plan

_CONTEXTS = ("{}", "a{}", "{}a", "a{}a", " {} ", "{0}{0}", "{0}{0}{0}", "A{}1")
_PIECES = {"quick": 40, "default": 400, "full": 20_000}
_CONTESTS = 40_000
"""Texts for each difference, shared among its pieces."""


def _spread(pieces: Sequence[str], plan: Plan) -> Sequence[str]:
    return pieces[:: 1 + len(pieces) // _PIECES[plan.profile]]


def _literals(step: Step) -> Iterator[str]:
    pattern = step.get("pattern") or {}
    for value in (pattern.get("String"), *(step.get(key) for key in ("content", "prepend", "delimiter"))):
        if isinstance(value, str) and value:
            yield from dict.fromkeys((value, value.replace(METASPACE, " ")))


def texts_for(differences: Sequence[Difference], sides: Sequence[Description], plan: Plan) -> Iterator[str]:
    """`sides` is the reference's description, then the candidate's."""
    for difference in differences:
        for step in difference.steps:
            yield from (context.format(literal) for literal in _literals(step) for context in _CONTEXTS)
        pieces = _spread(difference.pieces, plan) if difference.stage == "model" else ()
        limit = min(2000, _CONTESTS // (1 + len(pieces) * 10)) if plan.profile != "quick" else 20
        for description in sides:
            for piece in (piece for piece in pieces if piece in description.ids):
                yield from vocabulary.texts_showing(description, piece)
                yield from merges.texts_contesting(description, piece, limit)
    for description in sides:
        if longest := description.model_options.get("max_input_chars_per_word"):
            yield from ("a" * length for length in (longest, longest + 1) if length <= 2000)
    front = [
        step for each in differences if each.stage in ("normalizer", "pre-tokenizer") for step in each.steps
    ]
    if any("Regex" in (step.get("pattern") or ()) for step in front):
        yield from classes.class_sequences(Plan(sides[1], plan.profile, plan.seed))


def added_texts_for(
    differences: Sequence[Difference], sides: Sequence[Description], plan: Plan
) -> Iterator[str]:
    """Both sides' differing added tokens, in all their contexts."""
    contents = {
        piece for each in differences if each.stage == "added-tokens" for piece in _spread(each.pieces, plan)
    }
    for description in sides:
        if added := tuple(token for token in description.added if token.content in contents):
            yield from added_tokens.added_tokens_in_context(
                Plan(replace(description, added=added), plan.profile, plan.seed)
            )


def ids_for(differences: Sequence[Difference], sides: Sequence[Description], plan: Plan) -> Iterator[Any]:
    pieces = [piece for each in differences for piece in _spread(each.pieces, plan)]
    yield from dict.fromkeys((each.ids[piece],) for each in sides for piece in pieces if piece in each.ids)
