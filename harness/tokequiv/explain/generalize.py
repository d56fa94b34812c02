"""Widens a minimal witness to a trigger, by trying other characters, tokens and ids in its place."""

import string
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain, compress
from typing import Any, NamedTuple

import regex

from tokequiv.compare.outcome import LONG, Outcome, Symptom
from tokequiv.excuse.cause import Cause
from tokequiv.excuse.deadly import Deadly
from tokequiv.excuse.known_causes import KnownCauses
from tokequiv.excuse.trigger import Trigger, character_class, long_run
from tokequiv.explain.deaths import shortest_to_cover
from tokequiv.explain.reading import SEGMENTATION, Reader, focus_of
from tokequiv.explain.witnesses import Witnesses
from tokequiv.inputs import unicode
from tokequiv.ops.decode import Decode
from tokequiv.ops.encode import Encode
from tokequiv.ops.operation import Op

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
_UNIFORM_CATEGORIES = ("Cn", "Co")
_DEATHS_BEFORE_WIDENING = 3
"""A few deadly characters of one kind are no coincidence, and only a dozen deaths are examined."""
_ABOUT_ITS_PLACE = 1000
"""A varied text that must be so long shows a fault at a position, whatever stands before it."""
_MOST_HOLES = 8
"""Each is tried with every character that the mismatches hold."""


class _Hole(NamedTuple):
    """A witness without one character or id, in whose place others may show the same symptom."""

    op: Op
    symptom: str
    before: Any
    after: Any

    def filled(self, element: Any) -> Any:
        return self.before + (element if isinstance(self.before, str) else (element,)) + self.after


def _of(op: Op, elements: Iterable[Any]) -> Trigger:
    return (
        Trigger(ids=frozenset(elements))
        if isinstance(op, Decode)
        else Trigger(code_points=frozenset(elements))
    )


def _widened(deadly: set[str], latest: str) -> set[str]:
    """Each try would cost a restart, so all of the same category and UTF-8 length are taken to be deadly.

    Once several categories of one length have proved so, all are.
    """
    for first, last in (span for span in _UTF8_LENGTHS if span[0] <= ord(latest) <= span[1]):
        categories = {unicode.category(char) for char in deadly if first <= ord(char) <= last}
        for start, end, category in unicode.category_ranges():
            if category in categories or len(categories) > _DEATHS_BEFORE_WIDENING:
                deadly.update(map(chr, range(max(start, first), min(end, last) + 1)))
    return deadly


