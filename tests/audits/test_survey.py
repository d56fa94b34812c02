"""Surveys of tiny real audits, run as users run them."""

import contextlib
import json
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest
from markdown_it import MarkdownIt

import real
import tiny_surveys
import tokequiv
from loopback_hub import LoopbackHub
from source_files import write_byte_tokenizer
from tiny_surveys import entry, rows, write_model, write_survey
from tokequiv.adapters.sources import resolve_all
from tokequiv.cli.main import main
from tokequiv.errors import TokequivError
from tokequiv.formats.files import packaged
from tokequiv.formats.survey_file import Model
from tokequiv.report.json_report import from_json_as
from tokequiv.report.survey_markdown import render_survey_markdown
from tokequiv.report.survey_model import Survey
from tokequiv.survey.fingerprint import fingerprint
from tokequiv.survey.job import Job

pytestmark = pytest.mark.plumbing
HOSTILE = "<script>alert(1)</script>|`\x1b[31m\n::error::../../x"
GATEWAY = """
from execnet.gateway_base import get_execmodel
from execnet.script import socketserver
socketserver.execmodel = get_execmodel("main_thread_only")
listener = socketserver.bind_and_listen("127.0.0.1:0", socketserver.execmodel)
print(listener.getsockname()[1], flush=True)
socketserver.startserver(listener)
"""
STUCK = "cmd:" + " ".join([sys.executable, "-c", "\"import time; open('began', 'w'); time.sleep(600)\""])


@pytest.fixture(scope="module")
def code(tmp_path_factory):
    """A copy of tokequiv, which a test may change and an editor will not."""
    package = tmp_path_factory.mktemp("code") / "tokequiv"
    shutil.copytree(Path(tokequiv.__file__).parent, package)
    for name in ("cases", "corpora"):
        shutil.copytree(packaged(name), package / name, dirs_exist_ok=True)
    return package.parent


def survey(code, file, out, *arguments, cache=None, **variables):
    options = ["--report-dir", out, *arguments]
    cache = cache or out.with_suffix(".cache")
    with tiny_surveys.start(file, *options, cache=cache, PYTHONPATH=str(code), **variables) as process:
        printed = process.stdout.read()
    assert "Traceback" not in printed
    return SimpleNamespace(status=process.returncode, printed=printed, file=file, out=out, cache=cache)


def results(out):
    """Each row, and the whole findings of the report that it links to."""
    return [
        (row | {"cached": None}, json.loads((out / row["folder"] / "report.json").read_text())["findings"])
        for row in rows(out)
    ]


def cached(run):
    return [row["cached"] for row in rows(run.out)]


@pytest.fixture(scope="module")
def alone(code, tmp_path_factory):
    folder = tmp_path_factory.mktemp("a survey é")
    (folder / "conftest.py").write_text("raise SystemExit('a conftest.py was run')")
    entries = [entry(HOSTILE, "./absent.json"), write_model(folder, "bad", faulty=True)]
    file = write_survey(folder, *entries, write_model(folder, "good"))
    return survey(code, file, folder / "alone", GITHUB_STEP_SUMMARY=str(folder / "summary.md"))


@pytest.mark.slow
def test_a_broken_model_stops_no_other_and_a_difference_outranks_it(alone):
    broken, bad, good = rows(alone.out)
    assert alone.status == 1
    assert [row["verdict"] for row in (broken, bad, good)] == ["incomplete", "differ", "agree"]
    assert "absent.json: no such file" in broken["errors"][0]
    assert [cell["state"] for cell in bad["cells"] + good["cells"]] == [
        "reference",
        "differ",
        "reference",
        "agree",
    ]
    assert [finding["stage"] for finding in bad["findings"] if finding["status"] == "new"] == ["normalizer"]
    assert "tokequiv show hf:bad/a.json hf:bad/b.json" in alone.printed


