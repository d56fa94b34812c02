"""A strict reader for the part of Oniguruma's syntax that split patterns use.

A proof rests on it, so it refuses whatever it is not sure of. It does not interpret a class such as `\\s`:
that stays an atom, and the engine is asked what it matches.
"""

import re
from dataclasses import dataclass
from typing import NoReturn

from tokequiv.formats.limits import MAX_NESTING
from tokequiv.prove.argument import UndecidedError


@dataclass(frozen=True)
class Atom:
    """It matches one character."""

    source: str
    literal: str | None = None
    """The character, where the pattern simply names it."""
    folded: bool = False
    """Under `(?i)`."""


@dataclass(frozen=True)
class Choice:
    branches: tuple[tuple["Node", ...], ...]


@dataclass(frozen=True)
class Repeat:
    body: "Node"
    least: int
    most: int | None
    lazy: bool = False


@dataclass(frozen=True)
class Lookahead:
    body: "Node"
    negative: bool


Node = Atom | Choice | Repeat | Lookahead

ANY = Atom(r"[\s\S]")
_TEXT_END = Lookahead(ANY, negative=True)
_LINE_END = Lookahead(Atom(r"[^\n]"), negative=True)
_CLASS = re.compile(r"\.|\\[sSdDwWhH]|\\[pP]\{\^?[\w -]+\}")
_CODE = re.compile(r"\\x\{([0-9a-fA-F]{1,6})\}|\\u([0-9a-fA-F]{4})|\\x([0-7][0-9a-fA-F])")
_CONTROL = re.compile(r"\\([tnrfvae])")
_CONTROLS = dict(zip("tnrfvae", "\t\n\r\f\v\a\x1b", strict=True))
_PLAIN = re.compile(r"\\([^0-9A-Za-z])|([^\\.^$|?*+()\[{])")
_SET_OPENING = re.compile(r"\[\^?(?![\]:])")
_IN_A_SET = re.compile(r"\[:\^?[a-z]+:\]|\\[^cCM]|[^\\\[\]]")
_OPENING = re.compile(r"\((?![?*])|\(\?(?P<kind>[:=!>]|-?i:|<[A-Za-z_]\w*>)")
_FOLDING = re.compile(r"\(\?i\)")
_SIGN = re.compile(r"([?*+])([?+]?)")
_COUNT = re.compile(r"\{(?=,?[0-9])([0-9]{0,6})(,?)([0-9]{0,6})\}")
_SIGNS = {"?": (0, 1), "*": (0, None), "+": (1, None)}


def literal(char: str, *, folded: bool = False) -> Atom:
    return Atom(rf"\x{{{ord(char):X}}}", char, folded)


def of_string(text: str) -> Choice:
    return Choice((tuple(map(literal, text)),))


def as_string(tree: Choice) -> str | None:
    """The only text that the pattern matches, if it just spells one out."""
    row = tree.branches[0]
    chars = [node.literal for node in row if isinstance(node, Atom) and node.literal and not node.folded]
    return "".join(chars) if len(tree.branches) == 1 and len(chars) == len(row) else None


def can_be_empty(node: Node) -> bool:
    if isinstance(node, Choice):
        return any(all(map(can_be_empty, row)) for row in node.branches)
    if isinstance(node, Repeat):
        return node.least == 0 or can_be_empty(node.body)
    return isinstance(node, Lookahead)


def parse(pattern: str) -> Choice:
    """Raises UndecidedError."""
    parser = _Parser(pattern)
    tree = parser.choice(folded=False, depth=0)
    if parser.at < len(pattern):
        parser.refuse()
    return tree


def _bare(node: Node) -> Node:
    """Without the groups that hold only it."""
    while isinstance(node, Choice) and len(node.branches) == len(node.branches[0]) == 1:
        node = node.branches[0][0]
    return node


