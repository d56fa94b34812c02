"""Putting the reports where people and CI look for them."""

import tempfile
from pathlib import Path

from tokequiv.errors import TokequivError
from tokequiv.formats.files import write_text
from tokequiv.report.excerpt import ascii_json
from tokequiv.report.json_report import to_json
from tokequiv.report.model import Report
from tokequiv.report.redact import redacted

__all__ = ["append_step_summary", "prepare_report_dir", "redacted", "write_reports"]


def prepare_report_dir(path: Path) -> None:
    """Fail before the audit rather than after it."""
    try:
        path.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=path).close()
    except OSError as error:
        cause = "it is a file" if path.is_file() else error.strerror
        raise TokequivError(
            f"{path}: reports cannot be written there ({cause}). Give another --report-dir."
        ) from None


def write_reports(report: Report, path: Path) -> None:
    write_text(path / "report.json", ascii_json(to_json(redacted(report)), indent=1) + "\n")


def append_step_summary(report: Report) -> None:
    pass
