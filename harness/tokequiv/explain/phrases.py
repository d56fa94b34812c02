"""Words for characters, tokens, sets and patterns."""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import groupby

from tokequiv.formats.description import Description
from tokequiv.inputs import unicode
from tokequiv.patches.members import ALL, NEWER, OLDER, Members, Range, codes_in
from tokequiv.patches.pattern import WHOLE, Pattern, Slot

_LISTED = 8
_LONGEST_QUOTE = 24
_CHARACTERS = {
    " ": "a space",
    "\t": "a tab",
    "\n": "a line feed",
    "\r": "a carriage return",
    "\0": "NUL",
    "`": "a backtick",
}
_CATEGORIES = {
    "L": "letter",
    "Lu": "upper-case letter",
    "Ll": "lower-case letter",
    "Lt": "title-case letter",
    "Lm": "modifier letter",
    "Lo": "caseless letter",
    "M": "combining mark",
    "Mn": "nonspacing mark",
    "Mc": "spacing mark",
    "Me": "enclosing mark",
    "N": "number",
    "Nd": "decimal digit",
    "Nl": "letter-like number",
    "No": "non-decimal number",
    "P": "punctuation mark",
    "Pc": "connector",
    "Pd": "dash",
    "Po": "general punctuation mark",
    "Ps": "opening bracket",
    "Pe": "closing bracket",
    "Pi": "opening quote",
    "Pf": "closing quote",
    "S": "symbol",
    "Sm": "math symbol",
    "Sc": "currency sign",
    "Sk": "modifier symbol",
    "So": "general symbol",
    "Z": "separator",
    "Zs": "space separator",
    "Zl": "line separator",
    "Zp": "paragraph separator",
    "C": "control, format, private-use or unassigned character",
    "Cc": "control character",
    "Cf": "format character",
    "Co": "private-use character",
    "Cn": "unassigned code point",
}
_NOUNS = {
    ALL: "any character",
    "White_Space": "whitespace",
    "alnum": "a letter or number",
    "word": "a word character",
    "Noncharacter_Code_Point": "a noncharacter",
}
_SPANS = {"ascii": "in ASCII", "non-ascii": "outside ASCII", "non-latin1": "above U+00FF"}
_SPANS |= {"bmp": "up to U+FFFF", "astral": "above U+FFFF"}
_TOKENS = {
    ALL: "any token",
    "special": "a special token",
    "added": "an added token",
    "ordinary": "a token that is not an added one",
    "byte": "a byte-fallback token",
    "broken": "a token that holds part of a character",
    "blank": "a token of whitespace",
    "non-ascii": "a token that is not ASCII",
    "unspaced": "a token that does not start a word",
    "spare": "an id that has no piece",
    "from": "an id of {number:,} or more",
    "holds": "a token that holds {byte}",
    "starts": "a token that starts with {byte}",
    "single": "a token of one character",
    "single&ascii": "a token of one ASCII character",
    "bytes": "a token of {number} bytes or more",
    "spelled": "a token whose piece has {number} bytes or more",
    "characters": "a token of {number} characters or more",
}
_STRINGS = {
    "special": "the text of a special token",
    "added": "the text of an added token",
    "added-start": "a partly matched added token",
    "contraction": "a contraction",
}


def listed(parts: Iterable[str], joint: str = "or") -> str:
    *first, last = list(parts) or ["nothing"]
    return f"{', '.join(first)} {joint} {last}" if first else last


def _is_visible(char: str) -> bool:
    return unicode.category(char)[0] not in "CZM"


def quoted(text: str) -> str:
    """A text as a reader can see it: "§" gives `§` (U+00A7), and "\\t" gives a tab."""
    if len(text) == 1 and text in _CHARACTERS:
        return _CHARACTERS[text]
    if len(text) == 1 and not (text.isascii() and _is_visible(text)):
        code, name = f"U+{ord(text):04X}", unicode.name(text)
        return (
            f"`{text}` ({code})"
            if _is_visible(text)
            else code
            if name[0] == "<"
            else f"{code} ({name.lower()})"
        )
    escapes = {" ": " ", "\n": r"\n", "\r": r"\r", "\t": r"\t"}
    shown = (c if _is_visible(c) else escapes.get(c, f"<U+{ord(c):04X}>") for c in text[:_LONGEST_QUOTE])
    more = f"... ({len(text):,} characters)" if len(text) > _LONGEST_QUOTE else ""
    return f"`{''.join(shown)}`{more}" if text else "nothing"


def token_name(index: int, description: Description | None) -> str:
    pieces = description.pieces if description else []
    piece = pieces[index] if 0 <= index < len(pieces) else None
    if not piece:
        return f"the id {index}" + " (which has no piece)" * bool(description)
    return f"{quoted(piece) if len(piece) > 1 or not _is_visible(piece) else f'`{piece}`'} ({index})"


def token_names(ids: Sequence[int], description: Description | None) -> str:
    names = " ".join(token_name(index, description) for index in ids[:4])
    return f"{names} and {len(ids) - 4:,} more ids" if len(ids) > 4 else names or "nothing"


