"""An audit ends as it would have, although the reader of its output has gone, as after `| head`."""

import json
import os
import subprocess

import pytest

from auditing import command, demo_copy, lose_bos

pytestmark = [
    pytest.mark.plumbing,
    pytest.mark.skipif(os.name != "posix", reason="other systems report a closed pipe differently"),
]


def unread(line, *, with_errors, cwd):
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer) as pipe:
        errors = pipe if with_errors else subprocess.PIPE
        return subprocess.run(line, stdout=pipe, stderr=errors, cwd=cwd, text=True, timeout=600)


@pytest.mark.parametrize(
    ("fault", "with_errors", "status", "verdict"), [(None, True, 0, "agree"), (lose_bos, False, 1, "differ")]
)
def test_the_report_and_the_status_are_the_verdicts(tmp_path, fault, with_errors, status, verdict):
    copy = demo_copy(tmp_path / "copy", fault)
    line = command("check", "hf:demo", f"hf:{copy}", "--report-dir=out", cases="same_model or edge")
    done = unread(line, with_errors=with_errors, cwd=tmp_path)
    assert done.returncode == status
    assert json.loads((tmp_path / "out" / "report.json").read_bytes())["verdict"] == verdict
    assert "Error" not in (done.stderr or "")


def test_an_error_that_nobody_reads_keeps_its_status(tmp_path):
    assert unread(command("check", "./missing.json"), with_errors=True, cwd=tmp_path).returncode == 2
