"""Looks for a change to the reference that makes it answer as the candidate does.

A patch that fits one witness proves little, so it must also hold on several hundred fixed controls. Of the
answers that it changes there, it may spoil next to none, and it must put more right than it leaves wrong.
"""

from tokequiv.compare.outcome import Outcome
from tokequiv.excuse.cause import Cause
from tokequiv.excuse.known_causes import KnownCauses
from tokequiv.ops.operation import Op
from tokequiv.patches.catalogue import Catalogue
from tokequiv.patches.controls import Effect, control_inputs, effect_of
from tokequiv.patches.patch import Patch

_MOST_PATCHES = 12
"""Each is tried on every mismatch, and a candidate with more faults than this needs no thirteenth named."""
_NEAR_MISS = 10
"""A patch that spoils one answer for this many that it puts right still groups a fault well."""
_LONGEST_FOR_SUSPECTS = 1024
"""No usual suspect needs a longer witness, and to try them all on a megabyte takes minutes."""
_LONGEST_EXAMINED = 16
"""Every stretch of a witness is asked for, which is 136 inputs at this length."""


class PatchSearch:
    def __init__(self, known: KnownCauses, catalogue: Catalogue) -> None:
        self._known = known
        self._catalogue = catalogue
        self._controls: dict[Op, list[Outcome]] = {}
        self._refuted: set[tuple[str, Op, int]] = set()

    def find(self, witness: Outcome) -> Cause | None:
        """The cause whose patch gives the candidate's answer to the witness and holds on the controls."""
        known, patches = self._known, self._known.patches
        if len(patches) >= _MOST_PATCHES or witness.failure:
            return None
        keys = {patch.key for patch in patches}
        for group in self._catalogue.proposals(witness, known.residue):
            effects = {
                patch: effect
                for patch in group
                if witness.op.name in patch.ops
                and (patch.from_file or len(witness.input) <= _LONGEST_FOR_SUSPECTS)
                and patch.key not in keys
                and (patch.key, witness.op, len(patches)) not in self._refuted
                and known.predicted([witness], [*patches, patch])[0]
                and (effect := self._effect_on_controls(patch, witness.op))
            }
            if patch := max(effects, key=lambda each: effects[each].score, default=None):
                if effects[patch].spoiled:
                    return Cause(patch.key, patch.stage, patch.cause, confidence="suspected", patch=patch)
                return Cause(
                    patch.key, patch.stage, patch.cause, confidence="confirmed", fix=patch.fix, patch=patch
                )
        return None

    def _effect_on_controls(self, patch: Patch, op: Op) -> Effect | None:
        """None if the controls refute the patch."""
        known, patches = self._known, self._known.patches
        if op not in self._controls:
            self._controls[op] = known.pair.answered(op, control_inputs(known.pair, op))
        cases = [*self._controls[op], *known.pair.answered(op, patch.controls)]
        before, after = (known.patched.applied(each, cases) for each in (patches, [*patches, patch]))
        effect = effect_of(before, after, known.is_right)
        unfounded = patch.key.startswith("id:") and effect.fixed < _NEAR_MISS  # read off the witness itself
        if (
            unfounded
            or effect.spoiled * _NEAR_MISS > effect.fixed
            or (effect.missed > effect.fixed and not patch.from_file)
        ):
            self._refuted.add((patch.key, op, len(patches)))
            return None
        return effect

    def overreach(self, witness: Outcome) -> tuple[Cause, Outcome] | None:
        """A part of the witness on which the engines agree, and the new cause whose patch denies that."""
        known, item = self._known, witness.input
        if not known.patches or witness.failure or len(item) > _LONGEST_EXAMINED:
            return None
        parts = {
            item[start:end]: None for start in range(len(item)) for end in range(start + 1, len(item) + 1)
        }
        agreed = [each for each in known.pair.answered(witness.op, sorted(parts, key=len)) if each.agrees]
        patched = [cause for cause in known.triggers if cause.patch]
        for outcome, right in zip(agreed, known.predicted(agreed), strict=True):
            for count, cause in enumerate(() if right else patched, 1):
                if not known.predicted([outcome], known.patches[:count])[0]:
                    return (cause, outcome) if cause.status == "new" else None
        return None
