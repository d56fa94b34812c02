"""Finite automata over any labels, made deterministic and as small as they can be."""

from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Generic, TypeVar

from tokequiv.prove.argument import MOST_ENTRIES, MOST_STATES, Clock, UndecidedError

Label = TypeVar("Label", bound=tuple[int, ...])
State = TypeVar("State", bound=Hashable)


@dataclass(frozen=True)
class Automaton(Generic[Label]):
    """It starts in state 0. Every state lies on a path from there to an accepting one."""

    moves: Sequence[dict[Label, int]]
    accepting: Sequence[bool]

    @cached_property
    def way_in(self) -> dict[int, tuple[Label, ...]]:
        """A shortest path to each state."""
        return _paths([0], [list(each.items()) for each in self.moves])

    @cached_property
    def way_out(self) -> dict[int, tuple[Label, ...]]:
        """A shortest path from each state to an accepting one."""
        ends = [state for state, accepts in enumerate(self.accepting) if accepts]
        return {state: path[::-1] for state, path in _paths(ends, _reversed(self.moves)).items()}


def check_size(states: int, entries: int) -> None:
    if states > MOST_STATES or entries > MOST_ENTRIES:
        limit = f"{MOST_STATES:,} states" if states > MOST_STATES else "memory for the states"
        raise UndecidedError(f"The prover reached its limit of {limit} of an automaton.")


def determinized(
    starts: Iterable[State],
    moves_of: Callable[[State], Iterable[tuple[Label, State]]],
    accepts: Callable[[State], bool],
    clock: Clock,
) -> Automaton[Label]:
    """The smallest automaton for what another one accepts, which may guess."""
    listed = cache(lambda state: list(moves_of(state)))
    subsets = [frozenset(starts)]
    numbers = {subsets[0]: 0}
    moves: list[dict[Label, int]] = []
    entries = 0
    while len(moves) < len(subsets):
        clock.check()
        reached: dict[Label, set[State]] = defaultdict(set)
        for state in subsets[len(moves)]:
            for label, target in listed(state):
                reached[label].add(target)
        moves.append({})
        for label in sorted(reached):
            if (subset := frozenset(reached[label])) not in numbers:
                numbers[subset] = len(subsets)
                subsets.append(subset)
                check_size(len(subsets), entries := entries + len(subset))
            moves[-1][label] = numbers[subset]
    return _smallest(moves, [any(map(accepts, subset)) for subset in subsets], clock)


def _smallest(moves: list[dict[Label, int]], accepting: list[bool], clock: Clock) -> Automaton[Label]:
    """Drops the states that lead nowhere, then parts the rest until no label tells two of a part apart."""
    earlier = _reversed(moves)
    alive = {state for state, accepts in enumerate(accepting) if accepts}
    waiting = list(alive)
    while waiting:
        fresh = {source for _, source in earlier[waiting.pop()]} - alive
        alive |= fresh
        waiting += fresh
    kept = {state: {k: to for k, to in moves[state].items() if to in alive} for state in sorted({0, *alive})}
    parts = _numbered({state: (accepting[state], *each) for state, each in kept.items()})
    while True:
        clock.check()
        part_of = parts.__getitem__
        finer = _numbered({at: (parts[at], *map(part_of, each.values())) for at, each in kept.items()})
        if finer == parts:
            break
        parts = finer
    members = {part: state for state, part in parts.items()}.values()
    return Automaton(
        [{label: parts[target] for label, target in kept[state].items()} for state in members],
        [accepting[state] for state in members],
    )


def _numbered(keys: dict[int, tuple[object, ...]]) -> dict[int, int]:
    numbers: dict[object, int] = {}
    return {state: numbers.setdefault(key, len(numbers)) for state, key in keys.items()}


def _reversed(moves: Sequence[dict[Label, int]]) -> list[list[tuple[Label, int]]]:
    earlier: list[list[tuple[Label, int]]] = [[] for _ in moves]
    for source, each in enumerate(moves):
        for label, target in each.items():
            earlier[target].append((label, source))
    return earlier


def _paths(starts: list[int], edges: Sequence[list[tuple[Label, int]]]) -> dict[int, tuple[Label, ...]]:
    paths: dict[int, tuple[Label, ...]] = dict.fromkeys(starts, ())
    waiting = deque(starts)
    while waiting:
        state = waiting.popleft()
        for label, target in sorted(edges[state]):
            if target not in paths:
                paths[target] = (*paths[state], label)
                waiting.append(target)
    return paths
