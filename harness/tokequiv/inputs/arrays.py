"""Steps on whole arrays that the searches for rivals share."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


def code_points(text: str) -> Array:
    return np.frombuffer(text.encode("utf-32-le", "surrogatepass"), "<i4").copy()


def spans(starts: Array, counts: Array) -> tuple[Array, Array]:
    """The ranges `start .. start + count` end to end: which range each number is of, and the numbers."""
    which = np.repeat(np.arange(len(counts)), counts)
    return which, np.arange(len(which)) + (starts - np.cumsum(counts) + counts)[which]


def places(groups: Array) -> Array:
    """For sorted values, how many equal ones come before each."""
    at = np.arange(len(groups))
    counts: Array = at - np.maximum.accumulate(at * (np.diff(groups, prepend=-1) != 0))
    return counts


def paired(high: Array, low: Array) -> Array:
    """One number that sorts as the two do."""
    keys: Array = (high.astype(np.int64) << 32) + low
    return keys


def rows(*columns: Array) -> Iterator[tuple[Any, ...]]:
    """Python numbers, made one row at a time."""
    return zip(*(column.data for column in columns), strict=True)


class Table:
    """Maps keys to numbers, and other keys to `absent`. Of equal keys, the last counts."""

    def __init__(self, keys: Array, values: Array, absent: int) -> None:
        order = np.argsort(keys, kind="stable")
        self._keys, self._values = np.append(np.iinfo(np.int64).min, keys[order]), np.append(0, values[order])
        self._absent = absent

    def __getitem__(self, keys: Array) -> Array:
        order = np.argsort(keys)  # searching in order stays in the processor's cache
        at = np.empty_like(order)
        at[order] = np.searchsorted(self._keys, keys[order], "right") - 1
        return np.where(self._keys[at] == keys, self._values[at], self._absent)
