"""From audits' reports to the rows of the matrix."""

import hashlib
import json
import re
from collections.abc import Sequence
from dataclasses import asdict

from tokequiv import __version__
from tokequiv.formats.survey_file import Model
from tokequiv.report.facts import is_failing, version_of, was_cut_short
from tokequiv.report.model import Report, SourceReport, Verdict
from tokequiv.report.redact import redacted_text
from tokequiv.report.survey_model import Brief, Cell, Row, State, Survey

_PLAIN_NAME = re.compile(r"(?!(?:con|prn|aux|nul|com\d|lpt\d)(?:\.|$))[a-z0-9]+(?:[._-][a-z0-9]+)*")
_LONGEST_NAME = 48


def digest_of(data: object) -> str:
    return hashlib.sha256(json.dumps(data, sort_keys=True, default=str).encode()).hexdigest()


def entry_digest(model: Model) -> str:
    return digest_of(asdict(model))[:16]


def folder_name(name: str) -> str:
    """One part of a path or a link on any system, and another for each name, whatever its letter case."""
    shown = redacted_text(name)
    if shown == name and len(name) <= _LONGEST_NAME and _PLAIN_NAME.fullmatch(name):
        return name
    readable = "-".join(re.findall("[a-z0-9]+", shown.lower()))[:_LONGEST_NAME]
    return f"{readable or 'model'}--{digest_of(name)[:12]}"


def folder_of(model: Model) -> str:
    return f"models/{folder_name(model.name)}"


def row_not_run(model: Model, why: str) -> Row:
    return Row(redacted_text(model.name), entry_digest(model), "incomplete", errors=(redacted_text(why),))


def row_of(model: Model, report: Report, *, cached: bool) -> Row:
    return Row(
        name=redacted_text(model.name),
        entry=entry_digest(model),
        verdict=report.verdict,
        folder=folder_of(model),
        profile=report.profile,
        seed=report.seed,
        strict=report.strict,
        cached=cached,
        cells=tuple(_cell(source, report) for source in report.sources),
        findings=tuple(
            Brief(each.id, each.candidate, each.status, each.op, each.stage, each.cause, each.witness)
            for each in report.findings
        ),
        stale=len(report.stale),
        errors=report.errors,
    )


def _cell(source: SourceReport, report: Report) -> Cell:
    checks = [check for check in report.checks if check.candidate == source.id]
    findings = [finding for finding in report.findings if finding.candidate == source.id]
    state: State
    if any(is_failing(finding, report) for finding in findings):
        state = "differ"
    elif source.error:
        state = "incomplete" if source.error in report.errors else "not-checked"
    elif source is report.sources[0]:
        state = "reference"
    elif was_cut_short(source, report) or all(check.status == "not-checked" for check in checks):
        state = "incomplete"
    else:
        state = "accepted" if any(finding.status == "accepted" for finding in findings) else "agree"
    version = source.version and version_of(source)
    inputs = sum(check.inputs for check in checks)
    proof = source.proof.result if source.proof else None
    return Cell(source.id, state, version, inputs, source.error, proof)


def survey_of(rows: Sequence[Row], shard: str | None = None, errors: Sequence[str] = ()) -> Survey:
    verdicts = {row.verdict for row in rows}
    verdict: Verdict = "agree" if verdicts == {"agree"} and not errors else "incomplete"
    return Survey(
        "differ" if "differ" in verdicts else verdict,
        tuple(rows),
        shard,
        tuple(map(redacted_text, errors)),
        __version__,
    )
