"""What `tokequiv prove` prints."""

from collections.abc import Iterator, Sequence

from tokequiv.prove.argument import Argument
from tokequiv.report import facts
from tokequiv.report.escape import one_line, plain
from tokequiv.report.excerpt import counted
from tokequiv.report.model import Report
from tokequiv.report.redact import redacted, redacted_text
from tokequiv.report.terminal import render_finding, section, source_lines, table


def render_proof(report: Report, argument: Argument | None, notes: Sequence[str]) -> str:
    report = redacted(report)
    return plain(redacted_text("\n\n".join(_sections(report, argument, notes))))


def _sections(report: Report, argument: Argument | None, notes: Sequence[str]) -> Iterator[str]:
    yield "\n".join([f"tokequiv {report.tokequiv}", *source_lines(report)])
    if argument:
        rows = [(r.stage, "equal" if r.equal else "open", one_line(r.reason)) for r in argument.rulings]
        yield "\n".join(["Stages", *table(rows)])
    assumed = [*(argument.assumptions if argument else ()), *notes]
    assumed += [f"{each.id}: {note}" for each in report.sources for note in each.notes]
    yield from section("Assumed or borrowed", list(map(one_line, assumed)))
    yield from (render_finding(finding, report) for finding in report.findings)
    yield from section("Errors", [facts.message(error) for error in report.errors])
    yield f"{_verdict(report, argument)} ({report.seconds:.1f} s)"


def _verdict(report: Report, argument: Argument | None) -> str:
    if report.verdict == "agree":
        return "PROVED. The two files give the same ids for every text."
    if report.verdict == "differ":
        alike = argument and not argument.gaps
        why = (
            " The prover sees no difference in the files, so an engine reads more into one." if alike else ""
        )
        return f"REFUTED. The two give other ids: {counted(len(report.findings), 'finding')}.{why}"
    if report.errors or not argument:
        return "UNDECIDED, because of the errors above."
    searched = counted(sum(check.inputs for check in report.checks), "input")
    stages = " and ".join(gap.stage for gap in argument.gaps)
    return f"UNDECIDED at the stage {stages}. No witness was found in {searched}."
