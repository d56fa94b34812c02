"""A crash is a finding, and no process outlives the run."""

import json
import os
import signal
import subprocess
import sys
import time

import psutil
import pytest

import auditing
from auditing import audit, new_findings, program
from tokequiv.adapters import runner
from tokequiv.adapters.base import EngineSettings
from tokequiv.adapters.sources import resolve
from tokequiv.errors import TokequivError
from tokequiv.ops.encode import Encode

pytestmark = [
    pytest.mark.plumbing,
    pytest.mark.skipif(os.name != "posix", reason="these tests send POSIX signals"),
]
NO_CORE = "import resource; resource.setrlimit(resource.RLIMIT_CORE, (0, 0))"


def only_finding(report):
    assert (report.verdict, report.errors) == ("differ", ())
    (finding,) = new_findings(report)
    return finding


def encode_with(spec, texts, timeout):
    engine = runner.Runner(resolve(spec), EngineSettings(), timeout)
    try:
        return engine.submit(engine.ask, Encode(), texts).result()
    finally:
        engine.close()


def test_an_abort_does_not_hide_a_second_fault(tmp_path):
    faults = """
        if "{" in text: os.abort()
        text = text.replace("7", "1")
    """
    report = audit("hf:demo", program(tmp_path, encode=faults, start=NO_CORE), cases="code_and_chat")
    found = {finding.kind: finding for finding in new_findings(report)}
    assert [len(new_findings(report)), report.verdict] == [2, "differ"]
    assert found["crash"].witness == {"text": "{"}
    assert "SIGABRT" in found["crash"].error
    assert found["mismatch"].witness == {"text": "7"}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("ending", "said"),
    [("os.kill(os.getpid(), signal.SIGSEGV)", "SIGSEGV"), ("raise KeyError('no brace')", "no brace")],
)
def test_an_ending_is_traced_to_its_input(tmp_path, ending, said):
    port = program(tmp_path, encode=f"if '{{' in text: {ending}", start=NO_CORE)
    finding = only_finding(audit("hf:demo", port, cases="code_and_chat"))
    assert (finding.op, finding.kind, finding.witness) == ("encode", "crash", {"text": "{"})
    assert said in finding.error


def python_port(tmp_path, monkeypatch, statement):
    (tmp_path / "a_port.py").write_text(
        f"import ctypes, tokequiv\n{NO_CORE}\n"
        "class Port:\n"
        "    inner = tokequiv.load('hf:demo')\n"
        "    def decode(self, ids, **options): return self.inner.decode(ids, **options)\n"
        "    def encode(self, texts, **options):\n"
        f"        if any('{{' in text for text in texts): {statement}\n"
        "        return self.inner.encode(texts, **options)\n"
    )
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    return "py:a_port:Port"


@pytest.mark.parametrize(
    ("statement", "kind", "said"),
    [
        ("raise KeyError('no brace')", "error", "KeyError: 'no brace'"),
        ("raise SystemExit('no brace')", "error", "no brace"),
        pytest.param("ctypes.string_at(0)", "crash", "SIGSEGV", marks=pytest.mark.slow),
    ],
)
def test_a_fault_inside_the_worker_is_traced_too(tmp_path, monkeypatch, statement, kind, said):
    port = python_port(tmp_path, monkeypatch, statement)
    finding = only_finding(audit("hf:demo", port, cases="code_and_chat"))
    assert (finding.kind, finding.witness) == (kind, {"text": "{"})
    assert said in finding.error


@pytest.mark.parametrize("engine", ["cmd", "py"])
def test_a_crash_is_no_hang_although_a_child_holds_the_pipe(tmp_path, monkeypatch, engine):
    dies = "import os, time; os.fork() or time.sleep(120); os._exit(3)"
    spec = program(tmp_path, encode=dies) if engine == "cmd" else python_port(tmp_path, monkeypatch, dies)
    assert [answer.kind for answer in encode_with(spec, ["{"], timeout=30)] == ["crash"]


@pytest.mark.slow
def test_a_hang_is_a_finding_and_the_audit_goes_on(tmp_path):
    port = program(tmp_path, encode="if '{' in text: time.sleep(600)")
    report = audit("hf:demo", port, cases="code_and_chat or decoding_every_id", timeout=1.5)
    finding = only_finding(report)
    assert (finding.kind, finding.witness) == ("hang", {"text": "{"})
    assert {check.name: check.status for check in report.checks}["decoding_every_id"] == "agree"


@pytest.mark.slow
def test_a_slow_batch_is_no_hang(tmp_path):
    port = program(tmp_path, encode="time.sleep(0.1)")
    assert encode_with(port, [""] * 16, timeout=1.5) == [[]] * 16


@pytest.mark.slow
def test_a_crash_in_decode_has_ids_for_a_witness(tmp_path):
    port = program(tmp_path, decode="if 700 in ids: os._exit(3)")
    finding = only_finding(audit("hf:demo", port, cases="same_model or every_id or shuffled"))
    assert (finding.op, finding.kind, finding.witness) == ("decode", "crash", {"ids": [700]})


