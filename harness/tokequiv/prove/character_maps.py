"""Two lists of steps that rewrite each character by itself are equal if they are on every code point.

The engine is given many characters at once, with a separator between them. If the two answers are equal, and
have no other separators than those, then each character's part of them is equal too.
"""

from collections.abc import Callable, Iterator, Sequence

from tokequiv.formats.description import Step
from tokequiv.prove.alphabet import all_characters, engine
from tokequiv.prove.argument import Clock
from tokequiv.prove.normal_form import replaced_character

_SEPARATOR = "|"
_AT_ONCE = 1024
_Map = Callable[[Sequence[str]], list[str]]


def mapped_differently(ours: Sequence[Step], theirs: Sequence[Step], clock: Clock) -> list[str]:
    """Some characters that the two map differently; none if there is none."""
    maps = [engine().normalizer(each) for each in (ours, theirs)]
    named = list(map(replaced_character, (*ours, *theirs)))
    if (found := _one_by_one(maps, "".join(filter(None, named)))) or all(named):
        return found
    keeps_separator = all(each([_SEPARATOR]) == [_SEPARATOR] for each in maps)
    for block in all_characters():
        clock.check()
        doubted = "".join(_doubted(maps, block)) if keeps_separator else block
        if found := _one_by_one(maps, doubted):
            return found
    return []


def _doubted(maps: Sequence[_Map], block: str) -> Iterator[str]:
    rows = [block[at : at + _AT_ONCE] for at in range(0, len(block), _AT_ONCE)]
    for row, ours, theirs in zip(rows, *(each([*map(_SEPARATOR.join, rows)]) for each in maps), strict=True):
        if ours != theirs or ours.count(_SEPARATOR) != len(row) - 1:
            yield row


def _one_by_one(maps: Sequence[_Map], characters: str) -> list[str]:
    rows = zip(characters, *(each(list(characters)) for each in maps), strict=True)
    return list(dict.fromkeys(char for char, ours, theirs in rows if ours != theirs))
