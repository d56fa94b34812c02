"""What a finding says: a change that fresh inputs confirm, or else what its witness shows; and when."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from tokequiv.compare.outcome import LONG
from tokequiv.excuse.cause import UNEXPLAINED, Cause
from tokequiv.excuse.trigger import Trigger
from tokequiv.explain.explainer import Explainer
from tokequiv.explain.reading import LONG_TEXT, SEGMENTATION
from tokequiv.explain.sentences import Sentences
from tokequiv.explain.summary import Summary
from tokequiv.explain.verification import Verification
from tokequiv.patches.changes import Reclass, RegexEdit

_MANY = {
    "pieces": "The candidate gives other pieces for the same text, in many words.",
    "spaces": "The two sides differ in spaces, on many inputs.",
}
_INCOMPLETE = " On some inputs that this bears on, its answer is another still."


def can_be_verified(explainer: Explainer, cause: Cause, summary: Summary) -> bool:
    """Vectors cannot be asked, a judge has said what it saw, and each try of a hang costs the timeout."""
    found_here = cause.status == "new" and cause is not UNEXPLAINED and not cause.entry_id
    found_here = found_here and cause not in explainer.states.witnesses
    asked_freely = not explainer.pair.recorded and summary.witness.symptoms is None and cause.kind != "hang"
    return found_here and asked_freely


def told(explainer: Explainer, cause: Cause, summary: Summary) -> Summary:
    known, witness, seen = explainer.known, summary.witness, explainer.witnesses[cause]
    if not can_be_verified(explainer, cause, summary):
        return summary
    by_op = {each.op.name: each for each in (*reversed(seen.minimal), witness) if each.symptoms is None}
    results = {
        name: Verification(known, explainer.patch_search.neighbours, cause, each).run(seen)
        for name, each in sorted(by_op.items(), reverse=True)
    }
    whens = [(name, each.when) for name, each in results.items() if each.when]
    later = (f"In {name[:-1]}ing, {each[0].lower()}{each[1:]}" for name, each in whens[1:])
    summary = replace(summary, when=" ".join([whens[0][1], *later]) if whens else None)
    if cause.confidence == "confirmed":
        return summary
    patches, confirmed = known.patches_of(cause), all(each.confirmed for each in results.values())
    if confirmed and patches and cause.patch:
        changes = [patch.change for patch in patches if patch.change]
        sentence = Sentences(known.patched, known.pair.description).of(cause.patch.cause, changes)
        spelling = (
            explainer.reader.spelling(witness)
            if cause.stage == "pre-tokenizer" and len(witness.input) < LONG
            else None
        )
        if isinstance(cause.patch.change, Reclass | RegexEdit) and spelling and spelling.further_cut:
            sentence += f" So it cuts {spelling.further_cut} in the witness."
        sentence += _INCOMPLETE * (known.triggers[cause] != Trigger())
        return replace(
            summary, cause=replace(cause, sentence=sentence, confidence="confirmed", fix=cause.patch.fix)
        )
    summary = observed(explainer, cause, summary)
    assert summary.cause
    return (
        replace(summary, cause=replace(summary.cause, confidence="confirmed"))
        if confirmed and witness.failure
        else summary
    )


def observed(explainer: Explainer, cause: Cause, summary: Summary) -> Summary:
    """With a sentence about the witness that is shown, in the place of a guess. It asks no engine."""
    if cause.confidence == "confirmed" or not can_be_verified(explainer, cause, summary):
        return summary
    symptom = explainer.reader.symptom(summary.witness)
    if many := cause in explainer.pervasive and _MANY.get(explainer.reader.looks(summary.witness)):
        symptom = replace(symptom, sentence=f"{many} {symptom.sentence}")
    return replace(
        summary, cause=replace(Cause.behind(replace(symptom, key=cause.key), cause.kind), patch=cause.patch)
    )


def _is_a_list_of_cases(explainer: Explainer, cause: Cause) -> bool:
    patches = explainer.known.patches_of(cause)
    return len(patches) > 2 and all(patch.change and '"terms"' not in patch.key for patch in patches)


def alike_and_unconfirmed(explainer: Explainer, summaries: Mapping[Cause, Summary]) -> dict[str, list[Cause]]:
    """By the key of their finding, the causes that nothing measured tells apart."""
    groups: dict[str, list[Cause]] = {}
    unconfirmed = set()
    for cause, summary in summaries.items():
        if not summary.cause or summary.witness.failure:
            continue
        looks = explainer.reader.looks(summary.witness)
        key = SEGMENTATION if looks == "pieces" else f"{summary.witness.op.name}:{looks}"
        if cause.key in (LONG_TEXT, "decode:long") and not any(
            each.key == key for each in explainer.pervasive
        ):
            continue
        if summary.cause.confidence != "confirmed":
            unconfirmed.add(key)
        elif not _is_a_list_of_cases(explainer, cause):
            continue
        groups.setdefault(key, []).append(cause)

    def are_one(causes: Sequence[Cause]) -> bool:
        """Two may well be two faults, unless they show the very same."""
        symptoms = {explainer.reader.symptom(summaries[each].witness).key for each in causes}
        return (
            len(causes) > 2
            or len(causes) > len(symptoms)
            or (len(causes) > 1 and not explainer.pervasive.isdisjoint(causes))
        )

    return {key: causes for key, causes in groups.items() if key in unconfirmed and are_one(causes)}


def merged(explainer: Explainer, key: str, causes: Sequence[Cause]) -> Cause:
    """One cause in the place of several."""
    whole, parts = (
        Cause(key, "unknown", causes[0].sentence),
        [explainer.witnesses.pop(each) for each in causes],
    )
    explainer.known.merge(causes, whole)
    if (key == SEGMENTATION and len(causes) > 2) or not explainer.pervasive.isdisjoint(causes):
        explainer.pervasive.add(whole)
    seen = explainer.witnesses[whole]
    for part in parts:
        seen.ids |= part.ids
        seen.sample += part.sample
        for witness in part.simplest:
            seen.add(witness, minimal=part.is_minimal(witness))
    return whole
