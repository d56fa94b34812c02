"""A row of sets with its context, such as: a space, before one of `.,!?`. It matches a text or ids alike."""

import re
from collections.abc import Sequence
from functools import cached_property
from typing import Annotated, Any, Literal

import msgspec
import regex

from tokequiv.formats.description import Description
from tokequiv.formats.surface import METASPACE
from tokequiv.patches.members import ALL, CHARACTERS, LAST_CODE, Members, tokens_of

Strings = Literal["", "special", "added", "added-start", "contraction"]
_CONTRACTIONS = ("'s", "'t", "'re", "'ve", "'m", "'ll", "'d")
_ANYTHING = r"[\s\S]"


class Slot(msgspec.Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    members: Members = Members()
    strings: Strings = ""
    """In the place of one member, one of these texts."""
    run: Annotated[int, msgspec.Meta(ge=0, le=LAST_CODE)] = 0
    """In the place of one member, a whole run of at least so many."""
    edge: bool = False
    """For the outermost slot of a context: the input may also end here."""


class Pattern(msgspec.Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    match: tuple[Slot, ...] = ()
    before: tuple[Slot, ...] = ()
    after: tuple[Slot, ...] = ()

    @property
    def slots(self) -> tuple[Slot, ...]:
        return (*self.before, *self.match, *self.after)


WHOLE = Pattern((Slot(Members((ALL,)), run=1),))


def strings_of(name: Strings, description: Description | None) -> list[str]:
    """The longest first, as a pattern needs them."""
    added = [each for each in description.added if each.content] if description else []
    strings = {
        "special": (each.content for each in added if each.special),
        "added": (each.content for each in added),
        "added-start": (each.content[:end] for each in added for end in range(1, len(each.content))),
        "contraction": iter(_CONTRACTIONS),
    }[name]
    return sorted(set(strings), key=lambda each: (-len(each), each))


def as_text(sequence: Any) -> str:
    """Ids as characters, for a regex to match. One that is no code point becomes the last."""
    if isinstance(sequence, str):
        return sequence
    return "".join([chr(index if 0 <= index <= LAST_CODE else LAST_CODE) for index in sequence])


class Matcher:
    """Raises ValueError for a pattern that names what the description lacks."""

    def __init__(self, pattern: Pattern, description: Description | None, *, of_ids: bool = False) -> None:
        self.pattern = pattern
        self.alphabet = tokens_of(description) if of_ids else CHARACTERS
        self._description = description

    def spans(self, sequence: Any) -> list[tuple[int, int]]:
        text = as_text(sequence)
        return (
            [match.span() for match in self._compiled.finditer(text)] if self._compiled.search(text) else []
        )

    def holds(self, sequence: Any) -> bool:
        return bool(self._compiled.search(as_text(sequence)))

    @cached_property
    def _compiled(self) -> Any:
        """`re` is the quicker, and cannot look behind for texts of several lengths."""
        module = regex if any(slot.strings for slot in self.pattern.before) else re
        return module.compile(self.source(r"\U{:08x}"))

    def source(self, escape: str = r"\x{{{:x}}}", *, marked_spaces: bool = False) -> str:
        """By default in Oniguruma's syntax. With `marked_spaces`, a space may have become `▁`."""

        def members(slot: Slot, *, negated: bool = False) -> str:
            ranges = list(self.alphabet.ranges(slot.members))
            if ranges and ranges[0][0] == 0 and ranges[0][1] > 0x7F:
                # After `&&`, Oniguruma fails to negate the rest of a range that runs from 0 past ASCII.
                ranges[:1] = [(0, 0x7F), (0x80, ranges[0][1])]
            if marked_spaces and any(first <= 0x20 <= last for first, last in ranges):
                ranges.append((ord(METASPACE),) * 2)
            listed = "".join("-".join(map(escape.format, dict.fromkeys(each))) for each in ranges)
            return f"[{'^' * negated}{listed}]" if listed else _ANYTHING if negated else r"[^\s\S]"

        def spelled(slots: Sequence[Slot]) -> str:
            parts = []
            for slot in slots:
                if slot.strings:
                    texts = strings_of(slot.strings, self._description)
                    escaped = ("".join(escape.format(ord(char)) for char in each) for each in texts)
                    whole = spelled([Slot(strings="added")]) if slot.strings == "added-start" else ""
                    parts.append(f"(?!{whole})" * bool(whole) + f"(?:{'|'.join(escaped) or members(Slot())})")
                elif slot.run:
                    # A run that may start inside itself would take quadratic time to fail at its end.
                    whole = f"(?<!{members(slot)})" if self.pattern.after or slot.run > 1 else ""
                    parts.append(f"{whole}(?>{members(slot)}{{{slot.run},}})")
                else:
                    parts.append(members(slot))
            return "".join(parts)

        before, after, head, tail = self.pattern.before, self.pattern.after, "", ""
        if before and before[0].edge:
            head, before = f"(?<!{members(before[0], negated=True)}{spelled(before[1:])})", before[1:]
        if after and after[-1].edge:
            tail, after = f"(?!{spelled(after[:-1])}{members(after[-1], negated=True)})", after[:-1]
        head += f"(?<={spelled(before)})" if before else ""
        tail += f"(?={spelled(after)})" if after else ""
        return head + spelled(self.pattern.match) + tail
