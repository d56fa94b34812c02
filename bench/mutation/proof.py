"""Turn a plan into a fault that is known to show, by replaying its own clues on `tokenizers`."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from itertools import islice
from random import Random
from typing import Any, Literal

from bench.mutation.bases import Base, load_base
from bench.mutation.edits import Edit, edited
from bench.mutation.plan import Clue, IdsOf, Plan
from bench.mutation.port import Port
from bench.plain import Plain

MAX_DRAWS = 200_000
MAX_LOADS = 10


class Unproven(Exception):
    """No clue of the plan tells the candidate from the reference."""


@dataclass(frozen=True)
class Witness:
    op: Literal["encode", "decode"]
    options: dict[str, bool]
    text: str | None = None
    ids: tuple[int, ...] | None = None


def replay(tokenizer: Plain, witness: Witness) -> Any:
    if witness.op == "decode":
        return tokenizer.decode(witness.ids, **witness.options)
    return tokenizer.encode(witness.text or "", **witness.options)


def witnesses(base: Base, clue: Clue) -> Iterator[Witness]:
    """The clue under each choice of options."""
    if isinstance(clue, str):
        for add, parse in ((False, True), (True, True), (False, False)):
            yield Witness("encode", {"add_special": add, "parse_special": parse}, text=clue)
        return
    if isinstance(clue, IdsOf):
        ids = base.tokenizer.encode(clue.text, add_special=False)
    else:
        ids = [base.tokenizer.native.token_to_id(piece) for piece in clue]
    for skip in (False, True):
        yield Witness("decode", {"skip_special": skip}, ids=tuple(ids))


def is_tolerated(base: Base, expected: Any, actual: Any) -> bool:
    """Whether this may be only ids that are not UTF-8, or a tie between Unigram segmentations."""
    if isinstance(expected, str):
        return "\ufffd" in expected
    if not base.scores or not isinstance(actual, list):
        return False
    sides = [[base.tokenizer.native.id_to_token(each) or "" for each in ids] for ids in (expected, actual)]
    first, second = (sum(base.scores.get(piece, 0) for piece in side) for side in sides)
    return "".join(sides[0]) == "".join(sides[1]) and math.isclose(first, second, abs_tol=1e-3)


def _shows(base: Base, port: Port, witness: Witness) -> bool:
    expected = replay(base.tokenizer, witness)
    actual: object
    try:
        if witness.op == "encode":
            actual = port.encode(witness.text or "", **witness.options)
        else:
            actual = port.decode(list(witness.ids or ()), **witness.options)
    except Exception as error:
        actual = error
    return actual != expected and not is_tolerated(base, expected, actual)


def candidate_text(base: Base, edit: Edit | None) -> str:
    return edited(base.text, edit) if edit else base.text


@cache
def plant(plan: Plan, seed: int) -> tuple[Edit | None, Witness]:
    """The first draw that shows, with the input that shows it."""
    base = load_base(plan.base)
    random = Random(f"{seed} {plan.name}")
    draws = (plan.recipe(base, random) for _ in range(MAX_DRAWS if plan.seeded else 1))
    for draw in islice(filter(None, draws), MAX_LOADS):
        port = Port(candidate_text(base, draw.edit), plan.quirk)
        for clue in draw.clues:
            for witness in witnesses(base, clue):
                if _shows(base, port, witness):
                    return draw.edit, witness
    raise Unproven(f"{plan.name}: no witness with seed {seed}")
