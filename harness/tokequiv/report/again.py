"""What became of a report's findings, and what `check --again` prints."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from tokequiv.report import facts
from tokequiv.report.escape import one_line, plain
from tokequiv.report.excerpt import counted
from tokequiv.report.finding import Finding
from tokequiv.report.model import Report, Verdict
from tokequiv.report.redact import Redactor

Fate = Literal["still differs", "not replayed", "fixed", "accepted"]
_FIRST_TO_LAST: Sequence[Fate] = ("still differs", "not replayed", "fixed", "accepted")


@dataclass(frozen=True)
class Replayed:
    finding: Finding
    fate: Fate
    why: str = ""
    now: Finding | None = None
    """The witness with today's answers, where they differ."""


@dataclass(frozen=True)
class Again:
    report: Report
    rows: Sequence[Replayed]
    seconds: float

    @property
    def failing(self) -> list[Replayed]:
        """The findings that failed the audit."""
        return [each for each in self.rows if facts.is_failing(each.finding, self.report)]

    @property
    def verdict(self) -> Verdict:
        fates = {each.fate for each in self.failing}
        if "still differs" in fates:
            return "differ"
        failed_otherwise = not fates and self.report.verdict != "agree"
        return "incomplete" if "not replayed" in fates or failed_otherwise else "agree"


def render_again(again: Again, redactor: Redactor, next_step: str) -> str:
    rows = sorted(again.failing, key=lambda each: _FIRST_TO_LAST.index(each.fate))
    gone = [each for each in again.rows if each not in rows and each.fate == "fixed"]
    lines = [line for each in (*rows, *gone) for line in _lines(each, again.report, redactor)]
    lines += _not_replayable(again.report, redactor)
    last = f"{_verdict(again)} This was no full audit ({again.seconds:.1f} s). {redactor.text(next_step)}"
    return plain("\n".join([*lines, *[""] * bool(lines), last]))


def _lines(row: Replayed, report: Report, redactor: Redactor) -> Iterator[str]:
    finding = redactor.finding(row.finding)
    label = finding.candidate + ", accepted" * (finding.status == "accepted")
    yield one_line(f"{row.fate.upper()} {finding.id} ({label}), reported as: {finding.cause}")
    rows = facts.evidence_rows(redactor.finding(row.now), report) if row.now else []
    if rows := rows + [("now", facts.message(redactor.text(row.why)))] * bool(row.why):
        yield facts.aligned(rows, "    ")


def _not_replayable(report: Report, redactor: Redactor) -> Iterator[str]:
    for error in report.errors:
        yield f"Not tried again, an error of that audit: {facts.message(redactor.text(error))}"
    if report.strict and (report.stale or any(each.unsettled for each in report.sources)):
        yield "Not tried again: the stale entries or unproved differences that failed under --strict."


def _verdict(again: Again) -> str:
    fates = Counter(each.fate for each in again.failing)
    if not fates:
        if again.verdict == "agree":
            return "NOTHING TO FIX. The report has no new finding."
        return "INCOMPLETE. The audit failed, but its report has no new finding to replay."
    word = {"agree": "ACCEPTED" if set(fates) == {"accepted"} else "FIXED"}.get(again.verdict, again.verdict)
    told = ", ".join(
        f"{fates[fate]} {_agreeing(fate, fates[fate])}" for fate in _FIRST_TO_LAST if fates[fate]
    )
    return f"{word.upper()}. Of {counted(fates.total(), 'finding')}: {told}."


def _agreeing(fate: Fate, count: int) -> str:
    return "still differ" if fate == "still differs" and count > 1 else fate
