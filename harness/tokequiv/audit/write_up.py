"""Turns a cause and its evidence into a finding."""

import json
import os
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from tokequiv.audit.comparison import Comparison
from tokequiv.audit.evidence import Evidence
from tokequiv.compare.judges.answers import RESTORE_CONFIG
from tokequiv.compare.judges.table import JUDGES
from tokequiv.compare.outcome import LONG
from tokequiv.compare.pair import Pair
from tokequiv.compare.side import Side
from tokequiv.compare.structure import digest
from tokequiv.errors import TokequivError
from tokequiv.excuse.cause import Cause
from tokequiv.explain.summary import Summary
from tokequiv.formats.accept_file import Entry
from tokequiv.formats.description import Description
from tokequiv.formats.files import cache_dir, write_text
from tokequiv.formats.recipes import RECIPE, packed
from tokequiv.formats.surface import surfaces
from tokequiv.ops.answers import Failure, NoAnswer
from tokequiv.ops.encode import Encode
from tokequiv.ops.history import HISTORY
from tokequiv.ops.operation import Op
from tokequiv.report.finding import Finding, Impact

_FLAGS = {
    "add_special": "--add-special",
    "parse_special": "--no-parse-special",
    "skip_special": "--skip-special",
}
_LONGEST_ARGUMENT = 30_000
"""Windows takes no longer command. A witness that no recipe brings under it goes to a file."""


def finding_id(side: Side, cause: Cause) -> str:
    return cause.entry_id or digest([side.name, cause.key])


def unused_id(name: str, side: Side, taken: set[str]) -> str:
    while name in taken:
        name = digest([name, side.id])
    return name


def finding_ids(
    comparisons: Iterable[Comparison], written: Mapping[Cause, Entry] | None = None
) -> dict[Comparison, dict[Cause, str]]:
    """Two candidates on one engine, or a cause that outgrew its accepted entry, would share an id."""
    taken: set[str] = set()
    ids: dict[Comparison, dict[Cause, str]] = {each: {} for each in comparisons}
    for comparison, own in ids.items():
        side = comparison.pair.candidate
        for cause in sorted(comparison.evidence, key=lambda each: not each.entry_id):
            name = written[cause].id if written and cause in written else finding_id(side, cause)
            own[cause] = unused_id(name, side, taken)
            taken.add(own[cause])
    return ids


def _input_arguments(witness: dict[str, Any]) -> list[str]:
    text, repeat = witness.get("text"), []
    if text and len(witness) == 1 and len(text) > LONG and len(set(text)) == 1:
        text, witness, repeat = text[0], {"text": text[0]}, ["--repeat", str(len(text))]
    spelled = json.dumps(packed(witness), separators=(",", ":"))
    if len(spelled) > _LONGEST_ARGUMENT:
        path = cache_dir() / "witnesses" / f"{digest(spelled)}.json"
        with suppress(TokequivError):  # a long command is better than no report
            write_text(path, spelled)
            return ["--json-file", str(path)]
    if f'"{RECIPE}"' in spelled:
        return ["--json", spelled]
    if len(witness) == 1 and text is not None and text.isascii() and text.isprintable():
        return [*([f"--text={text}"] if text.startswith("-") else ["--text", text]), *repeat]
    if list(witness) == ["ids"] and witness["ids"]:
        return ["--ids", ",".join(map(str, witness["ids"]))]
    return ["--json", spelled, *repeat]


def _witness(summary: Summary) -> dict[str, Any]:
    history = [op.request(inputs) for op, inputs in summary.history]
    return summary.witness.witness | ({HISTORY: history} if history else {})


def _paths_in(spec: str) -> list[str]:
    """What may be a file or a folder in a source string."""
    engine, _, location = spec.partition(":")
    if engine == "py":
        package = re.split("[.:]", location)[0]
        return [package, f"{package}.py"]
    return re.split(r"""[\s='"]+""", location) if engine == "cmd" else [location]


def _is_relative(path: str | Path | None) -> bool:
    return path is not None and not Path(path).is_absolute() and os.path.exists(path)  # noqa: PTH110 (never raises)


