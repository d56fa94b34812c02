"""What a finding says: a change if fresh inputs confirm it, else what its witness shows; and when it shows."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from tokequiv.excuse.cause import UNEXPLAINED, Cause
from tokequiv.excuse.trigger import Trigger
from tokequiv.explain.explainer import Explainer
from tokequiv.explain.reading import LONG_TEXT, SEGMENTATION
from tokequiv.explain.sentences import Sentences
from tokequiv.explain.summary import Summary
from tokequiv.explain.verification import Verification

_MANY = {
    "pieces": "The candidate gives other pieces for the same text, in many words.",
    "spaces": "The two sides differ in spaces, on many inputs.",
}
_INCOMPLETE = " On some inputs that this bears on, its answer is another still."


def can_be_verified(explainer: Explainer, cause: Cause, summary: Summary) -> bool:
    """Vectors cannot be asked, a judge has said what it saw, and each try of a hang would cost the timeout."""
    found_here = (
        cause.status == "new" and cause is not UNEXPLAINED and cause not in explainer.states.witnesses
    )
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
        sentence += _INCOMPLETE * (known.triggers[cause] != Trigger())
        return replace(
            summary, cause=replace(cause, sentence=sentence, confidence="confirmed", fix=cause.patch.fix)
        )
    symptom = explainer.reader.symptom(witness)
    import os

    os.environ.get("DEBUG") and print("  UNCONFIRMED", [ascii(p.key)[:330] for p in patches])  # TEMP
    if many := cause in explainer.pervasive and _MANY.get(explainer.reader.looks(witness)):
        symptom = replace(symptom, sentence=f"{many} {symptom.sentence}")
    seen_only = replace(Cause.behind(replace(symptom, key=cause.key), cause.kind), patch=cause.patch)
    return replace(
        summary,
        cause=replace(seen_only, confidence="confirmed") if confirmed and witness.failure else seen_only,
    )


def alike_and_unconfirmed(explainer: Explainer, summaries: Mapping[Cause, Summary]) -> dict[str, list[Cause]]:
    """By the key of their finding, the causes that nothing measured tells apart."""
    groups: dict[str, list[Cause]] = {}
    for cause, summary in summaries.items():
        if summary.cause and summary.cause.confidence != "confirmed" and not summary.witness.failure:
            looks = explainer.reader.looks(summary.witness)
            key = SEGMENTATION if looks == "pieces" else f"{summary.witness.op.name}:{looks}"
            of_length = cause.key in (LONG_TEXT, "decode:long")
            pervasive = any(each.key == key for each in explainer.pervasive)
            groups.setdefault(cause.key if of_length and not pervasive else key, []).append(cause)
    return {key: causes for key, causes in groups.items() if len(causes) > 1}


def merged(explainer: Explainer, key: str, causes: Sequence[Cause]) -> Cause:
    """One cause in the place of several."""
    whole, parts = (
        Cause(key, "unknown", causes[0].sentence),
        [explainer.witnesses.pop(each) for each in causes],
    )
    explainer.known.merge(causes, whole)
    if key == SEGMENTATION and len(causes) > 2 or not explainer.pervasive.isdisjoint(causes):
        explainer.pervasive.add(whole)
    seen = explainer.witnesses[whole]
    for part in parts:
        seen.ids |= part.ids
        seen.sample += part.sample
        for witness in part.simplest:
            seen.add(witness, minimal=part.is_minimal(witness))
    return whole
