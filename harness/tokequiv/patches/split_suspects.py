"""Suspects in the pre-tokenizer: another known one, a regex dialect, or Unicode tables of another age."""

import re
import string
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache, partial

from tokequiv.compare.structure import digest
from tokequiv.formats.description import Description, Step
from tokequiv.formats.gguf_pre import PRE_TOKENIZERS
from tokequiv.formats.steps import BYTE_LEVEL_REGEX, split_step
from tokequiv.inputs import unicode
from tokequiv.patches.patch import Patch

_ESCAPE = re.compile(r"\\[pP]\{\w+\}|\\.")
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
_BERT_STEPS: dict[str, list[Step]] = {
    "BertPreTokenizer": [{"type": "WhitespaceSplit"}, {"type": "Punctuation", "behavior": "Isolated"}]
}
OLDEST_TABLES = (8, 0)
"""No engine in use has Unicode tables older than this."""


def _split(pattern: str, behavior: str = "Isolated") -> Step:
    return {**split_step(pattern), "behavior": behavior}


def _as_regexes(step: Step) -> list[Step]:
    """A step with the classes that it has built in spelled out."""
    kind = step["type"]
    if kind == "ByteLevel" and step["use_regex"] and not step["add_prefix_space"]:
        return [_split(BYTE_LEVEL_REGEX), {**step, "use_regex": False}]
    if kind == "WhitespaceSplit":
        return [_split(r"\s+", "Removed")]
    if kind == "Digits":
        return [_split(r"\p{N}" if step.get("individual_digits") else r"\p{N}+")]
    if kind == "Punctuation":
        return [_split(r"[\p{P}!-/:-@\[-`{-~]", step.get("behavior", "Isolated"))]
    return [step]


def _rewritten(rewrite: Callable[[str], str], description: Description) -> Description:
    steps: list[Step] = []
    for original in (
        each for step in description.pre_tokenizer for each in _BERT_STEPS.get(step["type"], [step])
    ):
        spelled = _as_regexes(original)
        changed = [
            {**step, "pattern": {"Regex": rewrite(step["pattern"]["Regex"])}}
            if "Regex" in step.get("pattern", ())
            else step
            for step in spelled
        ]
        steps += [original] if changed == spelled else changed
    return replace(description, pre_tokenizer=tuple(steps))


def _with_classes(classes: dict[str, str], pattern: str) -> str:
    """Oniguruma nests classes, so one spelling serves inside and outside brackets."""
    return _ESCAPE.sub(lambda match: classes.get(match[0], match[0]), pattern)


def _with_replacements(pairs: Sequence[tuple[str, str]], pattern: str) -> str:
    return next((pattern.replace(old, new) for old, new in pairs if old in pattern), pattern)


def _with_steps(steps: Sequence[Step], keep: bool, description: Description) -> Description:
    return replace(description, pre_tokenizer=(*steps, *(description.pre_tokenizer if keep else ())))


def split_suspects(description: Description) -> Iterator[Patch]:
    dialects: dict[str, tuple[str, Callable[[str], str]]] = {
        f"whitespace:{key}": (what, partial(_with_classes, {r"\s": f"[{chars}]", r"\S": f"[^{chars}]"}))
        for key, (what, chars) in _WHITESPACE.items()
    }
    dialects |= {key: (what, partial(_with_classes, classes)) for key, (what, classes) in _CLASSES.items()}
    dialects |= {key: (what, partial(_with_replacements, pairs)) for key, (what, pairs) in _REWRITES.items()}
    for key, (what, rewrite) in dialects.items():
        if _rewritten(rewrite, description).pre_tokenizer != _rewritten(str, description).pre_tokenizer:
            cause = f"The candidate splits text as if its pattern had {what}."
            yield Patch(f"regex:{key}", "pre-tokenizer", cause, edit=partial(_rewritten, rewrite))
    further: dict[str, Step] = {
        "single digits": {"type": "Digits", "individual_digits": True},
        "runs of digits": {"type": "Digits", "individual_digits": False},
        "punctuation": {"type": "Punctuation", "behavior": "Isolated"},
        "line ends": _split(r"\n"),
    }
    for what, step in further.items():
        cause = f"The candidate splits off {what} first, which the reference does not."
        yield Patch(f"split:+{what}", "pre-tokenizer", cause, edit=partial(_with_steps, [step], True))
    known: dict[str, tuple[str, Sequence[Step]]] = {}
    if description.byte_level:
        for name, pre in PRE_TOKENIZERS.items():
            known.setdefault(digest(pre.steps), (name, pre.steps))
    elif description.model == "WordPiece":
        known = {
            kind: (kind, [{"type": kind}]) for kind in ("Whitespace", "WhitespaceSplit", "BertPreTokenizer")
        }
    for name, steps in known.values():
        cause = f'The candidate splits text as the pre-tokenizer "{name}" does.'
        fix = "Use the reference's own pre-tokenizer."
        yield Patch(f"pre:{name}", "pre-tokenizer", cause, edit=partial(_with_steps, steps, False), fix=fix)


def class_suspects(text: str) -> Iterator[Patch]:
    """An ASCII symbol in the wrong class: ports spell those classes out by hand."""
    for char in sorted(set(text) & set(string.punctuation)):
        code = rf"\x{{{ord(char):x}}}"
        without = {rf"\p{{{name}}}": rf"[\p{{{name}}}&&[^{code}]]" for name in "PS"}
        for what, classes in (
            ("in no class", without),
            ("a letter", {**without, r"\p{L}": rf"[\p{{L}}{code}]"}),
        ):
            cause = f"The candidate splits text as if {char!r} were {what}."
            edit = partial(_rewritten, partial(_with_classes, classes))
            yield Patch(f"regex:{char}:{what}", "pre-tokenizer", cause, edit=edit)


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

    return _ESCAPE.sub(dated, pattern)


@cache
def unicode_version_suspects() -> list[Patch]:
    """The reference's splits with the classes of each Unicode version. Normalization is left as it is."""
    return [
        Patch(
            f"unicode:{version[0]}.{version[1]}",
            "pre-tokenizer",
            f"The candidate splits text with the classes of Unicode {version[0]}.{version[1]}.",
            edit=partial(_rewritten, partial(_as_of, version)),
            rule="unicode-version",
        )
        for version in (OLDEST_TABLES, *recent_characters())
    ]
