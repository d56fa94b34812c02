"""What can stand in the place of an answer, and the forms that real answers have."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from tokequiv.formats.limits import MAX_TOKENS

Ids = tuple[int, ...]
_LARGEST_ID = 1 << 63
"""An id out of the vocabulary is a wrong answer; only one that fits no machine word is a malformed reply."""


@dataclass(frozen=True)
class Failure:
    """The engine refused the input, died of it, or never answered."""

    kind: Literal["error", "crash", "hang"]
    message: str
    batch: int = 0
    """The size of the batch that failed, where none of its inputs fails alone."""


@dataclass(frozen=True)
class NoAnswer:
    """Nothing was compared on this input."""

    why: str


class Unsupported(NoAnswer):
    """The engine has no means to answer."""


class NotRun(NoAnswer):
    """The engine was not asked."""


AFTER_A_DEATH = NotRun("inputs after a crash or hang were not run")
WITHHELD = NotRun("inputs that would kill the engine were compared without the part that does")


def is_fatal(answer: object) -> bool:
    return isinstance(answer, Failure) and answer.kind != "error"


def are_ids(value: Any) -> bool:
    if not isinstance(value, list) or not {int}.issuperset(map(type, value)):
        return False
    return not value or (min(value) >= -_LARGEST_ID and max(value) < _LARGEST_ID)


def are_texts(value: Any) -> bool:
    return isinstance(value, list) and {str}.issuperset(map(type, value))


def checked_ids(value: Any, name: str) -> Ids:
    """The ids of a witness. Raises ValueError."""
    if not isinstance(value, list) or not all(type(i) is int and 0 <= i < MAX_TOKENS for i in value):
        raise ValueError(f'"{name}" must be a list of ids')
    return tuple(value)


def renumbered(ids: Sequence[int], table: Mapping[int, int]) -> list[int]:
    return [table.get(index, index) for index in ids]


def shared_start(first: Sequence[Any], second: Sequence[Any]) -> int:
    """The length of the start that two sequences have in common."""
    shared = min(len(first), len(second))
    return next((i for i in range(shared) if first[i] != second[i]), shared)


def parting(expected: Any, actual: Any) -> tuple[Any, Any]:
    """What is left of two sequences without their common start and end: "abc", "axc" gives "b", "x"."""
    shared, start = min(len(expected), len(actual)), shared_start(expected, actual)
    end = next((i for i in range(shared - start) if expected[-1 - i] != actual[-1 - i]), shared - start)
    return expected[start : len(expected) - end], actual[start : len(actual) - end]
