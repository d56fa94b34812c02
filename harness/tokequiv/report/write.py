"""Putting the reports where people and CI look for them."""

import logging
import os
import tempfile
from collections.abc import Callable
from pathlib import Path

from tokequiv.errors import TokequivError
from tokequiv.formats.files import write_text
from tokequiv.report.escape import one_line
from tokequiv.report.excerpt import ascii_json
from tokequiv.report.html import render_html
from tokequiv.report.json_report import to_json
from tokequiv.report.junit import render_junit
from tokequiv.report.markdown import render_markdown
from tokequiv.report.model import Report
from tokequiv.report.redact import redacted

_STEP_SUMMARY_BYTES = 1 << 20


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
    report = redacted(report)
    write_text(path / "report.json", ascii_json(to_json(report), indent=1) + "\n")
    write_text(path / "report.md", render_markdown(report))
    write_text(path / "junit.xml", render_junit(report))
    write_text(path / "report.html", render_html(report))


def append_step_summary(report: Report) -> None:
    append_to_step_summary(lambda limit: render_markdown(redacted(report), limit))


def append_to_step_summary(render: Callable[[int], str]) -> None:
    """On GitHub Actions. A summary over the size limit is dropped whole, so what is there already counts."""
    if not (target := os.environ.get("GITHUB_STEP_SUMMARY")):
        return
    try:
        with Path(target).open("ab") as file:
            room = _STEP_SUMMARY_BYTES - file.tell() - 1
            if text := render(min(room, _STEP_SUMMARY_BYTES // 4)):
                file.write(f"\n{text}".encode())
    except OSError as error:  # the verdict stands without it
        logging.getLogger("tokequiv").warning(
            "%s: the step summary cannot be written (%s).", one_line(target), error.strerror
        )
