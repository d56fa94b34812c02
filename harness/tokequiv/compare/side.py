"""One source in a comparison: its running engine, its description, and its ids in the reference's terms."""

from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import closing
from copy import copy
from dataclasses import replace
from functools import cached_property
from typing import Any

from tokequiv.adapters.base import EngineSettings, Source
from tokequiv.adapters.fingerprint import is_black_box
from tokequiv.adapters.protocol import SEVERAL_PROCESSES
from tokequiv.adapters.runner import Runner
from tokequiv.adapters.table import describe, engine_class, entry_of
from tokequiv.compare.id_map import IdMap, infer_id_map
from tokequiv.compare.request_log import RequestLog
from tokequiv.compare.specials import Specials
from tokequiv.formats.description import Description, Serving
from tokequiv.formats.vectors import Vectors
from tokequiv.ops.answers import WITHHELD, Failure, NoAnswer, Unsupported, is_fatal, renumbered
from tokequiv.ops.decode import Decode
from tokequiv.ops.history import History
from tokequiv.ops.operation import Op

_NO_SUCH_ID = Failure("error", "its vocabulary has no such id")


def _fill(
    settled: Sequence[Any], inputs: Sequence[Any], ask: Callable[[list[Any]], Sequence[Any]]
) -> list[Any]:
    """The answers that are `settled` beforehand, with `ask`'s in the places that hold None."""
    given = iter(ask([item for item, answer in zip(inputs, settled, strict=True) if answer is None]))
    return [next(given) if answer is None else answer for answer in settled]


