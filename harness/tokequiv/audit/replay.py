"""Puts the inputs of golden vectors to the other side."""

from collections import Counter

from tokequiv.audit.checker import Checker
from tokequiv.compare.question import question_for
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
        language = section.language
        inputs = ((item, language) if language else item for item, _ in section.rows)
        check.ask([question_for(section.op, section.options)], inputs, labelled=bool(language))
        if language and section.op == "encode":
            texts[language] += len(section.rows)
            tokens[language] += sum(len(ids) for _, ids in section.rows)
    for language, count in texts.items():
        check.audit.ordinary.setdefault(language, (count, tokens[language]))
