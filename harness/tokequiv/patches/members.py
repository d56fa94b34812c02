"""Sets of characters or of tokens, made of named properties and listed ranges.

A set is worked on as one integer with a bit for each code point or id, so that to hold all of Unicode against
a property takes microseconds.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import cache, lru_cache, reduce
from operator import and_, or_
from typing import Annotated

import msgspec
import regex

from tokequiv.formats.description import Description
from tokequiv.formats.surface import BYTE_TOKEN, surfaces
from tokequiv.inputs import unicode

LAST_CODE = 0x10FFFF
Code = Annotated[int, msgspec.Meta(ge=0, le=LAST_CODE)]
Range = tuple[Code, Code]
ALL = "all"
SPANS = {"ascii": (0, 0x7F), "non-ascii": (0x80, LAST_CODE), "bmp": (0, 0xFFFF)}
SPANS |= {"astral": (0x10000, LAST_CODE), "non-latin1": (0x100, LAST_CODE), ALL: (0, LAST_CODE)}
PROPERTIES = (
    *("White_Space", "Alphabetic", "Uppercase", "Lowercase", "Noncharacter_Code_Point", "Variation_Selector"),
    *("Default_Ignorable_Code_Point", "Bidi_Control", "Extended_Pictographic", "Quotation_Mark", "Dash"),
    *("Latin", "Greek", "Cyrillic", "Arabic", "Hebrew", "Devanagari", "Thai"),
    *("Han", "Hiragana", "Katakana", "Hangul"),
)
"""Those that a language's standard library has, and the scripts that tokenizers treat apart."""
UNIONS = {"alnum": ("L", "N"), "word": ("L", "M", "Nd", "Pc")}
NEWER, OLDER = "newer", "older"
"""`newer:15.0` is all that Unicode 15.0 leaves unassigned, `older:15.0` the rest, `!L` all but letters."""


class Members(msgspec.Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """The union of the terms and `plus`, without `minus`. The term `L&non-ascii` is an intersection."""

    terms: tuple[str, ...] = ()
    plus: tuple[Range, ...] = ()
    minus: tuple[Range, ...] = ()

    @classmethod
    def of(cls, codes: Iterable[int]) -> "Members":
        return cls(plus=ranges_in(bits_of(codes)))

    @classmethod
    def but(cls, codes: Iterable[int]) -> "Members":
        return cls((ALL,), minus=ranges_in(bits_of(codes)))


def bits_of(codes: Iterable[int]) -> int:
    codes = list(codes)
    flags = bytearray(max(codes, default=0) // 8 + 1)
    for code in codes:
        flags[code >> 3] |= 1 << (code & 7)
    return int.from_bytes(flags, "little")


def bits_between(ranges: Iterable[Range]) -> int:
    flags = bytearray(b"0")
    for first, last in ranges:
        flags += b"0" * (last + 1 - len(flags))
        flags[first : last + 1] = b"1" * (last + 1 - first)
    return int(flags[::-1], 2)


def ranges_in(bits: int) -> tuple[Range, ...]:
    return tuple((run.start(), run.end() - 1) for run in re.finditer("1+", format(bits, "b")[::-1]))


def codes_in(ranges: Iterable[Range]) -> Iterator[int]:
    return (code for first, last in ranges for code in range(first, last + 1))


class Alphabet:
    """What the members of a set are. Every method raises ValueError for a property that it lacks."""

    def __init__(self, having: Callable[[str], int]) -> None:
        self._having = lru_cache(256)(having)
        self.ranges = lru_cache(256)(lambda members: ranges_in(self.bits(members)))

    def term(self, term: str) -> int:
        return reduce(and_, map(self._having, term.split("&")))

    def bits(self, members: Members) -> int:
        whole = reduce(or_, map(self.term, members.terms), bits_between(members.plus))
        return whole & ~bits_between(members.minus)


@cache
def _every_character() -> str:
    return "".join(map(chr, range(LAST_CODE + 1)))


def _characters_having(name: str) -> int:
    if name in SPANS:
        return bits_between([SPANS[name]]) & ~bits_between([(0xD800, 0xDFFF)])
    if name.startswith(("!", OLDER)):
        return CHARACTERS.term(ALL) & ~CHARACTERS.term(name.removeprefix("!").replace(OLDER, NEWER))
    if name in UNIONS:
        return reduce(or_, map(CHARACTERS.term, UNIONS[name]))
    if name in PROPERTIES:
        runs = regex.finditer(rf"\p{{{name}}}+", _every_character())
        return bits_between((run.start(), run.end() - 1) for run in runs)
    if name.startswith(NEWER):
        version = tuple(map(int, name.partition(":")[2].split(".")))
        known = bits_between(run[:2] for run in unicode.ages() if run[2] <= version)
        return CHARACTERS.term(ALL) & ~known | CHARACTERS.term("Cn")
    if found := bits_between(run[:2] for run in unicode.category_ranges() if run[2].startswith(name)):
        return found
    raise ValueError(f"no characters have the property {name!r}")


CHARACTERS: Alphabet = Alphabet(_characters_having)


def _is_whole(data: bytes) -> bool:
    return len(data.decode(errors="ignore").encode()) == len(data)


@lru_cache(2)
def tokens_of(description: Description | None) -> Alphabet:
    """The ids of a vocabulary. `holds:35` is those whose text has the byte 35, which is `#`."""

    def having(name: str) -> int:
        kind, _, argument = name.partition(":")
        number = int(argument or 0)
        if kind in (ALL, "from") and 0 <= number <= LAST_CODE:
            return bits_between([(number, LAST_CODE)])
        if description is None:
            raise ValueError(f"no vocabulary is known, which {name!r} needs")
        table, pieces, added = surfaces(description), description.pieces, {t.id for t in description.added}
        if kind == "spare":
            return having(ALL) & ~bits_of(at for at, piece in enumerate(pieces) if piece is not None)
        tests: dict[str, Callable[[int], object]] = {
            "special": description.special_ids.__contains__,
            "added": added.__contains__,
            "ordinary": lambda at: at not in added,
            "byte": lambda at: BYTE_TOKEN.fullmatch(pieces[at] or ""),
            "broken": lambda at: not _is_whole(table[at]),
            "blank": lambda at: table[at].isspace(),
            "non-ascii": lambda at: not table[at].isascii(),
            "holds": lambda at: number in table[at],
            "starts": lambda at: table[at][:1] == bytes([number]),
            "unspaced": lambda at: not table[at].startswith(b" "),
            "ascii": lambda at: (pieces[at] or "").isascii(),
            "single": lambda at: len(pieces[at] or "") == 1,
            "bytes": lambda at: len(table[at]) >= number,
            "spelled": lambda at: len((pieces[at] or "").encode(errors="replace")) >= number,
            "characters": lambda at: len(pieces[at] or "") >= number,
        }
        if kind not in tests:
            raise ValueError(f"no tokens have the property {name!r}")
        return bits_of(at for at, piece in enumerate(pieces) if piece is not None and tests[kind](at))

    return Alphabet(having)