def _with_article(noun: str) -> str:
    return f"{'an' if noun[0].lower() in 'aeiou' else 'a'} {noun}"


def _noun(name: str) -> str:
    if name.startswith("!"):
        return f"anything but {_noun(name[1:])}"
    if name in _CATEGORIES:
        return f"{_with_article(_CATEGORIES[name])} ({name})"
    return _NOUNS.get(name) or f"a character of \\p{{{name}}}"


def _character_term(term: str) -> str:
    names = term.split("&")
    words = [
        "a character" if names[0] in _SPANS else "a code point" if NEWER in names[0] else _noun(names.pop(0))
    ]
    for name in names:
        kind, _, version = name.partition(":")
        ages = {NEWER: f"that is unassigned in Unicode {version}", OLDER: f"of Unicode {version} or before"}
        words.append(_SPANS.get(name) or ages.get(kind) or f"that is {name}")
    first, *later = " ".join(words).split(" that is ")
    return f"{first} that is {' and '.join(later)}" if later else first


def _token_term(term: str) -> str:
    kind, _, argument = term.partition(":")
    number = int(argument or 0)
    byte = quoted(chr(number)) if number < 0x80 else f"the byte 0x{number:02X}"
    return _TOKENS[kind].format(number=number, byte=byte)


class Phrases:
    def __init__(self, description: Description | None, *, of_ids: bool = False) -> None:
        self._description, self._of_ids = description, of_ids

    def _one(self, code: int) -> str:
        return token_name(code, self._description) if self._of_ids else quoted(chr(code))

    def _ranges(self, ranges: Sequence[Range], further: str = "") -> list[str]:
        parts: list[str] = []
        for first, last in ranges:
            if last - first < 3:
                parts += map(self._one, range(first, last + 1))
            elif self._of_ids:
                parts.append(f"an id from {first} to {last}")
            else:
                visible = last < 0x7F and _is_visible(chr(first))
                parts.append(
                    f"`{chr(first)}` to `{chr(last)}`" if visible else f"U+{first:04X} to U+{last:04X}"
                )
        if len(parts) <= _LISTED:
            return parts
        count = sum(last - first + 1 for first, last in ranges)
        shown = listed(map(self._one, (first for first, _ in ranges[:: 1 + len(ranges) // 3])), "and")
        if self._of_ids:
            return [f"one of {count:,} {further}tokens, such as {shown}"]
        categories = Counter(unicode.category(chr(code)) for code in codes_in(ranges))
        main = [f"{n:,} {_CATEGORIES[name]}s" for name, n in categories.most_common(2) if n * 5 > count]
        among = f" ({listed(main, 'and')} among them)" if main else ""
        return [f"one of {count:,} {further}characters{among}, such as {shown}"]

    def members(self, members: Members) -> str:
        terms = list(map(_token_term if self._of_ids else _character_term, members.terms))
        if members.minus:
            terms = [f"{listed(terms)} (other than {listed(self._ranges(members.minus))})"]
        return listed([*terms, *self._ranges(members.plus, "further " * bool(terms))])

    def _only(self, slot: Slot) -> int | None:
        if slot.strings or slot.run or slot.edge or slot.members.terms or len(slot.members.plus) != 1:
            return None
        first, last = slot.members.plus[0]
        return first if first == last else None

    def _slot(self, slot: Slot) -> str:
        if slot.strings:
            return _STRINGS[slot.strings]
        if (slot,) == WHOLE.match:
            return "any text"
        if slot.run:
            return f"a run{f' of {slot.run:,} or more' * (slot.run > 1)} of {self.members(slot.members)}"
        return self.members(slot.members)

    def row(self, slots: Sequence[Slot]) -> str:
        """Slots that have one member each are quoted as one text."""
        parts = []
        for literal, run in groupby(slots, lambda slot: self._only(slot) is not None and not self._of_ids):
            if literal:
                parts.append(quoted("".join(chr(self._only(slot) or 0) for slot in run)))
            else:
                parts += map(self._slot, run)
        return " followed by ".join(parts) or "nothing"

    def _context(self, slots: Sequence[Slot], *, is_before: bool) -> str:
        word, end = ("after", "start") if is_before else ("before", "end")
        outer, inner = (slots[0], slots[1:]) if is_before else (slots[-1], slots[:-1])
        if not outer.edge:
            return f"{word} {self.row(slots)}"
        edge = f"at the {end}"
        if outer.members != Members():
            edge += f" or {word} {self.members(outer.members)}"
        return f"{word} {self.row(inner)} that is {edge}" if inner else edge

    def context(self, pattern: Pattern) -> str:
        sides = ((pattern.before, True), (pattern.after, False))
        return " and ".join(self._context(slots, is_before=first) for slots, first in sides if slots)

    def pattern(self, pattern: Pattern) -> str:
        return f"{self.row(pattern.match)} {self.context(pattern)}".strip()
