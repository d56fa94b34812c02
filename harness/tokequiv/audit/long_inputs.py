"""Long inputs, which grow step by step, so that an engine that is slow is told from one that hangs."""

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import wait
from dataclasses import replace
from functools import partial
from typing import Any

import psutil

from tokequiv.adapters.memory import give_back, is_capped
from tokequiv.audit.checker import Checker
from tokequiv.audit.comparison import Batch, Comparison
from tokequiv.audit.helpers import Helpers
from tokequiv.compare.judges.time import IDS, MOST_ROUNDS, PLAINLY, STILL, TEXT, kind_of
from tokequiv.compare.side import Side
from tokequiv.inputs.seams import Run
from tokequiv.ops.operation import Op
from tokequiv.ops.timed import timed
from tokequiv.ops.units import cycled

_SHORTEST, _STEP = 1024, 4
_NOTICEABLE = 0.25
"""Seconds. An input that takes less is not timed, and where time is a square, the next takes under 4."""
_SUSPICIOUS = 1.5
"""Growth is timed where a step took this much more than its share, and than the reference."""
_EIGHTHS = 3
"""So many are timed before growth is measured in full, which takes ten times as long as the input."""
_OF_THE_TIMEOUT = 0.5
"""An input is not sent if it is expected to take this share of the time after which it would be a hang."""
_IDLE_CORE = 0.6
_CROWDED_BYTES = 512 << 20
"""Beside an audit of this size, a long input is not encoded twice at once: it takes 300 MB each time."""
_TOO_SLOW = "inputs on which an engine would be too slow were not sent"


def in_time(check: Checker, op: Op, items: Iterable[Any]) -> None:
    """Compares each input for the candidates that are not known to be too slow for it."""
    groups: dict[tuple[Comparison, ...], list[Any]] = {}
    for item in items:
        kinds = {kind_of(item), IDS if isinstance(item, tuple) else TEXT}
        able = tuple(
            each
            for each in check.comparisons
            if all(len(item) <= each.longest.get(k, len(item)) for k in kinds)
        )
        groups.setdefault(able, []).append(item)
    for able, group in groups.items():
        for comparison in (each for each in check.comparisons if each not in able):
            comparison.ledger.skip(check.name, _TOO_SLOW)
        replace(check, candidates=able, frugal=_is_crowded()).ask([op], group)


def grows_alike(check: Checker, op: Op, unit: Any, longest: int) -> None:
    """Compares ever longer runs of the unit, until a candidate fails, or is slow."""
    give_back()
    for comparison in check.comparisons:
        with comparison.guarded(check.name):
            comparison.replay_entries(check.name, timed(op).name)
    before: dict[Comparison, list[list[float]]] = {each: [] for each in check.comparisons}
    for item in _ever_longer(unit, longest):
        if not before:
            break
        for side in (check.reference, *(each.pair.candidate for each in before)):
            side.runner.seconds.clear()
        frugal = len(item) > longest and _is_crowded()  # freeing earlier would slow the next step
        replace(check, candidates=list(before), frugal=frugal).ask([op], [item])
        for comparison in list(before):
            times = _seconds(comparison, op, item)
            with comparison.guarded(check.name):
                if times and _may_go_on(check, comparison, op, item, times, before[comparison]):
                    before[comparison].append(times)
                    continue
                if times and len(item) <= longest:
                    comparison.ledger.skip(check.name, _TOO_SLOW)
            del before[comparison]
    wait(check.give_back())


def _is_crowded() -> bool:
    return bool(psutil.Process().memory_info().rss >= _CROWDED_BYTES)


def _ever_longer(unit: Any, longest: int) -> Iterator[Any]:
    size = _SHORTEST
    while size <= longest:
        yield cycled(unit, size + 1)
        size *= _STEP


def with_helpers(check: Checker, runs: Sequence[Run], later: Callable[[], Iterable[str]]) -> Iterator[Run]:
    """Yields the runs. Where one keeps an engine busy and a core idle, a helper starts on the rest.

    It also takes the long texts of a `later` check.
    """
    for at, run in enumerate(runs, 1):
        began, idle = time.monotonic(), psutil.cpu_times().idle
        yield run
        idle_cores = (psutil.cpu_times().idle - idle) / max(time.monotonic() - began, _NOTICEABLE)
        able = (each for each in check.comparisons if each.pair.candidate.runs_side_by_side)
        slow = [each for each in able if _outweighs_loading(each.pair.candidate)]
        if slow and idle_cores >= _IDLE_CORE and not is_capped():
            slowest = max(slow, key=lambda each: max(each.pair.candidate.runner.seconds.values()))
            if not (side := slowest.pair.candidate).ahead:
                series = [*(list(_ever_longer(*each)) for each in runs[at:]), *([text] for text in later())]
                slowest.helpers = Helpers(side, series, partial(_is_in_time, check.options.timeout))
            if slowest.helpers:
                slowest.helpers.add_one()


