"""Experiments that accept files may name, and that a fitted change says better.

An audit of a running engine never tries them. Golden vectors do, since nothing can be fitted to a side that
cannot be asked. Their keys and their meaning must stay as they are.
"""

import re
import string
from collections.abc import Callable, Iterator, Sequence
from functools import partial

from tokequiv.compare.outcome import Outcome
from tokequiv.formats.description import Description
from tokequiv.ops.answers import parting
from tokequiv.ops.encode import Encode
from tokequiv.patches.patch import DECODE, Patch
from tokequiv.patches.splits import ESCAPE, with_patterns

_FEW_CHARACTERS = 3
"""A witness that is longer is not about a single ASCII character, so none is tried on it."""
_ASTRAL = re.compile("[\U00010000-\U0010ffff]")
_TEXT_REWRITES: dict[str, tuple[str, Callable[[str], str]]] = {
    "bom-at-start": ("drops a byte order mark at the start", lambda text: text.removeprefix("\ufeff")),
    "bom": ("drops U+FEFF", lambda text: text.replace("\ufeff", "")),
    "nul-ends": ("ends the text at the first NUL", lambda text: text.partition("\0")[0]),
    "crlf": ("turns CRLF into LF", lambda text: text.replace("\r\n", "\n")),
    "line-ends": ("turns CR and CRLF into LF", partial(re.compile("\r\n?").sub, "\n")),
    "space-at-start": ("drops one leading space", lambda text: text.removeprefix(" ")),
    "spaces-at-start": ("drops leading spaces", lambda text: text.lstrip(" ")),
    "spaces-at-end": ("drops trailing spaces", lambda text: text.rstrip(" ")),
    "spaces-at-ends": ("trims spaces", lambda text: text.strip(" ")),
    "newline-at-end": ("drops a final newline", lambda text: text.removesuffix("\n")),
    "newlines-at-end": ("drops final line ends", lambda text: text.rstrip("\r\n")),
    "lstrip": ("drops leading whitespace", str.lstrip),
    "rstrip": ("drops trailing whitespace", str.rstrip),
    "strip": ("trims whitespace", str.strip),
    "space-runs": ("collapses runs of spaces", partial(re.compile(" +").sub, " ")),
    "whitespace-runs": ("collapses runs of whitespace", partial(re.compile(r"\s+").sub, " ")),
    "astral-dropped": ("drops characters above U+FFFF", partial(_ASTRAL.sub, "")),
    "astral-replaced": ("turns characters above U+FFFF into U+FFFD", partial(_ASTRAL.sub, "\ufffd")),
    "astral-halved": ("breaks surrogate pairs into two U+FFFD", partial(_ASTRAL.sub, "\ufffd\ufffd")),
}
_SHARED_SPACES = r"\t-\r \x{a0}\x{1680}\x{2000}-\x{200a}\x{2028}\x{2029}\x{202f}\x{205f}\x{3000}"
_WHITESPACE = {
    "no-next-line": (r"a \s without U+0085", _SHARED_SPACES),
    "javascript": (r"a \s without U+0085 and with U+FEFF, like JavaScript's", _SHARED_SPACES + r"\x{feff}"),
    "python": (r"Python's \s, which has U+001C to U+001F", _SHARED_SPACES + r"\x{85}\x{1c}-\x{1f}"),
    "ascii": (r"an ASCII-only \s", r"\t-\r "),
    "re2": (r"RE2's \s, which is ASCII without the vertical tab", r"\t\n\f\r "),
    "space": ("the space alone for whitespace", " "),
}
_NOTHING = "[a&&b]"
_CLASSES = {
    "ascii-letters": ("ASCII letters only", {r"\p{L}": "[A-Za-z]"}),
    "marks-are-letters": ("a letter class that includes marks", {r"\p{L}": r"[\p{L}\p{M}]"}),
    "alphabetic": ("the Alphabetic property for letters", {r"\p{L}": r"\p{Alphabetic}"}),
    "cased-letters": ("cased letters only", {r"\p{L}": r"[\p{Lu}\p{Ll}\p{Lt}]"}),
    "word-letters": ("a letter class that includes the underscore", {r"\p{L}": r"[\p{L}_]"}),
    "word-characters": (r"\w for letters", {r"\p{L}": r"[\w&&[^\d]]"}),
    "no-modifier-letters": ("no modifier letters", {r"\p{L}": r"[\p{L}&&[^\p{Lm}]]"}),
    "no-marks": ("no class for marks", {r"\p{M}": _NOTHING}),
    "ascii-case": (
        "cases for ASCII letters only",
        {r"\p{Lu}": r"[\p{L}&&[^a-z]]", r"\p{Ll}": r"[\p{L}&&[^A-Z]]"},
    ),
    "ascii-digits": ("ASCII digits only", {r"\p{N}": "[0-9]"}),
    "decimal-digits": ("decimal digits only for numbers", {r"\p{N}": r"\p{Nd}"}),
    "ascii": ("ASCII letters and digits only", {r"\p{L}": "[A-Za-z]", r"\p{N}": "[0-9]"}),
    "bmp": (
        "classes that end at U+FFFF",
        {rf"\p{{{name}}}": rf"[\p{{{name}}}&&[\x{{0}}-\x{{ffff}}]]" for name in "LN"},
    ),
}
_CONTRACTIONS = "'s|'t|'re|'ve|'m|'ll|'d"
_REWRITES = {
    "case-sensitive": ("case-sensitive contractions", [("(?i:", "(?:")]),
    "case-insensitive": ("case-insensitive contractions", [(_CONTRACTIONS, f"(?i:{_CONTRACTIONS})")]),
    "no-lookahead": ("no look-ahead after whitespace", [(r"\s+(?!\S)|", "")]),
    **{
        f"digits{count}": (
            f"digit runs of {count}",
            [
                (r"\p{N}{1,3}", r"\p{N}" + count),
                (r"\p{N}+", r"\p{N}" + count),
                (r"|\p{N}|", rf"|\p{{N}}{count}|"),
            ],
        )
        for count in ("{1}", "{1,2}", "{1,3}", "{1,4}", "{1,}")
    },
}


