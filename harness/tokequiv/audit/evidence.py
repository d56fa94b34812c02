"""How often one cause was met, for its finding."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from tokequiv.compare.outcome import Outcome
from tokequiv.ops.operation import Op


class Evidence:
    def __init__(self, example: Outcome) -> None:
        self.example = example
        """The shortest difference that the cause had a part in."""
        self.counts: Counter[str] = Counter()
        """The number of inputs, by check."""
        self.texts: dict[tuple[Op, str], set[int]] = defaultdict(set)
        self.token_change: Counter[tuple[Op, str]] = Counter()
        """Hashes of the ordinary texts among them, and the tokens gained, by operation and language."""

    @property
    def ordinary(self) -> Counter[tuple[Op, str]]:
        return Counter({key: len(texts) for key, texts in self.texts.items()})

    def add(self, check: str, outcome: Outcome, languages: Sequence[str], gained: int) -> None:
        self.counts[check] += 1
        if len(outcome.input) < len(self.example.input) and not outcome.unanswered and not outcome.symptoms:
            self.example = outcome
        for language in languages:
            self.texts[outcome.op, language].add(hash(outcome.input))
            self.token_change[outcome.op, language] += gained

    def absorb(self, other: "Evidence") -> None:
        self.counts.update(other.counts)
        self.token_change.update(other.token_change)
        for key, texts in other.texts.items():
            self.texts[key] |= texts
