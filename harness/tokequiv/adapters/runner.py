"""An engine that survives its own crashes: they are traced to an input, and it is started again."""

import contextlib
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from typing import Any

from tokequiv.adapters.base import EngineDiedError, EngineSettings, Source
from tokequiv.adapters.kept_answers import KeptAnswers
from tokequiv.adapters.process import EngineHungError, WorkerProcess
from tokequiv.errors import TokequivError
from tokequiv.formats.description import Serving
from tokequiv.ops.answers import AFTER_A_DEATH, Failure, NoAnswer, is_fatal
from tokequiv.ops.operation import Op

_CHUNK_WEIGHT = 96_000
"""About this many bytes go in one request: enough to hide its cost, and few enough to trace a crash in."""
_WEIGHT_OF_A_CALL = 28  # an engine spends as long on a call as on this many bytes
_LOAD_TIMEOUTS = 6
"""Loading may take this many times as long as one input, or more where --timeout is short."""
_NO_MERE_SLOWNESS = 4
"""A batch that timed out has hung if the engine can do the same work this many times as fast."""
_LEAST_TO_LOAD = 60.0
_MOST_TO_IDLE = 30.0
"""A program that neither answers nor works for so long is not loading, unless --timeout is longer still."""


def weight(item: Any) -> int:
    return len(item) + _WEIGHT_OF_A_CALL


