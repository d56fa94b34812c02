"""What an input must hold for a cause to act, and the input without it."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import regex

_KEPT_OF_A_RUN = 4


def ranges(numbers: Iterable[int], spelling: str = "{}") -> tuple[str, ...]:
    present = set(numbers)
    firsts = sorted(number for number in present if number - 1 not in present)
    lasts = sorted(number for number in present if number + 1 not in present)
    return tuple(
        "..".join(spelling.format(end) for end in dict.fromkeys(ends))
        for ends in zip(firsts, lasts, strict=True)
    )


def code_point_ranges(chars: Iterable[str]) -> tuple[str, ...]:
    return ranges(map(ord, chars), "U+{:04X}")


@dataclass
class Trigger:
    code_points: set[str] = field(default_factory=set)
    strings: set[str] = field(default_factory=set)
    patterns: set[str] = field(default_factory=set)
    """Regular expressions. What the group `keep` matches stays in the text."""
    ids: set[int] = field(default_factory=set)
    id_runs: set[tuple[int, ...]] = field(default_factory=set)
    inputs: set[str] = field(default_factory=set)
    """Digests of whole inputs, for a recorded reference, which cannot be asked without the trigger."""
    features: set[str] = field(default_factory=set)
    """For inputs that are not plain text or ids: the names of what they must have."""
    _compiled: tuple[int, list[Any]] = field(default=(0, []), repr=False, compare=False)

    def add_long_run(self, members: str, length: int) -> None:
        """A run of at least `length` characters of the class, which is cut short rather than removed."""
        kept = min(_KEPT_OF_A_RUN, length - 1)
        self.patterns.add(f"(?<!{members})(?P<keep>{members}{{{kept}}}){members}{{{length - kept},}}")

    def taken_from(self, item: Any) -> Any:
        """The same object where the input does not hold the trigger."""
        return self._from_text(item) if isinstance(item, str) else self._from_ids(item)

    def _from_text(self, text: str) -> str:
        if not self.code_points.isdisjoint(text):
            text = "".join(char for char in text if char not in self.code_points)
        size = len(self.strings) + len(self.patterns)
        if size != self._compiled[0]:
            literals = "|".join(map(re.escape, sorted(self.strings, key=lambda each: (-len(each), each))))
            compiled = [regex.compile(pattern) for pattern in sorted(self.patterns)]
            self._compiled = size, compiled + ([re.compile(literals)] if literals else [])
        for pattern in self._compiled[1]:
            if pattern.search(text):
                text = pattern.sub(r"\g<keep>" if "keep" in pattern.groupindex else "", text)
        return text

    def _from_ids(self, ids: tuple[int, ...]) -> tuple[int, ...]:
        if not self.ids.isdisjoint(ids):
            ids = tuple(index for index in ids if index not in self.ids)
        for run in sorted(run for run in self.id_runs if run[0] in ids):
            for start in reversed(range(len(ids))):
                if ids[start : start + len(run)] == run:
                    ids = ids[:start] + ids[start + len(run) :]
        return ids

    def absorb(self, other: "Trigger") -> None:
        self.code_points |= other.code_points
        self.strings |= other.strings
        self.patterns |= other.patterns
        self.ids |= other.ids
        self.id_runs |= other.id_runs
        self.inputs |= other.inputs
        self.features |= other.features
