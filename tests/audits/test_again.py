"""The loop after a finding: `--again` and `--only`."""

import json
import shlex
from dataclasses import replace

import pytest

import real
from auditing import audit, cli_here, demo_copy, lose_bos, new_findings, program
from stored_faults import PLANTED, STORED
from tokequiv.audit.case_files import check_names
from tokequiv.report.write import write_reports

pytestmark = pytest.mark.plumbing
SEVEN, TAB = "text = text.replace('7', '1')", "text = text.replace('\\t', ' ')"


def fates(result):
    return sorted(line.split()[0] for line in result.stdout.splitlines() if "reported as:" in line)


def next_command(result):
    return shlex.split(result.stdout.splitlines()[-1].partition(": tokequiv ")[2])


@pytest.fixture(scope="module")
def two_faults(tmp_path_factory):
    port = program(tmp_path_factory.mktemp("port"), encode=f"{SEVEN}\n{TAB}")
    report = audit("hf:demo", port, cases="code_and_chat")
    assert len(new_findings(report)) == 2
    return report


@pytest.fixture
def stored(two_faults, tmp_path):
    write_reports(two_faults, tmp_path / "report")
    return tmp_path / "report"


@pytest.mark.parametrize(
    ("faults", "status", "expected"),
    [
        (f"{SEVEN}\n{TAB}", 1, ["STILL", "STILL"]),
        (SEVEN, 1, ["FIXED", "STILL"]),
        ("os._exit(3) if '7' in text and len(text) < 9 else 0", 1, ["FIXED", "STILL"]),
        ("", 0, ["FIXED", "FIXED"]),
    ],
)
def test_it_says_which_are_fixed(stored, tmp_path, capfd, faults, status, expected):
    before = (stored / "report.json").read_bytes()
    port = program(tmp_path, encode=faults)
    result = cli_here(capfd, "check", "--again", stored, port, "--report-dir", stored)
    assert (result.returncode, fates(result)) == (status, expected)
    assert "no full audit" in result.stdout.splitlines()[-1]
    assert ("--again" in next_command(result)) == bool(status) and port in next_command(result)
    assert (stored / "report.json").read_bytes() == before


def test_the_command_on_the_last_line_replays_files_from_any_folder(tmp_path, capfd, monkeypatch):
    monkeypatch.chdir(tmp_path)
    demo_copy(tmp_path / "port", lose_bos)
    first = cli_here(capfd, "check", "hf:demo", "port", "--only", "same_model", "--report-dir", "out")
    assert (first.returncode, next_command(first)) == (1, ["check", "--again", "out"])
    assert cli_here(capfd, *next_command(first)).returncode == 1
    monkeypatch.chdir(tmp_path / "out")
    assert cli_here(capfd, "check", "--again", "report.json").returncode == 1
    demo_copy(tmp_path / "port")
    assert cli_here(capfd, "check", "--again", ".").returncode == 0


@pytest.mark.slow
def test_a_finding_follows_its_candidate_however_the_sources_are_given(tmp_path, capfd):
    good, bad, other = (
        demo_copy(tmp_path / name, edit) for name, edit in (("a", None), ("b", lose_bos), ("c", lose_bos))
    )
    audit("hf:demo", good, bad, cases="same_model", report_dir=tmp_path)
    for sources in ([], [bad], [other], ["hf:demo", bad, good], ["hf:demo", good, other]):
        assert cli_here(capfd, "check", "--again", tmp_path, *sources).returncode == 1, sources
    for sources in (["hf:demo", good], ["demo"]):
        assert cli_here(capfd, "check", "--again", tmp_path, *sources).returncode == 2, sources


