"""How two chains of splits cut every text, as one automaton.

A split gives each character a mark: it is joined to the one before, starts a word, or is dropped. The
texts with their right marks are a regular language, which `matching.py` gives for one split. In a chain, a
later split runs afresh on each word of the earlier ones, so it sees each cut as an end of text. That is
again an automaton, once the earlier marks are hidden.

The product of both sides' automata reads each character with both its marks, and accepts exactly the right
markings of all texts. So the two cut every text alike if none of its labels has two different marks.
Otherwise a shortest path through such a label spells a text that they cut differently.

The product also says where a given token can lie: run it from every state, under marks that keep it whole.
"""

from collections.abc import Iterable, Iterator, Sequence
from functools import cache, reduce
from typing import NamedTuple

from tokequiv.formats.description import Step
from tokequiv.prove.alphabet import DIGIT, PUNCTUATION, WHITESPACE, Alphabet
from tokequiv.prove.argument import Clock, UndecidedError
from tokequiv.prove.automata import Automaton, determinized
from tokequiv.prove.matching import TEXT_END, Matcher, Program
from tokequiv.prove.regex_syntax import Node, of_string, parse

JOINED, STARTS, DROPPED = range(3)
_Marked = tuple[int, int]
"""A class and its mark."""
_Both = tuple[int, int, int]
"""A class, and its mark on each side."""
_JOINS = {
    "Isolated": (),
    "Removed": (),
    "Contiguous": ((True, True), (False, False)),
    "MergedWithPrevious": ((False, True),),
    "MergedWithNext": ((True, False),),
}
"""By behaviour, the neighbouring stretches that stay together, as whether each of the two is a match."""
_BUILT_IN = {each.source: each for each in (DIGIT, PUNCTUATION, WHITESPACE)}


def _tree_of(split: Step) -> Node:
    ((kind, pattern),) = split["pattern"].items()
    if kind not in ("Regex", "String", "BuiltIn") or split["behavior"] not in _JOINS:
        raise UndecidedError(f"The prover does not know the split {split!r:.80}.")
    return _BUILT_IN[pattern] if kind == "BuiltIn" else (parse if kind == "Regex" else of_string)(pattern)


def _one_split(split: Step, matcher: Matcher, clock: Clock) -> Automaton[_Marked]:
    """A state is where a match under way has got to, the outlook, and whether the last character matched."""
    inverted, joins, removes = split["invert"], _JOINS[split["behavior"]], split["behavior"] == "Removed"
    State = tuple[int | None, int, bool | None]

    def moves(state: State) -> Iterator[tuple[_Marked, State]]:
        at, outlook, matched_before = state
        if outlook == TEXT_END:
            return
        at = None if at is None else matcher.go_on(at, outlook)
        same_stretch = at is not None
        at = at if same_stretch else matcher.start(outlook)
        matches = at is not None
        if removes and matches != inverted:
            mark = DROPPED
        elif matched_before is None:
            mark = STARTS
        else:
            same_stretch = same_stretch or not (matches or matched_before)
            joined = same_stretch or (matched_before != inverted, matches != inverted) in joins
            mark = JOINED if joined else STARTS
        for number, later in matcher.guesses[outlook]:
            yield (number, mark), (at, later, matches)

    starts: list[State] = [(None, outlook, None) for outlook in range(len(matcher.guesses))]
    return determinized(starts, moves, lambda state: state[1] == TEXT_END, clock)


def _chained(earlier: Automaton[_Marked], later: Automaton[_Marked], clock: Clock) -> Automaton[_Marked]:
    def moves(state: tuple[int, int]) -> Iterator[tuple[_Marked, tuple[int, int]]]:
        outer, inner = state
        for (number, mark), target in earlier.moves[outer].items():
            if mark != JOINED and not later.accepting[inner]:
                continue
            if mark == DROPPED:
                yield (number, DROPPED), (target, 0)
                continue
            options = later.moves[inner if mark == JOINED else 0]
            for label in ((number, each) for each in (JOINED, STARTS, DROPPED)):
                if label in options:
                    yield label, (target, options[label])

    return determinized(
        [(0, 0)], moves, lambda at: earlier.accepting[at[0]] and later.accepting[at[1]], clock
    )


def _product(ours: Automaton[_Marked], theirs: Automaton[_Marked], clock: Clock) -> Automaton[_Both]:
    def moves(state: tuple[int, int]) -> Iterator[tuple[_Both, tuple[int, int]]]:
        options = theirs.moves[state[1]]
        for (number, mark), target in ours.moves[state[0]].items():
            for other in (JOINED, STARTS, DROPPED):
                if (number, other) in options:
                    yield (number, mark, other), (target, options[number, other])

    return determinized([(0, 0)], moves, lambda at: ours.accepting[at[0]] and theirs.accepting[at[1]], clock)


class Place(NamedTuple):
    """Where a token is to lie."""

    side: int
    """Inside one word of the reference (0) or the candidate (1)."""
    whole: bool = False
    """It is all of that word."""
    disputed: bool = False
    """The other side cuts it or, if it is whole, does not have that word."""


