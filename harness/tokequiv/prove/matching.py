"""Where a backtracking regex engine finds its matches, without backtracking.

A pattern compiles to a program whose choices are ordered, and the engine takes the first choice that can
still succeed. Which instructions can succeed at a position depends only on the character there, and on
which can succeed at the next position. Call that set the *outlook*. Outlooks are then the states of a
deterministic automaton that reads a text from right to left. A lookahead is one more program, whose start
is in the outlook or is not.

Given the outlook at each position, matching from left to right is deterministic too. So an automaton that
reads from left to right need only guess the outlooks, and check each against the next. Exactly one run of
guesses reaches the end of the text.
"""

from collections.abc import Iterator
from functools import cache
from graphlib import TopologicalSorter
from itertools import pairwise
from typing import NamedTuple

from tokequiv.prove.alphabet import Alphabet, all_characters
from tokequiv.prove.argument import Clock, UndecidedError
from tokequiv.prove.automata import check_size
from tokequiv.prove.regex_syntax import Atom, Choice, Lookahead, Node, can_be_empty

_MOST_INSTRUCTIONS = 10_000
"""A count is unrolled. The longest real pattern, which counts 512 spaces, has about a thousand."""
_MATCHED = 0
"""The instruction that ends a match."""
TEXT_END = 0
"""The outlook after the last character."""


class _Read(NamedTuple):
    atom: Atom
    then: int


class _Either(NamedTuple):
    options: tuple[int, ...]


class _Look(NamedTuple):
    start: int
    negative: bool
    then: int


class Program:
    def __init__(self, tree: Node) -> None:
        """Raises UndecidedError."""
        if can_be_empty(tree):
            raise UndecidedError("The prover does not know a pattern that can match the empty text.")
        self.code: list[_Read | _Either | _Look | None] = [None]
        self.start = self._compile(tree, _MATCHED)
        self.reads = {at: each for at, each in enumerate(self.code) if isinstance(each, _Read)}

    def _add(self, instruction: _Read | _Either | _Look | None) -> int:
        if len(self.code) > _MOST_INSTRUCTIONS:
            raise UndecidedError(f"A pattern is past the prover's limit of {_MOST_INSTRUCTIONS:,} steps.")
        self.code.append(instruction)
        return len(self.code) - 1

    def _compile(self, node: Node, then: int) -> int:
        """The first instruction of the node, which goes on with `then`."""
        if isinstance(node, Atom):
            return self._add(_Read(node, then))
        if isinstance(node, Lookahead):
            return self._add(_Look(self._compile(node.body, _MATCHED), node.negative, then))
        if isinstance(node, Choice):
            return self._add(_Either(tuple(self._row(row, then) for row in node.branches)))
        order, start = -1 if node.lazy else 1, then
        if node.most is None:
            start = self._add(None)
            self.code[start] = _Either((self._compile(node.body, start), then)[::order])
        for _ in range((node.most or node.least) - node.least):
            start = self._add(_Either((self._compile(node.body, start), then)[::order]))
        return self._row((node.body,) * node.least, start)

    def _row(self, nodes: tuple[Node, ...], then: int) -> int:
        for node in reversed(nodes):
            then = self._compile(node, then)
        return then

    def needs(self, at: int) -> tuple[int, ...]:
        """The instructions at the same position on which this one's success depends."""
        instruction = self.code[at]
        if isinstance(instruction, _Look):
            return instruction.start, instruction.then
        return instruction.options if isinstance(instruction, _Either) else ()

    def next_atoms(self, start: int) -> Iterator[Atom]:
        seen, waiting = set(), [start]
        while waiting:
            if (at := waiting.pop()) not in seen:
                seen.add(at)
                waiting += self.needs(at)
                if at in self.reads:
                    yield self.reads[at].atom


@cache
def _long_folds() -> dict[str, str]:
    """Such as ß, which folds to `ss`."""
    blocks = (block for block in all_characters() if len(block.casefold()) > len(block))
    return {char: fold for block in blocks for char in block if len(fold := char.casefold()) > 1}


def _check_folds(program: Program, alphabet: Alphabet) -> None:
    """Under `(?i)`, one character of a pattern may match two of a text, and two may match one."""
    folded = [each for each in program.reads.values() if each.atom.folded]
    if not folded:
        return
    singles = set(alphabet.classes_of("".join(_long_folds())))
    doubles = {two for fold in _long_folds().values() for two in pairwise(alphabet.classes_of(fold))}
    for atom, then in folded:
        first = alphabet.matching[atom]
        second = {c for each in program.next_atoms(then) if each.folded for c in alphabet.matching[each]}
        if first & singles or any(left in first and right in second for left, right in doubles):
            raise UndecidedError("The prover does not know a case fold of several characters, as of ß to ss.")


class Matcher:
    """Outlooks are numbered."""

    def __init__(self, program: Program, alphabet: Alphabet, clock: Clock) -> None:
        _check_folds(program, alphabet)
        self._program = program
        needs = {at: program.needs(at) for at in range(len(program.code))}
        self._order = [at for at in TopologicalSorter(needs).static_order() if needs[at]]
        self._outlooks = [self._outlook(frozenset())]
        self.guesses: list[list[tuple[int, int]]] = [[]]
        """For each outlook, every class and next outlook from which it follows."""
        readers = [
            [(at, then) for at, (atom, then) in program.reads.items() if number in alphabet.matching[atom]]
            for number in range(len(alphabet.examples))
        ]
        numbers: dict[frozenset[int], int] = {}
        for later, outlook in enumerate(self._outlooks):  # which grows meanwhile
            clock.check()
            for number, reading in enumerate(readers):
                succeeding = frozenset(at for at, then in reading if then in outlook)
                if succeeding not in numbers:
                    numbers[succeeding] = len(self._outlooks)
                    self._outlooks.append(self._outlook(succeeding))
                    self.guesses.append([])
                    check_size(len(self._outlooks), len(self._outlooks) * len(program.code))
                self.guesses[numbers[succeeding]].append((number, later))

    def _outlook(self, succeeding_reads: frozenset[int]) -> set[int]:
        outlook = {_MATCHED, *succeeding_reads}
        for at in self._order:
            instruction = self._program.code[at]
            if isinstance(instruction, _Look):
                succeeds = (
                    instruction.then in outlook and (instruction.start in outlook) != instruction.negative
                )
            else:
                succeeds = not outlook.isdisjoint(self._program.needs(at))
            if succeeds:
                outlook.add(at)
        return outlook

    def start(self, outlook: int) -> int | None:
        """Where the program is after reading one character, if a match starts here."""
        start = self._program.start
        return self.go_on(start, outlook) if start in self._outlooks[outlook] else None

    def go_on(self, at: int, outlook: int) -> int | None:
        """The same for a match that is under way; None if it ends before this character."""
        succeeding = self._outlooks[outlook]
        while instruction := self._program.code[at]:
            if isinstance(instruction, _Read):
                return instruction.then
            if isinstance(instruction, _Look):
                at = instruction.then
            else:
                at = next(option for option in instruction.options if option in succeeding)
        return None
