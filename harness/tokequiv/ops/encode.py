"""Text to ids."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from tokequiv.ops.answers import are_ids, renumbered
from tokequiv.ops.operation import Answer, IdsOf, Input, Operation
from tokequiv.ops.shrinking import Shrinker, shrink_sequence

_PLAIN_CHARACTERS = "a0 "
"""A letter, a digit and a space: what a character that does not matter is swapped for, the dullest first."""


class GivesIds(Operation[Input, list[int]]):
    """An operation whose answer is a list of ids."""

    answer_form = "a list of integers"

    def read_answer(self, value: Any) -> list[int]:
        if not are_ids(value):
            raise ValueError
        ids: list[int] = value
        return ids

    def renumbered_answer(self, answer: list[int], table: Mapping[int, int]) -> list[int]:
        return renumbered(answer, table)

    def ids_to_show(self, item: Input, answer: list[int] | None) -> Sequence[int] | None:
        return answer


@dataclass(frozen=True)
class OnText(Operation[str, Answer]):
    """An operation whose input is a text."""

    add_special: bool = False
    parse_special: bool = True

    plainest = "a"
    moot_option = "parse_special"

    def from_witness(self, witness: Mapping[str, Any]) -> str:
        if not isinstance(text := witness["text"], str):
            raise ValueError('"text" must be a string')
        return text

    def shrinker(self, item: str, plain_ids: Sequence[int]) -> Shrinker:
        return shrink_sequence(item, list(_PLAIN_CHARACTERS))

    def placed(self, item: str, parts: Sequence[str], ids_of: IdsOf) -> str:
        return item.join(parts)

    def of_text(self, text: str, ids_of: IdsOf) -> str:
        return text

    def tokens_in(self, item: str) -> str:
        return item


@dataclass(frozen=True)
class Encode(OnText[list[int]], GivesIds[str]):
    name = "encode"
    witness_keys = ("text",)
    request_key = "texts"
