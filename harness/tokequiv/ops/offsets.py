"""Text to the span of each of its tokens, in characters (code points), as `tokenizers` gives them."""

from dataclasses import dataclass
from typing import Any

from tokequiv.ops.answers import are_ids
from tokequiv.ops.encode import OnText

Spans = list[list[int]]


@dataclass(frozen=True)
class Offsets(OnText[Spans]):
    name = "offsets"
    witness_keys = ("text", "offsets")
    request_key = "texts"
    answer_form = "a list of [start, end]"

    def read_answer(self, value: Any) -> Spans:
        if not isinstance(value, list) or not all(are_ids(each) and len(each) == 2 for each in value):
            raise ValueError
        return value
