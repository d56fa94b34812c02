"""Further processes take a slow engine's long inputs, and no answer of theirs is lost."""

from itertools import count
from types import SimpleNamespace
from unittest import mock

import pytest

from auditing import DEMO, audit, new_findings, program
from tokequiv.audit import long_inputs
from tokequiv.inputs import seams

pytestmark = [pytest.mark.plumbing, pytest.mark.slow]

WANTS = 'wants = ["several-processes"]'
# The engine's own process waits in the second run until a helper has been sent the last one.
NOTING = """
if len(text) == 4097:
    with open({log!r}, "a") as log:
        print(os.getpid(), text[0], file=log)
for _ in range(1000 * (text == "b" * 1025) * bool(wants)):
    if "z" in open({log!r}).read():
        break
    time.sleep(0.02)
"""


def audited(folder, *, start=WANTS, fault="", cases="growing_runs"):
    """The report, and for each run the process that was first sent its longest text."""
    log = folder / "log"
    port = program(folder, start=start, encode=NOTING.format(log=str(log)) + fault)
    ticks = count(0, 100)
    with (
        mock.patch.object(seams, "runs", lambda _: [(unit, 4096) for unit in "abz"]),
        mock.patch.object(long_inputs.psutil, "cpu_times", lambda: SimpleNamespace(idle=next(ticks))),
        mock.patch.object(long_inputs, "_outweighs_loading", return_value=True),
    ):
        report = audit(DEMO / "tokenizer.json", port, cases=cases)
    return report, {run: process for process, run in map(str.split, log.read_text().splitlines()[::-1])}


def test_a_port_that_wants_it_gets_a_helper_and_the_same_report(tmp_path):
    helped, processes = audited(tmp_path / "helped")
    assert processes["a"] == processes["b"] != processes["z"]
    alone, processes = audited(tmp_path / "alone", start="")
    assert len(set(processes.values())) == 1
    assert (helped.verdict, helped.checks, helped.coverage) == ("agree", alone.checks, alone.coverage)


def test_no_helper_starts_on_a_busy_machine(tmp_path):
    with mock.patch.object(long_inputs, "Helpers") as helpers:
        port = program(tmp_path, start=WANTS)
        with (
            mock.patch.object(long_inputs.psutil, "cpu_times", lambda: SimpleNamespace(idle=0)),
            mock.patch.object(long_inputs, "_outweighs_loading", return_value=True),
        ):
            assert audit(DEMO / "tokenizer.json", port, cases="growing_runs").verdict == "agree"
    assert not helpers.called


@pytest.mark.parametrize(("fault", "kind"), [("text = text[:4000]", "mismatch"), ("os._exit(9)", "crash")])
def test_what_a_helper_gets_wrong_is_found(tmp_path, fault, kind):
    report, processes = audited(tmp_path, fault=f'if text.count("z") > 4000: {fault}')
    assert processes["z"] != processes["a"]
    assert [each.kind for each in new_findings(report)] == [kind]


def test_a_death_that_only_a_helper_has_is_no_finding(tmp_path):
    fault = 'seen.add(text[:1000])\nif text.count("z") > 4000 and "a" * 1000 not in seen: os._exit(9)'
    report, processes = audited(tmp_path, start=WANTS + "; seen = set()", fault=fault)
    assert processes["z"] != processes["a"] and report.verdict == "agree"


def test_what_a_long_text_leaves_behind_in_a_helper_is_found(tmp_path):
    fault = 'seen.add(text.count("z") > 4000)\nif True in seen and len(text) < 200: text = text.lower()'
    cases = "growing_runs or after_all_else"
    report, processes = audited(tmp_path, start=WANTS + "; seen = set()", fault=fault, cases=cases)
    assert processes["z"] != processes["a"] and report.verdict == "differ"
