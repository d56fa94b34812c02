"""`tokequiv prove`, and what `check` and `convert` make of a proof."""

import json
from unittest import mock

import pytest

import real
from auditing import DEMO, audit, cli_here, demo_copy, lose_bos, new_findings, program
from bench.mutation.edits import metaspace, split
from tokequiv.formats.tokenizer_json import read_tokenizer_json
from tokequiv.formats.write_gguf import write_gguf
from tokequiv.prove.argument import Argument
from tokequiv.report.facts import coverage, tally

pytestmark = pytest.mark.plumbing

REFERENCE = DEMO / "tokenizer.json"
STAGES = ("added-tokens", "normalizer", "pre-tokenizer", "model", "post-processor")


def idle_step(content):
    """No space is left by then, but the prover has no rule for that."""
    content["normalizer"]["normalizers"].append(
        {"type": "Replace", "pattern": {"String": "  "}, "content": ""}
    )


def rare_cut(content):
    """It cuts only after 300 letters, and only before a token that no search would put there."""
    content["pre_tokenizer"] = split("q{300}z7t", "MergedWithPrevious")


@pytest.mark.parametrize("other", ["gguf:demo", "spm:demo"])
def test_a_proof_has_a_line_for_each_stage_and_says_what_it_assumes(other, capfd):
    done = cli_here(capfd, "prove", "demo", other)
    lines = done.stdout.splitlines()
    assert done.returncode == 0 and lines[-1].startswith("PROVED")
    assert tuple(line.split()[0] for line in lines if "  equal  " in line) == STAGES
    assert ("parse_special=false" in done.stdout) == (other == "spm:demo")


@pytest.mark.slow
def test_a_witness_is_a_finding_that_replays(tmp_path, capfd):
    done = cli_here(
        capfd, "prove", REFERENCE, demo_copy(tmp_path, rare_cut), "--report-dir", tmp_path / "out"
    )
    assert done.returncode == 1 and "Reproduce with" in done.stdout
    report = json.loads((tmp_path / "out" / "report.json").read_bytes())
    assert report["sources"][1]["proof"]["result"] == "refuted"
    assert "proof" in report["findings"][0]["checks"]
    assert cli_here(capfd, *report["findings"][0]["replay"][1:]).returncode == 1


@pytest.mark.slow
@pytest.mark.parametrize(("pattern", "status"), [("(?<=t)h", 1), ("(?<= )h", 2)])
def test_an_unknown_construct_is_searched_and_never_proved(pattern, status, tmp_path, capfd):
    other = demo_copy(tmp_path, lambda content: content.update(pre_tokenizer=split(pattern)))
    done = cli_here(capfd, "prove", REFERENCE, other, "--profile", "quick")
    assert done.returncode == status
    assert "does not know the construct '(?<=" in done.stdout
    assert ("UNDECIDED at the stage pre-tokenizer" in done.stdout) == (status == 2)


@pytest.mark.slow
def test_a_program_cannot_be_proved_and_a_runtime_stands_for_its_file(tmp_path, capfd):
    done = cli_here(capfd, "prove", REFERENCE, program(tmp_path))
    assert done.returncode == 2 and "no tokenizer file" in done.stderr
    done = cli_here(capfd, "prove", REFERENCE, "llamacpp:demo")
    assert done.returncode == 0 and "Only `tokequiv check` tries llamacpp" in done.stdout


def test_an_audit_says_for_each_candidate_whether_encoding_was_proved(tmp_path):
    candidates = ("gguf:demo", "spm:demo", demo_copy(tmp_path, lose_bos), program(tmp_path))
    report = audit(REFERENCE, *candidates, cases="test_proof or text_edges")
    results = [each.proof and each.proof.result for each in report.sources]
    assert results == [None, "proved", "proved", "refuted", None]
    assert "Encoding was proved for gguf, and searched for spm, hf-2, cmd." in tally(report)


