"""What a finding says: a change that fresh inputs confirm, or else what its witness shows; and when."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import islice
from typing import Any

from tokequiv.compare.outcome import LONG, Outcome
from tokequiv.excuse.cause import UNEXPLAINED, Cause
from tokequiv.excuse.trigger import Trigger
from tokequiv.explain.explainer import Explainer
from tokequiv.explain.families import united
from tokequiv.explain.phrases import quoted, token_names
from tokequiv.explain.sentences import Sentences
from tokequiv.explain.summary import Summary
from tokequiv.explain.verification import Verification
from tokequiv.patches.changes import AnyChange, Reclass, RegexEdit, Rewrite
from tokequiv.patches.fitted import OF_IDS
from tokequiv.patches.pattern import WHOLE
from tokequiv.patches.rewrites import ACTIONS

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


def is_incomplete(explainer: Explainer, cause: Cause) -> bool:
    return explainer.known.triggers[cause] != Trigger()


def _is_a_list_of_cases(explainer: Explainer, cause: Cause) -> bool:
    """Changes that were each fitted to one witness give the right answers, and together name no cause."""
    parts = united([patch.change for patch in explainer.known.patches_of(cause) if patch.change])
    of_ids = any(isinstance(each, Rewrite) and each.site in OF_IDS for each in parts)
    return len(parts) > 2 and (of_ids or is_incomplete(explainer, cause))


def _have_one_action(changes: Sequence[AnyChange]) -> bool:
    actions = {
        (each.site, each.action, each.values) if isinstance(each, Rewrite) else each for each in changes
    }
    return len(actions) == 1


def _in_the_witness(explainer: Explainer, cause: Cause, witness: Outcome) -> str:
    """What a change to a class or to the whole text comes to, which its own words do not say."""
    change = cause.patch and cause.patch.change
    if not isinstance(witness.input, str) or len(witness.input) >= LONG:
        return ""
    spelling = explainer.reader.spelling(witness)
    if isinstance(change, Reclass | RegexEdit) and spelling and spelling.further_cut:
        return f" So it cuts {spelling.further_cut} in the witness."
    if isinstance(change, Rewrite) and change.site == "text" and change.pattern == WHOLE:
        seen = ACTIONS[change.action].work(witness.input, "")
        return f" So {quoted(witness.input)} becomes {quoted(seen)}."
    return ""


def _except_on(explainer: Explainer, item: Any) -> str:
    what = quoted(item) if isinstance(item, str) else token_names(item, explainer.pair.description)
    return f" There are exceptions, such as {what}."


def told(explainer: Explainer, cause: Cause, summary: Summary) -> Summary:
    known, witness, seen = explainer.known, summary.witness, explainer.witnesses[cause]
    if not can_be_verified(explainer, cause, summary):
        return summary
    by_op = {each.op.name: each for each in (*reversed(seen.minimal), witness) if each.symptoms is None}
    is_a_list = _is_a_list_of_cases(explainer, cause)
    results = {
        name: Verification(explainer.reader, explainer.patch_search.neighbours, cause, each).run(
            seen, by_its_changes=not is_a_list
        )
        for name, each in sorted(by_op.items(), reverse=True)
    }
    whens = [(name, each.when) for name, each in results.items() if each.when]
    later = (f"In {name[:-1]}ing, {each[0].lower()}{each[1:]}" for name, each in whens[1:])
    summary = replace(summary, when=" ".join([whens[0][1], *later]) if whens else None)
    summary = replace(summary, needs=results[witness.op.name].needs)
    if cause.confidence == "confirmed":
        return summary
    patches, confirmed = known.patches_of(cause), all(each.confirmed for each in results.values())
    changes = [patch.change for patch in patches if patch.change]
    if confirmed and patches and cause.patch and (not is_a_list or _have_one_action(changes)):
        words = Sentences(known.patched, known.pair.description)
        named = " ".join(patch.cause for patch in patches if not patch.change)
        sentence = words.of(named, united(changes)[:1] if is_a_list else changes)
        sentence += " It does the same in further places." * is_a_list
        has_missed = is_incomplete(explainer, cause) or any(each.has_missed for each in results.values())
        sentence += _in_the_witness(explainer, cause, witness) + _INCOMPLETE * has_missed
        exceptions = (each.exception for each in results.values() if each.exception is not None)
        sentence += "".join(_except_on(explainer, each) for each in islice(exceptions, 1))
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