@pytest.mark.slow
def test_the_matrix_links_to_each_audit_and_a_name_stays_text(alone):
    html = (alone.out / "survey.html").read_text()
    markdown = MarkdownIt().enable("table").render((alone.out / "survey.md").read_text())
    for page in (html, markdown):
        links = re.findall('href="([^"]+)"', page)
        assert len(links) == 3
        assert all(
            (alone.out / link).resolve().parents[1] == alone.out.resolve() / "models" for link in links
        )
        assert all((alone.out / link).is_file() for link in links)
        assert "&lt;script&gt;alert(1)&lt;/script&gt;|`" in page
    for text in (html, markdown, alone.printed):
        assert not re.search("\x1b|^ *::", text, re.MULTILINE)
    assert "<script>alert" not in html + markdown
    assert rows(alone.out)[0]["name"] == HOSTILE


@pytest.mark.slow
def test_the_step_summary_is_written_once_and_fits(alone):
    summary = (alone.file.parent / "summary.md").read_text()
    assert summary.count("tokequiv:") == 1
    assert "Lowercase" in summary and "](" not in summary
    three = from_json_as(Survey, json.loads((alone.out / "survey.json").read_text()), "")
    cut = render_survey_markdown(
        replace(three, models=three.models[2:] * 999 + three.models[1:2]), linked=False, limit=2000
    )
    assert len(cut.encode()) <= 2000 and "`bad`" in cut and "Cut to fit" in cut


@pytest.mark.slow
def test_two_workers_find_the_same(code, alone, tmp_path):
    real.need_module("xdist")
    two = survey(code, alone.file, tmp_path / "two", "-n", "2", PYTEST_ADDOPTS="--no-such-option")
    assert (two.status, results(two.out)) == (1, results(alone.out))
    assert not any(cached(two))


@pytest.mark.slow
def test_a_socket_gateway_finds_the_same_and_fills_this_cache(code, alone, tmp_path):
    real.need_module("xdist")
    theirs = os.environ | {"TOKEQUIV_CACHE": str(tmp_path / "theirs"), "PYTHONPATH": str(code)}
    command = [sys.executable, "-c", GATEWAY]
    with subprocess.Popen(command, cwd=tmp_path, env=theirs, stdout=subprocess.PIPE) as gateway:
        try:
            spec = f"socket=127.0.0.1:{int(gateway.stdout.readline())}"
            remote = survey(code, alone.file, tmp_path / "remote", "--tx", spec)
        finally:
            gateway.kill()
    assert (remote.status, results(remote.out)) == (1, results(alone.out))
    assert not list(tmp_path.glob("theirs/survey*")) and not list(tmp_path.glob("pyexecnetcache/*"))
    assert len(list(remote.cache.glob("survey*/*/*.json"))) == 2


@pytest.mark.slow
def test_merged_shards_find_the_same_and_a_missing_one_is_incomplete(code, alone, tmp_path):
    file, shards = alone.file, tmp_path / "shards"
    runs = [survey(code, file, shards / f"s{i}", "--shard", f"{i}/2", cache=tmp_path / "c") for i in (1, 2)]
    assert [(run.status, len(rows(run.out))) for run in runs] == [(2, 2), (1, 1)]

    def merge(*places, file=file):
        return main(["survey", str(file), "--report-dir", str(shards / "all"), "--merge", *map(str, places)])

    assert (merge(shards), results(shards / "all")) == (1, results(alone.out))
    shutil.rmtree(shards / "s2")
    assert merge(shards) == 2  # the earlier merge is still there, and is no shard
    assert "No shard holds it" in rows(shards / "all")[1]["errors"][0]
    good = entry("good", "good/a.json", "good/b.json")
    assert merge(shards, file=write_survey(tmp_path, good)) == 0
    assert merge(shards, file=write_survey(tmp_path, good, entry("new", "demo"))) == 2
    assert merge(shards, file=write_survey(tmp_path, good + "strict = true\n")) == 2


