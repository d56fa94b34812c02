"""A reference and one candidate, asked the same thing side by side."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

from tokequiv.compare.question import Outcome, Question
from tokequiv.compare.side import Side
from tokequiv.compare.specials import Specials
from tokequiv.formats.description import Description


class Pair:
    def __init__(self, reference: Side, candidate: Side) -> None:
        self.reference = reference
        self.candidate = candidate

    @property
    def traits(self) -> frozenset[str]:
        return self.reference.traits | self.candidate.traits

    @property
    def description(self) -> Description | None:
        """The best account of the vocabulary: the reference's, else the candidate's."""
        return self.reference.description or self.candidate.description

    @cached_property
    def trusted_scores(self) -> bool:
        """Whether `description` can prove a tie. A candidate that lost its scores would tie everywhere."""
        scores = self.description.scores if self.description else ()
        return bool(self.reference.description) or len(set(scores)) > len(scores) / 2

    @property
    def recorded(self) -> bool:
        """One side is golden vectors, which know only the inputs that they list."""
        return bool(self.reference.recording or self.candidate.recording)

    def ask(self, question: Question, inputs: Sequence[Any], **manner: Any) -> list[Outcome]:
        if not inputs:
            return []
        expected = self.reference.submit(question, inputs, **manner)
        actual = self.candidate.submit(question, inputs, **manner)
        return [
            Outcome(question, *row) for row in zip(inputs, expected.result(), actual.result(), strict=True)
        ]


def pair_up(reference: Side, candidates: Sequence[Side]) -> list[Pair]:
    """Bring loaded sides onto the reference's ids, and tell each which tokens are special."""
    for candidate in candidates:
        candidate.align_with(reference)
    descriptions = [side.description for side in (reference, *candidates) if side.description]
    specials = Specials(descriptions, (index for each in descriptions for index in each.special_ids))
    for side in (reference, *candidates):
        side.specials = specials
    return [Pair(reference, candidate) for candidate in candidates]
