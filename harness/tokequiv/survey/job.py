"""What is sent to a worker, and what comes back. Both travel as JSON."""

import json
from dataclasses import asdict, dataclass, field
from typing import Any

from tokequiv import __version__
from tokequiv.adapters.locate.location import local_path
from tokequiv.audit.options import AuditOptions
from tokequiv.formats.survey_file import Model
from tokequiv.report.model import Report

_PATHS = ("accept", "llama_lib", "js_package")


@dataclass(frozen=True)
class Job:
    model: Model
    accepted: str | None = None
    """The accept file's text, which a worker on another machine does not have."""
    known: list[str] = field(default_factory=list)
    """The fingerprints for which the survey has this model's result already."""

    def audit_options(self) -> AuditOptions:
        given = dict(self.model.options)
        given |= {name: local_path(given[name]) for name in _PATHS if name in given}
        given["corpus"] = list(map(local_path, given.get("corpus", ())))
        # A survey keeps whole results, and its many models would only displace each other's answers.
        return AuditOptions(tuple(self.model.sources), no_cache=True, **given)

    def failed(self, why: str) -> Report:
        options = self.audit_options()
        return Report("incomplete", options.seed, options.profile, (), errors=(why,), tokequiv=__version__)

    def to_json(self) -> str:
        return json.dumps(asdict(self))

    @classmethod
    def from_json(cls, text: str) -> "Job":
        data = json.loads(text)
        return cls(**data | {"model": Model(**data["model"])})


@dataclass(frozen=True)
class Answer:
    report: dict[str, Any] | None
    """As in report.json. None when the fingerprint is a known one."""
    fingerprint: str | None = None
    """None when the result must not be cached."""
    uncached: str | None = None
    """Why not, where the user can change that."""
