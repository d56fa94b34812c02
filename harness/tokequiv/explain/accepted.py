"""Between the entries of an accept file and the causes of a casebook."""

import json
from collections.abc import Sequence
from typing import Any

from tokequiv.compare.pair import Pair
from tokequiv.compare.question import Outcome, input_of, question_for
from tokequiv.compare.structure import digest
from tokequiv.explain.casebook import Casebook
from tokequiv.explain.cause import Cause
from tokequiv.explain.patch import Patch
from tokequiv.explain.triage import Triage
from tokequiv.explain.trigger import Trigger, code_point_ranges, ranges
from tokequiv.formats.accept_file import Entry, numbers_in
from tokequiv.inputs import unicode
from tokequiv.inputs.corpora import shipped

_BROAD = 1 / 3
_SMALL_VOCABULARY = 3000
_UNIFORM_CATEGORIES = ("Cn", "Co")


def answer_digest(outcome: Outcome) -> str:
    return outcome.kind if outcome.failure else digest(outcome.actual)


def stored_witness(entry: Entry) -> dict[str, Any]:
    """TOML has no null, so a conversation is stored as JSON."""
    witness = dict(entry.witness)
    return witness | (
        {"conversation": json.loads(witness["conversation"])} if "conversation" in witness else {}
    )


def accepted_cause(entry: Entry) -> Cause:
    stored = entry.trigger
    return Cause(
        entry.key,
        entry.stage,
        entry.cause,
        "accepted",
        kind=entry.kind,
        confidence="unknown" if entry.stage == "unknown" else "suspected",
        reason=entry.reason or None,
        entry_id=entry.id,
        shields=entry.kind in ("crash", "hang"),
        needs={op: frozenset(options) for op, options in stored.get("needs", {}).items()},
        trigger=Trigger(
            code_points=set(map(chr, numbers_in(stored.get("code_points", ())))),
            strings=set(stored.get("strings", ())),
            patterns=set(stored.get("patterns", ())),
            ids=set(numbers_in(stored.get("ids", ()))),
            id_runs=set(map(tuple, stored.get("id_runs", ()))),
            inputs=set(stored.get("inputs", ())),
            features=set(stored.get("features", ())),
        ),
    )


def install(casebook: Casebook, entry: Entry) -> bool:
    """Makes an encode or decode entry a known cause, if it still holds. False if its witness agrees now."""
    op, item = input_of(entry.witness)
    (outcome,) = casebook.pair.ask(question_for(op, entry.options), [item])
    if not outcome.differs:
        return False
    cause = accepted_cause(entry)
    if experiment := entry.trigger.get("experiment"):
        cause.patch = _patch_named(casebook, experiment, outcome)
        if cause.patch is None:
            return True
        cause.confidence, cause.fix = "confirmed", cause.patch.fix
    elif entry.actual not in (None, answer_digest(outcome)):
        return True
    cause.needs = {} if cause.patch else cause.needs or {op: outcome.question.unusual}
    cause.shown_by(outcome, minimal=True)
    casebook.add(cause)
    return True


def _patch_named(casebook: Casebook, key: str, witness: Outcome) -> Patch | None:
    return next((p for group in casebook.theory.proposals(witness, key) for p in group if p.key == key), None)


def complete_triggers(triage: Triage) -> None:
    """Tries every character or id that might belong to a trigger, so that an entry holds for any seed."""
    description = triage.pair.description
    for cause in triage.casebook.causes:
        if cause.status != "new" or not cause.templates:
            continue
        sweeper = triage.generalizer(cause.kind)
        if cause.trigger.ids and description:
            sweeper.sweep(cause, "decode", (i for i, piece in enumerate(description.pieces) if piece))
        categories = {unicode.category(char) for char in cause.trigger.code_points}
        majors = {category[0] for category in categories}
        kin = (char for char in unicode.assigned() if unicode.category(char)[0] in majors and char > "~")
        sweeper.sweep(cause, "encode", kin)
        for category in categories.intersection(_UNIFORM_CATEGORIES):
            runs = [
                range(first, last + 1) for first, last, name in unicode.category_ranges() if name == category
            ]
            sweeper.sweep(cause, "encode", (chr(run[end]) for run in runs for end in (0, -1)))
            whole = [run for run in runs if {chr(run[0]), chr(run[-1])} <= cause.trigger.code_points]
            cause.trigger.code_points.update(chr(code) for run in whole for code in run)
            partly = [run for run in runs if not cause.trigger.code_points.isdisjoint(map(chr, run))]
            sweeper.sweep(cause, "encode", (chr(code) for run in partly if run not in whole for code in run))


def is_too_broad(cause: Cause, pair: Pair) -> bool:
    """Taking out a trigger that is much of any text, or of the vocabulary, takes other faults with it."""
    texts = [entry.text for entry in shipped("prose")]
    kept = sum(len(Casebook.without_triggers(text, [cause])[0]) for text in texts)
    size = len(pair.description.pieces) if pair.description else _SMALL_VOCABULARY
    return kept < (1 - _BROAD) * sum(map(len, texts)) or len(cause.trigger.ids) > _BROAD * size


def entry_for(cause: Cause, finding_id: str, candidate: str, earlier: Sequence[Cause]) -> Entry:
    """`earlier` are the accepted causes of the same key, whose entry this one takes the place of."""
    trigger, needs = Trigger(), dict(cause.needs)
    for each in (cause, *earlier):
        trigger.absorb(each.trigger)
        needs |= {op: options & needs.get(op, options) for op, options in each.needs.items()}
    outcome = cause.witnesses[0]
    witness = outcome.witness | ({"spelling": cause.spelling} if cause.spelling else {})
    if "conversation" in witness:
        witness["conversation"] = json.dumps(witness["conversation"])
    stored = {
        "code_points": list(code_point_ranges(trigger.code_points)),
        "strings": sorted(trigger.strings),
        "patterns": sorted(trigger.patterns),
        "ids": list(ranges(trigger.ids)),
        "id_runs": sorted(map(list, trigger.id_runs)),
        "inputs": sorted(trigger.inputs),
        "features": sorted(trigger.features),
        "needs": {op: sorted(options) for op, options in needs.items()},
    }
    return Entry(
        id=next((each.entry_id for each in earlier if each.entry_id), finding_id),
        candidate=candidate,
        key=cause.key,
        witness=witness,
        cause=cause.sentence,
        stage=cause.stage,
        kind=cause.kind,
        options=outcome.question.options,
        actual=None if cause.patch else answer_digest(outcome),
        trigger={"experiment": cause.patch.key} if cause.patch else stored,
    )
