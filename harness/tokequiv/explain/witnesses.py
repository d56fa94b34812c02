"""What has been seen of one cause: its simplest inputs, and the characters and ids in them."""

from typing import Any

from tokequiv.compare.outcome import Outcome
from tokequiv.excuse.cause import Cause
from tokequiv.ops.answers import parting
from tokequiv.ops.decode import Decode
from tokequiv.ops.encode import Encode

_KEPT = 4
"""A finding shows one witness and three further examples."""
_INPUTS_NOTED = 2000
"""This many inputs give more characters and ids than a report lists."""
_SAMPLED, _LONGEST_SAMPLED = 100, 2000
"""A condition is held against this many of a cause's inputs, each of which is asked again."""
_LOCAL_PARTING = 4
"""A character takes up to four ids. Where the answers part for longer, the ids are not those at fault."""


class Witnesses:
    def __init__(self) -> None:
        self.simplest: list[Outcome] = []
        self.minimal: list[Outcome] = []
        """Those that were shrunk."""
        self.sample: list[Outcome] = []
        """Differences for which the cause alone accounts, at ever wider intervals."""
        self.characters: set[str] = set()
        self.ids: set[int] = set()
        self._noted = 0

    def add(self, outcome: Outcome, *, minimal: bool = False) -> None:
        if minimal:
            self.minimal.append(outcome)
        elif (
            len(self.simplest) == _KEPT
            and (last := self.simplest[-1]).op.name == outcome.op.name
            and len(outcome.input) >= len(last.input)
        ):
            return
        by_input: dict[str, Outcome] = {}
        for each in sorted([*self.simplest, outcome], key=self._simplicity):
            by_input.setdefault(repr(each.input), each)
        self.simplest = list(by_input.values())[:_KEPT]

    def _simplicity(self, outcome: Outcome) -> tuple[Any, ...]:
        op, item = outcome.op, outcome.input
        if outcome.symptoms:  # in the order found, since the cause's sentence is about the first
            return 2, not self.is_minimal(outcome)
        return isinstance(op, Decode), len(item), len(op.unusual), repr(item)

    def is_minimal(self, outcome: Outcome) -> bool:
        return any(each.op.name == outcome.op.name and each.input == outcome.input for each in self.minimal)

    def met_in(self, outcome: Outcome, cause: Cause) -> None:
        """Notes a difference for which this cause alone accounts."""
        if not self.simplest or ((cause.patch or cause.rule) and not outcome.symptoms):
            self.add(outcome)
        self._noted += 1
        if (
            self._noted > len(self.sample) ** 2 / 2
            and len(outcome.input) <= _LONGEST_SAMPLED
            and len(self.sample) < _SAMPLED
        ):
            self.sample.append(outcome)
        if not cause.patch or cause.rule or outcome.failure or self._noted > _INPUTS_NOTED:
            return
        if not isinstance(outcome.op, Encode):
            self.ids.update(outcome.input if len(outcome.input) == 1 else ())
        elif cause.stage in ("normalizer", "pre-tokenizer"):
            self.characters.update(outcome.input)
        elif cause.stage != "post-processor":
            parted = parting(outcome.expected, outcome.actual)[0]
            self.ids.update(parted if len(parted) <= _LOCAL_PARTING else ())
