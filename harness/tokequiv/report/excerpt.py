"""Texts and answers of any length, cut down to what shows the difference."""

import json
import re
from collections.abc import Callable, Sequence
from itertools import groupby
from typing import Any

from tokequiv.report.escape import defused, visible

_TEXT_RUN = re.compile(r"(.{1,4}?)\1{11,}+", re.DOTALL)
_SHORTEST_RUN = 6
_CHARACTERS = 120
_ITEMS = 18

Run = tuple[Any, int]


def first_difference(one: Any, other: Any) -> int:
    """The index at which two texts or lists part; 0 for anything else."""
    if not all(isinstance(each, str | list | tuple) for each in (one, other)):
        return 0
    pairs = enumerate(zip(one, other, strict=False))
    return next((index for index, (a, b) in pairs if a != b), min(len(one), len(other)))


def window(size: int, focus: int, width: int) -> tuple[int, int]:
    """The bounds of `width` items with the focus a third of the way in."""
    start = max(0, min(focus - width // 3, size - width))
    return start, min(size, start + width)


def runs_around(
    runs: Sequence[Run], focus: int, width: int, size: Callable[[Any], int]
) -> tuple[int, Sequence[Run], int]:
    """The runs around the focus, between the counts of what is left out."""
    starts = [0]
    for unit, count in runs:
        starts.append(starts[-1] + size(unit) * count)
    start, end = window(len(runs), sum(each <= focus for each in starts) - 1, width)
    return starts[start], runs[start:end], starts[-1] - starts[end]


def text_runs(text: str) -> list[Run]:
    """(unit, count) for each long repetition, and (character, 1) for the rest."""
    runs: list[Run] = []
    end = 0
    for found in _TEXT_RUN.finditer(text):
        runs += [(char, 1) for char in text[end : found.start()]]
        runs.append((found[1], len(found[0]) // len(found[1])))
        end = found.end()
    return runs + [(char, 1) for char in text[end:]]


def _literal(text: str) -> str:
    """The whole text as a Python string literal."""
    if "'" in text and '"' not in text:
        return f'"{visible(text)}"'
    return "'" + visible(text).replace("'", "\\'") + "'"


def spelled_runs(runs: Sequence[Run], spell: Callable[[str], str], repeated: str) -> str:
    """A sum of literals; `repeated` is the format of a literal and its count."""
    parts: list[str] = []
    for single, group in groupby(runs, key=lambda run: run[1] == 1):
        if single:
            parts.append(spell("".join(char for char, _ in group)))
        else:
            parts += [repeated.format(spell(unit), count) for unit, count in group]
    return " + ".join(parts) or spell("")


def quoted(text: str, focus: int = 0, width: int = _CHARACTERS) -> str:
    """'ab' + 'c' x 30000, around the character at `focus`."""
    before, runs, after = runs_around(text_runs(text), focus, width, len)
    shown = spelled_runs(runs, _literal, "{} x {}")
    return f"{f'({before:,} characters) ... ' if before else ''}{shown}" + (
        f" ... ({after:,} characters)" if after else ""
    )


def listed(items: Sequence[Any], focus: int = 0) -> str:
    """[1, 7 x 500, 2], around the item at `focus`."""
    runs: list[Run] = []
    for item, group in groupby(items):
        count = sum(1 for _ in group)
        runs += [(item, count)] if count >= _SHORTEST_RUN else [(item, 1)] * count
    before, shown, after = runs_around(runs, focus, _ITEMS, lambda _: 1)
    parts = [value(item) + (f" x {count}" if count > 1 else "") for item, count in shown]
    ends = [[f"... {count:,} more ..."] if count else [] for count in (before, after)]
    return f"[{', '.join([*ends[0], *parts, *ends[1]])}]"


def value(answer: Any, other: Any = None) -> str:
    """Any input or answer on one line, around where it parts from `other`."""
    focus = first_difference(answer, other)
    if isinstance(answer, str):
        return quoted(answer, focus)
    if isinstance(answer, list | tuple):
        return listed(answer, focus)
    if isinstance(answer, dict):
        others = other if isinstance(other, dict) else {}
        parts = [f"{visible(str(key))}: {value(each, others.get(key))}" for key, each in answer.items()]
        return "{" + ", ".join(parts) + "}"
    return "none" if answer is None else str(answer).lower()


def times(readings: Sequence[Sequence[float]]) -> str:
    return ", ".join(f"{seconds:.3g} s for {length:,}" for length, seconds in readings)


def ascii_json(data: Any, indent: int | None = None) -> str:
    """JSON that holds any string, lone surrogates too, and is safe to print in a CI log."""
    return defused(json.dumps(data, indent=indent), "\\u005b").replace("\x7f", "\\u007f")


def counted(count: int, noun: str, plural: str = "") -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def percent(part: float, whole: float = 1) -> str:
    """Never 0% for something, nor 100% for less than all."""
    if not whole or part in (0, whole):
        return "100%" if part else "0%"
    share = 100 * part / whole
    return "<0.1%" if share < 0.1 else ">99.9%" if 99.9 < share < 100 else f"{share:.1f}%"
