"""Widens a change that fits just its witness to the pattern that the candidate really acts on.

It starts with the whole witness as the pattern, which cannot be wrong about any other input. Context is then
dropped, a member becomes a run, and each slot takes in the characters or ids that can stand in it, as long as
no prediction is spoiled.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from random import Random
from typing import Any, NamedTuple, get_args

import msgspec

from tokequiv.explain.neighbours import Neighbours
from tokequiv.explain.sweep import Effort, Test, characters_like, tokens_like
from tokequiv.explain.trials import Trials, Verdict
from tokequiv.formats.description import Description
from tokequiv.formats.surface import METASPACE
from tokequiv.patches.changes import AnyChange, Cut, Site
from tokequiv.patches.controls import Effect
from tokequiv.patches.fitted import OF_ANSWERS, OF_IDS
from tokequiv.patches.members import ALL, CHARACTERS, Members
from tokequiv.patches.pattern import Matcher, Pattern, Slot, Strings, as_text, strings_of

_LONGEST_CONTEXT, _EXAMPLES, _ORDINARY = 16, 24, 4
_NOISE = 8
"""Near the witness, this many inputs may hold another fault."""
_RAGGED = 10
"""A set of more terms and ranges than this follows no rule."""
_MOST_WIDENED = 5
"""A longer pattern is a word, whose letters are not widened one by one."""


class Cell(NamedTuple):
    """A slot, and the stretch of the witness that stands in it."""

    slot: Slot
    start: int
    end: int


def _is_in(span: Sequence[Any], cell: Cell) -> bool:
    return bool(span[0] <= cell.start < cell.end <= span[1])


@dataclass(frozen=True)
class Draft:
    """A pattern over one text or list of ids."""

    sequence: Any
    before: tuple[Cell, ...]
    match: tuple[Cell, ...]
    after: tuple[Cell, ...]

    @classmethod
    def literal(cls, sequence: Any, start: int, end: int) -> "Draft":
        codes = as_text(sequence)

        def cells(first: int, last: int) -> tuple[Cell, ...]:
            return tuple(Cell(Slot(Members.of([ord(codes[at])])), at, at + 1) for at in range(first, last))

        first, last = max(0, start - _LONGEST_CONTEXT), min(len(codes), end + _LONGEST_CONTEXT)
        opening, closing = (Cell(Slot(edge=True), at, at) for at in (0, len(codes)))
        match = cells(start, end)
        if len(match) > _MOST_WIDENED and len(set(codes[start:end])) == 1:
            match = (Cell(Slot(match[0].slot.members, run=len(match)), start, end),)
        return cls(
            sequence,
            (opening,) * (first == 0) + cells(first, start),
            match,
            cells(end, last) + (closing,) * (last == len(codes)),
        )

    @property
    def cells(self) -> tuple[Cell, ...]:
        return (*self.before, *self.match, *self.after)

    @property
    def pattern(self) -> Pattern:
        return Pattern(*(tuple(cell.slot for cell in row) for row in (self.match, self.before, self.after)))

    def with_tokens_named(self, description: Description | None) -> "Draft":
        """With one cell for each added token of the context."""
        named, text = Slot(strings="added"), self.sequence
        spans = Matcher(Pattern((named,)), description).spans(text) if isinstance(text, str) else []

        def row(cells: tuple[Cell, ...]) -> tuple[Cell, ...]:
            tokens = [Cell(named, *span) for span in spans if not any(map(partial(_is_in, span), self.match))]
            return tuple(
                dict.fromkeys(
                    next((each for each in tokens if _is_in(each[1:], cell)), cell) for cell in cells
                )
            )

        return replace(self, before=row(self.before), after=row(self.after))

    def with_members(self, cell: Cell, members: Members) -> "Draft":
        new = cell._replace(slot=msgspec.structs.replace(cell.slot, members=members))
        gone = cell.slot.edge and members == Members((ALL,))
        rows = (self.before, self.match, self.after)
        kept = (tuple(new if c is cell else c for c in row if not (gone and c is cell)) for row in rows)
        return Draft(self.sequence, *kept)

    def filled(self, cell: Cell, code: int) -> Any:
        member: Any = chr(code) if isinstance(self.sequence, str) else (code,)
        count = max(2, cell.end - cell.start) if cell.slot.run else 1
        whole: Any = self.sequence if isinstance(self.sequence, str) else tuple(self.sequence)
        return whole[: cell.start] + member * count + whole[cell.end :]

    def wider(self, description: Description | None) -> Iterator["Draft"]:
        """With a run in the place of the match, or a named kind of text in the place of some of it."""
        if self.match and len({cell.slot for cell in self.match}) == 1 and not self.match[0].slot.strings:
            slot, start, end = self.match[0].slot, self.match[0].start, self.match[-1].end
            for least in sorted({1, 2, end - start}):
                if least <= end - start and least != slot.run:
                    yield replace(self, match=(Cell(Slot(slot.members, run=least), start, end),))
        for name in get_args(Strings)[1:] if isinstance(self.sequence, str) else ():
            texts = set(strings_of(name, description))
            for first in range(len(self.match)):
                for last in reversed(range(first, len(self.match))):
                    start, end = self.match[first].start, self.match[last].end
                    if self.sequence[start:end] in texts:
                        named = Cell(Slot(strings=name), start, end)
                        yield replace(self, match=(*self.match[:first], named, *self.match[last + 1 :]))
                        break


def members_like(
    draft: Draft, cell: Cell, test: Test, description: Description | None, *, effort: Effort, one_kind: bool
) -> Members:
    """The widest set for the cell. At an edge, a plain member is looked for to start from."""
    codes = [ord(each) for each in as_text(draft.sequence)[cell.start : cell.end]][:1]
    if not isinstance(draft.sequence, str):
        if not codes:
            return Members()
        return tokens_like(codes[0], test, description, effort=effort)
    if not (codes := codes or [code for code, hit in test(range(0x80)).items() if hit]):
        return Members()
    return characters_like(codes[0], test, effort=effort, one_kind=one_kind)


def _is_as_good(new: Effect, old: Effect, gain: int) -> bool:
    """Where every input differs nothing can be spoiled, and a pattern that is too wide only misses more."""
    gained = new.fixed - old.fixed
    return new.spoiled <= old.spoiled and gained >= gain and new.missed - old.missed <= gained // 2 + _NOISE


def is_ragged(members: Members) -> bool:
    return len(members.terms + members.plus + members.minus) > _RAGGED


def _drops_an_edge(draft: Draft, other: Draft) -> bool:
    """What an answer has only at its edge is told so, since nothing was seen of it elsewhere."""
    sides = ((draft.before, other.before), (draft.after, other.after))
    return any(len(old) == 1 and old[0].slot.edge and not new for old, new in sides)


def _kept(context: Sequence[Cell]) -> list[int]:
    """The numbers of cells to try keeping: a few, or all but the outermost."""
    return sorted({*range(min(4, len(context))), max(0, len(context) - 1)}) if context else []


class PatternFit:
    def __init__(self, trials: Trials, neighbours: Neighbours, *, effort: Effort) -> None:
        self.trials, self.neighbours, self.effort = trials, neighbours, effort
        self._widenings: dict[AnyChange, Callable[[Effort], AnyChange]] = {}
        self.inputs = neighbours.to_fit(trials.witness.input)
        self._ordinary = neighbours.ordinary(trials.witness.input, Random("fit"), _ORDINARY)

    def effect(self, change: AnyChange, further: Sequence[Any] = ()) -> Effect | None:
        """None if it does not explain the witness."""
        patch = self.trials.patch(change)
        return self.trials.effect(patch, [*self.inputs, *further]) if self.trials.explains(patch) else None

    def trimmed(
        self, draft: Draft, make: Callable[[Pattern], AnyChange], site: Site
    ) -> tuple[Draft, Effect] | None:
        """The draft with no more context than it needs, if it explains the witness at all."""
        named = draft.with_tokens_named(self.trials.description) if site in ("text", "decoded") else draft
        if named != draft and self._spoils_no_more(draft, named, make, site):
            draft = named
        if not (best := self.effect(make(draft.pattern))):
            return None

        def first_as_good(drafts: Sequence[Draft], gain: int = 0) -> None:
            nonlocal draft, best
            for other in drafts:
                effect = self.effect(make(other.pattern))
                if (
                    best
                    and effect
                    and _is_as_good(
                        effect, best, gain or (site in OF_ANSWERS and _drops_an_edge(draft, other))
                    )
                    and self._spoils_no_more(draft, other, make, site)
                ):
                    draft, best = other, effect
                    return

        for _ in range(2):  # a run may make context needless
            first_as_good([replace(draft, after=draft.after[:n]) for n in _kept(draft.after)])
            kept = _kept(draft.before)
            first_as_good([replace(draft, before=draft.before[len(draft.before) - n :]) for n in kept])
            # Where the match is all over an input, to put only some of it right is a miss.
            if draft.match and draft.before and draft.after:
                first_as_good([replace(draft, before=(), after=())])
            narrow = draft
            first_as_good(
                list(draft.wider(self.trials.description)), gain=0 if self._names_text(draft) else 1
            )
            if draft is narrow:
                break
        return draft, best

    def _spoils_no_more(
        self, draft: Draft, wider: Draft, make: Callable[[Pattern], AnyChange], site: Site
    ) -> bool:
        """On inputs that are made to hold the wider pattern."""
        matcher = Matcher(wider.pattern, self.trials.description, of_ids=site in OF_IDS)
        inputs = [
            self.trials.witness.input,
            *self.neighbours.matching(matcher, site, Random("fit"), _EXAMPLES),
            *self._ordinary,
        ]
        old, new = (self.trials.verdicts(self.trials.patch(make(d.pattern)), inputs) for d in (draft, wider))
        spoiled = [list(each.values()).count(Verdict.SPOILED) for each in (old, new)]
        fixed = [list(each.values()).count(Verdict.FIXED) for each in (old, new)]
        names_more = any(cell.slot.strings for cell in set(wider.match) - set(draft.match))
        has_one = names_more and len(strings_of("added", self.trials.description)) == 1
        is_idle = names_more and not has_one and fixed[1] <= fixed[0]
        return new.get(inputs[0]) is Verdict.FIXED and spoiled[1] <= spoiled[0] and not is_idle

    def _names_text(self, draft: Draft) -> bool:
        return any(cell.slot.strings for each in draft.wider(self.trials.description) for cell in each.match)

    def at_a_glance(self, widen: Callable[[Effort], AnyChange]) -> AnyChange:
        """Only the winner is worth more than a glance, which `in_full` gives it."""
        self._widenings[change := widen(Effort.GLANCE)] = widen
        return change

    def in_full(self, change: AnyChange) -> AnyChange:
        return self._widenings[change](self.effort) if change in self._widenings else change

    def widened(self, draft: Draft, make: Callable[[Pattern], AnyChange], site: Site) -> AnyChange:
        return self.at_a_glance(partial(self._widened, draft, make, site))

    def _widened(
        self, draft: Draft, make: Callable[[Pattern], AnyChange], site: Site, effort: Effort
    ) -> AnyChange:
        cells = (*draft.match, *draft.after, *draft.before)
        if len(cells) > _MOST_WIDENED:  # what stands beside a word may still vary
            cells = tuple(
                each
                for each in (*draft.after[-1:], *draft.before[:1])
                if each.slot.edge or each.start in (0, len(draft.sequence) - 1)
            )
        for cell in (each for each in cells if not each.slot.strings):
            test, alone = self._test(draft, cell, make, site), draft.match == (cell,)
            members = members_like(
                draft,
                cell,
                test,
                self.trials.description,
                effort=effort if alone or effort is Effort.GLANCE else Effort.ROUGH,
                one_kind=alone,
            )
            # A ragged context is the vocabulary's doing, and no rule of a port's.
            if members == cell.slot.members or (len(draft.cells) > 1 and is_ragged(members)):
                continue
            wider = draft.with_members(cell, members)
            draft = wider if self._spoils_no_more(draft, wider, make, site) else draft
        return make(draft.pattern)

    def _test(self, draft: Draft, cell: Cell, make: Callable[[Pattern], AnyChange], site: Site) -> Test:
        """Every member is tried at once: the slot takes in all but what else the witness holds."""
        codes = as_text(draft.sequence)
        rest = set(map(ord, codes[: cell.start] + codes[cell.end :])) if cell in draft.match else set()
        if site == "encoded":
            rest.update(*self.neighbours.ids_of([self.neighbours.joint, " "]))
        frames = ["{}"]
        if site == "text" and not (draft.before or draft.after) and len(codes) == cell.end - cell.start:
            frames, rest = ["{}", "a{0}{0}a"], {ord("a")}
        if isinstance(make(draft.pattern), Cut) and not codes[cell.start : cell.end].isspace():
            rest |= {ord(" "), ord(METASPACE)}  # or every text would be cut after its prefix space
        patch = self.trials.patch(make(draft.with_members(cell, Members.but(rest)).pattern))
        if cell.slot.edge:  # with every member it would be no slot at all
            patch = self.trials.patch(make(draft.with_members(cell, Members((ALL,))).pattern))

        narrow = self.trials.patch(make(draft.pattern))
        runs = [each.slot.members for each in draft.match if each.slot.run and each is not cell]
        run = CHARACTERS.bits(runs[0]) if runs and site not in OF_IDS else 0  # one of these lengthens the run

        def test(members: Sequence[int]) -> Mapping[int, bool]:
            members = [each for each in members if each not in rest and not (run and run >> each & 1)]
            told: dict[int, bool] = {}
            for frame in frames:
                filled = [draft.filled(cell, each) for each in members]
                inputs = self.neighbours.reaching(
                    site, list(map(frame.format, filled)) if site == "text" else filled
                )
                verdicts = self.trials.verdicts(patch, inputs)
                if site in OF_ANSWERS:  # the witness's own match may be in the answer besides
                    verdicts = dict(verdicts.items() - self.trials.verdicts(narrow, list(verdicts)).items())
                reached = {each.input: each.expected for each, _ in self.trials.baseline(verdicts)}
                for code, item in zip(members, inputs, strict=True):
                    verdict = verdicts.get(item)
                    if (
                        verdict
                        and site in OF_ANSWERS
                        and (code if site in OF_IDS else chr(code)) not in reached[item]
                    ):
                        continue
                    if verdict in (Verdict.FIXED, Verdict.SPOILED):
                        told[code] = told.get(code, True) and verdict is Verdict.FIXED
            return told

        return test
