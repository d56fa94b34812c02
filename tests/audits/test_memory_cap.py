"""Running out of address space ends a run with status 2, and is never a finding."""

import sys

import pytest

from auditing import command, program, run

pytestmark = [
    pytest.mark.plumbing,
    pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces `ulimit -v`"),
]


@pytest.mark.parametrize(
    ("mebibytes", "encode"),
    [(100, ""), (300, ""), (2000, "bytes(1 << 32)")],
    ids=["before the imports", "in the audit", "in an engine"],
)
def test_the_cap_is_named_and_nothing_is_blamed(tmp_path, mebibytes, encode):
    line = command("check", "hf:demo", program(tmp_path, encode=encode))
    done = run(["sh", "-c", f'ulimit -v {mebibytes << 10} && exec "$@"', "sh", *line])
    output = done.stdout + done.stderr
    assert done.returncode == 2, output
    assert f"not enough memory under the limit of {mebibytes} MiB" in output
    assert "Traceback" not in output and "NEW" not in output
