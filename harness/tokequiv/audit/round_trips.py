"""Text to ids and back, within one engine and across two."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from tokequiv.audit.checker import Checker
from tokequiv.audit.comparison import Batch, Comparison
from tokequiv.compare.outcome import Outcome
from tokequiv.compare.shrink import shrink_all
from tokequiv.excuse.rules import TOLERATED
from tokequiv.ops.decode import Decode
from tokequiv.ops.encode import Encode
from tokequiv.ops.operation import Op

Ask = Callable[[Op, Sequence[Any]], list[Outcome]]


def round_trips_alike(check: Checker, texts: Sequence[str]) -> None:
    """Each side's ids are decoded by both. What a trip loses on both sides alike is shown as `lossy`."""
    for comparison in check.comparisons:
        with comparison.guarded(check.name):
            trips = _lossy(comparison, partial(_compare, comparison, check.name), texts)
            if lost := [each for each in trips if each]:
                shortest = min(lost, key=lambda each: len(each.input))
                (witness,) = shrink_all([shortest], partial(_lossy, comparison, comparison.judges.ask_aside))
                for _ in lost:
                    comparison.count(TOLERATED["lossy"], check.name, witness)
                comparison.book_asides(check.name)


def _compare(comparison: Comparison, check: str, op: Op, inputs: Sequence[Any]) -> list[Outcome]:
    return comparison.compare(Batch(check, op, inputs))


def _lossy(comparison: Comparison, ask: Ask, texts: Sequence[str]) -> list[Outcome | None]:
    """For each text, what it comes back as, where both sides agree on that and it is not the text."""
    encoded = ask(Encode(), texts)
    description = comparison.pair.description
    known = range(len(description.pieces) if description else 0)
    id_lists = [each.expected for each in encoded if isinstance(each.expected, list)]
    id_lists += [
        o.actual for o in encoded if o.differs and not o.failure and all(i in known for i in o.actual)
    ]
    decoded = [each for each in ask(Decode(), list(dict.fromkeys(map(tuple, id_lists)))) if not each.failure]
    alike = {each.input: each for each in decoded if not each.unanswered and comparison.known.is_right(each)}
    trips = {each.input: alike.get(tuple(each.expected)) for each in encoded if each.agrees}
    return [
        Outcome(Encode(), text, trip.expected, trip.actual)
        if (trip := trips.get(text)) and text not in (trip.expected, trip.actual)
        else None
        for text in texts
    ]
