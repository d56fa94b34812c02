"""Judges how an engine's time grows with the length of its input.

One reading says little on a busy machine. So the same amount of input is sent in eight pieces, in four, in
two and whole. Where time is linear, the four take alike, and other work slows them alike. Where it grows
with the square, each takes twice as long as the one before. Of several rounds, the least reading counts,
since other work can only add to it, and the rounds go on until each least reading has been repeated.
"""

from collections.abc import Sequence
from functools import cached_property
from itertools import pairwise
from typing import Any

from tokequiv.compare.judges.judge import Judge, Known, seen
from tokequiv.compare.outcome import Outcome
from tokequiv.compare.side import Side
from tokequiv.inputs import unicode
from tokequiv.ops.answers import Unsupported
from tokequiv.ops.operation import Op
from tokequiv.ops.timed import Timed

_PIECES = (8, 4, 2, 1)
PLAINLY, STILL = 4.0, 2.5
"""The whole takes this many times as long as its eighths: to be reported, and then to replay.

A square gives 8, and a heap or a cache that overflows under 2. The gap keeps a finding from coming and going.
"""
_LEAST_STEP = 1.2
_LEAST_SECONDS = 0.02
"""Below this, a reading is mostly the scheduler's."""
_BEYOND_THE_REFERENCE = 2
"""The candidate's growth, and its time for the whole, are at least this many times the reference's."""
_LEAST_ROUNDS, MOST_ROUNDS = 2, 8
_REPEATED = 1.3
"""A reading repeats the least one if it is within this factor."""
_SHORTEST = 64 * _PIECES[0]
_UNTIMED = Unsupported(f"an input is timed only if it is {_SHORTEST} long, and both sides answer its parts")
_KINDS = {"L": "letters", "N": "digits", "M": "combining marks", "Z": "spaces", "C": "line breaks or tabs"}
TEXT, IDS = "words", "ids"


def kind_of(item: Any) -> str:
    """What a long input is made of, as far as that decides an engine's time."""
    if not isinstance(item, str):
        return IDS
    majors = {unicode.category(char)[0] for char in set(item[:200])} or {"Z"}
    return _KINDS.get(majors.pop(), "signs") if len(majors) == 1 else TEXT


def _growth(readings: Sequence[float]) -> float:
    return readings[-1] / readings[0] if readings[-1] >= _LEAST_SECONDS else 0


def _has_settled(rounds: Sequence[Sequence[float]]) -> bool:
    """Growth takes one round more to believe."""
    columns = [sorted(each) for each in zip(*rounds, strict=True)]
    enough = len(rounds) >= _LEAST_ROUNDS + (_growth([each[0] for each in columns]) >= STILL)
    return enough and all(each[1] <= _REPEATED * each[0] for each in columns)


def _round(side: Side, op: Op, item: Any, number: int) -> list[float] | None:
    """No two pieces have one length, so that no cache answers for the engine."""
    readings = []
    for count in _PIECES:
        lengths = [len(item) // count - number * count - at for at in range(count)]
        if (seconds := side.seconds_for(op, [item[:length] for length in lengths])) is None:
            return None
        readings.append(seconds)
    return readings


class TimeJudge(Judge):
    @cached_property
    def _readings(self) -> dict[tuple[Op, Any], list[list[float]] | None]:
        """Those of the reference and of the candidate. An input is timed once, so that all who ask agree."""
        return {}

    def look(self, op: Op, items: Sequence[Any], known: Known) -> list[Outcome]:
        assert isinstance(op, Timed)
        return [self._outcome(op, item) for item in items]

    def is_slow(self, op: Timed, item: Any, bar: float) -> bool:
        if (op, item) not in self._readings:
            self._readings[op, item] = self._measure(op.inner, item) if len(item) >= _SHORTEST else None
        if not (readings := self._readings[op, item]):
            return False
        ours, theirs = readings
        steady = all(later >= _LEAST_STEP * earlier for earlier, later in pairwise(theirs))
        beyond = max(bar, _BEYOND_THE_REFERENCE * _growth(ours))
        return (
            (steady or bar < PLAINLY)
            and _growth(theirs) >= beyond
            and theirs[-1] >= _BEYOND_THE_REFERENCE * ours[-1]
        )

    def _measure(self, op: Op, item: Any) -> list[list[float]] | None:
        rounds: list[list[list[float]]] = [[], []]
        for number in range(1, MOST_ROUNDS + 1):
            for side, own in zip((self.pair.reference, self.pair.candidate), rounds, strict=True):
                if (readings := _round(side, op, item, number)) is None:
                    return None
                own.append(readings)
            if _has_settled(rounds[1]):
                break
        return [list(map(min, *own)) for own in rounds]

    def _outcome(self, op: Timed, item: Any) -> Outcome:
        slow = self.is_slow(op, item, STILL)
        if not (readings := self._readings[op, item]):
            return Outcome(op, item, _UNTIMED, _UNTIMED)
        expected, actual = (
            [[len(item) // count, round(total / count, 4)] for count, total in zip(_PIECES, own, strict=True)]
            for own in readings
        )
        kind = kind_of(item)
        sentence = (
            f"On a long run of {kind}, the candidate's time to {op.inner.name} grows far faster than "
            "the input, and the reference's does not."
        )
        symptom = seen(f"slow:{op.inner.name}", f"slow on {kind}", sentence)
        return Outcome(op, item, expected, actual, (symptom,) if slow else ())
