"""The report: everything that a run found, and all that renderers may read."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from tokequiv.compare.ledger import Status
from tokequiv.compare.ledger import Verdict as Verdict
from tokequiv.report.finding import Finding

EXIT_STATUS: Mapping[Verdict, int] = {"agree": 0, "differ": 1, "incomplete": 2}
COVERED_BY_PROOF = "left out, since encoding is proved and both files run on the same library"
NOT_RUN = "it was not run"
"""Two reasons why a check compared nothing."""


@dataclass(frozen=True)
class Share:
    covered: int
    total: int


@dataclass(frozen=True)
class Proof:
    """That a candidate's file gives the same ids as the reference's, for every text."""

    result: Literal["proved", "refuted", "undecided"]
    reason: str


@dataclass(frozen=True)
class SourceReport:
    id: str
    spec: str
    engine: str
    version: str | None = None
    """None when it did not load."""
    sha256: str | None = None
    name: str | None = None
    """What a cmd or py implementation calls itself."""
    path: str | None = None
    """The local file that the engine loaded."""
    error: str | None = None
    """Why it did not load, or stopped."""
    identical_by_structure: bool = False
    notes: tuple[str, ...] = ()
    coverage: Mapping[str, Share] = field(default_factory=dict)
    """For a candidate, what the texts that it answered have covered."""
    proof: Proof | None = None
    encoding: Literal["proved", "searched"] | None = None
    """For a candidate that was compared. A runtime is searched even where its file is proved."""
    unsettled: int = 0
    """The differences between the files that were neither shown nor proved harmless. `notes` lists them."""


@dataclass(frozen=True)
class Check:
    name: str
    candidate: str
    status: Status
    """`differ` when it met a new or accepted finding; tolerated ones alone leave it `agree`."""
    inputs: int = 0
    reason: str | None = None
    """Why it, or a part of it, was not checked."""
    findings: tuple[str, ...] = ()
    """The ids of the findings that it met."""
    ledger: Mapping[str, int] = field(default_factory=dict)
    """Every input that was made for it, by heading."""


@dataclass(frozen=True)
class StaleEntry:
    """An accepted difference whose witness no longer differs."""

    id: str
    candidate: str
    cause: str


@dataclass(frozen=True)
class Report:
    verdict: Verdict
    seed: int
    profile: str
    sources: tuple[SourceReport, ...]
    """The reference first. Empty when no source could be resolved."""
    checks: tuple[Check, ...] = ()
    findings: tuple[Finding, ...] = ()
    """New, then accepted, then tolerated; each by impact."""
    coverage: Mapping[str, Share] = field(default_factory=dict)
    """Of tokens, merges, added_tokens, code_points and chat_branches: the least of any candidate."""
    stale: tuple[StaleEntry, ...] = ()
    errors: tuple[str, ...] = ()
    """Why the run is incomplete."""
    strict: bool = False
    seconds: float = 0.0
    tokequiv: str = ""
    """The harness's version."""
    versions: Mapping[str, str] = field(default_factory=dict)
    """Those of Python and of the libraries that decide which inputs a seed gives."""
    schema: int = 1
