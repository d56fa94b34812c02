"""How each candidate stands, and the verdict in one line."""

from collections import Counter
from collections.abc import Iterator, Sequence

from tokequiv.report import facts
from tokequiv.report.escape import one_line
from tokequiv.report.excerpt import counted
from tokequiv.report.model import COVERED_BY_PROOF, Check, Report, SourceReport

_NAMED_CHECKS = 5


def candidate_rows(report: Report) -> Iterator[tuple[str, str, str]]:
    """For each candidate its name, a word and what was compared; then a row of what was not."""
    for source in report.sources[1:]:
        checks = [each for each in report.checks if each.candidate == source.id]
        ran = [each for each in checks if each.status != "not-checked"]
        yield one_line(source.id), _word(source, ran, report), _compared(source, ran, report)
        if ran and (left_out := _left_out(checks)):
            yield "", "", left_out


def _word(source: SourceReport, ran: Sequence[Check], report: Report) -> str:
    own = (each for each in report.findings if each.candidate == source.id)
    if any(facts.is_failing(each, report) for each in own) or (report.strict and source.unsettled):
        return "DIFFERS"
    if not ran:
        return "not checked"
    if source.error or facts.was_cut_short(source, report):
        return "incomplete"
    return "proved" if source.encoding == "proved" else "agrees"


def _compared(source: SourceReport, ran: Sequence[Check], report: Report) -> str:
    if not ran:
        return "nothing was compared" if source.version is not None else "it did not load"
    found = Counter(each.status for each in report.findings if each.candidate == source.id)
    parts = [counted(found["new"], "new finding")] * bool(found["new"])
    parts += ["encoding is proved"] * (source.encoding == "proved")
    parts.append(f"{counted(sum(each.inputs for each in ran), 'input')} in {counted(len(ran), 'check')}")
    parts += [counted(found["accepted"], "accepted difference")] * bool(found["accepted"])
    proved_file = source.encoding == "searched" and source.proof and source.proof.result == "proved"
    return "; ".join([*parts, *["its file is proved, its code searched"] * bool(proved_file)])


def _left_out(checks: Sequence[Check]) -> str:
    gaps = [each for each in checks if each.reason != COVERED_BY_PROOF]
    # The short names are those of whole operations.
    wholly = sorted((one_line(each.name) for each in gaps if each.status == "not-checked"), key=len)
    partly = sum(each.status != "not-checked" and bool(each.reason) for each in gaps)
    named, more = wholly[:_NAMED_CHECKS], len(wholly[_NAMED_CHECKS:])
    parts = [
        ", ".join(named) + f" and {more} more" * bool(more),
        f"parts of {counted(partly, 'check')}" * bool(partly),
    ]
    return f"not checked: {'; '.join(filter(None, parts))}" if wholly or partly else ""


def verdict_line(report: Report) -> str:
    return f"{report.verdict.upper()}. {_in_words(report)} ({report.seconds:.1f} s)."


def _in_words(report: Report) -> str:
    inputs = counted(sum(each.inputs for each in report.checks), "input")
    if report.verdict == "incomplete":
        return f"No new difference in {inputs}, but the errors above left the audit unfinished"
    if report.verdict == "agree":
        excused = any(each.rule != "lossy" for each in report.findings)
        names = {each.name for each in report.checks}
        unrun = len(facts.unrun_checks(report))
        part = f" of {counted(len(names) - unrun, 'check')}, which is no full audit" * bool(unrun)
        return f"No {'new ' * excused}difference in {inputs}{part}"
    failing = Counter(each.status for each in report.findings if facts.is_failing(each, report))
    strictly = [
        (failing["tolerated"], "tolerated difference", ""),
        (len(report.stale), "stale entry", "stale entries"),
        (sum(each.unsettled for each in report.sources), "unproved difference", ""),
    ]
    parts = [counted(failing["new"], "new finding")] * bool(failing["new"])
    if report.strict and (told := [counted(*each) for each in strictly if each[0]]):
        parts.append(f"{', '.join(told)} under --strict")
    return " and ".join(parts) + ", and errors left the audit unfinished" * bool(report.errors)
