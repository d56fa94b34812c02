"""`--update-accepted`: writes an entry for each new cause, and then lets the entries excuse what they can."""

from collections.abc import Mapping, Sequence
from itertools import groupby
from pathlib import Path

from tokequiv.audit.comparison import Comparison
from tokequiv.audit.write_up import finding_id
from tokequiv.compare.ledger import Heading
from tokequiv.excuse.cause import UNEXPLAINED, Cause
from tokequiv.excuse.excuses import Excuses
from tokequiv.explain import entries
from tokequiv.explain.summary import Summary
from tokequiv.formats.accept_file import Entry, read_entries, update_entries

Summaries = Mapping[Comparison, Mapping[Cause, Summary]]


def update_accepted(path: Path, summaries: Summaries) -> set[Cause]:
    """Returns the causes that are now accepted. Raises TokequivError."""
    written: dict[Cause, Entry] = {}
    summaries = {each: found for each, found in summaries.items() if not each.errors}
    for comparison, found in summaries.items():
        with comparison.explaining():
            for cause, summary in found.items():
                if cause.status == "new" and (entry := _entry(comparison, cause, summary, summaries)):
                    written[cause] = entry
    update_entries(path, list({entry.id: entry for entry in reversed(written.values())}.values())[::-1])
    stored = read_entries(path)
    for comparison in summaries:
        if comparison.unexcused:
            with comparison.guarded(comparison.unexcused[0][0].check):
                _book_again(comparison, stored, written)
    return {cause for each in summaries if not each.errors for cause in each.evidence if cause in written}


def _entry(comparison: Comparison, cause: Cause, summary: Summary, summaries: Summaries) -> Entry | None:
    side = comparison.pair.candidate
    if not entries.can_be_accepted(cause):
        return None
    if entries.is_too_broad(cause, comparison.known.triggers[cause], comparison.pair):
        comparison.notes.append(
            f"Finding {finding_id(side, cause)} cannot be accepted: "
            "its cause is unknown, and in so many texts that an entry would hide other faults."
        )
        return None
    namesakes = [each for each in summaries if each.pair.candidate.name == side.name]
    same = {
        c: trigger for each in namesakes for c, trigger in each.known.triggers.items() if c.key == cause.key
    }
    entry_id = next((each.entry_id for each in same if each.entry_id), finding_id(side, cause))
    return entries.entry_for(cause, summary.witness, list(same.values()), entry_id, side.name)


def _book_again(comparison: Comparison, stored: Sequence[Entry], written: Mapping[Cause, Entry]) -> None:
    """A difference counts as accepted only if the file, read as the next run will read it, excuses it."""
    known, differences = comparison.known, comparison.unexcused or []
    excuses = Excuses(known.judges, known.patched, known.rules, stored)
    comparison.pair.candidate.kills = excuses.known.kills
    excuses.replay(*{batch.op.name for batch, _ in differences})
    comparison.evidence.pop(UNEXPLAINED, None)
    for _, group in groupby(differences, lambda row: id(row[0])):
        (batch, *_), before = zip(*group, strict=True)
        for old, new in zip(before, excuses.account_for([each.origin for each in before]), strict=True):
            still_new = [
                c for c in old.causes if c.status == "new" and c not in written and c is not UNEXPLAINED
            ]
            if new.heading is not Heading.DIFFERS and not still_new:
                comparison.ledger.accept(batch.line(Heading.DIFFERS))
            elif not still_new:
                comparison.count(UNEXPLAINED, batch.check, old.origin, batch.languages_of(old.origin.input))
