"""The units in which ports count a position in a text, and a text of a given length."""

from collections.abc import Callable, Mapping
from typing import Any, TypeVar

_Unit = TypeVar("_Unit", str, tuple[Any, ...])
UNITS: Mapping[str, Callable[[str], int]] = {
    "characters": len,
    "bytes": lambda text: len(text.encode()),
    "UTF-16 units": lambda text: len(text.encode("utf-16-le")) // 2,
}


def cycled(unit: _Unit, length: int) -> _Unit:
    """A text or ids, repeated and cut to this length: "ab" and 5 give "ababa"."""
    return (unit * (length // len(unit) + 1))[:length]
