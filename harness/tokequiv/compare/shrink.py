"""Shrinks many inputs at once, so that each round of trials is one batch for the engines."""

from collections.abc import Callable, Sequence
from itertools import islice
from typing import Any

from tokequiv.compare.outcome import Outcome

Test = Callable[[list[Any]], Sequence[Outcome | None]]
"""It gives each trial's outcome if the trial still shows the difference, and None if not."""

_MOST_ROUNDS = 120
"""Bisecting a run of a million takes 20 rounds; only an engine that answers at random needs this many."""


def shrink_all(outcomes: Sequence[Outcome], test: Test, plain_ids: Sequence[int] = ()) -> list[Outcome]:
    """The smallest outcome that is reached from each. `plain_ids` stand in for ids that do not matter."""
    best = list(outcomes)
    running = {index: outcome.op.shrinker(outcome.input, plain_ids) for index, outcome in enumerate(outcomes)}
    replies: dict[int, Any] = dict.fromkeys(running)
    for _ in range(_MOST_ROUNDS):
        trials: dict[int, list[Any]] = {}
        for index, each in list(running.items()):
            try:
                trials[index] = each.send(replies[index])
            except StopIteration:
                del running[index]
        if not running:
            break
        results = iter(test([trial for batch in trials.values() for trial in batch]))
        for index, batch in trials.items():
            found = [result for result in islice(results, len(batch)) if result is not None]
            replies[index] = found[0].input if found else None
            best[index] = found[0] if found else best[index]
    return best
