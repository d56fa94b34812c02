"""Keeping hostile text as text, in a terminal, a CI log and a shell."""

import re
import shlex
from collections.abc import Iterable

from tokequiv.inputs import unicode

_SHORT = {"\n": "\\n", "\r": "\\r", "\t": "\\t", "\\": "\\\\"}
_UNUSUAL = re.compile(r"[^ -~]")
_UNUSUAL_OR_BACKSLASH = re.compile(r"[^ -\[\]-~]")
# Letters and symbols by category, but blank or drawn into their neighbour: jamo, fillers, skin tones.
_MERGING = re.compile(
    "[\u1100-\u11ff\ua960-\ua97f\ud7b0-\ud7ff\u2800\u3164\uffa0\ufffc\U0001f3fb-\U0001f3ff]"
)
# GitHub obeys `::name::` after leading blanks and `##[name]` anywhere; Azure has `##vso[`.
_LINE_COMMAND = re.compile(r"^( *):(?=:)", re.MULTILINE)
_INLINE_COMMAND = re.compile(r"(##(?:vso|teamcity)?)\[")
_FEW_CHARACTERS = 4
_LONG_ARGUMENT = 1000
_RUN = re.compile(r"(.{1,12}?)\1{49,}+")  # no newline, which `$(...)` would drop


def escaped(char: str) -> str:
    """The character as a Python string literal spells it."""
    code = ord(char)
    numeric = f"\\x{code:02x}" if code < 0x100 else f"\\u{code:04x}" if code < 0x10000 else f"\\U{code:08x}"
    return _SHORT.get(char, numeric)


def _is_unsafe(char: str) -> bool:
    return char != " " and unicode.category(char)[0] in "CZ"


def is_hidden(char: str) -> bool:
    """Whether a reader could not see that this character is there."""
    return _is_unsafe(char) or unicode.category(char)[0] == "M" or bool(_MERGING.match(char))


def defused(text: str, bracket: str = "\\x5b") -> str:
    """The text with the bracket of each `##[` spelled another way."""
    return _INLINE_COMMAND.sub(lambda found: found[1] + bracket, text)


def _inert(text: str) -> str:
    return _LINE_COMMAND.sub(r"\1\\x3a", defused(text))


def visible(text: str) -> str:
    """Data on one line, in Python's escapes, so that two different texts never look the same."""
    return _inert(
        _UNUSUAL_OR_BACKSLASH.sub(lambda c: escaped(c[0]) if c[0] == "\\" or is_hidden(c[0]) else c[0], text)
    )


def one_line(text: str) -> str:
    """Prose on one line. Marks and backslashes stay, so it can hold what `visible` returned."""
    return _inert(_UNUSUAL.sub(lambda c: escaped(c[0]) if _is_unsafe(c[0]) else c[0], text))


def plain(text: str) -> str:
    """A message of many lines that neither a terminal nor a CI runner takes for a command."""
    return "\n".join(one_line(line.expandtabs(4)) for line in text.replace("\r\n", "\n").split("\n"))


def name_of(char: str) -> str:
    return f"U+{ord(char):04X} {unicode.name(char)}"


def named(text: str) -> list[str]:
    """["U+0085 NEXT LINE", ...]: the invisible characters, then those that pass for others."""
    chars = _UNUSUAL.findall("".join(dict.fromkeys(text)))
    shown = [char for char in chars if not is_hidden(char)]
    if len(shown) > _FEW_CHARACTERS:  # in a shrunk witness every character matters; in prose, few do
        among_latin = re.search("[A-Za-z]", text) is not None
        shown = [char for char in shown if _is_confusable(char, among_latin)]
    return [name_of(char) for char in (*filter(is_hidden, chars), *shown)]


def _is_confusable(char: str, among_latin: bool) -> bool:
    return (
        unicode.normalize("NFKC", char) != char
        or unicode.category(char) in ("Pd", "Pi", "Pf")
        or char == "\ufffd"
        or (among_latin and unicode.name(char).startswith(("CYRILLIC", "GREEK", "CHEROKEE")))
    )


def shell_command(args: Iterable[str]) -> str:
    """One line that a shell splits into exactly these arguments."""
    return " ".join(map(_shell_word, args))


def _shell_word(arg: str) -> str:
    """The shell spells out long repetitions, so that a line can still be read and pasted."""
    word, end = "", 0
    for run in _RUN.finditer(arg) if len(arg) > _LONG_ARGUMENT else ():
        pattern = "%.0s" + run[1].replace("\\", "\\\\").replace("%", "%%")
        word += _quote(arg[end : run.start()]) if run.start() > end else ""
        word += f'"$(printf {_quote(pattern)} $(seq {len(run[0]) // len(run[1])}))"'
        end = run.end()
    return word if word and end == len(arg) else word + _quote(arg[end:])


def _quote(text: str) -> str:
    if not any(map(is_hidden, _UNUSUAL.findall(text))):
        return defused(shlex.quote(text), "''[")
    # These surrogates are how Python keeps a file name's stray bytes.
    data = b"".join(
        char.encode(errors="surrogateescape" if "\udc80" <= char <= "\udcff" else "surrogatepass")
        for char in text
    )
    return "$'" + re.sub(rb"[^\w ,./=-]", lambda byte: b"\\%03o" % byte[0][0], data).decode() + "'"
