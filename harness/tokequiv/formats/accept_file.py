"""Reads the TOML file of accepted differences. An entry of version 1 is given as version 2 would hold it."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import Any

import regex

from tokequiv.formats.accept_features import contradiction, feature_data, feature_phrase
from tokequiv.formats.limits import MAX_TOKENS
from tokequiv.formats.recipes import unpacked
from tokequiv.formats.toml_files import Table, checked_version, parse_toml, read_toml_text

VERSION = 2
PROBES_VERSION = 1
PATTERN_MEMBER = r"(?:\[(?:\\.|[^\\\]])+\]|\\.|[^\\\[\](){}*+?|])"
"""One character, class or anchor of a trigger's pattern."""
_ONLY_IN = {1: ("key",), 2: ("shows", "ordinary_texts", "probes")}
_WITNESS_KEYS = ("text", "repeat", "ids", "prompt", "pair", "conversation", "role", "spelling", "hex")
_WHAT_IS_ASKED = ("offsets", "as_saved", "timed")
_KINDS = ("mismatch", "error", "crash", "hang", "slow")
_RANGE = re.compile(r"(U\+[0-9A-Fa-f]{1,6}|\d{1,9})(?:\.\.(U\+[0-9A-Fa-f]{1,6}|\d{1,9}))?")
_TRIGGER_LISTS = (
    "code_points",
    "strings",
    "patterns",
    "ids",
    "id_runs",
    "id_lengths",
    "inputs",
    "features",
    "changes",
    "probed",
)
_FEWEST_IDS = 24
_MOST_MEMBERS = 1 << 21
"""Of one trigger's ranges together: every code point, or every id of several large vocabularies."""
_LONGEST_RUN = 1 << 21


@dataclass(frozen=True)
class Entry:
    """The fields are in the order in which a file has them."""

    id: str
    candidate: str
    cause: str = ""
    reason: str = ""
    stage: str = "unknown"
    kind: str = "mismatch"
    witness: Mapping[str, Any] = field(default_factory=dict)
    options: Mapping[str, bool] = field(default_factory=dict)
    shows: Mapping[str, Any] = field(default_factory=dict)
    ordinary_texts: Mapping[str, int] = field(default_factory=dict)
    """These two are for the reviewer, and decide nothing."""
    trigger: Mapping[str, Any] = field(default_factory=dict)
    """`experiment` (a name), and the lists of _TRIGGER_LISTS with `needs` (options by operation)."""
    actual: str | None = None
    """For an entry without probes, a digest of the candidate's answer to the witness."""
    probes: Mapping[str, Any] = field(default_factory=dict)
    """The `version` of the probes, and digests: of the `model`, of this `entry`, and of the `answers`."""


def experiment_name(key: str) -> str:
    """A patch's key as version 2 spells it: "normalizer:+accent stripping" gets a hyphen."""
    return re.sub(r"(?<=\w) (?=\w)", "-", key)


def numbers_in(spans: Sequence[str]) -> Iterator[int]:
    """The members of ranges such as "17..20" and "U+0085". Raises ValueError."""
    return chain.from_iterable(_ranges(spans))


def _ranges(spans: Sequence[str]) -> Iterator[range]:
    for span in spans:
        match = _RANGE.fullmatch(span)
        if not match:
            raise ValueError(f'{span!r} is not a range such as "17..20" or "U+0085"')
        ends = [
            int(end[2:], 16) if end.startswith("U+") else int(end) for end in (match[1], match[2] or match[1])
        ]
        if not ends[0] <= ends[1] < (0x110000 if "U" in span else MAX_TOKENS):
            raise ValueError(f"the range {span!r} is backwards or too large")
        yield range(ends[0], ends[1] + 1)


def read_entries(path: Path) -> list[Entry]:
    return parse_entries(read_toml_text(path), path)


def parse_entries(text: str, origin: object) -> list[Entry]:
    top = Table(parse_toml(text, origin), origin)
    version = checked_version(top, VERSION)
    top.only("version", "difference")
    return [_entry(table, version) for table in top.tables("difference")]


def _entry(table: Table, version: int) -> Entry:
    shared = (name for name in Entry.__dataclass_fields__ if name not in _ONLY_IN[2])
    table.only(*shared, *_ONLY_IN[version])
    witness, options, trigger = (table.table(name) for name in ("witness", "options", "trigger"))
    _check_witness(witness)
    if version == 1:
        _migrate(trigger, witness.values)
    _check_trigger(trigger)
    _check_probes(table.table("probes"))
    options.only("add_special", "parse_special", "skip_special")
    kind = table.get("kind", str, "mismatch")
    if kind not in _KINDS:
        raise table.error(f'"kind" is none of {", ".join(_KINDS)}')
    return Entry(
        **{name: table.get(name, str) for name in ("id", "candidate")},
        **{name: table.get(name, str, "") for name in ("cause", "reason")},
        stage=table.get("stage", str, "unknown"),
        kind=kind,
        actual=table.get("actual", str, None),
        witness=witness.values,
        options={name: options.get(name, bool) for name in options.values},
        trigger=trigger.values,
        shows=table.table("shows").values,
        ordinary_texts=table.table("ordinary_texts").values,
        probes=table.table("probes").values,
    )


