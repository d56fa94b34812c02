"""`tokequiv record`, and audits with `vectors:` on either side."""

import hashlib
import json
import shutil

import pytest

import auditing
import real
from auditing import DEMO, cli, cli_here, demo_copy, lose_bos, new_findings, program
from bare import llama_cpp

pytestmark = pytest.mark.plumbing


def audit(*sources, **options):
    report = auditing.audit(*sources, **options)
    assert report.errors == ()
    return report


@pytest.fixture(scope="module")
def vectors(tmp_path_factory):
    path = tmp_path_factory.mktemp("vectors") / "demo.jsonl"
    done = cli("record", "demo", "--out", path, "--profile", "quick")
    assert done.returncode == 0, done.stderr
    return path


def test_vectors_say_what_they_were_recorded_from(vectors):
    header, *lines = map(json.loads, vectors.read_bytes().splitlines())
    assert header["sha256"] == hashlib.sha256((DEMO / "tokenizer.json").read_bytes()).hexdigest()
    assert (header["engine"], header["profile"], header["seed"]) == ("hf", "quick", 0)
    assert header["version"] == pytest.importorskip("tokenizers").__version__
    ops = {line["op"] for line in lines if isinstance(line, dict)}
    assert ops == {"encode", "decode", "stream", "pair", "chat"}


def test_an_equivalent_tokenizer_agrees_and_is_asked_nothing_else(vectors):
    report = audit(vectors, "gguf:demo")
    assert (report.verdict, report.findings) == ("agree", ())
    compared = {check.name: check.inputs for check in report.checks if check.status == "agree"}
    assert compared["recorded_answers"] > 3000
    assert "hazards" not in compared


@pytest.mark.slow
@pytest.mark.parametrize("reverse", [False, True])
def test_a_file_fault_is_one_confirmed_finding_that_replays(vectors, tmp_path, capfd, reverse):
    def lower_case(content):
        content["normalizer"]["normalizers"].append({"type": "Lowercase"})

    sources = [vectors, demo_copy(tmp_path, lower_case)]
    (finding,) = new_findings(audit(*sources[:: -1 if reverse else 1]))
    assert (finding.stage, finding.confidence, len(finding.witness["text"])) == ("normalizer", "confirmed", 1)
    assert "Lowercase" in finding.cause
    assert finding.share_affected > 0.2
    assert cli_here(capfd, *finding.replay[1:]).returncode == 1


@pytest.mark.slow
def test_a_programs_faults_are_one_finding_each_and_can_be_accepted(vectors, tmp_path):
    faults = {"encode": "text = text.replace('é', 'e')", "decode": "ids = [i for i in ids if i != 13]"}
    port, accept = program(tmp_path, **faults), tmp_path / "accepted.toml"
    report = audit(vectors, port, accept=accept, update_accepted=True)
    assert sorted((each.op, each.status) for each in report.findings) == [
        ("decode", "accepted"),
        ("encode", "accepted"),
    ]
    assert audit(vectors, port, accept=accept).verdict == "agree"
    worse = program(tmp_path, **{**faults, "encode": "text = text.replace('é', 'e').replace('ß', 's')"})
    (finding,) = new_findings(audit(vectors, worse, accept=accept))
    assert finding.witness == {"text": "ß"}


@pytest.mark.slow
def test_a_crash_hides_no_other_fault(vectors, tmp_path):
    port = program(tmp_path, model=demo_copy(tmp_path, lose_bos), encode="if text == 'ÿ': os.abort()")
    found = new_findings(audit(vectors, port))
    assert sorted((each.kind, each.stage) for each in found) == [
        ("crash", "unknown"),
        ("mismatch", "post-processor"),
    ]


def test_an_input_that_is_not_recorded_is_not_checked(vectors, capfd):
    shown = cli_here(capfd, "show", vectors, "demo", "--text", "never recorded")
    assert shown.returncode == 2
    assert "not checked" in shown.stdout


@pytest.mark.parametrize(("out", "taken"), [("notes.jsonl", "notes.jsonl"), ("a.inp", "a.out")])
def test_an_unrelated_file_is_not_replaced(tmp_path, capfd, out, taken):
    (tmp_path / taken).write_text("mine")
    done = cli_here(capfd, "record", "demo", "--out", tmp_path / out)
    assert (done.returncode, "--force" in done.stderr) == (2, True)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


