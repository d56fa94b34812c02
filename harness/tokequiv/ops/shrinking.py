"""Makes a text or a list of ids smaller, in rounds of trials.

A shrinker never asks an engine. It yields a round of trials, the best first, and is sent the first that still
differs, or None. Every trial is shorter than the input or plainer at the same length, so shrinking ends; and
an input of up to _MOST_TRIALS elements ends where no single element can be left out. One that has to stay
long becomes a recipe: a filler, and the few elements that matter in the place where they stood.
"""

from collections.abc import Callable, Generator, Iterable, Sequence
from typing import Any

from tokequiv.ops.units import UNITS, cycled

Shrinker = Generator[list[Any], Any, None]

_SHORT = 16
"""Up to this length every stretch is tried, kept alone and cut out, which is under _MOST_TRIALS trials."""
_MOST_TRIALS = 400
"""A round of this many short trials costs an engine about as much as the call itself."""
_TRIAL_ITEMS = 120_000
"""A round's trials hold at most about this many characters or ids, so that a round is about one batch."""
_LONG = 1024
"""A longer input is cut by bisection, since a round has room for few trials of its length."""
_KEPT = 32
"""A recipe keeps about this many elements around what matters, which holds any token."""


def _cuts(item: Any, parts: int) -> Iterable[Any]:
    size = -(-len(item) // parts)
    return (item[:start] + item[start + size :] for start in range(0, len(item), size))


def _windows(item: Any, size: int, step: int = 1) -> Iterable[Any]:
    return (item[start : start + size] for start in range(0, len(item) - size + step, step))


def _limited(item: Any, trials: Iterable[Any], most: int = _MOST_TRIALS) -> list[Any]:
    kept: dict[Any, None] = {}
    total = 0
    for trial in trials:
        if len(kept) == most or total > _TRIAL_ITEMS:
            break
        if trial not in kept and trial != item:
            kept[trial] = None
            total += len(trial)
    return list(kept)


def _bisected(
    item: Any, trials_at: Callable[[int], list[Any]], too_much: int, step: int = 1
) -> Generator[list[Any], Any, Any]:
    """The trial for the greatest amount below `too_much` that still differs, to within a step."""
    amount = 0
    while too_much - amount > step:
        middle = (amount + too_much + 1) // 2
        if (found := (yield trials_at(middle))) is None:
            too_much = middle
        else:
            amount, item = middle, found
    return item


def _shortest_start(item: Any, most_cut: int) -> Generator[list[Any], Any, Any]:
    """A long input often ends just past the limit that it shows, so small cuts are tried first."""
    for cut in (1, _LONG // 4) if most_cut > _LONG else ():
        if (yield [item[:-cut]]) is None:
            most_cut = cut
            break
        item, most_cut = item[:-cut], most_cut - cut
    return (yield from _bisected(item, lambda size: [item[:-size]], most_cut))


def _fillings(part: Any, filler: Any) -> list[Any]:
    """The filler in the length of the part, in each unit that a port may count in."""
    lengths = [measure(part) for measure in UNITS.values()] if isinstance(part, str) else [len(part)]
    return [cycled(filler, length) for length in dict.fromkeys(lengths)]


def _recipe(whole: Any, fillers: Sequence[Any]) -> Generator[list[Any], Any, Any]:
    """Cuts a long input after the first place that differs, and blanks what comes before it."""
    item = yield from _shortest_start(whole, len(whole))
    if len(item) <= _LONG or (found := (yield [item[-size:] for size in (_KEPT, _LONG // 4, _LONG)])):
        return item if len(item) <= _LONG else found
    for filler in fillers:
        if found := (yield [each + item[-_KEPT:] for each in _fillings(item[:-_KEPT], filler)]):
            return (yield from _tightened(found))

    def head_blanked(size: int) -> list[Any]:
        return [each + item[size:] for each in _fillings(item[:size], fillers[0])]

    def tail_blanked(size: int) -> list[Any]:
        return [item[:-size] + each for each in _fillings(item[-size:], fillers[0])]

    # It needs its length, and differs somewhere else than at its end.
    item = yield from _bisected(item, head_blanked, len(item), _KEPT)
    return (yield from _bisected(item, tail_blanked, len(item), _KEPT))


def _tightened(item: Any) -> Generator[list[Any], Any, Any]:
    """Moves the end of a recipe as far forward as it goes, with less filler before it."""
    moved = yield from _bisected(item, lambda cut: [item[: -_KEPT - cut] + item[-_KEPT:]], _KEPT)
    return (yield from _shortest_start(moved, _KEPT))


def _shorter(item: Any) -> Iterable[list[Any]]:
    """Rounds of trials, from the boldest to the removal of one element."""
    if len(item) <= _SHORT:
        spans = [(start, end) for start in range(len(item)) for end in range(start + 1, len(item) + 1)]
        trials = [trial for start, end in spans for trial in (item[start:end], item[:start] + item[end:])]
        yield _limited(item, sorted(trials, key=len))
        return
    size = 4
    while size < len(item):
        yield _limited(item, _windows(item, size, size // 2))
        size *= 4
    parts = 2
    while parts < 2 * len(item) and parts <= _MOST_TRIALS:
        yield _limited(item, _cuts(item, parts))
        parts *= 4
    if len(item) <= _MOST_TRIALS:
        yield _limited(item, _cuts(item, len(item)))


def _plainer(item: Any, plain: Sequence[Any]) -> list[Any]:
    """Trials with one element, or all of its kind, swapped for an earlier one of `plain`."""
    trials = []
    for position in range(len(item)) if len(item) <= _SHORT else ():
        old = item[position : position + 1]
        for new in plain[: plain.index(old) if old in plain else None]:
            trials.append(item[:position] + new + item[position + 1 :])
    if len(item) > _SHORT and len(set(item)) > 1:
        trials += [new * len(item) for new in (*plain[:1], item[:1], item[-1:])]
    return _limited(item, trials)


def shrink_sequence(item: Any, plain: Sequence[Any]) -> Shrinker:
    """For a text or a tuple of ids. `plain` lists one-element sequences, the dullest first."""
    alone = (each if isinstance(item, str) else (each,) for each in dict.fromkeys(item))
    if item and (found := (yield _limited(item, [item[:0], *alone], 4000))) is not None:
        item = found
    while True:
        if len(item) > _SHORT and len(set(item)) == 1:
            item = yield from _shortest_start(item, len(item))
            if len(item) > _SHORT:
                return
        found = (yield _plainer(item, plain)) if len(item) > 4 * _SHORT else None
        if found is None and len(item) > _LONG:
            first = plain[0] if plain else item[:1]
            item = yield from _recipe(item, [first + plain[-1] if plain else first, first])
            if len(item) > _LONG:
                return
            continue
        for trials in _shorter(item) if found is None else ():
            if (found := (yield trials)) is not None:
                break
        if found is None and (found := (yield _plainer(item, plain))) is None:
            return
        item = found
