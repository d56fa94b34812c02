"""Whose a witness is: a new cause's, or one's that is known and that it extends."""

from collections.abc import Iterator, Mapping, Sequence

from tokequiv.compare.outcome import Outcome
from tokequiv.excuse.cause import Cause
from tokequiv.excuse.known_causes import KnownCauses
from tokequiv.explain.families import NAMED, are_kin, family_of
from tokequiv.explain.neighbours import Neighbours
from tokequiv.explain.trials import is_broken
from tokequiv.explain.witnesses import Witnesses
from tokequiv.ops.decode import Decode
from tokequiv.ops.encode import Encode
from tokequiv.patches.changes import AnyChange, Lacking, Rewrite
from tokequiv.patches.members import Members
from tokequiv.patches.pattern import as_text

MOST_PARTS = 6
"""A cause that needs more patches than this is not understood, and its further witnesses become triggers."""
_FEW_IDS = 2
"""A token and a neighbour. A minimal witness with more is about something else."""


def _open_to_more(known: KnownCauses) -> Iterator[Cause]:
    """What the files show is all there is to it."""
    causes = dict.fromkeys(cause for cause, _ in known.parts)
    return (cause for cause in causes if cause.status == "new" and cause.confidence != "confirmed")


def extended_by(known: KnownCauses, change: AnyChange) -> Cause | None:
    """The cause that does the same to other things, or something else to the same things."""
    description = known.pair.description
    key = family_of(change, description)
    for cause in _open_to_more(known):
        parts = (patch.change for patch in known.patches_of(cause) if patch.change)
        if cause.key.startswith(NAMED.get(key, "\0")) or any(are_kin(change, p, description) for p in parts):
            return cause
    return known.find(key)


def lacking_its_token(known: KnownCauses, witness: Outcome) -> Cause | None:
    """For a decoding, the cause by which the candidate never gives one token, which is among these ids."""
    if not isinstance(witness.op, Decode) or len(witness.input) > _FEW_IDS:
        return None
    own = {Lacking(Members.of([index])) for index in witness.input}
    causes = _open_to_more(known)
    return next((c for c in causes if any(patch.change in own for patch in known.patches_of(c))), None)


def putting_a_wrong_id(
    known: KnownCauses, witnesses: Mapping[Cause, Witnesses], witness: Outcome
) -> Cause | None:
    """The cause whose own witness is inside this one, and whose patch errs only in where its id goes."""
    if witness.failure or not isinstance(witness.op, Encode):
        return None
    for cause in _open_to_more(known):
        put = {index for patch in known.patches_of(cause) for index in _ids_put(patch.change)}
        own = [each for each in witnesses[cause].minimal if each.op == witness.op] if put else []
        if inside := [each for each in own if each.input in witness.input and not each.failure]:
            (residue,) = known.residue([witness])
            misplaced = put.intersection(set(residue.expected).symmetric_difference(witness.actual))
            if any(misplaced.intersection(each.actual).difference(witness.expected) for each in inside):
                return cause
    return None


def _ids_put(change: AnyChange | None) -> Sequence[int]:
    if isinstance(change, Rewrite) and (change.site, change.action) == ("encoded", "put"):
        return change.values
    return ()


def beside_broken_bytes(witnesses: Mapping[Cause, Witnesses], witness: Outcome) -> Cause | None:
    """The new cause whose own witness this is, but for bytes that the two sides mark in their own ways."""
    for cause, seen in witnesses.items() if is_broken(witness) else ():
        whole = (
            as_text(each.input) for each in seen.minimal if each.op == witness.op and not is_broken(each)
        )
        if cause.status == "new" and any(len(each) > 1 and each in as_text(witness.input) for each in whole):
            return cause
    return None


def half_explaining(known: KnownCauses, neighbours: Neighbours, witness: Outcome) -> Cause | None:
    """The cause whose patches change the witness's answer wherever it stands, though not to the right one.

    The witness is minimal, so what is left is the same fault, of which the patches are only a likeness.
    """
    if witness.failure or not (causes := list(_open_to_more(known))):
        return None
    (first, last), *others = neighbours.words_beside(witness.input)[::6]
    inputs = [first + last, witness.input, *(a + witness.input + b for a, b in ((first, last), *others[:1]))]
    outcomes = known.pair.answered(witness.op, inputs)
    whole = known.patched.applied(known.patches, outcomes)
    for cause in causes if len(outcomes) == len(inputs) else ():
        without = known.patched.applied([p for owner, p in known.parts if owner is not cause], outcomes)
        plain, *changed = (old.expected != new.expected for old, new in zip(without, whole, strict=True))
        if all(changed) and not plain:
            return cause
    return None
