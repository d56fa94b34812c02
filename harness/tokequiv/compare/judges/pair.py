"""Two texts in one input. What is compared is the layout around them, since each text has its own cases."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import groupby
from typing import Any

from tokequiv.compare.judges.answers import Answers
from tokequiv.compare.judges.judge import Judge, Known, seen
from tokequiv.compare.outcome import Outcome, Symptom
from tokequiv.compare.pair import Pair
from tokequiv.compare.side import Side
from tokequiv.ops.answers import Unsupported
from tokequiv.ops.operation import Op
from tokequiv.ops.pair import EncodePair

Layout = list[tuple[int | str, int | None]]
"""Special ids, and "A" and "B" for the texts, each with its type id."""
_STAGE = "post-processor"


def stores_layout(side: Side) -> bool:
    """False where the layout of a pair would be tokequiv's own guess."""
    description = side.description
    if description and side.is_gguf:
        return description.model == "WordPiece" or bool(
            description.metadata.get("tokenizer.ggml.add_sep_token")
        )
    return not (description and "post-processor" in description.unstored)


def without_layout(pair: Pair) -> Unsupported | None:
    guessing = (side for side in (pair.reference, pair.candidate) if not stores_layout(side))
    return next(
        (Unsupported(f"{side.id}: its file does not say how a pair is laid out") for side in guessing), None
    )


def _layout(answer: dict[str, Any], texts: Sequence[list[int] | None]) -> Layout | None:
    """The layout of an answer, or None if the texts' own ids are not in it."""
    ids, types = answer["ids"], answer["type_ids"]
    marks: list[int | str] = list(ids)
    start = 0
    for name, own in zip("AB", texts, strict=True):
        if own is None:
            return None
        found = next((at for at in range(start, len(ids) + 1) if ids[at : at + len(own)] == own), None)
        if found is None:
            return None
        start = found + len(own)
        marks[found:start] = [name] * len(own)
    rows = zip(marks, types if types and len(types) == len(ids) else [None] * len(ids), strict=True)
    return [row for row, run in groupby(rows) for _ in ([row] if isinstance(row[0], str) else run)]


def _spelled(layout: Layout, *, types: bool) -> str:
    return " ".join(f"{mark}:{kind}" if types else str(mark) for mark, kind in layout) or "nothing"


class PairJudge(Judge):
    def look(self, op: Op, items: Sequence[Any], known: Known) -> list[Outcome]:
        if reason := without_layout(self.pair):
            return [Outcome(op, item, reason, reason) for item in items]
        outcomes = self.ask(op, items)
        for answers in (self.reference, self.candidate):  # in one batch
            answers.encoded([text for each in outcomes if each.differs for text in each.input])
        return [self.judged(each, self.symptoms) for each in outcomes]

    def symptoms(self, outcome: Outcome) -> list[Symptom]:
        found = []
        for aspect, feature, what in self._differences(outcome):
            key, when = f"pair:{aspect}", ""
            if aspect not in self._always and not all(outcome.input):
                key, when = key + ":empty", " with an empty text"
            found.append(seen(key, feature, f"In a pair{when}, {what}.", _STAGE))
        return found

    @cached_property
    def _always(self) -> set[str]:
        """The aspects in which even the plainest pair differs."""
        (plain,) = self.ask(EncodePair(), [EncodePair.plainest])
        if not plain.differs or plain.failure:
            return set()
        return {aspect for aspect, _, _ in self._differences(plain)}

    @cached_property
    def _gives_types(self) -> bool:
        (plain,) = self.candidate.ask(EncodePair(), [EncodePair.plainest])
        return isinstance(plain, dict) and plain["type_ids"] is not None

    @cached_property
    def _added_differently(self) -> set[int | str]:
        """Ids that the two do not add alike to a single text, which is a finding of its own."""

        def added(answers: Answers) -> Counter[int]:
            bare, full = (answers.encoded(["a"], add_special=add)[0] for add in (False, True))
            return Counter(full) - Counter(bare)

        if any(each.encoded(["a"], add_special=True) == [None] for each in (self.reference, self.candidate)):
            return set()
        ours, theirs = added(self.reference), added(self.candidate)
        return {*(ours - theirs), *(theirs - ours)}

    def _differences(self, outcome: Outcome) -> Iterator[tuple[str, str, str]]:
        """Yields the aspect, the feature and a clause for each way in which two answers differ."""
        expected, actual = outcome.expected, outcome.actual
        our_texts, their_texts = (each.encoded(outcome.input) for each in (self.reference, self.candidate))
        if None in our_texts or None in their_texts:  # a side that always adds specials
            our_texts = their_texts = their_texts if None in our_texts else our_texts
        if list(map(bool, our_texts)) != list(map(bool, their_texts)):
            return
        ours, theirs = _layout(expected, our_texts), _layout(actual, their_texts)
        if ours is None or theirs is None:
            if expected["ids"] != actual["ids"] and (ours is not None or our_texts == their_texts):
                how = "fewer" if len(actual["ids"]) < len(expected["ids"]) else "other"
                yield "texts", f"{how} ids for the texts", f"the candidate gives {how} ids for the texts"
            elif expected["ids"] == actual["ids"] and None not in (expected["type_ids"], actual["type_ids"]):
                yield "types", "other type ids", "the candidate gives other type ids"
            return
        if actual["type_ids"] is not None and len(actual["type_ids"]) != len(actual["ids"]):
            yield "types", "a type id for each id", "the candidate does not give one type id for each id"
        # With no special token in a pair, no model reads type ids, and engines fill them as they like.
        typed = all(any(isinstance(mark, int) for mark, _ in each) for each in (ours, theirs))
        if typed and actual["type_ids"] is None and expected["type_ids"] and self._gives_types:
            yield "types", "no type ids", "the candidate gives no type ids, though it does for another pair"
        elif typed and None in (expected["type_ids"], actual["type_ids"]):
            self.gaps.add("one side gives no type ids")
        typed = typed and all(kind is not None for _, kind in ours + theirs)
        ours, theirs = (
            [row for row in each if row[0] not in self._added_differently] for each in (ours, theirs)
        )
        order, their_order = (
            _spelled([next(run) for _, run in groupby(each, _place)], types=False) for each in (ours, theirs)
        )
        if order != their_order:
            change = f"`{their_order}` in place of `{order}`"
            yield "layout", change, f"the layout is {change}"
            ours, theirs = ([row for row in each if isinstance(row[0], str)] for each in (ours, theirs))
        if typed and ours != theirs:
            change = f"`{_spelled(theirs, types=True)}` in place of `{_spelled(ours, types=True)}`"
            yield "types", change, f"the type ids are {change}"


def _place(row: tuple[int | str, int | None]) -> object:
    """A text is one place even where its type id changes; each special id is its own."""
    return row[0] if isinstance(row[0], str) else object()
