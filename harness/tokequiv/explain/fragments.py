"""Findings that are pieces of one cause which no change explains whole."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import permutations
from typing import Any

from tokequiv.compare.outcome import Outcome
from tokequiv.excuse.cause import Cause
from tokequiv.explain.explainer import Explainer
from tokequiv.explain.reading import LONG_TEXT, NOT_UTF8, SEGMENTATION, how_it_fails
from tokequiv.explain.summary import Summary
from tokequiv.explain.telling import is_incomplete
from tokequiv.ops.answers import parting
from tokequiv.ops.decode import Decode
from tokequiv.ops.encode import Encode


def _is_confirmed(summary: Summary) -> bool:
    return bool(summary.cause and summary.cause.confidence == "confirmed")


def _names_no_set(explainer: Explainer, cause: Cause) -> bool:
    patches = explainer.known.patches_of(cause)
    return len(patches) > 2 and all(patch.change and '"terms"' not in patch.key for patch in patches)


def _are_related(explainer: Explainer, one: Summary, other: Summary) -> bool:
    """They look alike, and one's witness meets the other's condition or is decoded to the same wrong text.

    Or the second is about encoding one character that the first is about decoding.
    """
    first, second = one.witness, other.witness
    if isinstance(first.op, Decode) and isinstance(second.op, Encode) and len(second.input) == 1:
        return bool(one.needs and one.needs(Outcome(first.op, tuple(second.expected), second.input, None)))
    if first.op.name != second.op.name or explainer.reader.looks(first) != explainer.reader.looks(second):
        return False
    wrong = {parting(*each[2:4])[1].strip() for each in (first, second) if isinstance(each.op, Decode)}
    return any(each.needs and each.needs(at) for each, at in ((one, second), (other, first))) or (
        len(wrong) == 1 and all(wrong)
    )


def _predicts(explainer: Explainer, owner: Cause, cause: Cause) -> bool:
    """Whether the owner's patches, which were found later, give the answers to the cause's witnesses."""
    known, witnesses = explainer.known, explainer.witnesses[cause].minimal
    others = [patch for each, patch in known.parts if each is not cause]
    without = [patch for patch in others if patch not in known.patches_of(owner)]
    return (
        len(without) < len(others)
        and all(known.predicted(witnesses, others))
        and not all(known.predicted(witnesses, without))
    )


def _is_a_case_of(explainer: Explainer, whole: Summary, cause: Cause, summary: Summary) -> bool:
    """A change fitted to one corner of a wider fault: it has that symptom, and never shows without it."""
    seen, symptom = explainer.witnesses[cause], explainer.reader.symptom
    patches, inputs = explainer.known.patches_of(cause), [*seen.minimal, *seen.sample]
    return (
        bool(patches and inputs)
        and all(patch.change for patch in patches)
        and symptom(summary.witness).key == symptom(whole.witness).key
        and all(
            whole.needs and each.op.name == whole.witness.op.name and whole.needs(each) for each in inputs
        )
    )


def _fail_alike(explainer: Explainer, summaries: Mapping[Cause, Summary]) -> Iterator[list[Cause]]:
    """Under the same options, or the joined trigger would accept more than was seen."""
    groups: dict[Any, list[Cause]] = {}
    for cause, each in summaries.items():
        if each.cause and each.witness.failure and cause in explainer.known.triggers:
            options = frozenset(explainer.known.triggers[cause].needs.items())
            groups.setdefault((how_it_fails(each.witness), options), []).append(cause)
    return (causes for causes in groups.values() if len(causes) > 1)


def _failures_of_a_known_condition(
    explainer: Explainer, summaries: Mapping[Cause, Summary]
) -> Iterator[tuple[Cause, Cause]]:
    for causes in _fail_alike(explainer, summaries):
        owner = next((each for each in causes if _is_confirmed(summaries[each])), None)
        if owner and (needs := summaries[owner].needs):
            parts = (each for each in causes if each is not owner and not each.deadly)
            yield from (
                (each, owner)
                for each in parts
                if all(map(needs, [summaries[each].witness, *explainer.witnesses[each].minimal]))
            )


def invalid_answers(explainer: Explainer, summaries: Mapping[Cause, Summary]) -> dict[str, list[Cause]]:
    """By the key of their finding, decodings that are not UTF-8: the message varies with their bytes."""
    return {
        min(each.key for each in causes): causes
        for causes in _fail_alike(explainer, summaries)
        if how_it_fails(summaries[causes[0]].witness).endswith(NOT_UTF8)
    }


def leftovers(explainer: Explainer, summaries: Mapping[Cause, Summary]) -> Iterator[tuple[Cause, Cause]]:
    """Each cause that is a part of another, with that other."""
    told = {cause: each for cause, each in summaries.items() if each.cause and not each.witness.failure}

    def is_part(cause: Cause, owner: Cause) -> bool:
        part, whole = told[cause], told[owner]
        if _is_confirmed(part):
            is_doubtful = not _is_confirmed(whole) or is_incomplete(explainer, cause)
            return is_doubtful and _is_a_case_of(explainer, whole, cause, part)
        return _is_confirmed(whole) and (
            _predicts(explainer, owner, cause)
            or (is_incomplete(explainer, owner) and _are_related(explainer, whole, part))
        )

    yield from _failures_of_a_known_condition(explainer, summaries)
    owners: set[Cause] = set()
    for cause in (each for each in [*told][::-1] if each not in owners):
        if owner := next((each for each in told if each is not cause and is_part(cause, each)), None):
            owners.add(owner)
            del told[cause]
            yield cause, owner


def alike_and_unconfirmed(explainer: Explainer, summaries: Mapping[Cause, Summary]) -> dict[str, list[Cause]]:
    """By the key of their finding, the causes that nothing measured tells apart."""
    groups: dict[str, list[Cause]] = {}
    for cause, summary in summaries.items():
        if not summary.cause or summary.witness.failure:
            continue
        looks = explainer.reader.looks(summary.witness)
        key = SEGMENTATION if looks == "pieces" else f"{summary.witness.op.name}:{looks}"
        is_apart = cause.key in (LONG_TEXT, "decode:long") and all(c.key != key for c in explainer.pervasive)
        if not is_apart and (not _is_confirmed(summary) or _names_no_set(explainer, cause)):
            groups.setdefault(key, []).append(cause)

    def are_one(causes: Sequence[Cause]) -> bool:
        """Two may well be two faults, unless they show the very same."""
        own = [summaries[each] for each in causes]
        symptoms = {explainer.reader.symptom(each.witness).key for each in own}
        return not all(map(_is_confirmed, own)) and (
            len(causes) > min(2, len(symptoms))
            or (len(causes) > 1 and not explainer.pervasive.isdisjoint(causes))
            or any(_are_related(explainer, *both) for both in permutations(own, 2))
        )

    return {key: causes for key, causes in groups.items() if are_one(causes)}


def merged(explainer: Explainer, key: str, causes: Sequence[Cause]) -> Cause:
    """One cause in the place of several."""
    whole = Cause(key, "unknown", causes[0].sentence, kind=causes[0].kind)
    if (key == SEGMENTATION and len(causes) > 2) or not explainer.pervasive.isdisjoint(causes):
        explainer.pervasive.add(whole)
    explainer.known.merge(causes, whole)
    seen = explainer.witnesses[whole]
    for part in map(explainer.witnesses.pop, causes):
        seen.ids |= part.ids
        seen.sample += part.sample
        for witness in part.simplest:
            seen.add(witness, minimal=part.is_minimal(witness))
    return whole
