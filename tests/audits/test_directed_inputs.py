"""A difference between two files gets an input that shows it, from the cases that compare the files alone."""

import json

import pytest
import regex

from auditing import audit, demo_copy, new_findings, program
from tokequiv.formats.steps import BYTE_SPELLING, replace_step, split_step
from tokequiv.formats.surface import BYTE_ALPHABET

CASES = "same_"
ACCOUNT = r"[A-Z]{2}\d{2} \d{4}"


def with_step(folder, stage, at, step):
    """A copy of the demo with one more step in a stage."""

    def edit(content):
        if stage == "pre_tokenizer":
            content[stage] = step
        else:
            content[stage][f"{stage}s"].insert(at, step)

    return demo_copy(folder, edit)


def witnesses(reference, candidates):
    """The witness of each candidate's only finding."""
    report = audit(reference, *candidates, cases=CASES)
    findings = {finding.candidate: finding for finding in new_findings(report)}
    assert report.errors == ()
    assert sorted(each.candidate for each in new_findings(report)) == sorted(s.id for s in report.sources[1:])
    return [findings[source.id].witness for source in report.sources[1:]]


def test_a_normalizers_pattern_gets_a_witness(tmp_path):
    patterns = [ACCOUNT, r"(?<=No\.)\p{Greek}{3}(?!\d)", r"^(?i:begin)-\d{3}$"]
    steps = [replace_step("Regex", pattern, "#") for pattern in patterns]
    candidates = [with_step(tmp_path / str(at), "normalizer", 0, step) for at, step in enumerate(steps)]
    for pattern, witness in zip(patterns, witnesses(demo_copy(tmp_path), candidates), strict=True):
        assert regex.search(pattern, witness["text"], regex.MULTILINE)


def test_a_lost_alternative_gets_a_witness(tmp_path):
    def replacing(name, pattern):
        return with_step(tmp_path / name, "normalizer", 0, replace_step("Regex", pattern, "#"))

    reference = replacing("a", r"\d{3}-(?:north|south|east)-\d{3}|@\w{5}@")
    candidate = replacing("b", r"\d{3}-(?:north|east)-\d{3}|@\w{5}@")
    assert "-south-" in witnesses(reference, [candidate])[0]["text"]


def test_a_pattern_after_other_steps_gets_a_witness(tmp_path):
    candidates = [
        with_step(tmp_path / "a", "normalizer", 2, replace_step("Regex", r"\A▁[A-Z]{4}▁\d{3}", "#")),
        with_step(tmp_path / "b", "pre_tokenizer", 0, split_step(r"(?<=\d{4}▁e)n(?=_{2})")),
        with_step(tmp_path / "c", "pre_tokenizer", 0, split_step(r"_\d{4}_i")),
    ]
    first, second, third = (each["text"] for each in witnesses(demo_copy(tmp_path), candidates))
    assert regex.match(r"[A-Z]{4}[ ▁]\d{3}", first)
    assert regex.search(r"\d{4}[ ▁]en__", second)
    assert regex.search(r"_\d{4}_i.", third)


def test_a_decoders_pattern_gets_a_witness(tmp_path):
    candidate = with_step(tmp_path / "a", "decoder", 3, replace_step("Regex", ACCOUNT, "#"))
    (finding,) = new_findings(audit(demo_copy(tmp_path), candidate, cases=CASES))
    assert (finding.op, finding.actual) == ("decode", "#")
    assert regex.fullmatch(ACCOUNT, finding.expected)


def marked_bpe(path, prefix, suffix, byte_level, lost=None):
    """A BPE that builds "quartz" from three parts, with a mark on a word's later pieces or on its last."""
    merges = [
        ("q", f"{prefix}u"),
        (f"{prefix}a", f"{prefix}r"),
        (f"{prefix}t", f"{prefix}z{suffix}"),
        ("qu", f"{prefix}ar"),
        ("quar", f"{prefix}tz{suffix}"),
    ]
    letters = BYTE_ALPHABET if byte_level else "abcdefghijklmnopqrstuvwxyz"
    pieces = ["<unk>", *(a + letter + b for letter in letters for a in ("", prefix) for b in ("", suffix))]
    pieces += [left + right.removeprefix(prefix) for left, right in merges]
    model = {
        "type": "BPE",
        "unk_token": "<unk>",
        "continuing_subword_prefix": prefix or None,
        "end_of_word_suffix": suffix or None,
        "vocab": {piece: index for index, piece in enumerate(dict.fromkeys(pieces))},
        "merges": [merge for at, merge in enumerate(merges) if at != lost],
    }
    steps = [{"type": "Whitespace"}, *[BYTE_SPELLING] * byte_level]
    content = {"version": "1.0", "added_tokens": [], "model": model}
    path.write_text(json.dumps(content | {"pre_tokenizer": {"type": "Sequence", "pretokenizers": steps}}))
    return path


@pytest.mark.slow
@pytest.mark.library
@pytest.mark.parametrize(
    "marks", [("##", "", False), ("", "</w>", False), ("##", "</w>", False), ("##", "", True)], ids=str
)
def test_a_lost_merge_of_marked_pieces_gets_a_witness(tmp_path, marks):
    texts = {1: "ar", 2: "tz", 4: "quartz"}
    candidates = [marked_bpe(tmp_path / f"{lost}.json", *marks, lost) for lost in texts]
    found = witnesses(marked_bpe(tmp_path / "whole.json", *marks), candidates)
    assert [text in each["text"] for text, each in zip(texts.values(), found, strict=True)] == [True] * 3


def test_a_port_that_loses_the_suffix_is_told_so(tmp_path):
    reference, port = marked_bpe(tmp_path / "whole.json", "", "</w>", False), tmp_path / "port.json"
    port.write_text(
        reference.read_text().replace('"end_of_word_suffix": "</w>"', '"end_of_word_suffix": null')
    )
    (finding,) = new_findings(audit(reference, program(tmp_path, model=port), cases="ordinary"))
    assert (finding.confidence, finding.cause[:26]) == ("confirmed", "end_of_word_suffix is lost")


def test_a_lost_merge_of_marked_pieces_keeps_the_id_of_release_0_1_0(tmp_path):
    sources = [marked_bpe(tmp_path / f"{lost}.json", "##", "", False, lost) for lost in (None, 4)]
    assert [finding.id for finding in new_findings(audit(*sources, cases=CASES))] == ["f574c9ea5e"]
