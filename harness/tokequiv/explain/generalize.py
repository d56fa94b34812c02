"""Widens a minimal witness to a trigger, by trying other characters, tokens and ids in its place."""

import string
from collections.abc import Callable, Iterable, Sequence
from itertools import compress
from typing import Any

import regex

from tokequiv.compare.question import Outcome, Question
from tokequiv.explain.cause import Cause, Symptom, Template
from tokequiv.explain.reader import Reader
from tokequiv.explain.split_suspects import is_recent
from tokequiv.explain.symptoms import LONG, LONG_WORD, SEGMENTATION, focus_of
from tokequiv.inputs import unicode

Unexplained = Callable[[Question, Sequence[Any]], list[Outcome | None]]
"""For each input, its outcome if it differs in a way that no known cause covers."""

_ASCII = string.ascii_letters + string.digits + string.punctuation + " \t\n\r"
_CLASS_MEMBERS = {
    r"\p{L}": "éЖ中",
    r"\p{N}": "٣²",
    r"\p{P}": "—。",
    r"\p{S}": "€😀",
    r"\p{M}": "\u0301\u093f",
}
_RUN_MEMBERS = {r"\p{L}": "a", r"\p{N}": "1", r"\p{P}": ".", r"\p{S}": "€", r"\s": " "}
_UTF8_LENGTHS = ((0, 0x1F), (0x80, 0x7FF), (0x800, 0xFFFF), (0x10000, 0x10FFFF))
_DEATHS_BEFORE_WIDENING = 3
_MOST_TEMPLATES = 8
"""Each is tried with every character that the mismatches hold."""


def _widen(deadly: set[str], latest: str) -> None:
    """Each try would cost a restart, so all of the same category and UTF-8 length are taken to be deadly.

    Once several categories of one length have proved so, all are.
    """
    for first, last in (span for span in _UTF8_LENGTHS if span[0] <= ord(latest) <= span[1]):
        categories = {unicode.category(char) for char in deadly if first <= ord(char) <= last}
        for start, end, category in unicode.category_ranges():
            if category in categories or len(categories) > _DEATHS_BEFORE_WIDENING:
                deadly.update(map(chr, range(max(start, first), min(end, last) + 1)))


