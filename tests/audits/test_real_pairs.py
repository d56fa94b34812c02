"""Real tokenizers in real engines: their known defects are found and explained, and no others."""

import json

import pytest

import real
from auditing import audit, cli_here, new_findings
from stored_faults import STORED
from tokequiv import load
from tokequiv.adapters.libllama import find_library
from tokequiv.errors import EngineMissingError
from tokequiv.formats.accept_file import read_entries
from tokequiv.formats.accept_writing import Change, change_entries
from tokequiv.formats.gguf_metadata import read_metadata, write_vocab_only

pytestmark = pytest.mark.slow
FOCUSED = "same_ or text_edges or hazards or ordinary"


def llamacpp(name):
    try:
        find_library(None)
    except EngineMissingError:
        real.missing("libllama")
    return f"llamacpp:{real.gguf(name)}"


def hf(name):
    return f"hf:{real.tokenizer_json(name)}"


def causes(report, candidate=None):
    return [each.cause for each in new_findings(report) if candidate in (None, each.candidate)]


def rules(report):
    return {each.rule for each in report.findings if each.rule}


def one(report, words, candidate=None):
    (finding,) = [f for f in new_findings(report) if words in f.cause and candidate in (None, f.candidate)]
    return finding


@pytest.mark.library
def test_t5_in_sentencepiece_and_javascript(capfd):
    real.need_program("node")
    report = audit(real.model("t5"))
    assert one(report, "goes by grapheme", "spm").stage == "normalizer"
    assert one(report, "approximates the Precompiled charsmap by NFKC", "js").stage == "normalizer"
    assert (one(report, "U+0085", "spm").actual, one(report, "U+0085", "js").actual) == ([3, 2], [3, 2])
    assert one(report, "even where specials are not parsed").options["parse_special"] is False
    assert {"unigram-tie", "extra-ids", "special-surface", "empty-decode", "lossy"} <= rules(report)
    bare = {each.id: load(each.spec) for each in report.sources}
    for finding in (each for each in new_findings(report) if each.op == "encode"):
        options = {
            **finding.options,
            "parse_special": finding.options["parse_special"] and finding.candidate == "js",
        }
        assert bare["hf"].encode([finding.witness["text"]], **finding.options) == [finding.expected]
        assert bare[finding.candidate].encode([finding.witness["text"]], **options) == [finding.actual]
    assert all(cli_here(capfd, *each.replay[1:]).returncode == 1 for each in new_findings(report))


def test_hiding_t5s_special_pieces_changes_no_other_text(tmp_path):
    corpus = tmp_path / "c.jsonl"
    texts = ["\x85", *(f"\0\0{digit}\x85" for digit in range(3))]
    corpus.write_text("".join(json.dumps({"text": each}) + "\n" for each in texts))
    sources, accept = (hf("t5"), f"spm:{real.model('t5')}"), tmp_path / "a.toml"
    entries = read_entries(STORED / "accepted" / "t5-spm.toml")
    change_entries(accept, [Change(None, each) for each in reversed(entries)])  # the hiding comes first
    assert audit(*sources, cases="ordinary", corpus=[corpus], accept=accept).verdict == "agree"


@pytest.mark.library
def test_an_accepted_nfkc_has_the_unicode_version_of_the_candidate(tmp_path):
    """NFKC changes U+1E030 since Unicode 15, and U+1DF95 since Unicode 18, which Node 20 does not have."""
    real.need_program("node")
    sources, accept, corpus = (hf("t5"), f"js:{real.model('t5')}"), tmp_path / "a.toml", tmp_path / "c.txt"
    corpus.write_text("\U0001e030\n", encoding="utf-8")
    audit(*sources, cases="ordinary", corpus=[corpus], accept=accept, update_accepted=True)
    corpus.write_text("\U0001df95\U0001e030\n", encoding="utf-8")
    report = audit(*sources, cases="ordinary", corpus=[corpus], accept=accept)
    assert report.verdict == "agree"
    assert any("by NFKC" in each.cause and each.status == "accepted" for each in report.findings)


def test_xlmr_has_an_id_map_and_the_reference_is_the_odd_one_out():
    report = audit(hf("xlmr"), f"spm:{real.model('xlmr')}", llamacpp("nomic-bert-moe"), cases=FOCUSED)
    assert "id-map" in rules(report)
    assert [one(report, "goes by grapheme", each).odd_one_out for each in ("spm", "llamacpp")] == ["hf", "hf"]


@pytest.mark.parametrize(
    "sources",
    [
        lambda: (hf("mistral"), real.mistral_file()),
        lambda: (hf("smollm2"), f"bpe:{real.model('smollm2')}"),
        lambda: (hf("gpt2"), f"gguf:{real.gguf('gpt-2')}"),
    ],
    ids=["mistral-spm", "smollm2-bpe", "gpt2-gguf"],
)
def test_a_faithful_conversion_has_no_new_finding(sources):
    report = audit(*sources(), profile="default")
    assert (report.verdict, causes(report)) == ("agree", [])


