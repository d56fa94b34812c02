"""A role to the ids that have it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from tokequiv.ops.answers import are_ids
from tokequiv.ops.operation import Operation

ROLES = {"bos": "BOS", "eos": "EOS", "stop": "all the ids that end generation", "files": "its special tokens"}
"""The inputs, each with what a side must state to answer it."""


@dataclass(frozen=True)
class Stop(Operation[str, list[Any]]):
    """For "files", the answer is a sentence on each way in which a source's files contradict each other."""

    name = "stop"
    witness_keys = ("role",)

    def from_witness(self, witness: Mapping[str, Any]) -> str:
        if not isinstance(role := witness["role"], str) or role not in ROLES:
            raise ValueError(f'"role" must be one of {", ".join(ROLES)}')
        return role

    def ids_to_show(self, item: str, answer: list[Any] | None) -> Sequence[int] | None:
        return answer if are_ids(answer) else None
