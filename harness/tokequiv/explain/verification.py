"""Holds a cause against fresh inputs, once all other causes are known: is it right, and when does it show?

They are drawn apart from those of the fit, and none counts on which rival changes were compared.
"""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import pairwise
from random import Random
from typing import Any, NamedTuple

from tokequiv.compare.outcome import LONG, Outcome, failure_symptom
from tokequiv.excuse.cause import Cause
from tokequiv.excuse.known_causes import without_triggers
from tokequiv.explain.conditions import Condition, Conditions, any_of
from tokequiv.explain.neighbours import Neighbours
from tokequiv.explain.pattern_fit import Cell, Draft, members_like
from tokequiv.explain.reading import Reader
from tokequiv.explain.split_fits import telling_texts, texts_for
from tokequiv.explain.sweep import Effort
from tokequiv.explain.trials import Verdict, is_broken, verdict_on
from tokequiv.explain.witnesses import Witnesses
from tokequiv.ops.answers import parting, shared_start
from tokequiv.ops.units import UNITS
from tokequiv.patches.changes import Score, Site, Unit
from tokequiv.patches.members import CHARACTERS, Members, bits_between, ranges_in
from tokequiv.patches.pattern import Matcher, Pattern, Slot

_FEWEST_FIXED = 3
"""A change is confirmed by this many fresh answers that only it gives, unless it acts on one input alone."""
_MISSED = 10
"""Another fault that no check has met may upset one fresh answer in this many."""
_COUNTS = ((200, 40), (5_000, 12), (100_000, 6), (1 << 40, 3))
"""Up to each length of witness, the new inputs made for a condition."""
_SHORT, _MOST_WIDENED = 200, 5
_SMALLEST_BLOCK, _LONGEST_BLOCK = 8, 600
"""Of a vector register or a small buffer. Every offset in three blocks is tried."""
_CLASSES = {"L": "kя", "N": "4٣", "White_Space": " \n", "P": ".-", "S": "=€", "M": "\u0301\u0327"}
_DULL = re.compile("[A-Za-z ]")
_MOST_OF_THEM = 0.7
_READABLE, _LONGEST = 4, 130
"""A reader takes in a set of this many parts, and a condition of this many characters."""
_USUAL = 0.05
"""A fault that shows in fewer of the ordinary inputs has a narrower condition than none."""


class Verified(NamedTuple):
    confirmed: bool
    when: str | None
    needs: Callable[[Outcome], bool] | None = None


class _Tally(NamedTuple):
    condition: Condition
    differ: int
    tried: int
    """Of the new inputs that meet it."""
    others_differ: int
    others: int
    """Of all inputs that do not."""
    fewest_others: int
    """A condition that nearly every input meets says nothing."""

    @property
    def is_necessary(self) -> bool:
        return not self.others_differ and (self.others >= self.fewest_others or not self.condition.phrase)

    @property
    def is_sufficient(self) -> bool:
        return self.differ == self.tried


