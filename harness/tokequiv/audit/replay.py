"""Puts the inputs of golden vectors to the other side."""

from collections import Counter

from tokequiv.adapters.base import Conversation
from tokequiv.audit.checker import Checker
from tokequiv.compare.question import question_for
from tokequiv.explain.serving.answers import Answers
from tokequiv.explain.serving.chat_answers import CHAT, Chats
from tokequiv.explain.serving.pair import stores_layout
from tokequiv.formats.vectors import Vectors


def replay(check: Checker) -> None:
    if vectors := check.audit.reference.recording:
        _ask_all(check, vectors)
        return
    for comparison in check.comparisons:
        assert comparison.pair.candidate.recording
        _ask_all(Checker(check.audit, check.name, comparison), comparison.pair.candidate.recording)


def _ask_all(check: Checker, vectors: Vectors) -> None:
    texts: Counter[str] = Counter()
    tokens: Counter[str] = Counter()
    for section in vectors.expanded():
        if section.op == "chat":
            _ask_chats(check, [{"tools": None, "template": None, **item} for item, _ in section.rows])
            continue
        if section.op == "pair":
            _ask_pairs(check, [item for item, _ in section.rows])
            continue
        language = section.language
        inputs = ((item, language) if language else item for item, _ in section.rows)
        check.ask([question_for(section.op, section.options)], inputs, labelled=bool(language))
        if language and section.op == "encode":
            texts[language] += len(section.rows)
            tokens[language] += sum(len(ids) for _, ids in section.rows)
    for language, count in texts.items():
        check.audit.ordinary.setdefault(language, (count, tokens[language]))


def _ask_pairs(check: Checker, pairs: list[tuple[str, str]]) -> None:
    for comparison in check.comparisons:
        if stores_layout(comparison.pair.reference) and stores_layout(comparison.pair.candidate):
            Checker(check.audit, check.name, comparison).ask([question_for("pair", {})], pairs)
        else:
            comparison.skip(check.name, "one side's file does not say how a pair is laid out")


def _ask_chats(check: Checker, conversations: list[Conversation]) -> None:
    """Through `Chats`, for which a lost template is a refusal, and not a capability that is lacking."""
    for comparison in check.comparisons:
        with comparison.guarded():
            pair = comparison.pair
            outcomes = Chats(Answers(pair.reference), Answers(pair.candidate)).outcomes(conversations)
            expected, actual = [each.expected for each in outcomes], [each.actual for each in outcomes]
            comparison.take(check.name, CHAT, (conversations, expected, actual), {})
