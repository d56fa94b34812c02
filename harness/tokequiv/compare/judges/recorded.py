"""Chats, streams and pairs where one side is recorded, and so cannot be asked about any other input."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

from tokequiv.compare.judges.chat_answers import Chats
from tokequiv.compare.judges.judge import Judge, Known, by_rule
from tokequiv.compare.judges.pair import without_layout
from tokequiv.compare.outcome import Outcome, Symptom, failure_symptom
from tokequiv.compare.structure import digest
from tokequiv.ops.chat import Chat
from tokequiv.ops.decode import Decode
from tokequiv.ops.encode import Encode
from tokequiv.ops.operation import Op
from tokequiv.ops.pair import EncodePair
from tokequiv.ops.stream import Stream

_STREAM = Symptom("recorded:stream", "decoder", "The two sides stream these ids as different text.")
_PAIR = Symptom(
    "recorded:pair", "post-processor", "The two sides give other ids or type ids for a pair of texts."
)
_DOUBLED_BOS = Symptom("recorded:doubled-bos", "post-processor", "One side begins a chat with BOS twice.")
_CHAT = Symptom("recorded:chat", "unknown", "The two sides render a conversation differently.")


def listed_as(outcome: Outcome) -> str:
    """How an accept file names one recorded difference. Another answer to the input is another difference."""
    return digest([outcome.op.name, outcome.input, outcome.kind if outcome.failure else outcome.actual])


class RecordedJudge(Judge):
    def look(self, op: Op, items: Sequence[Any], known: Known) -> list[Outcome]:
        if isinstance(op, EncodePair) and (reason := without_layout(self.pair)):
            return [Outcome(op, item, reason, reason) for item in items]
        chats = Chats(self.reference, self.candidate)
        outcomes = chats.outcomes(items) if isinstance(op, Chat) else self.ask(op, items)
        return [self._listed(each) if each.differs else each for each in outcomes]

    def _listed(self, outcome: Outcome) -> Outcome:
        found = [failure_symptom(outcome)] if outcome.failure else self.symptoms(outcome)
        listed = (each if each.rule else replace(each, feature=listed_as(outcome)) for each in found)
        return outcome._replace(symptoms=tuple(listed))

    def symptoms(self, outcome: Outcome) -> Sequence[Symptom]:
        op, item, expected, actual, _ = outcome
        if isinstance(op, Stream):
            (whole,) = self.ask(Decode.with_options(op.options), [op.tokens_in(item)])
            joined = whole._replace(expected="".join(expected), actual="".join(actual))
            if whole.differs or not joined.differs:
                return []
            # After a prompt, a leading space is a space between two words, which no rule tolerates.
            wordpiece = self.pair.description and self.pair.description.model == "WordPiece"
            return list(map(by_rule, self.tolerated(joined) if wordpiece or not item[0] else ())) or [_STREAM]
        if isinstance(op, EncodePair):
            if expected["ids"] == actual["ids"]:
                return [] if None in (expected["type_ids"], actual["type_ids"]) else [_PAIR]
            return [] if any(each.differs for each in self.ask(Encode(add_special=True), item)) else [_PAIR]
        if (expected, actual) in self._chats_encoded:
            return []
        doubled = actual == expected[:1] + expected or expected == actual[:1] + actual
        return [_DOUBLED_BOS if doubled else _CHAT]

    @cached_property
    def _chats_encoded(self) -> list[tuple[Any, Any]]:
        """Both sides' ids for each recorded text that is a rendered conversation."""
        sides = (self.pair.reference, self.pair.candidate)
        sections = [each for side in sides if side.recording for each in side.recording.sections]
        chats = {tuple(ids) for each in sections if each.op == Chat.name for _, ids in each.rows}
        rows = (row for each in sections if each.op == Encode.name for row in each.rows)
        texts = [text for text, ids in rows if tuple(ids) in chats]
        return [(each.expected, each.actual) for each in self.ask(Encode(), texts)]
