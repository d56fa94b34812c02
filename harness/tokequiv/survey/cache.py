"""Finished audits, kept where the survey is started: a folder per entry, a file per fingerprint."""

import contextlib
from pathlib import Path

from tokequiv.errors import TokequivError
from tokequiv.formats.files import cache_dir, read_json, write_text
from tokequiv.report.excerpt import ascii_json
from tokequiv.report.json_report import from_json, to_json
from tokequiv.report.model import Report
from tokequiv.survey.fingerprint import settings_digest
from tokequiv.survey.job import Job

_KEPT = 4
"""Results per entry: enough for a few branches or kinds of worker."""


def is_settled(report: Report) -> bool:
    """An error, a hang or a kill for memory may be the machine's doing, and gone the next time."""
    return not report.errors and not any(
        each.status == "new" and (each.kind == "hang" or "SIGKILL" in (each.error or ""))
        for each in report.findings
    )


class Results:
    def __init__(self, job: Job) -> None:
        self._folder = cache_dir().absolute() / "survey-v1" / settings_digest(job)[:32]

    def _files(self) -> list[Path]:
        return list(self._folder.glob("*.json"))

    def known(self) -> list[str]:
        """A damaged file is as good as none."""
        whole = []
        for path in self._files():
            with contextlib.suppress(TokequivError, OSError):
                self.read(path.stem)
                whole.append(path.stem)
        return whole

    def read(self, fingerprint: str) -> Report:
        path = self._folder / f"{fingerprint}.json"
        return from_json(read_json(path), path)

    def keep(self, fingerprint: str, report: Report) -> None:
        write_text(self._folder / f"{fingerprint}.json", ascii_json(to_json(report)))
        with contextlib.suppress(OSError):  # another survey may be tidying too
            for path in sorted(self._files(), key=lambda each: each.stat().st_mtime_ns)[:-_KEPT]:
                path.unlink()
