"""Two texts in one input to ids and type ids, with specials added."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from tokequiv.ops.answers import are_ids, are_texts, renumbered
from tokequiv.ops.operation import IdsOf, Operation

Texts = tuple[str, str]
Encoded = dict[str, Any]


@dataclass(frozen=True)
class EncodePair(Operation[Texts, Encoded]):
    name = "pair"
    witness_keys = ("pair",)
    request_key = "pairs"
    answer_form = '{"ids": [...], "type_ids": [...]}'
    plainest = ("a", "b")

    def from_witness(self, witness: Mapping[str, Any]) -> Texts:
        if not are_texts(texts := witness["pair"]) or len(texts) != 2:
            raise ValueError('"pair" must hold two texts')
        return texts[0], texts[1]

    def in_request(self, item: Texts) -> list[str]:
        return list(item)

    def in_call(self, item: Texts) -> Texts:
        return item

    def read_answer(self, value: Any) -> Encoded:
        ids, types = (value.get("ids"), value.get("type_ids")) if isinstance(value, dict) else (None, None)
        if not are_ids(ids) or not (types is None or are_ids(types)):
            raise ValueError
        return {"ids": ids, "type_ids": types}

    def simpler(self, item: Texts) -> Iterable[Texts]:
        for at, text in enumerate(item):
            if text == self.plainest[at]:
                continue
            sizes = [len(text) >> shift for shift in range(1, len(text).bit_length())]
            cuts = [cut for size in sizes for cut in (text[size:], text[:-size])]
            for new in dict.fromkeys([self.plainest[at], *cuts]):
                yield (item[0], new) if at else (new, item[1])

    def placed(self, item: Texts, parts: Sequence[str], ids_of: IdsOf) -> Texts:
        first, second = (text and text.join(parts) for text in item)
        return first, second

    def of_text(self, text: str, ids_of: IdsOf) -> Texts:
        return text[: len(text) // 2], text[len(text) // 2 :]

    def renumbered_answer(self, answer: Encoded, table: Mapping[int, int]) -> Encoded:
        return {**answer, "ids": renumbered(answer["ids"], table)}

    def ids_to_show(self, item: Texts, answer: Encoded | None) -> Sequence[int] | None:
        return answer["ids"] if answer else None
