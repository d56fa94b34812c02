"""The syntax tree of an Oniguruma pattern, as far as it is needed to write texts for it and to edit it.

The reading is lenient: what it gets wrong costs an input its aim, and no verdict rests on it.
"""

import re
from dataclasses import dataclass

from tokequiv.inputs.patterns import is_scalar


@dataclass(frozen=True, eq=False)
class Character:
    source: str
    """A pattern for one character, as the `regex` module spells it."""
    literal: str | None = None
    """The only character that matches, if the pattern simply names it."""


@dataclass(frozen=True, eq=False)
class Group:
    branches: tuple[tuple["Node", ...], ...]
    names: tuple[str, ...] = ()
    """What a back reference may call it: its number, and any name."""


@dataclass(frozen=True, eq=False)
class Repeat:
    body: "Node"
    least: int
    most: int | None


@dataclass(frozen=True, eq=False)
class Lookaround:
    body: Group
    behind: bool
    negative: bool


@dataclass(frozen=True, eq=False)
class BackReference:
    name: str


Node = Character | Group | Repeat | Lookaround | BackReference

_ESCAPE = re.compile(r"\\(?:[pPxu]\{[^}]*\}|u[0-9a-fA-F]{4}|x[0-9a-fA-F]{1,2}|0[0-7]{0,2}|.)", re.DOTALL)
_OPENING = re.compile(
    r"""\((?:\?(?: (?P<look><?[=!]) | P?[<'](?P<name>\w+)[>'] | [>~]
    | (?P<on>[a-z]*)-?(?P<off>[a-z]*)(?P<scope>[:)]) ))?""",
    re.VERBOSE,
)
_QUANTIFIER = re.compile(r"(?P<sign>[?*+])[?+]?|\{(?=,?\d)(?P<least>\d*)(?P<comma>,?)(?P<most>\d*)\}\??")
_SIGNS = {"?": (0, 1), "*": (0, None), "+": (1, None)}
_BACK_REFERENCE = re.compile(r"\\(?:([1-9]\d?)|k[<'](\w+)[>'])")
_NO_TEXT = re.compile(r"[$^]|\\[AzZbBGKyY]|\(\?#[^)]*\)")
_FREE_SPACING = re.compile(r"(?:\s|#.*)*")
_SET_OPENING = re.compile(r"\[\^?\]?")
_RESPELLED = {r"\h": r"\p{AHex}", r"\H": r"\P{AHex}", r"\e": r"\x1b", r"\z": r"\Z", r"\Z": r"(?=\n?\Z)"}
_ANY_OF = {r"\R": r"[\n-\r\x85\u2028\u2029]", r"\N": ".", r"\O": r"[\s\S]", r"\X": r"[\s\S]"}


def for_regex_module(pattern: str) -> str:
    r"""Respells the escapes that the `regex` module lacks or reads otherwise: `\x{E9}` is `é`."""

    def respell(escape: re.Match[str]) -> str:
        if digits := re.fullmatch(r"\\[xu]\{?([0-9a-fA-F]{1,6})\}?", escape[0]):
            code = int(digits[1], 16)
            return re.escape(chr(code)) if is_scalar(code) else escape[0]
        return _RESPELLED.get(escape[0], escape[0])

    return _ESCAPE.sub(respell, pattern)


def parse(pattern: str) -> Group:
    """Returns the pattern's tree, without its anchors."""
    return parse_with_spans(pattern)[0]


def parse_with_spans(pattern: str) -> tuple[Group, dict[Node, tuple[int, int]]]:
    """Returns the tree, and where in the pattern each node below its root starts and ends."""
    parser = _Parser(pattern)
    return Group(parser.branches(frozenset())), parser.spans


class _Parser:
    def __init__(self, pattern: str) -> None:
        self._pattern = pattern
        self._at = 0
        self._captures = 0
        self.spans: dict[Node, tuple[int, int]] = {}

    def _take(self, syntax: re.Pattern[str]) -> re.Match[str] | None:
        if match := syntax.match(self._pattern, self._at):
            self._at = match.end()
        return match

    def _next_char(self) -> str:
        self._at += 1
        return self._pattern[self._at - 1 : self._at]

    def branches(self, flags: frozenset[str]) -> tuple[tuple[Node, ...], ...]:
        """Reads up to the end of the open group, or of the pattern."""
        branches: list[list[Node]] = [[]]
        while True:
            if "x" in flags:
                self._take(_FREE_SPACING)
            row, start = branches[-1], self._at
            if self._take(_NO_TEXT):
                continue
            if row and (quantifier := self._take(_QUANTIFIER)):
                row[-1], start = Repeat(row[-1], *_bounds(quantifier)), self.spans[row[-1]][0]
            elif opening := self._take(_OPENING):
                inner = flags.union(opening["on"] or "").difference(opening["off"] or "")
                if opening["scope"] == ")":
                    flags = inner
                else:
                    row.append(self._group(opening, inner))
            elif reference := self._take(_BACK_REFERENCE):
                row.append(BackReference(reference[1] or reference[2]))
            elif (source := self._atom()) == "|":
                branches.append([])
            elif source in ("", ")"):
                return tuple(map(tuple, branches))
            else:
                row.append(_character(source, flags))
            if row:
                self.spans.setdefault(row[-1], (start, self._at))

    def _group(self, opening: re.Match[str], flags: frozenset[str]) -> Node:
        if look := opening["look"]:
            return Lookaround(Group(self.branches(flags)), behind="<" in look, negative="!" in look)
        names: tuple[str, ...] = ()
        if opening[0] == "(" or opening["name"]:
            self._captures += 1
            names = (str(self._captures), opening["name"] or "")
        return Group(self.branches(flags), names)

    def _atom(self) -> str:
        """Reads one character, one escape, or a set with all the sets inside it."""
        start, depth = self._at, 0
        while True:
            if self._take(_SET_OPENING):
                depth += 1
            elif not self._take(_ESCAPE) and self._next_char() == "]":
                depth -= 1
            if depth <= 0 or self._at >= len(self._pattern):
                return self._pattern[start : self._at]


def _bounds(quantifier: re.Match[str]) -> tuple[int, int | None]:
    if sign := quantifier["sign"]:
        return _SIGNS[sign]
    least = int(quantifier["least"] or 0)
    if not quantifier["comma"]:
        return least, least
    return least, int(quantifier["most"]) if quantifier["most"] else None


def _character(source: str, flags: frozenset[str]) -> Character:
    literal = None
    if source != "." and (len(source) == 1 or (len(source) == 2 and not source[1].isalnum())):
        literal = source[-1]
    source = re.escape(literal) if literal else for_regex_module(_ANY_OF.get(source, source))
    return Character(f"(?i:{source})") if "i" in flags else Character(source, literal)