class _Parser:
    def __init__(self, pattern: str) -> None:
        self._pattern = pattern
        self.at = 0

    def refuse(self, start: int | None = None) -> NoReturn:
        start = self.at if start is None else start
        raise UndecidedError(
            f"The prover does not know the construct {self._pattern[start : start + 12]!r}, "
            f"at character {start} of a pattern."
        )

    def _take(self, syntax: re.Pattern[str]) -> re.Match[str] | None:
        if match := syntax.match(self._pattern, self.at):
            self.at = match.end()
        return match

    def _skip(self, text: str) -> bool:
        if found := self._pattern.startswith(text, self.at):
            self.at += len(text)
        return found

    def choice(self, *, folded: bool, depth: int) -> Choice:
        if depth > MAX_NESTING:
            self.refuse()
        folded = bool(self._take(_FOLDING)) or folded  # anywhere later, it would regroup the branches
        branches: list[list[Node]] = [[]]
        while self.at < len(self._pattern) and self._pattern[self.at] != ")":
            if self._skip("|"):
                branches.append([])
            else:
                start = self.at
                branches[-1].append(self._repeated(self._single(folded, depth), start))
        return Choice(tuple(map(tuple, branches)))

    def _single(self, folded: bool, depth: int) -> Node:
        start = self.at
        if opening := self._take(_OPENING):
            kind = opening["kind"]
            body = self.choice(folded=kind == "i:" or (folded and kind != "-i:"), depth=depth + 1)
            if not self._skip(")"):
                self.refuse(start)
            if kind in ("=", "!"):
                return Lookahead(body, negative=kind == "!")
            return self._possessive(_bare(body), start) if kind == ">" else body
        if self._skip(r"\z"):
            return _TEXT_END
        if self._skip("$"):
            return _LINE_END
        if char := self._character():
            return literal(char, folded=folded)
        if not self._take(_CLASS):
            self._set()
        return Atom(self._pattern[start : self.at], folded=folded)

    def _character(self) -> str | None:
        if code := self._take(_CODE):
            number = int(code[code.lastindex or 0], 16)
            if number > 0x10FFFF or 0xD800 <= number < 0xE000:
                self.refuse(code.start())
            return chr(number)
        if control := self._take(_CONTROL):
            return _CONTROLS[control[1]]
        plain = self._take(_PLAIN)
        return plain[1] or plain[2] if plain else None

    def _set(self) -> None:
        start, depth = self.at, 0
        while True:
            if self._take(_SET_OPENING):
                depth += 1
            elif depth and self._skip("]"):
                if not (depth := depth - 1):
                    return
            elif not (depth and self._take(_IN_A_SET)):
                self.refuse(start)

    def _repeated(self, node: Node, start: int) -> Node:
        if sign := self._take(_SIGN):
            repeat = self._repeat(node, *_SIGNS[sign[1]], start, lazy=sign[2] == "?")
            return self._possessive(repeat, start) if sign[2] == "+" else repeat
        if not (count := self._take(_COUNT)):
            return node
        least = int(count[1] or 0)
        most = (int(count[3]) if count[3] else None) if count[2] else least
        if most is not None and (most < max(least, 1) or (count[3] and not count[2])):
            self.refuse(start)
        if least == most == 1 and not isinstance(node, Atom):  # Oniguruma reads (?:ab){1}+ as ab+
            self.refuse(start)
        repeat = self._repeat(node, least, most, start, lazy=bool(count[2]) and self._skip("?"))
        return self._repeat(repeat, 1, None, start, lazy=False) if self._skip("+") else repeat

    def _repeat(self, body: Node, least: int, most: int | None, start: int, *, lazy: bool) -> Repeat:
        """Oniguruma has rules of its own for an empty round, and rewrites nested repeats that are lazy."""
        inner = _bare(body)
        if can_be_empty(body) or (isinstance(inner, Repeat) and (lazy or inner.lazy)):
            self.refuse(start)
        return Repeat(body, least, most, lazy)

    def _possessive(self, node: Node, start: int) -> Node:
        """It stops at its limit, or where the character does not come again: `x++` is `x+(?!x)`."""
        if not isinstance(node, Repeat) or node.lazy or not isinstance(atom := _bare(node.body), Atom):
            self.refuse(start)
        short = (Repeat(atom, node.least, node.most), Lookahead(atom, negative=True))
        return Choice((short,) if node.most is None else ((Repeat(atom, node.most, node.most),), short))
