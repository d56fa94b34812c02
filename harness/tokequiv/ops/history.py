"""A history: the requests that one process is sent, in order. A witness spells them as the protocol does."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from tokequiv.ops.answers import Failure
from tokequiv.ops.operation import Op
from tokequiv.ops.table import ASKED

HISTORY = "history"
"""The key of a witness that holds one."""


class Request(NamedTuple):
    op: Op
    inputs: Sequence[Any]

    def holds(self, op: Op, item: Any) -> bool:
        return self.op == op and item in self.inputs


History = Sequence[Request]


def read_history(data: Any) -> list[Request]:
    """Raises ValueError."""
    try:
        ops = [ASKED[each["op"]].with_options(each) for each in data]
        given = [each[op.request_key] for op, each in zip(ops, data, strict=True)]
        if given and all(isinstance(each, list) and each for each in given):
            return [
                Request(op, list(map(op.from_request, each))) for op, each in zip(ops, given, strict=True)
            ]
    except (KeyError, TypeError):
        pass
    raise ValueError(f'"{HISTORY}" must be a list of requests, such as {{"op": "encode", "texts": ["a"]}}')


def same_answer(one: Any, other: Any) -> bool:
    """Failures are told apart by kind alone, since a message may name an address or a place in a batch."""
    if isinstance(one, Failure) and isinstance(other, Failure):
        return one.kind == other.kind
    return bool(one == other)


def first_change(
    history: History, answers: Sequence[Sequence[Any]], op: Op, item: Any, alone: Any
) -> tuple[int, Any] | None:
    """The first request in which the input has another answer than it has alone, and that answer."""
    for at, (request, given) in enumerate(zip(history, answers, strict=False)):
        if request.holds(op, item):
            of_all = [each for each in given if isinstance(each, Failure) and each.batch]
            own = [each for asked, each in zip(request.inputs, given, strict=True) if asked == item]
            for answer in of_all or own:
                if not same_answer(answer, alone):
                    return at, answer
    return None


class ChangedAnswer(NamedTuple):
    request: int
    answer: Any
    alone: Any


def change_in(
    history: History, op: Op, item: Any, play_afresh: Callable[[History], Sequence[Sequence[Any]]]
) -> ChangedAnswer | None:
    """Plays the input alone and then the history, each in a new process."""
    ((alone,),) = play_afresh([Request(op, [item])])
    found = first_change(history, play_afresh(history), op, item, alone)
    return ChangedAnswer(*found, alone) if found else None
