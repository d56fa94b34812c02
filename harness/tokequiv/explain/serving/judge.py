"""What the four serving checks share: signs of a difference, and how a sign becomes a cause.

A difference is taken apart into signs. A cause covers just the signs that its trigger lists, so an input is
explained only when all of its signs are, and it is shrunk while it still shows one that no cause lists.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from tokequiv.adapters.runner import NoAnswer
from tokequiv.compare.pair import Pair
from tokequiv.compare.question import Outcome, Question
from tokequiv.compare.shrink import Shrinker, shrink_all
from tokequiv.explain.casebook import Casebook
from tokequiv.explain.cause import Cause
from tokequiv.explain.serving.answers import Answers
from tokequiv.explain.symptoms import failure_symptom

NOT_RUN = "inputs after a crash or hang were not run"
_TOO_MANY = "too many differences to examine each; fix the findings and run again"
_INPUTS_A_ROUND = 30
_WITNESSES = 3


@dataclass(frozen=True)
class Sign:
    key: str
    """Signs with one key are one finding."""
    feature: str
    """What a cause's trigger lists to cover it; as narrow as holds for every seed."""
    sentence: str
    stage: str = "unknown"
    family: str = ""
    """What shrinking must keep, where the key is only known of a minimal input."""
    confidence: Literal["confirmed", "suspected", "unknown"] = "confirmed"
    fix: str | None = None
    rule: str | None = None
    ending: Callable[[], str] = field(default=str, compare=False)
    """The rest of the sentence, where that is too dear to write for every input."""

    @property
    def whole_sentence(self) -> str:
        return self.sentence + self.ending()


class Seen(NamedTuple):
    outcome: Outcome
    signs: tuple[Sign, ...] = ()


def failure_sign(outcome: Outcome) -> Sign:
    symptom = failure_symptom(outcome)
    return Sign(symptom.key, symptom.key, symptom.sentence, confidence="unknown")


def greedily(item: Any, simpler: Callable[[Any], Iterable[Any]]) -> Shrinker:
    """Takes the first simpler input that still differs, until none does."""
    while item is not None:
        item = yield list(simpler(item))


class Judge:
    """Of one operation, for one candidate."""

    def __init__(self, reference: Answers, candidate: Answers) -> None:
        self.reference = reference
        self.candidate = candidate
        self.pair = Pair(reference.side, candidate.side)
        self.causes: dict[str, Cause] = {}
        """By the features that they cover."""
        self.reasons: dict[str, None] = {}
        """Why some inputs were not compared; an ordered set."""
        self.notes: dict[str, None] = {}

    def look(self, question: Question, items: Sequence[Any]) -> list[Seen | None]:
        """For each input, what it shows; None where nothing was compared."""
        raise NotImplementedError

    def simpler(self, item: Any) -> Iterable[Any]:
        """Inputs one step simpler, the boldest first."""
        return ()

    def answered(self, outcome: Outcome) -> bool:
        """Notes the reason if a side gave no answer."""
        if outcome.differs:
            return True
        for answers, answer in ((self.reference, outcome.expected), (self.candidate, outcome.actual)):
            if isinstance(answer, NoAnswer):
                self.reasons[NOT_RUN if outcome.not_run else answers.why_not(outcome.question)] = None
                return False
        return True

    def unknown(self, seen: Seen | None, family: str | None = None) -> Sign | None:
        signs = (sign for sign in (seen.signs if seen else ()) if sign.feature not in self.causes)
        return next((sign for sign in signs if family in (None, sign.family or sign.key)), None)

    def examine(self, casebook: Casebook, question: Question, items: Sequence[Any], most: int) -> list[Seen]:
        """What was compared, once every sign has a cause or `most` signs were learned."""
        compared = -1
        while True:
            self.reasons.pop(NOT_RUN, None)
            seen = [each for each in self.look(question, items) if each]
            novel = [each for each in seen if self.unknown(each)]
            if novel and most:
                most -= self._learn_from(casebook, novel, most)
            elif NOT_RUN in self.reasons and len(seen) > compared:
                compared = len(seen)
            else:
                if novel:
                    self.reasons[_TOO_MANY] = None
                return seen

    def _learn_from(self, casebook: Casebook, novel: Sequence[Seen], most: int) -> int:
        """Returns how many signs it learned: one at least, since the first input has one."""
        reasons, learned = dict(self.reasons), 0
        for first in novel[:_INPUTS_A_ROUND]:
            seen = self.look(first.outcome.question, [first.outcome.input])[0] if learned else first
            if learned < most and seen and (sign := self.unknown(seen)):
                self._learn(casebook, *self._shrunk(seen, sign))
                learned += 1
        self.reasons = reasons
        return learned

    def _shrunk(self, seen: Seen, sign: Sign) -> tuple[Outcome, Sign]:
        family = sign.family or sign.key
        signs = {repr(seen.outcome.input): sign}

        def test(trials: list[Any]) -> list[Outcome | None]:
            kept: list[Outcome | None] = []
            for trial, each in zip(trials, self.look(seen.outcome.question, trials), strict=True):
                if found := self.unknown(each, family):
                    signs[repr(trial)] = found
                kept.append(each.outcome if each and found else None)
            return kept

        (witness,) = shrink_all([seen.outcome], lambda item: greedily(item, self.simpler), test)
        return witness, signs[repr(witness.input)]

    def _learn(self, casebook: Casebook, witness: Outcome, sign: Sign) -> None:
        if sign.rule:
            cause = casebook.tolerated(sign.rule)
        else:
            cause = casebook.find(sign.key) or casebook.add(
                Cause(
                    sign.key,
                    sign.stage,
                    sign.whole_sentence,
                    kind=witness.kind,
                    confidence=sign.confidence,
                    fix=sign.fix,
                )
            )
        # Not `shown_by`, which sorts: the first witness is the one that the sentence is about.
        if len(cause.witnesses) < _WITNESSES:
            cause.witnesses.append(witness)
            cause.minimal.add((witness.question.op, repr(witness.input)))
        cause.trigger.features.add(sign.feature)
        self.causes[sign.feature] = cause
