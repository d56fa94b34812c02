"""The base class of the judges.

A judge takes a difference apart into symptoms, each with a feature. A cause covers just the features that its
trigger lists, so an input is accounted for only when all of its symptoms are. What differs only because the
two sides encode or decode a text differently is no symptom: that text is booked as an input of its own.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from tokequiv.compare.judges.answers import Answers, ask_both
from tokequiv.compare.outcome import Outcome, Symptom, failure_symptom
from tokequiv.compare.pair import Pair
from tokequiv.ops.operation import Op

Known = Mapping[str, str]
"""The key of the cause that covers each feature."""
Tolerated = Callable[[Outcome], tuple[str, ...]]
"""It names the rules that account for a difference of encoding or decoding."""


class Judge:
    def __init__(self, pair: Pair, reference: Answers, candidate: Answers, tolerated: Tolerated) -> None:
        self.pair = pair
        self.reference = reference
        self.candidate = candidate
        self.tolerated = tolerated
        self.gaps: set[str] = set()
        """What could not be compared in inputs that were compared otherwise."""
        self.notes: dict[str, None] = {}
        """What the user may want to know of the candidate, in order."""

    def look(self, op: Op, items: Sequence[Any], known: Known) -> list[Outcome]:
        """The outcome of each input, with its symptoms where both sides answered."""
        return [self.judged(each, self.symptoms) for each in self.ask(op, items)]

    def ask(self, op: Op, items: Sequence[Any]) -> list[Outcome]:
        return ask_both(self.reference, self.candidate, op, items)

    def symptoms(self, outcome: Outcome) -> Sequence[Symptom]:
        """What is wrong with two answers that are not equal."""
        raise NotImplementedError

    @staticmethod
    def judged(outcome: Outcome, symptoms: Callable[[Outcome], Iterable[Symptom]]) -> Outcome:
        if not outcome.differs:
            return outcome
        found = [failure_symptom(outcome)] if outcome.failure else symptoms(outcome)
        return outcome._replace(symptoms=tuple(found))

    def close(self) -> None:
        """Ends the processes that the judge started."""


def seen(key: str, feature: str, sentence: str, stage: str = "unknown", fix: str | None = None) -> Symptom:
    """A symptom whose sentence says only what the two answers show."""
    return Symptom(key, stage, sentence, feature, confidence="confirmed", fix=fix)


def by_rule(rule: str) -> Symptom:
    return Symptom(rule, "unknown", "", rule, rule=rule)
