"""Holds a cause against fresh inputs, once all other causes are known: is it right, and when does it show?

They are drawn apart from those of the fit, and none counts on which rival changes were compared.
"""

from collections.abc import Callable, Sequence
from functools import cached_property, partial
from random import Random
from typing import Any, NamedTuple

from tokequiv.compare.outcome import Outcome
from tokequiv.excuse.cause import Cause
from tokequiv.excuse.known_causes import without_triggers
from tokequiv.excuse.trigger import Trigger
from tokequiv.explain.conditions import Condition, Conditions, any_of
from tokequiv.explain.neighbours import DEAR, Neighbours
from tokequiv.explain.reading import Reader, how_it_fails
from tokequiv.explain.split_fits import telling_texts, texts_for
from tokequiv.explain.tallies import Share, Tally, in_words
from tokequiv.explain.trials import Verdict, is_broken, verdict_on
from tokequiv.explain.witness_conditions import WitnessConditions
from tokequiv.explain.witnesses import Witnesses
from tokequiv.ops.answers import parting
from tokequiv.patches.changes import Score

_FEWEST_FIXED = 3
"""A change is confirmed by this many fresh answers that only it gives, unless it acts on one input alone."""
_MISSED = 10
"""Another fault that no check has met may upset one fresh answer in this many."""
_COUNTS = ((200, 40), (5_000, 12), (100_000, 6), (1 << 40, 3))
"""Up to each length of witness, the new inputs made for a condition."""
_FEW = 10
"""A condition that was tried on fewer new inputs than this is told only with its counts."""
_USUAL = 0.05
"""A fault that shows in fewer of the ordinary inputs has a narrower condition than none."""


class Verified(NamedTuple):
    confirmed: bool
    when: str | None
    needs: Callable[[Outcome], bool] | None = None
    exception: Any = None
    """The shortest input on which the change would act, and the candidate does not."""
    has_missed: bool = False
    """On some input both act, and differently."""


