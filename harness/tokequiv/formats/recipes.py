"""A short spelling for long JSON data that repeats itself: this, so many times, then that.

>>> packed({"text": "a " * 500 + "end"})
{'text': {'recipe': [['a ', 500], ['end', 1]]}}
"""

import json
from collections.abc import Iterator
from itertools import chain
from typing import Any

RECIPE = "recipe"
LONGEST = 1 << 24
"""The characters and list items that the recipes of one witness may make. An audit sends a sixteenth."""
_LONGEST_UNIT = 1024
_LEAST_SAVED = 32
"""A shorter repetition is no longer than its recipe."""


def _repetitions(text: str) -> Iterator[tuple[int, int, int]]:
    """The start, the length of the unit and the count of each part."""
    at = done = 0
    while at < len(text) - _LEAST_SAVED:
        size = text.find(text[at : at + _LEAST_SAVED], at + 1, at + _LONGEST_UNIT + _LEAST_SAVED) - at
        unit, count = text[at : at + max(size, 0)], 1
        while unit and text.startswith(unit, at + count * size):
            count += 1
        if count == 1:
            at += 1
            continue
        if done < at:
            yield done, at - done, 1
        yield at, size, count
        at = done = at + size * count
    if done < len(text):
        yield done, len(text) - done, 1


def packed(data: Any) -> Any:
    """The data, with a recipe in the place of each string or list that repeats itself."""
    if isinstance(data, dict):
        return {key: packed(value) for key, value in data.items()}
    if not isinstance(data, str | list):
        return data
    letters: dict[Any, str] = {}
    keys = (each if isinstance(each, str | int) else (json.dumps(each),) for each in data)
    text = data if isinstance(data, str) else "".join(letters.setdefault(k, chr(len(letters))) for k in keys)
    parts: list[list[Any]] = [
        [data[start : start + size], count] for start, size, count in _repetitions(text)
    ]
    if isinstance(data, list):
        parts = [[list(map(packed, unit)), count] for unit, count in parts]
    if len(parts) > 1 or (parts and parts[0][1] > 1):
        return {RECIPE: parts}
    return parts[0][0] if parts else data


def unpacked(data: Any) -> Any:
    """The inverse of `packed`. Raises ValueError, before it makes anything too long."""
    if _size(data) > LONGEST:
        raise ValueError(f"a recipe may make at most {LONGEST:,} characters or items")
    return _made(data)


def _parts(data: Any) -> list[Any] | None:
    if not isinstance(data, dict) or list(data) != [RECIPE]:
        return None
    parts = data[RECIPE]
    if not (
        isinstance(parts, list)
        and all(isinstance(each, list) and len(each) == 2 for each in parts)
        and {type(unit) for unit, _ in parts} in ({str}, {list})
        and all(type(count) is int and 1 <= count <= LONGEST for _, count in parts)
    ):
        raise ValueError(f'a recipe must be like {{"{RECIPE}": [["a ", 500], ["end", 1]]}}')
    return parts


def _size(data: Any) -> int:
    if parts := _parts(data):
        return sum(_size(unit) * count for unit, count in parts)
    if isinstance(data, dict | list):
        return sum(max(1, _size(each)) for each in (data.values() if isinstance(data, dict) else data))
    return len(data) if isinstance(data, str) else 1


def _made(data: Any) -> Any:
    if parts := _parts(data):
        made = [_made(unit) * count for unit, count in parts]
        return "".join(made) if isinstance(made[0], str) else list(chain.from_iterable(made))
    if isinstance(data, dict):
        return {key: _made(value) for key, value in data.items()}
    return list(map(_made, data)) if isinstance(data, list) else data