@pytest.mark.slow
def test_recording_again_replaces_vectors_with_the_same_bytes(vectors, tmp_path, capfd):
    again = shutil.copy(vectors, tmp_path)
    assert cli_here(capfd, "record", "demo", "--out", again, "--profile", "quick").returncode == 0
    assert (tmp_path / vectors.name).read_bytes() == vectors.read_bytes()


@pytest.mark.slow
@pytest.mark.parametrize("name", ["demo.gguf.inp", "demo.jsonl.gz"])
def test_the_other_formats_replay(tmp_path, capfd, name):
    assert (
        cli_here(capfd, "record", "spm:demo", "--out", tmp_path / name, "--profile", "quick").returncode == 0
    )
    assert audit(tmp_path / name, "spm:demo").verdict == "agree"
    faulty = demo_copy(tmp_path / "faulty", lambda content: content["model"]["merges"].reverse())
    assert 1 <= len(new_findings(audit(tmp_path / name, faulty))) <= 3


@pytest.mark.slow
@pytest.mark.skipif(not real.GOLDEN.is_dir(), reason="llama.cpp's own vectors are not here")
def test_llama_cpps_own_vectors_replay():
    golden = real.GOLDEN / "ggml-vocab-gpt-2.gguf.inp"
    report = audit(golden, real.tokenizer_json("gpt2"))
    assert (report.verdict, max(check.inputs for check in report.checks)) == ("agree", 46)
    assert 1 <= len(new_findings(audit(golden, "demo"))) <= 3


@pytest.mark.slow
def test_llama_3s_vectors_are_small_and_catch_a_lost_ignore_merges(tmp_path):
    model, path = real.tokenizer_json("llama3"), tmp_path / "llama3.jsonl"
    assert cli("record", model, "--out", path).returncode == 0
    assert path.stat().st_size <= 5_000_000
    content = json.loads(model.read_bytes())
    content["model"]["ignore_merges"] = False
    (faulty := tmp_path / "faulty.json").write_text(json.dumps(content))
    report = audit(path, faulty, program(tmp_path, model=faulty), offline=True)
    findings = new_findings(report)
    assert sorted(each.candidate for each in findings) == ["cmd", "hf"]
    for finding in findings:
        assert ("ignore_merges" in finding.cause, finding.confidence) == (True, "confirmed")
        assert len(finding.expected) == 1
        assert finding.count >= 588


@pytest.mark.slow
@pytest.mark.parametrize(
    "change",
    [
        lambda config: config.pop("chat_template"),
        lambda config: config.update(chat_template=config["chat_template"] + " "),
        lambda config: config.update(chat_template="{{ bos_token }}" + config["chat_template"]),
    ],
)
def test_a_serving_fault_is_one_finding_that_replays(vectors, tmp_path, capfd, change):
    model = demo_copy(tmp_path)
    config = json.loads((tmp_path / "tokenizer_config.json").read_bytes())
    change(config)
    (tmp_path / "tokenizer_config.json").write_text(json.dumps(config))
    (finding,) = new_findings(audit(vectors, model))
    assert finding.op == "chat"
    assert cli_here(capfd, *finding.replay[1:]).returncode == 1


@pytest.mark.slow
def test_llama_cpp_gives_the_demos_answers(vectors):
    with llama_cpp(DEMO / "tokenizer.gguf"):  # skips where there is no libllama
        pass
    assert audit(vectors, "llamacpp:demo").verdict == "agree"


@pytest.mark.slow
def test_wrong_type_ids_are_found_except_in_a_format_that_cannot_store_them(tmp_path, capfd):
    def one_type(content):
        for item in content["post_processor"]["pair"]:
            next(iter(item.values()))["type_id"] = 0

    path = tmp_path / "v.jsonl"
    cli_here(capfd, "record", demo_copy(tmp_path / "model", one_type), "--out", path, "--profile", "quick")
    found = new_findings(audit(path, DEMO / "tokenizer.json", "gguf:demo"))
    assert [(each.candidate, each.op) for each in found] == [("hf", "pair")]
