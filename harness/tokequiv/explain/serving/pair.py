"""Two texts in one input. What is compared is the layout around them, since each text has its own cases."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import groupby
from typing import Any

from tokequiv.compare.question import Outcome, Question
from tokequiv.compare.side import Side
from tokequiv.explain.gguf_fixes import is_gguf
from tokequiv.explain.serving.answers import Answers
from tokequiv.explain.serving.judge import Judge, Seen, Sign, failure_sign

Layout = list[tuple[int | str, int | None]]
"""Special ids, and "A" and "B" for the texts, each with its type id."""
Texts = tuple[str, str]

_PLAIN = ("a", "b")
_STAGE = "post-processor"


def stores_layout(side: Side) -> bool:
    """False where the layout of a pair would be tokequiv's own guess."""
    description = side.description
    if description and is_gguf(side):
        return description.model == "WordPiece" or bool(
            description.metadata.get("tokenizer.ggml.add_sep_token")
        )
    return not (description and "post-processor" in description.unstored)


def _layout(answer: dict[str, Any], texts: Sequence[list[int] | None]) -> Layout | None:
    """None if the texts' own ids are not in the answer."""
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
    def look(self, question: Question, items: Sequence[Any]) -> list[Seen | None]:
        rows = zip(
            items, *(each.ask(question, items) for each in (self.reference, self.candidate)), strict=True
        )
        outcomes = [Outcome(question, *row) for row in rows]
        for answers in (self.reference, self.candidate):  # in one batch
            answers.encoded([text for each in outcomes if each.differs for text in each.input])
        return [Seen(each, self._signs(each)) if self.answered(each) else None for each in outcomes]

    def simpler(self, item: Texts) -> Iterable[Texts]:
        for at, text in enumerate(item):
            if text == _PLAIN[at]:
                continue
            sizes = [size for size in (len(text) >> shift for shift in range(1, 14)) if size]
            cuts = [cut for size in sizes for cut in (text[size:], text[:-size])]
            for new in dict.fromkeys([_PLAIN[at], *cuts]):
                yield (item[0], new) if at else (new, item[1])

    def _signs(self, outcome: Outcome) -> tuple[Sign, ...]:
        if not outcome.differs:
            return ()
        if outcome.failure:
            return (failure_sign(outcome),)
        signs = []
        for aspect, feature, what in self._differences(outcome):
            key, when = f"pair:{aspect}", ""
            if aspect not in self._always and not all(outcome.input):
                key, when = key + ":empty", " with an empty text"
            signs.append(Sign(key, feature, f"In a pair{when}, {what}.", _STAGE))
        return tuple(signs)

    @cached_property
    def _always(self) -> set[str]:
        """The aspects in which even the plainest pair differs."""
        (plain,) = self.pair.ask(Question("pair"), [_PLAIN])
        if not plain.differs or plain.failure:
            return set()
        return {aspect for aspect, _, _ in self._differences(plain)}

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
        """Each with its aspect, its feature and a clause."""
        expected, actual = outcome.expected, outcome.actual
        our_texts, their_texts = (each.encoded(outcome.input) for each in (self.reference, self.candidate))
        if list(map(bool, our_texts)) != list(map(bool, their_texts)):
            return
        ours, theirs = _layout(expected, our_texts), _layout(actual, their_texts)
        if ours is None or theirs is None:
            if expected["ids"] != actual["ids"] and (ours is not None or our_texts == their_texts):
                how = "fewer" if len(actual["ids"]) < len(expected["ids"]) else "other"
                yield "texts", f"{how} ids for the texts", f"the candidate gives {how} ids for the texts"
            return
        if actual["type_ids"] is not None and len(actual["type_ids"]) != len(actual["ids"]):
            yield "types", "a type id for each id", "the candidate does not give one type id for each id"
        # With no special token in a pair, no model reads type ids, and engines fill them as they like.
        typed = all(any(isinstance(mark, int) for mark, _ in each) for each in (ours, theirs))
        if typed and None in (expected["type_ids"], actual["type_ids"]):
            self.reasons["one side gives no type ids"] = None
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
