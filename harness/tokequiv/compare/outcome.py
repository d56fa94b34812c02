"""What the two sides said to one input."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from tokequiv.ops.answers import Failure, NoAnswer, Unsupported
from tokequiv.ops.decode import Decode
from tokequiv.ops.operation import Op

Confidence = Literal["confirmed", "suspected", "unknown"]
BOTH_REFUSE = Unsupported("both sides refuse some inputs")
NEAR_A_LIMIT = 1000
"""A longer witness of a failure is taken to be at a limit, where an overflow or a timeout comes and goes."""
LONG = 24
"""A minimal witness of this length is about length itself: no added token or common word is longer."""
FAILS = {"error": "fails", "crash": "crashes", "hang": "hangs"}
_VARYING = re.compile(r"""'.*'|".*"|(?<=: ).*[^ -~].*|0x[0-9a-fA-F]+|(U\+)?[0-9a-fA-F]*\d[0-9a-fA-F]*""")
"""Quoted text and numbers in an error message vary with the input; the rest names the failure."""


@dataclass(frozen=True)
class Symptom:
    """One thing that can be seen of a difference without knowing its cause."""

    key: str
    """Symptoms with one key are one finding."""
    stage: str
    sentence: str
    feature: str = ""
    """For a judged operation, what a trigger lists to cover it. It is as narrow as holds for every seed."""
    family: str = ""
    """What shrinking must keep, where the key is only known of a minimal input."""
    confidence: Confidence | None = None
    """By default a cause is suspected where its stage is known."""
    fix: str | None = None
    rule: str | None = None
    """The tolerated rule that was proved for it."""
    ending: Callable[[], str] = field(default=str, compare=False)
    """It gives the rest of the sentence, where that is too dear to write for every input."""


class Outcome(NamedTuple):
    """An input and both answers. It is a tuple rather than a dataclass, since an audit can make millions."""

    op: Op
    input: Any
    expected: Any
    actual: Any
    symptoms: tuple[Symptom, ...] | None = None
    """What a judge saw to be wrong. Without a judge it is None, and the answers must simply be equal."""

    @property
    def failure(self) -> Failure | None:
        """The worse failure of the two sides, the candidate's first."""
        if not isinstance(self.expected, Failure):
            return self.actual if isinstance(self.actual, Failure) else None
        failures = [each for each in (self.actual, self.expected) if isinstance(each, Failure)]
        return min(failures, key=lambda each: each.kind == "error" and not each.batch)

    @property
    def kind(self) -> str:
        return failure.kind if (failure := self.failure) else self.op.difference

    @property
    def unanswered(self) -> NoAnswer | None:
        """Why nothing was compared. A side that died, or failed on a whole batch, always differs."""
        if (failure := self.failure) and (failure.kind != "error" or failure.batch):
            return None
        if isinstance(self.expected, Failure) and isinstance(self.actual, Failure):
            return BOTH_REFUSE
        if isinstance(self.actual, NoAnswer):
            return self.actual
        return self.expected if isinstance(self.expected, NoAnswer) else None

    @property
    def differs(self) -> bool:
        if self.unanswered:
            return False
        if self.failure:
            return True
        return bool(self.expected != self.actual if self.symptoms is None else self.symptoms)

    @property
    def agrees(self) -> bool:
        return not (self.unanswered or self.differs)

    @property
    def witness(self) -> dict[str, Any]:
        return self.op.witness(self.input)


def failure_symptom(outcome: Outcome) -> Symptom:
    failure = outcome.failure
    assert failure
    who = "candidate" if failure is outcome.actual else "reference"
    first_line = failure.message.partition("\n")[0]
    gist = "" if failure.kind == "hang" else _VARYING.sub("", first_line)[:60]
    what = "on a long input" if len(outcome.input) >= LONG else "on this input"
    key = f"{who}:{failure.kind}:{outcome.op.name}:{what}:{gist}"
    stage = "decoder" if isinstance(outcome.op, Decode) else "unknown"
    return Symptom(key, stage, f"The {who} {FAILS[failure.kind]} {what} ({first_line[:120]}).", feature=key)
