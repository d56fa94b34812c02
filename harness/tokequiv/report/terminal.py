"""The report as lines for a terminal or a CI log. No colour: nothing here can carry an escape."""

import textwrap
from collections.abc import Iterator, Sequence

from tokequiv.report import facts
from tokequiv.report.escape import one_line, plain
from tokequiv.report.finding import Finding
from tokequiv.report.matrix import NOT_CHECKED, matrix_of
from tokequiv.report.model import Report
from tokequiv.report.redact import Redactor, redacted
from tokequiv.report.standing import candidate_rows, verdict_line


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


def render_summary(
    report: Report, next_step: str = "", *, verbose: bool = False, accepting: bool = False
) -> str:
    """`accepting` shows the accepted findings in full, since the run has just written some of them."""
    last = f"{verdict_line(report)} {Redactor.of(report).text(next_step)}".rstrip()
    return plain("\n\n".join([*_sections(redacted(report), verbose, accepting), last]))


def section(title: str, lines: Sequence[str]) -> Iterator[str]:
    if lines:
        yield "\n".join([title, *(textwrap.indent(line, "  ") for line in lines)])


def _sections(report: Report, verbose: bool, accepting: bool) -> Iterator[str]:
    failing = [each for each in report.findings if facts.is_failing(each, report)]
    accepted = [each for each in report.findings if each.status == "accepted"]
    minor = [each for each in report.findings if facts.is_minor(each, report)]
    yield "\n".join([f"Against {facts.reference_id(report)}", *table(list(candidate_rows(report)))])
    yield from (render_finding(each, report) for each in failing + accepted * (verbose or accepting))
    if verbose:
        yield from section(
            "Tolerated (differences of format; they fail only under --strict)", list(map(facts.brief, minor))
        )
        if covered := facts.coverage(report):
            yield from section("Coverage", [facts.aligned(covered)])
        yield "\n".join(_every_check(report))
    remarks = [
        f"Note on {one_line(each.id)}: {note}"
        for each in report.sources
        for note in facts.notes_of(each, report, of_proofs=verbose)
    ]
    remarks += [f"Stale entry, which no longer differs: {facts.stale(entry)}" for entry in report.stale]
    if not verbose:
        remarks.append(_not_shown(len(accepted), len(minor)))
    if remarks:
        yield "\n".join(line.replace("\n", "\n  ") for line in remarks)
    yield from section("Errors", [facts.message(error) for error in report.errors])


def _not_shown(accepted: int, tolerated: int) -> str:
    counts = [
        f"{count} {word}" for count, word in ((accepted, "accepted"), (tolerated, "tolerated")) if count
    ]
    if not counts:
        return "-v shows every check."
    noun, pronoun = ("difference", "it") if accepted + tolerated == 1 else ("differences", "them")
    return f"Also {' and '.join(counts)} {noun}. -v shows {pronoun}, and every check."


def _every_check(report: Report) -> Iterator[str]:
    matrix = matrix_of(report)
    rows = [(name, *(cell.label for cell in row)) for name, row in matrix.rows]
    inputs = ("inputs compared", *(f"{count:,}" for count in matrix.inputs))
    yield from table([("check", *matrix.candidates), *rows, inputs])
    yield from section(
        NOT_CHECKED, [f"[{number}] {reason}" for number, reason in enumerate(matrix.reasons, 1)]
    )
