"""Reads a minimal list of ids that the two sides decode differently."""

from functools import cached_property

from tokequiv.compare.pair import Pair
from tokequiv.compare.question import Outcome
from tokequiv.explain.cause import Symptom
from tokequiv.explain.symptoms import LONG, SPECIAL, VOCABULARY
from tokequiv.formats.description import Description
from tokequiv.formats.surface import surfaces


class DecodeReader:
    def __init__(self, pair: Pair) -> None:
        self.pair = pair

    def symptom(self, outcome: Outcome, description: Description | None) -> Symptom:
        question, ids, expected, actual = outcome
        if question.unusual:
            return SPECIAL
        if description and not {token.id for token in description.added}.isdisjoint(ids):
            return Symptom("added", "added-tokens", "The two sides decode an added token differently.")
        if len(ids) >= LONG:
            return Symptom("decode:long", "decoder", "The two sides decode a long list of ids differently.")
        if len(ids) == 1 and len(expected) == len(actual) == 1 and "\ufffd" not in expected + actual:
            return VOCABULARY
        if len(ids) == 1 and not actual and expected.strip("#").isalnum():
            return VOCABULARY
        if "".join(expected.split()) == "".join(actual.split()):
            return Symptom("decode:spaces", "decoder", "The decoded texts differ in whitespace.")
        if (
            len(ids) == 1
            and actual.strip()
            and "\ufffd" not in actual
            and actual not in expected
            and actual.strip() in self._known_pieces
        ):
            return VOCABULARY
        return Symptom("decode:text", "decoder", "The two sides decode these ids to different text.")

    @cached_property
    def _known_pieces(self) -> set[str]:
        table = surfaces(self.pair.description) if self.pair.description else []
        return {data.decode(errors="ignore").strip() for data in table}
