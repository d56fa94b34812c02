"""From a finished or broken-off audit to its report, and to the files that it writes."""

import time
from collections.abc import Iterator
from dataclasses import replace

from tokequiv import __version__
from tokequiv.audit.comparison import LOADING, REPLAY, Comparison
from tokequiv.audit.session import Audit
from tokequiv.compare.side import Side
from tokequiv.compare.structure import digest
from tokequiv.errors import TokequivError
from tokequiv.explain import accepted
from tokequiv.explain.blame import blame
from tokequiv.explain.cause import Cause
from tokequiv.explain.finding import Finding
from tokequiv.explain.gguf_fixes import gguf_fix, is_gguf
from tokequiv.explain.identity import DIFFERENT_MODELS
from tokequiv.explain.write_up import candidate_name, final_causes, finding_id, write_up
from tokequiv.formats.accept_file import Entry, update_entries
from tokequiv.formats.files import sha256_of
from tokequiv.report.model import Check, Report, Share, SourceReport, StaleEntry, Verdict
from tokequiv.report.redact import redacted
from tokequiv.report.write import append_step_summary, prepare_report_dir, write_reports

_STATUS_ORDER = ("new", "accepted", "tolerated")
_STRUCTURE_NOTES = 6


def will_be_accepted(audit: Audit, cause: Cause) -> bool:
    return audit.options.update_accepted and cause.status == "new" and cause.acceptable


def conclude(audit: Audit, *, interrupted: bool = False) -> Report:
    """An interrupted audit is reported as far as it got, without asking its engines anything more."""
    if interrupted:
        audit.errors.append("Interrupted: not every check was run.")
    causes = {each: _causes(audit, each, interrupted) for each in audit.comparisons.values()}
    findings = [
        _finding(audit, each, cause, interrupted) for each, found in causes.items() for cause in found
    ]
    if audit.options.update_accepted and causes and not interrupted:
        findings = _update_accepted(audit, causes, findings)
    report = _report(audit, _with_distinct_ids(findings))
    try:
        if audit.options.report_dir:
            prepare_report_dir(audit.options.report_dir)  # so that a refusal reads as it did at the start
            write_reports(report, audit.options.report_dir)
        append_step_summary(report)
    except TokequivError as error:
        if str(error) not in audit.errors:
            audit.errors.append(str(error))
        report = _report(audit, list(report.findings))
    return report


def _causes(audit: Audit, comparison: Comparison, interrupted: bool) -> list[Cause]:
    found = [cause for cause in comparison.casebook.causes if cause.witnesses]
    for cause in found if interrupted or comparison.error else ():
        cause.characters.clear()  # they cannot be tried any more
    if not interrupted and not comparison.error:
        with comparison.guarded():
            if audit.options.update_accepted:
                accepted.complete_triggers(comparison.triage)
            found = final_causes(comparison.triage)
            for cause in (each for each in found if will_be_accepted(audit, each)):
                if accepted.is_too_broad(cause, comparison.pair):
                    cause.acceptable = False
                    comparison.notes.append(
                        f"Finding {finding_id(comparison.pair.candidate, cause)} cannot be accepted: "
                        "its cause is unknown, and in so many texts that an entry would hide other faults."
                    )
    return found


def _finding(audit: Audit, comparison: Comparison, cause: Cause, interrupted: bool) -> Finding:
    pair = comparison.pair
    odd = sentence = None
    if (
        cause.status != "tolerated"
        and cause.key != DIFFERENT_MODELS
        and not (interrupted or comparison.error)
    ):
        others = [
            each.pair.candidate
            for each in audit.comparisons.values()
            if each is not comparison and not each.stopped
        ]
        with comparison.guarded():
            if (
                is_gguf(pair.candidate)
                and cause.kind == "mismatch"
                and cause.witnesses[0].question.op == "encode"
            ):
                cause.fix = gguf_fix(pair, cause)  # advice in tokenizer.json's terms is of no use here
            odd, sentence = blame(pair, cause, others)
    return replace(write_up(pair, cause, audit.ordinary), odd_one_out=odd, blame=sentence)


def _update_accepted(
    audit: Audit, causes: dict[Comparison, list[Cause]], findings: list[Finding]
) -> list[Finding]:
    assert audit.options.accept
    entries: dict[str, Entry] = {}
    for comparison, found in causes.items():
        side = comparison.pair.candidate
        for cause in (cause for cause in found if will_be_accepted(audit, cause)):
            same = [
                other
                for each, others in causes.items()
                for other in others
                if other.key == cause.key and other is not cause
                if candidate_name(each.pair.candidate) == candidate_name(side)
            ]
            entry = accepted.entry_for(cause, finding_id(side, cause), candidate_name(side), same)
            entries.setdefault(entry.id, entry)
    try:
        update_entries(audit.options.accept, list(entries.values()))
    except TokequivError as error:
        audit.errors.append(str(error))
        return findings
    audit.still_differing |= dict.fromkeys(entries, True)
    written = [will_be_accepted(audit, cause) for found in causes.values() for cause in found]
    return [
        replace(each, status="accepted") if done else each
        for each, done in zip(findings, written, strict=True)
    ]


