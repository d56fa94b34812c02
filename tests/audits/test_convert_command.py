"""`tokequiv convert`: what it writes, what it refuses, and what its closing audit says."""

import json
import shutil

import pytest
from gguf import GGUFReader

import real
from auditing import DEMO, cli_here, demo_copy
from bare import llama_cpp
from bench.plain import Plain
from derived import write_rank_file

FEW = "same_ or hazards or ordinary_texts"


@pytest.fixture
def convert(capfd, tmp_path):
    def run(source, out, *options, cases=FEW):
        reports = tmp_path / "reports"
        shutil.rmtree(reports, ignore_errors=True)
        options = (*options, "--profile", "quick", "--report-dir", reports)
        done = cli_here(capfd, "convert", source, "--out", out, *options, cases=cases)
        if (reports / "report.json").exists():
            findings = json.loads((reports / "report.json").read_bytes())["findings"]
            done.findings = [each for each in findings if each["status"] == "new"]
        return done

    return run


@pytest.fixture(scope="module")
def byte_level(tmp_path_factory):
    """A folder with a small byte-level tokenizer.json, and its vocab.json and merges.txt in `bare`."""
    folder = tmp_path_factory.mktemp("byte_level")
    content = json.loads(real.tokenizer_json("gpt2").read_bytes())
    vocab = {piece: index for piece, index in content["model"]["vocab"].items() if index < 900}
    merges = content["model"]["merges"][: len(vocab) - 256]
    model = {"type": "BPE", "vocab": vocab, "merges": [merge.split(" ") for merge in merges]}
    content |= {"added_tokens": [], "post_processor": None, "model": model}
    (folder / "tokenizer.json").write_text(json.dumps(content))
    (folder / "bare").mkdir()
    (folder / "bare" / "vocab.json").write_text(json.dumps(vocab))
    (folder / "bare" / "merges.txt").write_text("\n".join(["#version: 0.2", *merges]), "utf-8")
    return folder


def field(path, key):
    return GGUFReader(path).fields[key].contents()


def test_a_sentencepiece_model_becomes_a_tokenizer_json(convert, tmp_path):
    out = tmp_path / "new" / "tokenizer.json"
    assert convert("spm:demo", out, "--merges-as-strings").returncode == 0
    assert isinstance(json.loads(out.read_bytes())["model"]["merges"][0], str)
    assert json.loads(out.with_name("tokenizer_config.json").read_bytes())["add_bos_token"] is True


def test_nothing_is_replaced_without_force(convert, tmp_path):
    folder = tmp_path / "out"
    folder.mkdir()
    (folder / "tokenizer_config.json").write_text("mine")
    done = convert("spm:demo", folder / "tokenizer.json")
    assert (done.returncode, "--force" in done.stderr) == (2, True)
    assert [path.read_text() for path in folder.iterdir()] == ["mine"]
    assert convert("spm:demo", folder / "tokenizer.json", "--force", cases="same_model").returncode == 0
    done = convert(folder / "tokenizer.json", folder / "tokenizer.json", "--force")
    assert (done.returncode, "this is the source" in done.stderr) == (2, True)


@pytest.mark.parametrize(
    ("source", "name", "options", "message"),
    [
        ("demo", "a.bin", (), "implies no format"),
        ("demo", "tokenizer_config.json", (), "implies no format"),
        ("demo", "a.gguf", ("--pre", "lama-bpe"), "llama-bpe"),
        ("demo", "a.gguf", ("--pre", "gpt-2"), "no effect"),
        ("demo", "a.gguf", ("--merges-as-strings",), "is for a tokenizer.json"),
        ("demo", "a.gguf", ("--engines", "js"), "js does not load"),
        ("demo", "a.gguf", ("--add-special", "eos"), "its files say"),
        ("demo", "a.gguf", ("--stages-from", "demo"), "stores all"),
        ("cmd:true", "a.gguf", (), "does not tell its vocabulary"),
    ],
)
def test_bad_usage_writes_nothing(convert, tmp_path, source, name, options, message):
    done = convert(source, tmp_path / name, *options)
    assert (done.returncode, message in done.stderr) == (2, True), done.stderr
    assert not (tmp_path / name).exists()


@pytest.mark.slow
def test_bos_is_never_guessed(convert, tmp_path):
    model = shutil.copy(DEMO / "tokenizer.model", tmp_path)
    (tmp_path / "added_tokens.json").write_text('{"<tool>": 5000}')
    done = convert(model, plain := tmp_path / "a" / "tokenizer.json", cases="same_")
    assert (done.returncode, "--add-special" in done.stdout) == (0, True)
    assert convert(model, added := tmp_path / "b" / "tokenizer.json", "--add-special", "bos").returncode == 0
    assert [Plain.from_file(path).encode("<tool>") for path in (plain, added)] == [
        [5000],
        [1, 5000],
    ]