def stored_suspects(description: Description | None, witness: Outcome, hint: str) -> Iterator[list[Patch]]:
    """Groups of patches. `hint` is the name that is looked for, if any."""
    text = witness.input if isinstance(witness.op, Encode) else ""
    yield [*_rewrites(), *(_dialects(description) if description else ())]
    if description and description.model == "WordPiece":
        cause = "The candidate gives one unknown token for a run of them."
        yield [Patch("model:unknowns-fused", "model", cause, after=partial(_fused, description.unk_id))]
    if description and isinstance(witness.op, Encode) and witness.kind == "mismatch":
        yield list(_ids(witness.expected, witness.actual, description.unk_id))
    if hint or len(text) <= _FEW_CHARACTERS:
        yield [*_characters(text + hint), *(_symbol_classes(text + hint) if description else ())]


def _on_answer(rewrite: Callable[[str], str], _: object, text: str) -> str:
    return rewrite(text)


def _rewrites() -> Iterator[Patch]:
    for key, (what, rewrite) in _TEXT_REWRITES.items():
        yield Patch(f"input:{key}", "normalizer", f"The candidate {what} before encoding.", before=rewrite)
        after = partial(_on_answer, rewrite)
        yield Patch(f"output:{key}", "decoder", f"The candidate {what} when decoding.", DECODE, after=after)
    cause = "The candidate puts a space before the text."
    yield Patch("input:prefix-space", "pre-tokenizer", cause, before=lambda text: text and " " + text)


def _characters(text: str) -> Iterator[Patch]:
    """An ASCII character is in too many inputs to be a trigger, so it gets experiments of its own."""
    for char in sorted(set(text) & set("\t\n\r !\"#$%&'()*+,-./:;<=>?@[\\]^_`{|}~")):
        for new in ("", " ", "\n", "    "):
            if new != char:
                what = f"turns {char!r} into {new!r}" if new else f"drops {char!r}"
                rewrite = partial(re.compile(re.escape(char)).sub, new)
                key = f"input:{char}->{new}"
                yield Patch(key, "normalizer", f"The candidate {what} before encoding.", before=rewrite)


def _with_id(old: int, new: Sequence[int], _: object, ids: list[int]) -> list[int]:
    return [each for index in ids for each in (new if index == old else [index])]


def _ids(expected: Sequence[int], actual: Sequence[int], unknown: int | None) -> Iterator[Patch]:
    """The unknown token and id 0 are in too many answers to be triggers, and ports mix them up."""
    ours, theirs = parting(expected, actual)
    if len(ours) == 1 and ours[0] in (0, unknown) and len(theirs) <= 1:
        cause = (
            f"The candidate gives {list(theirs) or 'nothing'} wherever the reference gives the id {ours[0]}."
        )
        yield Patch(f"id:{ours[0]}->{list(theirs)}", "model", cause, after=partial(_with_id, ours[0], theirs))


def _fused(unknown: int | None, _: object, ids: list[int]) -> list[int]:
    return [index for at, index in enumerate(ids) if index != unknown or ids[at - 1 : at] != [unknown]]


def _with_classes(classes: dict[str, str], pattern: str) -> str:
    """Oniguruma nests classes, so one spelling serves inside and outside brackets."""
    return ESCAPE.sub(lambda match: classes.get(match[0], match[0]), pattern)


def _with_replacements(pairs: Sequence[tuple[str, str]], pattern: str) -> str:
    return next((pattern.replace(old, new) for old, new in pairs if old in pattern), pattern)


def _dialects(description: Description) -> Iterator[Patch]:
    dialects: dict[str, tuple[str, Callable[[str], str]]] = {
        f"whitespace:{key}": (what, partial(_with_classes, {r"\s": f"[{chars}]", r"\S": f"[^{chars}]"}))
        for key, (what, chars) in _WHITESPACE.items()
    }
    dialects |= {key: (what, partial(_with_classes, classes)) for key, (what, classes) in _CLASSES.items()}
    dialects |= {key: (what, partial(_with_replacements, pairs)) for key, (what, pairs) in _REWRITES.items()}
    for key, (what, rewrite) in dialects.items():
        if with_patterns(rewrite, description).pre_tokenizer != with_patterns(str, description).pre_tokenizer:
            cause = f"The candidate splits text as if its pattern had {what}."
            yield Patch(f"regex:{key}", "pre-tokenizer", cause, edit=partial(with_patterns, rewrite))


def _symbol_classes(text: str) -> Iterator[Patch]:
    """An ASCII symbol in the wrong class: ports spell those classes out by hand."""
    for char in sorted(set(text) & set(string.punctuation)):
        code = rf"\x{{{ord(char):x}}}"
        without = {rf"\p{{{name}}}": rf"[\p{{{name}}}&&[^{code}]]" for name in "PS"}
        for what, classes in (
            ("in no class", without),
            ("a letter", {**without, r"\p{L}": rf"[\p{{L}}{code}]"}),
        ):
            cause = f"The candidate splits text as if {char!r} were {what}."
            edit = partial(with_patterns, partial(_with_classes, classes))
            yield Patch(f"regex:{char}:{what}", "pre-tokenizer", cause, edit=edit)
