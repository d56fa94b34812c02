"""Reads a witness that is the same text in other pieces: did a split move, or a merge?"""

import re
from collections.abc import Sequence
from functools import cached_property
from itertools import accumulate

from tokequiv.compare.outcome import Outcome, Symptom
from tokequiv.errors import TokequivError
from tokequiv.excuse.known_causes import KnownCauses
from tokequiv.explain.symptoms import SEGMENTATION
from tokequiv.formats.description import Description
from tokequiv.formats.surface import surface_of, surfaces
from tokequiv.inputs import unicode
from tokequiv.ops.answers import parting

_KIN = 24
"""This many tokens of one shape are tried, which is enough to tell half of them from one."""


def _shape(text: str) -> str:
    return "".join(char if char in " '\n" else unicode.category(char) for char in text)


def splitting(focus: str | None, outcome: Outcome | None = None) -> Symptom:
    """Given the outcome, the side that splits more often is named."""
    if focus is None:
        return Symptom("split", "pre-tokenizer", "The two sides split the text at different places.")
    kind = "letters and numbers" if unicode.category(focus)[0] in "LN" else "characters"
    if outcome is None:
        return Symptom(f"class:{kind}", "pre-tokenizer", f"The two sides split differently at some {kind}.")
    who = "reference" if len(outcome.expected) > len(outcome.actual) else "candidate"
    return Symptom(f"class:{kind}:{who}", "pre-tokenizer", f"Only the {who} splits words at some {kind}.")


class SplitSymptoms:
    def __init__(self, known: KnownCauses) -> None:
        self.known = known
        self.pair = known.pair
        self._splits: dict[tuple[str, str], bool] = {}

    def symptom(self, outcome: Outcome, description: Description, focus: str | None) -> Symptom:
        """Tells whether other pieces for the same text are the pre-tokenizer's doing or the model's."""
        table = surfaces(description)
        their_ends = set(accumulate(len(table[index]) for index in outcome.actual))
        word_ends = self._word_ends(description, outcome.input)
        # The model sees one word at a time, so a witness of its own never needs two.
        if len(word_ends) > 1 or not word_ends <= their_ends:
            return splitting(focus)
        if re.fullmatch("(?i)'(s|t|re|ve|m|ll|d)", outcome.input) or (focus and outcome.input.isspace()):
            return splitting(None)  # splitting patterns name these, so they are the likelier culprit
        if len(outcome.expected) > 1 and focus and self._parts_characters(outcome, table):
            return splitting(focus)
        if re.fullmatch(" ?[a-z]+", outcome.input):
            return SEGMENTATION
        ours = parting(outcome.expected, outcome.actual)[0] or outcome.expected or outcome.actual
        return (
            splitting(focus)
            if self._kin_differ(outcome, table[max(ours, key=lambda i: len(table[i]))])
            else SEGMENTATION
        )

    @staticmethod
    def _parts_characters(outcome: Outcome, table: Sequence[bytes]) -> bool:
        """The reference joins two characters of different classes, and the candidate cuts between."""
        text = outcome.input
        if len(text) != 2 or unicode.category(text[0]) == unicode.category(text[1]):
            return False
        ours, theirs = (set(accumulate(len(table[index]) for index in ids)) for ids in outcome[2:4])
        return max(ours) - len(text[1].encode()) in theirs - ours

    def _word_ends(self, description: Description, text: str) -> set[int]:
        """Where the reference's pre-tokenizer ends a word, in bytes of the text as the model sees it."""
        if not description.pre_tokenizer or description.model == "WordPiece":
            return set()
        try:
            split = self.known.patched.stepwise.splitter(description.pre_tokenizer, description.normalizer)
        except TokequivError:
            return set()
        return set(accumulate(len(surface_of(description, word)) for word in split(text)))

    @cached_property
    def _by_shape(self) -> dict[str, list[str]]:
        description = self.pair.description
        assert description
        shapes: dict[str, list[str]] = {}
        for data in surfaces(description):
            if len(data) <= 12 and "\ufffd" not in (text := data.decode(errors="replace")):
                shapes.setdefault(_shape(text), []).append(text)
        return shapes

    def _kin_differ(self, outcome: Outcome, piece: bytes) -> bool:
        """A split goes by character class, so it also cuts other tokens of that shape; a merge does not."""
        text = piece.decode(errors="replace")
        if "\ufffd" in text:  # it ends inside a character, where no split can fall
            return False
        context = outcome.input if text in outcome.input else text
        key = (_shape(text), _shape(context))
        if key not in self._splits:
            kin = [each for each in self._by_shape.get(key[0], ()) if each != text]
            kin = kin[:: max(1, len(kin) // _KIN)]
            outcomes = self.pair.ask(outcome.op, [context.replace(text, each) for each in kin])
            differing = self.known.predicted(outcomes).count(False)
            self._splits[key] = differing > 0 and differing * 2 >= len(kin)
        return self._splits[key]
