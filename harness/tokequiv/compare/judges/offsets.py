"""Spans are compared where the ids agree. A text with other ids is booked as an encoding of its own."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import accumulate
from typing import Any

from tokequiv.compare.judges.judge import Judge, Known, seen
from tokequiv.compare.outcome import Outcome, Symptom
from tokequiv.ops.answers import Failure, Unsupported
from tokequiv.ops.encode import Encode
from tokequiv.ops.offsets import Offsets, Spans
from tokequiv.ops.operation import Op
from tokequiv.ops.units import UNITS

_OTHER_IDS = Unsupported("offsets are compared only where the ids are the same")
_TELLS_THE_UNIT = ("é a b c d", "中 a b c d", "😀 a b c d", "😀😀😀 one two three")
_FAILS = Unsupported("it fails on the plainest text, and was asked for no other")
_CHARACTERS = "characters"


def _in_characters(text: str, spans: Spans, unit: str) -> Spans:
    """A token that holds a part of a character gets the whole of it, as in `tokenizers`."""
    ends = [0, *accumulate(map(UNITS[unit], text))]
    return [[bisect_right(ends, start) - 1, bisect_left(ends, end)] for start, end in spans]


def _by_whitespace(text: str, ours: list[int], theirs: list[int]) -> bool:
    between = "".join(text[min(ends) : max(ends)] for ends in zip(ours, theirs, strict=True))
    inside = 0 <= theirs[0] <= theirs[1] <= len(text)
    return inside and between.isspace() and text[slice(*ours)].strip() == text[slice(*theirs)].strip()


def _symptom(what: str, sentence: str) -> Symptom:
    return seen(f"offsets:{what}", f"offsets of {what}", sentence)


class OffsetsJudge(Judge):
    def look(self, op: Op, items: Sequence[Any], known: Known) -> list[Outcome]:
        (plainest,) = self.candidate.ask(op, [op.plainest])
        if self.pair.candidate.cannot(op):  # most ports lack the op, and the reference is then spared
            return [Outcome(op, item, plainest, plainest) for item in items]
        if isinstance(plainest, Failure):
            failing = self.judged(self.ask(op, [op.plainest])[0], self.symptoms)
            return [failing if item == op.plainest else Outcome(op, item, _FAILS, _FAILS) for item in items]
        outcomes = self.ask(op, items)
        texts = [each.input for each in outcomes if each.differs]
        encodings = {each.input: each for each in self.ask(Encode.with_options(op.options), texts)}
        return [
            Outcome(op, each.input, _OTHER_IDS, _OTHER_IDS)
            if each.differs and not encodings[each.input].agrees
            else self.judged(each, self.symptoms)
            for each in outcomes
        ]

    def _probes(self, texts: Sequence[str]) -> list[Outcome]:
        ops = [op for op in (Offsets(), *Offsets().variants()) if not self.pair.cannot(op)]
        return [
            each for op in ops[:1] for each in self.ask(op, texts) if not (each.failure or each.unanswered)
        ]

    @cached_property
    def _trims(self) -> bool:
        """A blank token's span can be taken for a trimmed one whatever went wrong, so words must show it."""
        spans = ((o.input, *both) for o in self._probes(["a b  c"]) for both in zip(*o[2:4], strict=False))
        return any(
            text[slice(*ours)].strip() and _by_whitespace(text, ours, theirs) for text, ours, theirs in spans
        )

    @cached_property
    def _unit(self) -> str:
        """The one in which most of the candidate's spans are right."""
        probes = self._probes(_TELLS_THE_UNIT)

        def right_ends(unit: str) -> int:
            read = ((each.expected, _in_characters(each.input, each.actual, unit)) for each in probes)
            return sum(a[1] == b[1] for ours, theirs in read for a, b in zip(ours, theirs, strict=False))

        return max(UNITS, key=right_ends)

    def symptoms(self, outcome: Outcome) -> list[Symptom]:
        op, text, expected, actual, _ = outcome
        if len(expected) != len(actual):
            return [_symptom("another count", "The candidate does not give one span for each id.")]
        found = []
        if self._unit != _CHARACTERS:
            read = _in_characters(text, actual, self._unit)
            if any(ours == new != old for ours, old, new in zip(expected, actual, read, strict=True)):
                sentence = f"The candidate counts offsets in {self._unit}, and the reference in characters."
                fix = "Count code points, and give a token that holds a part of one the whole of it."
                found.append(seen("offsets:unit", f"offsets in {self._unit}", sentence, fix=fix))
            if found or not text.isascii():
                actual = read
        (ids,) = self.reference.ask(Encode.with_options(op.options), [text])
        return [*found, *dict.fromkeys(self._of_tokens(text, ids, expected, actual))]

    def _of_tokens(self, text: str, ids: list[int], expected: Spans, actual: Spans) -> Iterator[Symptom]:
        for index, ours, theirs in zip(ids, expected, actual, strict=False):
            if ours == theirs:
                continue
            if _by_whitespace(text, ours, theirs) and (text[slice(*ours)].strip() or self._trims):
                sentence = "The two sides differ on which whitespace a token's offsets take in."
                yield _symptom("whitespace", sentence)
            elif self._is_added(index, text):
                yield _symptom("added tokens", "The two sides give a special or added token other offsets.")
            else:
                yield _symptom("other text", "The two sides give the same ids, and other offsets for them.")

    def _is_added(self, index: int, text: str) -> bool:
        """The unknown token stands for ordinary text, unless the text spells it."""
        description = self.pair.description
        if description and index == description.unk_id and (description.pieces[index] or "") not in text:
            return False
        return index in self._added

    @cached_property
    def _added(self) -> set[int]:
        return {token.id for token in self.pair.description.added} if self.pair.description else set()
