"""From a finished or broken-off audit to its report, and to the files that it writes."""

import platform
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from typing import Literal

from tokequiv import __version__
from tokequiv.adapters.fingerprint import file_digest
from tokequiv.audit import proofs
from tokequiv.audit.comparison import Comparison
from tokequiv.audit.evidence import Evidence
from tokequiv.audit.session import LOADING, REPLAY, Audit, left_out_of
from tokequiv.audit.updating import Summaries, Written, stale_entries, update_accepted
from tokequiv.audit.write_up import finding_ids, write_up
from tokequiv.compare.identity import DIFFERENT_MODELS
from tokequiv.compare.ledger import Heading, Verdict
from tokequiv.compare.outcome import Outcome
from tokequiv.compare.side import Side
from tokequiv.compare.structure import some
from tokequiv.errors import TokequivError
from tokequiv.excuse.cause import UNEXPLAINED, Cause
from tokequiv.explain import blame, fragments, gguf_fixes, summary, telling
from tokequiv.explain.explainer import MOST_SEGMENTATIONS
from tokequiv.explain.reading import SEGMENTATION
from tokequiv.formats.accept_writing import Change, change_entries
from tokequiv.ops.decode import Decode
from tokequiv.ops.encode import Encode
from tokequiv.prove.argument import CLAIMABLE
from tokequiv.report.finding import Finding
from tokequiv.report.model import NOT_RUN, Check, Report, Share, SourceReport, StaleEntry
from tokequiv.report.redact import redacted
from tokequiv.report.write import append_step_summary, prepare_report_dir, write_reports

_STATUS_ORDER = ("new", "accepted", "tolerated")
_DECIDE_THE_INPUTS = ("hypothesis", "tokenizers", "regex", "unicodedata2", "emoji")
"""A seed repeats a run on the same versions of these, of Python and of tokequiv."""
_AS_THEY_ARE = (DIFFERENT_MODELS, "id-map", "lossy")
"""No smaller witness is looked for, since no patch or trigger would tell that it has the same cause."""


def conclude(audit: Audit, *, interrupted: bool = False) -> Report:
    """An interrupted audit is reported as far as it got, without asking its engines anything more."""
    if interrupted:
        audit.errors.append("Interrupted: not every check was run.")
    summaries = {each: _summaries(each, at_once=interrupted) for each in audit.comparisons.values()}
    written = {} if interrupted else _change_accept_file(audit, summaries)
    for comparison in summaries:
        comparison.proof = proofs.proof_of(comparison, at_once=interrupted)
    findings = []
    for comparison, ids in finding_ids(summaries, written).items():
        for cause, evidence in comparison.evidence.items():
            told = summaries[comparison].get(cause)
            stated = (told and told.cause) or cause
            finding = write_up(
                comparison.pair, stated, told or summary.Summary(evidence.example), evidence, audit.ordinary
            )
            if told and not (
                told.history or interrupted or comparison.errors or cause.rule or cause is UNEXPLAINED
            ):
                finding = _with_blame(audit, comparison, stated, told.witness, finding)
            if cause in written:
                finding = replace(finding, status="accepted", reason=written[cause].reason or None)
            findings.append(replace(finding, id=ids[cause]))
    if audit.proving:
        findings = [replace(each, status="new", rule=None) for each in findings if each.op in CLAIMABLE]
    findings.sort(key=lambda each: (_STATUS_ORDER.index(each.status), -each.share_affected, -each.count))
    report = _report(audit, findings)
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


def _change_accept_file(audit: Audit, summaries: Summaries) -> Written:
    options, written = audit.options, Written()
    if not options.accept or not summaries:
        return written
    try:
        if options.update_accepted:
            written = update_accepted(options, audit.entries, summaries)
        # A candidate that did not run to its end may be the one that needs the entry.
        if options.remove_stale and not (
            audit.errors or audit.unloaded or any(each.errors for each in summaries)
        ):
            _remove_stale(audit, options.accept)
    except TokequivError as error:
        audit.errors.append(str(error))
    return written


def _remove_stale(audit: Audit, path: Path) -> None:
    comparisons = list(audit.comparisons.values())
    if stale := stale_entries(audit.entries, comparisons):
        change_entries(path, [Change(each, None) for each in stale])
        audit.entries = [each for each in audit.entries if each not in stale]
        comparisons[0].notes.append(
            f"Removed from {path.name}, as stale: {', '.join(each.id for each in stale)}."
        )


