"""Gives every mismatch of one candidate to a cause.

A cause covers a mismatch only if applying it to the reference, or taking its trigger out of the input, makes
the whole answers equal. What is left still differs for another reason, and is shrunk with the known causes
out of the way, so that it cannot shrink into one of them.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from tokequiv.adapters.runner import NoAnswer
from tokequiv.compare.pair import Pair
from tokequiv.compare.question import Outcome, Question
from tokequiv.compare.structure import digest
from tokequiv.compare.tolerance import RULES, tolerated_by
from tokequiv.explain.cause import Cause
from tokequiv.explain.lab import Lab
from tokequiv.explain.patch import Patch
from tokequiv.explain.theory import Theory

_RULE_STAGES = {
    "unigram-tie": "model",
    "unicode-version": "pre-tokenizer",
    "id-map": "model",
    "lossy": "unknown",
}
_RETRIES_AFTER_A_DEATH = 3


@dataclass(eq=False, slots=True)
class Lead:
    """A mismatch, with the causes found in it so far and what is left of it without their triggers."""

    origin: Outcome
    left: Outcome
    causes: list[Cause] = field(default_factory=list)
    patches_tried: int = -1
    predicted: Any = None
    """The reference's answer to what is left, with the patches tried so far."""
    altered_by: list[Cause] = field(default_factory=list)
    guessed: bool = False
    """It was only counted, under the cause most like it."""


