"""How often one cause was met, for its finding."""

from collections import Counter
from collections.abc import Sequence

from tokequiv.compare.outcome import Outcome
from tokequiv.ops.operation import Op


class Evidence:
    def __init__(self, example: Outcome) -> None:
        self.example = example
        """The shortest difference that the cause had a part in."""
        self.counts: Counter[str] = Counter()
        """The number of inputs, by check."""
        self.ordinary: Counter[tuple[Op, str]] = Counter()
        self.token_change: Counter[tuple[Op, str]] = Counter()
        """The ordinary texts among them and the tokens that they gain, by operation and language."""

    def add(self, check: str, outcome: Outcome, languages: Sequence[str]) -> None:
        self.counts[check] += 1
        if len(outcome.input) < len(self.example.input) and not outcome.unanswered and not outcome.symptoms:
            self.example = outcome
        for language in languages:
            self.ordinary[outcome.op, language] += 1
            if isinstance(outcome.expected, list) and isinstance(outcome.actual, list):
                self.token_change[outcome.op, language] += len(outcome.actual) - len(outcome.expected)

    def absorb(self, other: "Evidence") -> None:
        self.counts.update(other.counts)
        self.ordinary.update(other.ordinary)
        self.token_change.update(other.token_change)
