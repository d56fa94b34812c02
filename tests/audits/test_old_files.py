"""What the tokenizers library loads although no file is saved so today."""

import json

import pytest
from tokenizers import __version__

import real
from auditing import audit, demo_copy, new_findings
from bare import described
from source_files import write_byte_tokenizer
from tokequiv.formats.description import STAGE_FIELDS
from tokequiv.formats.tokenizer_json import parse_tokenizer_json

UNTYPED = {
    "bert": ("normalizer", "post_processor", "decoder"),
    "t5": ("post_processor",),
    "mistral": ("normalizer", "post_processor"),
    "roberta": ("post_processor",),
}
on_line_0 = pytest.mark.skipif(
    not __version__.startswith("0."), reason="this is how releases before 1.0 load"
)


@on_line_0
@pytest.mark.parametrize("name", UNTYPED)
def test_steps_without_a_type_are_read_as_the_library_reads_them(name):
    from tokenizers import Tokenizer

    content = json.loads(real.tokenizer_json(name).read_bytes())
    content |= {"model": {"type": "BPE", "vocab": {"a": 0}, "merges": []}, "added_tokens": []}
    for stage in UNTYPED[name]:
        del content[stage]["type"]
    saved = json.loads(Tokenizer.from_str(json.dumps(content)).to_str())
    ours, theirs = (parse_tokenizer_json(each, name) for each in (content, saved))
    for stage in STAGE_FIELDS.values():
        assert list(getattr(ours, stage)) == list(getattr(theirs, stage))


@on_line_0
def test_a_piece_that_shares_its_id_is_tried(tmp_path):
    def file(name, shares):
        path = write_byte_tokenizer(tmp_path / name / "tokenizer.json", ["ab"])
        content = json.loads(path.read_bytes())
        content["model"]["merges"] = [["a", "b"], *[["q", "z"]] * shares]
        content["model"]["vocab"] = ({"qz": 256} if shares else {}) | content["model"]["vocab"]
        path.write_text(json.dumps(content))
        return path

    assert described("hf", file("shared", True)).ids["qz"] == 256
    findings = new_findings(audit(file("shared", True), file("alone", False), cases="same_ or tokens_alone"))
    assert [each.witness for each in findings if each.op == "encode"] == [{"text": "qz"}]


@on_line_0
def test_renumbered_added_tokens_are_named(tmp_path):
    real.need_program("node")

    def declare_past_a_gap(content):
        index = len(content["model"]["vocab"]) + 5
        content["added_tokens"].append(content["added_tokens"][0] | {"id": index, "content": "<late>"})

    path = demo_copy(tmp_path, declare_past_a_gap)
    findings = new_findings(audit(f"hf:{path}", f"js:{path}", cases="same_ or added_tokens"))
    assert any("renumbered the file's added tokens: '<late>' from" in each.cause for each in findings)