def replay_arguments(pair: Pair, summary: Summary) -> tuple[str, ...]:
    sources, outcome = (pair.reference.source, pair.candidate.source), summary.witness
    as_folders = (
        outcome.symptoms and outcome.symptoms[0].fix == RESTORE_CONFIG
    )  # a single file claims no config
    specs = [f"{each.spec.partition(':')[0]}:{each.whole}" if as_folders else each.spec for each in sources]
    arguments = ["tokequiv", "show", *specs, *_input_arguments(_witness(summary))]
    arguments += ["--own-ids"] * pair.candidate.keeps_its_ids
    settings = pair.candidate.settings
    arguments += ["--timeout", f"{pair.candidate.runner.timeout:g}"] if outcome.kind == "hang" else []
    paths = {"--llama-lib": settings.llama_lib, "--js-package": settings.js_package}
    if any(map(_is_relative, [*paths.values(), *(each for spec in specs for each in _paths_in(spec))])):
        paths["--folder"] = Path.cwd()
    arguments += [part for flag, path in paths.items() if path for part in (flag, str(path))]
    return (*arguments, *(_FLAGS[option] for option in sorted(outcome.op.unusual)))


def pieces_of(
    description: Description | None, ids: Sequence[int] | None
) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The pieces of the ids, and their bytes in hex."""
    if description is None or ids is None:
        return (), ()
    table = surfaces(description)
    known = [0 <= index < len(table) for index in ids]
    return (
        tuple((description.pieces[i] or "") if ok else "" for i, ok in zip(ids, known, strict=True)),
        tuple(table[i].hex() if ok else "" for i, ok in zip(ids, known, strict=True)),
    )


def _impact(evidence: Evidence, totals: Mapping[str, tuple[int, int]]) -> tuple[Impact, ...]:
    """The impact under the options with which the cause affects the most texts."""
    by_op: Counter[Op] = Counter()
    ordinary = evidence.ordinary
    for (op, _), affected in ordinary.items():
        by_op[op] += affected
    worst = max(by_op, key=by_op.__getitem__, default=Encode())
    return tuple(
        Impact(name, texts, ordinary[worst, name], tokens, evidence.token_change[worst, name])
        for name, (texts, tokens) in totals.items()
    )


def write_up(
    pair: Pair, cause: Cause, summary: Summary, evidence: Evidence, totals: Mapping[str, tuple[int, int]]
) -> Finding:
    """`totals` has the number of ordinary texts and of their tokens, by language."""
    outcome, op, id_map = summary.witness, summary.witness.op, pair.candidate.id_map
    expected, actual = (None if isinstance(each, Failure | NoAnswer) else each for each in outcome[2:4])
    round_trip = cause.rule == "lossy"
    shown = [None if round_trip else op.ids_to_show(outcome.input, each) for each in (expected, actual)]
    expected_pieces, expected_bytes = pieces_of(pair.description, shown[0])
    actual_pieces, actual_bytes = pieces_of(pair.candidate.description or pair.description, shown[1])
    raw = None
    if id_map and isinstance(op, Encode) and isinstance(actual, list):
        raw = op.renumbered_answer(actual, id_map.to_candidate)
    if cause.rule == "id-map":
        actual, raw = raw, None
    return Finding(
        id=finding_id(pair.candidate, cause),
        candidate=pair.candidate.id,
        status=cause.status,
        op="roundtrip" if round_trip else op.reported_as or op.name,
        kind=outcome.kind,
        stage=cause.stage,
        cause=cause.sentence,
        when=summary.when,
        count=max(1, evidence.counts.total()),
        witness=_witness(summary),
        options=op.options,
        expected=expected,
        actual=actual,
        rule=cause.rule,
        fix=cause.fix,
        confidence=cause.confidence,
        error=outcome.failure.message if outcome.failure else None,
        expected_pieces=expected_pieces,
        actual_pieces=actual_pieces,
        expected_bytes=expected_bytes,
        actual_bytes=actual_bytes,
        actual_raw=raw,
        examples=tuple(each.witness for each in summary.examples),
        affected=summary.affected,
        impact=() if round_trip or op.name in JUDGES else _impact(evidence, totals),
        reason=cause.reason,
        checks=tuple(evidence.counts),
        replay=replay_arguments(pair, summary),
    )