class Verification:
    def __init__(self, reader: Reader, neighbours: Neighbours, cause: Cause, witness: Outcome) -> None:
        known, self._reader = reader.known, reader
        self._known, self._neighbours, self._cause, self._witness = known, neighbours, cause, witness
        self._op, self._item = witness.op, witness.input
        self._own = [patch for patch in known.patches_of(cause) if patch.acts_on(witness.op)]
        self._others = [patch for patch in known.patches if patch not in self._own]
        self._triggers = {c: t for c, t in known.acting_on(self._op).items() if c is not cause and not c.rule}
        self._conditions = Conditions(neighbours)
        self._count = 2 if cause.deadly else next(n for length, n in _COUNTS if len(self._item) <= length)
        self._shown: dict[Any, tuple[Outcome, bool]] = {}
        self._verdicts: dict[Any, Verdict] = {}
        self._met: set[Any] = set()
        """The inputs in which the audit saw the cause."""
        self._hard: set[Any] = set()
        """Those that were made to refute a condition."""

    def shows(self, inputs: Sequence[Any]) -> dict[Any, bool]:
        """For each input on which there is telling, whether the cause makes it differ."""
        known, op = self._known, self._op
        new = [item for item in dict.fromkeys(inputs) if item not in self._shown]
        new = [item for item in new if not (self._triggers and without_triggers(item, self._triggers)[1])]
        outcomes = self._past_deaths(new) if self._cause.deadly else known.pair.ask_past_crashes(op, new)
        for each in (each for each in outcomes if each.failure and self._witness.failure):
            if how_it_fails(each) == how_it_fails(self._witness) or self._cause.deadly:
                self._shown[each.input] = each, True
        answered = [each for each in outcomes if not (each.failure or each.unanswered)]
        if not (self._witness.failure or is_broken(self._witness)):
            answered = [each for each in answered if not is_broken(each)]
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
            # Beyond its changes, a difference that nothing explains may still be its own if made so near it.
            is_near = in_trigger or old.input in self._hard
            if was_right or verdict is Verdict.FIXED or (is_near and self._looks_alike(old)):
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
        self._met = set(met)
        tallies = self._tallies(conditions, general, rng)
        if not any(each.is_exact for each in tallies):
            trigger = self._known.triggers.get(self._cause, Trigger())
            read = WitnessConditions(self._neighbours, self._cause, trigger, self._witness, self.shows)
            tallies = self._tallies([*conditions, *read.candidates(seen)], general, rng)
        fresh = {
            item: each
            for item, each in self._verdicts.items()
            if item not in met and hash(item) not in self._neighbours.fitted_on
        }
        exact = any(each.is_exact for each in tallies)
        when = self._with_options(in_words(tallies, from_few=self._count < _FEW))
        needed = (each.condition for each in tallies if each.is_necessary and each.condition.phrase)
        needs = next((each.holds for each in needed), None)
        if self._witness.failure:
            return Verified(exact, when, needs)
        verdicts = [each for item, each in fresh.items() if item not in self._hard]
        spoiled = [item for item, each in fresh.items() if each is Verdict.SPOILED]
        fixed, fewest = verdicts.count(Verdict.FIXED), 0 if exact and len(self._item) <= 1 else _FEWEST_FIXED
        holds = Verdict.SPOILED not in verdicts and verdicts.count(Verdict.MISSED) * _MISSED <= fixed
        holds = holds and len(spoiled) <= [*fresh.values()].count(Verdict.FIXED)
        if any(isinstance(patch.change, Score) for patch in self._own):
            # One pair of rival segmentations cannot tell whose score is off.
            shown = (self._shown[item][0] for item, each in self._verdicts.items() if each is Verdict.FIXED)
            holds = holds and len({repr(parting(*each[2:4])) for each in shown}) > _FEWEST_FIXED
        confirmed = bool(self._own) and holds and fixed >= fewest
        exception = min(spoiled, key=len, default=None)
        return Verified(confirmed, when, needs, exception, Verdict.MISSED in fresh.values())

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

    def _tallies(self, conditions: Sequence[Condition], general: Sequence[Any], rng: Random) -> list[Tally]:
        examples = [each.examples(rng, self._count) for each in conditions]
        misses = [item for each in conditions for item in each.near_misses(rng, -(-self._count // 2))]
        inputs = [*general, *misses, *(item for each in examples for item in each)]

        def tallied(inputs: Sequence[Any]) -> list[Tally]:
            shown = self.shows(inputs)
            return list(filter(None, map(partial(self._tally, shown), conditions, examples)))

        if not (tallies := tallied(inputs)) or self._cause.deadly or len(self._item) > DEAR:
            return tallies
        hard = self._neighbours.awkward(self._item) if len(self._item) <= _COUNTS[0][0] else []
        for each in (each for each in tallies if each.is_necessary or each.plain.is_all):
            hard += each.condition.corners(Random("corners"))
        self._hard.update(item for item in hard if item not in self._shown)
        shown = self.shows([*inputs, *hard])
        in_ascii = (
            self._in_ascii(each, shown) for each in tallies if each.is_necessary and each.condition.phrase
        )
        return [*tallied([*inputs, *hard]), *filter(None, in_ascii)]

    def _tally(self, shown: dict[Any, bool], condition: Condition, examples: Sequence[Any]) -> Tally | None:
        meeting = {item: shows for item, shows in shown.items() if condition.holds(self._shown[item][0])}
        plain = Share.of([meeting[item] for item in dict.fromkeys(examples) if item in meeting])
        others = Share.of([shows for item, shows in shown.items() if item not in meeting])
        if not condition.phrase:
            return Tally(condition, plain, plain, others, 0) if plain.rate >= _USUAL else None
        if plain.differ:
            meeting = {
                item: shows for item, shows in meeting.items() if item not in self._met or item in examples
            }
        elif others.differ or not any(meeting.values()):
            return None
        else:  # it shows too seldom for a draw, so the inputs that showed it count too
            plain = Share.of([*meeting.values()])
        usual = len(shown.keys() - self._hard)
        return Tally(
            condition,
            plain,
            Share.of([*meeting.values()]),
            others,
            1 if plain.is_all else max(1, usual // 12),
        )

    def _in_ascii(self, tally: Tally, shown: dict[Any, bool]) -> Tally | None:
        """For a fault in a fast path, which any other character turns off."""
        if not isinstance(self._item, str) or any(
            shows and not item.isascii() for item, shows in shown.items()
        ):
            return None
        wide = tally.condition
        narrow = wide._replace(
            phrase=f"{wide.phrase}, and is all ASCII", holds=lambda o: o.input.isascii() and wide.holds(o)
        )
        spared = [item for item in shown if not item.isascii() and wide.holds(self._shown[item][0])]
        found = self._tally(shown, narrow, [*shown.keys() - self._met])
        return found if found and found.is_exact and len(spared) >= _FEWEST_FIXED else None

    def _with_options(self, when: str | None) -> str | None:
        """It names each option with whose other value the witness agrees."""
        if not when or self._cause.deadly:
            return when
        needed = []
        for name, on in (each for each in self._op.options.items() if each != ("parse_special", True)):
            if not self._known.pair.cannot(other := self._op.flipped(name)):
                asked = self._known.pair.answered(other, [self._item])
                others = [patch for owner, patch in self._known.parts if owner is not self._cause]
                if asked and asked[0][2:4] != self._witness[2:4] and self._known.predicted(asked, others)[0]:
                    needed.append(f"{name}={str(on).lower()}")
        return f"With {' and '.join(needed)}, {when[0].lower()}{when[1:]}" if needed else when
