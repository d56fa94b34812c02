"""In an audit that is large already, the engines take turns on the longest inputs."""

from unittest import mock

import pytest

from auditing import DEMO, audit, new_findings, program
from tokequiv.audit import long_inputs
from tokequiv.inputs import seams

pytestmark = [pytest.mark.plumbing, pytest.mark.slow]

NOTING = """
if len(text) == 4097:
    for event in ("begins", "ends"):
        with open({log!r}, "a") as log:
            print({side!r}, event, file=log)
        time.sleep(0.1)
"""


def audited(*sources):
    with (
        mock.patch.object(seams, "runs", lambda _: [("a", 4096)]),
        mock.patch.object(long_inputs, "_CROWDED_BYTES", 0),
    ):
        return audit(*sources, cases="growing_runs")


def test_the_reference_is_done_before_the_candidate_begins(tmp_path):
    log = tmp_path / "log"
    ports = [
        program(tmp_path / side, encode=NOTING.format(log=str(log), side=side))
        for side in ("reference", "candidate")
    ]
    assert audited(*ports).verdict == "agree"
    assert log.read_text().splitlines()[:3] == ["reference begins", "reference ends", "candidate begins"]


@pytest.mark.parametrize(("fault", "kind"), [("text = text[:4000]", "mismatch"), ("os._exit(9)", "crash")])
def test_a_fault_on_the_longest_input_is_still_found(tmp_path, fault, kind):
    report = audited(DEMO / "tokenizer.json", program(tmp_path, encode=f"if len(text) > 4000: {fault}"))
    assert [each.kind for each in new_findings(report)] == [kind]
