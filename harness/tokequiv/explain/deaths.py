"""Shrinks an input that crashes or hangs an engine, and keeps a witness clear of a limit that moves."""

import re
import time
from functools import partial
from typing import Any

from tokequiv.compare.outcome import NEAR_A_LIMIT, Outcome
from tokequiv.compare.pair import Pair
from tokequiv.compare.shrink import shrink_all
from tokequiv.ops.operation import Op

MOST_DEATHS = {"crash": 12, "hang": 3}
"""How many are examined. A crash costs a few restarts, and a hang the whole timeout besides."""
_SECONDS_TO_SHRINK = 60
"""It is the only budget in seconds, since the time of a restart varies a hundredfold between engines."""
_MARGIN = 20
"""A witness that is near a limit gets a twentieth more."""
_OUT_OF_STACK = re.compile(r"\bstack (?:size|overflow|space|level)|StackOverflow|recursion", re.IGNORECASE)


def runs_out_of_stack(outcome: Outcome) -> bool:
    """Such an error's limit moves with what else is on the stack. That of any other error is exact."""
    failure = outcome.failure
    if not failure or failure.kind != "error" or failure.batch or outcome.symptoms is not None:
        return False
    return len(outcome.input) > NEAR_A_LIMIT and bool(_OUT_OF_STACK.search(failure.message))


def past_the_limit(pair: Pair, witness: Outcome) -> Outcome:
    (longer,) = pair.ask(witness.op, [witness.input + witness.input[: len(witness.input) // _MARGIN]])
    return longer if runs_out_of_stack(longer) else witness


def shortest_to_cover(witness: Outcome) -> int:
    """The length from which a trigger holds: as far before a limit that moves as the witness is past it."""
    length = len(witness.input)
    return length - 2 * (length // _MARGIN) * runs_out_of_stack(witness)


def shrink_death(pair: Pair, outcome: Outcome) -> Outcome:
    """Every trial that succeeds costs a restart, so they go one by one, against the clock."""
    runner = pair.candidate.runner
    timeout = runner.hasty_timeout if outcome.kind == "hang" else runner.timeout
    deadline = time.monotonic() + _SECONDS_TO_SHRINK

    def test(op: Op, trials: list[Any]) -> list[Outcome | None]:
        outcomes = pair.ask(op, trials if time.monotonic() < deadline else [], singly=True, timeout=timeout)
        dead = {each.input: each for each in outcomes if each.kind == outcome.kind}
        return [dead.get(trial) for trial in trials]

    (witness,) = shrink_all([outcome], partial(test, outcome.op), pair.plain_ids)
    for option in sorted(witness.op.unusual):
        witness = test(witness.op.flipped(option), [witness.input])[0] or witness
    margin = len(witness.input) // _MARGIN if len(witness.input) > NEAR_A_LIMIT else 0
    if witness is outcome or (timeout == runner.timeout and not margin):
        return witness
    (confirmed,) = pair.ask(witness.op, [witness.input + witness.input[:margin]])
    return confirmed if confirmed.kind == outcome.kind else outcome