def test_what_else_failed_the_audit_is_told_and_kept_for_the_next(tmp_path, capfd):
    port = demo_copy(tmp_path / "port", lose_bos)
    audit("hf:demo", port, "cmd:./absent", cases="same_model", report_dir=tmp_path)
    demo_copy(tmp_path / "port")
    result = cli_here(capfd, "check", "--again", tmp_path)
    assert result.returncode == 0 and "./absent cannot be started" in result.stdout
    assert next_command(result) == ["check", "hf:demo", f"hf:{port}", "SOURCE", "--profile", "quick"]


@pytest.mark.slow
def test_a_finding_that_was_accepted_since_passes(tmp_path, capfd):
    sources, accept = ("hf:demo", demo_copy(tmp_path, lose_bos)), tmp_path / "accepted.toml"
    audit(*sources, cases="same_model", report_dir=tmp_path / "out")
    audit(*sources, cases="same_model", accept=accept, update_accepted=True)
    result = cli_here(capfd, "check", "--again", tmp_path / "out", "--accept", accept)
    assert (result.returncode, fates(result)) == (0, ["ACCEPTED"])


@pytest.mark.slow
def test_a_witness_that_can_no_longer_be_asked_is_not_fixed(tmp_path, capfd):
    port = program(tmp_path, decode="ids = ids[1:]")
    audit("hf:demo", port, cases="same_model or decoding_real", report_dir=tmp_path / "out")
    code = (tmp_path / "port.py").read_text()
    (tmp_path / "port.py").write_text(code.replace('== "decode"', '== "gone"'))
    result = cli_here(capfd, "check", "--again", tmp_path / "out", port)
    assert (result.returncode, set(fates(result))) == (2, {"NOT"})


@pytest.mark.slow
def test_a_fault_of_state_is_replayed_with_its_history(tmp_path, capfd):
    cached = "return cache.setdefault(text, tokenizer.encode(text, add_special, parse_special))"
    port = program(tmp_path, start="cache = {}", encode=cached)
    report = audit("hf:demo", port, cases="same_model", report_dir=tmp_path / "out")
    assert ["history" in each.witness for each in new_findings(report)] == [True]
    assert cli_here(capfd, "check", "--again", tmp_path / "out", port).returncode == 1
    assert cli_here(capfd, "check", "--again", tmp_path / "out", program(tmp_path)).returncode == 0


@pytest.mark.slow
@pytest.mark.parametrize("name", ["chats", "serving", "loader", "recorded"])
def test_findings_of_every_operation_still_differ(name, tmp_path, capfd):
    sources = PLANTED[name].sources(tmp_path)
    report = audit(*sources, cases=f"same_model or {PLANTED[name].cases}", report_dir=tmp_path / "out")
    result = cli_here(capfd, "check", "--again", tmp_path / "out", *sources)
    assert (result.returncode, fates(result)) == (1, ["STILL"] * len(new_findings(report)))


@pytest.mark.slow
def test_t5_still_differs_from_sentencepiece(tmp_path, capfd):
    report = audit(f"hf:{real.model('t5')}", f"spm:{real.model('t5')}", cases="hazards", report_dir=tmp_path)
    result = cli_here(capfd, "check", "--again", tmp_path)
    assert (result.returncode, fates(result)) == (1, ["STILL"] * len(new_findings(report)))


def test_a_report_of_the_first_release_is_replayed(capfd):
    result = cli_here(capfd, "check", "--again", STORED, "hf:demo", "gguf:demo")
    assert result.returncode in (0, 2) and "FIXED" in fates(result), result.stderr


