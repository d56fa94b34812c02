"""Long inputs, which grow step by step, so that an engine that is slow is told from one that hangs."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from tokequiv.audit.checker import Checker
from tokequiv.audit.comparison import Batch, Comparison
from tokequiv.compare.judges.time import IDS, PLAINLY, STILL, TEXT, kind_of
from tokequiv.compare.side import Side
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
        replace(check, candidates=able).ask([op], group)


def grows_alike(check: Checker, op: Op, unit: Any, longest: int) -> None:
    """Compares ever longer runs of the unit, until a candidate fails, or is slow."""
    for comparison in check.comparisons:
        with comparison.guarded(check.name):
            comparison.replay_entries(check.name, timed(op).name)
    before: dict[Comparison, list[list[float]]] = {each: [] for each in check.comparisons}
    size = _SHORTEST
    while before and size <= longest:
        item = cycled(unit, size + 1)
        for side in (check.reference, *(each.pair.candidate for each in before)):
            side.runner.seconds.clear()
        replace(check, candidates=list(before)).ask([op], [item])
        for comparison in list(before):
            times = _seconds(comparison, op, item)
            with comparison.guarded(check.name):
                if times and _may_go_on(check, comparison, op, item, times, before[comparison]):
                    before[comparison].append(times)
                    continue
                if times and size < longest:
                    comparison.ledger.skip(check.name, _TOO_SLOW)
            del before[comparison]
        size *= _STEP


def _seconds(comparison: Comparison, op: Op, item: Any) -> list[float]:
    """The reference's and the candidate's; none unless both answered."""
    sides = (comparison.pair.reference, comparison.pair.candidate)
    times = [side.runner.seconds.get((op.name, len(item))) for side in sides]
    return [] if None in times or comparison.stopped else [each or 0.0 for each in times]


def _may_go_on(
    check: Checker, comparison: Comparison, op: Op, item: Any, times: list[float], before: list[list[float]]
) -> bool:
    growths = [_growth(now, [each[side] for each in before]) for side, now in enumerate(times)]
    coming = max(now * min(max(_STEP, growth), _STEP**2) for now, growth in zip(times, growths, strict=True))
    suspicious = times[1] >= _NOTICEABLE and growths[1] >= _SUSPICIOUS * _STEP
    slow = (
        suspicious
        and _stands_out(comparison, op, item, times[1])
        and _is_slow(check, comparison, op, item, times[1], growths[1])
    )
    if slow or coming > _OF_THE_TIMEOUT * check.options.timeout:
        kind = kind_of(item)
        comparison.longest[kind] = min(len(item), comparison.longest.get(kind, len(item)))
        return False
    return True


def _growth(now: float, before: list[float]) -> float:
    """Of one step. A stall in the last one would hide it, so it is taken over the last two as well."""
    by_steps = ((now / then) ** (1 / steps) for steps, then in enumerate(reversed(before[-2:]), 1))
    return max(by_steps, default=_STEP**2)


def _stands_out(comparison: Comparison, op: Op, item: Any, seconds: float) -> bool:
    """From its own eighths and from the reference, whose time may have been that of an earlier audit."""

    def taken(side: Side, part: Any) -> float:
        side.runner.seconds.pop((op.name, len(part)), None)
        side.ask(op, [part])
        return side.runner.seconds.get((op.name, len(part)), 0.0)

    pair = comparison.pair
    eighth = min(taken(pair.candidate, item[: len(item) // 8 + 1 + at]) for at in range(_EIGHTHS))
    bar = 8 * eighth * (STILL if comparison.accepting else PLAINLY) / _SUSPICIOUS
    if seconds >= bar:  # the first input of its size pays for the memory too
        seconds = min(seconds, taken(pair.candidate, item[:-1]) or seconds)
    return seconds >= bar and seconds >= _SUSPICIOUS * taken(pair.reference, item)


def _is_slow(
    check: Checker, comparison: Comparison, op: Op, item: Any, seconds: float, growth: float
) -> bool:
    """An update goes by the lower bar, so that its entry covers what a later run may find."""
    while seconds >= 4 * _NOTICEABLE and growth >= 0.75 * _STEP**2:  # a half shows a plain square as well
        item, seconds = item[: len(item) // 2], seconds / 4
    measured = timed(next((each for each in (op, *op.variants()) if not comparison.pair.cannot(each)), op))
    bar = STILL if comparison.accepting else PLAINLY
    if slow := comparison.judges[measured.name].is_slow(measured, item, bar):
        comparison.compare(Batch(check.name, measured, [item]))
    return bool(slow)
