"""An accepted difference keeps a run green, and hides no other."""

import pytest

from auditing import DEMO, audit, demo_copy, new_findings, program
from stored_faults import with_config

pytestmark = pytest.mark.plumbing

REFERENCE = f"hf:{DEMO / 'tokenizer.json'}"
CASES = "same_ or hazards or generated_text"
DROPS_JOINER = "text = text.replace('\\u200d', '')\n"


@pytest.fixture(scope="module")
def accepted(tmp_path_factory):
    folder = tmp_path_factory.mktemp("accepted")
    path = folder / "accepted.toml"
    report = audit(
        REFERENCE, program(folder, encode=DROPS_JOINER), cases=CASES, accept=path, update_accepted=True
    )
    assert report.verdict == "agree"
    assert [each.status for each in report.findings] == ["accepted"]
    return path


def test_it_holds_for_another_seed_and_another_command_line(accepted, tmp_path):
    report = audit(REFERENCE, program(tmp_path, encode=DROPS_JOINER), cases=CASES, accept=accepted, seed=5)
    (finding,) = report.findings
    assert (report.verdict, finding.status, finding.witness) == ("agree", "accepted", {"text": "\u200d"})
    assert finding.count > 1


@pytest.mark.parametrize(
    ("fault", "witness"),
    [
        ("text = text.replace('\\u200b', '')", "\u200b"),
        ("text = text.replace('\\U0001f469', '')", "\U0001f469"),
    ],
    ids=["the same symptom", "in the same inputs"],
)
def test_it_hides_no_other_fault(accepted, tmp_path, fault, witness):
    report = audit(REFERENCE, program(tmp_path, encode=DROPS_JOINER + fault), cases=CASES, accept=accepted)
    assert [each.witness for each in new_findings(report)] == [{"text": witness}]
    assert len({each.id for each in report.findings}) == 2


def test_it_does_not_cover_another_fault_on_the_same_character(accepted, tmp_path):
    other = program(tmp_path, encode="text = text.replace('\\u200d', '?')")
    assert audit(REFERENCE, other, cases="hazards", accept=accepted).verdict == "differ"


@pytest.mark.parametrize(
    ("op", "known", "worse", "cases"),
    [
        ("encode", "text = text.replace('\\u200b', '')", "text = text.partition('\\u200b')[0]", "hazards"),
        (
            "encode",
            "text = text.replace('\\r', '\\n')",
            "text = text.replace('\\r\\n\\r\\n', '')",
            "hazards",
        ),
        (
            "decode",
            "ids = [each for each in ids if each != 300]",
            "ids = ids[: ids.index(300)] if 300 in ids else ids",
            "hazards or decoding_real_text",
        ),
    ],
    ids=["all after U+200B", "every blank line", "all after an id"],
)
@pytest.mark.slow
def test_a_port_that_gets_worse_on_its_trigger_goes_red(tmp_path, op, known, worse, cases):
    options = {"cases": cases, "accept": tmp_path / "accepted.toml"}
    port = program(tmp_path, **{op: known})
    assert audit(REFERENCE, port, update_accepted=True, **options).verdict == "agree"
    assert audit(REFERENCE, port, seed=1, **options).verdict == "agree"
    report = audit(REFERENCE, program(tmp_path, **{op: f"{worse}\n{known}"}), **options)
    assert report.verdict == "differ"
    assert new_findings(report)


def test_runs_of_spaces_beside_a_trigger_are_excused(tmp_path):
    """The demo has tokens for such runs, so the next word's ids depend on what stands before the run."""
    corpus = tmp_path / "texts.txt"
    corpus.write_text("’  a  ''\nb  ’   c  d\n’ <s>  a\na’ \x01  b\n", "utf-8")
    port = program(tmp_path, encode="text = text.replace('\\u2019', chr(39))")
    options = {"cases": "ordinary", "corpus": [corpus], "accept": tmp_path / "accepted.toml"}
    assert audit(REFERENCE, port, update_accepted=True, **options).verdict == "agree"


