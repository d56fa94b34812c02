"""The one loop that every input of one candidate goes through: it is asked, excused or not, and booked.

Only then is a difference explained. Explanation takes nothing back, and if it fails, the audit goes on.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import compress
from operator import not_
from typing import Any

from tokequiv.audit.evidence import Evidence
from tokequiv.audit.helpers import Helpers
from tokequiv.compare.judges.answers import Answers
from tokequiv.compare.judges.table import JUDGES, Judges
from tokequiv.compare.ledger import ASIDE, Heading, Ledger, Line
from tokequiv.compare.outcome import Outcome
from tokequiv.compare.pair import Pair
from tokequiv.errors import TokequivError
from tokequiv.excuse.accepted import probed_trigger
from tokequiv.excuse.cause import UNEXPLAINED, Cause
from tokequiv.excuse.excuses import Excuses
from tokequiv.excuse.known_causes import Account, KnownCauses, without_triggers
from tokequiv.excuse.rules import Rules
from tokequiv.explain.deaths import MOST_DEATHS
from tokequiv.explain.explainer import Explainer
from tokequiv.explain.impact import Shares, gain, shares_of
from tokequiv.explain.recorded import RecordedExplainer
from tokequiv.formats.accept_file import Entry
from tokequiv.ops.answers import AFTER_A_DEATH, WITHHELD, NoAnswer, NotRun
from tokequiv.ops.encode import Encode
from tokequiv.ops.operation import Op
from tokequiv.patches.patched_reference import PatchedReference
from tokequiv.prove.argument import CLAIMABLE, Argument
from tokequiv.report.model import Proof


@dataclass(frozen=True)
class Batch:
    check: str
    op: Op
    inputs: Sequence[Any]
    languages: Mapping[Any, Sequence[str]] = field(default_factory=dict)
    """For each input that is ordinary text, its languages."""
    also_under: frozenset[Op] = frozenset()
    """The options under which the same inputs are asked in any case."""
    aside: bool = False

    def line(self, heading: Heading, why: str = "") -> Line:
        return Line(self.check, ASIDE if self.aside else self.op.name, heading, why)

    def languages_of(self, item: Any) -> Sequence[str]:
        return self.languages.get(item, ()) if self.languages else ()


class Comparison:
    def __init__(
        self,
        pair: Pair,
        reference: Answers,
        patched: PatchedReference,
        entries: Sequence[Entry],
        patience: int,
        *,
        accepting: bool = False,
    ) -> None:
        self.pair = pair
        self.ledger = Ledger()
        rules = Rules(pair)
        self.judges = Judges(pair, reference, rules.accounting_for)
        self.excuses = Excuses(self.judges, patched, rules, entries)
        self.known = KnownCauses(self.judges, patched, rules, self.excuses.known)
        """The excuses, and the new causes that have been found so far."""
        pair.candidate.kills = self.known.kills
        self.evidence: dict[Cause, Evidence] = {}
        self.accepting = accepting
        self.unexcused: list[tuple[Batch, Account]] = []
        """For an update, each input that was booked as differing."""
        self.changed_probes: dict[Cause, Outcome] = {}
        """A finding shows such a probe as it is, since a smaller input was never pinned."""
        self.stopped: str | None = None
        """Why nothing more is asked of the candidate."""
        self.longest: dict[str, int] = {}
        """By kind of input, the length beyond which a side would be too slow."""
        self.seen_slow: set[str] = set()
        """For an update, the kinds of input that have their finding, and are not timed again."""
        self.helpers: Helpers | None = None
        self.argument: Argument | None = None
        self.shown_gaps: set[str] = set()
        """The prover's argument once it was made, and the stages whose leads showed a difference."""
        self.proof: Proof | None = None
        """Its result, once the audit has ended."""
        self.first_differences: dict[str, Outcome] = {}
        """By each operation that a proof can be about, whether excused or not."""
        self.errors: list[str] = []
        self.notes: list[str] = []
        self._patience = patience
        self._deaths: Counter[str] = Counter()

    @cached_property
    def explainer(self) -> Explainer:
        kind = RecordedExplainer if self.pair.recorded else Explainer
        return kind(self.known, self.excuses.catalogue, self._patience, accepting=self.accepting)

    @property
    def files_are_proved(self) -> bool:
        return self.argument is not None and not self.argument.gaps

    def dismiss_helpers(self) -> bool:
        """Whether there were any."""
        helpers, self.helpers = self.helpers, None
        if helpers:
            helpers.close()
        return helpers is not None

    def close(self) -> None:
        self.dismiss_helpers()
        self.judges.close()
        if "explainer" in vars(self):
            self.explainer.states.close()

    @contextmanager
    def guarded(self, check: str, *, goes_on: bool = False) -> Iterator[None]:
        """An engine that breaks its protocol ends its own comparison, or with `goes_on` this check."""
        try:
            yield
        except TokequivError as error:
            self.errors.append(str(error))
            self.stopped = self.stopped if goes_on else "it stopped working"
            self.ledger.abandon(check, self.stopped or "an error ended it")

    @contextmanager
    def explaining(self) -> Iterator[None]:
        """Nothing that is asked in here is booked, and an exception only makes a note."""
        try:
            with self.judges.unbooked():
                yield
        except Exception as error:
            self.notes.append(f"Not every difference could be explained ({type(error).__name__}: {error}).")

    def submit(self, batch: Batch, expected: Future[list[Any]]) -> Callable[[], None]:
        """Sends an operation that has no judge. The function returned waits for both sides and books it."""
        self.ledger.expect(batch.check, len(batch.inputs))
        actual = self.pair.candidate.submit(batch.op, batch.inputs)

        def collect() -> None:
            with self.guarded(batch.check):
                if not self.stopped:
                    self._take_answers(batch, expected.result(), actual.result())
                    self.book_asides(batch.check)

        return collect

    def take(self, batch: Batch, expected: list[Any], actual: list[Any]) -> None:
        """Books answers that were given already. Raises TokequivError."""
        if self.stopped:
            return
        self.ledger.expect(batch.check, len(batch.inputs))
        self._take_answers(batch, expected, actual)
        self.book_asides(batch.check)

    def compare(self, batch: Batch) -> list[Outcome]:
        """Asks both sides and books the batch, without working ahead. Raises TokequivError."""
        self.replay_entries(batch.check, batch.op.name)
        self.ledger.expect(batch.check, len(batch.inputs))
        outcomes = self._ask_and_take(batch)
        self.book_asides(batch.check)
        return outcomes

    def replay_entries(self, check: str, *op_names: str) -> None:
        """Lets the accepted entries of these operations take effect."""
        for replay in self.excuses.replay(*op_names):
            assert replay.unexcused
            if replay.cause or self.accepting:  # an update needs to know what the candidate does now
                self._take_aside(check, [replay.unexcused])
                self._take_aside(check, [replay.witness] * (replay.witness is not replay.unexcused))
            else:
                cause = self.known.add(replay.broken_contract(), probed_trigger(replay.entry))
                self.changed_probes[cause] = replay.unexcused
                self.book_one(check, Heading.DIFFERS, cause, replay.unexcused)

    def book_asides(self, check: str) -> None:
        """Books the answers that the candidate gave to a judge or an excuse, so that no wrong one is lost."""
        while asides := self.judges.take_asides():
            for outcomes in asides.values():
                self._take_aside(check, outcomes)

    def book_one(self, check: str, heading: Heading, cause: Cause, outcome: Outcome) -> None:
        """Books a difference whose cause is known without explaining it."""
        self.ledger.expect(check, 1)
        self.ledger.book(Line(check, outcome.op.name, heading))
        self.count(cause, check, outcome)

    def count(
        self,
        cause: Cause,
        check: str,
        outcome: Outcome,
        languages: Sequence[str] = (),
        gained: int | None = None,
    ) -> None:
        """`gained` is the cause's part of the change in the number of tokens, if it is not the whole."""
        if outcome.op.name in CLAIMABLE and (outcome.differs or cause.rule == "id-map"):
            self.first_differences.setdefault(outcome.op.name, outcome)
        if cause not in self.evidence:
            self.evidence[cause] = Evidence(self.excuses.witnesses.get(cause, outcome))
        self.evidence[cause].add(check, outcome, languages, gain(*outcome[2:4]) if gained is None else gained)

    def causes_met(self, check: str) -> list[Cause]:
        return [cause for cause, evidence in self.evidence.items() if evidence.counts[check]]

    def _take_aside(self, check: str, outcomes: Sequence[Outcome]) -> None:
        if outcomes:
            self.ledger.expect(check, len(outcomes))
            self._take(Batch(check, outcomes[0].op, [each.input for each in outcomes], aside=True), outcomes)

    def _ask_and_take(self, batch: Batch) -> list[Outcome]:
        if self.stopped:
            return []
        ask = self.judges.look if batch.op.name in JUDGES else self.pair.ask
        self._take(batch, outcomes := ask(batch.op, batch.inputs))
        return outcomes

    def _take_answers(self, batch: Batch, expected: list[Any], actual: list[Any]) -> None:
        """No object is made for an input on which the two agree."""
        agreed = [
            ours == theirs and type(ours) in (list, str)
            for ours, theirs in zip(expected, actual, strict=True)
        ]
        if any(agreed):
            self.ledger.book(batch.line(Heading.AGREED), sum(agreed))
            if isinstance(batch.op, Encode):
                self.ledger.cover(compress(batch.inputs, agreed), compress(expected, agreed))
        if not all(agreed):
            rows = compress(zip(batch.inputs, expected, actual, strict=True), map(not_, agreed))
            self._take(batch, [Outcome(batch.op, *row) for row in rows])

    def _take(self, batch: Batch, outcomes: Sequence[Outcome]) -> None:
        compared: list[Outcome] = []
        unanswered: dict[NoAnswer, list[Outcome]] = defaultdict(list)
        for outcome in outcomes:
            (unanswered[why] if (why := outcome.unanswered) else compared).append(outcome)
        differing = [each for each in compared if each.differs]
        self.ledger.book(batch.line(Heading.AGREED), len(compared) - len(differing))
        if isinstance(batch.op, Encode):
            encoded = [each for each in compared if not each.failure]
            self.ledger.cover((each.input for each in encoded), (each.expected for each in encoded))
        if differing:
            self._take_differences(batch, differing)
        for why, rest in unanswered.items():
            self._take_unanswered(
                replace(batch, inputs=[each.input for each in rest]), why, rest, len(batch.inputs)
            )

    def _take_differences(self, batch: Batch, outcomes: Sequence[Outcome]) -> None:
        accounts = self.excuses.account_for(outcomes)
        headings = [each.heading for each in accounts]
        for heading, count in Counter(headings).items():
            self.ledger.book(batch.line(heading), count)
        self._count_deaths([each.origin for each in accounts if not each.settled])
        shares: dict[Account, Shares] = {}
        with self.explaining():
            self.explainer.explain(accounts)
            shares = shares_of(self.known, accounts) if batch.languages and not self.pair.recorded else {}
        for account, heading in zip(accounts, headings, strict=True):
            if heading is Heading.DIFFERS and not (
                account.settled and any(c.status == "new" for c in account.causes)
            ):
                account.credit([UNEXPLAINED])
            self._note(batch, account, heading, shares.get(account))

    def _note(self, batch: Batch, account: Account, heading: Heading, shares: Shares | None = None) -> None:
        for cause in account.causes:
            changes_it = shares is None or cause in shares or cause is UNEXPLAINED
            languages = batch.languages_of(account.origin.input) if changes_it else ()
            self.count(cause, batch.check, account.origin, languages, (shares or {}).get(cause))
        if heading is Heading.DIFFERS and self.accepting:
            self.unexcused.append((batch, account))

    def _count_deaths(self, outcomes: Sequence[Outcome]) -> None:
        """Batches that were on their way when an input proved deadly die of it too, and do not count."""
        for outcome in (each for each in outcomes if each.kind in MOST_DEATHS and each.symptoms is None):
            kills = self.known.kills(outcome.op)
            self._deaths[outcome.kind] += not (kills and kills(outcome.input))
            if self._deaths[outcome.kind] >= MOST_DEATHS[outcome.kind]:
                self.stopped = "it crashed or hung on too many inputs"

    def _take_unanswered(self, batch: Batch, why: NoAnswer, outcomes: Sequence[Outcome], asked: int) -> None:
        """Asks again where that can help: after a restart, or under the options that the engine has."""
        if why == WITHHELD:
            self._take_withheld(batch, outcomes)
        elif why == AFTER_A_DEATH and len(outcomes) < asked and not batch.aside:
            self._ask_and_take(batch)
        elif other := self._other_options(batch):
            self.ledger.skip(batch.check, why.why)
            self._ask_and_take(replace(batch, op=other, also_under=batch.also_under | {batch.op}))
        else:
            heading = Heading.NOT_RUN if isinstance(why, NotRun) else Heading.UNSUPPORTED
            self.ledger.book(batch.line(heading, why.why), len(outcomes))

    def _other_options(self, batch: Batch) -> Op | None:
        """The nearest options that both sides may have, unless the inputs are asked under those anyway."""
        if batch.aside or self.pair.recorded or not self.pair.lacks(batch.op):
            return None
        nearest = next((op for op in batch.op.variants() if not self.pair.lacks(op)), None)
        return None if nearest in batch.also_under else nearest

    def _take_withheld(self, batch: Batch, outcomes: Sequence[Outcome]) -> None:
        """An input that would kill the engine counts as such a death, and is compared without that part."""
        deadly, harmless = self.known.acting_on(batch.op, deadly_only=True), []
        for outcome in outcomes:
            item, causes = without_triggers(outcome.input, deadly)
            heading = Heading.DIFFERS if any(cause.status == "new" for cause in causes) else Heading.ACCEPTED
            self.ledger.book(batch.line(heading))
            self._note(batch, Account(outcome, outcome, causes), heading)
            harmless += [item] if item else []
        self.ledger.skip(batch.check, WITHHELD.why)
        self.ledger.expect(batch.check, len(harmless))
        self._ask_and_take(replace(batch, inputs=harmless, languages={}))
