"""A cause as the audit learns of it; it becomes a finding when the audit ends."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any, Literal

from tokequiv.compare.question import Outcome, Question
from tokequiv.explain.finding import Status
from tokequiv.explain.patch import Patch
from tokequiv.explain.trigger import Trigger

_OP_ORDER = ("encode", "decode")
_KEPT_WITNESSES = 4


@dataclass(frozen=True)
class Symptom:
    """What can be seen of a difference without knowing its cause. Like symptoms are one finding."""

    key: str
    stage: str
    sentence: str


@dataclass(frozen=True)
class Template:
    """An input with a hole, in which other characters or ids may show the same symptom."""

    question: Question
    symptom: str
    before: Any
    after: Any

    def filled(self, element: Any) -> Any:
        return self.before + (element if isinstance(self.before, str) else (element,)) + self.after


def simplicity(outcome: Outcome) -> tuple[Any, ...]:
    op = outcome.question.op
    rank = _OP_ORDER.index(op) if op in _OP_ORDER else len(_OP_ORDER)
    return rank, len(outcome.input), len(outcome.question.unusual), repr(outcome.input)


@dataclass(eq=False)
class Cause:
    key: str
    """The same for one cause whatever the seed; the finding's id is made from it."""
    stage: str
    sentence: str
    status: Status = "new"
    rule: str | None = None
    kind: str = "mismatch"
    confidence: Literal["confirmed", "suspected", "unknown"] = "unknown"
    fix: str | None = None
    reason: str | None = None
    patch: Patch | None = None
    trigger: Trigger = field(default_factory=Trigger)
    needs: dict[str, frozenset[str]] = field(default_factory=dict)
    """By operation, the unusual options without which the trigger does nothing."""
    shields: bool = False
    """The trigger would kill the engine, so an input that holds it is only sent without it."""
    witnesses: list[Outcome] = field(default_factory=list)
    """The simplest inputs that show it, simplest first."""
    minimal: set[tuple[str, str]] = field(default_factory=set)
    """(op, repr of the input) for each witness that was shrunk."""
    templates: dict[Template, set[Any]] = field(default_factory=dict)
    """With the elements that were tried in each."""
    tokens: set[int] = field(default_factory=set)
    """Ids at which the two sides were seen to part."""
    characters: set[str] = field(default_factory=set)
    """For a patch: those of the inputs that it explained, and in the end those that show it by themselves."""
    counts: Counter[str] = field(default_factory=Counter)
    """Mismatching inputs, by check."""
    ordinary: Counter[tuple[Question, str]] = field(default_factory=Counter)
    """Ordinary texts affected, by question and language."""
    token_change: Counter[tuple[Question, str]] = field(default_factory=Counter)
    op: str | None = None
    """For the report, where it is not the witness's own operation."""
    spelling: str | None = None
    """For a loader's fault, the spelling of the file that shows it."""
    acceptable: bool = True
    """False where an entry for it would hide other faults."""
    entry_id: str | None = None
    """The id of the accept file's entry that it stands for."""

    def shown_by(self, outcome: Outcome, *, minimal: bool = False) -> None:
        if minimal:
            self.minimal.add((outcome.question.op, repr(outcome.input)))
        last = self.witnesses[-1] if len(self.witnesses) == _KEPT_WITNESSES and not minimal else None
        if last and outcome.question.op == last.question.op and len(outcome.input) >= len(last.input):
            return
        others = [each for each in self.witnesses if each.input != outcome.input]
        same = [each for each in self.witnesses if each.input == outcome.input]
        self.witnesses = sorted([*others, min([outcome, *same], key=simplicity)], key=simplicity)[
            :_KEPT_WITNESSES
        ]

    def is_minimal(self, outcome: Outcome) -> bool:
        return (outcome.question.op, repr(outcome.input)) in self.minimal

    def acts_on(self, question: Question) -> bool:
        return question.op in self.needs and self.needs[question.op] <= question.unusual

    def seen_under(self, question: Question) -> None:
        self.needs[question.op] = self.needs.get(question.op, question.unusual) & question.unusual
