"""The report as lines for a terminal or a CI log. No colour: nothing here can carry an escape."""

import textwrap
from collections.abc import Iterator, Sequence

from tokequiv.report import facts
from tokequiv.report.escape import one_line, plain
from tokequiv.report.excerpt import counted
from tokequiv.report.finding import Finding
from tokequiv.report.matrix import NOT_CHECKED, matrix_of
from tokequiv.report.model import Report
from tokequiv.report.redact import Redactor, redacted

_WIDTH = 100


def table(rows: Sequence[Sequence[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  " + "  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]


def render_header(report: Report) -> str:
    report = redacted(report)
    return plain("\n".join([facts.settings(report), *source_lines(report)]))


def source_lines(report: Report) -> list[str]:
    return table(
        [
            (
                "candidate" if at else "reference",
                one_line(each.id),
                facts.version_of(each),
                one_line(each.spec),
            )
            for at, each in enumerate(report.sources)
        ]
    )


def render_finding(finding: Finding, report: Report) -> str:
    finding = Redactor.of(report).finding(finding)
    lines = [
        f"{finding.status.upper()} {one_line(finding.id)}: {one_line(finding.candidate)} against "
        f"{facts.reference_id(report)} ({', '.join(facts.traits(finding))})",
        f"  {one_line(finding.cause)}",
        facts.aligned([*facts.evidence_rows(finding, report), *facts.explanation_rows(finding)], "    "),
    ]
    if command := facts.replay(finding):
        lines += ["  Reproduce with", f"    {command}"]
    return plain("\n".join(lines))


def render_summary(report: Report) -> str:
    report = redacted(report)
    return plain("\n\n".join(_sections(report)))


def section(title: str, lines: Sequence[str]) -> Iterator[str]:
    if lines:
        yield "\n".join([title, *(textwrap.indent(line, "  ") for line in lines)])


def _sections(report: Report) -> Iterator[str]:
    brief = []
    for finding in report.findings:
        if facts.is_minor(finding, report):
            brief.append(facts.brief(finding))
        else:
            yield render_finding(finding, report)
    yield from section("Tolerated (differences of format; they fail only under --strict)", brief)
    yield from section(
        "Stale accepted entries (they no longer differ; --remove-stale removes them)",
        [facts.stale(entry) for entry in report.stale],
    )
    notes = (
        f"{one_line(each.id)}: {note}" for each in report.sources for note in facts.notes_of(each, report)
    )
    yield from section("Notes", list(notes))
    if covered := facts.coverage(report):
        yield from section("Coverage", [facts.aligned(covered)])
    yield from section("Errors", [facts.message(error) for error in report.errors])
    if report.checks:
        yield "\n".join(_closing_table(report))
    yield f"{report.verdict.upper()}. {facts.tally(report)} ({report.seconds:.1f} s)"


def _closing_table(report: Report) -> Iterator[str]:
    matrix = matrix_of(report)
    notable, agreed = matrix.split()
    rows = [["check", *matrix.candidates], *([name, *(cell.label for cell in row)] for name, row in notable)]
    if agreed:
        name = counted(len(agreed), "other check" if notable else "check")
        rows.append([f"{name} [*]", *["agree"] * len(matrix.candidates)])
    rows.append(["inputs compared", *(f"{count:,}" for count in matrix.inputs)])
    yield f"Against {facts.reference_id(report)}"
    yield from table(rows)
    if agreed:
        names = ", ".join(name.replace(" ", "\xa0") for name in agreed)  # a name stays on one line
        wrapped = textwrap.fill(
            names, _WIDTH, initial_indent="  [*] ", subsequent_indent=" " * 6, break_on_hyphens=False
        )
        yield wrapped.replace("\xa0", " ")
    reasons = [f"[{number}] {reason}" for number, reason in enumerate(matrix.reasons, 1)]
    yield from section(NOT_CHECKED, reasons)