class Runner:
    """All calls but `submit` and `close` belong on the runner's own thread, through `submit`."""

    loaded = False
    version = ""
    name = ""
    traits: frozenset[str] = frozenset()
    wants: frozenset[str] = frozenset()
    notes: tuple[str, ...] = ()
    seconds_to_load = 0.0

    def __init__(self, source: Source, settings: EngineSettings, timeout: float) -> None:
        self.source = source
        self.timeout = timeout
        self._settings = settings
        self._thread = ThreadPoolExecutor(1, f"tokequiv-{source.id}")
        self._worker: WorkerProcess | None = None
        self._chunk_weight = _CHUNK_WEIGHT
        self.supported: set[Op] = set()
        """It has answered these, so to decline one of them is a failure."""
        self.seconds: dict[tuple[str, int], float] = {}
        """The time of the last request that held one input alone, by operation and length."""
        self._took = 0.0
        self._closed = False
        self._stopping = threading.Lock()
        self.started = self.submit(self._start)

    @property
    def hasty_timeout(self) -> float:
        """The timeout for small inputs once a hang is known, since shrinking it repeats it many times."""
        return min(self.timeout, max(1.0, self.timeout / 10))

    def resident_bytes(self) -> int:
        """Safe from any thread."""
        return worker.resident_bytes() if (worker := self._worker) else 0

    def submit(self, work: Callable[..., Any], *arguments: Any) -> Future[Any]:
        return self._thread.submit(work, *arguments)

    def _start(self) -> WorkerProcess:
        self._worker = worker = WorkerProcess()
        began, patience = time.monotonic(), self.timeout * _LOAD_TIMEOUTS
        idle, busy = max(self.timeout, min(patience, _MOST_TO_IDLE)), max(patience, _LEAST_TO_LOAD)
        try:
            if self._closed:  # only now, so that `close` either sees the worker or is seen here
                raise TokequivError(f"{self.source.spec}: the audit has ended.")
            hello = worker.call(idle, "open", self.source, self._settings, while_busy=busy)
        except BaseException as error:
            self._stop()
            if isinstance(error, EngineHungError):
                raise TokequivError(
                    f"{self.source.spec}: it said nothing for {time.monotonic() - began:.0f} s. "
                    "Once started, a program must answer `hello` and flush its output; "
                    "if it only loads slowly, raise --timeout."
                ) from None
            if isinstance(error, EngineDiedError | NotImplementedError):
                raise TokequivError(
                    f"{self.source.spec}: the engine failed while loading ({error}). "
                    "Check the file, or try another build of the engine."
                ) from None
            raise
        self.loaded = True
        self.version, self.name, self.traits = hello["version"], hello["name"], frozenset(hello["traits"])
        self.wants, self.notes = frozenset(hello["wants"]), tuple(hello["notes"])
        self.seconds_to_load = time.monotonic() - began
        return worker

    def restart(self) -> None:
        """The next request goes to a new process."""
        self._stop()

    def _stop(self) -> None:
        with self._stopping:  # `close` may be called on two threads
            worker, self._worker = self._worker, None
        if worker:
            worker.stop()

    def _call(self, timeout: float, *request: object) -> Any:
        """The reply, or the Failure that took its place."""
        worker = self._worker or self._start()
        try:
            began = time.perf_counter()
            reply = worker.call(timeout, *request)
            self._took = time.perf_counter() - began
            return reply
        except EngineHungError:
            failure = Failure("hang", f"no answer within {timeout:g} s")
        except EngineDiedError as error:
            failure = Failure("crash", str(error))
        self._stop()
        return failure

    def state(self, serving: Serving) -> None:
        """Spares the running engine a second reading of its files."""
        self._call(self.timeout, "state", serving)

    def give_back(self) -> None:
        if self._worker:
            self._call(self.timeout, "give_back")

    def serving(self) -> Serving:
        reply = self._call(self.timeout, "serving")
        if isinstance(reply, Failure):
            raise TokequivError(f"{self.source.spec}: asked for its special tokens: {reply.message}")
        serving: Serving = reply
        return serving

    def ask(
        self,
        op: Op,
        inputs: Sequence[Any],
        *,
        singly: bool = False,
        timeout: float | None = None,
        kept: KeptAnswers | None = None,
    ) -> list[Any]:
        """An answer for each input. Those after a crash or hang are not run, since a restart is dear.

        Raises NotImplementedError where the engine lacks the operation, or one of its options.
        """
        timeout = timeout or self.timeout
        answers: list[Any] = []
        for chunk in self._chunks(inputs, singly):
            reply = self._reply(op, chunk, timeout, kept)
            self.supported.add(op)
            if not isinstance(reply, Failure):
                if len(chunk) == 1 and not isinstance(reply[0], Failure | NoAnswer):
                    self.seconds[op.name, len(chunk[0])] = self._took
                answers += reply
                continue
            traced = [reply] if len(chunk) == 1 else self._trace(op, chunk, reply, timeout)
            answers += traced
            if any(map(is_fatal, traced)):
                return answers + [AFTER_A_DEATH] * (len(inputs) - len(answers))
        return answers

    def _reply(self, op: Op, chunk: Sequence[Any], timeout: float, kept: KeptAnswers | None) -> Any:
        name = kept and kept.name_of(op, chunk)
        if kept and name and (recalled := kept.recall(name)) and recalled[1] < timeout:
            reply, self._took = recalled
            return reply
        reply = self._call(timeout, "answer", op, chunk, op in self.supported)
        if kept and name and not isinstance(reply, Failure):
            kept.keep(name, reply, self._took)
        return reply

    def _trace(self, op: Op, chunk: Sequence[Any], death: Failure, timeout: float) -> list[Any]:
        """Sends the inputs of a batch that killed the engine again, one at a time."""
        self._start()
        began = time.monotonic()
        answers = self.ask(op, chunk, singly=True, timeout=timeout)
        if not any(map(is_fatal, answers)):
            self._chunk_weight //= 4
            if death.kind == "crash" or not self._is_slow(op, chunk, time.monotonic() - began, timeout):
                answers[0] = replace(death, batch=len(chunk))
        return answers

    def _is_slow(self, op: Op, chunk: Sequence[Any], seconds_singly: float, timeout: float) -> bool:
        """Whether a batch that timed out is only slow: given ample time, it is answered, and not quickly."""
        if (ample := seconds_singly * _NO_MERE_SLOWNESS) < timeout:
            return False
        began = time.monotonic()
        answered = not isinstance(self._call(ample, "answer", op, chunk, True), Failure)
        return answered and (time.monotonic() - began) * _NO_MERE_SLOWNESS >= timeout

    def _chunks(self, inputs: Sequence[Any], singly: bool) -> Iterator[Sequence[Any]]:
        start = total = 0
        for end, item in enumerate(inputs, 1):
            total += weight(item)
            if singly or total >= self._chunk_weight or end == len(inputs):
                yield inputs[start:end]
                start, total = end, 0

    def close(self, *, gently: bool = False) -> None:
        """`gently` lets an idle engine shut down by itself first."""
        if gently and self._worker:
            with contextlib.suppress(Exception):
                self.submit(self._worker.call, 2, "close").result(3)
        self._closed = True
        if worker := self._worker:
            worker.kill()
        self._thread.shutdown(cancel_futures=True)
        self._stop()
