"""What became of an entry when its witness and its probes were asked again."""

import json
from dataclasses import dataclass, field

from tokequiv.compare.outcome import Outcome
from tokequiv.excuse.cause import CHANGED, Cause
from tokequiv.excuse.probes import Probe
from tokequiv.formats.accept_file import Entry
from tokequiv.patches.patch import Patch

_QUOTED = 80
"""A probe that is named in a sentence is cut to this many characters."""


@dataclass(eq=False)
class Replay:
    entry: Entry
    witness: Outcome
    cause: Cause | None = None
    """It is set where the entry holds."""
    patch: Patch | None = None
    changed: list[Probe] = field(default_factory=list)
    """The group of probes that the candidate now answers in another way."""
    edited: bool = False
    unexcused: Outcome | None = None
    """A changed probe, or else the witness, that differs and that no entry which holds excuses."""

    @property
    def stale(self) -> bool:
        return not (self.cause or self.unexcused)

    def broken_contract(self) -> Cause:
        """For an entry that no longer holds, the cause that takes its place."""
        return Cause(
            f"{CHANGED}:{self.entry.id}",
            self.entry.stage,
            f"{self._what_happened()} The entry excuses nothing now.",
            kind=self.witness.kind,
            fix="If this is meant, accept it again with --update-accepted.",
            patch=self.patch,
            entry_id=self.entry.id,
        )

    def _what_happened(self) -> str:
        assert self.unexcused
        if self.edited:
            return "The entry's witness or trigger was edited after its probes were pinned."
        start, count = "The candidate's behaviour has changed since it was accepted", len(self.changed)
        if not count:
            return f"{start}, or its file has: the entry's experiment no longer applies."
        first = self.changed[0]
        spelled = json.dumps(first.op.witness(first.input))
        shown = any((each.op, each.input) == self.unexcused[:2] for each in self.changed)
        probe = "this probe" if shown else f"the probe {spelled[:_QUOTED]}{'...' * (len(spelled) > _QUOTED)}"
        others = f", or to another of the {count} that are pinned together" if count > 1 else ""
        return f"{start}: it gives another answer to {probe}{others}."
