"""Saved settings, ids past the vocabulary, stray bytes in a stream, and text that is not Unicode."""

import json
import shutil

import pytest

import real
from auditing import DEMO, audit, cli_here, demo_copy, new_findings, program

PAD = {"direction": "Right", "pad_to_multiple_of": None, "pad_id": 0, "pad_type_id": 0, "pad_token": "[PAD]"}
AT_128 = {
    "truncation": {"direction": "Right", "max_length": 128, "strategy": "LongestFirst", "stride": 0},
    "padding": {"strategy": {"Fixed": 128}, **PAD},
}


def assert_replays(capfd, *findings):
    assert [cli_here(capfd, *each.replay[1:]).returncode for each in findings] == [1] * len(findings)


def test_truncation_and_padding_that_only_the_candidate_has_are_two_findings(tmp_path, capfd):
    bert, saved = real.tokenizer_json("bert"), tmp_path / "tokenizer.json"
    saved.write_text(json.dumps(json.loads(bert.read_bytes()) | AT_128))
    found = new_findings(audit(bert, saved, cases="saved or hazards"))
    assert sorted(each.fix for each in found) == [
        f'Set "{key}" to null in the file.' for key in sorted(AT_128)
    ]
    assert [len(each.actual) for each in found] == [128, 128]
    assert_replays(capfd, *found)


def test_settings_that_the_reference_has_are_no_finding(tmp_path):
    saved = demo_copy(tmp_path, lambda content: content.update(AT_128))
    report = audit(saved, saved, "hf:demo", cases="saved or same_model")
    assert report.verdict == "agree"
    assert [each.status for each in report.checks if each.name.startswith("saved")] == [
        "agree",
        "not-checked",
    ]


def test_padding_that_both_have_hides_no_truncation(tmp_path):
    padded = demo_copy(tmp_path / "a", lambda content: content.update(padding=AT_128["padding"]))
    cut = AT_128 | {"truncation": AT_128["truncation"] | {"max_length": 16}}
    (finding,) = audit(
        padded, demo_copy(tmp_path / "b", lambda content: content.update(cut)), cases="saved"
    ).findings
    assert "truncation" in finding.cause


def test_accepted_padding_hides_neither_other_padding_nor_truncation(tmp_path):
    def audited(settings, **options):
        saved = demo_copy(tmp_path, lambda content: content.update(settings))
        return audit(
            "hf:demo", saved, cases="saved or same_model", accept=tmp_path / "accepted.toml", **options
        )

    padded = {"padding": AT_128["padding"]}
    assert audited(padded, update_accepted=True).verdict == audited(padded).verdict == "agree"
    assert audited({"padding": {"strategy": {"Fixed": 64}, **PAD}}).verdict == "differ"
    assert audited(AT_128).verdict == "differ"


def test_an_id_that_the_model_can_emit_past_the_vocabulary(tmp_path, capfd):
    gpt2 = shutil.copy(real.tokenizer_json("gpt2"), tmp_path)
    strict = program(
        tmp_path, model=gpt2, decode="if max(ids, default=0) > 50256: return dict(error='no such id')"
    )
    sound = program(tmp_path / "sound", model=gpt2)
    assert not audit(gpt2, strict, cases="past_the").findings
    (tmp_path / "config.json").write_text('{"vocab_size": 50304}')
    (finding,) = audit(gpt2, strict, sound, cases="past_the").findings
    assert (finding.kind, finding.affected["ids"]) == ("error", ("50257..50303",))
    assert "vocab_size" in finding.cause
    assert_replays(capfd, finding)


def test_ids_that_sentencepiece_cannot_hold_are_tolerated(tmp_path):
    folder = shutil.copytree(DEMO, tmp_path / "model")
    (folder / "config.json").write_text('{"vocab_size": 4000}')
    report = audit(f"hf:{folder}", f"spm:{folder}", cases="same_model or past_the")
    assert (report.verdict, "extra-ids" in [each.rule for each in report.findings]) == ("agree", True)


STREAM = """
def stream(given, skip):
    start, text = (tokenizer.decode(ids, skip) for ids in (given["prompt"], given["prompt"] + given["ids"]))
    {fault}
    return [text[len(start):]]
more_ops["stream"] = lambda request: [stream(each, request["skip_special"]) for each in request["streams"]]
"""


@pytest.mark.parametrize(
    ("fault", "kinds"),
    [
        ("", []),
        ("if '\\ufffd' in text: return dict(error='not UTF-8')", ["error"]),
        ("text = text.partition('\\ufffd')[0]", ["mismatch"]),
    ],
)
def test_a_stray_byte_in_a_stream(tmp_path, capfd, fault, kinds):
    mistral = real.tokenizer_json("mistral")
    report = audit(mistral, program(tmp_path, model=mistral, start=STREAM.format(fault=fault)), cases="stray")
    assert [each.kind for each in new_findings(report)] == kinds
    assert sum(each.inputs for each in report.checks) > 20
    assert_replays(capfd, *new_findings(report))


@pytest.mark.skipif(not real.version("tokenizers").startswith("0."), reason="1.0 has another streamer")
def test_the_streamer_of_tokenizers_raises_on_a_stray_byte_after_a_newline(tmp_path, capfd):
    mistral = real.tokenizer_json("mistral")
    sound = program(tmp_path, model=mistral, start=STREAM.format(fault=""))
    assert "not UTF-8" in " ".join(audit(mistral, sound, cases="stray").sources[0].notes)
    witness = json.dumps({"prompt": [], "ids": [264, 13, 198, 264]})
    assert cli_here(capfd, "show", sound, mistral, "--json", witness).returncode == 1
    (finding,) = new_findings(audit(sound, mistral, cases="stray"))
    assert "Invalid prefix" in finding.error


LONE = "if any('\\ud800' <= char <= '\\udfff' for char in text): "
BYTES = "more_ops['encode_bytes'] = lambda r: [os._exit(3) if 'ff' in each else [] for each in r['hex']]"


@pytest.mark.plumbing
@pytest.mark.parametrize(
    ("start", "encode", "status", "witness"),
    [
        ("", LONE + "os._exit(3)", "not-checked", None),
        ("wants = ['lone-surrogates']", LONE + "return dict(error='no text')", "agree", None),
        ("wants = ['lone-surrogates']", LONE + "os._exit(3)", "differ", "eda0bd"),
        ("wants = ['bytes']\n" + BYTES, "", "differ", "ff"),
    ],
)
def test_text_that_is_not_unicode_goes_to_a_program_that_asks(
    tmp_path, capfd, start, encode, status, witness
):
    report = audit(
        "hf:demo",
        program(tmp_path, start=start, encode=encode),
        cases="not_unicode",
        report_dir=tmp_path / "out",
    )
    assert [each.status for each in report.checks if "unicode" in each.name] == [status]
    assert [each.witness["hex"] for each in report.findings] == [witness] * bool(witness)
    assert_replays(capfd, *report.findings)


@pytest.mark.slow
def test_llama_cpp_aborts_on_a_code_point_past_unicode_and_that_can_be_accepted(tmp_path):
    real.need_module("llama_cpp")
    sources = real.tokenizer_json("gpt2"), f"llamacpp:{real.gguf('gpt-2')}"
    options = {"cases": "same_model or not_unicode", "accept": tmp_path / "accepted.toml"}
    (finding,) = audit(*sources, update_accepted=True, **options).findings
    assert (finding.kind, finding.witness["hex"]) == ("crash", "f4908080")
    assert audit(*sources, **options).verdict == "agree"
