"""Puts the inputs of golden vectors to the other side."""

from collections import Counter

from tokequiv.audit.checker import Checker
from tokequiv.formats.vectors import Vectors
from tokequiv.ops.chat import Chat
from tokequiv.ops.encode import Encode
from tokequiv.ops.table import OPERATIONS


def replay(check: Checker) -> None:
    if vectors := check.reference.recording:
        _ask_all(check, vectors)
        return
    for checker, comparison in check.each():
        assert comparison.pair.candidate.recording
        _ask_all(checker, comparison.pair.candidate.recording)


def _ask_all(check: Checker, vectors: Vectors) -> None:
    texts: Counter[str] = Counter()
    tokens: Counter[str] = Counter()
    for section in vectors.expanded():
        op, items = OPERATIONS[section.op].with_options(section.options), [item for item, _ in section.rows]
        if isinstance(op, Chat):
            items = [{"tools": None, "template": None, **item} for item in items]
        if not (language := section.language):
            check.ask([op], items)
            continue
        check.ask_ordinary([op], ((item, language) for item in items))
        if isinstance(op, Encode):
            texts[language] += len(items)
            tokens[language] += sum(len(ids) for _, ids in section.rows)
    for language, count in texts.items():
        check.ordinary.setdefault(language, (count, tokens[language]))
