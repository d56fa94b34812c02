"""Changes the accept file as the options ask, and then lets the entries excuse what they can."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import groupby

from tokequiv.audit.comparison import Comparison
from tokequiv.audit.options import AuditOptions
from tokequiv.audit.write_up import finding_id, finding_ids, unused_id
from tokequiv.compare.ledger import Heading
from tokequiv.errors import TokequivError
from tokequiv.excuse.cause import UNEXPLAINED, Cause
from tokequiv.excuse.excuses import Excuses
from tokequiv.excuse.known_causes import Account
from tokequiv.excuse.replay import Replay
from tokequiv.explain import entries
from tokequiv.explain.summary import Summary, summarize_overreach
from tokequiv.formats.accept_file import Entry, read_entries
from tokequiv.formats.accept_writing import Change, change_entries

Summaries = Mapping[Comparison, dict[Cause, Summary]]
Written = dict[Cause, Entry]


def stale_entries(stored: Sequence[Entry], comparisons: Sequence[Comparison]) -> list[Entry]:
    """Those that were replayed, and that no candidate has a use for."""
    replays = [replay for each in comparisons for replay in each.excuses.replays]
    return [each for each in stored if {replay.stale for replay in replays if replay.entry is each} == {True}]


def update_accepted(options: AuditOptions, stored: Sequence[Entry], summaries: Summaries) -> Written:
    """Returns the causes that are now accepted, with their entries. Raises TokequivError."""
    assert options.accept
    ids = finding_ids(summaries)
    updates = [
        _Update(options, stored, each, summaries[each], ids[each]) for each in summaries if not each.errors
    ]
    known = {name for each in updates for name in each.names}
    if unknown := [name for name in options.finding if name not in known]:
        raise TokequivError(
            f"{options.accept}: left as it was, since no finding of this run has the id {unknown[0]}. "
            f"The ids are: {', '.join(sorted(known)) or 'none'}."
        )
    changes: list[Change] = []
    for update in updates:
        with update.comparison.explaining():
            changes += list(update.changes())
    # Two candidates of one name may have shared an entry, and only one of them may need another.
    kept = [old for old, new in changes if old == new]
    change_entries(options.accept, [Change(None if old in kept else old, new) for old, new in changes])
    stored = read_entries(options.accept)
    for update in (each for each in updates if each.comparison.unexcused):
        with update.comparison.guarded(update.comparison.unexcused[0][0].check):
            update.book_again(stored)
    return {c: entry for each in updates if not each.comparison.errors for c, entry in each.written.items()}


class _Update:
    """One candidate's part."""

    def __init__(
        self,
        options: AuditOptions,
        stored: Sequence[Entry],
        comparison: Comparison,
        found: dict[Cause, Summary],
        ids: Mapping[Cause, str],
    ) -> None:
        self.comparison = comparison
        self.written: Written = {}
        self._options, self._stored, self._found, self._ids = options, stored, found, ids
        self._side = comparison.pair.candidate
        self._maker = entries.EntryMaker(comparison.known, comparison.excuses.probes)
        self._new = [cause for cause in found if cause.status == "new" and entries.can_be_accepted(cause)]

    @property
    def names(self) -> set[str]:
        """The ids that `--finding` may give. A changed entry was reported under its own."""
        replays = (each for each in self.comparison.excuses.replays if not each.stale)
        return {name for c, name in self._ids.items() if not c.rule} | {each.entry.id for each in replays}

    def changes(self) -> Iterator[Change]:
        before = self._predecessors()
        for cause in self._new:
            replay = before.get(cause)
            if self._is_chosen(cause, replay) and self._is_narrow(cause):
                self.written[cause] = self._entry_for(cause, replay)
                yield Change(replay.entry if replay else None, self.written[cause])
        replaced = [before.get(cause) for cause in self.written]
        for replay in self.comparison.excuses.replays:
            if replay.cause and replay not in replaced:
                old = replay.entry
                reason = (old.id in self._options.finding and self._options.reason) or old.reason
                # A fault that is accepted now has changed the answers to the probes that it shows in.
                outdated = replay.changed and any(
                    self._found[c].witness.op.name == replay.witness.op.name for c in self.written
                )
                new = (
                    old
                    if old.probes and not outdated
                    else self._maker.entry([replay.cause], replay.witness, old.id, reason)
                )
                yield Change(old, replace(new, reason=reason))

    def _predecessors(self) -> dict[Cause, Replay]:
        """For a new cause, the entry that it has outgrown, or the changed one whose witness it takes."""
        replays, found = self.comparison.excuses.replays, {}
        apart = bool(self._options.finding or self._options.reason)  # it is accepted for a reason of its own
        open_to_it = [each for each in replays if not (apart and each.cause)]
        for cause in self._new:
            if same := [each for each in open_to_it if each.entry.id == finding_id(self._side, cause)]:
                found[cause] = max(same, key=lambda each: bool(each.cause))
        for replay in replays:
            if replay.unexcused and not replay.cause and replay not in found.values():
                self.comparison.known.settle([account := Account(replay.witness, replay.witness)])
                heirs = [cause for cause in account.causes if cause in self._new and cause not in found]
                found |= dict.fromkeys(heirs[:1], replay)
        return found

    def _is_chosen(self, cause: Cause, replay: Replay | None) -> bool:
        chosen = self._options.finding
        return (
            not chosen
            or self._ids[cause] in chosen
            or bool(replay and not replay.cause and replay.entry.id in chosen)
        )

    def _is_narrow(self, cause: Cause) -> bool:
        if broad := entries.is_too_broad(cause, self.comparison.known.triggers[cause], self.comparison.pair):
            self.comparison.notes.append(
                f"Finding {self._ids[cause]} cannot be accepted: "
                "its cause is unknown, and in so many texts that an entry would hide other faults."
            )
        return not broad

    def _entry_for(self, cause: Cause, replay: Replay | None) -> Entry:
        taken = {each.entry.id for each in self.comparison.excuses.replays}
        entry_id = replay.entry.id if replay else unused_id(finding_id(self._side, cause), self._side, taken)
        reason = self._reason(
            entry_id, replay.entry.reason if replay else "", chosen=bool(self._options.finding)
        )
        if replay and replay.cause and bool(replay.patch) == bool(cause.patch):
            return self._maker.entry([replay.cause, cause], replay.witness, entry_id, reason)
        summary = self._found[cause]
        causes = [cause, replay.cause] if replay and replay.cause else [cause]
        return self._maker.entry(causes, summary.witness, entry_id, reason, (summary.cause or cause).sentence)

    def _reason(self, entry_id: str, old: str, *, chosen: bool) -> str:
        """The same difference on another model of a shared file has the same reason."""
        alike = (
            each.reason for each in self._stored if (each.id, each.candidate) == (entry_id, self._side.port)
        )
        given = self._options.reason
        return given if chosen and given else old or next(filter(None, alike), given)

    def book_again(self, stored: Sequence[Entry]) -> None:
        """A difference counts as accepted only if the file, read as the next run will read it, excuses it."""
        comparison, known = self.comparison, self.comparison.known
        excuses = Excuses(known.judges, known.patched, known.rules, stored)
        self._side.kills = excuses.known.kills
        excuses.replay(*{batch.op.name for batch, _ in comparison.unexcused})
        for cause in (UNEXPLAINED, *comparison.excuses.overreaching.values()):
            comparison.evidence.pop(cause, None)
        left_red = {each for each in comparison.evidence if each.status == "new" and each not in self.written}
        for _, group in groupby(comparison.unexcused, lambda row: id(row[0])):
            (batch, *_), before = zip(*group, strict=True)
            for old, new in zip(before, excuses.account_for([each.origin for each in before]), strict=True):
                if not left_red.isdisjoint(old.causes):
                    continue
                if new.heading is Heading.DIFFERS:
                    cause = next((each for each in new.causes if each.status == "new"), UNEXPLAINED)
                    comparison.count(cause, batch.check, old.origin, batch.languages_of(old.origin.input))
                else:
                    comparison.ledger.accept(batch.line(Heading.DIFFERS))
        with comparison.explaining():
            for cause in (each for each in excuses.overreaching.values() if each in comparison.evidence):
                self._found[cause] = summarize_overreach(excuses, cause, comparison.evidence[cause].example)
