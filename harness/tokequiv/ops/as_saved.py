"""Text to ids, with the truncation and padding that the file has saved, as a plain loader obeys them."""

from dataclasses import dataclass

from tokequiv.ops.encode import GivesIds, OnText


@dataclass(frozen=True)
class AsSaved(OnText[list[int]], GivesIds[str]):
    name = "as_saved"
    reported_as = "encode"
    witness_keys = ("text", "as_saved")
