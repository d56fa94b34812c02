"""The process in which one engine runs, so that its crash is a finding and not the end of the audit."""

import gc
import logging
import os
import pickle
import sys
from collections.abc import Callable, Sequence
from typing import IO, Any

from tokequiv.adapters.base import Engine, EngineDiedError
from tokequiv.adapters.drivers.serve import private_pipes
from tokequiv.adapters.memory import give_back
from tokequiv.adapters.table import open_engine
from tokequiv.errors import TokequivError
from tokequiv.ops.answers import Failure
from tokequiv.ops.operation import Op


def answer(engine: Engine, op: Op, inputs: Sequence[Any], supported: bool = False) -> list[Any]:
    """The engine's answers, with an exception traced to the inputs that raise it, or else to the batch.

    An operation that has worked once is `supported`, and the engine fails if it then declines it.
    """
    answers = _by_halves(engine, op, inputs, supported)
    sound = [at for at, each in enumerate(answers) if not isinstance(each, Failure)]
    if 1 < len(sound) < len(inputs):  # a refused input may have hidden a failure of the batch
        for at, again in zip(sound, _by_halves(engine, op, [inputs[at] for at in sound], True), strict=True):
            if isinstance(again, Failure):
                answers[at] = again
    return answers


def _by_halves(engine: Engine, op: Op, inputs: Sequence[Any], supported: bool) -> list[Any]:
    try:
        return engine.answer(op, inputs)
    except (TokequivError, EngineDiedError, KeyboardInterrupt):
        raise
    except NotImplementedError as error:
        if not supported and list(inputs) == [op.plainest]:
            raise
        if not supported:
            _by_halves(engine, op, [op.plainest], False)  # raises where the engine does lack the operation
        message = f"It answers other inputs with these options, but calls this unsupported: {error}"
        supported = True
    except BaseException as error:  # a Rust panic is no Exception
        message = f"{type(error).__name__}: {error}"
    if len(inputs) == 1:
        return [Failure("error", message)]
    half = len(inputs) // 2
    answers = [
        each for part in (inputs[:half], inputs[half:]) for each in _by_halves(engine, op, part, supported)
    ]
    if not any(
        isinstance(each, Failure) and (each.batch or _gist(each.message) == _gist(message))
        for each in answers
    ):
        answers[0] = Failure("error", message, batch=len(inputs))
    return answers


def _gist(message: str) -> str:
    """The type of the exception, since the rest of a message may name the input's place in its batch."""
    return message.partition(":")[0]


def _die_with_parent(lifeline: int) -> None:
    """Fork a guard that kills this session once the audit is gone, however it ended.

    A thread would not do: native code that hangs may hold the GIL.
    """
    if os.fork() == 0:
        os.closerange(0, 3)
        os.read(lifeline, 1)
        from tokequiv.adapters.family import kill_session  # only now, to keep the start short

        kill_session(os.getsid(0))
    os.close(lifeline)


class _Channel(logging.Handler):
    def __init__(self, pipe: IO[bytes]) -> None:
        super().__init__()
        self.pipe = pipe

    def send(self, tag: str, value: object) -> None:
        self.pipe.write(pickle.dumps((tag, value), pickle.HIGHEST_PROTOCOL))
        self.pipe.flush()

    def emit(self, record: logging.LogRecord) -> None:
        self.send("progress", record.getMessage())

    def reply(self, work: Callable[..., object], *arguments: object) -> None:
        try:
            self.send("value", work(*arguments))
        except (NotImplementedError, TokequivError, EngineDiedError) as error:
            self.send("raised", error)
        except Exception as error:
            self.send("raised", TokequivError(f"{type(error).__name__}: {error}"))


class _Server:
    engine: Engine

    def open(self, source: Any, settings: Any) -> dict[str, Any]:
        gc.disable()
        self.engine = open_engine(source, settings)
        gc.freeze()  # or every collection walks the vocabulary
        gc.enable()
        give_back()
        return {key: getattr(self.engine, key) for key in ("version", "name", "traits", "wants", "notes")}

    def answer(self, op: Op, inputs: Sequence[Any], supported: bool) -> list[Any]:
        return answer(self.engine, op, inputs, supported)

    def state(self, serving: Any) -> None:
        self.engine.stated = serving

    def give_back(self) -> None:
        give_back()

    def serving(self) -> Any:
        return self.engine.serving()

    def close(self) -> None:
        self.engine.close()


def main() -> None:
    if len(sys.argv) > 1:
        _die_with_parent(int(sys.argv[1]))
    requests, replies = private_pipes()
    channel = _Channel(replies)
    logger = logging.getLogger("tokequiv")
    logger.addHandler(channel)
    logger.setLevel(logging.INFO)
    gc.set_threshold(50_000)
    server = _Server()
    while requests.peek(1):
        method, *arguments = pickle.load(requests)
        channel.reply(getattr(server, method), *arguments)


if __name__ == "__main__":
    main()
