"""However an engine misbehaves, and whatever becomes of the explanation, a green verdict is right."""

import time
from dataclasses import dataclass
from unittest import mock
from zlib import crc32

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

import scripted
from auditing import DEMO, audit, demo_copy, lose_bos, new_findings, only, program
from tokequiv.adapters.base import EngineDiedError
from tokequiv.audit.options import AuditOptions
from tokequiv.audit.run import run_audit
from tokequiv.compare.ledger import Heading
from tokequiv.explain import blame, explainer, summary
from tokequiv.explain.deaths import MOST_DEATHS
from tokequiv.ops.answers import Failure
from tokequiv.ops.encode import Encode

pytestmark = pytest.mark.plumbing
CASES = (
    "same_model or hazards or one_input or code_and_chat or decoding_real_text or round_trips or streaming"
)
RAISED = {
    "refuses": NotImplementedError,
    "fails": ValueError,
    "crashes": EngineDiedError,
    "hangs": scripted.HangError,
}


@dataclass(frozen=True)
class Fault:
    op: str
    deed: str
    when: str
    number: int

    def strikes(self, item, batch, age):
        """`age` counts the inputs since the engine was started, this one included."""
        return {
            "input": crc32(repr(item).encode()) % self.number == 0,
            "large batch": len(batch) > self.number,
            "batch size": len(batch) == 1 + self.number % 3,
            "old": age > self.number * 8,
            "once": age == self.number * 8,
        }[self.when]


class Misbehaving(scripted.Toy):
    def __init__(self, faults):
        super().__init__()
        self.faults = faults
        self.worked = set()
        self.misbehaved = False

    def restart(self):
        self.age = 0

    def encode(self, texts, **options):
        return self._spoil("encode", texts, options, super().encode(texts, **options), [7])

    def decode(self, ids, **options):
        return self._spoil("decode", ids, options, super().decode(ids, **options), "?")

    def _spoil(self, op, batch, options, answers, surplus):
        asked = (op, *options.values())
        for at, item in enumerate(batch):
            self.age += 1
            for fault in (
                each for each in self.faults if each.op == op and each.strikes(item, batch, self.age)
            ):
                # An engine may lack an option, but not one that has worked.
                self.misbehaved |= fault.deed != "refuses" or asked in self.worked
                if fault.deed in RAISED:
                    raise RAISED[fault.deed]("as the script says")
                answers[at] += surplus
        self.worked.add(asked)
        return answers


FAULTS = st.builds(
    Fault,
    st.sampled_from(["encode", "decode"]),
    st.sampled_from(["is wrong", *RAISED]),
    st.sampled_from(["input", "large batch", "batch size", "old", "once"]),
    st.integers(1, 400),
)


def audited(port, **options):
    """The report, and the ledger behind it."""
    audits = []
    with scripted.sources(scripted.Toy(), port) as sources, only(CASES):
        report = run_audit(AuditOptions(sources, profile="quick", **options), audits.append)
    return report, audits[0].comparisons["py-2"].ledger


@pytest.mark.slow
@settings(max_examples=20)
@given(st.lists(FAULTS, max_size=3))
@example([])
def test_an_engine_that_misbehaved_once_never_agrees(faults):
    port = Misbehaving(faults)
    report, ledger = audited(port)
    assert {check: ledger.count(check=check) for check in ledger.made} == dict(ledger.made)
    assert not any("itself failed" in each for each in report.errors)
    assert (report.verdict == "differ") == bool(new_findings(report))
    if port.misbehaved:
        assert report.verdict == "differ"
    elif not any(each.deed == "refuses" for each in faults):
        assert report.verdict == "agree"


class Picky(scripted.Toy):
    """It refuses one input, and with the same type of exception any large batch."""

    def encode(self, texts, **options):
        if "§" in texts or len(texts) > 8:
            raise ValueError("no")
        return super().encode(texts, **options)


def test_a_refused_input_hides_no_failure_of_its_batch():
    with scripted.comparison(Picky()) as compared:
        answers = compared.pair.candidate.ask(Encode(), [*"abcdefghijk§"])
    assert sorted(each.batch for each in answers if isinstance(each, Failure)) == [0, 11]


