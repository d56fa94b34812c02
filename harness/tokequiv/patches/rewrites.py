"""What can become of a stretch of a text or of ids."""

import html
import re
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple
from urllib.parse import unquote

from tokequiv.inputs import unicode
from tokequiv.ops.units import UNITS
from tokequiv.patches.changes import Rewrite
from tokequiv.patches.pattern import Matcher

_ESCAPED = {"n": "\n", "r": "\r", "t": "\t"}
_UNKNOWN_LETTER = "\U00013000"
"""A hieroglyph, which no normalizer changes and no vocabulary has."""


class Action(NamedTuple):
    work: Callable[[Any, Any], Any]
    """It is given the stretch, and the change's values in the same form."""
    phrase: str
    """`{0}` is what matched, and `{1}` the values."""


def _of_text(function: Callable[[str], str], phrase: str) -> Action:
    return Action(lambda text, _: function(text), phrase)


def _without_marks(text: str) -> str:
    return "".join(char for char in unicode.normalize("NFD", text) if unicode.category(char) != "Mn")


def _low_bits(mask: int, text: str) -> str:
    codes = (ord(char) & mask for char in text)
    return "".join("\ufffd" if 0xD800 <= code <= 0xDFFF else chr(code) for code in codes)


def _unescaped(text: str) -> str:
    return re.sub(r"""\\([nrt'"\\])""", lambda match: _ESCAPED.get(match[1], match[1]), text)


def _for_each(unit: str) -> Action:
    phrase = f"turns each of the {unit} of {{0}} into {{1}}"
    return Action(lambda text, new: new * UNITS[unit](text), phrase)


OPAQUE = "opaque"
FUNCTIONS = {
    "lower": _of_text(str.lower, "lower-cases {0}"),
    "upper": _of_text(str.upper, "upper-cases {0}"),
    "casefold": _of_text(str.casefold, "case-folds {0}"),
    **{
        form: _of_text(partial(unicode.normalize, form), f"applies {form} to {{0}}")
        for form in ("NFC", "NFD", "NFKC", "NFKD")
    },
    "base": _of_text(
        lambda text: "".join(unicode.normalize("NFD", char)[0] for char in text),
        "keeps only the first character of the decomposition of {0}",
    ),
    "unmarked": _of_text(_without_marks, "strips the accents of {0}"),
    "spaced": _of_text(" {} ".format, "puts spaces around {0}"),
    "16 bits": _of_text(partial(_low_bits, 0xFFFF), "keeps only the low 16 bits of the code point of {0}"),
    "8 bits": _of_text(partial(_low_bits, 0xFF), "keeps only the low 8 bits of the code point of {0}"),
    "latin-1": _of_text(lambda text: text.encode().decode("latin-1"), "reads the bytes of {0} as Latin-1"),
    "backslashes": _of_text(_unescaped, "resolves the backslash escapes in {0}"),
    "entities": _of_text(html.unescape, "resolves the HTML entities in {0}"),
    "percents": _of_text(unquote, "resolves the percent escapes in {0}"),
    "escaped": _of_text(html.escape, "escapes {0} for HTML"),
    "line ends": _of_text(partial(re.sub, "\r\n?", "\n"), "turns each line end in {0} into a line feed"),
    OPAQUE: _of_text(
        lambda text: _UNKNOWN_LETTER * len(text),
        "takes {0} for part of a word, as it does a letter that has no token",
    ),
}
"""The actions on a text that take no values."""
SPARING = {
    "keep": _of_text(str, "leaves {0} as it is"),
    "keep spaced": _of_text(" {} ".format, "puts spaces around {0}, and else leaves it as it is"),
}
"""The normalizer does not see what these match."""
COUNTED = {f"each of {unit}": _for_each(unit) for unit in ("bytes", "UTF-16 units")}
ARITHMETIC = {
    "shift": Action(lambda ids, by: [index + by[0] for index in ids], "adds {1} to {0}"),
    "wrap": Action(lambda ids, size: [index % size[0] for index in ids], "takes {0} modulo {1}"),
}
ENDING = {
    "stop": Action(lambda part, _: part[:0], "loses everything from {0} on"),
    "stop after": Action(lambda part, _: part, "loses everything after {0}"),
}
TRIM = "trim"
UNMATCHED = "unmatched"
"""A special token that this matches is not parsed."""
IN_BYTES = "in bytes"
ACTIONS = {
    "drop": Action(lambda part, _: part[:0], "drops {0}"),
    TRIM: Action(lambda part, _: part[:0], "trims {0} from both ends"),
    "put": Action(lambda _, new: new, "turns {0} into {1}"),
    "first": Action(lambda part, _: part[:1], "drops all but the very start of {0}"),
    "swap": Action(lambda ids, both: [both[ids[0] == both[0]]], "swaps {1}"),
    UNMATCHED: Action(lambda part, _: part, "takes {0} for ordinary text"),
    IN_BYTES: Action(lambda part, _: part, "gives byte-fallback tokens in the place of {0}"),
    "double": Action(lambda part, _: part + part, "doubles {0}"),
    "reverse": Action(lambda part, _: part[::-1], "reverses {0}"),
    **ENDING,
    **FUNCTIONS,
    **SPARING,
    **COUNTED,
    **ARITHMETIC,
}


def acted_on(sequence: Any, spans: Sequence[tuple[int, int]], action: str, values: Sequence[int]) -> Any:
    """The text or ids with the action done to each span."""
    if not spans:
        return sequence
    is_text = isinstance(sequence, str)
    whole, new = (sequence, "".join(map(chr, values))) if is_text else (list(sequence), list(values))
    parts, done = list[Any](), 0
    for start, end in spans[:1] if action in ENDING else spans:
        parts += [whole[done:start], ACTIONS[action].work(whole[start:end], new)]
        done = len(whole) if action in ENDING else end
    parts.append(whole[done:])
    return "".join(parts) if is_text else type(sequence)(index for part in parts for index in part)


def rewritten(change: Rewrite, matcher: Matcher, sequence: Any) -> Any:
    spans = [
        each
        for each in matcher.spans(sequence)
        if change.action != TRIM or each[0] == 0 or each[1] == len(sequence)
    ]
    return acted_on(sequence, spans, change.action, change.values) if spans else sequence