@pytest.mark.parametrize("at", [0, 1])
@pytest.mark.parametrize(
    "spec",
    [
        "cmd:touch ran",
        "CMD:touch ran",
        "py:planted:Port",
        "server:http://127.0.0.1:9",
        "hf@0.20.0:demo",
        "x:y",
    ],
)
def test_a_report_runs_nothing(two_faults, tmp_path, capfd, monkeypatch, spec, at):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "planted.py").write_text("open('ran', 'w').close()")
    sources = [replace(each, spec="hf:demo", engine="hf") for each in two_faults.sources]
    sources[at] = replace(sources[at], spec=spec)
    findings = tuple(replace(each, replay=("tokequiv", "show", spec, spec)) for each in two_faults.findings)
    write_reports(replace(two_faults, sources=tuple(sources), findings=findings), tmp_path)
    result = cli_here(capfd, "check", "--again", tmp_path)
    assert result.returncode == 2 and "Name the sources that you trust" in result.stderr
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("text", [("--text", "7"), ("--text=-7",)])
@pytest.mark.parametrize(("engine", "flag"), [("js", "--js-package"), ("llamacpp", "--llama-lib")])
def test_a_reports_library_is_neither_used_nor_replaced(two_faults, tmp_path, capfd, engine, flag, text):
    reference, candidate = two_faults.sources
    replay = ("tokequiv", "show", "hf:demo", f"{engine}:demo", *text, flag, str(tmp_path))
    sources = (reference, replace(candidate, spec=f"{engine}:demo"))
    findings = tuple(replace(each, replay=replay) for each in two_faults.findings)
    write_reports(replace(two_faults, sources=sources, findings=findings), tmp_path)
    result = cli_here(capfd, "check", "--again", tmp_path)
    assert result.returncode == 2 and f"trust with {flag}" in result.stderr


@pytest.mark.parametrize(
    ("spoil", "said"),
    [
        (lambda data: data.update(schema=9), "Upgrade tokequiv"),
        (lambda data: data.update(sources=[]), "no sources"),
        (lambda data: data["findings"][0].update(witness={"text": 1}), "is not valid"),
        (lambda data: data["findings"][0].update(witness={"text": "\ud800"}), "is not valid"),
        (lambda data: data["findings"][0].update(witness={}), "is not valid"),
    ],
)
def test_a_damaged_report_is_named(stored, capfd, spoil, said):
    data = json.loads((stored / "report.json").read_bytes())
    spoil(data)
    (stored / "report.json").write_text(json.dumps(data))
    result = cli_here(capfd, "check", "--again", stored, "hf:demo", "hf:demo")
    assert result.returncode == 2 and said in result.stderr and "report.json" in result.stderr


def test_an_incomplete_audit_does_not_turn_green(two_faults, tmp_path, capfd):
    assert "no such file" in cli_here(capfd, "check", "--again", tmp_path).stderr
    write_reports(replace(two_faults, verdict="incomplete", findings=()), tmp_path)
    assert cli_here(capfd, "check", "--again", tmp_path).returncode == 2


def test_only_runs_the_checks_that_are_named(tmp_path, capfd):
    port = program(tmp_path, encode=SEVEN)
    only = ("--only", "Decoding-Real-Text", "--only", "test_round_trips,offsets")
    result = cli_here(capfd, "check", "hf:demo", "gguf:demo", *only, "--report-dir", tmp_path)
    checks = json.loads((tmp_path / "report.json").read_bytes())["checks"]
    assert {each["name"] for each in checks if each["inputs"]} == {"decoding_real_text", "round_trips"}
    assert {each["name"] for each in checks} | {"recorded_answers", "respelled_files"} == set(check_names())
    assert result.returncode == 0 and "no full audit" in result.stdout.splitlines()[-1]
    assert "--only" not in next_command(result)
    assert cli_here(capfd, "check", "hf:demo", port, "--only", "code_and_chat_markup").returncode == 1


def test_only_does_not_pass_on_what_it_could_not_compare(capfd):
    result = cli_here(capfd, "check", "hf:demo", "spm:demo", "--only", "chat")
    assert result.returncode == 2 and "compared nothing" in result.stdout


def test_a_wrong_name_lists_the_right_ones(capfd):
    result = cli_here(capfd, "check", "demo", "--only", "hazard")
    assert result.returncode == 2 and "Did you mean hazards?" in result.stderr
    assert all(name in result.stderr for name in check_names())
