"""What every renderer says about a survey, as escaped lines without markup; and the terminal's summary."""

import textwrap
from collections import Counter
from collections.abc import Iterator

from tokequiv.report import facts
from tokequiv.report.escape import one_line, plain
from tokequiv.report.excerpt import counted
from tokequiv.report.survey_model import Brief, Cell, Row, Survey
from tokequiv.report.terminal import table


def _column(cell: Cell) -> str:
    return cell.column.partition("-unresolved-")[0]


def columns(survey: Survey) -> list[str]:
    return list(dict.fromkeys(_column(cell) for row in survey.models for cell in row.cells))


def cell_at(row: Row, column: str) -> Cell | None:
    """A source that was not found shares its engine's column, and a failure shows before a success."""
    cells = [cell for cell in row.cells if _column(cell) == column]
    return max(cells, key=lambda cell: (cell.state == "differ", cell.state == "incomplete"), default=None)


def label(row: Row, cell: Cell) -> str:
    counts = Counter(each.status for each in row.findings if each.candidate == cell.column)
    shown = {"differ": ("new", "accepted", *["tolerated"] * row.strict), "accepted": ("accepted",)}
    found = [f"{counts[status]} {status}" for status in shown.get(cell.state, ()) if counts[status]]
    return (", ".join(found) or cell.state.replace("-", " ")) + ", file proved" * (cell.proof == "proved")


def shown_findings(row: Row) -> list[Brief]:
    shown = (each for each in row.findings if each.status != "tolerated" or row.strict)
    return sorted(shown, key=lambda each: (each.status != "new", each.candidate))


def problems(row: Row) -> list[str]:
    """Why the audit is incomplete, and what it left out."""
    lines = [*row.errors]
    lines += [f"{c.column} was not checked: {c.reason}" for c in row.cells if c.state == "not-checked"]
    lines += [f"{counted(row.stale, 'accepted entry', 'accepted entries')} went stale."] * bool(row.stale)
    return list(map(facts.message, lines))


def headline(survey: Survey) -> str:
    verdicts, total = Counter(row.verdict for row in survey.models), counted(len(survey.models), "model")
    said = {
        "agree": f"No new difference in {total}",
        "differ": f"Differences in {verdicts['differ']:,} of {total}",
        "incomplete": f"Incomplete survey of {total}",
    }[survey.verdict]
    return one_line(f"{said} (shard {survey.shard})" if survey.shard else said)


def tally(survey: Survey) -> str:
    verdicts = Counter(row.verdict for row in survey.models)
    findings = Counter(each.status for row in survey.models for each in row.findings)
    inputs = sum(cell.inputs for row in survey.models for cell in row.cells)
    return (
        f"Models: {verdicts['agree']:,} agree, {verdicts['differ']:,} differ, "
        f"{verdicts['incomplete']:,} incomplete. Findings: {findings['new']:,} new, "
        f"{findings['accepted']:,} accepted, {findings['tolerated']:,} tolerated. "
        f"Inputs compared: {inputs:,}."
    )


def versions(survey: Survey) -> list[facts.Row]:
    seen: dict[str, dict[str, None]] = {column: {} for column in columns(survey)}
    for cell in (cell for row in survey.models for cell in row.cells):
        if cell.version:
            seen[_column(cell)][cell.version] = None
    return [(one_line(column), one_line(", ".join(each))) for column, each in seen.items() if each]


def settings(survey: Survey) -> str:
    ran = [row for row in survey.models if row.folder]
    parts = [f"tokequiv {survey.tokequiv}"]
    for name in ("profile", "seed") if ran else ():
        parts.append(f"{name} {' or '.join(dict.fromkeys(str(getattr(row, name)) for row in ran))}")
    return one_line(", ".join(parts))


def _terminal_rows(survey: Survey) -> Iterator[list[str]]:
    names = columns(survey)
    yield ["model", "verdict", *map(one_line, names)]
    for row in survey.models:
        cells = (cell_at(row, name) for name in names)
        verdict = row.verdict if row.verdict == "agree" else row.verdict.upper()
        yield [one_line(row.name), verdict, *(label(row, cell) if cell else "-" for cell in cells)]


def render_summary(survey: Survey) -> str:
    lines = ["", *table(list(_terminal_rows(survey))), ""]
    for row in survey.models:
        if said := problems(row):
            lines += [one_line(row.name), *(textwrap.indent(each, "  ") for each in said)]
    cached = sum(row.cached for row in survey.models)
    lines += map(facts.message, survey.errors)
    lines.append(
        f"{survey.verdict.upper()}. {tally(survey)}" + f" From the cache: {cached:,}." * bool(cached)
    )
    return plain("\n".join(lines))
