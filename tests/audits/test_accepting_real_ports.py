"""A published port is green with its accept file, and red once it gets worse on what was accepted."""

import re

import pytest

import real
from auditing import ROOT, audit, new_findings
from examples.published_ports import Tokie

pytestmark = pytest.mark.slow


class LeavesPiecesApart(Tokie):
    def decode(self, ids, *, skip_special):
        super().decode(ids, skip_special=skip_special)
        return [" ".join(map(self.tokenizer.id_to_token, each)) for each in ids]


class LosesSentinels(Tokie):
    def encode(self, texts, **options):
        return super().encode([re.sub(r"<extra_id_\d+>", "<unk>", text) for text in texts], **options)


@pytest.mark.parametrize(
    ("model", "worse", "op", "cases"),
    [
        ("bert", LeavesPiecesApart, "decode", "same_model or decoding_"),
        ("t5", LosesSentinels, "encode", "same_model or added_tokens"),
    ],
)
def test_tokie_cannot_get_worse_behind_its_entries(tmp_path, monkeypatch, model, worse, op, cases):
    real.need_module("tokie")
    monkeypatch.setenv("PYTHONPATH", str(ROOT / "tests"), prepend=":")
    monkeypatch.chdir(ROOT)
    reference, options = f"hf:{real.model(model)}", {"cases": cases, "accept": tmp_path / "accepted.toml"}
    as_it_is = "py:examples.published_ports:Tokie"
    assert audit(reference, as_it_is, update_accepted=True, **options).verdict == "agree"
    assert audit(reference, as_it_is, seed=1, **options).verdict == "agree"
    report = audit(reference, f"py:audits.test_accepting_real_ports:{worse.__name__}", **options)
    assert report.verdict == "differ"
    assert op in {each.op for each in new_findings(report)}


def test_newer_tables_are_one_entry_that_holds_for_marks_and_format_characters(tmp_path, monkeypatch):
    real.need_module("kitoken")
    monkeypatch.chdir(ROOT)
    pair = f"hf:{real.model('bert')}", "py:examples.published_ports:Kitoken"
    options = {"cases": "same_model or code_point", "accept": tmp_path / "accepted.toml"}
    report = audit(*pair, update_accepted=True, **options)
    (tables,) = [each for each in report.findings if "nonspacing marks" in each.cause]
    assert "format character" in tables.cause
    assert audit(*pair, seed=1, **options).verdict == "agree"