@pytest.mark.slow
def test_only_what_changed_or_failed_runs_again(code, alone, tmp_path):
    again = survey(code, alone.file, tmp_path / "again", cache=alone.cache)
    assert (again.status, cached(again), results(again.out)) == (1, [False, True, True], results(alone.out))
    for path in alone.cache.glob("survey*/*/*.json"):
        if json.loads(path.read_text())["verdict"] == "agree":
            path.write_text("{")
    mended = survey(code, alone.file, tmp_path / "mended", cache=alone.cache)
    assert (cached(mended), results(mended.out)) == ([False, True, False], results(alone.out))


@pytest.mark.slow
def test_each_model_has_its_accepted_differences(code, tmp_path):
    file = write_survey(tmp_path, write_model(tmp_path, "bad", faulty=True) + 'accept = "known/bad.toml"\n')
    out = tmp_path / "out"
    assert survey(code, file, out).status == 2
    assert survey(code, file, out, "--update-accepted").status == 0
    assert survey(code, file, out).status == 0
    assert rows(out)[0]["cells"][1]["state"] == "accepted"
    (tmp_path / "known" / "bad.toml").write_text("version = 1\n")
    assert survey(code, file, out).status == 1


@pytest.mark.slow
@pytest.mark.parametrize(
    ("ending", "workers"), [(signal.SIGKILL, 1), (signal.SIGKILL, 2), (signal.SIGTERM, 2)]
)
def test_a_killed_survey_leaves_no_process_and_resumes(code, tmp_path, ending, workers):
    real.need_module("xdist")
    done = write_model(tmp_path, "done")
    file = write_survey(tmp_path, done, entry("stuck", "done/a.json", STUCK))
    out, cache = tmp_path / "out", tmp_path / "cache"
    with tiny_surveys.start(
        file, "--report-dir", out, "-n", workers, cache=cache, PYTHONPATH=str(code)
    ) as first:
        try:
            assert "done: agree" in first.stdout.readline()
            while not (tmp_path / "began").exists():
                with contextlib.suppress(subprocess.TimeoutExpired):
                    pytest.fail(f"it ended with status {first.wait(0.1)}")
            family = psutil.Process(first.pid).children(recursive=True)
        finally:
            first.send_signal(ending)
    assert first.returncode == (2 if ending == signal.SIGTERM else -ending)
    assert len(family) >= 4 and survivors(family) == []
    assert json.loads((out / "survey.json").read_text())["verdict"] == "incomplete"
    resumed = survey(code, write_survey(tmp_path, done), out, cache=cache)
    assert (resumed.status, cached(resumed)) == (0, [True])


def survivors(processes):
    for _ in range(100):
        _, processes = psutil.wait_procs(processes, 0.1)
        with contextlib.suppress(psutil.NoSuchProcess):
            if not (processes := [each for each in processes if each.status() != psutil.STATUS_ZOMBIE]):
                break
    return processes


@pytest.mark.slow
def test_a_gated_model_and_a_killed_audit_stop_no_other(code, tmp_path):
    (tmp_path / "killer.py").write_text("import os\ndef load():\n    os.kill(os.getppid(), 9)\n")
    write_byte_tokenizer(tmp_path / "hub/org/gated/tokenizer.json")
    hub = LoopbackHub(tmp_path / "hub")
    hub.refusal = (403, "GatedRepo")
    entries = [entry("gated", "org/gated"), entry("killed", "good/a.json", "py:killer:load")]
    file = write_survey(tmp_path, *entries, write_model(tmp_path, "good"))
    try:
        run = survey(code, file, tmp_path / "out", HF_ENDPOINT=hub.url, HF_HOME=str(tmp_path / "hf"))
    finally:
        hub.stop()
    gated, killed, good = rows(run.out)
    assert (run.status, good["verdict"]) == (2, "agree")
    assert (
        "gated" in gated["errors"][0].removeprefix("org/gated")
        and "killed by signal 9" in killed["errors"][0]
    )


def test_a_gateway_that_refuses_is_one_message(code, tmp_path):
    real.need_module("xdist")
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        spec = f"socket=127.0.0.1:{closed.getsockname()[1]}"
        run = survey(code, write_survey(tmp_path, entry("a", "demo")), tmp_path / "out", "--tx", spec)
    assert run.status == 2 and f"The workers ({spec}) failed: ConnectionRefusedError" in run.printed


