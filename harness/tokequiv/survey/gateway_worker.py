"""The pytest plugin inside an xdist worker: each job is an item, and its answer a property of its report."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

import pytest

from tokequiv.survey.auditor import Auditor, anchor_environment
from tokequiv.survey.job import Job


class _JobItem(pytest.Item):
    def __init__(self, *, job: str, auditor: Auditor, **node: Any) -> None:
        super().__init__(**node)
        self._job = job
        self._auditor = auditor

    def runtest(self) -> None:
        answer = self._auditor.answer(Job.from_json(self._job))
        self.user_properties.append(("answer", json.dumps(asdict(answer))))

    def repr_failure(self, excinfo: pytest.ExceptionInfo[BaseException], style: object = None) -> str:
        return excinfo.exconly()


class _Worker:
    def __init__(self, given: dict[str, Any]) -> None:
        anchor_environment()
        folder = Path(given["folder"])
        self._jobs = given["jobs"]
        self._auditor = Auditor(folder if folder.is_dir() else Path())  # Hub models need no checkout
        self._lifeline = given["lifeline"]
        self._lifeline.setcallback(lambda _: self._auditor.stop(), endmarker=None)

    @pytest.hookimpl(tryfirst=True)
    def pytest_make_collect_report(self, collector: pytest.Collector) -> pytest.CollectReport:
        items: list[pytest.Item | pytest.Collector] = [
            _JobItem.from_parent(collector, name=str(index), job=job, auditor=self._auditor)
            for index, job in enumerate(self._jobs)
        ]
        return pytest.CollectReport(collector.nodeid, "passed", None, items)

    def pytest_runtest_teardown(self, item: pytest.Item) -> None:
        item.user_properties.clear()  # it is sent, and a thousand reports would add up


def pytest_configure(config: pytest.Config) -> None:
    if given := getattr(config, "workerinput", {}).get("tokequiv"):
        config.pluginmanager.register(_Worker(given))
