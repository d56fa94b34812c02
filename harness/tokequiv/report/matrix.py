"""Checks against candidates, with each reason for not checking told once."""

from dataclasses import dataclass

from tokequiv.report.escape import one_line
from tokequiv.report.model import Check, Report

NOT_CHECKED = "Not checked, in whole or in part"


@dataclass(frozen=True)
class Cell:
    state: str
    """agree, differ, accepted (it met accepted findings only) or not-checked."""
    inputs: int = 0
    note: int | None = None
    """The number of its reason, from 1."""
    finding: int | None = None
    """The number of the foremost finding that it met, from 1."""

    @property
    def word(self) -> str:
        return self.state.replace("-", " ")

    @property
    def label(self) -> str:
        word = "DIFFER" if self.state == "differ" else self.word
        return f"{word} [{self.note}]" if self.note else word


@dataclass(frozen=True)
class Matrix:
    candidates: list[str]
    rows: list[tuple[str, list[Cell]]]
    reasons: list[str]

    def split(self) -> tuple[list[tuple[str, list[Cell]]], list[str]]:
        """The rows that need a look, and the names of those in which every candidate simply agreed."""
        agreed = [name for name, row in self.rows if all(cell.label == "agree" for cell in row)]
        return [(name, row) for name, row in self.rows if name not in agreed], agreed

    @property
    def inputs(self) -> list[int]:
        return [sum(row[column].inputs for _, row in self.rows) for column in range(len(self.candidates))]


def matrix_of(report: Report) -> Matrix:
    """Names and reasons are escaped."""
    checks = {(check.name, check.candidate): check for check in report.checks}
    candidates = list(
        dict.fromkeys(
            [*(each.id for each in report.sources[1:]), *(each.candidate for each in report.checks)]
        )
    )
    numbers = {(each.id, each.candidate): number for number, each in enumerate(report.findings, 1)}
    reasons: dict[str, int] = {}

    def cell(check: Check | None) -> Cell:
        if check is None:
            return Cell("not-checked")
        found = [numbers[key] for each in check.findings if (key := (each, check.candidate)) in numbers]
        met = {report.findings[number - 1].status for number in found}
        accepted = check.status == "differ" and "accepted" in met and "new" not in met
        note = reasons.setdefault(check.reason, len(reasons) + 1) if check.reason else None
        return Cell("accepted" if accepted else check.status, check.inputs, note, min(found, default=None))

    rows = [
        (one_line(name), [cell(checks.get((name, candidate))) for candidate in candidates])
        for name in dict.fromkeys(check.name for check in report.checks)
    ]
    return Matrix(list(map(one_line, candidates)), rows, list(map(one_line, reasons)))