@pytest.mark.slow
@pytest.mark.parametrize("name", ["tokenizer.json", "a.gguf"])
def test_splits_come_from_an_option_and_never_from_a_guess(convert, byte_level, tmp_path, monkeypatch, name):
    monkeypatch.setenv("TOKEQUIV_CACHE", str(tmp_path / "cache"))
    source, out = byte_level / "bare" / "vocab.json", tmp_path / "out" / name
    done = convert(source, out)
    assert (done.returncode, "--stages-from" in done.stderr, out.exists()) == (2, True, False)
    for option in (("--pre", "gpt-2"), ("--stages-from", byte_level / "tokenizer.json")):
        assert convert(source, out, "--force", *option).returncode == 0
        if name == "a.gguf":
            assert field(out, "tokenizer.ggml.pre") == "gpt-2"
        else:
            written, original = (json.loads(p.read_bytes()) for p in (out, byte_level / "tokenizer.json"))
            assert written["pre_tokenizer"] == {"use_regex": True} | original["pre_tokenizer"]


@pytest.mark.slow
def test_a_rank_file_becomes_a_tokenizer_json(convert, tmp_path):
    real.need_module("tiktoken")
    tokens = [*(bytes([byte]) for byte in range(256)), b"he", b" t", b" the"]
    ranks = write_rank_file(tmp_path / "small.tiktoken", {each: rank for rank, each in enumerate(tokens)})
    assert convert(ranks, out := tmp_path / "out" / "tokenizer.json", "--pre", "llama-bpe").returncode == 0
    assert Plain.from_file(out).encode("a the") == [97, 258]


@pytest.mark.slow
def test_splits_that_no_pre_name_has_are_reported_with_a_witness(convert, byte_level, tmp_path):
    content = json.loads((byte_level / "tokenizer.json").read_bytes())
    split = {"type": "Split", "pattern": {"String": "e"}, "behavior": "Isolated", "invert": False}
    content["pre_tokenizer"] = {"type": "Sequence", "pretokenizers": [split, content["pre_tokenizer"]]}
    (tmp_path / "odd.json").write_text(json.dumps(content))
    done = convert(tmp_path / "odd.json", tmp_path / "a.gguf", "--embed-json")
    assert (done.returncode, "The nearest, gpt-2, is written" in done.stdout) == (1, True)
    assert [(each["candidate"], each["stage"]) for each in done.findings] == [("gguf", "pre-tokenizer")]
    assert json.loads(field(tmp_path / "a.gguf", "tokenizer.huggingface.json"))["pre_tokenizer"][
        "pretokenizers"
    ]


@pytest.mark.slow
def test_what_a_gguf_cannot_carry_is_a_finding_and_the_file_is_written(convert, tmp_path):
    model = demo_copy(tmp_path, lambda c: c["normalizer"]["normalizers"].insert(0, {"type": "NFKC"}))
    done = convert(model, tmp_path / "a.gguf")
    assert (done.returncode, [each["stage"] for each in done.findings]) == (1, ["normalizer"])
    assert field(tmp_path / "a.gguf", "tokenizer.ggml.model") == "llama"


@pytest.mark.slow
def test_mistrals_model_agrees_in_hf_and_encodes_alike_in_js(convert, tmp_path):
    real.need_program("node")
    done = convert(real.mistral_file(), tmp_path / "tokenizer.json", "--engines", "js", cases=None)
    assert {(each["candidate"], each["op"]) for each in done.findings} <= {("js", "decode"), ("js", "stream")}
    assert done.returncode == bool(done.findings)


@pytest.mark.slow
def test_the_audit_of_deepseeks_gguf_finds_llama_cpps_crash_on_long_runs(convert, tmp_path):
    with llama_cpp(DEMO / "tokenizer.gguf"):  # skips where there is no libllama
        pass
    model = real.tokenizer_json("deepseek_v3")
    done = convert(model, tmp_path / "a.gguf", "--engines", "llamacpp", cases="long_texts")
    (crash,) = [each for each in done.findings if each["kind"] == "crash"]
    assert (done.returncode, crash["candidate"]) == (1, "llamacpp")
    assert len(crash["witness"]["text"]) > 1000


@pytest.mark.slow
def test_nfc_is_promised_only_where_llama_cpp_applies_it(convert, byte_level, tmp_path):
    content = json.loads((byte_level / "tokenizer.json").read_bytes()) | {"normalizer": {"type": "NFC"}}
    (tmp_path / "bpe.json").write_text(json.dumps(content))
    done = convert(tmp_path / "bpe.json", tmp_path / "bpe.gguf")
    assert (done.returncode, ["NFC is lost" in each["cause"] for each in done.findings]) == (1, [True])

    unigram = {
        "normalizer": {"type": "NFC"},
        "pre_tokenizer": {"type": "Metaspace", "replacement": "▁"},
        "model": {"type": "Unigram", "vocab": [["<unk>", 0], ["▁", -1], ["e", -1], ["ë", -1]], "unk_id": 0},
    }
    (tmp_path / "unigram.json").write_text(json.dumps(unigram))
    convert(tmp_path / "unigram.json", tmp_path / "unigram.gguf", cases="same_model")
    assert field(tmp_path / "unigram.gguf", "tokenizer.ggml.normalizer.nfc") is True
