"""How one rendering differs from another, as counts of characters, which need no alignment."""

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from difflib import SequenceMatcher
from math import gcd

from tokequiv.ops.answers import parting

_LEAST_STATES = 16
_CHARACTERS_TO_COUNT = 12_000
"""The search tries fewer sums of known edits the larger the edit is, since each costs more."""
_QUOTED = 60
_MOST_WORDS_TO_ALIGN = 300


@dataclass(frozen=True)
class Edit:
    lost: str = ""
    gained: str = ""
    """Both hold their characters in sorted order."""
    reordered: bool = False

    @property
    def size(self) -> int:
        return len(self.lost) + len(self.gained) + self.reordered

    def repeated(self) -> tuple["Edit", int]:
        """The smallest edit that this one is a multiple of, and that multiple."""
        times = gcd(*Counter(self.lost).values(), *Counter(self.gained).values()) or 1
        return Edit(self.lost[::times], self.gained[::times], self.reordered), times

    def less(self, other: "Edit") -> "Edit":
        return _edit(
            self.lost + other.gained, self.gained + other.lost, self.reordered and not other.reordered
        )


def _edit(ours: str, theirs: str, reordered: bool) -> Edit:
    counts = Counter(ours)
    counts.subtract(Counter(theirs))
    return Edit("".join(sorted((+counts).elements())), "".join(sorted((-counts).elements())), reordered)


def edit_between(ours: str, theirs: str) -> Edit:
    words = [re.findall(r"\w\w+", text) for text in (ours, theirs)]
    counts = list(map(Counter, words))
    kept = [[word for word in each if counts[0][word] == counts[1][word]] for each in words]
    edit = _edit(ours, theirs, kept[0] != kept[1])
    return edit if edit.size else Edit(reordered=ours != theirs)


def take_known(edit: Edit, known: Mapping[str, tuple[Edit, int]]) -> tuple[Edit, set[str]]:
    """The least that is left without the known edits, each up to so many times, and which were used."""
    reached: dict[Edit, tuple[str, ...]] = {edit: ()}
    pending = [edit]
    most_states = max(_LEAST_STATES, _CHARACTERS_TO_COUNT // (edit.size + 40))
    while pending and Edit() not in reached and len(reached) < most_states:
        current = pending.pop()
        for name, (step, most) in known.items():
            if reached[current].count(name) >= most or step.size >= 2 * current.size:
                continue
            rest = current.less(step)
            if rest.size < current.size and rest not in reached:
                reached[rest] = (*reached[current], name)
                pending.append(rest)
    least = min(reached, key=lambda each: each.size)
    return least, set(reached[least])


def in_words(ours: str, theirs: str, edit: Edit) -> str:
    """What the candidate does. `edit` is the part of the difference that is to be told."""
    if not edit.lost and not edit.gained:
        return "writes the same text in another order"

    def unfitness(hunk: tuple[str, str]) -> tuple[bool, bool, int]:
        left = edit.less(_edit(*hunk, False)).size
        return left >= edit.size, max(map(len, hunk)) > _QUOTED, left

    lost, gained = min(_hunks(ours, theirs), key=unfitness)
    lost, gained = (each[:_QUOTED] + "..." * bool(each[_QUOTED:]) for each in (lost, gained))
    if lost and gained:
        return f"writes {gained!r} in place of {lost!r}"
    return f"leaves out {lost!r}" if lost else f"adds {gained!r}"


def _hunks(ours: str, theirs: str) -> list[tuple[str, str]]:
    words = parting(*(re.findall(r"<[^<>\s]+>|\\?\w+|.", text, re.DOTALL) for text in (ours, theirs)))
    hunks = [("".join(words[0]), "".join(words[1]))]
    if max(map(len, words)) <= _MOST_WORDS_TO_ALIGN:
        steps = SequenceMatcher(None, *words, autojunk=False).get_opcodes()
        hunks[:0] = [
            ("".join(words[0][a:b]), "".join(words[1][c:d])) for step, a, b, c, d in steps if step != "equal"
        ]
    return hunks
