"""All that an audit knows of one candidate: its causes, and how each check went."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from tokequiv.adapters.runner import NoAnswer
from tokequiv.adapters.table import engine_class
from tokequiv.compare.pair import Pair
from tokequiv.compare.question import Outcome, Question, parting
from tokequiv.errors import TokequivError
from tokequiv.explain.casebook import Casebook, Lead
from tokequiv.explain.cause import Cause
from tokequiv.explain.lab import Lab
from tokequiv.explain.recorded import RecordedTheory, RecordedTriage
from tokequiv.explain.triage import Triage

IDENTITY = "same_model"
REPLAY = "recorded_answers"
LOADING = "respelled_files"
_INPUTS_NOTED = 2000
_LOCAL_PARTING = 4


@dataclass
class Tally:
    inputs: int = 0
    reasons: dict[str, None] = field(default_factory=dict)
    """Why the check, or a part of it, was not run; an ordered set."""


class Comparison:
    def __init__(self, pair: Pair, lab: Lab, patience: int) -> None:
        self.pair = pair
        self.casebook = Casebook(pair, lab)
        if pair.recorded:
            self.casebook.theory = RecordedTheory(pair, lab)
        self.triage = (RecordedTriage if pair.recorded else Triage)(self.casebook, patience)
        self.tallies: dict[str, Tally] = defaultdict(Tally)
        self.encodings_compared = 0
        self.stopped: str | None = None
        """Why nothing more is asked of it."""
        self.error: str | None = None
        self.notes: list[str] = []

    @contextmanager
    def guarded(self) -> Iterator[None]:
        """An engine that breaks its protocol, or does not restart, ends only its own comparison."""
        try:
            yield
        except TokequivError as error:
            self.error = str(error)
            self.stopped = "it stopped working"

    def left_out_of(self, check: str) -> str | None:
        """Why the check is not for this candidate."""
        source = self.pair.candidate.source
        if check == LOADING and not engine_class(source.engine).loads_reference(source):
            return "it is no program with {model}"
        if check in (IDENTITY, "stop_tokens") or self.pair.recorded == (check == REPLAY):
            return None
        return f"vectors are compared in {REPLAY}" if self.pair.recorded else "neither side is golden vectors"

    def skip(self, check: str, reason: str) -> None:
        self.tallies[check].reasons[reason] = None

    def causes_met(self, check: str) -> list[Cause]:
        return [cause for cause in self.casebook.causes if cause.counts[check]]

    def held_back(self, question: Question, inputs: Sequence[Any]) -> set[int]:
        """The places of the inputs that are known to kill an engine."""
        shields = self.casebook.triggered(question, shields_only=True)
        if not shields:
            return set()
        return {at for at, item in enumerate(inputs) if self.casebook.without_triggers(item, shields)[1]}

    def take(
        self,
        check: str,
        question: Question,
        columns: tuple[Sequence[Any], list[Any], list[Any]],
        languages: Mapping[Any, Sequence[str]],
    ) -> None:
        """Takes a batch's inputs with both sides' answers. `languages` has those of the ordinary inputs."""
        inputs, expected, actual = columns
        compared = len(inputs)
        if set(map(type, expected)) | set(map(type, actual)) <= {list, str}:
            rows = zip(*columns, strict=True)
            suspects = (
                [] if expected == actual else [Outcome(question, *row) for row in rows if row[1] != row[2]]
            )
        else:
            outcomes = [Outcome(question, *row) for row in zip(*columns, strict=True)]
            answerable = [each for each in outcomes if NoAnswer.UNSUPPORTED not in each[2:] or each.differs]
            suspects = [each for each in answerable if each.differs or each.not_run]
            refused = sum(
                each.kind == "error" and not each.differs and not each.not_run for each in answerable
            )
            compared = len(answerable) - refused
            if len(answerable) < len(inputs):
                self._note_unsupported(check, question)
            if refused and any(inputs):
                self.skip(check, "both sides refuse some inputs")
            if any(each.not_run for each in suspects):
                self.skip(check, "inputs that would kill the engine were compared without the part that does")
        unexamined, not_run = self.triage.unexamined, self.triage.not_run
        for lead in self.triage.absorb(suspects):
            self._count(check, lead, languages)
        compared -= self.triage.not_run - not_run
        if self.triage.unexamined > unexamined:
            self.skip(check, "too many mismatches to examine each; fix the findings and run again")
        if self.triage.not_run > not_run:
            self.skip(check, "inputs after a crash or hang were not run")
        if self.triage.gave_up:
            self.stopped = "it crashed or hung on too many inputs"
        self.tallies[check].inputs += compared
        self.encodings_compared += compared if question.op == "encode" else 0

    def _note_unsupported(self, check: str, question: Question) -> None:
        sides = [side for side in (self.pair.candidate, self.pair.reference) if question in side.unsupported]
        for side in sides:
            self.skip(check, f"{side.id}: {side.unsupported[question]}")
        if not sides:
            self.skip(check, "no answer is recorded for these inputs")

    def _count(self, check: str, lead: Lead, languages: Mapping[Any, Sequence[str]]) -> None:
        origin = lead.origin
        lists = isinstance(origin.expected, list) and isinstance(origin.actual, list)
        for cause in dict.fromkeys(lead.causes):
            cause.counts[check] += 1
            for language in languages.get(origin.input, ()) if languages else ():
                cause.ordinary[origin.question, language] += 1
                change = len(origin.actual) - len(origin.expected) if lists else 0
                cause.token_change[origin.question, language] += change
        if len(lead.causes) != 1 or lead.guessed or not origin.differs:
            return
        (cause,) = lead.causes
        if not cause.witnesses or cause.patch or cause.rule:
            cause.shown_by(origin)
        if not cause.patch or cause.rule or cause.counts.total() > _INPUTS_NOTED:
            return
        if cause.stage in ("normalizer", "pre-tokenizer"):
            cause.characters.update(origin.input)
        elif cause.stage != "post-processor":
            ids = parting(origin.expected, origin.actual)[0] if lists else origin.input
            cause.tokens.update(ids if len(ids) <= (_LOCAL_PARTING if lists else 1) else ())
