"""An audit inside the user's own pytest session: `pytest --model=...`."""

from typing import Any, NoReturn

import pytest

from tokequiv.audit.case_runner import CaseRunner, case_files
from tokequiv.audit.conclusion import conclude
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
        except KeyboardInterrupt:
            self._end_early(self._broken_off())
        if not self.audit.comparisons:
            self._end_early(conclude(self.audit))

    def _end_early(self, report: Report) -> NoReturn:
        pytest.exit(plain("\n".join(report.errors)), EXIT_STATUS["incomplete"])

    def _broken_off(self) -> Report:
        self.audit.close(gently=False)
        return conclude(self.audit, interrupted=True)

    def pytest_report_header(self) -> str:
        return header(self.audit)

    def pytest_sessionfinish(self, session: pytest.Session, exitstatus: int) -> None:
        if session.config.option.collectonly or not self.audit.comparisons:
            return
        interrupted = exitstatus == pytest.ExitCode.INTERRUPTED
        try:
            self._report = self._broken_off() if interrupted else conclude(self.audit)
        except KeyboardInterrupt:
            self._report = self._broken_off()
        self.audit.close(gently=True)
        session.exitstatus = EXIT_STATUS[self._report.verdict] or exitstatus

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        if self._report:
            terminalreporter.section("tokequiv")
            terminalreporter.write_line(render_summary(self._report))
