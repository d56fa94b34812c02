"""A whole audit in this process, isolated from any pytest set-up of the host project."""

import gc
import os
from collections.abc import Callable, Container
from unittest import mock

from tokequiv.audit.case_files import case_files
from tokequiv.audit.conclusion import conclude
from tokequiv.audit.options import AuditOptions
from tokequiv.audit.session import Audit
from tokequiv.errors import TokequivError
from tokequiv.report.model import Report

_ISOLATED = ("--noconftest", "--disable-plugin-autoload", "--assert=plain", "--import-mode=importlib")
_UNUSED_PLUGINS = ("terminal", "cacheprovider", "capture", "logging", "faulthandler", "warnings", "doctest")


def run_audit(options: AuditOptions, loaded: Callable[[Audit], None] = lambda _: None) -> Report:
    """Never raises for bad input or Ctrl-C: the report says so. `loaded` is called once the engines run."""
    with Audit(options) as audit:
        try:
            try:
                audit.start()
                import pytest  # noqa: F401 (imported while the engines load)

                audit.load()
                loaded(audit)
                if audit.comparisons:
                    run_cases(audit)
                    audit.announce("explaining the findings")
            except TokequivError as error:
                audit.errors.append(str(error))
            return conclude(audit)
        except KeyboardInterrupt:
            audit.close(gently=False)
            return conclude(audit, interrupted=True)


def run_cases(audit: Audit, names: Container[str] = ()) -> None:
    """Those in the files of these names, or all."""
    import pytest

    from tokequiv.audit.case_runner import CaseRunner

    files = [path for path in case_files() if not names or path.stem in names]
    arguments = [*map(str, files), "-c", os.devnull, f"--rootdir={files[0].parent}", *_ISOLATED]
    arguments += [f"-pno:{name}" for name in _UNUSED_PLUGINS]
    gc.freeze()  # or every collection walks the vocabularies
    try:
        with mock.patch.dict(os.environ, PYTEST_ADDOPTS="", PYTEST_PLUGINS=""):
            status = pytest.main(arguments, plugins=[CaseRunner(audit)])
    finally:
        gc.unfreeze()
    if status == pytest.ExitCode.INTERRUPTED and not audit.errors:
        raise KeyboardInterrupt
    if status not in (pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED) and not audit.errors:
        raise TokequivError(
            f"pytest could not run the cases ({status!r}). Check that it is version 8.4 or later."
        )
