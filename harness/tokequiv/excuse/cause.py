"""One reason for which the two sides differ."""

from dataclasses import dataclass
from typing import Literal

from tokequiv.compare.outcome import Confidence, Symptom
from tokequiv.patches.patch import Patch

Status = Literal["new", "accepted", "tolerated"]
BEYOND, CHANGED = "beyond", "changed"
"""The keys of two causes that an entry gives rise to begin with these."""


@dataclass(frozen=True, eq=False)
class Cause:
    """A tolerated rule, an accepted entry, or something new. Each becomes one finding."""

    key: str
    """It is the same whatever the seed, and the finding's id is made from it."""
    stage: str
    sentence: str
    status: Status = "new"
    kind: str = "mismatch"
    confidence: Confidence = "unknown"
    fix: str | None = None
    patch: Patch | None = None
    entry_id: str | None = None
    reason: str | None = None
    """Why the user accepted it."""

    @classmethod
    def behind(cls, symptom: Symptom, kind: str) -> "Cause":
        """The new cause of which only a symptom is known."""
        confidence = symptom.confidence or ("unknown" if symptom.stage == "unknown" else "suspected")
        sentence = symptom.sentence + symptom.ending()
        return cls(symptom.key, symptom.stage, sentence, kind=kind, confidence=confidence, fix=symptom.fix)

    @property
    def rule(self) -> str | None:
        return self.key if self.status == "tolerated" else None

    @property
    def deadly(self) -> bool:
        return self.kind in ("crash", "hang")

    def beyond_its_words(self) -> "Cause":
        """For an accepted cause, the new one of a difference that its entry does not excuse."""
        sentence = (
            f"The difference reaches beyond the words that hold the trigger of the entry {self.entry_id}, "
            "so that entry does not excuse it."
        )
        return Cause(f"{BEYOND}:{self.entry_id}", self.stage, sentence)

    def may_end_in(self, kind: str) -> bool:
        """A cause accounts for nothing worse than what was seen of it. An engine may refuse an extra id."""
        return self.deadly or kind in ("mismatch", self.kind) or (kind, self.rule) == ("error", "extra-ids")


UNEXPLAINED = Cause(
    "unexplained",
    "unknown",
    "These inputs differ too, and no cause was worked out for them. Fix the other findings, and run again.",
)
"""It takes every difference that nothing else does, so that none is missing from the report."""
