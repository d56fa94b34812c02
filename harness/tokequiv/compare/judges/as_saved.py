"""Truncation or padding in the candidate's file that the reference lacks. A plain loader obeys it."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

from tokequiv.compare.judges.answers import Answers
from tokequiv.compare.judges.judge import Judge, Known, seen
from tokequiv.compare.outcome import Outcome, Symptom
from tokequiv.ops.answers import Unsupported
from tokequiv.ops.encode import Encode
from tokequiv.ops.operation import Op

_NO_IDS = Unsupported("a side fails on the text anyway")


def _both_ways(answers: Answers, op: Op, texts: Sequence[str]) -> list[tuple[Any, Any]]:
    """The ids of each text with the saved settings switched off, and with them."""
    plain, description = answers.ask(Encode.with_options(op.options), texts), answers.side.description
    saved = answers.ask(op, texts) if description and description.saved else plain
    return list(zip(plain, saved, strict=True))


class AsSavedJudge(Judge):
    def look(self, op: Op, items: Sequence[Any], known: Known) -> list[Outcome]:
        """Where the two encode a text differently anyway, that is booked as an input of its own."""
        outcomes = []
        sides = (_both_ways(each, op, items) for each in (self.reference, self.candidate))
        for text, (ours, expected), (theirs, actual) in zip(items, *sides, strict=True):
            outcome = Outcome(op, text, expected, actual)
            if not outcome.differs:
                outcomes.append(outcome)
            elif actual == theirs or not (isinstance(theirs, list) and isinstance(ours, list)):
                outcomes.append(
                    Outcome(op, text, _NO_IDS, _NO_IDS) if outcome.failure else outcome._replace(symptoms=())
                )
            else:
                outcomes.append(self.judged(outcome, partial(self._symptoms, theirs)))
        return outcomes

    def _symptoms(self, plain: list[int], outcome: Outcome) -> Iterator[Symptom]:
        ours, theirs = (each.saved if each else {} for each in self.pair.described)
        whole, saved = Counter(plain), Counter(outcome.actual)
        effects = {
            "truncation": ((whole - saved).total(), "drops {:,} of this text's ids"),
            "padding": ((saved - whole).total(), "pads this text by {:,}, beside a longer one"),
        }
        for key, (count, effect) in effects.items():
            if count and ours.get(key) != theirs.get(key):
                sentence = (
                    f"The candidate's file has {key} saved in it that the reference does not apply: "
                    f"a plain loader {effect.format(count)}."
                )
                fix = f'Set "{key}" to ' + ("the reference's value." if key in ours else "null in the file.")
                yield seen(f"saved:{key}", f"saved {key}", sentence, "post-processor", fix)