def test_one_worker_needs_no_xdist(tmp_path, monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "xdist", None)
    monkeypatch.setenv("TOKEQUIV_CACHE", str(tmp_path))
    file = str(write_survey(tmp_path, entry("a", "./absent.json")))
    assert main(["survey", file, "-n", "1"]) == 2
    assert "absent.json: no such file" in capsys.readouterr().out
    assert main(["survey", file, "-n", "2"]) == 2
    assert "tokequiv[survey]" in capsys.readouterr().err


def fingerprint_of(model, accepted=None):
    return fingerprint(Job(model, accepted), resolve_all(model.sources).sources)


@pytest.fixture
def model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TOKEQUIV_CACHE", str(tmp_path / "cache"))
    write_model(tmp_path, "m")
    for name in ("corpus/a.txt", "port/bin", "run.sh"):
        touch(name)
    return Model("m", ["m/a.json", "m/b.json", "cmd:sh run.sh"], {"corpus": ["corpus"]}, ["port"])


def touch(name):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    with Path(name).open("a") as file:
        file.write(" ")


@pytest.mark.parametrize(
    "file",
    [
        *("m/a.json", "m/b.json", "m/tokenizer_config.json", "m/additional_chat_templates/t.jinja"),
        *("corpus/a.txt", "corpus/new/b.txt", "port/bin", "run.sh"),
    ],
)
def test_each_file_that_an_audit_reads_is_in_the_fingerprint(model, file):
    before = fingerprint_of(model)
    touch("m/another-model.json")
    assert fingerprint_of(replace(model, name="renamed")) == before
    touch(file)
    assert fingerprint_of(model) != before


def test_settings_are_in_the_fingerprint(model):
    changed = [replace(model, options=model.options | {"seed": 1}), replace(model, cache_key="2")]
    assert len({*map(fingerprint_of, [model, *changed]), fingerprint_of(model, "version = 1")}) == 4


def test_a_file_changed_behind_its_old_date_is_read_again(model, monkeypatch):
    monkeypatch.setattr("tokequiv.adapters.fingerprint._CLOCK_TICK_NS", 0)
    monkeypatch.setattr("tokequiv.adapters.fingerprint._LARGE", 0)
    before, status = fingerprint_of(model), Path("port/bin").stat()
    Path("port/bin").write_text("x")
    os.utime("port/bin", ns=(status.st_atime_ns, status.st_mtime_ns))
    assert fingerprint_of(model) != before


@pytest.mark.parametrize("source", ["cmd:./port", "py:port:load", "server:http://127.0.0.1:1"])
def test_a_black_box_is_cached_only_on_the_users_word(model, source):
    unknown = Model("m", ["m/a.json", source])
    with pytest.raises(TokequivError, match="set `depends` or `cache-key`"):
        fingerprint_of(unknown)
    assert fingerprint_of(replace(unknown, cache_key="1")) != fingerprint_of(replace(unknown, cache_key="2"))


@pytest.mark.parametrize(("source", "option"), [("js:demo", "js_package"), ("llamacpp:demo", "llama_lib")])
def test_an_engines_build_is_in_the_fingerprint(model, source, option):
    real.need_program("node")
    built = Model("m", ["hf:demo", source], {option: "port/bin"})
    before = fingerprint_of(built)
    touch("port/bin")
    assert fingerprint_of(built) != before


@pytest.mark.parametrize("package", ["tokequiv", "tokenizers", "transformers"])
def test_a_checkout_that_keeps_its_version_is_in_the_fingerprint(model, monkeypatch, tmp_path, package):
    touch(f"src/{package}/__init__.py")
    monkeypatch.syspath_prepend(tmp_path / "src")
    monkeypatch.delitem(sys.modules, package, raising=False)
    built = Model("m", ["hf:demo", "transformers:demo"])
    before = fingerprint_of(built)
    touch(f"src/{package}/__init__.py")
    assert fingerprint_of(built) != before