def _summaries(comparison: Comparison, *, at_once: bool) -> dict[Cause, summary.Summary]:
    """A summary of each cause that can be given one. `at_once` asks the engines nothing more."""
    evidence = comparison.evidence
    found = {cause: summary.Summary(probe) for cause, probe in comparison.changed_probes.items()}
    for cause, witness in comparison.excuses.witnesses.items():
        evidence.setdefault(cause, Evidence(witness))
    with comparison.explaining():
        explainer = comparison.explainer
        for cause, witness in comparison.excuses.witnesses.items():
            explainer.witnesses[cause].add(witness, minimal=True)
        if at_once or comparison.errors:
            found |= {cause: summary.of_state(explainer, cause) for cause in explainer.states.witnesses}
            seen = explainer.witnesses.items()
            plain = {
                c: summary.Summary(each.simplest[0]) for c, each in seen if each.simplest and c not in found
            }
            return {c: telling.observed(explainer, c, each) for c, each in plain.items()} | found
        if comparison.accepting:
            explainer.generalizer.complete()
        for cause in explainer.states.witnesses:  # shrinking may have met one that no input was credited to
            evidence.setdefault(cause, Evidence(explainer.states.witnesses[cause]))
        if len(many := explainer.segmentations) > MOST_SEGMENTATIONS:
            _merge(comparison, SEGMENTATION, many)
        for cause in [each for each in evidence if each.key not in _AS_THEY_ARE and each not in found]:
            if cause in comparison.excuses.overreaching.values():
                found[cause] = summary.summarize_overreach(comparison.excuses, cause, evidence[cause].example)
            elif cause is not UNEXPLAINED or not comparison.accepting:  # an update counts those anew
                found[cause] = _told(comparison, cause)
        for part, owner in list(fragments.leftovers(explainer, found)):
            explainer.known.merge([part], owner)
            _credit(comparison, [part], owner)
            del found[part]
        alike = fragments.alike_and_unconfirmed(explainer, found)
        for key, causes in (alike | fragments.invalid_answers(explainer, found)).items():
            whole = _merge(comparison, key, causes)
            found = {c: each for c, each in found.items() if c not in causes} | {
                whole: _told(comparison, whole)
            }
    return found


def _told(comparison: Comparison, cause: Cause) -> summary.Summary:
    plain = summary.summarize(comparison.explainer, cause, comparison.evidence[cause].example)
    with comparison.explaining():
        return telling.told(comparison.explainer, cause, plain)
    return telling.observed(comparison.explainer, cause, plain)


def _merge(comparison: Comparison, key: str, causes: Sequence[Cause]) -> Cause:
    _credit(comparison, causes, whole := fragments.merged(comparison.explainer, key, causes))
    return whole


def _credit(comparison: Comparison, causes: Sequence[Cause], whole: Cause) -> None:
    evidence = comparison.evidence
    for part in (evidence.pop(cause) for cause in causes if cause in evidence):
        evidence.setdefault(whole, Evidence(part.example)).absorb(part)
    for _, account in comparison.unexcused:
        account.causes = list(dict.fromkeys(whole if each in causes else each for each in account.causes))


def _with_blame(
    audit: Audit, comparison: Comparison, cause: Cause, witness: Outcome, finding: Finding
) -> Finding:
    pair, proof = comparison.pair, comparison.proof
    others = [
        each.known for each in audit.comparisons.values() if each is not comparison and not each.stopped
    ]
    with comparison.explaining():
        of_keys = isinstance(witness.op, Encode) or (
            isinstance(witness.op, Decode) and pair.candidate.literal
        )
        if pair.candidate.is_gguf and of_keys and not witness.failure:
            # Advice in tokenizer.json's terms is of no use here.
            finding = replace(finding, fix=gguf_fixes.gguf_fix(pair, cause, witness))
        odd, sentence = blame.blame(
            pair,
            replace(cause, fix=finding.fix),
            witness,
            others,
            files_proved=bool(proof and proof.result == "proved"),
        )
        return replace(finding, odd_one_out=odd, blame=sentence)
    return finding


def _report(audit: Audit, findings: list[Finding]) -> Report:
    options, comparisons = audit.options, audit.comparisons.values()
    verdicts = {
        each: each.ledger.verdict(strict=options.strict, required=options.require) for each in comparisons
    }
    errors = [*audit.errors, *(error for each in comparisons for error in each.errors)]
    gaps = [
        f"{each.pair.candidate.source.spec}: {gap}"
        for each, verdict in verdicts.items()
        if verdict == "incomplete" and not (audit.errors or each.errors)
        for gap in each.ledger.gaps(options.require)
    ]
    stale = stale_entries(audit.entries, list(comparisons))
    verdict: Verdict = "incomplete" if errors or set(verdicts.values()) != {"agree"} else "agree"
    sources = sources_of(audit, {each: _coverage(audit, each) for each in comparisons})
    if audit.proving:
        proved = all(each.files_are_proved for each in comparisons)
        verdict = "differ" if findings else verdict if proved else "incomplete"
    elif "differ" in verdicts.values() or (options.strict and (stale or any(s.unsettled for s in sources))):
        verdict = "differ"
    if contradictions := list(filter(None, map(proofs.contradiction, comparisons))):
        verdict, errors = "incomplete", errors + contradictions
    covering = [each.coverage for each in sources if each.coverage]
    return redacted(
        Report(
            verdict=verdict,
            seed=options.seed,
            profile=options.profile,
            sources=sources,
            checks=tuple(_checks(audit, findings)),
            findings=tuple(findings),
            coverage={
                name: min(
                    (each[name] for each in covering), key=lambda share: (not share.total, share.covered)
                )
                for each in covering[:1]
                for name in each
            },
            stale=tuple(StaleEntry(entry.id, entry.candidate, entry.cause) for entry in stale),
            errors=tuple(dict.fromkeys([*errors, *gaps])),
            strict=options.strict,
            seconds=round(time.monotonic() - audit.began, 2),
            tokequiv=__version__,
            versions={
                "python": platform.python_version(),
                **{name: version(name) for name in _DECIDE_THE_INPUTS},
            },
        )
    )


