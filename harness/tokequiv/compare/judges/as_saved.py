"""Truncation or padding in the candidate's file that the reference lacks. A plain loader obeys it."""

from collections.abc import Sequence
from typing import Any

from tokequiv.compare.judges.answers import Answers
from tokequiv.compare.judges.judge import Judge, Known, seen
from tokequiv.compare.outcome import Outcome, Symptom
from tokequiv.ops.encode import Encode
from tokequiv.ops.operation import Op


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
            if actual == theirs or not isinstance(theirs, list) or not isinstance(ours, list):
                outcomes.append(outcome._replace(expected=actual, symptoms=()))
            elif outcome.differs and not outcome.failure:
                outcomes.append(outcome._replace(symptoms=tuple(self._symptoms(outcome, len(theirs)))))
            else:
                outcomes.append(self.judged(outcome, self.symptoms))
        return outcomes

    def _symptoms(self, outcome: Outcome, whole: int) -> list[Symptom]:
        ours, theirs = (each.saved if each else {} for each in self.pair.described)
        length = len(outcome.actual)
        key, verb = ("truncation", "cuts") if length < whole else ("padding", "pads")
        if ours.get(key) == theirs.get(key):
            return []
        other = "another" if key in ours else "none"
        sentence = (
            f"The candidate's file has {key} saved in it, and the reference has {other}: "
            f"a plain loader {verb} this text to {length:,} ids, in a batch with a longer one."
        )
        fix = (
            f'Give the file the reference\'s "{key}".' if key in ours else f'Set "{key}" to null in the file.'
        )
        return [seen(f"saved:{key}", f"saved {key}", sentence, "post-processor", fix)]
