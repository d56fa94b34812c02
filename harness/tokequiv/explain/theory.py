"""The patches confirmed for one candidate so far, and the experiments that confirm another."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import groupby
from typing import Any

from tokequiv.compare.pair import Pair
from tokequiv.compare.question import Outcome, Question, encoding
from tokequiv.compare.structure import Difference, differences
from tokequiv.compare.tolerance import tolerated_by
from tokequiv.explain.controls import control_inputs, recent_stand_ins
from tokequiv.explain.dated_normalizers import dated_normalizer_suspects
from tokequiv.explain.lab import Lab
from tokequiv.explain.patch import Patch, adopting
from tokequiv.explain.split_suspects import class_suspects, is_recent, unicode_version_suspects
from tokequiv.explain.suspects import (
    affix_suspect,
    character_suspects,
    id_suspects,
    unigram_special_suspect,
    usual_suspects,
)
from tokequiv.inputs import unicode

_MOST_PATCHES = 12
_PLAIN_TEXT = "a"
_FEW_CHARACTERS = 3
_NEAR_MISS = 10
"""Answers that a patch must put right for each one that it spoils."""
_LONGEST_EXAMINED = 16

Controls = Callable[[Question, Sequence[Any]], list[Outcome]]
"""Asks both engines, and keeps the outcomes in which both answered."""


class Theory:
    def __init__(self, pair: Pair, lab: Lab) -> None:
        self.pair = pair
        self.lab = lab
        self.patches: list[Patch] = []
        self.inexact: set[Patch] = set()
        self.dated_tables_tried = False
        self._controls: dict[Question, list[Outcome]] = {}
        self._refuted: set[tuple[str, Question, int]] = set()

    @cached_property
    def differences(self) -> list[Difference]:
        ours, theirs = self.pair.reference.description, self.pair.candidate.description
        return differences(ours, theirs) if ours and theirs else []

    @cached_property
    def _from_files(self) -> dict[Patch, Difference]:
        return {adopting(each): each for each in self.differences}

    @cached_property
    def _suspects(self) -> list[Patch]:
        return usual_suspects(self.pair.reference.description)

    def explained(self, outcomes: Sequence[Outcome], patches: Sequence[Patch] | None = None) -> list[bool]:
        """Whether the patched reference gives the candidate's whole answer, tolerated rules aside."""
        return [self.is_right(each) for each in self.applied(outcomes, patches)]

    def is_right(self, patched: Outcome) -> bool:
        if patched.expected == patched.actual:
            return True
        return patched.expected is not None and (
            not patched.differs or bool(tolerated_by(self.pair, patched))
        )

    def applied(self, outcomes: Sequence[Outcome], patches: Sequence[Patch] | None = None) -> list[Outcome]:
        """The outcomes with the patched reference's answers (None where there is no telling) as expected."""
        patches = self.patches if patches is None else patches
        seen: list[Outcome] = []
        for question, group in groupby(outcomes, lambda outcome: outcome.question):
            batch = list(group)
            if any(question.op in patch.ops for patch in patches):
                answers = self.lab.predict(patches, batch)
                batch = [
                    Outcome(question, o.input, new, o.actual) for o, new in zip(batch, answers, strict=True)
                ]
            seen += batch
        return seen

    def residue(self, outcomes: Sequence[Outcome]) -> list[Outcome]:
        """As `applied`, with the real answer where there is no telling."""
        pairs = zip(outcomes, self.applied(outcomes), strict=True)
        return [real if patched.expected is None else patched for real, patched in pairs]

    def proposals(self, witness: Outcome, hint: str = "") -> Iterator[list[Patch]]:
        """Groups of patches; one from an earlier group is preferred to all later ones."""
        text = witness.input if isinstance(witness.input, str) else ""
        description = self.pair.reference.description
        yield from ([patch] for patch, each in self._from_files.items() if not each.combined)
        if description and not hint and any(map(is_recent, text)):
            self.dated_tables_tried = True
            yield unicode_version_suspects()
        spelled = unicode.normalize("NFKC", text)
        if description and any(each.special and each.content in spelled for each in description.added):
            yield self._special_suspects
        yield [patch for patch in self._suspects if patch.reference_at_fault]
        yield [*self._affixes(witness), *(patch for patch in self._suspects if not patch.reference_at_fault)]
        if any(map(is_recent, text)):  # after those, since a normal form that is lost fits here too
            yield list(dated_normalizer_suspects(self.pair.reference, witness))
        yield from ([patch] for patch, each in self._from_files.items() if each.combined)
        if description and witness.question.op == "encode" and witness.kind == "mismatch":
            yield list(id_suspects(witness.expected, witness.actual, description.unk_id))
        if hint or len(text) <= _FEW_CHARACTERS:
            yield [*character_suspects(text + hint), *(class_suspects(text + hint) if description else ())]

    @cached_property
    def _special_suspects(self) -> list[Patch]:
        assert self.pair.reference.description
        return list(unigram_special_suspect(self.pair.reference.description))

    def overreach(self, witness: Outcome, controls: Controls) -> tuple[Patch, Outcome] | None:
        """A part of the witness on which the engines agree, and a patch that is wrong about it."""
        item = witness.input
        if not self.patches or len(item) > _LONGEST_EXAMINED:
            return None
        parts = {
            item[start:end]: None for start in range(len(item)) for end in range(start + 1, len(item) + 1)
        }
        agreed = [each for each in controls(witness.question, sorted(parts, key=len)) if not each.differs]
        for outcome, right in zip(agreed, self.explained(agreed), strict=True):
            for count, patch in enumerate(() if right else self.patches, 1):
                if not self.explained([outcome], self.patches[:count])[0]:
                    return patch, outcome
        return None

    def _affixes(self, witness: Outcome) -> Iterable[Patch]:
        if witness.question.op != "encode" or witness.input not in ("", _PLAIN_TEXT):
            return ()
        both = [self.pair.ask(encoding(add_special=add), [_PLAIN_TEXT])[0] for add in (False, True)]
        both = self.residue(both)
        return affix_suspect([each.expected for each in both], [each.actual for each in both])

    def find_patch(self, witness: Outcome, controls: Controls) -> Patch | None:
        """A patch that gives the candidate's answer to the witness and holds up on the controls."""
        if len(self.patches) >= _MOST_PATCHES:
            return None
        known = {patch.key for patch in self.patches}
        for group in self.proposals(witness):
            fitting = [
                patch
                for patch in group
                if witness.question.op in patch.ops
                and patch.key not in known
                and (patch.key, witness.question, len(known)) not in self._refuted
                and self.explained([witness], [*self.patches, patch])[0]
            ]
            if fitting and (best := self._best(fitting, witness, controls)):
                return best
        return None

    def _best(self, fitting: Sequence[Patch], witness: Outcome, controls: Controls) -> Patch | None:
        question = witness.question
        if question not in self._controls:
            self._controls[question] = controls(question, control_inputs(self.pair, question.op))
        cases = self._controls[question]
        if fitting[0].rule:
            cases = controls(question, recent_stand_ins(witness.input))
        cases = [*cases, *controls(question, fitting[0].controls)]
        before = self.applied(cases)
        was_right = [self.is_right(each) for each in before]
        scores: dict[Patch, int] = {}
        for patch in fitting:
            after = self.applied(cases, [*self.patches, patch])
            # By whether each input that the patch changes was right before, and is now.
            changes = Counter(
                (was, self.is_right(new))
                for old, new, was in zip(before, after, was_right, strict=True)
                if new.expected != old.expected
            )
            fixed, missed, spoiled = changes[False, True], changes[False, False], changes[True, False]
            # A near miss still groups a fault well, but it neither confirms a cause nor proves a rule.
            unfounded = patch.key.startswith("id:") and fixed < _NEAR_MISS  # read off the witness itself
            if (
                unfounded
                or spoiled * _NEAR_MISS > (0 if patch.rule else fixed)
                or (missed > fixed and not patch.from_file)
            ):
                self._refuted.add((patch.key, question, len(self.patches)))
            else:
                scores[patch] = fixed - missed - spoiled
                self.inexact.update([patch] if spoiled else ())
        return max(scores, key=scores.__getitem__, default=None)
