"""Spans are compared where the ids agree, and a mix-up of units is named."""

import json

import pytest

import real
from auditing import audit, cli_here, demo_copy, new_findings, program
from bench.plain import BEFORE_1

pytestmark = pytest.mark.skipif(not BEFORE_1, reason="tokenizers 1.0 gives no offsets")
OFFSETS = """
from itertools import accumulate
def spans(text, request):
    before = [0, *accumulate({width} for char in text)]
    tokenizer.native.encode_special_tokens = not request["parse_special"]
    found = tokenizer.native.encode(text, add_special_tokens=request["add_special"]).offsets
    return [[before[at] {error} for at in span] for span in found]
more_ops["offsets"] = lambda request: [spans(text, request) for text in request["texts"]]
"""


def port(folder, width="1", error=""):
    return program(folder, start=OFFSETS.format(width=width, error=error))


def test_right_offsets_agree_and_can_be_required(tmp_path):
    report = audit(
        "hf:demo", port(tmp_path), demo_copy(tmp_path), cases="same_model or offsets", require=["offsets"]
    )
    assert report.verdict == "agree"
    lacking = audit("hf:demo", "gguf:demo", cases="same_model or offsets", require=["offsets"])
    assert lacking.verdict == "incomplete"


@pytest.mark.parametrize(
    ("width", "unit"),
    [("len(char.encode())", "bytes"), ("len(char.encode('utf-16-le')) // 2", "UTF-16 units")],
)
def test_another_unit_is_one_finding_that_names_it(tmp_path, capfd, width, unit):
    (finding,) = new_findings(audit("hf:demo", port(tmp_path, width), cases="offsets"))
    assert (finding.op, finding.confidence, len(finding.witness["text"])) == ("offsets", "confirmed", 1)
    assert f"counts offsets in {unit}" in finding.cause
    assert cli_here(capfd, *finding.replay[1:]).returncode == 1


@pytest.mark.slow
def test_an_accepted_unit_hides_no_other_fault_of_offsets(tmp_path):
    options = {"cases": "same_model or offsets", "accept": tmp_path / "accepted.toml"}
    in_bytes = "len(char.encode())"
    audit("hf:demo", port(tmp_path, in_bytes), update_accepted=True, **options)
    assert audit("hf:demo", port(tmp_path, in_bytes), strict=True, **options).verdict == "agree"
    assert new_findings(audit("hf:demo", port(tmp_path, in_bytes, "- (at == 40)"), **options))


def test_a_port_that_fails_on_all_offsets_is_one_finding(tmp_path):
    failing = program(tmp_path, start="more_ops['offsets'] = lambda r: [dict(error='no')] * len(r['texts'])")
    assert [each.witness["text"] for each in audit("hf:demo", failing, cases="offsets").findings] == ["a"]


def test_other_ids_are_no_finding_of_offsets(tmp_path):
    def lower_case(content):
        content["normalizer"]["normalizers"].append({"type": "Lowercase"})

    found = new_findings(audit("hf:demo", demo_copy(tmp_path, lower_case), cases="offsets"))
    assert [each.op for each in found] == ["encode"]


@pytest.mark.slow
def test_an_unknown_word_is_not_taken_for_an_added_token(tmp_path):
    content = json.loads(real.tokenizer_json("bert").read_bytes())
    content["normalizer"] = {"type": "Sequence", "normalizers": [{"type": "NFKC"}, content["normalizer"]]}
    (path := tmp_path / "tokenizer.json").write_text(json.dumps(content))
    report = audit(f"hf:{real.tokenizer_json('bert')}", f"hf:{path}", cases="offsets", profile="default")
    (finding,) = (each for each in new_findings(report) if each.op == "offsets")
    assert "added token" not in finding.cause


@pytest.mark.slow
def test_tokenizers_0_20_0_loses_the_offsets_of_whole_words(tmp_path, capfd):
    content = json.loads(real.tokenizer_json("gpt2").read_bytes())
    content["model"]["ignore_merges"] = True
    (path := tmp_path / "tokenizer.json").write_text(json.dumps(content))
    (finding,) = new_findings(audit(f"hf:{path}", f"hf@0.20.0:{path}", cases="offsets"))
    assert finding.op == "offsets"
    witness = json.dumps({"text": "one two", "offsets": True})
    assert cli_here(capfd, "show", f"hf:{path}", f"hf@0.20.0:{path}", "--json", witness).returncode == 1
