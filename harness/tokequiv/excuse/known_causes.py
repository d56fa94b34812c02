"""Tells how far the known causes account for each difference.

A cause accounts for a difference in one of three ways: the reference with its patch gives the candidate's
whole answer, or the two sides agree without its trigger in the input, or its trigger lists each symptom that
a judge saw. Whatever then still differs has another cause.
"""

from collections.abc import Callable, Container, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cache, reduce
from operator import or_
from typing import Any

from tokequiv.compare.judges.recorded import listed_as
from tokequiv.compare.judges.table import JUDGES, Judges
from tokequiv.compare.ledger import Heading
from tokequiv.compare.outcome import BOTH_REFUSE, Outcome
from tokequiv.excuse.cause import Cause
from tokequiv.excuse.rules import TOLERATED, Rules
from tokequiv.excuse.trigger import Trigger
from tokequiv.ops.answers import Unsupported
from tokequiv.ops.operation import Op
from tokequiv.patches.patch import Patch
from tokequiv.patches.patched_reference import PatchedReference


@dataclass(eq=False, slots=True)
class Account:
    """A difference, the causes found in it so far, and the rest of it without their triggers."""

    origin: Outcome
    rest: Outcome
    causes: list[Cause] = field(default_factory=list)
    settled: bool = False
    rules_tried: bool = False
    patches_tried: int = 0
    predicted: Any = None
    """The reference's answer to the rest, with the patches tried so far."""
    altered_by: tuple[Cause, ...] = ()
    """The causes whose patches changed that answer."""

    @property
    def heading(self) -> Heading:
        """Where the ledger books it, once the excuses have had their turn."""
        if not self.settled:
            return Heading.DIFFERS
        return Heading.TOLERATED if all(cause.rule for cause in self.causes) else Heading.ACCEPTED

    def credit(self, causes: Iterable[Cause], *, settled: bool = False) -> None:
        self.causes += [cause for cause in dict.fromkeys(causes) if cause not in self.causes]
        self.settled = settled

    def go_on_with(self, rest: Outcome) -> None:
        self.rest, self.rules_tried, self.patches_tried, self.altered_by = rest, False, 0, ()


def likeness(outcome: Outcome) -> str:
    """What a smaller input must keep to show the same difference."""
    return (outcome.symptoms[0].family or outcome.symptoms[0].key) if outcome.symptoms else outcome.kind


