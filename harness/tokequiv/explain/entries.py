"""From a new cause to the entry that `--update-accepted` writes for it."""

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from operator import or_
from typing import Any

from tokequiv.compare.identity import DIFFERENT_MODELS
from tokequiv.compare.judges.table import JUDGES
from tokequiv.compare.outcome import Outcome
from tokequiv.compare.pair import Pair
from tokequiv.excuse.accepted import answer_digest, entry_digest, probed_trigger, stored_witness
from tokequiv.excuse.cause import BEYOND, UNEXPLAINED, Cause
from tokequiv.excuse.known_causes import Account, KnownCauses, without_triggers
from tokequiv.excuse.probes import Probes
from tokequiv.excuse.trigger import Trigger, code_point_ranges, ranges
from tokequiv.explain.families import subjects_of
from tokequiv.explain.state import UNSTABLE
from tokequiv.formats.accept_features import feature_data
from tokequiv.formats.accept_file import PROBES_VERSION, Entry, experiment_name
from tokequiv.inputs.corpora import shipped
from tokequiv.ops.answers import Failure, NoAnswer, are_ids, parting
from tokequiv.ops.operation import Op
from tokequiv.patches.patch import Patch

_BROAD = 1 / 3
"""A fault in a whole script takes under a tenth of the prose, and one in every vowel over a third."""
_SHOWN = 24
"""An entry shows this many pieces or characters of each answer, which fits on a line or two."""
_SIDES = ("reference", "candidate")
_ORDINARY_IDS = 256
"""The shipped prose has texts of about this many ids."""
_SMALL_VOCABULARY = 3000
"""It stands in for the size of a vocabulary that is not known. No real one is smaller."""


def can_be_accepted(cause: Cause) -> bool:
    """An entry for any of these would hide other faults."""
    return not cause.key.startswith((DIFFERENT_MODELS, UNSTABLE, BEYOND, UNEXPLAINED.key))


def is_too_broad(cause: Cause, trigger: Trigger, pair: Pair) -> bool:
    """Taking out a trigger that is much of any text, or of the vocabulary, takes other faults with it."""
    texts = [entry.text for entry in shipped("prose")]
    kept = sum(len(without_triggers(text, {cause: trigger})[0]) for text in texts)
    size = len(pair.description.pieces) if pair.description else _SMALL_VOCABULARY
    if min(trigger.id_lengths, default=_ORDINARY_IDS) < _ORDINARY_IDS:
        return True
    return kept < (1 - _BROAD) * sum(map(len, texts)) or len(trigger.ids) > _BROAD * size


class EntryMaker:
    def __init__(self, known: KnownCauses, probes: Probes) -> None:
        self._known = known
        self._probes = probes
        self._ordinary: dict[Op, list[Account]] = {}

    def entry(
        self, causes: Sequence[Cause], witness: Outcome, entry_id: str, reason: str, sentence: str = ""
    ) -> Entry:
        """The first cause gives the entry its stage, and all of them its trigger and changes."""
        cause, pair = causes[0], self._known.pair
        trigger = reduce(or_, (self._known.triggers[each] for each in causes))
        patches = [patch for each in causes for patch in self._known.patches_of(each)]
        entry = Entry(
            id=entry_id,
            candidate=pair.candidate.port,
            cause=sentence or cause.sentence,
            reason=reason,
            stage=cause.stage,
            kind=witness.kind,
            witness=stored_witness(witness),
            options=witness.op.options,
            shows=_shown(pair, witness),
            trigger=_stored(patches, trigger, witness) | self._probed(patches, witness),
        )
        if pair.recorded:  # it lists each input with its answer, and vectors cannot be asked for a probe
            return replace(entry, actual=None if cause.patch else answer_digest(witness))
        probes = {
            "version": PROBES_VERSION,
            "model": self._probes.model,
            "entry": entry_digest(entry),
            "answers": self._probes.answers(witness, probed_trigger(entry)),
        }
        return replace(entry, ordinary_texts=self._share(causes, trigger, witness.op), probes=probes)

    def _probed(self, patches: Sequence[Patch], witness: Outcome) -> dict[str, list[str]]:
        """Probes around what a change acts on show a new fault there that no input of a run has."""
        subjects = [subjects_of(each.change, self._known.pair.description) for each in patches if each.change]
        chars, ids = (c for each, _ in subjects for c in each), (i for _, each in subjects for i in each)
        probed = code_point_ranges(chars) if isinstance(witness.input, str) else ranges(ids)
        return {"probed": list(probed)} if probed and not self._known.pair.recorded else {}

    def _share(self, causes: Sequence[Cause], trigger: Trigger, op: Op) -> dict[str, int]:
        """Of the shipped prose, the texts that differ for these causes, and those that hold the trigger."""
        if op not in self._ordinary:
            made = (op.of_text(each.text, self._probes.ids_of) for each in shipped("prose"))
            outcomes = self._known.judges.look(op, [item for item in made if item is not None])
            self._ordinary[op] = [Account(each, each) for each in outcomes]
            self._known.settle(each for each in self._ordinary[op] if not each.origin.agrees)
        accounts = self._ordinary[op]
        share = {
            "tried": len(accounts),
            "differ": sum(not set(causes).isdisjoint(a.causes) for a in accounts),
        }
        if op.name not in JUDGES and not self._known.patches_of(causes[0]):
            share["hold_trigger"] = sum(any(trigger.spans_in(each.origin.input)) for each in accounts)
        return share if accounts else {}


def _stored(patches: Sequence[Patch], trigger: Trigger, witness: Outcome) -> dict[str, Any]:
    stored = {
        "experiment": next((experiment_name(each.key) for each in patches if not each.change), None),
        "changes": list(dict.fromkeys(each.key for each in patches if each.change)),
        "code_points": list(code_point_ranges(trigger.code_points)),
        "strings": sorted(trigger.strings),
        "patterns": sorted(trigger.patterns),
        "ids": list(ranges(trigger.ids)),
        "id_runs": sorted(map(list, trigger.id_runs)),
        "id_lengths": sorted(trigger.id_lengths)[:1],
        "inputs": sorted(trigger.inputs),
        "features": [] if witness.op.name == "load" else list(map(feature_data, sorted(trigger.features))),
        "needs": {} if witness.symptoms else {op: sorted(options) for op, options in trigger.needs.items()},
    }
    if patches and not any(
        value for name, value in stored.items() if name not in ("experiment", "changes", "needs")
    ):
        del stored["needs"]  # nothing is taken out of an input, so no option matters
    return {name: value for name, value in stored.items() if value}


def _shown(pair: Pair, witness: Outcome) -> dict[str, Any]:
    """Both answers as a reviewer can read them. Long ones are cut to where they part."""
    answers = [each["ids"] if isinstance(each, dict) else each for each in witness[2:4]]
    if isinstance(witness.actual, dict) and answers[0] == answers[1]:
        return {
            side: (each["type_ids"] or [])[:_SHOWN] for side, each in zip(_SIDES, witness[2:4], strict=True)
        }
    if not witness.failure and max(map(len, answers)) > _SHOWN:
        answers = list(parting(*answers))
    pieces = pair.description.pieces if pair.description else ()

    def readable(answer: Any) -> Any:
        if answer is None or isinstance(answer, Failure | NoAnswer):
            return answer.kind if isinstance(answer, Failure) else ""
        if not are_ids(answer):
            return answer[:_SHOWN]
        return [(0 <= index < len(pieces) and pieces[index]) or f"id {index}" for index in answer[:_SHOWN]]

    return dict(zip(_SIDES, map(readable, answers), strict=True))
