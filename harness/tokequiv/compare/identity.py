"""First of all: are the two the same model? No other answer means anything between two models."""

from collections.abc import Callable, Sequence
from typing import Any

from tokequiv.compare.outcome import Outcome, Symptom
from tokequiv.compare.pair import Pair
from tokequiv.compare.structure import changed_ids
from tokequiv.formats.description import Description
from tokequiv.inputs.corpora import shipped
from tokequiv.ops.decode import Decode
from tokequiv.ops.encode import Encode
from tokequiv.ops.operation import Op

DIFFERENT_MODELS = "different-models"
_SAME_IDS = 0.5
"""Two versions of one model keep nearly all ids, and two models share only the bytes and a few specials."""
_SAME_ANSWERS = 0.25
"""Even a port that lower-cases and splits wrongly shares more of the ids of plain English than this."""
_WORDS = ("a", "the", "Hello", "Hello world")
_SAMPLED_IDS = 50
"""Over half of the ids differ by then, so a few dozen are sure to hold a witness."""
_FIX = "Check that both sources are of the same model, and that the converter keeps every id in place."

Ask = Callable[[Op, Sequence[Any]], list[Outcome]]


def different_models(pair: Pair, ask: Ask) -> tuple[Symptom, Outcome] | None:
    """One symptom and its witness for vocabularies with little in common, in place of one for every token."""
    ours, theirs = pair.reference.description, pair.candidate.description
    english = [entry.text for entry in shipped("prose") if entry.language == "English"]
    sentence = _by_vocabulary(ours, theirs) if ours and theirs else _by_behaviour(ask, english)
    if sentence is None:
        return None
    shown = _answered(ask(Encode(), [*_WORDS, *english]))
    if not any(outcome.differs for outcome in shown) and ours and theirs:
        changed = changed_ids(ours, theirs)
        shown = ask(Decode(), [(index,) for index in changed[:: 1 + len(changed) // _SAMPLED_IDS]])
    symptom = Symptom(DIFFERENT_MODELS, "model", sentence, confidence="confirmed", fix=_FIX)
    return next(((symptom, outcome) for outcome in shown if outcome.differs), None)


def _answered(outcomes: list[Outcome]) -> list[Outcome]:
    return [each for each in outcomes if not (each.failure or each.unanswered)]


def _by_vocabulary(ours: Description, theirs: Description) -> str | None:
    size = max(len(ours.ids), len(theirs.ids))
    same = sum(a == b and a is not None for a, b in zip(ours.pieces, theirs.pieces, strict=False))
    if same >= _SAME_IDS * min(len(ours.ids), len(theirs.ids)):
        return None
    if len(ours.ids.keys() & theirs.ids.keys()) > 0.99 * size:
        return f"The two have the same pieces at different ids: only {same:,} of {size:,} ids match."
    return f"These are two different models: only {same:,} of {size:,} ids have the same piece."


def _by_behaviour(ask: Ask, texts: list[str]) -> str | None:
    outcomes = _answered(ask(Encode(), texts))
    ours = {index for each in outcomes for index in each.expected}
    theirs = {index for each in outcomes for index in each.actual}
    if not theirs or len(ours & theirs) >= _SAME_ANSWERS * len(ours):
        return None
    decoded = _answered(ask(Decode(), [(index,) for index in sorted(theirs)]))
    same = sum(each.expected.strip(" #") == each.actual.strip(" #") for each in decoded)
    if decoded and same >= _SAME_ANSWERS * len(decoded):
        return None
    return "These are two different models: they share almost no ids on plain English."
