"""All that may excuse one candidate's differences. Nothing here depends on how a difference is explained."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain, groupby
from typing import Any

from tokequiv.compare.judges.table import JUDGES, Judges
from tokequiv.compare.ledger import Heading
from tokequiv.compare.outcome import Outcome
from tokequiv.excuse import accepted
from tokequiv.excuse.cause import Cause
from tokequiv.excuse.deadly import Deadly
from tokequiv.excuse.format_rules import extra_ids, prints_as_claimed, special_surface
from tokequiv.excuse.known_causes import Account, KnownCauses
from tokequiv.excuse.probes import Probe, Probes
from tokequiv.excuse.replay import Replay
from tokequiv.excuse.rules import TOLERATED, Rules
from tokequiv.excuse.trigger import Span
from tokequiv.excuse.unicode_version import dated_splits
from tokequiv.excuse.words import Words
from tokequiv.formats.accept_features import feature_phrase
from tokequiv.formats.accept_file import Entry
from tokequiv.ops.answers import WITHHELD, is_fatal
from tokequiv.ops.decode import Decode
from tokequiv.ops.encode import Encode
from tokequiv.ops.operation import Op
from tokequiv.ops.stop import Stop
from tokequiv.patches.catalogue import Catalogue
from tokequiv.patches.dated_splits import is_recent
from tokequiv.patches.patched_reference import PatchedReference

_SPECIAL_SURFACE = TOLERATED["special-surface"]
_SHOWN = 200
"""This many probes of a changed group are compared with the reference, to find one to show."""


class Excuses:
    def __init__(
        self, judges: Judges, patched: PatchedReference, rules: Rules, entries: Sequence[Entry]
    ) -> None:
        self.known = KnownCauses(judges, patched, rules)
        self.known.add(TOLERATED["extra-ids"], extra_ids(judges.pair))
        self.catalogue = Catalogue(judges)
        self.probes = Probes(judges)
        self.replays: list[Replay] = []
        self.foreign: list[Entry] = []
        """The candidate's entries that were written against another tokenizer."""
        self.overreaching: dict[Cause, Cause] = {}
        """For an accepted cause, the new one that takes its differences which leave their words."""
        self._words = Words(judges)
        side = judges.pair.candidate
        names = side.port.lower(), side.name.lower()
        self._waiting = [entry for entry in entries if entry.candidate.lower() in names]
        self._version_read = False

    @property
    def witnesses(self) -> dict[Cause, Outcome]:
        """The stored witness of each entry that holds."""
        return {each.cause: each.witness for each in reversed(self.replays) if each.cause}

    def replay(self, *op_names: str) -> list[Replay]:
        """Adopts the entries of these operations that still hold. Returns the replays that must be booked."""
        due = [entry for entry in self._waiting if accepted.witness_of(entry)[0].name in op_names]
        self._waiting = [entry for entry in self._waiting if entry not in due]
        replays = list(filter(None, (self._adopt(entry, due) for entry in due)))
        self.replays += replays
        for each in (each for each in replays if each.witness.differs):
            each.unexcused = next(filter(self._is_unexcused, self._doubtful(each)), None)
            if each.changed and each.cause and not each.unexcused:  # no other finding stands for the change
                each.cause, each.unexcused = None, each.witness
        return [each for each in replays if each.unexcused]

    def _adopt(self, entry: Entry, due: Sequence[Entry]) -> Replay | None:
        known, (op, item) = self.known, accepted.witness_of(entry)
        pins = {} if known.pair.recorded else entry.probes  # vectors cannot be asked for a probe
        if pins and pins["model"] != self.probes.model:
            self.foreign.append(entry)
            return None
        witness = self._witness(op, item)
        if (entry.kind, witness.kind) == (
            "crash",
            "error",
        ):  # a memory fault, on a heap that others have used
            known.pair.candidate.restart()
            witness = self._witness(op, item)
        replay = Replay(entry, witness)
        if not witness.differs:  # a role that is no longer stated no longer differs
            return None if witness.unanswered and not isinstance(op, Stop) else replay
        trigger, experiment = accepted.trigger_of(entry), entry.trigger.get("experiment")
        replay.patch = self.catalogue.named(experiment, witness, known.residue) if experiment else None
        try:
            patches = [
                *filter(None, [replay.patch]),
                *accepted.fitted_patches(entry, known.patched.description),
            ]
        except ValueError:  # it was written for a reference that has a file
            return replay
        replay.patch = replay.patch if experiment else next(iter(patches), None)
        if pins and pins["entry"] != accepted.entry_digest(entry):
            replay.edited = True
        elif not accepted.is_as_stored(entry, witness):
            replay.changed = [Probe(op, item)]
        elif pins:
            with known.judges.unbooked():
                replay.changed = self.probes.first_changed(
                    witness, accepted.probed_trigger(entry), pins.get("answers", ())
                )
        elif is_fatal(witness.failure) and not (witness.symptoms or known.pair.recorded):
            trigger = Deadly(known.pair, witness).within(trigger)
        changed = replay.changed and not self._shows_another_fault(replay, due)
        if not (changed or replay.edited or (experiment and not replay.patch)):
            same = (each for each in self.witnesses if each.entry_id == entry.id and not replay.patch)
            replay.cause = known.add(next(same, accepted.cause_of(entry, replay.patch)), trigger)
            for patch in patches[1:]:
                known.add_patch(replay.cause, patch)
        return replay

    def _shows_another_fault(self, replay: Replay, entries: Sequence[Entry]) -> bool:
        """A symptom that no entry lists is a finding of its own, and not one for each entry that it meets."""
        op, inputs = replay.changed[0].op, [probe.input for probe in replay.changed[:_SHOWN]]
        if op.name not in JUDGES or inputs == [replay.witness.input]:
            return False
        listed = {
            feature_phrase(feature): each.id
            for each in entries
            for feature in each.trigger.get("features", ())
        }
        with self.known.judges.unbooked():
            outcomes = self.known.judges.look(op, inputs, listed)
        return any(not (s.rule or s.feature in listed) for each in outcomes for s in each.symptoms or ())

    def _witness(self, op: Op, item: Any) -> Outcome:
        """It is asked even where the trigger of an earlier entry would withhold it."""
        (outcome,) = self.known.judges.look(op, [item])
        if outcome.actual is WITHHELD:
            return outcome._replace(actual=self.known.pair.candidate.ask_unguarded(op, [item])[0])
        return outcome

    def _doubtful(self, replay: Replay) -> Iterator[Outcome]:
        if (
            replay.cause
            and not (replay.patch or replay.changed)
            and (replay.entry.actual or replay.entry.probes)
        ):
            return  # the entry pins this very answer
        for op, probes in groupby(replay.changed[:_SHOWN], lambda probe: probe.op):
            yield from self.known.judges.look(op, [probe.input for probe in probes])
        yield replay.witness

    def _is_unexcused(self, outcome: Outcome) -> bool:
        return outcome.differs and self.account_for([outcome])[0].heading is Heading.DIFFERS

    def account_for(self, outcomes: Sequence[Outcome]) -> list[Account]:
        """An account for each difference, which is settled if the excuses predict the whole of it."""
        accounts = [Account(each, each) for each in outcomes]
        op, known = outcomes[0].op, self.known
        if isinstance(op, Decode) and _SPECIAL_SURFACE not in known.triggers:
            known.add(_SPECIAL_SURFACE, special_surface(known.judges))
        unsettled = known.settle(accounts)
        texts = (each.rest.input for each in unsettled if isinstance(op, Encode) and not each.rest.failure)
        if not self._version_read and any(is_recent(c) for text in texts if not text.isascii() for c in text):
            self._version_read = True
            if patch := dated_splits(known):
                known.add(replace(TOLERATED["unicode-version"], patch=patch))
                known.settle(unsettled)
        accounts = [each if self._proved(each) else Account(each.origin, each.origin) for each in accounts]
        beyond = self._beyond_their_words(accounts)
        return [
            Account(each.origin, each.origin, [beyond[each]]) if each in beyond else each for each in accounts
        ]

    def _beyond_their_words(self, accounts: Sequence[Account]) -> dict[Account, Cause]:
        """Taking an accepted trigger out shows that the rest agrees, but not how far the trigger reaches."""
        held: dict[Account, tuple[Cause, list[Span]]] = {}
        for each in accounts:
            answered = each.origin.symptoms is None and not (each.origin.failure or each.origin.unanswered)
            if each.heading is Heading.ACCEPTED and each.rest is not each.origin and answered:
                acting = self.known.acting_on(each.origin.op)
                spans = {c: list(acting[c].spans_in(each.origin.input)) for c in each.causes if c in acting}
                if cause := next((c for c in spans if spans[c] and c.status == "accepted"), None):
                    held[each] = cause, list(chain.from_iterable(spans.values()))
        within = self._words.hold([(each.origin, spans) for each, (_, spans) in held.items()])
        return {
            each: self.overreaching.setdefault(cause, cause.beyond_its_words())
            for (each, (cause, _)), ok in zip(held.items(), within, strict=True)
            if not ok
        }

    def _proved(self, account: Account) -> bool:
        """Taking special ids out shows that the rest agrees, but not that they were printed as claimed."""
        other_ids_taken_out = any(cause.rule in (None, "extra-ids") for cause in account.causes)
        if _SPECIAL_SURFACE not in account.causes or other_ids_taken_out:
            return True
        ids = set(account.origin.input).difference(account.rest.input)
        return prints_as_claimed(self.known.pair, account.origin, account.rest, ids)