def _with_distinct_ids(findings: list[Finding]) -> list[Finding]:
    """Two candidates on one engine, or a cause that outgrew its accepted entry, would share an id."""
    taken: set[str] = set()
    distinct = []
    for finding in findings:
        name = finding.id
        while name in taken:
            name = digest([name, finding.candidate])
        taken.add(name)
        distinct.append(replace(finding, id=name))
    return sorted(
        distinct, key=lambda each: (_STATUS_ORDER.index(each.status), -each.share_affected, -each.count)
    )


def _report(audit: Audit, findings: list[Finding]) -> Report:
    options = audit.options
    errors = [*audit.errors, *(each.error for each in audit.comparisons.values() if each.error)]
    if not errors:
        errors += [
            f"{each.pair.candidate.source.spec}: no encoding was compared, so nothing is known of it."
            for each in audit.comparisons.values()
            if not each.encodings_compared
        ]
    errors += [
        f"{each.pair.candidate.source.spec}: too many crashes or mismatches to examine every input."
        for each in audit.comparisons.values()
        if each.triage.gave_up or each.triage.unexamined or each.triage.not_run
        if not any(found.candidate == each.pair.candidate.id and found.status == "new" for found in findings)
    ]
    stale = [entry for entry in audit.entries if audit.still_differing.get(entry.id) is False]
    failing = ("new", "tolerated") if options.strict else ("new",)
    differ = any(each.status in failing for each in findings) or (options.strict and bool(stale))
    verdict: Verdict = "differ" if differ else "incomplete" if errors else "agree"
    coverage = (
        audit.plan.coverage() if any(not each.pair.recorded for each in audit.comparisons.values()) else {}
    )
    return redacted(
        Report(
            verdict=verdict,
            seed=options.seed,
            profile=options.profile,
            sources=sources_of(audit),
            checks=tuple(_checks(audit, findings)),
            findings=tuple(findings),
            coverage={name: Share(*share) for name, share in coverage.items()},
            stale=tuple(StaleEntry(entry.id, entry.candidate, entry.cause) for entry in stale),
            errors=tuple(dict.fromkeys(errors)),
            strict=options.strict,
            seconds=round(time.monotonic() - audit.began, 2),
            tokequiv=__version__,
        )
    )


def _checks(audit: Audit, findings: list[Finding]) -> Iterator[Check]:
    for name, has_run in audit.checks.items():
        if name in (REPLAY, LOADING) and all(each.left_out_of(name) for each in audit.comparisons.values()):
            continue
        for side in audit.sides[1:]:
            comparison = audit.comparisons.get(side.id)
            if comparison is None:
                yield Check(
                    name, side.id, "not-checked", reason=audit.unloaded.get(side.id, "it was not run")
                )
                continue
            tally = comparison.tallies[name]
            met = [each for each in findings if each.candidate == side.id and name in each.checks]
            reason = "; ".join(tally.reasons) or None
            ids = tuple(each.id for each in met)
            if any(each.status != "tolerated" for each in met):
                yield Check(name, side.id, "differ", tally.inputs, reason, ids)
            elif tally.inputs and has_run:
                yield Check(name, side.id, "agree", tally.inputs, reason, ids)
            else:
                reason = reason or ("it does not apply to this tokenizer" if has_run else "it was not run")
                yield Check(name, side.id, "not-checked", tally.inputs, reason, ids)


def sources_of(audit: Audit) -> tuple[SourceReport, ...]:
    unresolved = [
        SourceReport(f"{engine or 'source'}-unresolved-{number}", spec, engine, error=message)
        for number, (spec, engine, message) in enumerate(audit.unresolved, 1)
    ]
    return (*(_source(audit, side) for side in audit.sides), *unresolved)


def _source(audit: Audit, side: Side) -> SourceReport:
    source, comparison = side.source, audit.comparisons.get(side.id)
    notes = [*source.notes, *(side.description.notes if side.description else ()), *side.runner.notes]
    identical = False
    if comparison and side.description and audit.reference.description:
        notes += _structure_notes(audit, comparison)
        whole = not (side.description.unstored or audit.reference.description.unstored)
        reference = audit.reference
        same_engine = (source.engine, side.runner.version) == (
            reference.source.engine,
            reference.runner.version,
        )
        identical = whole and same_engine and not comparison.casebook.theory.differences
    return SourceReport(
        id=source.id,
        spec=source.spec,
        engine=source.engine,
        version=side.runner.version if side.runner.loaded else None,
        sha256=sha256_of(source.path) if source.path and source.path.is_file() else None,
        name=side.runner.name or None,
        path=str(source.path) if source.path else None,
        error=audit.unloaded.get(side.id) or (comparison.error if comparison else None),
        identical_by_structure=identical,
        notes=tuple(dict.fromkeys([*notes, *(comparison.notes if comparison else ())])),
    )


def _structure_notes(audit: Audit, comparison: Comparison) -> list[str]:
    """A difference between the files that no input showed is no failure."""
    if comparison.stopped or not audit.checks or not all(audit.checks.values()):
        return []
    shown = {cause.stage for cause in comparison.casebook.causes if cause.witnesses}
    unshown = [
        each
        for each in comparison.casebook.theory.differences
        if not each.combined and each.stage not in shown
    ]
    return [f"No input shows this: {each.sentence}" for each in unshown[:_STRUCTURE_NOTES]]
