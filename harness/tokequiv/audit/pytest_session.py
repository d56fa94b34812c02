"""An audit inside the user's own pytest session: `pytest --model=...`."""

import contextlib
from collections.abc import Generator

import pytest

from tokequiv.audit.case_files import case_files
from tokequiv.audit.case_runner import CaseRunner, check_name
from tokequiv.audit.conclusion import conclude
from tokequiv.audit.next_step import after_audit
from tokequiv.audit.options import AuditOptions
from tokequiv.audit.progress import header, showing_progress
from tokequiv.audit.session import Audit
from tokequiv.errors import TokequivError
from tokequiv.report.escape import plain
from tokequiv.report.model import EXIT_STATUS, Report
from tokequiv.report.terminal import render_summary


class AuditSession(CaseRunner):
    def __init__(self, config: pytest.Config, options: AuditOptions) -> None:
        super().__init__(Audit(options))
        self._report: Report | None = None
        self._interrupted = False
        config.add_cleanup(lambda: self.audit.close(gently=False))
        cases = case_files()
        if config.args_source is not pytest.Config.ArgsSource.ARGS:
            config.args[:] = []
        typed = [(config.invocation_params.dir / arg.partition("::")[0]).resolve() for arg in config.args]
        if not any(path in cases for path in typed):
            kept = [arg for arg, path in zip(config.args, typed, strict=True) if path != cases[0].parent]
            config.args[:] = [*map(str, cases), *kept]
        if getattr(config.option, "dist", "no") != "no":  # the cases share their engines and their findings
            config.option.dist, config.option.tx = "no", []

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionstart(self) -> None:
        try:
            with showing_progress():
                self.audit.start()
                self.audit.load()
        except TokequivError as error:
            self.audit.errors.append(str(error))
        except KeyboardInterrupt:  # pytest would end here without finishing the session
            self._interrupted = True

    @property
    def _ready(self) -> bool:
        return bool(self.audit.comparisons) and not self._interrupted

    def pytest_report_header(self) -> str | None:
        return header(self.audit) if self._ready else None

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection(self) -> bool | None:
        """With nothing to compare, nothing is collected, and the summary says why."""
        return None if self._ready else True

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        """The summary tells each finding once, where pytest would repeat it for every check that met it."""
        option, terminal = session.config.option, session.config.pluginmanager.get_plugin("terminalreporter")
        if terminal and option.verbose <= 0 and all(map(check_name, session.items)):
            option.tbstyle = "no" if option.tbstyle == "auto" else option.tbstyle
            terminal.reportchars = "" if option.reportchars == "fE" else terminal.reportchars

    def pytest_sessionfinish(self, session: pytest.Session, exitstatus: int) -> None:
        if session.config.option.collectonly and self._ready:
            return
        if not self._interrupted and exitstatus != pytest.ExitCode.INTERRUPTED:
            with contextlib.suppress(KeyboardInterrupt):
                self._report = conclude(self.audit)
        self.audit.close(gently=self._report is not None)
        self._report = self._report or conclude(self.audit, interrupted=True)
        session.exitstatus = EXIT_STATUS[self._report.verdict] or exitstatus

    @pytest.hookimpl(specname="pytest_sessionfinish", wrapper=True, tryfirst=True)
    def pytest_after_its_own_summary(self, session: pytest.Session) -> Generator[None]:
        """The verdict is the last line."""
        yield
        terminal, options = session.config.pluginmanager.get_plugin("terminalreporter"), self.audit.options
        if terminal and (report := self._report):
            verbose, advice = session.config.option.verbose > 0, after_audit(options, report)
            terminal.write_line(
                render_summary(report, advice, verbose=verbose, accepting=options.update_accepted)
                if report.checks
                else plain("\n".join(report.errors))
            )
