"""A text to its ids, after loading another spelling of the reference's file."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from tokequiv.formats.respellings import ORIGINAL, SPELLINGS
from tokequiv.ops.encode import Encode, GivesIds
from tokequiv.ops.operation import IdsOf

SpellingAndText = tuple[str, str]


@dataclass(frozen=True)
class Load(GivesIds[SpellingAndText]):
    add_special: bool = False
    parse_special: bool = True

    name = "load"
    witness_keys = ("spelling", "text")

    def witness(self, item: SpellingAndText) -> dict[str, Any]:
        return {"text": item[1], "spelling": item[0]}

    def from_witness(self, witness: Mapping[str, Any]) -> SpellingAndText:
        if not isinstance(name := witness["spelling"], str) or name not in (ORIGINAL, *SPELLINGS):
            raise ValueError(f'"spelling" must be one of {", ".join([ORIGINAL, *SPELLINGS])}')
        return name, Encode().from_witness(witness)

    def simpler(self, item: SpellingAndText) -> Iterable[SpellingAndText]:
        spelling, text = item
        sizes = [len(text) >> shift for shift in range(1, len(text).bit_length())]
        cuts = [text[:at] + text[at + size :] for size in sizes for at in range(0, len(text), size)]
        trials = [Encode.plainest, *cuts] if text != Encode.plainest else []
        return [(spelling, each) for each in dict.fromkeys(trials)]

    def placed(self, item: SpellingAndText, parts: Sequence[str], ids_of: IdsOf) -> SpellingAndText:
        return item[0], item[1].join(parts)