_Reached = tuple[int, bool]
"""A state that a token has reached, and whether it was disputed so far."""
_Frontier = dict[_Reached, int]
"""For each of those, a state in which the token started."""


class Cuts:
    def __init__(
        self, ours: Sequence[Step], theirs: Sequence[Step], absent: Iterable[str], clock: Clock
    ) -> None:
        """The steps are splits in normal form. Raises UndecidedError."""
        self._clock = clock
        sides = [[(split, Program(_tree_of(split))) for split in each] for each in (ours, theirs)]
        atoms = (read.atom for side in sides for _, program in side for read in program.reads.values())
        self.alphabet = Alphabet(atoms, absent, clock)
        first = self._marking(sides[0])
        self._both = _product(first, first if ours == theirs else self._marking(sides[1]), clock)
        self.states = len(self._both.moves)
        self._surroundings = cache(self._find_surroundings)
        self._reached = cache(self._find_reached)
        self._can_end = cache(lambda states, place: any(self._ways_out(dict.fromkeys(states, 0), place)))
        self._anywhere = frozenset((state, False) for state in self._both.way_in)

    def _marking(self, splits: Sequence[tuple[Step, Program]]) -> Automaton[_Marked]:
        clock, numbers = self._clock, range(len(self.alphabet.examples))
        uncut = Automaton([{(each, mark): 1 for each in numbers} for mark in (STARTS, JOINED)], [True, True])
        automata = (_one_split(each, Matcher(code, self.alphabet, clock), clock) for each, code in splits)
        return reduce(lambda earlier, later: _chained(earlier, later, clock), automata, uncut)

    def _spelled(self, labels: Iterable[_Both]) -> str:
        return "".join(self.alphabet.examples[label[0]] for label in labels)

    def differing_texts(self, *, dropping: bool = False) -> list[str]:
        """The shortest first. With `dropping`, only those of which one side drops what the other keeps."""
        both = self._both
        paths = [
            (*both.way_in[state], label, *both.way_out[target])
            for state, moves in enumerate(both.moves)
            for label, target in moves.items()
            if label[1] != label[2] and (not dropping or DROPPED in label[1:])
        ]
        return list(dict.fromkeys(map(self._spelled, sorted(paths, key=lambda path: (len(path), path)))))

    def texts_around(self, token: bytes, place: Place) -> Iterator[str]:
        """Texts in which the token lies in such a place; none if no text has it there."""
        for text in self.alphabet.completions(token):
            fits = text and (not place.whole or text.encode() == token)
            if fits and self._can_lie(classes := self.alphabet.classes_of(text), place):
                before, after = self._surroundings(classes, place)
                yield before + text + after

    def _can_lie(self, classes: Sequence[int], place: Place) -> bool:
        """The tokens of a vocabulary reach few sets of states, so each step is worked out once."""
        self._clock.check()
        states = self._anywhere
        for at, number in enumerate(classes):
            if not (states := self._reached(states, number, place, at == 0)):
                return False
        return self._can_end(states, place)

    def _find_reached(
        self, states: frozenset[_Reached], number: int, place: Place, first: bool
    ) -> frozenset[_Reached]:
        return frozenset(self._advanced(dict.fromkeys(states, 0), number, place, first=first))

    def _find_surroundings(self, classes: tuple[int, ...], place: Place) -> tuple[str, str]:
        frontier = {(state, False): state for state in self._both.way_in}
        for at, number in enumerate(classes):
            frontier = self._advanced(frontier, number, place, first=at == 0)
        before, after = min(self._ways_out(frontier, place), key=lambda paths: len(paths[0]) + len(paths[1]))
        return self._spelled(before), self._spelled(after)

    def _ways_out(
        self, frontier: _Frontier, place: Place
    ) -> Iterator[tuple[Sequence[_Both], Sequence[_Both]]]:
        """The labels before and after a token."""
        for (state, disputed), origin in frontier.items():
            for after, disputed_at_end in self._endings(state, place):
                if disputed or disputed_at_end or not place.disputed:
                    yield self._both.way_in[origin], after

    def _advanced(self, frontier: _Frontier, number: int, place: Place, *, first: bool) -> _Frontier:
        marks = ((STARTS,) if place.whole else (STARTS, JOINED)) if first else (JOINED,)
        counts = place.disputed and (place.whole or not first)
        labels = [
            ((number, other, own) if place.side else (number, own, other), counts and own != other)
            for own in marks
            for other in (JOINED, STARTS, DROPPED)
        ]
        reached: _Frontier = {}
        for (state, disputed), origin in frontier.items():
            for label, disputes in labels:
                if (target := self._both.moves[state].get(label)) is not None:
                    reached.setdefault((target, disputed or disputes), origin)
        return reached

    def _endings(self, state: int, place: Place) -> Iterator[tuple[tuple[_Both, ...], bool]]:
        """Ways to end the text after a token, and whether the other side's word then goes on."""
        both = self._both
        if not place.whole or both.accepting[state]:
            yield both.way_out[state], False
        for label, target in both.moves[state].items() if place.whole else ():
            if label[1 + place.side] != JOINED:
                yield (label, *both.way_out[target]), label[2 - place.side] == JOINED
