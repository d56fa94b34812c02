"""Ids to text."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from tokequiv.ops.answers import Ids, checked_ids, renumbered
from tokequiv.ops.operation import IdsOf, Operation
from tokequiv.ops.shrinking import Shrinker, shrink_sequence


@dataclass(frozen=True)
class Decode(Operation[Ids, str]):
    skip_special: bool = False

    name = "decode"
    witness_keys = ("ids",)
    request_key = "ids"
    answer_form = "a string"
    plainest = (0,)
    moot_option = "skip_special"

    def from_witness(self, witness: Mapping[str, Any]) -> Ids:
        return checked_ids(witness["ids"], "ids")

    def in_request(self, item: Ids) -> list[int]:
        return list(item)

    def read_answer(self, value: Any) -> str:
        if not isinstance(value, str):
            raise ValueError
        value.encode()
        return value

    def shrinker(self, item: Ids, plain_ids: Sequence[int]) -> Shrinker:
        return shrink_sequence(item, [(index,) for index in plain_ids])

    def placed(self, item: Ids, parts: Sequence[str], ids_of: IdsOf) -> Ids:
        return ids_of(parts[0]) + tuple(index for part in parts[1:] for index in item + ids_of(part))

    def of_text(self, text: str, ids_of: IdsOf) -> Ids:
        return ids_of(text)

    def tokens_in(self, item: Ids) -> Ids:
        return item

    def renumbered_input(self, item: Ids, table: Mapping[int, int]) -> Ids:
        return tuple(renumbered(item, table))

    def ids_to_show(self, item: Ids, answer: str | None) -> Ids:
        return item
