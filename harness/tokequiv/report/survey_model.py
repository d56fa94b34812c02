"""A survey's result: all that its renderers may read. Each audit's own report has the rest."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

from tokequiv.report.model import Verdict

State = Literal["reference", "agree", "accepted", "differ", "not-checked", "incomplete"]


@dataclass(frozen=True)
class Cell:
    column: str
    """The source's id: its engine, then `hf-2` and so on."""
    state: State
    version: str | None = None
    inputs: int = 0
    reason: str | None = None
    """Why it was not checked, or not to the end."""
    proof: str | None = None
    """The result of the proof that its file encodes as the reference's does, where it has a file."""


@dataclass(frozen=True)
class Brief:
    """A finding, without its evidence."""

    id: str
    candidate: str
    status: str
    op: str
    stage: str
    cause: str
    witness: Mapping[str, Any]


@dataclass(frozen=True)
class Row:
    name: str
    entry: str
    """A digest of the model's entry in the survey file, by which shards are matched to it."""
    verdict: Verdict
    folder: str | None = None
    """Where its reports are, from the survey's own; None when it was not run."""
    profile: str | None = None
    seed: int | None = None
    strict: bool = False
    cached: bool = False
    cells: tuple[Cell, ...] = ()
    findings: tuple[Brief, ...] = ()
    stale: int = 0
    errors: tuple[str, ...] = ()


@dataclass(frozen=True)
class Survey:
    verdict: Verdict
    models: tuple[Row, ...]
    shard: str | None = None
    """Such as "2/4"."""
    errors: tuple[str, ...] = ()
    """What went wrong outside any one audit."""
    tokequiv: str = ""
    schema: int = 1
