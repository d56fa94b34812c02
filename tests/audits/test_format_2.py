"""Format 2.0 of tokenizer.json, as tokenizers 1.0.0 itself saves and runs it."""

import json
import shlex
import shutil
from dataclasses import replace

import pytest

import bare
import real
from auditing import DEMO, audit, cli_here, new_findings
from bench.plain import BEFORE_1
from tokequiv.adapters.hf import RUN_AS_FORMAT_1
from tokequiv.errors import TokequivError
from tokequiv.formats.tokenizer_json import read_tokenizer_json
from tokequiv.formats.write_tokenizer_json import write_tokenizer_json

pytestmark = pytest.mark.library
FEW = "same_ or text_edges or hazards or ordinary or added_tokens or pair"
MODELS = ["gpt2", "mistral", "t5", "bert"]
slow = pytest.mark.slow


def edited(path, folder, edit):
    content = json.loads(path.read_bytes())
    edit(content)
    shutil.copytree(path.parent, folder)
    (folder / path.name).write_text(json.dumps(content))
    return folder / path.name


@pytest.fixture
def demo_2(tmp_path):
    path = tmp_path / "two" / "tokenizer.json"
    write_tokenizer_json(bare.described("hf", DEMO / "tokenizer.json"), path, format_2=True)
    return path


@slow
@pytest.mark.parametrize("name", MODELS)
def test_a_saved_file_agrees_with_its_original(name):
    saved = real.saved_by_1(name)
    assert json.loads(saved.read_bytes())["version"] == "2.0"
    report = audit(real.tokenizer_json(name), saved)
    assert report.verdict == "agree"
    assert (RUN_AS_FORMAT_1 in report.sources[1].notes) == BEFORE_1


def lose_merge(content):
    del content["model"]["merges"][9]


def keep_case(content):
    content["normalizer"]["lowercase"] = False


def lose_eos(content):
    del content["post_processor"]["single"][-1]


def add_prefix_space(content):
    if content["version"] == "2.0":
        content["piece_normalizer"] = {"type": "PrefixSpace"}
    else:
        content["pre_tokenizer"]["add_prefix_space"] = True


def lose_byte_fallback(content):
    content["model"]["byte_fallback"] = False


@slow
@pytest.mark.parametrize("faulty", ["original", "saved"])
@pytest.mark.parametrize(
    ("name", "fault", "stage"),
    [
        ("gpt2", lose_merge, "model"),
        ("gpt2", add_prefix_space, "pre-tokenizer"),
        ("mistral", lose_byte_fallback, "model"),
        ("t5", lose_eos, "post-processor"),
        ("bert", keep_case, "normalizer"),
    ],
)
def test_a_fault_in_either_file_is_found(name, fault, stage, faulty, tmp_path):
    files = {"original": real.tokenizer_json(name), "saved": real.saved_by_1(name)}
    candidate = edited(files.pop(faulty), tmp_path / "faulty", fault)
    (finding,) = new_findings(audit(*files.values(), candidate, cases=FEW))
    assert (finding.stage, finding.confidence) == (stage, "confirmed")
    assert ("piece_normalizer" in finding.cause) == (stage == "pre-tokenizer")
    assert ("--format 2.0" in finding.fix) == (faulty == "saved" and stage != "model")


@slow
@pytest.mark.parametrize("name", [*MODELS, "roberta", "smollm2"])
def test_what_convert_writes_runs_as_the_original_does_on_1(name, tmp_path):
    original, written = real.tokenizer_json(name), tmp_path / "tokenizer.json"
    write_tokenizer_json(bare.described("hf", original), written, format_2=True)
    assert audit(f"hf@1.0.0:{original}", f"hf@1.0.0:{written}", cases=FEW).verdict == "agree"


def test_convert_writes_1_unless_told_otherwise(tmp_path, capfd):
    source = DEMO / "tokenizer.json"
    for options, version in ((["--format", "2.0"], "2.0"), ([], "1.0")):
        out = tmp_path / version / "tokenizer.json"
        assert cli_here(capfd, "convert", source, "--out", out, *options, cases=FEW).returncode == 0
        assert json.loads(out.read_bytes())["version"] == version
        source = out


@pytest.mark.parametrize(
    "engine", ["js", pytest.param("transformers", marks=slow), pytest.param("hf@0.23.3", marks=slow)]
)
def test_an_engine_that_cannot_load_it_is_given_a_command_that_helps(engine, demo_2, capfd, monkeypatch):
    if engine == "transformers":
        real.need_module(engine)
    real.need_program("node")
    monkeypatch.chdir(demo_2.parents[1])
    refused = cli_here(capfd, "show", f"{engine}:{demo_2}", "--text=a")
    assert refused.returncode == 2 and "in format 2.0" in refused.stderr
    _, *arguments = shlex.split(refused.stderr.split("`")[1])
    assert cli_here(capfd, *arguments, cases="same_ or ordinary_texts").returncode == 0
    assert cli_here(capfd, "show", f"{engine}:{arguments[-1]}", "--text=a").returncode == 0


def test_a_discovered_engine_that_cannot_load_it_is_not_checked(demo_2):
    real.need_program("node")
    report = audit(demo_2.parent, cases="ordinary_texts")
    assert report.verdict == "incomplete"
    assert {each.status for each in report.checks} <= {"not-checked"}
    assert "tokequiv convert" in repr(report)


def test_what_no_library_would_load_is_not_written(tmp_path):
    description = bare.described("hf", DEMO / "tokenizer.json")
    tokens = ["<0xNN>" if piece == "<0xF0>" else piece for piece in description.tokens]
    with pytest.raises(TokequivError, match="<0xF0>"):
        write_tokenizer_json(replace(description, tokens=tokens), tmp_path / "a.json", format_2=True)
    assert not list(tmp_path.iterdir())


def test_a_role_that_the_config_overrules_is_told(demo_2, tmp_path):
    other = edited(
        demo_2, tmp_path / "other", lambda content: content["role_to_token"].update(eos_token="<s>")
    )
    assert not bare.described("hf", demo_2).notes
    assert "role_to_token has the eos_token '<s>'" in bare.described("hf", other).notes[0]


def test_a_port_that_does_not_start_on_it_is_told_of_the_format(demo_2):
    report = audit(demo_2, "cmd:false {model}", cases="ordinary_texts")
    assert "in format 2.0" in repr(report.errors)


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        ({"version": "3.0"}, "3.0"),
        ({"piece_normaliser": None}, "no key 'piece_normaliser'"),
        ({"added_tokens": [{"id": 0, "content": "<unk>"}]}, "lacks the key"),
        ({"model": {"vocab": {"a": 0}, "merges": [], "byte_fallback": True}}, "<0x00>"),
        ({"piece_normalizer": {"type": "Other"}}, "neither Metaspace nor PrefixSpace"),
        ({"pre_tokenizer": {"type": "Split", "pattern": {"Regex": "a"}}}, '"syntax"'),
    ],
)
def test_a_broken_file_is_told_apart(edit, cause, demo_2, tmp_path):
    broken = edited(demo_2, tmp_path / "broken", lambda content: content.update(edit))
    with pytest.raises(TokequivError, match=cause) as raised:
        read_tokenizer_json(broken)
    assert str(broken) in str(raised.value) and "tokequiv convert" not in str(raised.value)
