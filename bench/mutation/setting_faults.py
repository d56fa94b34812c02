"""Faults in a file that leave every id of a short text as it is: saved settings, and offsets."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import tokenizers

from bench.mutation.bases import load_base, write_tokenizer
from bench.mutation.edits import Edit, chain, edited, put, template


def _truncation(length: int, direction: str = "Right") -> Edit:
    return put(
        "truncation", {"direction": direction, "max_length": length, "strategy": "LongestFirst", "stride": 0}
    )


def _padding(strategy: Any, multiple: int | None = None, direction: str = "Right") -> Edit:
    pad = {"pad_id": 0, "pad_type_id": 0, "pad_token": "[PAD]"}
    return put(
        "padding", {"strategy": strategy, "direction": direction, "pad_to_multiple_of": multiple, **pad}
    )


@dataclass(frozen=True)
class SettingFault:
    name: str
    kind: str
    edit: Edit
    texts: tuple[str, ...]
    """One batch that shows it."""

    @property
    def base(self) -> str:
        return self.name.partition(".")[0]

    def write(self, folder: Path) -> Path:
        return write_tokenizer(edited(load_base(self.base).text, self.edit), folder)

    def is_proven(self) -> bool:
        """On a plain loader, which needs tokenizers before 1.0."""
        text = load_base(self.base).text
        right, given = (
            [
                (each.ids, each.offsets)
                for each in tokenizers.Tokenizer.from_str(file).encode_batch(self.texts)
            ]
            for file in (text, edited(text, self.edit))
        )
        return right != given


_UNTRIMMED = chain(put("pre_tokenizer/trim_offsets", False), put("post_processor/trim_offsets", False))
SETTING_FAULTS = [
    SettingFault(
        "bert.both-saved-at-128", "saved", chain(_truncation(128), _padding({"Fixed": 128})), ("a",)
    ),
    SettingFault("t5.truncation-saved", "saved", _truncation(8), ("a " * 9,)),
    SettingFault("gpt2.left-truncation-saved", "saved", _truncation(131_072, "Left"), ("a " * 131_080,)),
    SettingFault("bert.padding-saved", "saved", _padding({"Fixed": 16}), ("a",)),
    SettingFault(
        "mistral.batch-padding-saved", "saved", _padding("BatchLongest", None, "Left"), ("a", "a b")
    ),
    SettingFault("roberta.padding-to-8-saved", "saved", _padding("BatchLongest", 8), ("a",)),
    SettingFault("roberta.offsets-untrimmed", "offsets", _UNTRIMMED, ("a b",)),
    SettingFault("gpt2.offsets-trimmed", "offsets", put("post_processor/trim_offsets", True), ("a b",)),
    SettingFault(
        "roberta.roberta-as-template",
        "offsets",
        template("<s> $A </s>", "<s> $A </s> </s> $B </s>"),
        ("a b",),
    ),
]
