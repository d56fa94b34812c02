"""Finds the shortest history after which an input has another answer than as a process's first request.

Every trial needs a new process, so there are few. A history is a list of events, each an input with the
number of its request. Bisection finds the latest start from which the answer still changes; the event there
is kept, and the search goes on among the later ones. One culprit among 100,000 takes about 20 trials.
"""

import time
from collections.abc import Sequence
from itertools import groupby
from typing import Any, NamedTuple

from tokequiv.compare.side import Side
from tokequiv.ops.answers import NoAnswer, shared_start
from tokequiv.ops.history import History, Request, first_change, same_answer
from tokequiv.ops.operation import Op

_MOST_TRIALS = 60
_SECONDS = 60
"""As for a crash, since the time of a restart varies a hundredfold between engines."""
_REPEATS = 300
"""An answer that changes at random, or with a count, shows when its input is only asked again and again."""
_MOST_ALIKE = 8


class _Event(NamedTuple):
    request: int
    op: Op
    input: Any


class Found(NamedTuple):
    history: list[Request]
    input: Any
    alone: Any
    changed: Any
    """The input's answer as a first request, and in the history."""


def _events(history: History) -> list[_Event]:
    return [_Event(at, op, item) for at, (op, inputs) in enumerate(history) for item in inputs]


def _requests(events: Sequence[_Event]) -> list[Request]:
    groups = groupby(events, lambda each: (each.request, each.op))
    return [Request(op, [each.input for each in group]) for (_, op), group in groups]


def _likeness(one: Any, other: Any) -> int:
    if type(one) is not type(other) or not isinstance(one, str | tuple):
        return 0
    return shared_start(one[:5000], other) + shared_start(one[:-5000:-1], other[:-5000:-1])


class HistorySearch:
    def __init__(self, side: Side, op: Op, item: Any, *, timeout: float | None) -> None:
        self._side, self._op, self._item, self._timeout = side, op, item, timeout
        self._trials = 0
        self._deadline = time.monotonic() + _SECONDS
        self._alone: dict[str, Any] = {}
        self._best: Found | None = None

    def find(self, log: History) -> Found | None:
        """`log` is what the side was sent, up to a request with the input. None if nothing replays."""
        op, item = self._op, self._item
        own = {at for at, each in enumerate(log) if each.holds(op, item)}
        near = [each for at, each in enumerate(log) if at in own or at + 1 in own]
        for history in (near, log, [Request(op, [item])] * _REPEATS):
            if history and self._shows(_events(history), item):
                self._shrink()
                break
        return self._best if self._best and self._replays(self._best) else None

    def _play(self, history: History) -> list[list[Any]]:
        self._trials += 1
        return self._side.play_afresh(history, timeout=self._timeout)

    def _answer_alone(self, item: Any) -> Any:
        return self._play([Request(self._op, [item])])[0][0]

    def _shows(self, events: Sequence[_Event], item: Any) -> bool:
        """If it does, the history up to that request is the best one so far."""
        history = _requests(events)
        spent = self._trials >= _MOST_TRIALS or time.monotonic() > self._deadline
        if (
            (spent and self._best)
            or len(events) < 2
            or not any(each.holds(self._op, item) for each in history)
        ):
            return False
        if repr(item) not in self._alone:
            self._alone[repr(item)] = self._answer_alone(item)
        alone = self._alone[repr(item)]
        found = first_change(history, self._play(history), self._op, item, alone)
        if found is None or isinstance(found[1], NoAnswer):
            return False
        self._best = Found(history[: found[0] + 1], item, alone, found[1])
        return True

    def _replays(self, found: Found) -> bool:
        """An engine that answers at random can pass one trial by chance."""
        again = first_change(found.history, self._play(found.history), self._op, found.input, found.alone)
        return bool(again) and same_answer(self._answer_alone(found.input), found.alone)

    def _shrink(self) -> None:
        self._keep_the_alike()
        self._make_plain()
        kept = 0
        while kept < len(self._others()[1]) and self._drop_after(kept) and kept < _MOST_ALIKE:
            kept += 1
        self._part()

    def _part(self) -> None:
        """A batch is to blame only if its inputs do not show it one request at a time."""
        assert self._best
        if len(events := _events(self._best.history)) > len(self._best.history):
            self._shows([each._replace(request=at) for at, each in enumerate(events)], self._best.input)

    def _others(self) -> tuple[_Event, list[tuple[int, _Event]], list[_Event]]:
        """The last event with the input, the others with their places, and all of them."""
        assert self._best
        events, target = _events(self._best.history), (self._op, self._best.input)
        last = max(at for at, each in enumerate(events) if each[1:] == target)
        return events[last], [(at, each) for at, each in enumerate(events) if at != last], events

    def _without(self, places: set[int]) -> bool:
        assert self._best
        kept = [each for at, each in enumerate(_events(self._best.history)) if at not in places]
        return self._shows(kept, self._best.input)

    def _keep_the_alike(self) -> None:
        """A cache is misled by an input like this one, and a buffer by the one just before."""
        target, others, _ = self._others()
        if len(others) > _MOST_ALIKE:
            firsts = {(each.op, repr(each.input)): (at, each) for at, each in reversed(others)}.values()
            alike = sorted(firsts, key=lambda row: -_likeness(row[1].input, target.input))[:_MOST_ALIKE]
            self._without({at for at, _ in others[:-2]} - {at for at, _ in alike})

    def _make_plain(self) -> None:
        """Where only the number of inputs matters, they can all be the plainest."""
        events = self._others()[2]
        self._shows([each._replace(input=each.op.plainest) for each in events], self._op.plainest)

    def _drop_after(self, kept: int) -> bool:
        """Drops as many as can go of the events that follow the first `kept`. False once none is left."""

        def drop(count: int) -> bool:
            return self._without({at for at, _ in self._others()[1][kept : kept + count]})

        too_many = len(self._others()[1]) - kept
        if drop(too_many):
            return False
        if too_many == 1 or not drop(1):
            return True
        too_many -= 1
        while too_many > 1:
            half = too_many // 2
            too_many = too_many - half if drop(half) else half
        return True
