"""For each difference between two descriptions, inputs made to show it."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from typing import Any

from tokequiv.adapters.library import open_library
from tokequiv.adapters.stepwise import Stepwise
from tokequiv.compare.structure import Difference
from tokequiv.errors import TokequivError
from tokequiv.formats.description import STAGE_FIELDS, Description, Step
from tokequiv.formats.surface import METASPACE, surfaces
from tokequiv.inputs import added_tokens, classes, merges, vocabulary
from tokequiv.inputs.plan import Plan
from tokequiv.inputs.regex_texts import Prepare, matcher, texts_matching
from tokequiv.inputs.utf8 import text_of

_CONTEXTS = ("{}", "a{}", "{}a", "a{}a", " {} ", "{0}{0}", "{0}{0}{0}", "A{}1")
_PIECES = {"quick": 40, "default": 400, "full": 20_000}
_CONTESTS = 40_000
"""Texts for each difference, shared among its pieces."""
_LONGEST_CHARACTER = 4
"""In bytes of UTF-8."""
_VARIATIONS = {"quick": 150, "default": 1_000, "full": 20_000}
"""Counts and class members tried for each pattern. The default is more than published split patterns have."""


def _spread(pieces: Sequence[str], plan: Plan) -> Sequence[str]:
    return pieces[:: 1 + len(pieces) // _PIECES[plan.profile]]


def _literals(step: Step) -> Iterator[str]:
    pattern = step.get("pattern") or {}
    for value in (pattern.get("String"), *(step.get(key) for key in ("content", "prepend", "delimiter"))):
        if isinstance(value, str) and value:
            yield from dict.fromkeys((value, value.replace(METASPACE, " ")))


def _patterns(
    differences: Sequence[Difference], side: Description, stage: str
) -> Iterator[tuple[str, Sequence[Step]]]:
    """Yields the regex of each of the side's differing steps in a stage, with the stage's steps before it."""
    steps = getattr(side, STAGE_FIELDS[stage])
    for at, step in enumerate(steps):
        if any(step is each for difference in differences for each in difference.steps):
            pattern = step.get("pattern") or {}
            if source := pattern.get("Regex") or re.escape(pattern.get("String") or ""):
                yield source, steps[:at]


def _preparing(normalizer: Sequence[Step], pre_tokenizer: Sequence[Step] = ()) -> Prepare:
    stepwise = Stepwise(open_library("tokenizers"), "an earlier step")
    with suppress(TokequivError):  # Another engine may run steps that tokenizers refuses.
        if pre_tokenizer:
            return stepwise.splitter(pre_tokenizer, normalizer)
        normalize = stepwise.normalizer(normalizer)
        return lambda text: normalize([text])
    return lambda text: [text]


def _matching(pattern: str, plan: Plan, prepare: Prepare = lambda text: [text]) -> list[str]:
    texts = texts_matching(pattern, plan.random(pattern), _VARIATIONS[plan.profile], prepare)
    return list(dict.fromkeys(filter(None, texts)))


def _across_tokens(texts: Sequence[str], side: Description) -> Iterator[str]:
    """Lengthens each text so that a token spans its start or its end, as only there a split shows."""
    before: dict[str, str] = {}
    after: dict[str, str] = {}
    for surface in surfaces(side):
        if (token := text_of(surface)) and len(token) > 1:
            before.setdefault(token[-1], token[:-1])
            after.setdefault(token[0], token[1:])
    for text in texts:
        yield from (before.get(text[0], "") + text, text + after.get(text[-1], ""))


def _texts_for_patterns(differences: Sequence[Difference], side: Description, plan: Plan) -> Iterator[str]:
    for pattern, earlier in _patterns(differences, side, "normalizer"):
        yield from _matching(pattern, plan, _preparing(earlier))
    for pattern, earlier in _patterns(differences, side, "pre-tokenizer"):
        texts = _matching(pattern, plan, _preparing(side.normalizer, earlier))
        yield from texts
        yield from _across_tokens(texts, side)


def _ids_for_patterns(
    differences: Sequence[Difference], side: Description, plan: Plan
) -> Iterator[tuple[int, ...]]:
    """A decoder's pattern sees single pieces, or the whole text once an earlier step has joined them."""
    for pattern, _ in _patterns(differences, side, "decoder"):
        matches = matcher(pattern)
        alone = ((index,) for index, piece in enumerate(side.pieces) if piece and matches(piece))
        yield from islice(alone, _PIECES[plan.profile])
        ids = {surface: index for index, surface in enumerate(surfaces(side))}
        for text in _matching(pattern, plan):
            if spelled := _spelled_with(ids, text.replace(METASPACE, " ").encode()):
                yield spelled


def _spelled_with(ids: dict[bytes, int], data: bytes) -> tuple[int, ...]:
    """Returns ids whose tokens join to the bytes, the shortest first, leaving out bytes that none starts."""
    spelled, at = [], 0
    while at < len(data):
        starts = (data[at : at + length] for length in range(1, _LONGEST_CHARACTER + 1))
        if token := next((start for start in starts if start in ids), b""):
            spelled.append(ids[token])
        at += len(token) or 1
    return tuple(spelled)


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
    yield from dict.fromkeys(text for side in sides for text in _texts_for_patterns(differences, side, plan))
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
    yield from dict.fromkeys(ids for side in sides for ids in _ids_for_patterns(differences, side, plan))
