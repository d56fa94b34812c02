"""Through the command: ordinary files give the clean ones' result, and bad ones one message and status 2."""

import json
import os
import shlex
import shutil
import struct
import subprocess
import sys

import pytest

import auditing
import tiny_gguf
from auditing import DEMO, cli_here
from loopback_hub import LoopbackHub
from tokequiv.audit import run

LFS_POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:" + b"0" * 64 + b"\nsize 5\n"


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TOKEQUIV_CACHE", str(tmp_path / "cache"))


def assert_refused(result, *words):
    output = result.stdout + result.stderr
    assert result.returncode == 2, output
    assert "Traceback" not in output
    (message,) = result.stderr.split("tokequiv: ")[1:]
    for word in words:
        assert word in message


def holding(content):
    return lambda path: path.write_bytes(content)


def half_of(name):
    return lambda path: path.write_bytes((DEMO / name).read_bytes()[: (DEMO / name).stat().st_size // 2])


def without_a_tokenizer(path):
    tiny_gguf.write(path, keys=dict.fromkeys(("model", "tokens", "scores", "token_type")))


def with_an_unknown_merge(path):
    auditing.demo_copy(path.parent, lambda content: content["model"]["merges"].append(["qqq", "zzz"]))


BAD_FILES = {
    "lfs": ("tokenizer.model", holding(LFS_POINTER), "LFS pointer", "git lfs pull"),
    "html": ("tokenizer.json", holding(b"<!DOCTYPE html>\n<html>"), "HTML page", "Download"),
    "empty": ("model.gguf", holding(b""), "empty", "again"),
    "cut json": ("tokenizer.json", half_of("tokenizer.json"), "cut off", "again"),
    "cut spm": ("tokenizer.model", half_of("tokenizer.model"), "cut off", "again"),
    "cut gguf": ("model.gguf", half_of("tokenizer.gguf"), "cut off", "again"),
    "no tokenizer": ("model.gguf", without_a_tokenizer, "no tokenizer", ""),
    "unequal": ("model.gguf", lambda path: tiny_gguf.write(path, keys={"scores": [0.0]}), "scores", "again"),
    "huge": ("model.gguf", holding(b"GGUF" + struct.pack("<IQQ", 3, 0, 1 << 60)), "limit", ""),
    "merge": ("tokenizer.json", with_an_unknown_merge, "qqq", ""),
}


@pytest.mark.parametrize("kind", BAD_FILES)
def test_a_bad_reference(tmp_path, capfd, kind):
    name, write, cause, way_out = BAD_FILES[kind]
    write(tmp_path / name)
    result = cli_here(capfd, "check", name, "hf:demo")
    print(result.stderr)
    assert_refused(result, name, cause, way_out)


@pytest.mark.parametrize("kind", ["lfs", "merge"])
def test_a_bad_candidate(tmp_path, capfd, kind):
    name, write, cause, way_out = BAD_FILES[kind]
    write(tmp_path / name)
    assert_refused(cli_here(capfd, "check", "hf:demo", name), name, cause, way_out)


@pytest.mark.parametrize(
    ("code", "words"),
    [
        ("raise SystemExit('no licence')", ("ended before", "no licence", "must reply")),
        pytest.param("import time; time.sleep(60)", ("said nothing", "--timeout"), marks=pytest.mark.slow),
    ],
)
def test_a_program_that_exits_or_says_nothing(capfd, code, words):
    source = "cmd:" + shlex.join([sys.executable, "-c", code])
    assert_refused(cli_here(capfd, "check", "hf:demo", source, "--timeout=0.5"), source, *words)


@pytest.fixture
def hub(tmp_path):
    auditing.demo_copy(tmp_path / "hub" / "org" / "model")
    server = LoopbackHub(tmp_path / "hub")
    yield server
    server.stop()


def on_the_hub(hub, *arguments):
    """In a process of its own, since the Hub's client reads its settings once."""
    environment = {name: value for name, value in os.environ.items() if not name.startswith("HF_")}
    environment |= {"HF_ENDPOINT": hub.url, "HF_HOME": str(hub.root.parent / "hf"), "NO_PROXY": "127.0.0.1"}
    return auditing.command(*arguments, cases="same_model"), environment


@pytest.mark.parametrize(
    ("state", "arguments", "words"),
    [
        ("gated", ["org/model"], ("gated", "HF_TOKEN")),
        ("up", ["org/absent"], ("org/absent", "Check")),
        ("down", ["org/model"], ("org/model", "reach")),
        ("up", ["org/model", "--offline"], ("org/model", "cache", "--offline")),
    ],
    ids=["gated", "missing", "unreachable", "offline"],
)
def test_a_repo_that_cannot_be_had(hub, state, arguments, words):
    hub.refusal = (403, "GatedRepo") if state == "gated" else None
    if state == "down":
        hub.stop()
    line, environment = on_the_hub(hub, "check", *arguments)
    assert_refused(auditing.run(line, env=environment), *words)


@pytest.mark.slow
def test_two_runs_share_a_cache(hub, tmp_path):
    for name in ("tokenizer.model", "tokenizer.gguf"):
        shutil.copy(DEMO / name, hub.root / "org" / "model")
    line, environment = on_the_hub(hub, "check", "org/model", "--engines=hf,spm,gguf", "--report-dir=out")
    runs = [subprocess.Popen(line, env=environment) for _ in range(2)]
    assert [each.wait(300) for each in runs] == [0, 0]
    online = json.loads((tmp_path / "out" / "report.json").read_bytes())["sources"]
    hub.stop()
    assert auditing.run([*line, "--offline"], env=environment).returncode == 0
    offline = json.loads((tmp_path / "out" / "report.json").read_bytes())["sources"]
    assert [each["sha256"] for each in offline] == [each["sha256"] for each in online]
    assert len(online) == 3
    assert not [path for path in tmp_path.rglob("*") if path.suffix in (".tmp", ".incomplete")]


def test_a_report_folder_that_cannot_be_written_is_found_first(tmp_path, capfd):
    (tmp_path / "a file").touch()
    port = auditing.program(tmp_path, start="open('started', 'w')")
    result = cli_here(capfd, "check", "hf:demo", port, "--report-dir", "a file/out")
    assert_refused(result, "a file/out", "cannot be written", "--report-dir")
    assert not (tmp_path / "started").exists()


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["models/tokeniser.json"], ("models/tokeniser.json", "no such file")),
        (["models"], ("one", "two")),
        (["models/one"], ("models/one", "second source")),
        (["demo", "--corpus=absent.txt"], ("absent.txt", "Check")),
        (["demo", "--accept=absent.toml"], ("absent.toml", "--update-accepted")),
        (["demo", "--update-accepted"], ("--accept FILE",)),
        (["demo", "--remove-stale"], ("--accept FILE",)),
        (["demo", "--finding=0a1b", "--reason=known"], ("--update-accepted",)),
        (["demo", "--engines=hf,smp"], ("smp", "spm")),
    ],
    ids=lambda value: value[-1],
)
def test_a_mistake_on_the_command_line(tmp_path, capfd, arguments, words):
    for name in ("one", "two"):
        auditing.demo_copy(tmp_path / "models" / name)
    assert_refused(cli_here(capfd, "check", "--engines=hf", "--offline", *arguments), *words)


