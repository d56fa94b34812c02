"""Asks both sides for inputs of our own making, and holds a patch against the answers."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from enum import Enum
from typing import Any

from tokequiv.compare.outcome import Outcome
from tokequiv.excuse.known_causes import KnownCauses, without_triggers
from tokequiv.excuse.rules import REPLACEMENT
from tokequiv.ops.operation import Op
from tokequiv.patches.changes import AnyChange
from tokequiv.patches.controls import Effect
from tokequiv.patches.fitted import patch_of
from tokequiv.patches.patch import Patch

_NOISE = 3
"""A patch that moves one answer away for this many that it puts right is no account of them."""


class Verdict(Enum):
    """What a patch does to a prediction that it changes."""

    FIXED = "the candidate's answer now, and not before"
    SPOILED = "the candidate's answer before, and not now"
    MISSED = "neither"


def is_broken(outcome: Outcome) -> bool:
    """Engines mark broken bytes in their own ways, so such a decoding tells little about another fault."""
    return isinstance(outcome.expected, str) and REPLACEMENT in outcome.expected


def _distance(outcome: Outcome) -> int:
    ours, theirs = Counter(outcome.expected), Counter(outcome.actual)
    return (ours - theirs).total() + (theirs - ours).total() + outcome.differs


def verdict_on(
    old: Outcome, new: Outcome, was_right: bool, is_right: Callable[[Outcome], bool]
) -> Verdict | None:
    if new.expected == old.expected or None in (old.expected, new.expected):
        return None
    if is_right(new):
        return None if was_right else Verdict.FIXED
    return Verdict.SPOILED if was_right else Verdict.MISSED


class Trials:
    """One witness's. Its baseline is the reference with the patches that were known when it began."""

    def __init__(self, known: KnownCauses, witness: Outcome, asked: Iterable[Outcome] = ()) -> None:
        self.known, self.witness, self.op = known, witness, witness.op
        self.description = known.patched.description
        self._patches = known.patches
        self._triggers = {c: t for c, t in known.acting_on(self.op).items() if not c.rule}
        self._outcomes: dict[Any, Outcome | None] = {each.input: each for each in (*asked, witness)}
        self._baseline: dict[Any, tuple[Outcome, bool]] = {}
        (self.residue,) = known.residue([witness])
        """The witness, with the baseline in the place of the reference's answer."""

    def under(self, op: Op) -> "Trials | None":
        """The same under other options, if both sides have them."""
        asked = [] if self.known.pair.cannot(op) else self.known.pair.answered(op, [self.witness.input])
        return Trials(self.known, asked[0]) if asked else None

    def patch(self, change: AnyChange) -> Patch:
        return patch_of(change, self.description)

    def outcomes(self, inputs: Iterable[Any]) -> list[Outcome]:
        """Of the inputs that both sides answer, and that hold no known trigger."""
        inputs = list(dict.fromkeys(inputs))
        new = [item for item in inputs if item not in self._outcomes]
        self._outcomes |= dict.fromkeys(new)
        free = [item for item in new if not (self._triggers and without_triggers(item, self._triggers)[1])]
        self._outcomes |= {each.input: each for each in self.known.pair.answered(self.op, free)}
        return [
            each
            for item in inputs
            if (each := self._outcomes[item]) and (not is_broken(each) or is_broken(self.witness))
        ]

    def baseline(self, inputs: Iterable[Any]) -> list[tuple[Outcome, bool]]:
        """Each outcome with the baseline as its expected answer, and whether that is the candidate's."""
        outcomes = self.outcomes(inputs)
        for each in self.known.patched.applied(
            self._patches, [o for o in outcomes if o.input not in self._baseline]
        ):
            self._baseline[each.input] = each, self.known.is_right(each)
        return [self._baseline[each.input] for each in outcomes]

    def predictions(self, inputs: Sequence[Any]) -> list[Any]:
        """The baseline's answers. The candidate is not asked."""
        answers = self.known.pair.reference.ask(self.op, inputs)
        real = [Outcome(self.op, item, answer, None) for item, answer in zip(inputs, answers, strict=True)]
        return [each.expected for each in self.known.patched.applied(self._patches, real)]

    def verdicts(self, patch: Patch, inputs: Sequence[Any]) -> dict[Any, Verdict]:
        """For each input whose prediction the patch changes."""
        patched = self.known.patched.applied([*self._patches, patch], self.outcomes(inputs))
        rows = zip(self.baseline(inputs), patched, strict=True)
        verdicts = (
            (new.input, verdict_on(old, new, right, self.known.is_right)) for (old, right), new in rows
        )
        return {item: verdict for item, verdict in verdicts if verdict}

    def effect(self, patch: Patch, inputs: Sequence[Any]) -> Effect:
        counts = Counter(self.verdicts(patch, inputs).values())
        return Effect(counts[Verdict.FIXED], counts[Verdict.MISSED], counts[Verdict.SPOILED])

    def only_undoes_another(self, patch: Patch, inputs: Sequence[Any]) -> bool:
        """Whether it is false of the reference alone, and fits only as the known patches go too far."""
        if not any(each.acts_on(self.op) for each in self._patches):
            return False
        real = self.outcomes(inputs)
        moves = [
            _distance(new) - _distance(old)
            for old, new in zip(real, self.known.patched.applied([patch], real), strict=True)
            if new.expected not in (None, old.expected) and (isinstance(old.actual, str) or old.agrees)
        ]
        return _NOISE * sum(move > 0 for move in moves) > max(_NOISE, self.effect(patch, inputs).fixed)

    def explains(self, patch: Patch) -> bool:
        """Whether it gives the candidate's answer to the witness."""
        return patch.acts_on(self.op) and self.known.predicted([self.witness], [*self._patches, patch])[0]