class Generalizer:
    def __init__(self, reader: Reader, unexplained: Unexplained) -> None:
        self._reader = reader
        self._unexplained = unexplained

    def extend(self, cause: Cause, witness: Outcome, symptom: Symptom, plain_ids: Sequence[int]) -> None:
        """Makes the cause's trigger cover the witness."""
        question, item = witness.question, witness.input
        if not item:
            return
        if question.op == "decode":
            unusual = [at for at, index in enumerate(item) if index not in plain_ids]
            if len(unusual) == 1:
                self._open_hole(cause, witness, symptom, unusual[0])
            else:
                cause.trigger.id_runs.add(item)
        elif symptom.stage == "added-tokens" and (contents := self._reader.added_in(item)):
            self._added_token(cause, witness, symptom, contents[0])
        elif symptom is SEGMENTATION or (symptom.stage == "added-tokens" and not focus_of(item)):
            cause.trigger.strings.add(item)
        elif len(item) >= LONG or symptom is LONG_WORD:
            self._long_run(cause, witness)
        elif focus := focus_of(item):
            self._open_hole(cause, witness, symptom, item.rindex(focus))
            if cause.shields and len(cause.trigger.code_points) >= _DEATHS_BEFORE_WIDENING:
                _widen(cause.trigger.code_points, focus)
        elif cause.shields or symptom.stage == "model":
            cause.trigger.strings.add(item)
        else:
            cause.trigger.patterns.add(self._pattern(witness))

    def sweep(self, cause: Cause, op: str, elements: Iterable[Any]) -> None:
        """Adds to the trigger each element that shows the cause's symptom in one of its templates."""
        elements = set(elements)
        if op == "encode" and cause.stage == "pre-tokenizer" and not self._reader.theory.dated_tables_tried:
            elements = {char for char in elements if not is_recent(char)}  # these may be `unicode-version`
        members: set[Any] = cause.trigger.ids if op == "decode" else cause.trigger.code_points
        for template, tried in cause.templates.items():
            if template.question.op != op:
                continue
            fresh = sorted(elements - tried - members)
            tried.update(fresh)
            hits = self._showing(
                cause, template.symptom, template.question, [template.filled(each) for each in fresh]
            )
            members.update(each for each, hit in zip(fresh, hits, strict=True) if hit)

    def _showing(self, cause: Cause, symptom: str, question: Question, inputs: Sequence[Any]) -> list[bool]:
        outcomes = self._unexplained(question, inputs)
        symptoms = iter(self._reader.symptoms([each for each in outcomes if each]))
        hits = [outcome is not None and next(symptoms).key == symptom for outcome in outcomes]
        for outcome in compress(outcomes, hits):
            assert outcome
            cause.shown_by(outcome)
        return hits

    def _open_hole(self, cause: Cause, witness: Outcome, symptom: Symptom, at: int) -> None:
        question, item = witness.question, witness.input
        members: set[Any] = cause.trigger.code_points if isinstance(item, str) else cause.trigger.ids
        members.add(item[at])
        if not cause.shields and len(cause.templates) < _MOST_TEMPLATES:
            cause.templates.setdefault(Template(question, symptom.key, item[:at], item[at + 1 :]), set())

    def _added_token(self, cause: Cause, witness: Outcome, symptom: Symptom, content: str) -> None:
        text = witness.input
        spelled = match[0] if (match := regex.search("(?fi)" + regex.escape(content), text)) else text
        if not cause.shields:
            others = [each for each in self._reader.added_contents if each not in cause.trigger.strings]
            hits = self._showing(
                cause, symptom.key, witness.question, [text.replace(spelled, each) for each in others]
            )
            cause.trigger.strings.update(each for each, hit in zip(others, hits, strict=True) if hit)
        cause.trigger.strings.add(spelled)

    def _long_run(self, cause: Cause, witness: Outcome) -> None:
        text = witness.input
        classes = {r"\s" if char.isspace() else rf"\p{{{unicode.category(char)[0]}}}" for char in set(text)}
        if cause.shields:  # the length at which a stack overflows varies with the character
            cause.trigger.add_long_run(f"[{''.join(sorted(classes))}]", max(LONG, len(text) // 2))
            return
        runs = self._unexplained(witness.question, [member * len(text) for member in _RUN_MEMBERS.values()])
        classes.update(name for name, run in zip(_RUN_MEMBERS, runs, strict=True) if run)
        members = r"[\s\S]" if classes >= _RUN_MEMBERS.keys() else f"[{''.join(sorted(classes))}]"
        cause.trigger.add_long_run(members, len(text))

    def _pattern(self, witness: Outcome) -> str:
        """For a plain text: each position as the set of characters that may stand there, and its anchors."""
        question, text = witness.question, witness.input
        others = _ASCII + "".join(_CLASS_MEMBERS.values())
        trials = [text[:at] + char + text[at + 1 :] for at in range(len(text)) for char in others]
        edges = [f"b{text}", f"b {text}", f"b\n{text}", f"{text}b", f"{text} b", f"{text}\nb"]
        differing = iter(self._unexplained(question, trials + edges))
        positions = []
        for original in text:
            chars = {char for char in others if next(differing)} | {original}
            classes = [name for name, members in _CLASS_MEMBERS.items() if chars.issuperset(members)]
            listed = "".join(regex.escape(char) for char in sorted(chars) if char in _ASCII)
            positions.append(f"[{listed}{''.join(classes)}]" if len(chars) > 1 else listed)
        free = [bool(outcome) for outcome in differing]
        return ("" if any(free[:3]) else r"\A") + "".join(positions) + ("" if any(free[3:]) else r"\Z")
