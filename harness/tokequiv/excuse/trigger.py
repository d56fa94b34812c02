"""What an input must hold for a cause to act, and the input without it."""

import re
import string
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, fields
from functools import cached_property, partial
from typing import Any

import regex

from tokequiv.formats.accept_file import PATTERN_MEMBER
from tokequiv.ops.operation import Op

_KEPT_OF_A_RUN = 4
"""A long run is cut to this many characters and not removed, so that the words around it stay apart."""
_EXAMPLE_CHARACTERS = string.printable + "éЖ中٣²—。€😀\u0301\xa0"
"""A pattern's examples are made of these and of what it names. Entries pin them, so they are fixed."""
_EXAMPLES_SIZE = 20_000
"""The examples of a long run hold about this many characters together."""
_SHORT_ESCAPES = {"\t": r"\t", "\n": r"\n", "\r": r"\r", " ": " "}

Span = tuple[int, int]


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


def character_class(chars: Iterable[str], names: Iterable[str] = ()) -> str:
    """The pattern for one of these characters or of these named classes: "abcx" gives "[a-cx]"."""
    spans = ([chr(int(end)) for end in span.split("..")] for span in ranges(map(ord, chars)))
    listed = ["-".join(_SHORT_ESCAPES.get(end) or regex.escape(end) for end in ends) for ends in spans]
    spelled = "".join([*listed, *names])
    return spelled if len(spelled) == 1 else f"[{spelled}]"


def long_run(members: str, length: int) -> str:
    """The pattern for a run of at least `length` characters of a class."""
    kept = min(_KEPT_OF_A_RUN, length - 1)
    return f"(?<!{members})(?P<keep>{members}{{{kept}}}){members}{{{length - kept},}}"


def _compile(pattern: str) -> tuple[Any, int]:
    """`regex` spends 200 bytes on each repeat that a pattern demands, so a long run is measured instead."""
    if run := re.fullmatch(r"(\(\?<!.*\{(\d)\}\).*)\{(\d{4,}),\}", pattern, re.DOTALL):
        return regex.compile(run[1] + "+"), int(run[2]) + int(run[3])
    return regex.compile(pattern), 0


def _kept_of(least: int, match: Any) -> str:
    return str(match[0] if len(match[0]) < least else match.groupdict().get("keep", ""))


@dataclass(frozen=True)
class Trigger:
    code_points: frozenset[str] = frozenset()
    strings: frozenset[str] = frozenset()
    patterns: frozenset[str] = frozenset()
    """Regular expressions. What the group `keep` matches stays in the text."""
    ids: frozenset[int] = frozenset()
    id_runs: frozenset[tuple[int, ...]] = frozenset()
    id_lengths: frozenset[int] = frozenset()
    """Any list of at least so many ids."""
    inputs: frozenset[str] = frozenset()
    """Digests of whole differences, for a recorded side, which cannot be asked without the trigger."""
    features: frozenset[str] = frozenset()
    """The features of the symptoms that it covers, for an operation that has a judge."""
    empty: bool = False
    """Nothing can be taken out of an empty input, so it is its own trigger."""
    needs: Mapping[str, frozenset[str]] = field(default_factory=dict)
    """The operations on which it acts, each with the unusual options without which it does not."""

    @classmethod
    def under(cls, op: Op) -> "Trigger":
        """What a trigger is joined with to act under these options."""
        return cls(needs={op.name: op.unusual})

    @classmethod
    def whole(cls, item: Any) -> "Trigger":
        """The trigger that is just this text or run of ids."""
        if not item:
            return cls(empty=True)
        return cls(strings=frozenset([item])) if isinstance(item, str) else cls(id_runs=frozenset([item]))

    def __or__(self, other: "Trigger") -> "Trigger":
        joined = {each.name: getattr(self, each.name) | getattr(other, each.name) for each in fields(self)}
        both = {name: self.needs[name] & other.needs[name] for name in self.needs.keys() & other.needs.keys()}
        return Trigger(**joined | {"needs": joined["needs"] | both})

    def acts_on(self, op: Op) -> bool:
        return op.name in self.needs and self.needs[op.name] <= op.unusual

    def taken_from(self, item: Any) -> Any:
        """A text or ids without the trigger."""
        return self._from_text(item) if isinstance(item, str) else self._from_ids(item)

    def spans_in(self, item: Any) -> Iterator[Span]:
        """Where a text or ids hold the trigger."""
        single: frozenset[Any] = self.code_points if isinstance(item, str) else self.ids
        if not single.isdisjoint(item):
            yield from ((at, at + 1) for at, each in enumerate(item) if each in single)
        if isinstance(item, str):
            for pattern, least in self._compiled:
                yield from (each.span() for each in pattern.finditer(item) if len(each[0]) >= least)
            return
        if self._is_too_long(item):
            yield 0, len(item)
        for run in (run for run in self.id_runs if run[0] in item):
            yield from ((at, at + len(run)) for at in range(len(item)) if item[at : at + len(run)] == run)

    def pattern_examples(self) -> list[str]:
        """Texts that the patterns match: for each position, one with each character that may stand there."""
        examples: list[str] = []
        for pattern in sorted(self.patterns):
            run = re.search(rf"({PATTERN_MEMBER})(?:\{{(\d)\}}\)\1)?\{{(\d+),\}}(?:\\Z)?$", pattern)
            members = [run[1]] if run else re.findall(PATTERN_MEMBER, pattern)
            members = [each for each in members if each not in (r"\A", r"\Z")]
            length = int(run[2] or 0) + int(run[3]) if run else 1
            options = [dict.fromkeys(regex.findall(each, _EXAMPLE_CHARACTERS + pattern)) for each in members]
            if all(options):
                first = [next(iter(chars)) for chars in options]
                examples += [
                    "".join([*first[:at], char, *first[at + 1 :]]) * length
                    for at, chars in enumerate(options)
                    for char in list(chars)[:: 1 + len(chars) * length // _EXAMPLES_SIZE]
                ]
        return list(dict.fromkeys(examples))

    def _from_text(self, text: str) -> str:
        if not self.code_points.isdisjoint(text):
            text = "".join(char for char in text if char not in self.code_points)
        for pattern, least in self._compiled:
            if len(text) >= least and pattern.search(text):
                text = pattern.sub(partial(_kept_of, least), text)
        return text

    def _is_too_long(self, ids: tuple[int, ...]) -> bool:
        return any(len(ids) >= length for length in self.id_lengths)

    def _from_ids(self, ids: tuple[int, ...]) -> tuple[int, ...]:
        if self._is_too_long(ids):
            ids = ids[:_KEPT_OF_A_RUN]
        if not self.ids.isdisjoint(ids):
            ids = tuple(index for index in ids if index not in self.ids)
        for run in sorted(run for run in self.id_runs if run[0] in ids):
            for start in reversed(range(len(ids))):
                if ids[start : start + len(run)] == run:
                    ids = ids[:start] + ids[start + len(run) :]
        return ids

    @cached_property
    def _compiled(self) -> list[tuple[Any, int]]:
        """Each pattern, and the length below which a match of it does not count."""
        literals = "|".join(map(re.escape, sorted(self.strings, key=lambda each: (-len(each), each))))
        return [*map(_compile, sorted(self.patterns)), *([(re.compile(literals), 0)] if literals else [])]
