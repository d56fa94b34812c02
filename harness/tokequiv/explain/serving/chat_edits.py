"""How one rendering differs from another, as counts of characters, which need no alignment."""

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

from tokequiv.compare.question import parting

_MOST_STATES = 500
_QUOTED = 60


@dataclass(frozen=True)
class Edit:
    lost: str = ""
    gained: str = ""
    """Both hold their characters in sorted order."""
    reordered: bool = False

    @property
    def size(self) -> int:
        return len(self.lost) + len(self.gained) + self.reordered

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
    while pending and Edit() not in reached and len(reached) < _MOST_STATES:
        current = pending.pop()
        for name, (step, most) in known.items():
            rest = current.less(step)
            if rest.size < current.size and rest not in reached and reached[current].count(name) < most:
                reached[rest] = (*reached[current], name)
                pending.append(rest)
    least = min(reached, key=lambda each: each.size)
    return least, set(reached[least])


def in_words(ours: str, theirs: str, edit: Edit) -> str:
    """What the candidate does. `edit` is the part of the difference that is to be told."""
    if not edit.lost and not edit.gained:
        return "writes the same text in another order"
    words = [re.findall(r"<[^<>\s]+>|\w+|.", text, re.DOTALL) for text in (ours, theirs)]
    lost, gained = map("".join, parting(*words))
    if _edit(lost, gained, edit.reordered) != edit or max(len(lost), len(gained)) > _QUOTED:
        if max(len(edit.lost), len(edit.gained)) > 2:
            return "writes another text"
        lost, gained = edit.lost, edit.gained
    if lost and gained:
        return f"writes {gained!r} in place of {lost!r}"
    return f"leaves out {lost!r}" if lost else f"adds {gained!r}"
