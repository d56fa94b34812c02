"""The latest requests that a side was sent, from which the history of a wrong answer is cut."""

from collections import deque
from collections.abc import Sequence
from typing import Any, NamedTuple

from tokequiv.ops.history import Request
from tokequiv.ops.operation import Op

_MOST_WEIGHT = 6_000_000
"""It holds all the texts of a default audit of gpt2 up to the long ones, in about 15 MB."""
_WEIGHT_OF_AN_INPUT = 28


class _Entry(NamedTuple):
    request: Request
    singly: bool
    died: bool
    weight: int


class RequestLog:
    def __init__(self) -> None:
        self._entries: deque[_Entry] = deque()
        self._weight = 0

    def add(self, op: Op, inputs: Sequence[Any], *, singly: bool, died: bool) -> None:
        weight = sum(map(len, inputs)) + _WEIGHT_OF_AN_INPUT * len(inputs)
        self._entries.append(_Entry(Request(op, inputs), singly, died, weight))
        self._weight += weight
        while self._weight > _MOST_WEIGHT and len(self._entries) > 1:
            self._weight -= self._entries.popleft().weight

    def leading_to(self, op: Op, item: Any, *, death: bool) -> list[Request]:
        """What one process was sent, up to its last request with this input. With `death`, a deadly one."""
        entries = list(self._entries)
        fitting = (
            at for at, each in enumerate(entries) if each.died >= death and each.request.holds(op, item)
        )
        end = max(fitting, default=-1)
        start = max((at + 1 for at in range(end) if entries[at].died), default=0)
        return [
            Request(request.op, inputs)
            for request, singly, _, _ in entries[start : end + 1]
            for inputs in (([each] for each in request.inputs) if singly else [request.inputs])
        ]