@pytest.mark.library
def test_gpt2_in_two_runtimes():
    real.need_program("node")
    sources = (hf("gpt2"), llamacpp("gpt-2"), f"gguf:{real.gguf('gpt-2')}", f"js:{real.model('gpt2')}")
    report = audit(*sources, cases=f"{FOCUSED} or code_points")
    assert "The runtime is wrong" in one(report, "cleans up spaces", "llamacpp").blame
    assert "U+FEFF" in one(report, "U+0085", "js").cause
    assert len(causes(report)) == 2
    assert "unicode-version" in rules(report)


def test_each_bert_defect_of_llama_cpp_stands_apart():
    cases = "same_ or text_edges or hazards or code_points or test_long_texts"
    found = new_findings(audit(hf("bert"), llamacpp("bert-bge"), profile="default", cases=cases))
    assert len(found) <= 10
    spans = [each.affected.get("code_points", ()) for each in found]
    for start in ("U+0300", "U+AC00", "U+000B", "U+2581"):
        assert sum(any(span.startswith(start) for span in each) for each in spans) == 1
    assert sum(len(each.witness.get("text", "")) == 101 for each in found) == 1


def test_a_fault_in_digits_is_not_taken_for_another_unicode_version(tmp_path):
    content = json.loads(real.tokenizer_json("bert").read_bytes())
    steps = [content["pre_tokenizer"], {"type": "Digits", "individual_digits": False}]
    content["pre_tokenizer"] = {"type": "Sequence", "pretokenizers": steps}
    (faulty := tmp_path / "tokenizer.json").write_text(json.dumps(content), encoding="utf-8")
    report = audit(hf("bert"), f"hf:{faulty}", cases="code_point")
    (cause,) = causes(report)
    assert "Digits" in cause
    assert "unicode-version" not in rules(report)


def test_a_wrong_pre_is_told_the_right_one(tmp_path):
    wrong = tmp_path / "wrong.gguf"
    write_vocab_only(read_metadata(real.gguf("gpt-2")), wrong, {"tokenizer.ggml.pre": "qwen2"})
    (finding,) = new_findings(audit(hf("gpt2"), f"gguf:{wrong}", cases=FOCUSED))
    assert finding.fix.startswith('Set tokenizer.ggml.pre to "gpt-2"')
    assert "gguf-new-metadata --pre-tokenizer gpt-2" in finding.fix
    assert "The file is wrong" in finding.blame


@pytest.mark.library
def test_qwen3_loses_nfc_in_its_gguf():
    report = audit(hf("qwen3"), llamacpp("qwen2"), cases=FOCUSED)
    assert "GGUF cannot express" in one(report, "NFC is lost").blame


def test_transformers_rebuilds_mistrals_pipeline():
    real.need_module("transformers")
    report = audit(hf("mistral"), f"transformers:{real.model('mistral')}", cases="text_edges or hazards")
    assert one(report, "as Metaspace does").confidence == "confirmed"


def test_a_wrong_pair_is_one_finding():
    (finding,) = audit(hf("mistral"), f"gguf:{real.gguf('llama-spm')}").findings
    assert "two different models: only 270 of 32,000" in finding.cause


CONVERTER = """
import json
from dataclasses import replace
from pathlib import Path
from tokequiv.adapters.drivers.hf import load
from tokequiv.formats.description import AddedToken
from tokequiv.formats.gguf_pre import PRE_TOKENIZERS
from tokequiv.formats.gguf_tokenizer import describe_gguf
from tokequiv.formats.tokenizer_json import to_tokenizer_json

d = describe_gguf(Path({path!r}))
Converted = load(json.dumps(to_tokenizer_json(replace(d, {changes}))))
"""


@pytest.mark.parametrize(
    ("gguf", "changes", "stage"),
    [
        ("llama-spm", "model='Unigram', model_options=dict(unk_id=0, byte_fallback=True)", "model"),
        ("gpt-2", "pre_tokenizer=PRE_TOKENIZERS['qwen2'].steps", "pre-tokenizer"),
        ("llama-spm", "post_processor=()", "post-processor"),
        (
            "llama-spm",
            "added=[*d.added, *(AddedToken(i, d.tokens[i], True) for i in range(3, 259))]",
            "added-tokens",
        ),
    ],
    ids=["scores-as-unigram", "one-regex-for-all", "no-bos", "special-byte-tokens"],
)
def test_a_published_converters_faults_are_caught(tmp_path, monkeypatch, gguf, changes, stage):
    (tmp_path / "converter.py").write_text(CONVERTER.format(path=str(real.gguf(gguf)), changes=changes))
    monkeypatch.chdir(tmp_path)
    report = audit(f"gguf:{real.gguf(gguf)}", "py:converter:Converted", cases=f"{FOCUSED} or shuffled")
    assert report.verdict == "differ"
    assert stage in {each.stage for each in new_findings(report)}, causes(report)
