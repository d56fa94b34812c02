"""What the patterns of a normalizer and a pre-tokenizer name: characters, literals and counts."""

import re
from dataclasses import dataclass

from tokequiv.formats.description import Description

_ATOM = re.compile(
    r"""\\[xu]\{(?P<braced>[0-9a-fA-F]{1,6})\} | \\u(?P<four>[0-9a-fA-F]{4}) | \\x(?P<two>[0-9a-fA-F]{2})
    | \\(?P<control>[rntfv]) | \{(?P<counts>\d*,?\d*)\}
    | (?P<syntax>\\[pP]\{[^}]*\} | \\[A-Za-z] | \(\?[a-z<]*[:=!>)] | [\[\]()|?*+^$])
    | \\?(?P<literal>.)""",
    re.VERBOSE | re.DOTALL,
)
_CONTROLS = dict(zip("rntfv", "\r\n\t\f\v", strict=True))
_LARGEST_COUNT = 2_000


@dataclass(frozen=True)
class Named:
    characters: str
    """Each character named, and its two neighbours: a range's edge is often off by one."""
    literals: tuple[str, ...]
    counts: tuple[int, ...]


def named_by(description: Description | None) -> Named:
    codes: set[int] = set()
    literals: list[str] = []
    counts: set[int] = set()
    for step in (*description.normalizer, *description.pre_tokenizer) if description else ():
        pattern = step.get("pattern") or {}
        fixed = [pattern.get("String"), *map(step.get, ("content", "prepend", "replacement", "delimiter"))]
        runs, numbers = _read(pattern.get("Regex", ""))
        runs += [(text, False) for text in fixed if text]
        codes.update(ord(char) + offset for text, _ in runs for char in text for offset in (-1, 0, 1))
        literals += [text for text, in_set in runs if not in_set]
        counts.update(numbers, [step["length"]] if "length" in step else [])
    return Named(
        "".join(chr(code) for code in sorted(codes) if is_scalar(code)),
        tuple(dict.fromkeys(literals)),
        tuple(sorted(count for count in counts if 0 < count <= _LARGEST_COUNT)),
    )


def characters_named_in(pattern: str) -> str:
    """Returns each character that a regex names, with its two neighbours."""
    runs, _ = _read(pattern)
    codes = {ord(char) + offset for text, _ in runs for char in text for offset in (-1, 0, 1)}
    return "".join(map(chr, sorted(filter(is_scalar, codes))))


def is_scalar(code: int) -> bool:
    return 0 <= code < 0xD800 or 0xE000 <= code < 0x110000


def _read(pattern: str) -> tuple[list[tuple[str, bool]], list[int]]:
    """The runs of literal characters, each with whether it is in a [set]; and the quantifiers' bounds."""
    runs: list[tuple[str, bool]] = []
    counts: list[int] = []
    run, depth = "", 0
    for atom in _ATOM.finditer(pattern + "|"):
        if digits := atom["braced"] or atom["four"] or atom["two"]:
            run += chr(int(digits, 16)) if is_scalar(int(digits, 16)) else ""
        elif atom["control"] or atom["literal"]:
            run += atom["literal"] or _CONTROLS[atom["control"]]
        else:
            runs += [(run, depth > 0)] if run else []
            run, depth = "", max(0, depth + {"[": 1, "]": -1}.get(atom[0], 0))
            counts += map(int, re.findall(r"\d+", atom["counts"] or ""))
    return runs, counts
