"""Ids, fed one at a time after a prompt, to the chunks of text that an incremental decoder gives."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from tokequiv.ops.answers import Ids, are_texts, checked_ids, renumbered
from tokequiv.ops.decode import Decode
from tokequiv.ops.operation import IdsOf, Operation

PromptAndIds = tuple[Ids, Ids]
_SHORT = 12
"""Up to this many ids, every stretch in the middle is cut out too. More would make too many trials."""


@dataclass(frozen=True)
class Stream(Operation[PromptAndIds, list[str]]):
    skip_special: bool = False

    name = "stream"
    witness_keys = ("prompt", "ids")
    request_key = "streams"
    answer_form = "a list of strings"
    plainest = ((), (0,))
    moot_option = "skip_special"

    def witness(self, item: PromptAndIds) -> dict[str, Any]:
        return self.in_request(item)

    def from_witness(self, witness: Mapping[str, Any]) -> PromptAndIds:
        return checked_ids(witness["prompt"], "prompt"), checked_ids(witness["ids"], "ids")

    def in_request(self, item: PromptAndIds) -> dict[str, Any]:
        return {"prompt": list(item[0]), "ids": list(item[1])}

    def from_request(self, value: Any) -> PromptAndIds:
        return self.from_witness(value)

    def in_call(self, item: PromptAndIds) -> tuple[list[int], list[int]]:
        return list(item[0]), list(item[1])

    def read_answer(self, value: Any) -> list[str]:
        if not are_texts(value):
            raise ValueError
        "".join(value).encode()
        return list(value)

    def simpler(self, item: PromptAndIds) -> Iterable[PromptAndIds]:
        prompt, ids = item
        trials: list[PromptAndIds] = [((), ids), ((), prompt + ids)] if prompt else []
        trials += [(shorter, ids) for shorter in _shorter(prompt)]
        trials += [(prompt, shorter) for shorter in _shorter(ids)]
        return sorted(dict.fromkeys(trials), key=lambda each: len(each[0]) + len(each[1]))

    def placed(self, item: PromptAndIds, parts: Sequence[str], ids_of: IdsOf) -> PromptAndIds:
        whole, prompt = Decode().placed(self.tokens_in(item), parts, ids_of), item[0]
        cut = len(ids_of(parts[0]) + prompt) if prompt else 0
        return whole[:cut], whole[cut:]

    def of_text(self, text: str, ids_of: IdsOf) -> PromptAndIds:
        """Its first half is the prompt."""
        ids = ids_of(text)
        return ids[: len(ids) // 2], ids[len(ids) // 2 :]

    def tokens_in(self, item: PromptAndIds) -> Ids:
        return item[0] + item[1]

    def renumbered_input(self, item: PromptAndIds, table: Mapping[int, int]) -> PromptAndIds:
        return tuple(renumbered(item[0], table)), tuple(renumbered(item[1], table))

    def ids_to_show(self, item: PromptAndIds, answer: list[str] | None) -> Ids:
        return self.tokens_in(item)


def _shorter(ids: Ids) -> Iterator[Ids]:
    """It cuts by halves, and by one to four ids, since a character can take that many."""
    halves = {len(ids) >> shift for shift in range(1, 8)}
    for size in sorted(size for size in halves | {1, 2, 3, 4} if 0 < size < len(ids)):
        yield from (ids[:size], ids[-size:], ids[size:], ids[:-size])
        if len(ids) <= _SHORT:
            yield from (ids[:start] + ids[start + size :] for start in range(1, len(ids) - size))
