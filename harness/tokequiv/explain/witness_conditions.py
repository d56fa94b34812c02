"""Conditions read from a witness, for a cause whose change states none that holds."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise
from random import Random
from typing import Any

from tokequiv.compare.outcome import LONG, Outcome
from tokequiv.excuse.cause import Cause
from tokequiv.excuse.trigger import Trigger
from tokequiv.explain.conditions import Condition, Conditions, any_of
from tokequiv.explain.length_fits import roundest_up_to, roundness
from tokequiv.explain.neighbours import DEAR, Neighbours
from tokequiv.explain.pattern_fit import Cell, Draft, members_like
from tokequiv.explain.sweep import Effort
from tokequiv.explain.witnesses import Witnesses
from tokequiv.ops.answers import parting, shared_start
from tokequiv.ops.units import UNITS
from tokequiv.patches.changes import Site, Unit
from tokequiv.patches.members import CHARACTERS, Members, bits_between, ranges_in
from tokequiv.patches.pattern import Matcher, Pattern, Slot

_SHORT, _MOST_WIDENED = 200, 5
_SMALLEST_BLOCK, _LONGEST_BLOCK = 8, 600
"""Of a vector register or a small buffer. Every offset in three blocks is tried."""
_CLASSES = {"L": "kя", "N": "4٣", "White_Space": " \n", "P": ".-", "S": "=€", "M": "\u0301\u0327"}
_DULL = re.compile("[A-Za-z ]")
_MOST_OF_THEM = 0.7
_READABLE = 4
"""A reader takes in a set of this many parts."""
_FEW_RANGES = 2
_PHASES = 3
"""A cut in the middle of a text may do harm at one length in this many."""


class WitnessConditions:
    def __init__(
        self,
        neighbours: Neighbours,
        cause: Cause,
        trigger: Trigger,
        witness: Outcome,
        shows: Callable[[Sequence[Any]], dict[Any, bool]],
    ) -> None:
        self._neighbours, self._cause, self._trigger, self._shows = neighbours, cause, trigger, shows
        self._witness, self._item = witness, witness.input
        self._conditions = Conditions(neighbours)
        self._site: Site = "text" if isinstance(self._item, str) else "ids"

    def candidates(self, seen: Witnesses) -> Iterator[Condition]:
        item, made = self._item, self._conditions
        if not self._cause.deadly:
            yield made.always(item)
        tokens = Matcher(Pattern((Slot(strings="added"),)), self._neighbours.description)
        in_tokens = sum(end - start - 1 for start, end in tokens.spans(item)) if self._site == "text" else 0
        if len(item) - in_tokens >= LONG or len(item) >= _SHORT:
            yield from self._of_place()
            yield from self._of_length()
        if len(item) >= _SHORT or (len(item) >= LONG and len(set(item)) == 1):
            return
        if self._cause.deadly:
            yield made.holding(self._site, Pattern(Draft.literal(item, 0, len(item)).pattern.match))
            if len(item) == 1 and len(deadly := self._trigger.code_points) > 1:
                yield made.having("text", Members.of(map(ord, deadly)))
            return
        if isinstance(item, str):
            may_be_forms = self._cause.stage in ("normalizer", "unknown") and len(item) <= _MOST_WIDENED
            yield from made.of_whole_texts(item, normal_forms=may_be_forms)
            yield from (each for each in made.bytes_without_a_token() if each.holds(self._witness))
        drafts, added = self._widened(), made.holding("text", Pattern((Slot(strings="added"),)))
        for variant in dict.fromkeys((tuple(drafts), tuple(map(_plainer, drafts)))):
            whole = any_of([made.holding(self._site, each.pattern) for each in variant])
            yield whole._replace(is_a_sample=any(_is_ragged(cell) for cell in variant[0].cells))
        for cell in (
            drafts[0].match if len(drafts[0].cells) > 1 and len(drafts[0].match) <= _MOST_WIDENED else ()
        ):
            if (
                self._site != "text"
                or cell.slot.strings
                or (not added.holds(self._witness) and not _DULL.fullmatch(item[cell.start]))
            ):
                yield made.holding(self._site, Pattern((cell.slot,)))._replace(is_a_sample=_is_ragged(cell))
        if self._site == "text" and added.holds(self._witness):
            yield added
        description, witness = self._neighbours.description, self._witness
        if self._site == "text" and description and not witness.failure and self._cause.stage == "model":
            ids = seen.ids.union(parting(*witness[2:4])[0])
            for members in (Members(("byte",)), Members.of({description.unk_id or 0}), Members.of(ids)):
                yield from (each for each in [made.having("encoded", members)] if each.holds(witness))

    def _of_place(self) -> Iterator[Condition]:
        """For a fault at the seam of a block: the text around where the answers part, at every offset."""
        text, witness = self._item, self._witness
        if self._site != "text" or witness.failure or len(text) > _LONGEST_BLOCK or len(set(text)) < 3:
            return
        spelled = b"".join(map(self._neighbours.surface, witness.expected[: shared_start(*witness[2:4])]))
        at = (
            len(spelled.decode(errors="ignore").lstrip(" "))
            if text[0] != " "
            else len(spelled.decode(errors="ignore"))
        )
        core = text[max(0, at - 1) : at + 6]
        for unit in ("bytes", "characters"):
            inputs = {self._conditions.padding("é ", n, unit) + core: n for n in range(3 * UNITS[unit](text))}
            places = sorted(inputs[each] for each, shows in self._shows(list(inputs)).items() if shows)
            starts = [at for at in places if at - 1 not in places]
            if (
                len(steps := {b - a for a, b in pairwise(starts)}) == 1
                and starts[0] < (size := min(steps)) >= _SMALLEST_BLOCK
            ):
                yield self._conditions.at_seam(core, starts[0], size, unit)

    def _of_length(self) -> Iterator[Condition]:
        item, made = self._shortest_start(), self._conditions
        if len(set(item)) == 1 and isinstance(item, str):
            samples = (
                {}
                if self._cause.deadly
                else {name: [c * len(item) for c in chars] for name, chars in _CLASSES.items()}
            )
            shown = self._shows([text for texts in samples.values() for text in texts])
            terms = tuple(name for name, texts in samples.items() if all(map(shown.get, texts)))
            yield made.having("text", Members(terms) if terms else Members.of([ord(item[0])]), len(item))
        if self._cause.deadly and len(set(item)) == 1 and isinstance(item, str):
            return
        units: Mapping[Unit, Any] = UNITS if isinstance(item, str) else {"ids": len}  # type: ignore[assignment]
        is_a_word = isinstance(item, str) and len(item) >= _SHORT and len(item.split()) == 1
        # A fault that shows at only some lengths may begin before the first that was seen.
        for below in (roundest_up_to, int) if item != self._item else (int,):
            sizes = {unit: below(measure(item)) - 1 for unit, measure in units.items()}
            # Where no input tells the units apart, the first is named.
            sizes = dict(sorted(sizes.items(), key=lambda each: -roundness(each[1] + 1)))
            yield from (made.longer(self._site, size, unit) for unit, size in sizes.items())
            yield from (made.long_word(size, unit) for unit, size in sizes.items() if is_a_word)
        if isinstance(item, str) and isinstance(self._witness.expected, list) and not self._cause.deadly:
            yield made.longer("encoded", len(self._witness.expected) - 1, "ids")

    def _shortest_start(self) -> Any:
        """Shrinking stops early where the witness without its last character agrees."""
        item = self._item

        def shown_up_to(end: int) -> int:
            starts = [item[:each] for each in range(max(1, end - _PHASES + 1), end + 1)]
            return min((len(each) for each, shows in self._shows(starts).items() if shows), default=0)

        if self._cause.deadly or not _SHORT <= len(item) <= DEAR or not (high := shown_up_to(len(item) - 1)):
            return item
        low = 0
        while high - low > 1:
            middle = (low + high) // 2
            low, high = (low, found) if (found := shown_up_to(middle)) else (middle, high)
        return item[:high]

    def _widened(self) -> list[Draft]:
        """The witness as a pattern whose slots have all that can stand in them; two if either end will do."""
        draft, description = Draft.literal(self._item, 0, len(self._item)), self._neighbours.description
        for wider in draft.wider(description):
            examples = self._conditions.holding(self._site, wider.pattern).examples(Random(0), _SHORT // 8)
            if any(cell.slot.strings for cell in wider.match) and all(self._shows(examples).values()):
                draft = wider
        added = Matcher(Pattern((Slot(strings="added"),)), description)
        tokens = added.spans(self._item) if self._site == "text" else []
        cells = [c for c in draft.match if not (c.slot.strings or any(a <= c.start < b for a, b in tokens))]
        for cell in cells if len(cells) <= _MOST_WIDENED else ():

            def test(codes: Sequence[int], cell: Cell = cell, draft: Draft = draft) -> dict[int, bool]:
                inputs = {draft.filled(cell, code): code for code in codes}
                return {inputs[item]: hit for item, hit in self._shows(list(inputs)).items()}

            members = members_like(draft, cell, test, description, effort=Effort.ROUGH, one_kind=False)
            draft = draft.with_members(cell, members)
        if self._shows_beside(left=True, right=True):
            return [replace(draft, before=(), after=())]
        free = [replace(draft, before=())] * self._shows_beside(left=True, right=False)
        return free + [replace(draft, after=())] * self._shows_beside(left=False, right=True) or [draft]

    def _shows_beside(self, *, left: bool, right: bool) -> bool:
        words = self._neighbours.words_beside(self._item)
        shown = self._shows([first * left + self._item + last * right for first, last in words])
        return bool(self._item) and sum(shown.values()) >= _MOST_OF_THEM * len(shown) > 0


def _is_ragged(cell: Cell) -> bool:
    return len(cell.slot.members.plus) > _FEW_RANGES


def _plainer(draft: Draft) -> Draft:
    """With only the first term or ranges of each set that is too ragged to read."""
    for cell in draft.match:
        members = cell.slot.members
        if len(members.terms + members.plus + members.minus) > _READABLE:
            plain = Members(plus=members.plus[:2])
            if members.terms:
                first = CHARACTERS.term(members.terms[0]) if isinstance(draft.sequence, str) else -1
                plain = Members(members.terms[:1], minus=ranges_in(bits_between(members.minus) & first))
            draft = draft.with_members(cell, plain)
    return draft