def _outweighs_loading(side: Side) -> bool:
    """Whether its last input took longer than a helper takes to start."""
    return max(side.runner.seconds.values(), default=0) >= max(_NOTICEABLE, side.runner.seconds_to_load)


def _seconds(comparison: Comparison, op: Op, item: Any) -> list[float]:
    """The reference's and the candidate's; none unless both answered."""
    sides = (comparison.pair.reference, comparison.pair.candidate)
    times = [side.runner.seconds.get((op.name, len(item))) for side in sides]
    return [] if None in times or comparison.stopped else [each or 0.0 for each in times]


def _may_go_on(
    check: Checker, comparison: Comparison, op: Op, item: Any, times: list[float], before: list[list[float]]
) -> bool:
    ours, theirs = ([each[side] for each in (*before, times)] for side in (0, 1))
    timeout, growth, pair = check.options.timeout, _growth(theirs), comparison.pair
    # Before a run is given up: a kept time may be a stall's, and helpers may have held the engine up.
    if not _is_in_time(timeout, ours):
        ours[-1] = times[0] = _again(pair.reference, op, item, times[0], 1)
    if not _is_in_time(timeout, theirs) and comparison.dismiss_helpers():
        theirs[-1] = times[1] = _again(pair.candidate, op, item, times[1], 1)
    kind = kind_of(item)
    slow = (
        kind not in comparison.seen_slow
        and times[1] >= _NOTICEABLE
        and growth >= _SUSPICIOUS * _STEP
        and _stands_out(comparison, op, item, times[1])
        and _is_slow(check, comparison, op, item, times[1], growth)
    )
    if slow and comparison.accepting:  # a later run has the higher bar, and may meet what lies beyond
        comparison.seen_slow.add(kind)
        slow = False
    if slow or not (_is_in_time(timeout, ours) and _is_in_time(timeout, theirs)):
        comparison.longest[kind] = min(len(item), comparison.longest.get(kind, len(item)))
        return False
    return True


def _is_in_time(timeout: float, times: list[float]) -> bool:
    """Whether the next step may be sent, after steps that took so long."""
    return times[-1] * min(max(_STEP, _growth(times)), _STEP**2) <= _OF_THE_TIMEOUT * timeout


def _growth(times: list[float]) -> float:
    """Of the last step. A stall in the one before would hide it, so it is taken over both as well."""
    by_steps = ((times[-1] / then) ** (1 / steps) for steps, then in enumerate(reversed(times[-3:-1]), 1))
    return max(by_steps, default=_STEP**2)


def _taken(side: Side, op: Op, item: Any) -> float:
    """0 if it gives no answer."""
    return side.seconds_for(op, [item]) or 0.0


def _again(side: Side, op: Op, item: Any, seconds: float, turn: int) -> float:
    """The lesser of two readings. No other has the length of this turn's, so no cache answers it."""
    return min(seconds, _taken(side, op, item[: -MOST_ROUNDS - turn]) or seconds)


def _stands_out(comparison: Comparison, op: Op, item: Any, seconds: float) -> bool:
    """From its own eighths and from the reference, whose time may have been that of an earlier audit."""
    pair = comparison.pair
    eighth = min(_taken(pair.candidate, op, item[: len(item) // 8 + 1 + at]) for at in range(_EIGHTHS))
    bar = 8 * eighth * (STILL if comparison.accepting else PLAINLY) / _SUSPICIOUS
    if seconds >= bar:  # the first input of its size pays for the memory too
        seconds = _again(pair.candidate, op, item, seconds, 2)
    return seconds >= bar and seconds >= _SUSPICIOUS * _taken(pair.reference, op, item)


def _is_slow(
    check: Checker, comparison: Comparison, op: Op, item: Any, seconds: float, growth: float
) -> bool:
    """An update goes by the lower bar, so that its entry covers what a later run may find."""
    comparison.dismiss_helpers()
    lengths = [len(item)]
    while seconds >= 4 * _NOTICEABLE and growth >= 0.75 * _STEP**2:  # a half may show it, and costs less
        lengths, seconds = [lengths[0] // 2, *lengths], seconds / 4
    measured = timed(next((each for each in (op, *op.variants()) if not comparison.pair.cannot(each)), op))
    bar = STILL if comparison.accepting else PLAINLY
    for part in (item[:length] for length in lengths):
        if comparison.judges[measured.name].is_slow(measured, part, bar):
            comparison.compare(Batch(check.name, measured, [part]))
            return True
    return False