def _coverage(audit: Audit, comparison: Comparison) -> dict[str, Share]:
    if comparison.pair.recorded:
        return {}
    covered = audit.plan.coverage(comparison.ledger.ids, comparison.ledger.characters)
    covered["chat_branches"] = comparison.ledger.branches
    return {name: Share(*share) for name, share in covered.items()}


def _checks(audit: Audit, findings: list[Finding]) -> Iterator[Check]:
    for name, has_run in audit.checks.items():
        if name in (REPLAY, LOADING) and all(
            left_out_of(name, each.pair) for each in audit.comparisons.values()
        ):
            continue
        for side in audit.sides[1:]:
            comparison = audit.comparisons.get(side.id)
            if comparison is None:
                yield Check(name, side.id, "not-checked", reason=audit.unloaded.get(side.id, NOT_RUN))
                continue
            ledger, status = comparison.ledger, comparison.ledger.status(name)
            reason = "; ".join(ledger.reasons(name)) or None
            if status == "not-checked" and not reason:
                reason = "it does not apply to this tokenizer" if has_run else NOT_RUN
            met = tuple(each.id for each in findings if each.candidate == side.id and name in each.checks)
            booked = {each.value: count for each in Heading if (count := ledger.count(each, check=name))}
            yield Check(name, side.id, status, ledger.compared(name), reason, met, booked)


def sources_of(audit: Audit, coverage: Mapping[Comparison, Mapping[str, Share]]) -> tuple[SourceReport, ...]:
    unresolved = [
        SourceReport(f"{engine or 'source'}-unresolved-{number}", spec, engine, error=message)
        for number, (spec, engine, message) in enumerate(audit.unresolved, 1)
    ]
    return (*(_source(audit, side, coverage) for side in audit.sides), *unresolved)


def _source(audit: Audit, side: Side, coverage: Mapping[Comparison, Mapping[str, Share]]) -> SourceReport:
    source, comparison = side.source, audit.comparisons.get(side.id)
    notes = [*source.notes, *(side.description.notes if side.description else ()), *side.runner.notes]
    notes += _entry_notes(comparison) if comparison else []
    notes += audit.corpus_notes if side is audit.sides[0] else []
    identical = False
    unsettled = _unsettled(audit, comparison) if comparison else []
    notes += [f"No input shows this, and it is not proved harmless: {each}" for each in unsettled]
    if comparison and side.description and audit.reference.description:
        whole = not (side.description.unstored or audit.reference.description.unstored)
        reference = audit.reference
        same_engine = (source.engine, side.runner.version) == (
            reference.source.engine,
            reference.runner.version,
        )
        same_settings = side.description.saved == audit.reference.description.saved
        identical = whole and same_engine and same_settings and not comparison.pair.differences
    return SourceReport(
        id=source.id,
        spec=source.spec,
        engine=source.engine,
        version=side.runner.version if side.runner.loaded else None,
        sha256=file_digest(source.path) if source.path and source.path.is_file() else None,
        name=side.runner.name or None,
        path=str(source.path) if source.path else None,
        error=audit.unloaded.get(side.id)
        or (comparison.errors[-1] if comparison and comparison.stopped and comparison.errors else None),
        identical_by_structure=identical,
        notes=tuple(
            dict.fromkeys([*notes, *((*comparison.notes, *comparison.judges.notes) if comparison else ())])
        ),
        coverage=coverage.get(comparison, {}) if comparison else {},
        proof=comparison.proof if comparison else None,
        encoding=_encoding(comparison) if comparison else None,
        unsettled=len(unsettled),
    )


def _encoding(comparison: Comparison) -> Literal["proved", "searched"] | None:
    if proofs.covers_the_engines(comparison):
        return "proved"
    return "searched" if comparison.ledger.compared(op=Encode.name) else None


def _entry_notes(comparison: Comparison) -> Iterator[str]:
    excuses = comparison.excuses
    if foreign := [each.id for each in excuses.foreign]:
        yield f"These entries were written against another tokenizer, and excuse nothing: {some(foreign)}."
    unpinned = [each.entry.id for each in excuses.replays if each.cause and not each.entry.probes]
    if unpinned and not (comparison.accepting or comparison.pair.recorded):
        yield f"These entries pin no probes yet, which --update-accepted adds: {some(unpinned)}."


def _unsettled(audit: Audit, comparison: Comparison) -> list[str]:
    """Only a whole audit can say that no input shows a difference."""
    if audit.proving or comparison.stopped or not audit.checks or not all(audit.checks.values()):
        return []
    return list(proofs.unsettled(comparison))
