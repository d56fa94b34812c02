"""survey.md: the matrix, then each model's findings."""

from collections.abc import Iterator
from itertools import accumulate

from tokequiv.report import facts, survey_facts
from tokequiv.report.markdown import MARKS, bullets, code, prose, table
from tokequiv.report.survey_model import Row, Survey

_CUT = "\n*Cut to fit. survey.html and survey.json have the rest.*\n"


def _matrix_row(row: Row, columns: list[str], linked: bool) -> list[str]:
    verdict = f"[{row.verdict}]({row.folder}/report.md)" if linked and row.folder else row.verdict
    cells = [
        f"{MARKS.get(cell.state, '')} {survey_facts.label(row, cell)}".strip() if cell else ""
        for cell in (survey_facts.cell_at(row, column) for column in columns)
    ]
    return [code(row.name), f"{MARKS[row.verdict]} {verdict}", *cells]


def _details(row: Row) -> Iterator[str]:
    problems, findings = survey_facts.problems(row), survey_facts.shown_findings(row)
    if problems or findings:
        yield f"### {code(row.name)}"
    if problems:
        yield bullets(map(prose, problems))
    if findings:
        rows = (
            [
                code(f.candidate),
                prose(f.status),
                prose(f.op),
                code(facts.witness_line(f.witness)),
                prose(f.cause),
            ]
            for f in findings
        )
        yield table(["engine", "status", "operation", "input", "cause"], rows)


def _blocks(survey: Survey, linked: bool, worst_first: bool) -> Iterator[str]:
    order = ("differ", "incomplete", "agree")
    rows = sorted(survey.models, key=lambda row: worst_first * order.index(row.verdict))
    columns = survey_facts.columns(survey)
    yield f"## {MARKS[survey.verdict]} tokequiv: {survey_facts.headline(survey)}"
    yield survey_facts.tally(survey)
    yield from (prose(facts.message(error)) for error in survey.errors)
    yield table(["model", "verdict", *map(code, columns)], (_matrix_row(r, columns, linked) for r in rows))
    for row in rows:
        yield from _details(row)
    yield "### Versions"
    versions = [f"{code(column)}: {prose(said)}" for column, said in survey_facts.versions(survey)]
    yield bullets([*versions, prose(survey_facts.settings(survey))])


def render_survey_markdown(survey: Survey, *, linked: bool, limit: int | None = None) -> str:
    """`linked` where the models' reports lie beside it. Under a limit in bytes, failures come first."""
    text = "\n\n".join(_blocks(survey, linked, worst_first=limit is not None)) + "\n"
    if limit is None or len(text.encode()) <= limit:
        return text
    lines = [f"{line}\n" for line in text.split("\n")]
    sizes = accumulate(len(line.encode()) for line in lines)
    kept = "".join(line for line, size in zip(lines, sizes, strict=True) if size + len(_CUT) <= limit)
    return kept and kept + _CUT
