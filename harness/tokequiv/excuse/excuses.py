"""All that may excuse one candidate's differences. Nothing here depends on how a difference is explained."""

from collections.abc import Sequence
from dataclasses import replace

from tokequiv.compare.judges.table import Judges
from tokequiv.compare.ledger import Heading
from tokequiv.compare.outcome import Outcome
from tokequiv.excuse import accepted
from tokequiv.excuse.cause import Cause
from tokequiv.excuse.format_rules import extra_ids, prints_as_claimed, special_surface
from tokequiv.excuse.known_causes import Account, KnownCauses
from tokequiv.excuse.rules import TOLERATED, Rules
from tokequiv.excuse.unicode_version import dated_splits
from tokequiv.formats.accept_file import Entry
from tokequiv.ops.decode import Decode
from tokequiv.ops.encode import Encode
from tokequiv.ops.stop import Stop
from tokequiv.patches.catalogue import Catalogue
from tokequiv.patches.patched_reference import PatchedReference
from tokequiv.patches.split_suspects import is_recent

_SPECIAL_SURFACE = TOLERATED["special-surface"]


class Excuses:
    def __init__(
        self, judges: Judges, patched: PatchedReference, rules: Rules, entries: Sequence[Entry]
    ) -> None:
        self.known = KnownCauses(judges, patched, rules)
        self.known.add(TOLERATED["extra-ids"], extra_ids(judges.pair))
        self.catalogue = Catalogue(judges)
        self.witnesses: dict[Cause, Outcome] = {}
        """The stored witness of each entry that holds."""
        self.still_differing: dict[str, bool] = {}
        """By id, whether each entry that could be replayed still differs."""
        self._waiting = [entry for entry in entries if entry.candidate == judges.pair.candidate.name]
        self._version_read = False

    def replay(self, *op_names: str) -> list[Outcome]:
        """Adopts the entries of these operations that still hold.

        It returns the witnesses that differ in another way than was accepted, for the caller to book.
        """
        due = [entry for entry in self._waiting if accepted.witness_of(entry)[0].name in op_names]
        self._waiting = [entry for entry in self._waiting if entry not in due]
        doubtful = [outcome for entry in due if (outcome := self._adopt(entry))]
        return [each for each in doubtful if self.account_for([each])[0].heading is not Heading.ACCEPTED]

    def _adopt(self, entry: Entry) -> Outcome | None:
        """Returns the witness if it differs, unless the entry pins that very answer."""
        op, item = accepted.witness_of(entry)
        (outcome,) = self.known.judges.look(op, [item])
        # A role that is no longer stated no longer differs.
        if not outcome.unanswered or isinstance(op, Stop):
            self.still_differing[entry.id] = outcome.differs
        if not outcome.differs:
            return None
        patch = None
        if key := entry.trigger.get("experiment"):
            if not (patch := self.catalogue.named(key, outcome, self.known.residue)):
                return outcome
        elif entry.actual not in (None, accepted.answer_digest(outcome)):
            return outcome
        self.witnesses[self.known.add(accepted.cause_of(entry, patch), accepted.trigger_of(entry))] = outcome
        return outcome if patch or entry.actual is None else None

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
        return [each if self._proved(each) else Account(each.origin, each.origin) for each in accounts]

    def _proved(self, account: Account) -> bool:
        """Taking special ids out shows that the rest agrees, but not that they were printed as claimed."""
        other_ids_taken_out = any(cause.rule in (None, "extra-ids") for cause in account.causes)
        if _SPECIAL_SURFACE not in account.causes or other_ids_taken_out:
            return True
        ids = set(account.origin.input).difference(account.rest.input)
        return prints_as_claimed(self.known.pair, account.origin, account.rest, ids)