class Verification:
    def __init__(self, reader: Reader, neighbours: Neighbours, cause: Cause, witness: Outcome) -> None:
        known, self._reader = reader.known, reader
        self._known, self._neighbours, self._cause, self._witness = known, neighbours, cause, witness
        self._op, self._item = witness.op, witness.input
        self._own = [patch for patch in known.patches_of(cause) if patch.acts_on(witness.op)]
        self._others = [patch for patch in known.patches if patch not in self._own]
        self._triggers = {c: t for c, t in known.acting_on(self._op).items() if c is not cause and not c.rule}
        self._conditions = Conditions(neighbours)
        self._site: Site = "text" if isinstance(self._item, str) else "ids"
        self._count = 2 if cause.deadly else next(n for length, n in _COUNTS if len(self._item) <= length)
        self._shown: dict[Any, tuple[Outcome, bool]] = {}
        self._verdicts: dict[Any, Verdict] = {}

    def shows(self, inputs: Sequence[Any]) -> dict[Any, bool]:
        """For each input on which there is telling, whether the cause makes it differ."""
        known, op = self._known, self._op
        new = [item for item in dict.fromkeys(inputs) if item not in self._shown]
        new = [item for item in new if not (self._triggers and without_triggers(item, self._triggers)[1])]
        outcomes = self._past_deaths(new) if self._cause.deadly else known.pair.ask_past_crashes(op, new)
        for each in (each for each in outcomes if each.failure and self._witness.failure):
            if failure_symptom(each).key == failure_symptom(self._witness).key or self._cause.deadly:
                self._shown[each.input] = each, True
        answered = [each for each in outcomes if not (each.failure or each.unanswered)]
        answered = [each for each in answered if not is_broken(each) or is_broken(self._witness)]
        if not self._own:  # an input on which they agree needs no prediction, which is dear for a long one
            self._shown |= {each.input: (each, False) for each in answered if each.agrees}
            answered = [each for each in answered if not each.agrees]
        without = known.patched.applied(self._others, answered)
        whole = known.patched.applied(known.patches, answered) if self._own else without
        for old, patched in zip(without, whole, strict=True):
            was_right = bool(self._witness.failure) or known.is_right(old)
            verdict = verdict_on(old, patched, was_right, known.is_right)
            self._verdicts |= {old.input: verdict} if verdict else {}
            in_trigger = not self._own or any(known.triggers[self._cause].spans_in(old.input))
            if was_right or verdict is Verdict.FIXED or (in_trigger and self._looks_alike(old)):
                self._shown[old.input] = old, not was_right
        return {item: self._shown[item][1] for item in inputs if item in self._shown}

    def _looks_alike(self, outcome: Outcome) -> bool:
        """A difference of another look may be another cause's, and tells nothing."""
        return outcome.expected is not None and self._reader.looks(outcome) in self._looks

    @cached_property
    def _looks(self) -> set[str]:
        """Beside other words, a difference in spaces may become one in pieces, and the reverse."""
        (rest,) = self._known.patched.applied(self._others, [self._witness])
        looks = self._reader.looks(self._witness if rest.expected is None else rest)
        return {"spaces", "pieces"} if looks in ("spaces", "pieces") else {looks}

    def _past_deaths(self, inputs: Sequence[Any]) -> list[Outcome]:
        pair, op = self._known.pair, self._op
        sides = (pair.reference, pair.candidate)
        return [Outcome(op, item, *(side.ask_unguarded(op, [item])[0] for side in sides)) for item in inputs]

    def run(self, seen: Witnesses, *, by_its_changes: bool = True) -> Verified:
        """Without `by_its_changes`, the condition is read from the witness alone."""
        rng = Random("fresh")
        stated = [
            self._conditions.of_change(patch.change, self._item) if patch.change else None
            for patch in self._own
        ]
        conditions = [any_of(list(filter(None, stated)))] if by_its_changes and stated and all(stated) else []
        met = {each.input: None for each in seen.sample if each.op == self._op and not self._cause.deadly}
        general = [*self._general_inputs(rng), *met]
        tallies = self._tallies(conditions, general, rng)
        if not any(each.is_necessary and each.is_sufficient for each in tallies):
            tallies = self._tallies([*conditions, *self._from_the_witness(seen)], general, rng)
        verdicts = [
            each
            for item, each in self._verdicts.items()
            if item not in met and hash(item) not in self._neighbours.fitted_on
        ]
        exact, when = any(each.is_necessary and each.is_sufficient for each in tallies), _sentence(tallies)
        if self._witness.failure:
            return Verified(exact, self._with_options(when))
        fixed, fewest = verdicts.count(Verdict.FIXED), 0 if exact and len(self._item) <= 1 else _FEWEST_FIXED
        holds = Verdict.SPOILED not in verdicts and verdicts.count(Verdict.MISSED) * _MISSED <= fixed
        if any(isinstance(patch.change, Score) for patch in self._own):
            # One pair of rival segmentations cannot tell whose score is off.
            shown = (self._shown[item][0] for item, each in self._verdicts.items() if each is Verdict.FIXED)
            holds = holds and len({repr(parting(*each[2:4])) for each in shown}) > _FEWEST_FIXED
        needed = (each.condition for each in tallies if each.is_necessary and each.condition.phrase)
        needs = next((each.holds for each in needed), None)
        return Verified(bool(self._own) and holds and fixed >= fewest, self._with_options(when), needs)

    def _general_inputs(self, rng: Random) -> list[Any]:
        near, item = self._neighbours, self._item
        if self._cause.deadly:
            return [*near.ordinary(item, rng, 2), item[: len(item) * 3 // 4]]
        inputs = [*near.ordinary(item, rng, 30), *near.near_misses(item, rng, 3 * self._count)]
        inputs += [near.framed(item, rng) for _ in range(self._count)]
        if isinstance(item, str) and any(patch.stage in ("pre-tokenizer", "model") for patch in self._own):
            texts = [
                *near.tokens_of_each_shape(rng)[::3],
                *telling_texts(dict.fromkeys(item[:8]), near.description),
            ]
            texts += near.run_into_words(item, rng)[::3]
            texts += (each for patch in self._own for each in texts_for(patch.change, near.description, rng))
            inputs += [near.framed(each, rng, right=False) for each in texts]
        return inputs

    def _tallies(self, conditions: Sequence[Condition], general: Sequence[Any], rng: Random) -> list[_Tally]:
        examples = [each.examples(rng, self._count) for each in conditions]
        misses = [item for each in conditions for item in each.near_misses(rng, -(-self._count // 2))]
        shown = self.shows([*general, *misses, *(item for each in examples for item in each)])
        tallies = []
        for condition, own in zip(conditions, examples, strict=True):
            meets = {item: condition.holds(self._shown[item][0]) for item in shown}
            new = [shown[item] for item in dict.fromkeys(own) if meets.get(item)]
            others = [shown[item] for item in shown if not meets[item]]
            if sum(new) or (condition.phrase and not any(others) and any(shown.values())):
                if not sum(new):  # it shows too seldom for a draw, so the inputs near the witness count too
                    new = [shown[item] for item in shown if meets[item]]
                tallies.append(
                    _Tally(
                        condition,
                        sum(new),
                        len(new),
                        sum(others),
                        len(others),
                        1 if all(new) else max(1, len(shown) // 12),
                    )
                )
        return [each for each in tallies if each.condition.phrase or each.differ >= _USUAL * each.tried]

    def _from_the_witness(self, seen: Witnesses) -> Iterator[Condition]:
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
            if len(item) == 1 and len(deadly := self._known.triggers[self._cause].code_points) > 1:
                yield made.having("text", Members.of(map(ord, deadly)))
            return
        if isinstance(item, str):
            may_be_forms = self._cause.stage in ("normalizer", "unknown") and len(item) <= _MOST_WIDENED
            yield from made.of_whole_texts(item, normal_forms=may_be_forms)
        drafts, added = self._widened(), made.holding("text", Pattern((Slot(strings="added"),)))
        for variant in dict.fromkeys((tuple(drafts), tuple(map(_plainer, drafts)))):
            yield any_of([made.holding(self._site, each.pattern) for each in variant])
        for cell in (
            drafts[0].match if len(drafts[0].cells) > 1 and len(drafts[0].match) <= _MOST_WIDENED else ()
        ):
            if (
                self._site != "text"
                or cell.slot.strings
                or (not added.holds(self._witness) and not _DULL.fullmatch(item[cell.start]))
            ):
                yield made.holding(self._site, Pattern((cell.slot,)))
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
            places = sorted(inputs[each] for each, shows in self.shows(list(inputs)).items() if shows)
            starts = [at for at in places if at - 1 not in places]
            if (
                len(steps := {b - a for a, b in pairwise(starts)}) == 1
                and starts[0] < (size := min(steps)) >= _SMALLEST_BLOCK
            ):
                yield self._conditions.at_seam(core, starts[0], size, unit)

    def _of_length(self) -> Iterator[Condition]:
        item, made = self._item, self._conditions
        if len(set(item)) == 1 and isinstance(item, str):
            samples = (
                {}
                if self._cause.deadly
                else {name: [c * len(item) for c in chars] for name, chars in _CLASSES.items()}
            )
            shown = self.shows([text for texts in samples.values() for text in texts])
            terms = tuple(name for name, texts in samples.items() if all(map(shown.get, texts)))
            yield made.having("text", Members(terms) if terms else Members.of([ord(item[0])]), len(item))
        if self._cause.deadly and len(set(item)) == 1 and isinstance(item, str):
            return
        units: Mapping[Unit, Any] = UNITS if isinstance(item, str) else {"ids": len}  # type: ignore[assignment]
        yield from (made.longer(self._site, measure(item) - 1, unit) for unit, measure in units.items())
        if isinstance(item, str) and isinstance(self._witness.expected, list) and not self._cause.deadly:
            yield made.longer("encoded", len(self._witness.expected) - 1, "ids")

    def _widened(self) -> list[Draft]:
        """The witness as a pattern whose slots have all that can stand in them; two if either end will do."""
        draft, description = Draft.literal(self._item, 0, len(self._item)), self._neighbours.description
        for wider in draft.wider(description):
            examples = self._conditions.holding(self._site, wider.pattern).examples(Random(0), _SHORT // 8)
            if any(cell.slot.strings for cell in wider.match) and all(self.shows(examples).values()):
                draft = wider
        added = Matcher(Pattern((Slot(strings="added"),)), description)
        tokens = added.spans(self._item) if self._site == "text" else []
        cells = [c for c in draft.match if not (c.slot.strings or any(a <= c.start < b for a, b in tokens))]
        for cell in cells if len(cells) <= _MOST_WIDENED else ():

            def test(codes: Sequence[int], cell: Cell = cell, draft: Draft = draft) -> dict[int, bool]:
                inputs = {draft.filled(cell, code): code for code in codes}
                return {inputs[item]: hit for item, hit in self.shows(list(inputs)).items()}

            members = members_like(draft, cell, test, description, effort=Effort.ROUGH, one_kind=False)
            draft = draft.with_members(cell, members)
        if self._shows_beside(left=True, right=True):
            return [replace(draft, before=(), after=())]
        free = [replace(draft, before=())] * self._shows_beside(left=True, right=False)
        return free + [replace(draft, after=())] * self._shows_beside(left=False, right=True) or [draft]

    def _shows_beside(self, *, left: bool, right: bool) -> bool:
        words = self._neighbours.words_beside(self._item)
        shown = self.shows([first * left + self._item + last * right for first, last in words])
        return bool(self._item) and sum(shown.values()) >= _MOST_OF_THEM * len(shown) > 0

    def _with_options(self, when: str | None) -> str | None:
        """It names each option with whose other value the witness agrees."""
        if not when or self._cause.deadly:
            return when
        needed = []
        for name, on in (each for each in self._op.options.items() if each != ("parse_special", True)):
            if not self._known.pair.cannot(other := self._op.flipped(name)):
                asked = self._known.pair.answered(other, [self._item])
                others = [patch for owner, patch in self._known.parts if owner is not self._cause]
                needed += (
                    [f"{name}={str(on).lower()}"] if asked and self._known.predicted(asked, others)[0] else []
                )
        return f"With {' and '.join(needed)}, {when[0].lower()}{when[1:]}" if needed else when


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


def _sentence(tallies: Sequence[_Tally]) -> str | None:
    """A condition that is needed and enough; else one of each, with how often the first is enough."""
    needed = sorted(
        (each for each in tallies if each.is_necessary),
        key=lambda each: (not each.is_sufficient, not each.condition.phrase and not each.is_sufficient),
    )
    if any(len(each.condition.phrase) <= _LONGEST and each.is_sufficient for each in tallies):
        needed = [each for each in needed if len(each.condition.phrase) <= 3 * _LONGEST]
    enough = [t for t in tallies if t.is_sufficient and t.condition.phrase and t.others_differ < t.others]
    sufficient = min(
        enough, key=lambda t: (len(t.condition.phrase) > _LONGEST, t.others_differ), default=None
    )
    if needed:
        share, phrase = f"{needed[0].differ} of {needed[0].tried}", needed[0].condition.phrase
        if needed[0].is_sufficient:
            return f"When {phrase}." if phrase else f"On all ordinary inputs: {share} differ."
        start = (
            f"Only when {phrase} ({share} such inputs differ)" if phrase else f"On {share} ordinary inputs"
        )
        if sufficient and len(sufficient.condition.phrase) <= _LONGEST:
            return f"{start}, and always when {sufficient.condition.phrase}."
        return f"{start}."
    if sufficient:
        return f"When {sufficient.condition.phrase}, and on some other inputs too."
    best = max(tallies, key=lambda t: t.differ / t.tried - t.others_differ / max(1, t.others), default=None)
    if not best or 2 * best.differ < best.tried:
        return None
    return (
        f"Often when {best.condition.phrase}: {best.differ} of {best.tried} such inputs differ, "
        f"and {best.others_differ} of {best.others} others."
    )
