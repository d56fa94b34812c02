"""What the prover says of two files, and the limits under which it says it."""

import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import ParamSpec

_P = ParamSpec("_P")

MOST_SECONDS = 120.0
"""For one pair. Real pairs need some seconds, and a pattern that counts to 512 under twenty."""
MOST_STATES = 100_000
"""Of one automaton. Real patterns need some hundreds, and one that counts to 512 some thousands."""
MOST_ENTRIES = 5_000_000
"""In all the sets that stand for those states. This keeps memory to some hundred megabytes."""
MOST_LEADS = 200
"""For one stage. A lead may fail to show because its neighbours merge into it, but seldom so many."""
CLAIMABLE = ("encode", "pair", "as_saved")
"""The operations that give ids for texts."""


class UndecidedError(Exception):
    """A construct that the prover does not know, or a limit. The message is a sentence for the report."""


class Clock:
    def __init__(self, seconds: float = MOST_SECONDS) -> None:
        self._seconds = seconds
        self._end = time.monotonic() + seconds

    def check(self) -> None:
        if time.monotonic() > self._end:
            raise UndecidedError(f"The prover reached its limit of {self._seconds:g} seconds.")


@dataclass(frozen=True)
class Ruling:
    """On one stage. One that is not `equal` may still be harmless: only an engine can refute."""

    stage: str
    equal: bool
    reason: str
    leads: tuple[str, ...] = ()
    """Texts on which the two may differ."""


@dataclass(frozen=True)
class Argument:
    rulings: tuple[Ruling, ...]
    assumptions: tuple[str, ...] = ()
    operations: tuple[str, ...] = ("encode",)
    """The names of those that the claim is about."""

    @property
    def gaps(self) -> list[Ruling]:
        return [each for each in self.rulings if not each.equal]


def ruled(stage: str, compare: Callable[_P, Ruling], *arguments: _P.args, **keywords: _P.kwargs) -> Ruling:
    try:
        return compare(*arguments, **keywords)
    except UndecidedError as error:
        return Ruling(stage, False, str(error))


def first_leads(leads: Iterable[str]) -> tuple[str, ...]:
    """Enough of them. A limit that is reached after one was found does not take it back."""
    found: dict[str, None] = {}
    try:
        for lead in leads:
            found[lead] = None
            if len(found) == MOST_LEADS:
                break
    except UndecidedError:
        if not found:
            raise
    return tuple(found)
