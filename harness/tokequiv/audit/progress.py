"""What the terminal shows while a command runs: a bar on a terminal, and a few plain lines in a log."""

import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from tqdm import tqdm

from tokequiv import __version__
from tokequiv.audit.conclusion import sources_of
from tokequiv.audit.session import Audit, Step
from tokequiv.report.escape import plain
from tokequiv.report.model import Report
from tokequiv.report.redact import redacted, redacted_text
from tokequiv.report.terminal import render_header

_LINES_IN_A_LOG = 3
_BAR = "  {bar:30} {n} of {total} checks, {elapsed}  {desc}"


class _Progress(logging.Handler):
    def __init__(self, *, verbose: bool) -> None:
        super().__init__()
        self._verbose = verbose
        self._bar: tqdm | None = None

    def emit(self, record: logging.LogRecord) -> None:
        step = record.msg
        if not isinstance(step, Step):
            self._say(record.getMessage())
        elif sys.stderr.isatty() and not self._verbose:
            self._draw(step)
        elif self._verbose or _begins_a_part(step):
            self._say(str(step))

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()
        super().close()

    def _say(self, message: str) -> None:
        if self._bar is not None:
            self._bar.clear()  # the next step draws it again
        print(plain(redacted_text(f"  {message}")), file=sys.stderr, flush=True)

    def _draw(self, step: Step) -> None:
        if self._bar is None:
            self._bar = tqdm(total=step.total, file=sys.stderr, bar_format=_BAR, leave=False)
        self._bar.n = step.done
        self._bar.set_description_str(step.name)


def _begins_a_part(step: Step) -> bool:
    parts = _LINES_IN_A_LOG + 1
    return step.total > parts and step.done in (step.total * part // parts for part in range(1, parts))


@contextmanager
def showing_progress(*, verbose: bool = False) -> Iterator[None]:
    logger, handler = logging.getLogger("tokequiv"), _Progress(verbose=verbose)
    level = logger.level
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(level)
        handler.close()


def header(audit: Audit) -> str:
    options = audit.options
    so_far = Report("incomplete", options.seed, options.profile, sources_of(audit, {}), tokequiv=__version__)
    return render_header(redacted(so_far))
