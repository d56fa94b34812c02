"""Runs the tests in `cases` as an audit, under the user's pytest or under `tokequiv check`."""

from collections.abc import Generator
from inspect import signature
from pathlib import Path
from typing import Any

import pytest

from tokequiv.adapters.memory import out_of_memory
from tokequiv.audit.checker import Checker
from tokequiv.audit.comparison import Comparison
from tokequiv.audit.session import Audit
from tokequiv.audit.write_up import finding_id
from tokequiv.explain.entries import can_be_accepted
from tokequiv.formats.files import packaged
from tokequiv.report.escape import plain

_CANDIDATE = "tokequiv_candidate"


def _is_case_file(path: Path) -> bool:
    return path.resolve().parent == packaged("cases").resolve()


def check_name(item: pytest.Item) -> str | None:
    if isinstance(item, pytest.Function) and _is_case_file(item.path):
        return item.originalname.removeprefix("test_")
    return None


class CaseRunner:
    """A case's body runs once, for all candidates side by side; each one's test then gives its result."""

    def __init__(self, audit: Audit) -> None:
        self.audit = audit

    @pytest.hookimpl(tryfirst=True)
    def pytest_pycollect_makeitem(self, collector: pytest.Collector, name: str, obj: Any) -> list[Any] | None:
        """Finds the cases, and nothing else in their files, whatever `python_functions` says."""
        if _is_case_file(collector.path):
            if not name.startswith("test_"):
                return []
            obj.__test__ = True
        return None

    @pytest.hookimpl(tryfirst=True)
    def pytest_generate_tests(self, metafunc: pytest.Metafunc) -> None:
        """`check` and `plan` are no fixtures, since a project may have its own of those names."""
        if name := check_name(metafunc.definition):
            self.audit.checks.setdefault(name, False)
            others = [
                each for each in signature(metafunc.function).parameters if each not in ("check", "plan")
            ]
            metafunc.fixturenames[:] = [_CANDIDATE, *others]  # without the project's autouse fixtures, too
            metafunc.parametrize(_CANDIDATE, [side.id for side in self.audit.sides[1:]])

    def pytest_collection_modifyitems(self, config: pytest.Config, items: list[pytest.Item]) -> None:
        if only := self.audit.options.only:
            left_out = [each for each in items if check_name(each) not in (None, *only)]
            config.hook.pytest_deselected(items=left_out)
            items[:] = [each for each in items if each not in left_out]

    @pytest.hookimpl(tryfirst=True)
    def pytest_pyfunc_call(self, pyfuncitem: pytest.Function) -> bool | None:
        name = check_name(pyfuncitem)
        if name is None:
            return None

        def case(checker: Checker) -> None:
            given = {**pyfuncitem.funcargs, "check": checker, "plan": self.audit.plan}
            pyfuncitem.obj(**{each: given[each] for each in signature(pyfuncitem.obj).parameters})

        self.audit.run(name, case)
        candidate = str(pyfuncitem.callspec.params[_CANDIDATE])
        if candidate in self.audit.unloaded:
            pytest.skip("not checked: it did not load")
        self._judge(name, self.audit.comparisons[candidate])
        return True

    def _judge(self, name: str, comparison: Comparison) -> None:
        options, ledger, side = self.audit.options, comparison.ledger, comparison.pair.candidate
        met = [cause for cause in comparison.causes_met(name) if cause.rule != "lossy"]
        lines = {cause: plain(f"{cause.sentence} [{finding_id(side, cause)}]") for cause in met}
        failing = [cause for cause in met if cause.status == "new" or (cause.rule and options.strict)]
        chosen = not options.finding or all(finding_id(side, each) in options.finding for each in failing)
        to_accept = (
            options.update_accepted and chosen and all(not c.rule and can_be_accepted(c) for c in failing)
        )
        if ledger.fails(name, strict=options.strict) and not to_accept:
            pytest.fail("\n".join(lines[cause] for cause in failing), pytrace=False)
        if ledger.status(name) == "differ":
            pytest.xfail("accepted: " + "; ".join(lines[cause] for cause in met if not cause.rule))
        if ledger.status(name) == "not-checked":
            pytest.skip(plain("not checked: " + ("; ".join(ledger.reasons(name)) or "does not apply")))

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        """A fault of the harness itself must never pass for agreement."""
        report = yield
        if check_name(item) and call.excinfo and isinstance(call.excinfo.value, Exception):
            trace = call.excinfo.getrepr(style="native")
            fault = f"tokequiv itself failed in {check_name(item)}; please report it:\n{trace}"
            self.audit.errors.append(
                str(out_of_memory()) if call.excinfo.errisinstance(MemoryError) else fault
            )
            self.audit.checks[check_name(item) or ""] = True
        return report

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.failed:
            self.audit.errors.append(f"Collecting the tests failed:\n{report.longreprtext}")
