"""Real ports, and planted black boxes, get their true cause. The expected words are model-written."""

import re

import pytest

import real
from auditing import DEMO, ROOT, audit, new_findings, program
from bench.mutation.catalogue import command, faults, write_base

pytestmark = pytest.mark.slow

SEARCH = "same_ or edges or hazards or ordinary or added_tokens or code_points or decoding_ or classes"


def says(findings, pattern):
    """The one finding whose cause and `when` match."""
    (finding,) = (each for each in findings if re.search(pattern, f"{each.cause} {each.when}"))
    return finding


def findings_through_cmd(folder, name, **options):
    fault = next(each for each in (*faults(), *faults(part="labelled")) if each.name == name)
    port = command(fault.write(folder / "port"), fault.quirk)
    return new_findings(audit(f"hf:{write_base(fault.base, folder / 'base')}", f"cmd:{port}", **options))


@pytest.mark.parametrize(
    ("module", "port", "model", "causes"),
    [
        (
            "tokie",
            "Tokie",
            "gpt2",
            ["a tab followed by a contraction", r"letter-like number \(Nl\).*(letter|\\p\{L\})"],
        ),
        (
            "tokie",
            "Tokie",
            "bert",
            [
                "drops a code point that is unassigned",
                "drops `##` .* at the start",
                r"marks \(Mn\) of Unicode 16",
            ],
        ),
        ("tokie", "Tokie", "t5", ["`▁` .* normalizes and splits to nothing"]),
        ("kitoken", "Kitoken", "gpt2", [r"whitespace \(other than a space\) followed by a contraction"]),
        (
            "kitoken",
            "Kitoken",
            "mistral",
            [
                "collapses a run .* `<unk>`",
                "starts afresh .* special token",
                'replaces "▁" by " " after ByteFallback',
            ],
        ),
        (
            "onnxruntime_extensions",
            "OnnxRuntimeExtensions",
            "smollm2",
            ["partly matched added token", "stops decoding at the first bytes that are not UTF-8"],
        ),
    ],
)
def test_a_published_port_gets_its_true_causes(monkeypatch, module, port, model, causes):
    real.need_module(module)
    monkeypatch.chdir(ROOT)
    found = new_findings(audit(f"hf:{real.model(model)}", f"py:examples.published_ports:{port}"))
    assert [says(found, each).confidence for each in causes] == ["confirmed"] * len(causes)
    assert all(each.share_affected <= 1 for each in found)


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("mistral.bpe-read-as-unigram", "reads the BPE model as a Unigram one"),
        ("gpt2.ties-merge-rightmost", "breaks a tie between equal merges from the right"),
        ("gpt2.digits-at-most-3", r"`\\p\{N\}\{1,3\}` in the place of `\\p\{N\}\+`"),
        ("gpt2.chunks-of-1024", "chunks of 1,024 characters"),
        ("gpt2.words-in-default-charset", "into bytes as Windows-1252"),
        ("mistral.byte-tokens-decoded-singly", "never joins bytes into characters"),
        ("bert.subword-prefix-lost", "continuing_subword_prefix is lost"),
        ("bert.specials-only-between-whitespace", "special token for ordinary text .* before .* after"),
    ],
)
def test_a_black_box_fault_is_one_confirmed_finding(tmp_path, name, cause):
    (finding,) = findings_through_cmd(tmp_path, name)
    assert says([finding], cause).confidence == "confirmed"


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("gpt2.cjk-isolated", r"further cut before and after a run of .* U\+4E00 to U\+9FA5"),
        ("gpt2.astral-letters-lost", r"splits a letter \(L\) above U\+FFFF as punctuation"),
    ],
)
def test_a_fault_in_the_class_of_a_script_gets_its_whole_set_at_once(tmp_path, name, cause):
    (finding,) = findings_through_cmd(tmp_path, name, cases="hazards")
    assert says([finding], cause).confidence == "confirmed"


@pytest.mark.parametrize(
    ("name", "cases", "cause"),
    [
        ("mistral-unk.unknowns-dropped", "hazards", "unk_token is lost"),
        ("mistral.bytes-swapped", "hazards", "swaps `<0x9E>` .* and `<0x9F>`"),
        ("bert.unicode-punctuation-only", SEARCH, r"splits a symbol \(S\) as part of a word"),
        ("bert.rare-token-lost-1", "token", "never gives `##©`"),
    ],
)
def test_a_fault_is_not_fitted_one_witness_at_a_time(tmp_path, name, cases, cause):
    (finding,) = findings_through_cmd(tmp_path, name, cases=cases)
    assert says([finding], cause).confidence == "confirmed"


@pytest.mark.parametrize(
    ("name", "profile", "cause"),
    [
        ("t5.score-nudged-1", "quick", r"gives `age` \(545\) a lower score"),
        ("t5.token-lost-1", "default", "never gives `▁Timisoara`.* into `<unused>`"),
    ],
)
def test_one_wrong_unigram_piece_is_one_finding(tmp_path, name, profile, cause):
    (finding,) = findings_through_cmd(tmp_path, name, profile=profile)
    assert says([finding], cause).confidence == "confirmed"


@pytest.mark.parametrize(
    ("model", "encoded", "to_decode", "cause"),
    [
        ("qwen3", "i & 0xFFFF", "i & 0xFFFF", "as if it held ids in 16 bits"),
        ("gpt2", "i - 0x10000 * (i >= 0x8000)", "i if i < 0x8000 else None", "in 16 signed bits"),
    ],
)
def test_ids_held_in_16_bits_are_one_finding(tmp_path, model, encoded, to_decode, cause):
    port = program(
        tmp_path,
        model=real.tokenizer_json(model),
        encode=f"return [{encoded} for i in tokenizer.encode(text, add_special, parse_special)]",
        decode=f"ids = [i for i in ({to_decode} for i in ids) if i is not None]",
    )
    (finding,) = new_findings(audit(f"hf:{real.tokenizer_json(model)}", port, cases=SEARCH))
    assert says([finding], cause).confidence == "confirmed"


def test_no_sentence_is_about_a_stage_that_was_not_checked(tmp_path):
    scrambled = program(tmp_path, encode="if 'q' in text: text = text[::-1]")
    for finding in new_findings(audit(f"hf:{DEMO / 'tokenizer.json'}", scrambled, cases="ordinary")):
        assert finding.confidence == "confirmed" or (finding.stage, finding.fix) == ("unknown", None)


def test_a_fault_that_no_change_explains_is_one_finding(tmp_path):
    (finding,) = findings_through_cmd(tmp_path, "gpt2-llama3.digit-count-not-reset")
    assert finding.confidence != "confirmed"
    assert "a run of 7 or more of a decimal digit" in finding.when


def test_a_wrong_id_is_not_fitted_again_where_its_patch_misplaces_it(monkeypatch):
    """The port takes some pieces for bytes, so it loses `(2000)` and gives `▁29,` for the `)` in it."""
    real.need_module("onnxruntime_extensions")
    monkeypatch.chdir(ROOT)
    sources = f"hf:{real.model('t5')}", "py:examples.published_ports:OnnxRuntimeExtensions"
    found = new_findings(audit(*sources, cases="hazards or tokens_alone", profile="default"))
    assert found
    assert not [each for each in found if ")" in each.witness.get("text", "")[1:]]
