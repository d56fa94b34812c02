"""Looks for a change to the reference that makes it answer as the candidate does.

What the files or a known defect of a library say is taken first. Otherwise the answer decides which changes
are fitted, and the rivals that give it are held against fixed controls and against inputs near the witness.
The winner may spoil next to none of those, and must put more right than it leaves wrong.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import chain
from random import Random
from typing import Any

import msgspec

from tokequiv.compare.outcome import Outcome
from tokequiv.excuse.cause import Cause
from tokequiv.excuse.known_causes import KnownCauses
from tokequiv.explain import length_fits, model_fits, rewrite_fits, split_fits
from tokequiv.explain.conditions import Conditions
from tokequiv.explain.families import NAMED, extensions
from tokequiv.explain.neighbours import Neighbours
from tokequiv.explain.pattern_fit import PatternFit
from tokequiv.explain.reading import Reader
from tokequiv.explain.sweep import Effort
from tokequiv.explain.trials import Trials, is_broken
from tokequiv.formats.surface import surfaces
from tokequiv.ops.answers import parting
from tokequiv.ops.decode import Decode
from tokequiv.ops.operation import Op
from tokequiv.patches.catalogue import Catalogue
from tokequiv.patches.changes import AnyChange, Blank, Lacking, Merges, Rewrite, Score
from tokequiv.patches.controls import Effect, control_inputs
from tokequiv.patches.patch import Patch

_MOST_PATCHES = 24
"""Each is tried on every mismatch, and a candidate with more faults than this needs no further one named."""
_NEAR_MISS = 10
"""A patch that spoils one answer for this many that it puts right still groups a fault well."""
_LONGEST_FOR_SETTINGS = 1024
"""No setting needs a longer witness, and to try them all on a megabyte takes minutes."""
_LONGEST_FOR_PATTERNS = 300
_LONGEST_EXAMINED = 16
"""Every stretch of a witness is asked for, which is 136 inputs at this length."""
_FEWEST_FIXED = 3
"""A fitted change that puts fewer inputs right only repeats its witness."""
_TRIES, _FEW = 6, 12
"""A fit takes a second, so a symptom gets only so many that explain fewer inputs than this."""
_MOST_FITS = 30
"""For one candidate. An update may take four times as many."""
_IN_WORDS = 60
_STRAY = 100
"""One miss in this many is a member that a glance at a set left out."""
_COMPLETE = 0.9
"""A patch that explains this share of the differences near the witness ends the search."""
_EXAMPLES = ((300, 24), (100_000, 6), (1 << 40, 2))


def _score(effect: Effect) -> float:
    return effect.fixed - effect.missed / 2 - 5 * effect.spoiled


def _holds(patch: Patch, effect: Effect) -> bool:
    return effect.spoiled * _NEAR_MISS <= effect.fixed and (effect.missed <= effect.fixed or patch.from_file)


class PatchSearch:
    def __init__(self, known: KnownCauses, catalogue: Catalogue, reader: Reader, *, effort: Effort) -> None:
        self._known, self._catalogue, self._reader, self._effort = known, catalogue, reader, effort
        self.neighbours = Neighbours(known.pair, known.patched)
        self._fits_left = _MOST_FITS * (4 if effort is Effort.THOROUGH else 1)
        self._lacks: dict[int, bool | None] = {}
        self._in_vain: Counter[tuple[str, str]] = Counter()
        self._controls: dict[Op, list[Outcome]] = {}

    @property
    def is_spent(self) -> bool:
        return not self._fits_left or len(self._known.patches) >= _MOST_PATCHES

    def find(self, witness: Outcome, *, single_tokens: bool = True) -> tuple[Patch, Effect] | None:
        """The best patch that gives the candidate's answer to the witness, and what it does to other inputs.

        Without `single_tokens`, no change to one token, merge or score is fitted.
        """
        known, op = self._known, witness.op
        if len(known.patches) >= _MOST_PATCHES or witness.failure:
            return None
        if op not in self._controls:
            self._controls[op] = known.pair.answered(op, control_inputs(known.pair, op))
        trials = Trials(known, witness, self._controls[op])
        controls = [each.input for each in self._controls[op]]
        recorded = known.pair.recorded
        named = (
            self._catalogue.proposals(witness, known.residue)
            if recorded
            else self._catalogue.documented(witness)
        )
        for group in named:
            rivals = self._explaining(trials, group)
            if not recorded and any(each.reference_at_fault for each in rivals):  # a port may only be near it
                rivals += self._explaining(trials, self._catalogue.settings(witness, known.residue))
            if (found := _best(trials, rivals, controls)) and (recorded or found[0] in group):
                return found
        if recorded or self._in_vain[looks := self._looks(trials.residue)] >= _TRIES:
            return None
        if not self._fits_left:
            return None
        self._fits_left -= 1
        found = self._fit(trials, controls, single_tokens=single_tokens)
        if not found or found[1].fixed < _FEW:
            self._in_vain[looks] += 1 if single_tokens or self._effort is Effort.THOROUGH else _TRIES // 2
        return found

    def had_no_use(self, witness: Outcome) -> None:
        """What was found for it is one patch too many for its cause, as the next of that look will be."""
        self._in_vain[self._looks(*self._known.residue([witness]))] += _TRIES // 2

    def _looks(self, residue: Outcome) -> tuple[str, str]:
        return residue.op.name, self._reader.symptom(residue).key

    def _explaining(self, trials: Trials, group: Iterable[Patch | AnyChange]) -> list[Patch]:
        keys, is_short = (
            {patch.key for patch in self._known.patches},
            len(trials.witness.input) <= _LONGEST_FOR_SETTINGS,
        )
        patches = (each if isinstance(each, Patch) else trials.patch(each) for each in dict.fromkeys(group))
        return [
            p
            for p in patches
            if p.key not in keys and (is_short or p.from_file or p.change) and trials.explains(p)
        ]

    def _fit(
        self, trials: Trials, controls: Sequence[Any], *, single_tokens: bool
    ) -> tuple[Patch, Effect] | None:
        item = trials.witness.input
        is_short = len(item) <= _LONGEST_FOR_PATTERNS
        fit = PatternFit(trials, self.neighbours, effort=self._effort) if is_short else None
        near = fit.inputs if fit else [item]
        inputs, extended = [*controls, *near], self._explaining(trials, self._extensions(item))
        if is_short:
            rng = Random("fit")
            inputs += [
                *self.neighbours.near_misses(item, rng, _IN_WORDS),
                *self.neighbours.ordinary(item, rng, _IN_WORDS),
            ]
        best = _best(trials, extended, inputs)
        for group in self._groups(trials, fit, inputs, single_tokens=single_tokens):
            if new := self._explaining(trials, group):
                inputs += self._inputs_for(new, item)
                best = _best(trials, [best[0], *new] if best else new, inputs)
                if best and best[0] not in extended and _is_complete(trials, *best, near):
                    break
        if best and fit and best[0].change and (full := fit.in_full(best[0].change)) != best[0].change:
            best = _best(trials, self._explaining(trials, [full]), inputs) or best
        if best and trials.only_undoes_another(best[0], inputs):
            return None
        self.neighbours.fitted_on.update(map(hash, [item, *inputs]))
        return best and (_under_its_options(trials, best[0], near), best[1])

    def _extensions(self, item: Any) -> Iterable[AnyChange]:
        known = [patch.change for cause, patch in self._known.parts if patch.change and cause.status == "new"]
        return extensions(known, item) if isinstance(item, str) and len(item) <= _LONGEST_EXAMINED else ()

    def _inputs_for(self, rivals: Sequence[Patch], item: Any) -> Iterator[Any]:
        """Inputs on which each rival acts, and near misses, so that a wide claim is tested as widely."""
        rng, count = Random("fit"), next(count for length, count in _EXAMPLES if len(item) <= length)
        changes = [patch.change for patch in rivals if patch.change]
        conditions = filter(None, (Conditions(self.neighbours).of_change(each, item) for each in changes))
        for condition in {each.phrase: each for each in conditions}.values():
            yield from (*condition.examples(rng, count), *condition.near_misses(rng, count // 2))
        for change in changes:
            yield from split_fits.texts_for(change, self._known.patched.description, rng)

    def _groups(
        self, trials: Trials, fit: PatternFit | None, inputs: list[Any], *, single_tokens: bool
    ) -> Iterator[Iterable[Patch | AnyChange]]:
        """Rivals, the plainest first. It adds to `inputs` what tells those of the next group apart."""
        witness = trials.witness
        yield self._catalogue.settings(witness, self._known.residue)
        last = [patch for group in self._catalogue.last_resorts(witness) for patch in group]
        # Another format spells every stage in its own way, so to name them all says less than a fit does.
        late = [] if self._known.pair.candidate.literal else [patch for patch in last if patch.from_file]
        yield (patch for patch in last if patch not in late)
        yield from self._fits(trials, fit, inputs, single_tokens=single_tokens)
        yield late

    def _fits(
        self, trials: Trials, fit: PatternFit | None, inputs: list[Any], *, single_tokens: bool
    ) -> Iterator[Iterable[Patch | AnyChange]]:
        witness, residue, description = trials.witness, trials.residue, trials.description
        yield model_fits.flags(trials, description) if description else ()
        yield model_fits.charsets(trials)
        if isinstance(witness.op, Decode):
            yield rewrite_fits.mirrored(self._known.patches)
            yield length_fits.of_decoding(trials)
            yield (
                [
                    *rewrite_fits.of_the_answer(fit),
                    *rewrite_fits.of_the_pieces(fit),
                    *(() if is_broken(witness) else rewrite_fits.of_the_ids(fit, self._pieces)),
                ]
                if fit
                else ()
            )
            return
        yield length_fits.of_encoding(trials)
        spelling, (ours, theirs) = self._reader.spelling(residue), parting(*residue[2:4])
        gives_up = bool(description and description.unk_id in (*residue.expected, *residue.actual))
        same_text = bool(spelling and spelling.same_but_for_spaces)
        if description and (gives_up or same_text):
            yield model_fits.algorithms(description, unknown=gives_up)
        if not fit:
            return
        misses_a_special = bool(description and description.special_ids.intersection(ours).difference(theirs))
        yield rewrite_fits.of_special_tokens(fit) if misses_a_special else ()
        if not (spelling and spelling.same_text):
            yield [Blank(tuple(theirs), empty=not witness.input)] if not ours else ()
            # One id in the place of another may still come from a wrong table of bytes.
            in_the_text = spelling and spelling.parts_inside_characters and not len(ours) == len(theirs) == 1
            of_ids = [] if in_the_text else rewrite_fits.of_the_answer(fit)
            both = [rewrite_fits.of_the_text(fit, spelling), of_ids]
            yield chain(*both[:: -1 if self._is_about_specials(witness) else 1])
            yield split_fits.losses(fit) if spelling and len(theirs) < len(ours) else ()
        may_be_cuts = same_text or gives_up or bool(self._reader.added_in(witness.input))
        if spelling and may_be_cuts:
            shapes = self.neighbours.tokens_of_each_shape(Random("fit"))
            shapes += split_fits.telling_texts(list(dict.fromkeys(witness.input))[:8], description)
            shapes += self.neighbours.run_into_words(witness.input, Random("fit"))
            inputs += shapes
            yield [
                *self._catalogue.pre_tokenizers,
                *split_fits.classes(fit),
                *split_fits.regex_edits(fit, shapes),
                *split_fits.isolations(fit),
            ]
        if description and spelling and (same_text or gives_up or not theirs):
            lacking = list(model_fits.lacking(trials, self.neighbours, description, self._lacks))
            yield [*lacking[0 if single_tokens else 1 :], *model_fits.merges_cut(description, self._lacks)]
            yield (
                chain(
                    model_fits.merges(trials, description),
                    model_fits.scores(trials, self.neighbours, description, inputs),
                )
                if single_tokens
                else ()
            )
        if may_be_cuts or not spelling:
            yield split_fits.cuts(fit)

    def _is_about_specials(self, witness: Outcome) -> bool:
        """Of a rewrite of the text and one of the ids that do equally well, the second is then plainer."""
        pair, (ours, theirs) = self._known.pair, parting(*witness[2:4])
        if pair.description and ours and not theirs and pair.description.special_ids.issuperset(ours):
            return True
        return "add_special" in witness.op.unusual and not pair.cannot(witness.op.flipped("add_special"))

    @cached_property
    def _pieces(self) -> dict[bytes, int]:
        description = self._known.pair.description
        return {data: index for index, data in enumerate(surfaces(description))} if description else {}

    def overreach(self, witness: Outcome) -> tuple[Cause, Outcome] | None:
        """A part of the witness on which the engines agree, and the new cause whose patch denies that."""
        known, item = self._known, witness.input
        if not known.patches or witness.failure or len(item) > _LONGEST_EXAMINED:
            return None
        parts = {
            item[start:end]: None for start in range(len(item)) for end in range(start + 1, len(item) + 1)
        }
        agreed = [each for each in known.pair.answered(witness.op, sorted(parts, key=len)) if each.agrees]
        for outcome, right in zip(agreed, known.predicted(agreed), strict=True):
            for count, (cause, _) in enumerate(() if right else known.parts, 1):
                if not known.predicted([outcome], known.patches[:count])[0]:
                    return (cause, outcome) if cause.status == "new" else None
        return None


def _is_one_row_of_ids(change: AnyChange | None) -> bool:
    slots = change.pattern.match if isinstance(change, Rewrite) and change.site == "encoded" else ()
    return len(slots) > 1 and not any(slot.members.terms for slot in slots)


def _is_complete(trials: Trials, patch: Patch, effect: Effect, near: Sequence[Any]) -> bool:
    """A change to one token or one word never is: it may explain all near it, and another far more."""
    if (
        effect.spoiled
        or effect.missed * _STRAY > effect.fixed
        or isinstance(patch.change, Lacking | Merges | Score)
        or _is_one_row_of_ids(patch.change)
    ):
        return False
    if patch.key.startswith(tuple(NAMED.values())):  # ports make these steps a little wider or narrower
        return False
    differing = [each.input for each, right in trials.baseline(near) if not right]
    return trials.effect(patch, differing).fixed >= _COMPLETE * len(differing)


def _best(trials: Trials, rivals: Sequence[Patch], inputs: Sequence[Any]) -> tuple[Patch, Effect] | None:
    """Of two that do equally well, the first."""
    item = trials.witness.input
    inputs = [item, *inputs, *(each for patch in rivals for each in patch.controls)]
    effects = ((patch, trials.effect(patch, inputs)) for patch in rivals)
    holding = [
        (patch, effect)
        for patch, effect in effects
        if _holds(patch, effect) and (not patch.change or effect.fixed >= _FEWEST_FIXED or len(item) <= 1)
    ]
    return max(holding, key=lambda row: _score(row[1]), default=None)


def _under_its_options(trials: Trials, patch: Patch, near: Sequence[Any]) -> Patch:
    """A fitted change acts only under the witness's value of each option whose other value refutes it."""
    only = []
    for name, on in trials.op.options.items() if patch.change else ():
        other = trials.under(trials.op.flipped(name))
        if other and (effect := other.effect(patch, near[:_LONGEST_EXAMINED])).spoiled > effect.fixed:
            only.append((name, on))
    return (
        trials.patch(msgspec.structs.replace(patch.change, only=tuple(only)))
        if patch.change and only
        else patch
    )