class SlowAndHanging(scripted.Toy):
    hangs = 0

    def encode(self, texts, **options):
        if len(texts) > 8 and self.hangs:
            self.hangs -= 1
            raise scripted.HangError
        time.sleep(0.05 * (len(texts) == 1))
        return super().encode(texts, **options)


@pytest.mark.parametrize("hangs", [1, 2])
def test_a_batch_hangs_although_its_inputs_are_slow_alone(hangs):
    with scripted.comparison(port := SlowAndHanging()) as compared:
        port.hangs = hangs
        first, *_ = compared.pair.candidate.ask(Encode(), [*"abcdefghijk"], timeout=2)
    assert (first.kind, first.batch) == ("hang", 11)


def dying_of(*parts):
    def change(text):
        if any(part in text for part in parts):
            raise EngineDiedError("as the script says")
        return text

    return scripted.Toy(encoded=change)


def test_a_check_whose_deadly_inputs_were_withheld_differs():
    with scripted.comparison(dying_of("§")) as compared:
        assert scripted.booked(compared, Encode(), "§")["differs"] == 1
        assert scripted.booked(compared, Encode(), "a§") == {"differs": 1, "agreed": 1}


def test_an_update_accepts_the_withheld_inputs_with_their_crash(tmp_path):
    options = {"accept": tmp_path / "accepted.toml", "update_accepted": True}
    report, ledger = audited(dying_of("{"), **options)
    assert report.verdict == "agree"
    assert ledger.count(Heading.ACCEPTED) > 1


def test_an_update_does_not_pass_a_candidate_that_was_given_up(tmp_path):
    options = {"accept": tmp_path / "accepted.toml", "update_accepted": True}
    with mock.patch.dict(MOST_DEATHS, crash=1):
        assert audited(dying_of("{"), **options)[0].verdict != "agree"


def test_differences_without_a_cause_have_a_minimal_witness_too():
    with mock.patch.object(explainer.Explainer, "explain"):
        report, _ = audited(scripted.Toy(encoded=lambda text: text.replace("the", "teh")))
    (finding,) = new_findings(report)
    assert "no cause was worked out" in finding.cause
    assert finding.witness == {"text": "the"}


def ledgers(report):
    return [(each.name, each.candidate, each.status, each.ledger) for each in report.checks]


@pytest.mark.slow
def test_with_explanation_made_to_raise_every_verdict_is_the_same(tmp_path):
    drops = program(tmp_path / "drops", encode="text = text.replace('\\u200b', '')")
    worse = program(tmp_path / "worse", encode="text = text.replace('\\u200b', '').replace('7', '1')")
    dies = program(tmp_path / "dies", encode="if '{' in text: os._exit(3)")
    options = {
        "cases": "same_ or hazards or decoding_real_text or chat",
        "accept": tmp_path / "accepted.toml",
    }
    audit("hf:demo", drops, update_accepted=True, **options)
    expected = {
        (DEMO / "tokenizer.json", True): "agree",
        ("spm:demo", False): "agree",
        ("spm:demo", True): "differ",
        (drops, True): "agree",
        (worse, False): "differ",
        (dies, False): "differ",
        (demo_copy(tmp_path / "lost", lose_bos), False): "differ",
    }
    broken = mock.Mock(side_effect=RuntimeError("made to raise"))
    for (candidate, strict), verdict in expected.items():
        before = audit("hf:demo", candidate, strict=strict, **options)
        with (
            mock.patch.object(explainer.Explainer, "__init__", broken),
            mock.patch.object(summary, "summarize", broken),
            mock.patch.object(blame, "blame", broken),
        ):
            after = audit("hf:demo", candidate, strict=strict, **options)
        assert before.verdict == after.verdict == verdict, candidate
        assert bool(new_findings(before)) == bool(new_findings(after))
        assert "made to raise" in " ".join(after.sources[1].notes)
        # A deadly input that is not understood cannot be kept from the engine, so less is run.
        assert candidate == dies or ledgers(before) == ledgers(after)
