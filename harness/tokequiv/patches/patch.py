"""A change to the reference that may make it answer as the candidate does."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any

from tokequiv.compare.structure import Difference
from tokequiv.formats.description import Description
from tokequiv.ops.operation import Op
from tokequiv.patches.changes import AnyChange

ENCODE, DECODE = frozenset({"encode"}), frozenset({"decode"})
BOTH = ENCODE | DECODE

Run = Callable[[Op, Sequence[Any]], list[Any]]
"""It answers inputs."""
Model = Callable[[Description, Sequence[str]], list[list[int]]]
"""It gives the ids of words."""
Finder = Callable[[str], Iterable[tuple[int, int]]]


class Order(IntEnum):
    """Edits are made in this order, since each kind relies on the spelling that those before it leave."""

    FILES = 0
    STEPS = 1
    UNICODE_VERSION = 2
    CLASSES = 3
    CUTS = 4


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
    around: Callable[[Run, Op, Sequence[Any]], list[Any]] | None = None
    """Answers inputs, given what would answer them without it."""
    model: Callable[[Model, Description, Sequence[str]], list[list[int]]] | None = None
    """The same for words."""
    spared: Finder | None = None
    """The stretches of a text that the normalizer does not see."""
    unmatched: Finder | None = None
    """The special tokens in a text that are not parsed."""
    only: Mapping[str, bool] = field(default_factory=dict)
    """The options without which it does not act."""
    order: Order = Order.STEPS
    change: AnyChange | None = None
    """What it was made from, if it was fitted. It then has no `cause` of its own."""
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

    def acts_on(self, op: Op) -> bool:
        return op.name in self.ops and all(op.options.get(name) == on for name, on in self.only.items())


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
        order=Order.FILES,
    )
