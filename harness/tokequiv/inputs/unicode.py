"""Current Unicode data. Python's own tables are years behind those of the engines under test."""

from bisect import bisect_right
from collections.abc import Iterable, Sequence
from functools import cache
from operator import itemgetter
from pathlib import Path
from typing import Any

import unicodedata2

from tokequiv.formats.files import read_json

TABLE = Path(__file__).with_name("unicode_table.json")

Version = tuple[int, int]

_FIRST = itemgetter(0)
_NAMELESS = {"Cn": "<unassigned>", "Co": "<private use>", "Cs": "<surrogate>"}


@cache
def _table() -> Any:
    return read_json(TABLE)


def _spell_out(runs: Iterable[Sequence[Any]]) -> str:
    return "".join("".join(map(chr, range(run[0], run[1] + 1))) for run in runs)


@cache
def category_ranges() -> Sequence[tuple[int, int, str]]:
    """Inclusive runs of one general category, in order, over all scalar values."""
    return tuple(map(tuple, _table()["categories"]))


def category(char: str) -> str:
    ranges, code = category_ranges(), ord(char)
    _, last, found = ranges[bisect_right(ranges, code, key=_FIRST) - 1]
    return found if code <= last else "Cs"


def name(char: str) -> str:
    """The character's name, a control's alias, or a label in angle brackets. Never empty."""
    known: str = unicodedata2.name(char, "") or _table()["control_names"].get(str(ord(char)), "")
    return known or _NAMELESS.get(category(char), "<unnamed>")


def normalize(form: str, text: str) -> str:
    normalized: str = unicodedata2.normalize(form, text)
    return normalized


@cache
def in_categories(*categories: str) -> str:
    """Every character of these general categories, in order. "M" stands for Mn, Mc and Me."""
    return _spell_out(run for run in category_ranges() if run[2].startswith(categories))


def assigned() -> str:
    """Every assigned scalar value but those for private use."""
    return in_categories("L", "M", "N", "P", "S", "Z", "Cc", "Cf")


@cache
def decomposable() -> str:
    """Every character with a canonical or compatibility decomposition, but the Hangul syllables."""
    return _spell_out(_table()["decomposable"])


@cache
def emoji_sequences() -> Sequence[str]:
    """Every emoji, with and without its variation selectors; the shortest first."""
    from emoji import EMOJI_DATA

    return tuple(sorted(sorted(EMOJI_DATA), key=len))


@cache
def ages() -> Sequence[tuple[int, int, Version]]:
    """Inclusive runs of the assigned scalar values that one Unicode version added, in order."""
    return tuple((first, last, (major, minor)) for first, last, (major, minor) in _table()["ages"])


def age(char: str) -> Version | None:
    """The Unicode version that added the character; None if it is unassigned."""
    runs, code = ages(), ord(char)
    _, last, version = runs[bisect_right(runs, code, key=_FIRST) - 1]
    return version if code <= last else None
