"""A change to the reference that may make it answer as the candidate does."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from tokequiv.compare.structure import Difference
from tokequiv.formats.description import Description

ENCODE, DECODE = frozenset({"encode"}), frozenset({"decode"})
BOTH = ENCODE | DECODE


@dataclass(frozen=True, eq=False)
class Patch:
    key: str
    """Names the experiment in accept files, so it must not change between releases."""
    stage: str
    cause: str
    ops: frozenset[str] = ENCODE
    edit: Callable[[Description], Description] | None = None
    before: Callable[[Any], Any] | None = None
    """Rewrites the input."""
    after: Callable[[Mapping[str, bool], Any], Any] | None = None
    """Rewrites the answer, given the options."""
    forced: tuple[str, bool] | None = None
    """An option that the candidate takes to have this value, whatever it is told."""
    fix: str | None = None
    rule: str | None = None
    """The tolerated rule that it proves."""
    reference_at_fault: bool = False
    """It undoes a known defect of the reference's library."""
    from_file: bool = False
    """It is a difference between the two descriptions."""
    controls: Sequence[str] = ()
    """Texts that tell it from its like, to be tried besides the usual controls."""


def adopting(difference: Difference) -> Patch:
    ops = {"decoder": DECODE, "model": BOTH, "added-tokens": BOTH}.get(difference.stage, ENCODE)
    return Patch(
        difference.key,
        difference.stage,
        difference.sentence,
        ops,
        edit=difference.adopt,
        fix=difference.fix,
        from_file=True,
    )