@pytest.mark.slow
@pytest.mark.parametrize("stage", ["normalizer", "decoder"])
def test_a_difference_that_is_neither_shown_nor_proved_fails_only_under_strict(stage, tmp_path):
    def idle_decoder(content):
        content["decoder"]["decoders"].append({"type": "Fuse"})

    other = demo_copy(tmp_path, idle_step if stage == "normalizer" else idle_decoder)
    lenient, strict = (audit(REFERENCE, other, strict=each) for each in (False, True))
    assert (lenient.verdict, strict.verdict) == ("agree", "differ") and not new_findings(strict)
    assert lenient.sources[1].proof.result == ("undecided" if stage == "normalizer" else "proved")
    assert any(note.startswith("No input shows this") and stage in note for note in lenient.sources[1].notes)


@pytest.mark.slow
def test_a_difference_that_is_proved_harmless_passes_under_strict(tmp_path):
    report = audit(
        REFERENCE, demo_copy(tmp_path, lambda c: c["normalizer"]["normalizers"].reverse()), strict=True
    )
    assert report.verdict == "agree" and not report.sources[1].unsettled


@pytest.mark.slow
def test_a_proof_that_an_engine_contradicts_is_our_own_fault(tmp_path, capfd):
    other = demo_copy(tmp_path, lose_bos)
    with mock.patch("tokequiv.audit.proofs.argue", return_value=Argument(())):
        for command in (["check", "--no-cache"], ["prove"]):  # or the false proof would be kept
            done = cli_here(capfd, *command, REFERENCE, other, cases="test_proof or same_model")
            assert done.returncode == 2 and "a fault of tokequiv's own" in done.stdout


@pytest.mark.slow
def test_a_runtime_is_searched_and_blamed_where_its_file_is_proved(tmp_path):
    """llama.cpp does not strip accents as BERT's normalizer does, whatever the file says."""
    real.need_module("llama_cpp")
    reference = real.tokenizer_json("bert")
    write_gguf(read_tokenizer_json(reference), gguf := tmp_path / "model.gguf", pre=None, embed_json=False)
    report = audit(reference, f"llamacpp:{gguf}", cases="test_proof or hazards")
    assert report.verdict == "differ" and report.sources[1].proof.result == "proved"
    assert "The file is right" in new_findings(report)[0].blame

    first = metaspace("first", splits=False)
    reference = demo_copy(tmp_path, lambda content: content.update(normalizer=None, pre_tokenizer=first))
    write_gguf(read_tokenizer_json(reference), gguf := tmp_path / "first.gguf", pre=None, embed_json=False)
    report = audit(reference, f"llamacpp:{gguf}", cases="test_proof or hazards")
    assert report.sources[1].proof.result == "refuted"
    assert new_findings(report)[0].blame.startswith("The runtime is wrong")


@pytest.mark.slow
def test_convert_says_that_its_output_is_proved(tmp_path, capfd):
    done = cli_here(
        capfd, "convert", "hf:demo", "--out", tmp_path / "a.gguf", cases="test_proof or same_model"
    )
    assert done.stdout.splitlines()[-1].startswith("The output is proved")


@pytest.mark.slow
def test_a_tokenizer_embedded_in_a_gguf_is_no_third_side_of_a_proof(tmp_path, capfd):
    write_gguf(read_tokenizer_json(REFERENCE), gguf := tmp_path / "a.gguf", pre=None, embed_json=True)
    done = cli_here(capfd, "prove", REFERENCE, gguf)
    assert done.returncode == 0 and done.stdout.count("  candidate  ") == 1


def test_sweeps_are_left_out_only_where_a_proof_covers_the_engines(tmp_path):
    sweeps = ("tokens_alone", "tokens_in_context", "merges_and_their_rivals")
    others = demo_copy(tmp_path / "open", idle_step), f"spm:{DEMO / 'tokenizer.model'}"
    report = audit(REFERENCE, demo_copy(tmp_path), *others, cases=" or ".join(["test_proof", *sweeps]))
    assert [each.proof.result for each in report.sources[1:]] == ["proved", "undecided", "proved"]
    swept = [each for each in report.checks if each.name in sweeps]
    assert len(swept) == 9
    for check in swept:
        left_out = check.candidate == report.sources[1].id
        assert (check.inputs == 0) == left_out == ("encoding is proved" in (check.reason or ""))
    assert dict(coverage(report))["merges"].endswith("; a proof covers all")
