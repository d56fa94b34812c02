"""What the terminal shows while an audit runs."""

import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from tokequiv import __version__
from tokequiv.audit.conclusion import sources_of
from tokequiv.audit.session import Audit
from tokequiv.report.escape import plain
from tokequiv.report.model import Report
from tokequiv.report.redact import redacted, redacted_text
from tokequiv.report.terminal import render_header


class _Progress(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        print(plain(redacted_text(f"  {record.getMessage()}")), file=sys.stderr, flush=True)


@contextmanager
def showing_progress() -> Iterator[None]:
    logger, handler = logging.getLogger("tokequiv"), _Progress()
    level = logger.level
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(level)


def header(audit: Audit) -> str:
    options = audit.options
    so_far = Report("incomplete", options.seed, options.profile, sources_of(audit, {}), tokequiv=__version__)
    return render_header(redacted(so_far))