class Generalizer:
    def __init__(
        self,
        known: KnownCauses,
        reader: Reader,
        witnesses: Mapping[Cause, Witnesses],
        *,
        accepting: bool,
    ) -> None:
        self._accepting = accepting
        self._known = known
        self._reader = reader
        self._witnesses = witnesses
        self._holes: dict[Cause, dict[_Hole, set[Any]]] = defaultdict(dict)
        """Each hole of a cause, with the elements that have been tried in it."""

    def trigger_for(self, cause: Cause, witness: Outcome, symptom: Symptom) -> Trigger:
        """A trigger that the witness holds, and that is as wide as has been shown."""
        item = witness.input
        if not item:
            return Trigger.whole(item)
        if cause.deadly and self._accepting:  # a guess will do for a run that is red anyway
            return Deadly(self._known.pair, witness).extent(self._known.triggers[cause])
        if isinstance(witness.op, Decode) and len(item) >= LONG:
            return Trigger(id_lengths=frozenset([shortest_to_cover(witness)]))
        if isinstance(witness.op, Decode):
            unusual = [at for at, index in enumerate(item) if index not in self._known.pair.plain_ids]
            return (
                self._open_hole(cause, witness, symptom, *unusual)
                if len(unusual) == 1
                else Trigger.whole(item)
            )
        if symptom.stage == "added-tokens" and (contents := self._reader.added_in(item)):
            return self._added_tokens(cause, witness, symptom, contents[0])
        if (symptom.key == SEGMENTATION and not focus_of(item) and item.strip().isalpha()) or (
            symptom.stage == "added-tokens" and not focus_of(item)
        ):
            return Trigger.whole(item)
        if len(item) >= LONG:
            return Trigger(patterns=frozenset([self._long_run(cause, witness)]))
        if focus := focus_of(item):
            deadly = {focus, *self._known.triggers[cause].code_points} if cause.deadly else set()
            if len(deadly) >= _DEATHS_BEFORE_WIDENING:
                return _of(witness.op, _widened(deadly, focus))
            return self._open_hole(cause, witness, symptom, item.rindex(focus))
        if cause.deadly or symptom.stage == "model":
            return Trigger.whole(item)
        return Trigger(patterns=frozenset([self._pattern(witness)]))

    def sweep_over(self, outcomes: Sequence[Outcome]) -> bool:
        """Tries the characters or ids of these differences in every known hole. True if a trigger grew."""
        op = outcomes[0].op
        causes = [cause for cause in self._known.acting_on(op) if self._holes.get(cause)]
        elements = set(chain.from_iterable(each.input for each in outcomes)) if causes else set()
        elements -= set(_ASCII) if isinstance(op, Encode) else set()  # these are in too many inputs
        return sum(self._sweep(cause, op, elements) for cause in causes) > 0

    def complete(self) -> None:
        """Tries every character or id that might belong to a trigger, so that an entry holds for any seed."""
        description = self._known.pair.description
        for cause in self._holes:
            if self._known.triggers[cause].ids and description:
                self._sweep(cause, Decode(), (i for i, piece in enumerate(description.pieces) if piece))
                self._sweep(cause, Decode(), self._known.pair.spare_ids)
            categories = {unicode.category(char) for char in self._known.triggers[cause].code_points}
            majors = {category[0] for category in categories}
            self._sweep(
                cause,
                Encode(),
                (c for c in unicode.assigned() if unicode.category(c)[0] in majors and c > "~"),
            )
            for category in categories.intersection(_UNIFORM_CATEGORIES):
                self._complete_ranges(cause, category)

    def _complete_ranges(self, cause: Cause, category: str) -> None:
        """These are most of Unicode, so a range whose two ends show the symptom is taken whole."""
        runs = [range(first, last + 1) for first, last, name in unicode.category_ranges() if name == category]
        self._sweep(cause, Encode(), (chr(run[end]) for run in runs for end in (0, -1)))
        shown = self._known.triggers[cause].code_points
        whole = [run for run in runs if {chr(run[0]), chr(run[-1])} <= shown]
        partly = [run for run in runs if run not in whole and not shown.isdisjoint(map(chr, run))]
        self._known.add(cause, _of(Encode(), map(chr, chain(*whole))))
        self._sweep(cause, Encode(), map(chr, chain(*partly)))

    def _sweep(self, cause: Cause, op: Op, elements: Iterable[Any]) -> bool:
        """Adds to the trigger each element that shows the cause's symptom in one of its holes."""
        elements, grew = set(elements), False
        for hole, tried in self._holes[cause].items():
            trigger = self._known.triggers[cause]
            fresh = (
                sorted(elements - tried - trigger.ids - trigger.code_points)
                if hole.op.name == op.name
                else []
            )
            tried.update(fresh)
            if hits := list(
                compress(fresh, self._showing(cause, hole.symptom, hole.op, list(map(hole.filled, fresh))))
            ):
                self._known.add(cause, _of(op, hits))
                grew = True
        return grew

    def _showing(self, cause: Cause, symptom: str, op: Op, inputs: Sequence[Any]) -> list[bool]:
        outcomes = self._known.unexplained(op, inputs, cause.kind)
        symptoms = iter(self._reader.symptoms([each for each in outcomes if each]))
        hits = [outcome is not None and next(symptoms).key == symptom for outcome in outcomes]
        for outcome in filter(None, compress(outcomes, hits)):
            self._witnesses[cause].add(outcome)
        return hits

    def _open_hole(self, cause: Cause, witness: Outcome, symptom: Symptom, at: int) -> Trigger:
        op, item = witness.op, witness.input
        if not cause.deadly and len(self._holes[cause]) < _MOST_HOLES:
            self._holes[cause].setdefault(_Hole(op, symptom.key, item[:at], item[at + 1 :]), set())
        return _of(op, [item[at]])

    def _added_tokens(self, cause: Cause, witness: Outcome, symptom: Symptom, content: str) -> Trigger:
        text, known = witness.input, self._known.triggers[cause].strings
        spelled = match[0] if (match := regex.search("(?fi)" + regex.escape(content), text)) else text
        others = [] if cause.deadly else [each for each in self._reader.added_contents if each not in known]
        hits = self._showing(cause, symptom.key, witness.op, [text.replace(spelled, each) for each in others])
        return Trigger(strings=frozenset([spelled, *compress(others, hits)]))

    def _long_run(self, cause: Cause, witness: Outcome) -> str:
        text = witness.input
        classes = {r"\s" if char.isspace() else rf"\p{{{unicode.category(char)[0]}}}" for char in set(text)}
        if cause.deadly:  # the length at which a stack overflows varies with the character
            return long_run(f"[{''.join(sorted(classes))}]", max(LONG, len(text) // 2))
        if len(text) >= _ABOUT_ITS_PLACE and len(set(text)) > 1:
            return long_run(r"[\s\S]", shortest_to_cover(witness))
        trials = [member * len(text) for member in _RUN_MEMBERS.values()]
        classes.update(compress(_RUN_MEMBERS, self._known.unexplained(witness.op, trials, witness.kind)))
        return long_run(
            r"[\s\S]" if classes >= _RUN_MEMBERS.keys() else f"[{''.join(sorted(classes))}]",
            shortest_to_cover(witness),
        )

    def _pattern(self, witness: Outcome) -> str:
        """The pattern for a plain text: the characters that may stand at each position, and its anchors."""
        text = witness.input
        others = _ASCII + "".join(_CLASS_MEMBERS.values())
        trials = [text[:at] + char + text[at + 1 :] for at in range(len(text)) for char in others]
        edges = [f"b{text}", f"b {text}", f"b\n{text}", f"{text}b", f"{text} b", f"{text}\nb"]
        differing = iter(self._known.unexplained(witness.op, trials + edges, witness.kind))
        positions = []
        for original in text:
            chars = {char for char in others if next(differing)} | {original}
            classes = [name for name, members in _CLASS_MEMBERS.items() if chars.issuperset(members)]
            listed = [char for char in chars if char in _ASCII]
            positions.append(character_class(listed, classes))
        free = [bool(outcome) for outcome in differing]
        start, end = "" if any(free[:3]) else r"\A", "" if any(free[3:]) else r"\Z"
        longer = [text + text[-1] * count for count in (1, LONG)]
        if (
            start
            and len(set(positions)) == 1
            and all(self._known.unexplained(witness.op, longer, witness.kind))
        ):
            return (
                f"{start}{positions[0]}{{{len(text)},}}{end}"  # or each length would get a pattern of its own
            )
        return start + "".join(positions) + end
