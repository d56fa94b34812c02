"""`engine@VERSION`: real releases, installed from the package indexes."""

import json
import subprocess
import sys

import pytest

import real
from auditing import DEMO, audit, cli, cli_here, demo_copy, lose_bos, new_findings
from tokequiv.adapters.releases import release_of

pytestmark = pytest.mark.library
FEW = "same_ or hazards or ordinary_texts or decoding_every"
slow = pytest.mark.slow


@pytest.fixture
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("TOKEQUIV_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache" / "releases"


def made(releases):
    return [path for path in releases.glob("*") if path.is_dir()]


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("hf@latest:demo", "'latest' is no version"),
        ("hf@:demo", "is no version"),
        ("hf@1.0.0 --index-url=x:demo", "is no version"),
        ("gguf@1.0:demo", "gguf has no releases"),
        ("hf@1.0.0:demo", "not in the cache, and this run is offline"),
        ("js@3.8.1:demo", "not in the cache, and this run is offline"),
    ],
)
def test_what_cannot_run_is_status_2_with_the_cause(source, cause, empty_cache, capfd):
    done = cli_here(capfd, "check", "hf:demo", source, "--offline")
    assert done.returncode == 2 and cause in done.stdout + done.stderr
    assert not made(empty_cache)


@slow
@pytest.mark.parametrize(("engine", "way_out"), [("hf", "pip index versions"), ("js", "npm view")])
def test_a_release_that_does_not_exist_leaves_nothing(engine, way_out, empty_cache, capfd):
    done = cli_here(capfd, "check", "hf:demo", f"{engine}@99.9:demo")
    assert done.returncode == 2 and way_out in done.stdout + done.stderr
    assert not made(empty_cache)


@slow
def test_two_runs_at_a_time_install_once_and_it_then_runs_offline(empty_cache, capfd):
    code = (
        "import logging; logging.basicConfig(level='INFO')\n"
        "from tokequiv.adapters.releases import release_of\n"
        "print(release_of('spm', '0.2', offline=False).version)"
    )
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    runs = [subprocess.Popen([sys.executable, "-c", code], **pipes) for _ in range(2)]
    said = [each.communicate()[0] for each in runs]
    assert [each.splitlines()[-1] for each in said] == ["0.2.0", "0.2.0"]
    assert "".join(said).count("Installing") == len(made(empty_cache)) == 1
    assert cli_here(capfd, "show", "spm:demo", "spm@0.2.0:demo", "--text=a b", "--offline").returncode == 0


@slow
def test_what_a_killed_run_left_is_made_again(empty_cache):
    python = release_of("spm", "0.2.0", offline=False).path
    (folder,) = made(empty_cache)
    python.unlink()
    folder.with_name(f".{folder.name}.tmp1").mkdir()
    assert release_of("spm", "0.2.0", offline=False).path.exists()
    assert made(empty_cache) == [folder]


@slow
@pytest.mark.parametrize(
    ("engine", "version"),
    [("hf", "0.20.0"), ("hf", "1.0.0"), ("js", "3.8.1"), ("transformers", "4.57.1")],
)
def test_a_release_runs_and_a_fault_in_it_replays(engine, version, tmp_path):
    faulty = demo_copy(tmp_path / "faulty", lose_bos)
    report = audit("hf:demo", f"{engine}@{version}:{faulty}", cases="ordinary_texts")
    assert not report.errors and report.sources[1].version == version
    (finding,) = (each for each in new_findings(report) if each.stage == "post-processor")
    program, *arguments = finding.replay
    assert program == "tokequiv" and f"{engine}@{version}:{faulty}" in arguments
    assert cli(*arguments).returncode == 1


@slow
def test_the_report_has_the_version_that_ran_and_what_it_lacks(tmp_path, capfd):
    options = ("--engines=hf@0.20,spm@0.1.99", "--profile=quick", f"--report-dir={tmp_path}")
    assert cli_here(capfd, "check", "demo", *options, cases=f"{FEW} or stream").returncode == 0
    report = json.loads((tmp_path / "report.json").read_bytes())
    assert [each["version"] for each in report["sources"]][-2:] == ["0.20.0", "0.1.99"]
    assert "before 0.21 has no incremental decoder" in json.dumps(report["checks"])


@slow
def test_a_release_of_tiktoken_runs():
    tekken = real.mistral_file("tekken_240718.json")
    done = cli("show", f"tiktoken@0.7.0:{tekken}", f"tiktoken@0.9.0:{tekken}", "--text=Hello, world")
    assert done.returncode == 0 and "0.7.0" in done.stdout, done.stdout + done.stderr


@slow
def test_a_module_in_the_models_folder_is_not_imported(tmp_path):
    (tmp_path / "tokenizers.py").write_text("open('ran', 'w')")
    done = cli("show", f"hf@1.0.0:{DEMO / 'tokenizer.json'}", "--text=a", cwd=tmp_path)
    assert done.returncode == 0 and not (tmp_path / "ran").exists()


def upgrading(name, releases=("0.23.3", "1.0.0"), cases=None):
    return audit(*(f"hf@{each}:{real.tokenizer_json(name)}" for each in releases), cases=cases)


@slow
def test_the_two_lines_agree_on_gpt2():
    report = upgrading("gpt2")
    assert report.verdict == "agree" and not report.sources[1].identical_by_structure


@slow
@pytest.mark.parametrize(
    ("releases", "age"), [(("0.23.3", "1.0.0"), "newer"), (("1.0.0", "0.23.3"), "older")]
)
def test_the_two_lines_differ_on_qwen3_by_their_unicode_tables(releases, age):
    (finding,) = new_findings(upgrading("qwen3", releases, "code_points or decompos"))
    assert (finding.stage, finding.confidence) == ("normalizer", "confirmed")
    assert f"NFC has {age} Unicode tables" in finding.cause
