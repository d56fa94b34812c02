"""`check --again`: a report's witnesses are asked once more, and judged by the audit's rules and entries."""

import json
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from tokequiv.audit.comparison import Comparison
from tokequiv.audit.evidence import Evidence
from tokequiv.audit.options import AuditOptions
from tokequiv.audit.report_sources import replay_flags, settings_of, sources_to_replay, standing_for
from tokequiv.audit.session import Audit
from tokequiv.audit.write_up import write_up
from tokequiv.compare.identity import DIFFERENT_MODELS
from tokequiv.compare.ledger import Heading
from tokequiv.compare.outcome import BOTH_REFUSE, Outcome
from tokequiv.compare.pair import Pair
from tokequiv.errors import TokequivError
from tokequiv.excuse.cause import UNEXPLAINED
from tokequiv.explain.state import MAY_NOT_REPLAY
from tokequiv.explain.summary import Summary
from tokequiv.formats.files import read_json
from tokequiv.formats.recipes import unpacked
from tokequiv.ops.answers import WITHHELD
from tokequiv.ops.history import HISTORY, History, change_in, read_history
from tokequiv.ops.operation import Op
from tokequiv.ops.table import operation_of
from tokequiv.report import facts
from tokequiv.report.again import Again, Replayed
from tokequiv.report.finding import Finding
from tokequiv.report.json_report import from_json
from tokequiv.report.model import Report

_Witness = tuple[Op, Any, History]


def run_again(place: Path, options: AuditOptions, loaded: Callable[[Audit], None]) -> Again:
    """Raises TokequivError. `loaded` is called once the engines run."""
    began = time.monotonic()
    path = place / "report.json" if place.is_dir() else place
    report = _read_report(path)
    report = replace(report, strict=report.strict or options.strict)
    due = [(each, _witness(each, path)) for each in report.findings if not facts.is_minor(each, report)]
    if not due:
        return Again(report, (), time.monotonic() - began)
    options = replace(
        settings_of(report, options), sources=sources_to_replay(report, path, options), report_dir=None
    )
    # `prove` compares each side's own ids.
    with Audit(options, proving=any("--own-ids" in words for words in replay_flags(report))) as audit:
        audit.start()
        audit.load()
        if audit.errors:
            raise TokequivError(audit.errors[0])
        loaded(audit)
        rows = [row for finding, witness in due for row in _replays(audit, report, finding, witness)]
    return Again(report, tuple(rows), time.monotonic() - began)


def _read_report(path: Path) -> Report:
    if not path.exists():
        raise TokequivError(f"{path}: no such file. Give --again the folder that --report-dir wrote.")
    report = from_json(read_json(path), path)
    if report.findings and not report.sources:
        raise TokequivError(f"{path}: it has findings, but no sources. Run the audit again to write it anew.")
    return report


def _witness(finding: Finding, path: Path) -> _Witness:
    try:
        op, witness = operation_of(finding.witness, finding.options), unpacked(dict(finding.witness))
        json.dumps(witness, ensure_ascii=False).encode()  # a lone surrogate raises
        return op, op.from_witness(witness), read_history(witness[HISTORY]) if HISTORY in witness else ()
    except ValueError as error:
        raise TokequivError(
            f"{path}: the witness of {finding.id} is not valid ({error}). "
            "Run the audit again to write it anew."
        ) from None


def _replays(audit: Audit, report: Report, finding: Finding, witness: _Witness) -> Iterator[Replayed]:
    sources = [each.source for each in audit.sides[1:]]
    chosen = [each.id for each in standing_for(finding.candidate, report, sources)]
    if not chosen:
        yield Replayed(finding, "not replayed", "its candidate is not among the sources")
    for name in chosen:
        moved = replace(finding, candidate=name)
        try:
            if name in audit.unloaded:
                raise TokequivError(audit.unloaded[name])
            yield _replay(audit.comparisons[name], moved, witness, strict=report.strict)
        except TokequivError as error:
            yield Replayed(moved, "not replayed", str(error))


def _replay(comparison: Comparison, finding: Finding, witness: _Witness, *, strict: bool) -> Replayed:
    op, item, history = witness
    pair = comparison.pair

    def differs(outcome: Outcome, why: str = "", history: History = ()) -> Replayed:
        now = write_up(pair, UNEXPLAINED, Summary(outcome, history=history), Evidence(outcome), {})
        why = why or " ".join(dict.fromkeys(each.sentence for each in outcome.symptoms or ()))
        return Replayed(finding, "still differs", why, now)

    for cause, evidence in comparison.evidence.items():
        if cause.key == DIFFERENT_MODELS or cause.rule == finding.rule == "id-map":
            return differs(evidence.example, cause.sentence)
    if comparison.stopped:
        raise TokequivError(next(iter(comparison.errors), comparison.stopped))
    comparison.replay_entries("", op.name)
    for cause, probe in comparison.changed_probes.items():
        if finding.id == cause.entry_id:
            return differs(probe, cause.sentence)
    if history and (changed := _changed_in(history, pair, op, item)):
        return differs(changed, "Its answer in this history is not that to a first request.", history)
    (outcome,) = comparison.judges.look(op, [item])
    if outcome.unanswered is WITHHELD:
        return Replayed(finding, "accepted")
    if outcome.unanswered not in (None, BOTH_REFUSE):
        return Replayed(finding, "not replayed", outcome.unanswered.why)
    if not outcome.differs:
        if finding.cause.endswith(MAY_NOT_REPLAY):
            return Replayed(finding, "not replayed", "the requests that show it are not known")
        return Replayed(finding, "fixed")
    heading = comparison.excuses.account_for([outcome])[0].heading
    if heading is Heading.ACCEPTED:
        return Replayed(finding, "accepted")
    if heading is Heading.TOLERATED and not strict:
        return Replayed(finding, "fixed", "but for a difference that is tolerated")
    return differs(outcome)


def _changed_in(history: History, pair: Pair, op: Op, item: Any) -> Outcome | None:
    """A side's answer in the history, if it is another than its answer alone."""
    for side, field in ((pair.candidate, "actual"), (pair.reference, "expected")):
        if change := change_in(history, op, item, side.play_afresh):
            return pair.ask(op, [item])[0]._replace(**{field: change.answer})
    return None
