"""An entry of an accept file, as a cause and its trigger."""

import json
from typing import Any

from tokequiv.compare.judges.load import load_feature
from tokequiv.compare.outcome import LONG, Outcome
from tokequiv.compare.structure import digest
from tokequiv.excuse.cause import Cause
from tokequiv.excuse.trigger import Trigger
from tokequiv.formats.accept_features import feature_phrase
from tokequiv.formats.accept_file import Entry, numbers_in
from tokequiv.formats.description import Description
from tokequiv.formats.recipes import packed, unpacked
from tokequiv.ops.load import Load
from tokequiv.ops.operation import Op
from tokequiv.ops.table import operation_of
from tokequiv.patches.changes import read_change
from tokequiv.patches.fitted import patch_of
from tokequiv.patches.patch import Patch


def answer_digest(outcome: Outcome) -> str:
    return outcome.kind if outcome.failure else digest(outcome.actual)


def is_as_stored(entry: Entry, witness: Outcome) -> bool:
    """Whether the witness has the answer that the entry holds, as far as it holds one."""
    return entry.actual == answer_digest(witness) if entry.actual else entry.kind == witness.kind


def entry_digest(entry: Entry) -> str:
    """Of all in an entry that decides which probes it has, in whatever order."""
    op, item = witness_of(entry)
    lists = {
        name: sorted(map(digest, each))
        for name, each in entry.trigger.items()
        if isinstance(each, list) and each
    }
    needs = sorted((name, sorted(options)) for name, options in entry.trigger.get("needs", {}).items())
    return digest([op.witness(item), op.options, lists, needs])


def stored_witness(witness: Outcome) -> dict[str, Any]:
    stored = witness.witness
    if "conversation" in stored:  # TOML has no null
        stored["conversation"] = json.dumps(stored["conversation"])
    if len(text := stored.get("text", "")) >= LONG and (unit := (text * 2).index(text, 1)) < len(text):
        stored |= {"text": text[:unit], "repeat": len(text) // unit}
    return {key: packed(value) if key in ("text", "ids") else value for key, value in stored.items()}


def witness_of(entry: Entry) -> tuple[Op, Any]:
    """The operation and the input that replay the entry. Raises ValueError."""
    witness = unpacked(dict(entry.witness))
    if "conversation" in witness:
        witness["conversation"] = json.loads(witness["conversation"])
    if "text" in witness:
        witness["text"] *= witness.pop("repeat", 1)
    op = operation_of(witness, entry.options)
    return op, op.from_witness(witness)


def cause_of(entry: Entry, patch: Patch | None) -> Cause:
    confirmed = patch or isinstance(witness_of(entry)[0], Load)
    return Cause(
        patch.key if patch and not patch.change else entry.id,
        entry.stage,
        entry.cause,
        "accepted",
        entry.kind,
        confidence="confirmed" if confirmed else "unknown" if entry.stage == "unknown" else "suspected",
        fix=patch.fix if patch else None,
        patch=patch,
        entry_id=entry.id,
        reason=entry.reason or None,
    )


def fitted_patches(entry: Entry, description: Description | None) -> list[Patch]:
    """Raises ValueError where a change is malformed, or does not apply to this tokenizer."""
    return [patch_of(read_change(each), description) for each in entry.trigger.get("changes", ())]


def probed_trigger(entry: Entry) -> Trigger:
    """What the entry's probes are made around: its trigger, and what its changes act on."""
    spans = entry.trigger.get("probed", ())
    chars, ids = (
        numbers_in([each for each in spans if each.startswith("U+") == wanted]) for wanted in (True, False)
    )
    return trigger_of(entry) | Trigger(code_points=frozenset(map(chr, chars)), ids=frozenset(ids))


def trigger_of(entry: Entry) -> Trigger:
    stored, (op, item) = entry.trigger, witness_of(entry)
    needs = {name: frozenset(options) for name, options in stored.get("needs", {}).items()}
    by_symptom = stored.get("features") or stored.get("inputs") or isinstance(op, Load)
    features = map(feature_phrase, stored.get("features", ()))
    return Trigger(
        code_points=frozenset(map(chr, numbers_in(stored.get("code_points", ())))),
        strings=frozenset(stored.get("strings", ())),
        patterns=frozenset(stored.get("patterns", ())),
        ids=frozenset(numbers_in(stored.get("ids", ()))),
        id_runs=frozenset(map(tuple, stored.get("id_runs", ()))),
        id_lengths=frozenset(stored.get("id_lengths", ())),
        inputs=frozenset(stored.get("inputs", ())),
        features=frozenset([load_feature(item[0], entry.kind)] if isinstance(op, Load) else features),
        empty=not item and not by_symptom and not {"experiment", "changes"}.intersection(stored),
        needs=needs or {op.name: frozenset() if by_symptom else op.unusual},
    )
