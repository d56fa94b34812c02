"""How a fault is written down: what changes, and the inputs that this change should affect."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from random import Random
from typing import NamedTuple

from bench.mutation.bases import Base
from bench.mutation.edits import Edit
from bench.mutation.port import Quirk


@dataclass(frozen=True)
class IdsOf:
    """A clue to decode: the reference's ids for this text."""

    text: str


# A text is encoded; a list of tokens is decoded.
Clue = str | list[str] | IdsOf


@dataclass(frozen=True)
class Draw:
    edit: Edit | None
    clues: Sequence[Clue]


# None for a draw that is seen to change nothing without loading it.
Recipe = Callable[[Base, Random], Draw | None]


@dataclass(frozen=True, eq=False)
class Plan:
    name: str
    base: str
    kind: str
    stage: str
    recipe: Recipe
    seeded: bool = False
    quirk: Quirk | None = None


class Label(NamedTuple):
    cause: str
    when: str


@dataclass
class Table:
    """Plans in order. Each takes the kind and the model-labelled stage of the last `section`."""

    plans: list[Plan] = field(default_factory=list)
    labels: dict[str, Label] = field(default_factory=dict)
    kind: str = ""
    stage: str = ""

    def section(self, kind: str, stage: str) -> None:
        self.kind, self.stage = kind, stage

    def file(self, base: str, name: str, edit: Edit, *clues: Clue) -> None:
        self.plans.append(Plan(f"{base}.{name}", base, self.kind, self.stage, lambda *_: Draw(edit, clues)))

    def quirk(self, base: str, name: str, quirk: Quirk, *clues: Clue) -> None:
        draw = Draw(None, clues)
        self.plans.append(Plan(f"{base}.{name}", base, self.kind, self.stage, lambda *_: draw, quirk=quirk))

    def labelled(self, name: str, quirk: Quirk, *clues: Clue, cause: str, when: str) -> None:
        base, _, rest = name.partition(".")
        self.quirk(base, rest, quirk, *clues)
        self.labels[name] = Label(cause, when)

    def drawn(self, base: str, name: str, recipe: Recipe, count: int = 1) -> None:
        for number in range(1, count + 1):
            self.plans.append(Plan(f"{base}.{name}-{number}", base, self.kind, self.stage, recipe, True))
