"""A stored or typed witness of a serving check, looked at again."""

from collections.abc import Mapping
from typing import Any

from tokequiv.compare.question import Question
from tokequiv.compare.tolerance import RULES
from tokequiv.explain.serving.answers import Answers
from tokequiv.explain.serving.chat import ChatJudge
from tokequiv.explain.serving.chat_features import features_of
from tokequiv.explain.serving.judge import Judge
from tokequiv.explain.serving.pair import PairJudge
from tokequiv.explain.serving.stop import ROLES, StopJudge, stated
from tokequiv.explain.serving.stream import StreamJudge
from tokequiv.formats.limits import MAX_TOKENS

JUDGES: Mapping[str, type[Judge]] = {
    "stop": StopJudge,
    "chat": ChatJudge,
    "stream": StreamJudge,
    "pair": PairJudge,
}


def checked(op: str, item: Any) -> Any:
    """The input with its defaults filled in. Raises ValueError, which says what it must be."""
    if op == "encode" and not isinstance(item, str):
        raise ValueError('"text" must be a string')
    if op == "decode" and not all(type(i) is int and 0 <= i < MAX_TOKENS for i in item):
        raise ValueError('"ids" must be a list of ids')
    if op == "stop" and not (isinstance(item, str) and item in ROLES):
        raise ValueError(f'"role" must be one of {", ".join(ROLES)}')
    if op == "pair" and list(map(type, item)) != [str, str]:
        raise ValueError('"pair" must hold two texts')
    if op == "stream" and not all(type(i) is int and 0 <= i < MAX_TOKENS for ids in item for i in ids):
        raise ValueError('"prompt" and "ids" must be lists of ids')
    if op == "chat":
        try:
            item = {"messages": None, "tools": None, "add_generation_prompt": False, "template": None} | item
            features_of(item)
        except (TypeError, KeyError, AttributeError):
            raise ValueError(
                '"conversation" must be like {"messages": [{"role": "user", "content": "Hi"}]}'
            ) from None
    return item


def answer_of(answers: Answers, question: Question, item: Any) -> Any:
    return stated(answers, item) if question.op == "stop" else answers.ask(question, [item])[0]


def differences(reference: Answers, candidate: Answers, question: Question, item: Any) -> list[str] | None:
    """A sentence for each cause that the input shows; None where nothing could be compared."""
    (seen,) = JUDGES[question.op](reference, candidate).look(question, [item])
    if seen is None:
        return [] if (question.op, item) == ("stop", "files") else None
    sentences = [RULES[sign.rule] if sign.rule else sign.whole_sentence for sign in seen.signs]
    if not sentences and seen.outcome.differs and question.op in ("chat", "pair"):
        return ["The answers differ in a way that an audit tolerates, or finds in another check."]
    return list(dict.fromkeys(sentences))
