"""From a new cause to the entry that `--update-accepted` writes for it."""

import json
from collections.abc import Sequence
from functools import reduce
from operator import or_

from tokequiv.compare.identity import DIFFERENT_MODELS
from tokequiv.compare.outcome import Outcome
from tokequiv.compare.pair import Pair
from tokequiv.excuse.accepted import answer_digest
from tokequiv.excuse.cause import UNEXPLAINED, Cause
from tokequiv.excuse.known_causes import without_triggers
from tokequiv.excuse.trigger import Trigger, code_point_ranges, ranges
from tokequiv.explain.unstable import UNSTABLE
from tokequiv.formats.accept_file import Entry
from tokequiv.inputs.corpora import shipped

_BROAD = 1 / 3
"""A fault in a whole script takes under a tenth of the prose, and one in every vowel over a third."""
_SMALL_VOCABULARY = 3000
"""It stands in for the size of a vocabulary that is not known. No real one is smaller."""


def can_be_accepted(cause: Cause) -> bool:
    """An entry for any of these would hide other faults."""
    return not cause.key.startswith((DIFFERENT_MODELS, UNSTABLE, UNEXPLAINED.key))


def is_too_broad(cause: Cause, trigger: Trigger, pair: Pair) -> bool:
    """Taking out a trigger that is much of any text, or of the vocabulary, takes other faults with it."""
    texts = [entry.text for entry in shipped("prose")]
    kept = sum(len(without_triggers(text, {cause: trigger})[0]) for text in texts)
    size = len(pair.description.pieces) if pair.description else _SMALL_VOCABULARY
    return kept < (1 - _BROAD) * sum(map(len, texts)) or len(trigger.ids) > _BROAD * size


def entry_for(
    cause: Cause, outcome: Outcome, triggers: Sequence[Trigger], entry_id: str, candidate: str
) -> Entry:
    """`triggers` has the cause's own, and those of the accepted causes whose entry this one replaces."""
    trigger, witness = reduce(or_, triggers), outcome.witness
    if "conversation" in witness:
        witness["conversation"] = json.dumps(witness["conversation"])
    stored = {
        "experiment": cause.patch.key if cause.patch else None,
        "code_points": list(code_point_ranges(trigger.code_points)),
        "strings": sorted(trigger.strings),
        "patterns": sorted(trigger.patterns),
        "ids": list(ranges(trigger.ids)),
        "id_runs": sorted(map(list, trigger.id_runs)),
        "inputs": sorted(trigger.inputs),
        "features": [] if outcome.op.name == "load" else sorted(trigger.features),
        "needs": {} if outcome.symptoms else {op: sorted(options) for op, options in trigger.needs.items()},
    }
    return Entry(
        id=entry_id,
        candidate=candidate,
        key=cause.key,
        witness=witness,
        cause=cause.sentence,
        stage=cause.stage,
        kind=cause.kind,
        options=outcome.op.options,
        actual=None if cause.patch else answer_digest(outcome),
        trigger={name: value for name, value in stored.items() if value},
    )
