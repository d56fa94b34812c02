"""A second audit uses what the first made, and finds just what it would have found without."""

import time
from contextlib import contextmanager
from dataclasses import dataclass, replace
from unittest import mock

import pytest

from auditing import DEMO, audit, cli_here, demo_copy, lose_bos, new_findings, program
from tokequiv.adapters import fingerprint
from tokequiv.adapters.kept_answers import KeptAnswers
from tokequiv.adapters.runner import Runner
from tokequiv.audit import proofs, session
from tokequiv.formats.cache import Cache
from tokequiv.inputs import seams, vocabulary
from tokequiv.ops.answers import Failure
from tokequiv.ops.encode import Encode

pytestmark = pytest.mark.plumbing

CASES = "test_proof or tokens_alone or ordinary_texts"


@pytest.fixture(autouse=True)
def kept(tmp_path, monkeypatch):
    monkeypatch.setenv("TOKEQUIV_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache" / "audits-v1"


@dataclass
class Made:
    inputs: bool = False
    answers: bool = False
    proof: bool = False


@contextmanager
def watching():
    """What an audit makes anew."""
    made = Made()
    with (
        mock.patch.object(vocabulary, "surfaces", wraps=vocabulary.surfaces) as inputs,
        mock.patch.object(KeptAnswers, "keep", autospec=True, side_effect=KeptAnswers.keep) as answers,
        mock.patch.object(proofs, "argue", wraps=proofs.argue) as proof,
    ):
        yield made
    made.inputs, made.answers, made.proof = inputs.called, answers.called, proof.called


def made_by(*sources, **options):
    with watching() as made:
        assert audit(*sources, cases=CASES, **options).verdict == "differ"
    return made


@pytest.mark.slow
def test_each_part_of_the_key_makes_a_miss_when_it_changes(tmp_path):
    pair = demo_copy(tmp_path / "reference"), demo_copy(tmp_path / "candidate", lose_bos)
    everything = Made(inputs=True, answers=True, proof=True)
    assert made_by(*pair) == everything
    assert made_by(*pair) == Made()
    assert made_by(*pair, seed=1) == Made(inputs=True, answers=True)
    assert made_by(*pair, profile="default") == Made(inputs=True, answers=True)
    for text in ("one text", "another"):
        (corpus := tmp_path / "corpus.txt").write_text(text)
        assert made_by(*pair, corpus=[corpus]) == Made(answers=True)
    with mock.patch.object(fingerprint, "_libraries", return_value=["another hypothesis"]):
        assert made_by(*pair) == everything
    (code := tmp_path / "code.py").write_text("another tokequiv")
    with mock.patch.object(fingerprint, "packaged", return_value=code):
        assert made_by(*pair) == everything
    with mock.patch.object(Runner, "version", property(lambda _: "0.0.1", lambda *_: None)):
        assert made_by(*pair) == Made(answers=True)
    assert made_by(*pair) == Made()
    pair[1].write_bytes(pair[1].read_bytes() + b"\n")
    assert made_by(*pair) == Made(proof=True)
    (tmp_path / "reference" / "tokenizer_config.json").write_text("{}")
    assert made_by(*pair).answers
    demo_copy(tmp_path / "reference", lambda content: content.update(decoder=None))
    assert made_by(*pair) == everything


def but_for_time(report):
    return replace(report, seconds=0)


@pytest.mark.slow
def test_reports_are_equal_without_the_cache_with_it_and_after_damage(tmp_path, kept):
    sources = (
        DEMO / "tokenizer.json",
        demo_copy(tmp_path, lambda content: content["model"]["merges"].pop(0)),
        program(tmp_path, encode='text = text.replace("\\u200b", "")'),
    )
    uncached = but_for_time(audit(*sources, no_cache=True))
    assert new_findings(uncached) and not kept.exists()
    assert but_for_time(audit(*sources)) == uncached
    assert but_for_time(audit(*sources)) == uncached
    for path in kept.iterdir():
        data = path.read_bytes()
        path.write_bytes(data[:-1] + bytes([data[-1] ^ 1]))
    assert but_for_time(audit(*sources)) == uncached
    with watching() as made:
        audit(*sources, cases=CASES)
    assert not made.proof


@pytest.mark.slow
def test_a_reference_that_lacks_an_option_is_reported_alike():
    sources = f"spm:{DEMO / 'tokenizer.model'}", DEMO / "tokenizer.json"
    first, second = (but_for_time(audit(*sources, cases="test_hazards or added_tokens")) for _ in range(2))
    assert first == second and any(check.reason for check in first.checks)


@pytest.mark.slow
def test_a_candidate_is_asked_afresh_and_so_is_a_program_as_the_reference(tmp_path):
    for order in (1, -1):
        for code, verdict in (("", "agree"), ("text = text.lower()", "differ")):
            sources = DEMO / "tokenizer.json", program(tmp_path, encode=code)
            assert audit(*sources[::order], cases="code_and_chat").verdict == verdict


def test_no_cache_reads_nothing_and_writes_nothing(tmp_path, kept, capfd):
    pair = DEMO / "tokenizer.json", demo_copy(tmp_path, lose_bos)
    made_by(*pair)
    touched = {path: path.stat().st_mtime_ns for path in kept.iterdir()}
    with watching() as made:
        assert cli_here(capfd, "check", *pair, "--profile=quick", "--no-cache", cases=CASES).returncode == 1
    assert made.inputs and made.proof
    assert {path: path.stat().st_mtime_ns for path in kept.iterdir()} == touched


@pytest.mark.slow
def test_answers_are_not_kept_for_a_file_that_changed_while_it_loaded(tmp_path):
    pair = demo_copy(tmp_path / "reference"), demo_copy(tmp_path / "candidate", lose_bos)
    pair_up = session.pair_up

    def and_save_again(*arguments, **keywords):
        time.sleep(0.02)  # a file's clock is coarse
        demo_copy(tmp_path / "reference")
        return pair_up(*arguments, **keywords)

    with mock.patch.object(session, "pair_up", and_save_again):
        assert not made_by(*pair).answers


@pytest.mark.slow
def test_a_proof_that_ran_out_of_time_is_tried_again(tmp_path):
    pair = DEMO / "tokenizer.json", demo_copy(tmp_path, lose_bos)
    with mock.patch.object(proofs, "Clock", return_value=proofs.Clock(-1)):
        assert made_by(*pair).proof
    assert made_by(*pair).proof


def test_a_failure_is_not_kept_and_a_repeated_request_keeps_each_answer(tmp_path):
    given = [[[1]], [[2]], [Failure("error", "out of memory")]]
    first, second = (KeptAnswers(Cache(tmp_path).under("a")) for _ in range(2))
    for answers in given:
        first.keep(first.name_of(Encode(), ["a"]), answers, 1.0)
    first.save()
    recalled = [second.recall(second.name_of(Encode(), ["a"])) for _ in given]
    assert recalled == [([[1]], 1.0), ([[2]], 1.0), None]


@pytest.mark.slow
def test_a_kept_time_does_not_end_a_run(tmp_path):
    """The reference may have stalled on that day."""
    port, recall = program(tmp_path, encode="text = text[:4000]"), KeptAnswers.recall

    def stalled(self, name):
        return (found := recall(self, name)) and (found[0], 10.0)

    with mock.patch.object(seams, "runs", lambda _: [("a", 4096)]):
        for way in (recall, stalled):
            with mock.patch.object(KeptAnswers, "recall", way):
                report = audit(DEMO / "tokenizer.json", port, cases="growing_runs")
            assert [each.op for each in new_findings(report)] == ["encode"]


@pytest.mark.slow
def test_answers_are_kept_for_a_file_that_was_only_just_downloaded(tmp_path):
    pair, resolve_all = (
        (demo_copy(tmp_path / "reference"), demo_copy(tmp_path, lose_bos)),
        session.resolve_all,
    )

    def downloading(*arguments, **keywords):
        time.sleep(0.02)
        demo_copy(tmp_path / "reference")
        return resolve_all(*arguments, **keywords)

    with mock.patch.object(session, "resolve_all", downloading):
        assert made_by(*pair).answers
