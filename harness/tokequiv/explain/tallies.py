"""How each condition fared on new inputs, and the words for the best of them."""

from collections.abc import Sequence
from typing import NamedTuple

from tokequiv.explain.conditions import Condition

_LONGEST = 130
"""A reader takes in a condition of this many characters."""


class Share(NamedTuple):
    differ: int
    tried: int

    @classmethod
    def of(cls, shown: Sequence[bool]) -> "Share":
        return cls(sum(shown), len(shown))

    @property
    def is_all(self) -> bool:
        return self.differ == self.tried

    @property
    def rate(self) -> float:
        return self.differ / max(1, self.tried)

    def __str__(self) -> str:
        return f"{self.differ} of {self.tried}"


class Tally(NamedTuple):
    condition: Condition
    plain: Share
    """The inputs that were made to meet it. They choose between conditions."""
    meeting: Share
    """All new inputs that meet it, also those that were made to refute it. They choose the words."""
    others: Share
    fewest_others: int
    """A condition that nearly every input meets says nothing."""

    @property
    def is_necessary(self) -> bool:
        return not self.others.differ and (
            self.others.tried >= self.fewest_others or not self.condition.phrase
        )

    @property
    def is_exact(self) -> bool:
        return self.is_necessary and self.meeting.is_all


def _often(tally: Tally) -> str:
    if not tally.condition.phrase:
        return f"On {tally.meeting} ordinary inputs."
    start = "Often" if 2 * tally.meeting.differ >= tally.meeting.tried else "At times"
    counts = f"{tally.meeting} such inputs differ, and {tally.others} others"
    return f"{start} when {tally.condition.phrase}: {counts}."


def in_words(tallies: Sequence[Tally], *, from_few: bool) -> str | None:
    """A condition that is needed and enough; else one of each, with how often the first is enough.

    What few inputs bore out, and none tried to refute, is told only with its counts.
    """
    needed = sorted(
        (each for each in tallies if each.is_necessary),
        key=lambda t: (
            not t.meeting.is_all,
            not t.plain.is_all,
            not t.condition.phrase and not t.plain.is_all,
        ),
    )
    if any(len(each.condition.phrase) <= _LONGEST and each.plain.is_all for each in tallies):
        needed = [each for each in needed if len(each.condition.phrase) <= 3 * _LONGEST]
    enough = min(
        (each for each in tallies if each.plain.is_all and each.condition.phrase and not each.others.is_all),
        key=lambda t: (len(t.condition.phrase) > _LONGEST, t.others.differ, -t.meeting.rate),
        default=None,
    )
    if needed and needed[0].condition.is_a_sample:
        return _often(needed[0])
    if needed:
        share, phrase = needed[0].meeting, needed[0].condition.phrase
        if share.is_all and not (from_few and phrase):
            return f"When {phrase}." if phrase else f"On all ordinary inputs: {share} differ."
        start = (
            f"Seen only when {phrase} ({share} such inputs differ)"
            if phrase
            else f"On {share} ordinary inputs"
        )
        if enough and enough.meeting.rate > share.rate and len(enough.condition.phrase) <= _LONGEST:
            return f"{start}, and most often when {enough.condition.phrase} ({enough.meeting})."
        return f"{start}."
    if enough:
        return (
            f"When {enough.condition.phrase}, and on some other inputs too."
            if enough.meeting.is_all and not from_few
            else _often(enough)
        )
    best = max(tallies, key=lambda each: each.plain.rate - each.others.rate, default=None)
    return _often(best) if best and 2 * best.plain.differ >= best.plain.tried else None