class Side:
    def __init__(self, source: Source, settings: EngineSettings, timeout: float) -> None:
        """Starts the engine in the background; `load` waits for it."""
        self.source = source
        self.settings = settings
        self.runner = Runner(source, settings, timeout)
        self.description: Description | None = None
        self.recording: Vectors | None = None
        self.id_map: IdMap | None = None
        self.keeps_its_ids = False
        """It numbers the reference's pieces in another way, and is compared in its own ids even so."""
        self._untranslated: Description | None = None
        self.specials = Specials((), ())
        self.lacking: dict[Op, Unsupported] = {}
        self.log = RequestLog()
        self.refused: dict[str, Failure] = {}
        """The spelling of the reference's file that it refused, where it runs on another one instead."""
        self.kills: Callable[[Op], Callable[[Any], bool] | None] = lambda op: None
        """It gives a test for the inputs that are known to kill the engine, which are then withheld."""
        self.ahead: Callable[[Op, Sequence[Any]], list[Any] | None] | None = None
        """It gives the answers that another process of the engine has worked out, if there are any."""

    @property
    def id(self) -> str:
        return self.source.id

    @property
    def traits(self) -> frozenset[str]:
        return self.runner.traits

    @property
    def literal(self) -> bool:
        return entry_of(self.source.engine).literal

    @property
    def name(self) -> str:
        """What its finding ids are made from: nothing that a path or a command line changes."""
        return (entry_of(self.source.engine).self_named and self.runner.name) or self.source.engine

    @property
    def port(self) -> str:
        """What accept files call it. Version 1 has `name` there, which is "py" for every Python port."""
        return (self.runner.name or self.source.location) if self.source.engine == "py" else self.name

    @property
    def runs_side_by_side(self) -> bool:
        """Two processes of a port may share a file or a socket, so it has to say that it can."""
        return SEVERAL_PROCESSES in self.runner.wants or not (is_black_box(self.source) or self.recording)

    @property
    def is_gguf(self) -> bool:
        return self.description is not None and "tokenizer.ggml.model" in self.description.metadata

    def load(self, reference: Description | None = None) -> None:
        """Raises TokequivError; the description goes first because its messages say more."""
        self.description = describe(self.source, replace(self.settings, reference_description=reference))
        self.recording = engine_class(self.source.engine).recording(self.source)
        self.runner.started.result()
        if self.description and self.literal:
            self.runner.submit(self.runner.state, self.description.serving).result()

    def twin(self) -> "Side":
        """The same side in a new process, which the caller closes."""
        twin = copy(self)
        twin.runner, twin.log = Runner(self.source, self.settings, self.runner.timeout), RequestLog()
        twin.runner.supported, twin.lacking = set(self.runner.supported), dict(self.lacking)
        twin.runner.traits, twin.ahead = self.traits, None
        return twin

    def restart(self) -> None:
        self.runner.submit(self.runner.restart).result()

    @property
    def own_description(self) -> Description:
        """In its own ids. Only for a side that has a file."""
        description = self._untranslated or self.description
        assert description
        return description

    def align_with(self, reference: "Side", *, own_ids: bool = False) -> None:
        if reference.description and self.description:
            id_map = infer_id_map(reference.description, self.description, reference.traits, self.traits)
            self.keeps_its_ids = own_ids and id_map is not None
            if id_map and not own_ids:
                self.id_map, self._untranslated = id_map, self.description
                self.description = id_map.translate(self.description, reference.description)

    def serving(self) -> Serving:
        """Raises NotImplementedError."""
        serving: Serving = self.runner.submit(self.runner.serving).result()
        if not self.id_map:
            return serving
        mapped = self.id_map.to_reference
        return replace(
            serving,
            special_ids={role: mapped.get(index, index) for role, index in serving.special_ids.items()},
            stop_ids=serving.stop_ids and frozenset(renumbered(list(serving.stop_ids), mapped)),
        )

    def has_id(self, index: int) -> bool:
        assert self.description
        pieces = self.description.pieces
        return (
            index in self.id_map.to_candidate if self.id_map else index < len(pieces) and bool(pieces[index])
        )

    def cannot(self, op: Op) -> bool:
        """Whether it is known to answer no input at all under these options."""
        return op in self.lacking and (not op.moot_option or op.flipped(op.moot_option) in self.lacking)

    def submit(self, op: Op, inputs: Sequence[Any], **manner: Any) -> Future[list[Any]]:
        """`manner` is for `Runner.ask`."""
        return self.runner.submit(self._guarded, self.kills(op), op, inputs, manner)

    def play(self, history: History, **manner: Any) -> Future[list[list[Any]]]:
        """The answers to each request in turn, up to the one that kills the engine."""
        kills = {op: self.kills(op) for op in {each.op for each in history}}

        def work() -> list[list[Any]]:
            answers = []
            for op, inputs in history:
                answers.append(self._guarded(kills[op], op, inputs, manner))
                if any(map(is_fatal, answers[-1])):
                    break
            return answers

        return self.runner.submit(work)

    def play_afresh(self, history: History, **manner: Any) -> list[list[Any]]:
        """The same in a process of its own."""
        with closing((twin := self.twin()).runner):
            twin.runner.started.result()
            return twin.play(history, **manner).result()

    def ask(self, op: Op, inputs: Sequence[Any], **manner: Any) -> list[Any]:
        return self.submit(op, inputs, **manner).result()

    def seconds_for(self, op: Op, inputs: Sequence[Any]) -> float | None:
        """In all, for inputs of different lengths, asked one by one. None unless it answers each."""
        seconds, keys = self.runner.seconds, [(op.name, len(item)) for item in inputs]
        for key in keys:
            seconds.pop(key, None)
        self.ask(op, inputs, singly=True)
        return sum(seconds[key] for key in keys) if all(key in seconds for key in keys) else None

    def give_back(self) -> Future[None]:
        """After the requests so far. A text of a million characters leaves some hundred MB."""
        return self.runner.submit(self.runner.give_back)

    def ask_unguarded(self, op: Op, inputs: Sequence[Any], **manner: Any) -> list[Any]:
        """As `ask`, but nothing is withheld."""
        answers: list[Any] = self.runner.submit(self._answer, op, inputs, manner).result()
        return answers

    def _guarded(
        self, kills: Callable[[Any], bool] | None, op: Op, inputs: Sequence[Any], manner: dict[str, Any]
    ) -> list[Any]:
        if not kills:
            return self._answer(op, inputs, manner)
        withheld = [WITHHELD if kills(item) else None for item in inputs]
        return _fill(withheld, inputs, lambda safe: self._answer(op, safe, manner))

    def _answer(self, op: Op, inputs: Sequence[Any], manner: dict[str, Any]) -> list[Any]:
        answers = (self.ahead and self.ahead(op, inputs)) or self._under_its_options(op, inputs, manner)
        if inputs and op.request_key and not self.cannot(op):
            died = Failure in map(type, answers) and any(map(is_fatal, answers))
            self.log.add(op, inputs, singly=manner.get("singly", False), died=died)
        return answers

    def _under_its_options(self, op: Op, inputs: Sequence[Any], manner: dict[str, Any]) -> list[Any]:
        """Where the engine lacks an option, the inputs on which it is moot are asked with it flipped."""
        answers = self._try(op, inputs, manner)
        if op not in self.lacking or not (option := op.moot_option):
            return answers
        settled = [
            None if self.specials.absent_from(op.tokens_in(item)) else self.lacking[op] for item in inputs
        ]
        answers = _fill(settled, inputs, lambda moot: self._try(op.flipped(option), moot, manner))
        return [self.lacking[op]] * len(inputs) if self.cannot(op) else answers

    def _try(self, op: Op, inputs: Sequence[Any], manner: dict[str, Any]) -> list[Any]:
        if op not in self.lacking:
            try:
                if isinstance(op, Decode) and (known := self._ids) is not None:
                    settled = [None if known.issuperset(ids) else _NO_SUCH_ID for ids in inputs]
                    return _fill(settled, inputs, lambda rest: self._in_its_ids(op, rest, manner))
                return self._in_its_ids(op, inputs, manner)
            except NotImplementedError as error:
                asked = " ".join([op.name, *(f"{name}={on}" for name, on in op.options.items())])
                self.lacking[op] = Unsupported(f"{self.id}: {str(error) or f'it lacks {asked}'}")
        return [self.lacking[op]] * len(inputs)

    @cached_property
    def _ids(self) -> frozenset[int] | None:
        """The ids of an engine whose format may hold fewer than the reference's, and that dies of others."""
        if not self.description or "extra-ids" not in self.traits or self.literal:
            return None
        return frozenset(self.id_map.to_candidate if self.id_map else range(len(self.description.pieces)))

    def _in_its_ids(self, op: Op, inputs: Sequence[Any], manner: dict[str, Any]) -> list[Any]:
        if not (id_map := self.id_map):
            return self.runner.ask(op, inputs, **manner)
        own = [op.renumbered_input(item, id_map.to_candidate) for item in inputs]
        return [
            each if isinstance(each, Failure | NoAnswer) else op.renumbered_answer(each, id_map.to_reference)
            for each in self.runner.ask(op, own, **manner)
        ]
