"""Makes a text or a list of ids smaller, in rounds of trials.

A shrinker never asks an engine. It yields a round of trials, the best first, and is sent the first that still
differs, or None. Every trial is shorter than the input or plainer at the same length, so shrinking ends; and
an input of up to _MOST_TRIALS elements ends where no single element can be left out.
"""

from collections.abc import Generator, Iterable, Sequence
from itertools import islice
from typing import Any

Shrinker = Generator[list[Any], Any, None]

_SHORT = 16
"""Up to this length every stretch is tried, kept alone and cut out, which is under _MOST_TRIALS trials."""
_MOST_TRIALS = 400
"""A round of this many short trials costs an engine about as much as the call itself."""
_TRIAL_ITEMS = 120_000
"""A round's trials hold at most about this many characters or ids, so that a round is about one batch."""


def _cuts(item: Any, parts: int) -> Iterable[Any]:
    size = -(-len(item) // parts)
    return (item[:start] + item[start + size :] for start in range(0, len(item), size))


def _windows(item: Any, size: int, step: int = 1) -> Iterable[Any]:
    return (item[start : start + size] for start in range(0, len(item) - size + step, step))


def _limited(item: Any, trials: Iterable[Any], most: int = _MOST_TRIALS) -> list[Any]:
    kept: list[Any] = []
    total = 0
    for trial in islice(dict.fromkeys(trial for trial in trials if trial != item), most):
        if total > _TRIAL_ITEMS:
            break
        kept.append(trial)
        total += len(trial)
    return kept


def _shortest_run(unit: Any, longest: int) -> Generator[list[Any], Any, Any]:
    """Bisects for the fewest repeats that differ, given that `longest` do."""
    low = 0
    while longest - low > 1:
        middle = (low + longest) // 2
        if (yield [unit * middle]) is None:
            low = middle
        else:
            longest = middle
    return unit * longest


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
    if item and (found := (yield _limited(item, [item[:0], *_windows(item, 1)], 4000))) is not None:
        item = found
    while True:
        if len(item) > _SHORT and len(set(item)) == 1:
            item = yield from _shortest_run(item[:1], len(item))
            if len(item) > _SHORT:
                return
        found = (yield _plainer(item, plain)) if len(item) > 4 * _SHORT else None
        for trials in _shorter(item) if found is None else ():
            if (found := (yield trials)) is not None:
                break
        if found is None and (found := (yield _plainer(item, plain))) is None:
            return
        item = found
