"""Text that is not Unicode has no right ids. An engine may refuse it or give any, but must live."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

from tokequiv.compare.judges.answers import Answers
from tokequiv.compare.judges.judge import Judge, Known, seen
from tokequiv.compare.outcome import FAILS, Outcome
from tokequiv.ops.answers import Failure, Unsupported, is_fatal
from tokequiv.ops.encode_bytes import as_string
from tokequiv.ops.operation import Op

_REFUSES_ALL = Unsupported("it fails on plain text too, so a refusal would prove nothing")


class NotUnicodeJudge(Judge):
    @cached_property
    def _answers(self) -> Answers:
        """Its own, so that these deaths use up no other judge's patience."""
        return Answers(self.pair.candidate)

    def look(self, op: Op, items: Sequence[Any], known: Known) -> list[Outcome]:
        if isinstance(self._answers.ask(op, [op.plainest])[0], Failure):
            return [Outcome(op, item, _REFUSES_ALL, _REFUSES_ALL) for item in items]
        outcomes = []
        for item, answer in zip(items, self._answers.ask(op, items), strict=True):
            if not is_fatal(answer):
                outcomes.append(Outcome(op, item, None, None if isinstance(answer, Failure) else answer, ()))
                continue
            what = "bytes that are not UTF-8" if as_string(item) is None else "a lone surrogate"
            verb = FAILS[answer.kind]
            symptom = seen(
                f"not-unicode:{answer.kind}", f"{verb} on {what}", f"The candidate {verb} on {what}."
            )
            outcomes.append(Outcome(op, item, None, answer, (symptom,)))
        return outcomes