def test_a_fault_of_our_own_is_neither_agreement_nor_a_difference(capfd, monkeypatch):
    monkeypatch.setattr(run.Audit, "start", lambda _: 1 / 0)
    result = cli_here(capfd, "check", "demo")
    assert result.returncode == 2
    assert "please report it" in result.stderr


def test_a_closed_pipe_is_no_traceback():
    reader, writer = os.pipe()
    os.close(reader)
    line = auditing.command("show", "demo", "--engines=hf", "--text=a")
    result = subprocess.run(line, stdout=writer, stderr=subprocess.PIPE, text=True)
    os.close(writer)
    assert (result.returncode, result.stderr) == (0, "")


def outcome(folder, name, encoding, line_end):
    """What an audit finds when each of the user's files is saved in this way."""
    model = auditing.demo_copy(folder, lambda content: content["model"]["merges"].pop(3))
    corpus, accept = folder / "texts.jsonl", folder / "accepted.toml"
    texts = {
        folder / name: json.dumps(json.loads(model.read_bytes()), indent=1, ensure_ascii=False),
        folder / "tokenizer_config.json": (DEMO / "tokenizer_config.json").read_text("utf-8"),
        corpus: '{"text": " the end\\r\\n"}\n{"text": "é in the "}\n',
        accept: "# none yet\nversion = 1\n",
    }
    model.unlink()
    for path, text in texts.items():
        path.write_bytes(text.replace("\n", line_end).encode(encoding))
    report = auditing.audit("hf:demo", folder / name, cases="ordinary_texts", corpus=[corpus], accept=accept)
    return (
        report.errors,
        report.checks,
        [(each.id, each.witness, each.count) for each in report.findings],
        report,
    )


@pytest.mark.slow
def test_resaved_files_give_the_same_result(tmp_path):
    *clean, report = outcome(tmp_path / "clean", "tokenizer.json", "utf-8", "\n")
    assert report.verdict == "differ"
    for encoding in ("utf-8-sig", "utf-16"):
        *resaved, report = outcome(
            tmp_path / f"mein Ördner {encoding}", "TOKENIZER (1).JSON", encoding, "\r\n"
        )
        assert resaved == clean
        assert any("byte order mark" in note or "UTF-16" in note for note in report.sources[1].notes)


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_the_line_ends_of_a_plain_corpus_are_named_where_they_change_its_texts(tmp_path, line_end):
    (corpus := tmp_path / "texts.txt").write_text("one\n\ntwo\n", newline=line_end)
    (accept := tmp_path / "accepted.toml").write_text("# none yet\n\nversion = 2\n", newline=line_end)
    report = auditing.audit("hf:demo", "hf:demo", cases="ordinary_texts", corpus=[corpus], accept=accept)
    named = any("Windows line ends, is in 2 of its texts" in note for note in report.sources[0].notes)
    assert (report.verdict, named) == ("agree", line_end != "\n")
