"""Examples from a strategy, decided by a seed and nothing else.

Hypothesis's test runner reads profiles, mixes in constants from whichever modules are imported, and caches
those in `.hypothesis`. Its entry point for fuzzers does none of that: it reads every choice from the bytes
that it is given, which here come from a seeded generator.

Older releases read `st.integers(low, high)` from bytes wrongly unless `low` is 0, and `st.permutations` with
it: they miss values, or find none. A strategy that is sampled uses `st.sampled_from` in their place.
"""

from concurrent.futures import ThreadPoolExecutor
from random import Random
from typing import Any, TypeVar

from hypothesis import Verbosity, given, settings
from hypothesis.errors import Unsatisfiable
from hypothesis.strategies import SearchStrategy

T = TypeVar("T")

_ATTEMPTS = 1000
"""Rejections in a row before giving up: enough for a filter that passes one example in a hundred."""
_BYTES_PER_EXAMPLE = 8192
"""Several times what the largest example of our strategies takes. One that needs more is drawn again."""


def _quiet_settings() -> settings:
    """Returns settings that override each one by which a user's profile could make a draw print or write."""
    chosen: dict[str, Any] = {"database": None, "verbosity": Verbosity.quiet, "backend": "hypothesis"}
    if hasattr(settings, "observability"):  # Older releases lack it.
        chosen["observability"] = False
    return settings(**chosen)


def sample(strategy: SearchStrategy[T], count: int, seed: int) -> list[T]:
    """Returns `count` examples, which may repeat. A larger count gives the same ones first."""
    # Hypothesis refuses a test inside another on the same thread, and the caller may be one.
    with ThreadPoolExecutor(max_workers=1) as thread:
        return thread.submit(_draw, strategy, count, seed).result()


def _draw(strategy: SearchStrategy[T], count: int, seed: int) -> list[T]:
    examples: list[T] = []

    @_quiet_settings()
    @given(strategy)
    def keep(example: T) -> None:
        examples.append(example)

    draw_from = keep.hypothesis.fuzz_one_input  # type: ignore[attr-defined]
    random = Random(str(seed))  # As a number, -1 would seed like 1.
    for _ in range(count):
        if all(draw_from(random.randbytes(_BYTES_PER_EXAMPLE)) is None for _ in range(_ATTEMPTS)):
            raise Unsatisfiable(f"{strategy!r} gave no example in {_ATTEMPTS} attempts")
    return examples
