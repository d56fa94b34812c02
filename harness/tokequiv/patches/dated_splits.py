"""The reference's splits with the Unicode tables of another age."""

import re
from functools import cache, partial

from tokequiv.inputs import unicode
from tokequiv.patches.patch import Order, Patch
from tokequiv.patches.splits import ESCAPE, with_patterns

OLDEST_TABLES = (8, 0)
"""No engine in use has Unicode tables older than this."""


def is_recent(char: str) -> bool:
    return (unicode.age(char) or OLDEST_TABLES) > OLDEST_TABLES


@cache
def recent_characters() -> dict[tuple[int, int], dict[str, list[int]]]:
    """The code points that each version after OLDEST_TABLES added, by category."""
    table: dict[tuple[int, int], dict[str, list[int]]] = {}
    for first, last, age in unicode.ages():
        for code in range(first, last + 1) if age > OLDEST_TABLES else ():
            table.setdefault(age, {}).setdefault(unicode.category(chr(code)), []).append(code)
    return dict(sorted(table.items()))


def _members(codes: list[int]) -> str:
    present = set(codes)
    starts = sorted(code for code in codes if code - 1 not in present)
    ends = sorted(code for code in codes if code + 1 not in present)
    return "".join(rf"\x{{{first:x}}}-\x{{{last:x}}}" for first, last in zip(starts, ends, strict=True))


@cache
def _class_as_of(version: tuple[int, int], name: str) -> str:
    known: list[int] = []
    unknown: list[int] = []
    for age, categories in recent_characters().items():
        for category, codes in categories.items():
            if category.startswith(name):
                (known if age <= version else unknown).extend(codes)
    whole = rf"[\p{{{name}}}{_members(known)}]"
    return f"[{whole}&&[^{_members(unknown)}]]" if unknown else whole


def _as_of(version: tuple[int, int], pattern: str) -> str:
    def dated(match: re.Match[str]) -> str:
        general = re.fullmatch(r"\\p\{([LMNPS][a-z]?)\}", match[0])
        return _class_as_of(version, general[1]) if general else match[0]

    return ESCAPE.sub(dated, pattern)


@cache
def unicode_version_suspects() -> list[Patch]:
    """The reference's splits with the classes of each Unicode version. Normalization is left as it is."""
    return [
        Patch(
            f"unicode:{version[0]}.{version[1]}",
            "pre-tokenizer",
            f"The candidate splits text with the classes of Unicode {version[0]}.{version[1]}.",
            edit=partial(with_patterns, partial(_as_of, version)),
            order=Order.UNICODE_VERSION,
            rule="unicode-version",
        )
        for version in (OLDEST_TABLES, *recent_characters())
    ]