@pytest.mark.slow
def test_a_program_that_dies_on_everything_is_one_finding(tmp_path):
    report = audit("hf:demo", program(tmp_path, encode="os._exit(3)", decode="os._exit(3)"), "hf:demo")
    assert report.verdict == "differ"
    assert sorted(finding.op for finding in new_findings(report)) in (["encode"], ["decode", "encode"])
    statuses = {(check.candidate, check.name): check.status for check in report.checks}
    assert statuses["cmd", "hazards"] != "agree"
    assert statuses["hf-2", "hazards"] == "agree"


def test_noise_stops_that_program_only(tmp_path):
    noisy = "if '{' in text: print('a warning', file=sys.stderr); print('debug: brace')"
    report = audit("hf:demo", program(tmp_path, encode=noisy), "hf:demo", cases="code_and_chat")
    assert (report.verdict, new_findings(report)) == ("incomplete", [])
    (message,) = report.errors
    assert "debug: brace" in message
    assert "a warning" in message
    assert [check.candidate for check in report.checks if check.status == "agree"] == ["hf-2"]


@pytest.mark.slow
@pytest.mark.parametrize("works", [True, False])
def test_a_slow_load_is_waited_for_and_silence_is_not(tmp_path, monkeypatch, works):
    monkeypatch.setattr(runner, "_MOST_TO_IDLE", 1.5)
    waiting = "end = time.time() + 3\nwhile time.time() < end: pass" if works else "time.sleep(40)"
    engine = runner.Runner(resolve(program(tmp_path, start=waiting)), EngineSettings(), timeout=1.5)
    error = engine.started.exception()
    engine.close()
    assert error is None if works else isinstance(error, TokequivError) and "said nothing" in str(error)


# One child stays in the program's process group, and one leaves it as `timeout` does.
CHILDREN = """
    quiet = dict(stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL)
    for group in (None, 0):
        subprocess.Popen(["sleep", "120"], process_group=group, **quiet)
"""
WAITS = """
    open("encoding", "w").close()
    while not os.path.exists("go-on"): time.sleep(0.02)
"""


def soon(condition):
    deadline = time.monotonic() + 60
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.02)
    return condition()


def alive(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def end_in_the_middle(line, folder, ending):
    """The status and output of a run that is signalled, or let go on, while its program works."""
    with subprocess.Popen(
        line,
        cwd=folder,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a background job ignores it
    ) as run:
        family = []
        try:
            assert soon(lambda: (folder / "encoding").exists() or run.poll() is not None)
            family = psutil.Process(run.pid).children(recursive=True)
            assert sum(member.cmdline() == ["sleep", "120"] for member in family) == 2
            run.send_signal(ending) if ending else (folder / "go-on").touch()
            output = run.communicate(timeout=60)[0]
            assert soon(lambda: not any(map(alive, family)))
        finally:
            for process in (run, *filter(alive, family)):
                process.kill()
    assert "Traceback" not in output
    return run.returncode, output


def assert_reported_as_interrupted(folder):
    report = json.loads((folder / "out" / "report.json").read_bytes())
    assert (report["verdict"], report["findings"]) == ("incomplete", [])
    assert {check["status"] for check in report["checks"]} <= {"not-checked"}


@pytest.mark.parametrize(("ending", "status"), [(None, 0), ("SIGINT", 2), ("SIGTERM", 2), ("SIGKILL", -9)])
def test_no_process_outlives_the_command(tmp_path, ending, status):
    port = program(tmp_path, start=CHILDREN, encode=WAITS)
    line = auditing.command("check", "hf:demo", port, "--report-dir=out", cases="same_model")
    ended, output = end_in_the_middle(line, tmp_path, ending and signal.Signals[ending])
    assert ended == status, output
    if status == 2:
        assert "Interrupted" in output
        assert_reported_as_interrupted(tmp_path)


@pytest.mark.slow
@pytest.mark.parametrize("moment", ["loading", "encoding"])
def test_ctrl_c_under_pytest_leaves_a_report_and_no_process(tmp_path, moment):
    port = program(tmp_path, start=CHILDREN + WAITS * (moment == "loading"), encode=WAITS)
    line = [
        sys.executable,
        "-m",
        "pytest",
        "--model=hf:demo",
        f"--against={port}",
        "--tokequiv-report-dir=out",
    ]
    assert end_in_the_middle(line, tmp_path, signal.SIGINT)[0] == 2
    assert_reported_as_interrupted(tmp_path)


@pytest.mark.slow
def test_an_accepted_stack_overflow_holds_when_its_limit_moves(tmp_path, monkeypatch):
    def port(limit):
        overflow = f"if any('a' * {limit} in text for text in texts): raise RecursionError('recursion depth')"
        (tmp_path / f"port_{limit}.py").write_text(
            "import tokequiv\n"
            "class Port:\n"
            "    name, inner = 'port', tokequiv.load('hf:demo')\n"
            "    def encode(self, texts, **options):\n"
            f"        {overflow}\n"
            "        return self.inner.encode(texts, **options)\n"
        )
        return f"py:port_{limit}:Port"

    monkeypatch.chdir(tmp_path)
    options = {"cases": "same_model or test_long_texts", "accept": tmp_path / "accepted.toml"}
    assert audit("hf:demo", port(2000), update_accepted=True, **options).verdict == "agree"
    for moved in (1990, 2010):
        report = audit("hf:demo", port(moved), profile="default", **options)
        assert (report.verdict, report.stale) == ("agree", ())
    assert audit("hf:demo", port(900), profile="default", **options).verdict == "differ"
