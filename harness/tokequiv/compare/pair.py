"""A reference and one candidate, asked the same thing side by side."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

from tokequiv.compare.outcome import Outcome
from tokequiv.compare.side import Side
from tokequiv.compare.specials import Specials
from tokequiv.compare.structure import Difference, differences
from tokequiv.formats.description import Description
from tokequiv.formats.side_files import vocab_size
from tokequiv.ops.answers import AFTER_A_DEATH
from tokequiv.ops.encode import Encode
from tokequiv.ops.operation import Op

_RETRIES_AFTER_A_CRASH = 3
"""Each costs a restart, and an experiment can do without some of its inputs."""


def _described(side: Side, other: Side) -> Description | None:
    pipeline, lender = side.recording and side.recording.pipeline, other.description
    if not pipeline or not lender or pipeline.model != lender.model:
        return side.description
    return replace(pipeline, tokens=lender.tokens, merges=lender.merges, scores=lender.scores)


class Pair:
    def __init__(self, reference: Side, candidate: Side) -> None:
        self.reference = reference
        self.candidate = candidate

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

    @property
    def runs_on_one_library(self) -> bool:
        """Both sides run just what their files say, on the installed tokenizers."""
        return all(side.literal and not side.source.release for side in (self.reference, self.candidate))

    @cached_property
    def described(self) -> tuple[Description | None, Description | None]:
        """Both descriptions. That of vectors is their recorded stages around the other side's vocabulary."""
        return _described(self.reference, self.candidate), _described(self.candidate, self.reference)

    @cached_property
    def differences(self) -> list[Difference]:
        """Where the two files differ; none where a side has no file to read."""
        ours, theirs = self.described
        return differences(ours, theirs) if ours and theirs else []

    @cached_property
    def plain_ids(self) -> list[int]:
        """The ids of a dull word, at the start of a text and after a space."""
        (ids,) = self.reference.ask(Encode(), ["a a"])
        return list(dict.fromkeys(ids)) if isinstance(ids, list) else []

    @cached_property
    def spare_ids(self) -> list[int]:
        """The ids that the model can emit, by its config.json, and that the vocabulary has no piece for."""
        size = vocab_size(self.reference.source.folder) or vocab_size(self.candidate.source.folder)
        pieces = self.description.pieces if self.description else [""] * size
        return [index for index in range(size) if index >= len(pieces) or pieces[index] is None]

    def lacks(self, op: Op) -> bool:
        """Whether a side is known to lack the operation under these options, for some inputs at least."""
        return op in self.reference.lacking or op in self.candidate.lacking

    def cannot(self, op: Op) -> bool:
        return self.reference.cannot(op) or self.candidate.cannot(op)

    def ask(self, op: Op, inputs: Sequence[Any], **manner: Any) -> list[Outcome]:
        if not inputs:
            return []
        expected, actual = (side.submit(op, inputs, **manner) for side in (self.reference, self.candidate))
        return [Outcome(op, *row) for row in zip(inputs, expected.result(), actual.result(), strict=True)]

    def ask_past_crashes(self, op: Op, inputs: Sequence[Any]) -> list[Outcome]:
        """As `ask`, but it goes on after a crash. A hang is too dear for that."""
        outcomes = self.ask(op, inputs)
        for _ in range(_RETRIES_AFTER_A_CRASH):
            waiting = [at for at, each in enumerate(outcomes) if each.unanswered is AFTER_A_DEATH]
            if not waiting or any(each.kind == "hang" for each in outcomes):
                break
            for at, outcome in zip(waiting, self.ask(op, [inputs[at] for at in waiting]), strict=True):
                outcomes[at] = outcome
        return outcomes

    def answered(self, op: Op, inputs: Sequence[Any]) -> list[Outcome]:
        """The outcomes of only those inputs that both sides answer."""
        return [each for each in self.ask_past_crashes(op, inputs) if not (each.failure or each.unanswered)]


def pair_up(reference: Side, candidates: Sequence[Side], *, own_ids: bool = False) -> list[Pair]:
    """Brings loaded sides onto the reference's ids, and tells each which tokens are special."""
    for candidate in candidates:
        candidate.align_with(reference, own_ids=own_ids)
    descriptions = [side.description for side in (reference, *candidates) if side.description]
    specials = Specials(descriptions, (index for each in descriptions for index in each.special_ids))
    for side in (reference, *candidates):
        side.specials = specials
    return [Pair(reference, candidate) for candidate in candidates]
