"""Groups one candidate's differences by cause.

It is given differences that the ledger has booked already, and can take none of them back. Each round picks a
few that no known cause accounts for, shrinks them with the known causes out of the way, and learns a cause or
a wider trigger from each witness. It stops when all are accounted for, or when witnesses show nothing new.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain, zip_longest
from statistics import mode
from typing import Any

from tokequiv.compare.outcome import Outcome, Symptom, failure_symptom
from tokequiv.compare.shrink import shrink_all
from tokequiv.excuse.cause import Cause
from tokequiv.excuse.known_causes import Account, KnownCauses, likeness, without_triggers
from tokequiv.excuse.trigger import Trigger
from tokequiv.explain.attribution import (
    MOST_PARTS,
    beside_broken_bytes,
    extended_by,
    half_explaining,
    lacking_its_token,
    putting_a_wrong_id,
)
from tokequiv.explain.deaths import MOST_DEATHS, past_the_limit, runs_out_of_stack, shrink_death
from tokequiv.explain.families import key_for
from tokequiv.explain.generalize import Generalizer
from tokequiv.explain.patch_search import PatchSearch
from tokequiv.explain.reading import SEGMENTATION, Reader
from tokequiv.explain.state import States
from tokequiv.explain.sweep import Effort
from tokequiv.explain.witnesses import Witnesses
from tokequiv.formats.surface import surfaces
from tokequiv.inputs import unicode
from tokequiv.ops.answers import parting
from tokequiv.ops.encode import Encode
from tokequiv.ops.operation import Op
from tokequiv.patches.catalogue import Catalogue

MOST_SEGMENTATIONS = 3
"""More separate faults than this in the model's merges or scores are taken to be one."""
_PERVASIVE, _MANY_IDS = 2, 200
"""So many minimal witnesses of one look that no patch explains, or so many ids, are too many to list."""
_MOST_AT_ONCE = 16
"""Witnesses are shrunk side by side. Beyond this many, most of them only repeat each other."""
_LEAST_PATIENCE = 4
"""Patience halves each time that it runs out, but a later check still gets to show a fault of its own."""
_SHORT, _LONG = 128, 16_384
"""Past the second, the predictions of many patches for one input take seconds, and each trial as long."""
_COMPARED_FOR_VARIETY = 600
"""Sorting differences by their looks costs time, and a sample of this size has every common kind."""
_LONGEST_KIN = 128
"""Each character of a witness makes two trials, so a longer one is not searched for a related cause."""
_STAND_INS = {"L": "a", "N": "0"}


def _is_long(outcome: Outcome) -> bool:
    """A failure is not counted, since it may have to be known for the audit to go on."""
    return outcome.differs and outcome.symptoms is None and not outcome.failure and len(outcome.input) > _LONG


