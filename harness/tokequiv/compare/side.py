"""One source in a comparison: its running engine, its description, and its ids in the reference's terms."""

from collections.abc import Sequence
from concurrent.futures import Future
from dataclasses import replace
from functools import cached_property
from typing import Any

from tokequiv.adapters.base import EngineSettings, Failure, Source
from tokequiv.adapters.runner import NoAnswer, Runner
from tokequiv.adapters.table import describe, engine_class, entry_of
from tokequiv.compare.id_map import IdMap, infer_id_map
from tokequiv.compare.question import Question
from tokequiv.compare.specials import Specials
from tokequiv.formats.description import Description, Serving
from tokequiv.formats.vectors import Vectors

_MOOT_OPTIONS = ("parse_special", "skip_special")


class Side:
    def __init__(self, source: Source, settings: EngineSettings, timeout: float) -> None:
        """Starts the engine in the background; `load` waits for it."""
        self.source = source
        self.settings = settings
        self.runner = Runner(source, settings, timeout)
        self.description: Description | None = None
        self.recording: Vectors | None = None
        self.id_map: IdMap | None = None
        self.specials = Specials((), ())
        self.unsupported: dict[Question, str] = {}

    @property
    def id(self) -> str:
        return self.source.id

    @property
    def traits(self) -> frozenset[str]:
        return self.runner.traits

    def load(self) -> None:
        """Raises TokequivError; the description goes first because its messages say more."""
        self.description = describe(self.source, self.settings)
        self.recording = engine_class(self.source.engine).recording(self.source)
        self.runner.started.result()

    def align_with(self, reference: "Side") -> None:
        if reference.description and self.description and "id-map" in self.traits | reference.traits:
            self.id_map = infer_id_map(reference.description, self.description)
            if self.id_map:
                self.description = self.id_map.translate(self.description, reference.description)

    def serving(self) -> Serving:
        """Raises NotImplementedError."""
        serving: Serving = self.runner.submit(self.runner.serving).result()
        if not self.id_map:
            return serving
        mapped = self.id_map.to_reference
        return replace(
            serving,
            special_ids={role: mapped.get(index, index) for role, index in serving.special_ids.items()},
            stop_ids=serving.stop_ids and frozenset(mapped.get(index, index) for index in serving.stop_ids),
        )

    def submit(self, question: Question, inputs: Sequence[Any], **manner: Any) -> Future[list[Any]]:
        """`manner` is for `Runner.ask`."""
        return self.runner.submit(self._answer, question, inputs, manner)

    def ask(self, question: Question, inputs: Sequence[Any]) -> list[Any]:
        return self.submit(question, inputs).result()

    def _answer(self, question: Question, inputs: Sequence[Any], manner: dict[str, Any]) -> list[Any]:
        answers = self._try(question, inputs, manner)
        if answers is not None:
            return answers
        answers = [NoAnswer.UNSUPPORTED] * len(inputs)
        for option in question.options.keys() & _MOOT_OPTIONS:
            ids_or_text = [item[0] + item[1] for item in inputs] if question.op == "stream" else inputs
            moot = [index for index, item in enumerate(ids_or_text) if self.specials.absent_from(item)]
            found = self._try(question.flipped(option), [inputs[index] for index in moot], manner)
            for index, answer in zip(moot, found or (), strict=False):
                answers[index] = answer
        return answers

    def _try(self, question: Question, inputs: Sequence[Any], manner: dict[str, Any]) -> list[Any] | None:
        if question in self.unsupported:
            return None
        if question.op == "decode" and self._ids is not None and not all(map(self._ids.issuperset, inputs)):
            return self._try_known_ids(self._ids, question, inputs, manner)
        try:
            if self.id_map:
                return self._ask_mapped(self.id_map, question, inputs, manner)
            return self.runner.ask(question.op, inputs, question.options, **manner)
        except NotImplementedError as error:
            self.unsupported[question] = str(error) or f"it lacks {question.op}"
            return None

    @cached_property
    def _ids(self) -> frozenset[int] | None:
        """The ids of an engine whose format may hold fewer than the reference's, and that dies of others."""
        if not self.description or "extra-ids" not in self.traits or entry_of(self.source.engine).literal:
            return None
        return frozenset(self.id_map.to_candidate if self.id_map else range(len(self.description.pieces)))

    def has_id(self, index: int) -> bool:
        assert self.description
        pieces = self.description.pieces
        return (
            index in self.id_map.to_candidate if self.id_map else index < len(pieces) and bool(pieces[index])
        )

    def _try_known_ids(
        self, known: frozenset[int], question: Question, inputs: Sequence[Any], manner: dict[str, Any]
    ) -> list[Any] | None:
        answers = self._try(question, [ids for ids in inputs if known.issuperset(ids)], manner)
        if answers is None:
            return None
        given = iter(answers)
        lacking = Failure("error", "its vocabulary has no such id")
        return [next(given) if known.issuperset(ids) else lacking for ids in inputs]

    def _ask_mapped(
        self, id_map: IdMap, question: Question, inputs: Sequence[Any], manner: dict[str, Any]
    ) -> list[Any]:
        def mapped(ids: Sequence[int], table: dict[int, int]) -> list[int]:
            return [table.get(index, index) for index in ids]

        if question.op == "decode":
            inputs = [mapped(ids, id_map.to_candidate) for ids in inputs]
        elif question.op == "stream":
            inputs = [tuple(mapped(ids, id_map.to_candidate) for ids in both) for both in inputs]
        answers = self.runner.ask(question.op, inputs, question.options, **manner)
        if question.op == "pair":
            return [
                {**each, "ids": mapped(each["ids"], id_map.to_reference)} if isinstance(each, dict) else each
                for each in answers
            ]
        if question.op in ("encode", "chat"):
            return [mapped(each, id_map.to_reference) if isinstance(each, list) else each for each in answers]
        return answers
