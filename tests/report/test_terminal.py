"""What real runs show in a log and on a terminal. TOKEQUIV_SNAPSHOTS=write renews the snapshots."""

import contextlib
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import real
from auditing import ROOT, command, demo_copy, lose_bos, run

pty, termios = pytest.importorskip("pty"), pytest.importorskip("termios")
pytestmark = pytest.mark.plumbing

SNAPSHOTS = Path(__file__).parent / "snapshots"
FEW = "--only=same_model,same_stages,proof,ordinary_texts,stop_tokens"
RUNS = {
    "green": (0, ["hf:demo", "gguf:demo", "spm:demo", FEW]),
    "red": (1, ["hf:demo", "port", FEW, "--report-dir=out"]),
    "incomplete": (2, ["hf:demo", "gguf:demo", "cmd:./absent", FEW]),
}
VARYING = {
    r"\d+\.\d+\.\d+": "X.Y.Z",
    r"\(\d+\.\d s\)": "(T s)",
    r"\d\d:\d\d": "MM:SS",
    r"[\d,]+ inputs": "N inputs",
    r"--folder \S+": "--folder HERE",
}


def on_a_terminal(line, folder):
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (40, 120))
    output = b""
    with subprocess.Popen(line, cwd=folder, stdin=theirs, stdout=theirs, stderr=theirs) as process:
        os.close(theirs)
        with contextlib.suppress(OSError):  # how Linux says that the other end is closed
            while chunk := os.read(ours, 1 << 16):
                output += chunk
    os.close(ours)
    frames = re.split("\r\n|\r(?: +\r)?", output.decode())
    shown = (each.rstrip() for each in frames if " 0 of " not in each or "same_model" in each)
    return process.returncode, "\n".join(shown)


def in_a_log(line, folder):
    done = subprocess.run(
        line, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, encoding="utf-8"
    )
    return done.returncode, done.stdout


@pytest.mark.parametrize("watch", [in_a_log, on_a_terminal])
@pytest.mark.parametrize("name", RUNS)
def test_a_run_reads_as_its_snapshot(name, watch, tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONUTF8", "1")
    demo_copy(tmp_path / "port", lose_bos)
    status, shown = watch(command("check", *RUNS[name][1], "--profile=quick"), tmp_path)
    for pattern, stand_in in VARYING.items():
        shown = re.sub(pattern, stand_in, shown)
    snapshot = SNAPSHOTS / f"{name}.{watch.__name__}.txt"
    if os.environ.get("TOKEQUIV_SNAPSHOTS") == "write":
        snapshot.write_text(shown, "utf-8")
    assert (status, shown) == (RUNS[name][0], snapshot.read_text("utf-8"))


def test_pytest_tells_a_finding_once_and_ends_with_the_verdict(tmp_path):
    demo_copy(tmp_path / "port", lose_bos)
    line = [sys.executable, "-m", "pytest", "--model=hf:demo", "--against=port", f"--tokequiv-{FEW[2:]}"]
    status, shown = in_a_log(line, tmp_path)
    cause = re.search(r"(?m)^NEW .*\n  (.*)", shown)[1]
    assert (status, shown.count(cause)) == (1, 1)
    assert shown.splitlines()[-1].startswith("DIFFER. 1 new finding")


@pytest.mark.slow
def test_the_readmes_demo_fits_a_screen(tmp_path):
    real.need_program("node")
    line = [
        ROOT / "scripts" / "audit",
        "demo",
        "--tokequiv-profile=quick",
        f"--tokequiv-report-dir={tmp_path}",
    ]
    result = run(line, cwd=ROOT)
    assert result.returncode == 0 and len(result.stdout.splitlines()) <= 38, result.stdout
    assert result.stdout.splitlines()[-1].startswith("AGREE. No new difference")
