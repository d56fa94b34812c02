"""First of all: are the two the same model, and which of their differences are only ones of format?"""

from tokequiv.compare.pair import Pair
from tokequiv.compare.question import Outcome, decoding, encoding
from tokequiv.compare.side import Side
from tokequiv.compare.structure import changed_ids
from tokequiv.explain.casebook import Casebook
from tokequiv.explain.cause import Cause
from tokequiv.inputs.corpora import shipped

DIFFERENT_MODELS = "different-models"
_SAME_IDS = 0.5
_SAME_ANSWERS = 0.25
_WORDS = ("a", "the", "Hello", "Hello world")


def different_models(casebook: Casebook) -> Cause | None:
    """One cause for two vocabularies that have little in common, in place of a mismatch for every token."""
    pair = casebook.pair
    sentence = _by_vocabulary(pair) if pair.reference.description and pair.candidate.description else None
    english = [entry.text for entry in shipped("prose") if entry.language == "English"]
    if not (pair.reference.description and pair.candidate.description):
        sentence = _by_behaviour(casebook, english)
    if sentence is None:
        return None
    shown = casebook.ask_safely(encoding(), [*_WORDS, *english])
    if (
        not any(outcome.differs for outcome in shown)
        and pair.reference.description
        and pair.candidate.description
    ):
        changed = changed_ids(pair.reference.description, pair.candidate.description)
        shown = pair.ask(decoding(), [(index,) for index in changed[:: 1 + len(changed) // 50]])
    witness = next((outcome for outcome in shown if outcome.differs), None)
    if witness is None:
        return None
    fix = "Check that both sources are of the same model, and that the converter keeps every id in place."
    cause = Cause(DIFFERENT_MODELS, "model", sentence, confidence="confirmed", fix=fix, acceptable=False)
    cause.shown_by(witness, minimal=True)
    return casebook.add(cause)


def _by_vocabulary(pair: Pair) -> str | None:
    ours, theirs = pair.reference.description, pair.candidate.description
    assert ours and theirs
    size = max(len(ours.ids), len(theirs.ids))
    same = sum(a == b and a is not None for a, b in zip(ours.pieces, theirs.pieces, strict=False))
    if same >= _SAME_IDS * min(len(ours.ids), len(theirs.ids)):
        return None
    if len(ours.ids.keys() & theirs.ids.keys()) > 0.99 * size:
        return f"The two have the same pieces at different ids: only {same:,} of {size:,} ids match."
    return f"These are two different models: only {same:,} of {size:,} ids have the same piece."


def _by_behaviour(casebook: Casebook, texts: list[str]) -> str | None:
    outcomes = casebook.ask_safely(encoding(), texts)
    ours = {index for each in outcomes for index in each.expected}
    theirs = {index for each in outcomes for index in each.actual}
    if not theirs or len(ours & theirs) >= _SAME_ANSWERS * len(ours):
        return None
    decoded = casebook.ask_safely(decoding(), [(index,) for index in sorted(theirs)])
    same = sum(each.expected.strip(" #") == each.actual.strip(" #") for each in decoded)
    if decoded and same >= _SAME_ANSWERS * len(decoded):
        return None
    return "These are two different models: they share almost no ids on plain English."


def tolerate_formats(casebook: Casebook) -> None:
    """Installs the rules whose triggers the descriptions give: `id-map`, `extra-ids`, `special-surface`."""
    pair = casebook.pair
    for side, other in ((pair.candidate, pair.reference), (pair.reference, pair.candidate)):
        description = side.description or other.description
        if "special-surface" in side.traits and description:
            cause = casebook.tolerated("special-surface")
            cause.trigger.ids |= {
                index for index in description.special_ids if not side.description or side.has_id(index)
            }
            cause.seen_under(decoding())
        if "extra-ids" in side.traits and (extra := _extra_ids(side, other)):
            cause = casebook.tolerated("extra-ids")
            cause.trigger.ids |= extra
            added = [token for each in (side, other) if each.description for token in each.description.added]
            cause.trigger.strings |= {token.content for token in added if token.id in extra and token.content}
            cause.seen_under(decoding())
            cause.seen_under(encoding())


def _extra_ids(side: Side, other: Side) -> set[int]:
    ours, theirs = side.description, other.description
    if not ours or not theirs:
        return set()
    extra = {index for index in ours.padding_ids if not other.has_id(index)}
    extra |= {index for index in theirs.padding_ids if not side.has_id(index)}
    if "id-map" in side.traits or "added-tokens" in ours.unstored:  # formats with no place for added tokens
        extra |= {token.id for token in theirs.added if not side.has_id(token.id)}
    return extra


def id_map_witness(pair: Pair) -> Outcome | None:
    """A text, with the candidate's ids as it gives them."""
    id_map = pair.candidate.id_map
    (outcome,) = pair.ask(encoding(), [_WORDS[0]])
    if id_map is None or not isinstance(outcome.actual, list):
        return None
    return outcome._replace(actual=[id_map.to_candidate[index] for index in outcome.actual])