class KnownCauses:
    def __init__(
        self, judges: Judges, patched: PatchedReference, rules: Rules, base: "KnownCauses | None" = None
    ) -> None:
        """It knows all that `base` does, and adds nothing to it."""
        self.judges = judges
        self.pair = judges.pair
        self.patched = patched
        self.rules = rules
        self._base = base
        self._own: dict[Cause, Trigger] = {}
        self._own_parts: list[tuple[Cause, Patch]] = []

    @property
    def triggers(self) -> dict[Cause, Trigger]:
        return (self._base.triggers if self._base else {}) | self._own

    @property
    def patches(self) -> list[Patch]:
        return [patch for _, patch in self.parts]

    @property
    def parts(self) -> list[tuple[Cause, Patch]]:
        """Each patch with its cause, which may have several."""
        return (self._base.parts if self._base else []) + self._own_parts

    def patches_of(self, cause: Cause) -> list[Patch]:
        return [patch for owner, patch in self.parts if owner is cause]

    def add_patch(self, cause: Cause, patch: Patch) -> None:
        self._own_parts.append((cause, patch))

    def merge(self, causes: Sequence[Cause], into: Cause) -> None:
        """From now on `into` has their triggers and their patches."""
        self.add(into, reduce(or_, map(self._own.pop, causes)))
        self._own_parts = [(into if owner in causes else owner, patch) for owner, patch in self._own_parts]

    def add(self, cause: Cause, trigger: Trigger = Trigger()) -> Cause:  # noqa: B008 (it is frozen)
        """Makes the cause known, or widens its trigger."""
        if cause.patch and cause not in self.triggers:
            self.add_patch(cause, cause.patch)
        self._own[cause] = self.triggers.get(cause, Trigger()) | trigger
        return cause

    def find(self, key: str) -> Cause | None:
        """An accepted cause is never found: its trigger is the user's, and does not grow."""
        return next((each for each in self._own if each.key == key and each.status == "new"), None)

    def acting_on(self, op: Op, *, deadly_only: bool = False) -> dict[Cause, Trigger]:
        acting = self.triggers.items()
        return {c: trigger for c, trigger in acting if trigger.acts_on(op) and (c.deadly or not deadly_only)}

    def kills(self, op: Op) -> Callable[[Any], bool] | None:
        """A test for the inputs that are known to kill an engine, if there are any."""
        deadly = {} if op.name in JUDGES else self.acting_on(op, deadly_only=True)
        return (lambda item: bool(without_triggers(item, deadly)[1])) if deadly else None

    def settle(self, accounts: Iterable[Account]) -> list[Account]:
        """Returns the accounts that stay open. All share one operation."""
        unsettled = [each for each in accounts if not each.settled]
        # No input of a batch that failed as a whole is to blame, so no trigger in one accounts for it.
        own = [each for each in unsettled if not (each.origin.failure and each.origin.failure.batch)]
        if own and own[0].origin.op.name in JUDGES:
            self._by_symptoms(own)
        elif own:
            self._by_prediction(self._without_triggers(self._by_prediction(own)))
        return [each for each in unsettled if not each.settled]

    def unexplained(self, op: Op, inputs: Sequence[Any], like: str) -> list[Outcome | None]:
        """For each input, its outcome if it differs as `like` says, and no known cause can make it so."""
        if op.name in JUDGES:
            known = self._features(op)
            return [self._with_unknown_symptoms(each, known, like) for each in self._look(op, inputs)]
        acting = {cause: trigger for cause, trigger in self.acting_on(op).items() if cause.may_end_in(like)}
        free = [item for item in dict.fromkeys(inputs) if not without_triggers(item, acting)[1]]
        accounts = [Account(o, o) for o in self.judges.look(op, free) if o.differs and o.kind == like]
        left = {each.origin.input: each.origin for each in self._by_prediction(accounts)}
        return [left.get(item) for item in inputs]

    def is_right(self, patched: Outcome) -> bool:
        """Whether a prediction is the candidate's whole answer, tolerated rules aside."""
        if patched.expected == patched.actual:
            return True
        return patched.expected is not None and bool(self.rules.accounting_for(patched))

    def residue(self, outcomes: Sequence[Outcome]) -> list[Outcome]:
        """The outcomes with the patched reference's answers, or its real ones where there is no telling."""
        both = zip(outcomes, self.patched.applied(self.patches, outcomes), strict=True)
        return [real if patched.expected is None else patched for real, patched in both]

    def predicted(self, outcomes: Sequence[Outcome], patches: Sequence[Patch] | None = None) -> list[bool]:
        patched = self.patched.applied(self.patches if patches is None else patches, outcomes)
        return [self.is_right(each) for each in patched]

    def _features(self, op: Op) -> dict[str, Cause]:
        listed = {name: cause for cause, trigger in self.triggers.items() for name in trigger.inputs}
        return listed | {
            name: cause for cause, t in self.acting_on(op).items() for name in sorted(t.features)
        }

    def _look(self, op: Op, inputs: Sequence[Any]) -> list[Outcome]:
        return self.judges.look(op, inputs, {name: cause.key for name, cause in self._features(op).items()})

    def _with_unknown_symptoms(
        self, outcome: Outcome, known: Container[str], like: str | None = None
    ) -> Outcome | None:
        unknown = [each for each in outcome.symptoms or () if not each.rule and each.feature not in known]
        kept = tuple(each for each in unknown if like in (None, each.family or each.key))
        return outcome._replace(symptoms=kept) if kept else None

    def _by_symptoms(self, accounts: Sequence[Account]) -> None:
        op = accounts[0].origin.op
        known = self._features(op)
        for account, outcome in zip(
            accounts, self._look(op, [each.origin.input for each in accounts]), strict=True
        ):
            causes = [TOLERATED[s.rule] if s.rule else known.get(s.feature) for s in outcome.symptoms or ()]
            account.credit(filter(None, causes), settled=bool(causes) and all(causes))
            account.rest = self._with_unknown_symptoms(outcome, known) or account.rest

    def _without_triggers(self, accounts: Sequence[Account]) -> list[Account]:
        """Asks for each input again without the triggers in it. Returns the accounts that then go on."""
        if not accounts:
            return []
        op = accounts[0].origin.op
        acting, shorter = self.acting_on(op), dict[Account, Any]()

        @cache
        def in_order(kind: str) -> dict[Cause, Trigger]:
            """A milder cause must not cut a run short before the one that makes it fail has seen it."""
            return dict(sorted(acting.items(), key=lambda row: not row[0].may_end_in(kind)))

        listing = {cause: trigger for cause, trigger in self.triggers.items() if trigger.inputs}
        for account in accounts:
            listed = listing and listed_as(account.origin)
            if owners := [cause for cause, trigger in listing.items() if listed in trigger.inputs]:
                account.credit(owners[:1], settled=True)
                continue
            item, met = without_triggers(account.rest.input, in_order(account.rest.kind))
            if any(cause.may_end_in(account.rest.kind) for cause in met):
                account.credit(met, settled=not item and any(acting[cause].empty for cause in met))
                shorter |= {} if account.settled else {account: item}
            elif account.rest.unanswered:
                shorter[account] = item
        inputs = list(dict.fromkeys(shorter.values()))
        outcomes = dict(zip(inputs, self.judges.look(op, inputs), strict=True))
        for account, item in shorter.items():
            if self.pair.recorded and isinstance(outcomes[item].unanswered, Unsupported):
                # Vectors have no answer to the rest, and only a rule's trigger is proved by the descriptions.
                account.settled = all(cause.rule for cause in account.causes)
            else:
                account.go_on_with(outcomes[item])
        return [each for each in shorter if not each.settled]

    def _by_prediction(self, accounts: Sequence[Account]) -> list[Account]:
        """Tries the rules, then one patch more at a time. Returns the accounts that stay open."""
        patched = self.parts
        due = [each for each in accounts if not each.rules_tried or each.patches_tried < len(patched)]
        for account in (each for each in due if not each.rules_tried):
            rules = self.rules.accounting_for(account.rest) if account.rest.differs else ()
            if rules or account.rest.agrees or account.rest.unanswered is BOTH_REFUSE:
                account.credit(map(TOLERATED.__getitem__, rules), settled=True)
            account.rules_tried, account.predicted = True, account.rest.expected
        trying = [each for each in due if not (each.settled or each.rest.failure or each.rest.unanswered)]
        for count, (cause, patch) in enumerate(patched, 1):
            batch = [each for each in trying if each.patches_tried < count and not each.settled]
            if batch and patch.acts_on(batch[0].rest.op):
                outcomes = self.patched.applied(self.patches[:count], [each.rest for each in batch])
                for account, outcome in zip(batch, outcomes, strict=True):
                    if outcome.expected != account.predicted:
                        account.predicted, account.altered_by = outcome.expected, (*account.altered_by, cause)
                        if self.is_right(outcome):
                            account.credit(account.altered_by, settled=True)
        for account in due:
            account.patches_tried = len(patched)
        return [each for each in accounts if not each.settled]


def without_triggers(item: Any, triggers: dict[Cause, Trigger]) -> tuple[Any, list[Cause]]:
    """A text or ids without the triggers, and the causes whose triggers it held."""
    met: dict[Cause, None] = {}
    while True:  # taking one out may bring the halves of another together
        before = item
        for cause, trigger in triggers.items():
            if len(shorter := trigger.taken_from(item)) < len(item) or (trigger.empty and not item):
                item, met[cause] = shorter, None
        if len(item) == len(before):
            return item, list(met)
