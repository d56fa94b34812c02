"""Examples from a strategy, decided by a seed and nothing else.

This draws from Hypothesis's generator without its test runner, which reads profiles, writes to
`.hypothesis`, and takes several times as long over an example.
"""

from contextlib import suppress
from random import Random
from typing import Any, TypeVar

from hypothesis.control import BuildContext
from hypothesis.errors import StopTest, Unsatisfiable, UnsatisfiedAssumption
from hypothesis.internal.conjecture.data import ConjectureData
from hypothesis.internal.conjecture.providers import COLLECTION_DEFAULT_MAX_SIZE, HypothesisProvider
from hypothesis.strategies import SearchStrategy

T = TypeVar("T")

_ATTEMPTS = 1000


class _SeededProvider(HypothesisProvider):
    def _maybe_draw_constant(self, *args: Any, **kwargs: Any) -> None:
        """Hypothesis would mix in constants from whichever source files happen to be imported."""

    def draw_bytes(self, min_size: int = 0, max_size: int = COLLECTION_DEFAULT_MAX_SIZE) -> bytes:
        if min_size == max_size and self._random:  # at once, not byte by byte
            return self._random.randbytes(min_size)
        return super().draw_bytes(min_size, max_size)


def sample(strategy: SearchStrategy[T], count: int, seed: int) -> list[T]:
    """`count` examples, which may repeat. A larger count gives the same ones first."""
    random = Random(str(seed))  # as a number, -1 would seed like 1
    return [_draw(strategy, random) for _ in range(count)]


def _draw(strategy: SearchStrategy[T], random: Random) -> T:
    for _ in range(_ATTEMPTS):
        data = ConjectureData(random=random, provider=_SeededProvider)
        with suppress(StopTest, UnsatisfiedAssumption), BuildContext(data, wrapped_test=sample):
            return data.draw(strategy)
    raise Unsatisfiable(f"{strategy!r} gave no example in {_ATTEMPTS} attempts")
