"""Spreading jobs over pytest-xdist's workers. Jobs and answers travel through its channels, never a disk."""

import contextlib
import json
import os
from collections.abc import Callable, Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import Any
from unittest import mock

import pytest

from tokequiv.errors import TokequivError
from tokequiv.requirements import check_library
from tokequiv.survey.job import Answer, Job

_ISOLATED = (f"--config-file={os.devnull}", "--noconftest", "--disable-plugin-autoload", "--assert=plain")
_UNUSED_PLUGINS = ("terminal", "cacheprovider", "capture", "logging", "faulthandler", "warnings", "tmpdir")
_WAY_OUT = "Check --tx, and that each worker's Python has the same `tokequiv[survey]` as this one."


def require_xdist() -> None:
    if find_spec("xdist") is None:
        raise TokequivError("-n and --tx need pytest-xdist. Run `pip install 'tokequiv[survey]'`.")
    check_library("pytest-xdist")


def distribute(
    jobs: Sequence[Job], folder: Path, gateways: Sequence[str], done: Callable[[int, Answer | str], None]
) -> None:
    """`done` gets each job's index, with its answer or why there is none. Raises TokequivError."""
    controller = _Controller(jobs, folder, done)
    arguments = [*_ISOLATED, *(f"-pno:{name}" for name in _UNUSED_PLUGINS)]
    arguments += ["-pxdist.plugin", "-ptokequiv.survey.gateway_worker", "--dist=load", "--maxschedchunk=1"]
    arguments += [f"--max-worker-restart={2 * len(gateways)}", *(f"--tx={each}" for each in gateways)]
    with mock.patch.dict(os.environ, PYTEST_ADDOPTS="", PYTEST_PLUGINS=""):
        status = pytest.main(arguments, plugins=[controller])
    if controller.failure:
        raise controller.failure
    if status == pytest.ExitCode.INTERRUPTED:
        raise KeyboardInterrupt
    if controller.waiting:
        said = (controller.last_error.strip().splitlines() or [repr(status)])[-1]
        raise TokequivError(f"The workers ({', '.join(gateways)}) failed: {said}. {_WAY_OUT}")


class _Controller:
    def __init__(self, jobs: Sequence[Job], folder: Path, done: Callable[[int, Answer | str], None]) -> None:
        self._jobs = [job.to_json() for job in jobs]
        self._folder = folder
        self._done = done
        self._lifelines: list[Any] = []
        self.waiting = set(range(len(jobs)))
        self.last_error = ""
        self.failure: TokequivError | None = None

    def pytest_xdist_setupnodes(self, config: Any) -> None:
        """xdist would copy this machine's pytest into each remote folder, over the one that is installed."""
        config.pluginmanager.getplugin("dsession").nodemanager.roots = []

    def pytest_configure_node(self, node: Any) -> None:
        self._lifelines.append(node.gateway.newchannel())
        chosen = node.gateway.spec.chdir not in (None, "pyexecnetcache")
        node.workerinput["tokequiv"] = {
            "jobs": self._jobs,
            "folder": "." if chosen else str(self._folder.absolute()),
            "lifeline": self._lifelines[-1],
        }

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        index = int(report.nodeid.rpartition("::")[2])
        if index not in self.waiting or (report.when == "setup" and report.passed):
            return
        self.waiting.remove(index)
        answer = dict(report.user_properties).get("answer")
        self._done(index, Answer(**json.loads(str(answer))) if answer else f"{report.longrepr}. {_WAY_OUT}")

    def pytest_testnodedown(self, error: object) -> None:
        if error:
            self.last_error = str(error)

    def pytest_internalerror(self, excinfo: pytest.ExceptionInfo[BaseException]) -> bool:
        if isinstance(excinfo.value, TokequivError):
            self.failure = excinfo.value
        self.last_error = self.last_error or excinfo.exconly()
        return True  # no traceback

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionfinish(self) -> None:
        for lifeline in self._lifelines:
            with contextlib.suppress(OSError):
                lifeline.close()