class Explainer:
    def __init__(
        self, known: KnownCauses, catalogue: Catalogue, patience: int, *, accepting: bool = False
    ) -> None:
        """After `patience` witnesses in a row that show nothing new, the rest is left unexplained."""
        self.known = known
        self.pair = known.pair
        self.witnesses: dict[Cause, Witnesses] = defaultdict(Witnesses)
        self.reader = Reader(known)
        self.patch_search = PatchSearch(
            known, catalogue, self.reader, effort=Effort.THOROUGH if accepting else Effort.USUAL
        )
        self._accepting = accepting
        self.generalizer = Generalizer(known, self.reader, self.witnesses, accepting=accepting)
        self.states = States(known)
        self.pervasive: set[Cause] = set()
        """The causes that take differences by their looks alone."""
        self._patience = patience
        self._long_in_vain: set[str] = set()
        """The operations in which a long input only repeated a short fault, with no change left to fit."""
        self._deaths: Counter[str] = Counter()

    def explain(self, accounts: Sequence[Account]) -> None:
        """Credits each account with its causes, as far as they can be found. All share one operation."""
        self.find_causes(accounts)
        for account in accounts:
            if account.settled and len(account.causes) == 1:
                self.witnesses[account.causes[0]].met_in(account.origin, account.causes[0])

    def find_causes(self, accounts: Sequence[Account]) -> None:
        idle, at_once = 0, 1
        accounts = self._worth_trying(accounts)
        if unsettled := self.known.settle(accounts):
            self.states.take(unsettled)
        while ready := [
            each for each in self.known.settle(accounts) if each.rest.differs and self._may_try(each)
        ]:
            if idle >= self._patience:
                self._patience = max(_LEAST_PATIENCE, self._patience // 2)
                self._credit_pervasive_causes(ready)
                return
            picked = self._pick([each.rest for each in ready], at_once)
            self._deaths[picked[0].kind] += picked[0].symptoms is None
            first = next(each for each in ready if each.rest is picked[0])
            if isinstance(found := self.states.cause_of(picked[0]), Outcome):
                first.go_on_with(found)
            elif found:
                first.credit([found], settled=True)
                self.states.take(ready)
                idle += 1
            elif not self.generalizer.sweep_over([each.rest for each in ready]):
                for novel in self._learn(picked):
                    idle = 0 if novel else idle + 1
                at_once = min(2 * at_once, _MOST_AT_ONCE)
                accounts = self._worth_trying(accounts)

    def _worth_trying(self, accounts: Sequence[Account]) -> Sequence[Account]:
        """The others go by their looks, as when patience has run out."""
        long = [each for each in accounts if not each.settled and _is_long(each.rest)]
        if long and long[0].rest.op.name in self._long_in_vain:
            self._credit_pervasive_causes(long)
            return [each for each in accounts if not _is_long(each.rest)]
        many_words = self.pervasive.intersection(self.segmentations[MOST_SEGMENTATIONS:])
        if long and many_words and isinstance(long[0].rest.op, Encode):
            self._credit_pervasive_causes(long)  # each would shrink to one more; other looks are still tried
        return accounts

    def cause_behind(self, symptom: Symptom, kind: str, key: str | None = None) -> Cause:
        cause = self.known.find(key or symptom.key)
        return cause or self.known.add(Cause.behind(replace(symptom, key=key or symptom.key), kind))

    def _may_try(self, account: Account) -> bool:
        kind = account.rest.kind
        return kind not in MOST_DEATHS or self._deaths[kind] < MOST_DEATHS[kind]

    def _pick(self, outcomes: Sequence[Outcome], count: int) -> list[Outcome]:
        """Short differences that look as unlike each other as can be. A death goes first, and alone."""
        if outcomes[0].symptoms:  # the plainest inputs of a judged operation come first
            return list(outcomes[:count])
        outcomes = sorted(outcomes, key=lambda outcome: len(outcome.input))
        if deadly := [
            each for each in outcomes if (f := each.failure) and (f.kind in MOST_DEATHS or f.batch)
        ]:
            return deadly[:1]
        if count == 1:
            return outcomes[:1]
        kinds: dict[object, list[Outcome]] = defaultdict(list)
        for outcome in outcomes[:: 1 + len(outcomes) // _COMPARED_FOR_VARIETY]:
            kinds[self._looks(outcome)].append(outcome)
        rarest_first = sorted(kinds.values(), key=len)
        return [each for each in chain.from_iterable(zip_longest(*rarest_first)) if each][:count]

    def _looks(self, outcome: Outcome) -> object:
        if outcome.failure:
            return failure_symptom(outcome).key
        ours, theirs = (part[:4] for part in parting(outcome.expected, outcome.actual))
        if isinstance(outcome.op, Encode) and self.pair.description:
            table = surfaces(self.pair.description)
            ours, theirs = (
                b"".join(table[i] for i in ids if 0 <= i < len(table)).decode(errors="replace")
                for ids in (ours, theirs)
            )
        elif isinstance(outcome.op, Encode):
            return len(ours), len(theirs)
        return ours == theirs, *(
            frozenset(unicode.category(char)[0] for char in side[:2]) for side in (ours, theirs)
        )

    def _learn(self, outcomes: Sequence[Outcome]) -> list[bool]:
        """Shrinks the outcomes, and tells for each witness whether its cause was unknown before."""
        if outcomes[0].kind in MOST_DEATHS and not outcomes[0].symptoms:
            return [self._diagnose(shrink_death(self.pair, outcomes[0]))]
        groups: dict[tuple[Op, str], list[Outcome]] = defaultdict(list)
        for outcome in map(self._with_plain_options, outcomes):
            groups[outcome.op, likeness(outcome)].append(outcome)
        novel: list[bool] = []
        for (op, like), group in groups.items():
            test: Callable[[list[Any]], list[Outcome | None]] = partial(self.known.unexplained, op, like=like)
            # A judge's symptoms depend on the causes that are known, so one witness is learned at a time.
            for witness in shrink_all(group[:1] if group[0].symptoms else group, test, self.pair.plain_ids):
                if left := test([witness.input])[0] if novel else witness:  # else one of this round covers it
                    novel.append(self._diagnose(self._with_plain_options(left)))
                    # A witness that stays long shows a fault of length, which must not hide another.
                    repeats = not novel[-1] and all(map(_is_long, group)) and len(left.input) <= _SHORT
                    if repeats and self.patch_search.is_spent and not self._accepting:
                        self._long_in_vain.add(op.name)
        return novel

    def _with_plain_options(self, outcome: Outcome) -> Outcome:
        for option in sorted(outcome.op.unusual):
            (plainer,) = self.known.unexplained(
                outcome.op.flipped(option), [outcome.input], likeness(outcome)
            )
            outcome = plainer or outcome
        return outcome

    def _diagnose(self, witness: Outcome) -> bool:
        """Makes a cause account for a minimal witness. Returns whether that cause is news."""
        known, count = self.known, len(self.known.triggers)
        witness = past_the_limit(self.pair, witness) if runs_out_of_stack(witness) else witness
        unstable = witness.kind not in MOST_DEATHS and self.states.cause_of(witness)
        if isinstance(unstable, Outcome):
            return self._diagnose(shrink_death(self.pair, unstable))
        if unstable:  # shrinking has led astray
            self.states.start_afresh()
            return False
        if witness.symptoms:
            cause = self.cause_behind(witness.symptoms[0], witness.kind)
            features = frozenset([witness.symptoms[0].feature])
            known.add(cause, Trigger(features=features, needs={witness.op.name: frozenset()}))
        elif overreach := self.patch_search.overreach(witness):  # that part of the input is no second cause
            known.add(overreach[0], Trigger.whole(overreach[1].input) | Trigger.under(witness.op))
            return False
        elif kin := beside_broken_bytes(self.witnesses, witness) or putting_a_wrong_id(
            known, self.witnesses, witness
        ):
            cause = known.add(kin, Trigger.whole(witness.input) | Trigger.under(witness.op))
        elif patched := self.patched_cause(witness):
            cause = patched
        else:
            (symptom,) = self.reader.symptoms([witness])
            owner = half_explaining(known, self.patch_search.neighbours, witness)
            cause = owner or self._kin_of(witness) or self._cause_for(symptom, witness)
            known.add(
                cause, self.generalizer.trigger_for(cause, witness, symptom) | Trigger.under(witness.op)
            )
        self.witnesses[cause].add(witness, minimal=True)
        one_of_many = cause in self.segmentations and len(self.segmentations) > MOST_SEGMENTATIONS
        return len(known.triggers) > count and not one_of_many

    def patched_cause(self, witness: Outcome) -> Cause | None:
        """The cause, new or known, that a patch which explains the witness belongs to."""
        known, search = self.known, self.patch_search
        if not (found := search.find(witness, single_tokens=len(self.segmentations) <= MOST_SEGMENTATIONS)):
            return None
        (patch, effect), (seen,) = found, self.reader.symptoms([witness])
        if (patch.from_file or patch.reference_at_fault or self.pair.recorded) and not effect.spoiled:
            return known.add(
                Cause(patch.key, patch.stage, patch.cause, confidence="confirmed", fix=patch.fix, patch=patch)
            )
        key = key_for(patch, self.pair.description)
        cause = extended_by(known, patch.change) if patch.change else known.find(key)
        cause = cause or (lacking_its_token(known, witness) if patch.change else None)
        if cause and len(known.patches_of(cause)) < MOST_PARTS:
            known.add_patch(cause, patch)
            return cause
        if cause := cause or (
            None if self.pair.recorded else half_explaining(known, search.neighbours, witness)
        ):
            if not self._accepting and isinstance(witness.op, Encode):  # most faults of decoding look alike
                search.had_no_use(witness)
            return known.add(
                cause, self.generalizer.trigger_for(cause, witness, seen) | Trigger.under(witness.op)
            )
        return known.add(Cause(key, patch.stage, seen.sentence, confidence="suspected", patch=patch))

    def _credit_pervasive_causes(self, accounts: Sequence[Account]) -> None:
        """A cause that has had a new witness time and again takes what is left that looks the same."""
        alike = {"pieces": many[-1]} if len(many := self.segmentations) > MOST_SEGMENTATIONS else {}
        owners: dict[str, list[Cause]] = defaultdict(list)
        for cause, seen in self.witnesses.items():
            trigger = self.known.triggers.get(cause, Trigger())
            for each in seen.minimal if cause.status == "new" and trigger != Trigger() else ():
                if each.op.name == accounts[0].rest.op.name and each.symptoms is None and not each.failure:
                    owners[self.reader.looks(each)] += [cause] * (
                        _PERVASIVE if len(trigger.ids) > _MANY_IDS else 1
                    )
        alike |= {looks: mode(causes) for looks, causes in owners.items() if len(causes) >= _PERVASIVE}
        waiting = [each for each in accounts if each.rest.symptoms is None and not each.rest.failure]
        if alike and waiting and not self._accepting:  # an entry needs a trigger for each input
            for account, rest in zip(
                waiting, self.known.residue([each.rest for each in waiting]), strict=True
            ):
                if owner := alike.get(self.reader.looks(rest)):
                    account.credit([owner], settled=True)
                    self.pervasive.add(owner)

    @property
    def segmentations(self) -> list[Cause]:
        return [c for c in self.known.triggers if c.key.startswith(SEGMENTATION) and c.status == "new"]

    def _kin_of(self, witness: Outcome) -> Cause | None:
        """The new cause whose trigger alone kept the witness from shrinking further, if there is one."""
        op, item = witness.op, witness.input
        acting = {c: t for c, t in self.known.acting_on(op).items() if c.status == "new" and not c.deadly}
        if witness.failure or not acting or len(item) > _LONGEST_KIN:
            return None
        trials = [item[:at] + item[at + 1 :] for at in range(len(item))]
        if isinstance(item, str):
            stand_ins = [_STAND_INS.get(unicode.category(char)[0], char) for char in item]
            trials += [item[:at] + new + item[at + 1 :] for at, new in enumerate(stand_ins)]
        holders = {trial: without_triggers(trial, acting)[1] for trial in trials if trial}
        outcomes = self.pair.answered(op, [trial for trial, met in holders.items() if met])
        predicted = self.known.predicted(outcomes)
        return next(
            (holders[o.input][0] for o, right in zip(outcomes, predicted, strict=True) if not right), None
        )

    def _cause_for(self, symptom: Symptom, witness: Outcome) -> Cause:
        """Faults of segmentation are told apart by the tokens at which the two sides part."""
        if symptom.key != SEGMENTATION:
            return self.cause_behind(symptom, witness.kind)
        assert self.pair.description
        parted, table = (
            sorted(chain(*parting(witness.expected, witness.actual))),
            surfaces(self.pair.description),
        )
        longest = max(parted, key=lambda index: len(table[index]))
        tokens = {longest, *(i for i in parted if len(table[i].decode(errors="replace").strip()) > 1)}
        kin = self.segmentations
        cause = next((each for each in kin if self.witnesses[each].ids & tokens), None)
        if cause is None and len(kin) > MOST_SEGMENTATIONS:
            cause = kin[-1]
        cause = cause or self.cause_behind(symptom, witness.kind, f"{symptom.key}:{longest}")
        self.witnesses[cause].ids |= tokens
        return cause
