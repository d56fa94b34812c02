"""Further processes of a slow engine, which answer its long inputs ahead of their turn.

Long inputs are most of an engine's time, and do not depend on order. The sweeps do, since they fill the
caches of one process, so they are never shared out. Helpers work from the last input backwards, and the
engine's own process takes whatever they have not begun. Their answers are booked like any other.

A helper hands a text back if it fails on it, since several processes may run out of memory where one does
not, and if short texts get other ids after it, since the engine's own process must then be left so too.
"""

import pickle
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError, Future
from contextlib import closing, suppress
from typing import Any

import psutil

from tokequiv.compare.side import Side
from tokequiv.errors import TokequivError
from tokequiv.inputs.corpora import shipped
from tokequiv.ops.answers import NoAnswer
from tokequiv.ops.encode import Encode
from tokequiv.ops.operation import Op

Series = Sequence[str]
"""Texts that one process encodes in turn, as long as it is quick enough."""
_Reply = Future[tuple[bytes, float] | None]
"""The pickled answer, which takes a tenth of the memory, and its seconds. None if it was not asked."""
_MOST = 3
_MOST_BYTES = 1 << 30
"""For all of them. A container may have far less than its host says is free."""


class Helpers:
    def __init__(
        self, side: Side, series: Sequence[Series], is_in_time: Callable[[list[float]], bool]
    ) -> None:
        """`is_in_time` tells from the seconds of a series so far whether its next text may be sent."""
        self._side = side
        self._is_in_time = is_in_time
        self._lock = threading.Lock()
        self._waiting = list(series)
        self._replies: dict[str, _Reply] = {}
        self._twins: list[Side] = []
        side.ahead = self._take

    def add_one(self) -> None:
        room = min(_MOST_BYTES, psutil.virtual_memory().available // 2)
        count = len(self._twins) + 1
        if len(self._waiting) > 1 and count <= _MOST and count * self._side.runner.resident_bytes() <= room:
            self._twins.append(twin := self._side.twin())
            threading.Thread(target=self._work, args=(twin,), daemon=True).start()

    def close(self) -> None:
        """Their answers so far can still be taken. What they were working on goes to the engine itself."""
        with self._lock:
            self._waiting.clear()
            for reply in self._replies.values():
                if not reply.done():
                    reply.set_result(None)
        for twin in self._twins:
            twin.runner.close()

    def _work(self, twin: Side) -> None:
        # A RuntimeError is that of a runner which `close` has shut down.
        with suppress(TokequivError, OSError, RuntimeError, CancelledError), closing(twin.runner):
            twin.runner.started.result()
            at_first = _short_answers(twin)
            while replies := self._begin_next():
                try:
                    if not self._answer(twin, replies, at_first):
                        return
                finally:
                    for reply in replies.values():
                        self._settle(reply, None)

    def _begin_next(self) -> dict[str, _Reply]:
        with self._lock:
            replies: dict[str, _Reply] = (
                {text: Future() for text in self._waiting.pop()} if self._waiting else {}
            )
            self._replies |= replies
            return replies

    def _answer(self, twin: Side, replies: dict[str, _Reply], at_first: list[Any]) -> bool:
        """Whether it may go on to another series."""
        times: list[float] = []
        for text, reply in replies.items():
            (answer,) = twin.ask(Encode(), [text])
            if isinstance(answer, NoAnswer):
                break
            seconds = twin.runner.seconds[Encode.name, len(text)] if isinstance(answer, list) else None
            if seconds is None or _short_answers(twin) != at_first:
                return False
            self._settle(reply, (pickle.dumps(answer), seconds))
            if not self._is_in_time(times := [*times, seconds]):
                break
        return True

    def _settle(self, reply: _Reply, value: tuple[bytes, float] | None) -> None:
        with self._lock:
            if not reply.done():
                reply.set_result(value)

    def _take(self, op: Op, inputs: Sequence[Any]) -> list[Any] | None:
        """On the engine's own thread. An answer is handed out once, so a second asking is a new one."""
        if op != Encode() or len(inputs) != 1:
            return None
        (text,) = inputs
        with self._lock:
            self._waiting = [each for each in self._waiting if text not in each]
            reply = self._replies.get(text)
        given = reply and reply.result()
        with self._lock:
            self._replies.pop(text, None)
        if not given:
            return None
        self._side.runner.seconds[op.name, len(text)] = given[1]
        return [pickle.loads(given[0])]


def _short_answers(twin: Side) -> list[Any]:
    return twin.ask(Encode(), [entry.text for entry in shipped("hazards")[::20] + shipped("prose")[::40]])