def _migrate(trigger: Table, witness: Mapping[str, Any]) -> None:
    if phrases := trigger.list("features", str):
        trigger.values["features"] = [
            feature_data(contradiction(each) if _is_contradiction(each, witness) else each)
            for each in phrases
        ]
    if key := trigger.get("experiment", str, ""):
        trigger.values["experiment"] = experiment_name(key)


def _is_contradiction(phrase: str, witness: Mapping[str, Any]) -> bool:
    return witness.get("role") == "files" and feature_data(phrase)["kind"] == "other"


def _check_probes(probes: Table) -> None:
    if not probes.values:
        return
    if (version := probes.get("version", int)) != PROBES_VERSION:
        raise probes.error(
            f"this tokequiv has version {PROBES_VERSION}, not {version}; a newer needs an upgrade"
        )
    probes.only("version", "model", "entry", "answers")
    for name in ("model", "entry"):
        probes.get(name, str)
    probes.list("answers", str)


def _check_witness(stored: Table) -> None:
    stored.only(*_WITNESS_KEYS, *_WHAT_IS_ASKED)
    try:
        witness = copy(stored)
        witness.values = unpacked(stored.values)
    except ValueError as error:
        raise stored.error(str(error)) from None
    for name in _WHAT_IS_ASKED:
        witness.get(name, bool, False)
    if not 0 <= len(witness.get("text", str, "")) * witness.get("repeat", int, 0) <= _LONGEST_RUN:
        raise witness.error(f'"repeat" must give a text of at most {_LONGEST_RUN:,} characters')
    if witness.values.keys() <= {"prompt", "spelling", "repeat", "hex", *_WHAT_IS_ASKED} or (
        "prompt" in witness.values
    ) > ("ids" in witness.values):
        raise witness.error('it needs "text" or "ids"')
    for name in ("text", "role", "spelling", "conversation", "hex"):
        witness.get(name, str, "")
    if "conversation" in witness.values and not _is_conversation(witness.values["conversation"]):
        raise witness.error('"conversation" must be JSON with a list of "messages"')
    if len(witness.list("pair", str)) != 2 and "pair" in witness.values:
        raise witness.error('"pair" must hold two texts')
    if not all(0 <= index < MAX_TOKENS for name in ("ids", "prompt") for index in witness.list(name, int)):
        raise witness.error("an id is out of range")


def _is_conversation(text: str) -> bool:
    try:
        messages = json.loads(text)["messages"]
    except (ValueError, RecursionError, KeyError, TypeError):
        return False
    return isinstance(messages, list) and all(isinstance(each, dict) for each in messages)


def _check_trigger(trigger: Table) -> None:
    trigger.only("experiment", "needs", *_TRIGGER_LISTS)
    trigger.get("experiment", str, "")
    kinds = {"id_runs": list, "id_lengths": int, "features": dict}
    lists = {name: trigger.list(name, kinds.get(name, str)) for name in _TRIGGER_LISTS}
    needs = trigger.table("needs")
    for op in needs.values:
        needs.list(op, str)
    if "" in lists["strings"] or not all(
        run and all(type(i) is int for i in run) for run in lists["id_runs"]
    ):
        raise trigger.error("a string or a run of ids is empty, or a run holds more than ids")
    try:
        if min(lists["id_lengths"], default=_FEWEST_IDS) < _FEWEST_IDS:
            raise ValueError(f'"id_lengths" must be at least {_FEWEST_IDS}')
        if sum(map(len, _ranges(lists["code_points"] + lists["ids"] + lists["probed"]))) > _MOST_MEMBERS:
            raise ValueError(f"its ranges hold more than {_MOST_MEMBERS:,} members")
        if not all(span.startswith("U+") for span in lists["code_points"]):
            raise ValueError('code points are spelled as "U+0085"')
        for pattern in lists["patterns"]:
            _check_pattern(pattern)
        for feature in lists["features"]:
            feature_phrase(feature)
    except (ValueError, regex.error) as error:
        raise trigger.error(str(error)) from None


def _check_pattern(pattern: str) -> None:
    """Only the plain shapes that tokequiv writes: a trigger must not take for ever to compile or to match."""
    member = PATTERN_MEMBER
    run = rf"(?:\(\?<!{member}\)\(\?P<keep>{member}\{{\d\}}\)|\\A){member}\{{([0-9]{{1,7}}),\}}(?:\\Z)?"
    if not (match := re.fullmatch(f"{member}+|{run}", pattern, re.DOTALL)):
        raise ValueError(f"the pattern {pattern!r} is not a plain row of characters and classes")
    if int(match[1] or 0) > _LONGEST_RUN:  # `regex` spends memory on each repeat
        raise ValueError(f"the pattern {pattern!r} asks for a run of more than {_LONGEST_RUN:,}")
    regex.compile(re.sub(r"\{\d+,\}(\\Z)?$", "+", pattern))