class Casebook:
    """The causes known for one candidate."""

    def __init__(self, pair: Pair, lab: Lab) -> None:
        self.pair = pair
        self.theory = Theory(pair, lab)
        self.causes: list[Cause] = []
        self._by_patch: dict[Patch, Cause] = {}

    def add(self, cause: Cause) -> Cause:
        self.causes.append(cause)
        if cause.patch:
            self.adopt(cause.patch, cause)
        return cause

    def adopt(self, patch: Patch, cause: Cause) -> None:
        self.theory.patches.append(patch)
        self._by_patch[patch] = cause

    def find(self, key: str) -> Cause | None:
        """An accepted cause is never found: its trigger is the user's, and does not grow."""
        return next((each for each in self.causes if each.key == key and each.status != "accepted"), None)

    def tolerated(self, rule: str) -> Cause:
        stage = _RULE_STAGES.get(rule, "added-tokens" if rule == "extra-ids" else "decoder")
        return self.find(rule) or self.add(
            Cause(rule, stage, RULES[rule], "tolerated", rule, confidence="confirmed")
        )

    def confirm(self, patch: Patch) -> Cause:
        """The cause that an experiment proved."""
        if patch.rule:
            self.adopt(patch, cause := self.tolerated(patch.rule))
            return cause
        return self.add(
            Cause(patch.key, patch.stage, patch.cause, confidence="confirmed", fix=patch.fix, patch=patch)
        )

    def excuse_overreach(self, witness: Outcome) -> Cause | None:
        """Where a patch is wrong about a part on which the engines agree, that part is no second cause."""
        found = self.theory.overreach(witness, self.ask_safely)
        if found is None:
            return None
        cause, part = self._by_patch[found[0]], found[1].input
        if isinstance(part, str):
            cause.trigger.strings.add(part)
        else:
            cause.trigger.id_runs.add(part)
        cause.seen_under(witness.question)
        return cause

    def triggered(self, question: Question, *, shields_only: bool = False) -> list[Cause]:
        return [each for each in self.causes if each.acts_on(question) and (each.shields or not shields_only)]

    @staticmethod
    def without_triggers(item: Any, causes: Sequence[Cause]) -> tuple[Any, list[Cause]]:
        met: list[Cause] = []
        while True:  # taking one out may bring the halves of another together
            before = item
            for cause in causes:
                if len(shorter := cause.trigger.taken_from(item)) < len(item):
                    item = shorter
                    met += [] if cause in met else [cause]
            if item is before:
                return item, met

    def settle(self, leads: Iterable[Lead]) -> list[Lead]:
        """Returns the leads that the known causes do not cover. All share one question."""
        open_leads = self._by_experiment(list(leads))
        if not open_leads:
            return []
        question = open_leads[0].origin.question
        causes = self.triggered(question)
        changed: list[tuple[Lead, Any]] = []
        for lead in open_leads:
            shorter, met = self.without_triggers(lead.left.input, causes)
            if met:
                lead.causes += [cause for cause in met if cause not in lead.causes]
            if met or lead.left.not_run:
                changed.append((lead, shorter))
        inputs = list(dict.fromkeys(item for _, item in changed))
        answers = dict(zip(inputs, self.pair.ask(question, inputs), strict=True))
        for lead, item in changed:
            if NoAnswer.UNSUPPORTED not in answers[item][2:] or self._covered_unasked(lead):
                lead.left, lead.patches_tried = answers[item], -1
        return self._by_experiment(open_leads)

    @staticmethod
    def _covered_unasked(lead: Lead) -> bool:
        """Without an answer to prove it by, an accepted cause covers only the very inputs that it lists."""
        listed = digest(lead.origin.input)
        for cause in lead.causes:
            if cause.status != "accepted":
                cause.trigger.inputs.add(listed)
        return any(listed in cause.trigger.inputs for cause in lead.causes)

    def _by_experiment(self, leads: list[Lead]) -> list[Lead]:
        patches = self.theory.patches
        trying: list[Lead] = []
        settled: set[Lead] = set()
        for lead in leads:
            if lead.left.not_run:
                continue
            if lead.patches_tried < 0 and not lead.left.differs:
                settled.add(lead)
            elif lead.patches_tried < 0 and (rules := tolerated_by(self.pair, lead.left)):
                lead.causes += map(self.tolerated, rules)
                settled.add(lead)
            elif not lead.left.input and (owner := self._owner_of_empty(lead.left)):
                lead.causes += [] if owner in lead.causes else [owner]
                settled.add(lead)
            elif lead.left.kind == "mismatch":
                if lead.patches_tried < 0:
                    lead.predicted, lead.altered_by = lead.left.expected, []
                trying.append(lead)
        for count, patch in enumerate(patches, 1):
            batch = [lead for lead in trying if lead.patches_tried < count and lead not in settled]
            if batch and batch[0].left.question.op in patch.ops:
                patched = self.theory.applied([lead.left for lead in batch], patches[:count])
                for lead, outcome in zip(batch, patched, strict=True):
                    if outcome.expected != lead.predicted:
                        lead.predicted = outcome.expected
                        lead.altered_by.append(self._by_patch[patch])
                    if self.theory.is_right(outcome):
                        lead.causes += [each for each in lead.altered_by if each not in lead.causes]
                        settled.add(lead)
        for lead in trying:
            lead.patches_tried = len(patches)
        return [lead for lead in leads if lead not in settled]

    def _owner_of_empty(self, outcome: Outcome) -> Cause | None:
        """Nothing can be taken out of an empty input, so it is its own trigger."""
        causes = self.triggered(outcome.question)
        return next((cause for cause in causes if cause.is_minimal(outcome) and not cause.patch), None)

    def ask_safely(self, question: Question, inputs: Sequence[Any]) -> list[Outcome]:
        """The outcomes of those inputs that both sides answer, the deadly ones left out."""
        shields = self.triggered(question, shields_only=True)
        safe = [item for item in inputs if not self.without_triggers(item, shields)[1]]
        answered = (list, str)
        return [
            outcome
            for outcome in self._ask_around_deaths(question, safe)
            if isinstance(outcome.expected, answered) and isinstance(outcome.actual, answered)
        ]

    def _ask_around_deaths(self, question: Question, inputs: Sequence[Any]) -> list[Outcome]:
        outcomes = self.pair.ask(question, inputs)
        for _ in range(_RETRIES_AFTER_A_DEATH):
            done = next((at for at, outcome in enumerate(outcomes) if outcome.not_run), len(outcomes))
            if any(outcome.kind == "hang" for outcome in outcomes[done - 1 : done]):
                break
            outcomes[done:] = self.pair.ask(question, inputs[done:])
        return outcomes

    def unexplained(self, question: Question, inputs: Sequence[Any], kind: str) -> list[Outcome | None]:
        """For each input, its outcome if it holds no trigger and differs for no known cause."""
        causes = self.triggered(question)
        free = [item for item in dict.fromkeys(inputs) if not self.without_triggers(item, causes)[1]]
        outcomes = self._ask_around_deaths(question, free)
        leads = [Lead(each, each) for each in outcomes if each.differs and each.kind == kind]
        left = {lead.origin.input: lead.origin for lead in self._by_experiment(leads)}
        return [left.get(item) for item in inputs]