@pytest.mark.slow
def test_a_chat_that_gets_worse_in_an_accepted_way_goes_red(tmp_path):
    def rendering(content):
        return with_config(tmp_path, chat_template=("(message['content'] or '')", content))

    options = {"cases": "same_model or test_chat", "accept": tmp_path / "accepted.toml"}
    trims = "((message['content'] or '') | trim)"
    assert audit(REFERENCE, rendering(trims), update_accepted=True, **options).verdict == "agree"
    assert audit(REFERENCE, rendering(trims), seed=1, **options).verdict == "agree"
    worse = f"({trims}[:20] if {trims} != (message['content'] or '') else {trims})"
    assert audit(REFERENCE, rendering(worse), **options).verdict == "differ"


@pytest.mark.parametrize(("strict", "verdict"), [(False, "agree"), (True, "differ")])
def test_a_fixed_difference_is_stale(accepted, tmp_path, strict, verdict):
    report = audit(REFERENCE, program(tmp_path), cases="hazards", accept=accepted, strict=strict)
    assert (report.verdict, len(report.stale), report.findings) == (verdict, 1, ())


def test_a_trigger_grows_and_the_reason_stays(accepted, tmp_path):
    path = tmp_path / "accepted.toml"
    path.write_text(accepted.read_text().replace('reason = ""', 'reason = "known"  # see the tracker'))
    wider = program(tmp_path, encode=DROPS_JOINER + "text = text.replace('\\u200b', '')")
    audit(REFERENCE, wider, cases="hazards", accept=path, update_accepted=True)
    report = audit(REFERENCE, wider, cases=CASES, accept=path)
    assert [(each.status, each.reason) for each in report.findings] == [("accepted", "known")]
    assert "# see the tracker" in path.read_text()


@pytest.mark.slow
def test_an_accepted_stage_does_not_cover_a_further_change_to_it(tmp_path):
    def with_steps(*kinds):
        steps = [{"type": kind} for kind in kinds]
        return demo_copy(
            tmp_path, lambda c: c["normalizer"].update(normalizers=steps + c["normalizer"]["normalizers"])
        )

    path = tmp_path / "accepted.toml"
    audit(REFERENCE, with_steps("NFC"), cases=CASES, accept=path, update_accepted=True)
    assert audit(REFERENCE, with_steps("NFC"), cases=CASES, accept=path, seed=3).verdict == "agree"
    assert audit(REFERENCE, with_steps("NFC", "Lowercase"), cases=CASES, accept=path).verdict == "differ"


def test_tolerated_differences_fail_only_under_strict():
    verdicts = [
        audit(REFERENCE, "spm:demo", cases="decoding_ or hazards", strict=each).verdict for each in (0, 1)
    ]
    assert verdicts == ["agree", "differ"]


@pytest.mark.slow
def test_a_trigger_that_is_most_of_any_text_is_not_accepted(tmp_path, monkeypatch):
    monkeypatch.setattr("tokequiv.explain.patch_search._MOST_FITS", 0)  # a change would predict this fault
    drops_an_id = program(tmp_path, encode="return tokenizer.encode(text, add_special, parse_special)[:-1]")
    report = audit(REFERENCE, drops_an_id, cases="hazards", accept=tmp_path / "a.toml", update_accepted=True)
    assert report.verdict == "differ"
    assert any("cannot be accepted" in note for note in report.sources[1].notes)


@pytest.mark.slow
def test_an_accepted_crash_hides_no_fault_in_other_characters(tmp_path):
    dies = "if any('\\u4e00' <= char <= '\\u9fff' for char in text): os._exit(3)\n"
    path = tmp_path / "accepted.toml"
    audit(REFERENCE, program(tmp_path, encode=dies), cases="hazards", accept=path, update_accepted=True)
    report = audit(REFERENCE, program(tmp_path, encode=dies + DROPS_JOINER), cases="hazards", accept=path)
    assert [each.witness for each in new_findings(report)] == [{"text": "\u200d"}]
