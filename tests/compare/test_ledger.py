"""The verdict, the statuses and the gaps follow from what was booked, and from nothing else."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tokequiv.compare.ledger import ASIDE, Heading, Ledger, Line

AGREED, TOLERATED, ACCEPTED, DIFFERS, UNSUPPORTED, NOT_RUN = Heading


def ledger_of(*headings, op="encode", ledger=None):
    ledger = ledger or Ledger()
    for heading in headings:
        ledger.expect("check", 1)
        ledger.book(Line("check", op, heading, "a reason" * (heading in (UNSUPPORTED, NOT_RUN))))
    return ledger


@pytest.mark.parametrize(
    ("headings", "verdict", "when_strict", "status"),
    [
        ((), "incomplete", "incomplete", "not-checked"),
        ((AGREED,), "agree", "agree", "agree"),
        ((AGREED, TOLERATED), "agree", "differ", "agree"),
        ((AGREED, ACCEPTED), "agree", "agree", "differ"),
        ((AGREED, ACCEPTED, DIFFERS), "differ", "differ", "differ"),
        ((AGREED, UNSUPPORTED), "agree", "agree", "agree"),
        ((UNSUPPORTED,), "incomplete", "incomplete", "not-checked"),
        ((AGREED, NOT_RUN), "incomplete", "incomplete", "agree"),
        ((DIFFERS, NOT_RUN), "differ", "differ", "differ"),
    ],
)
def test_the_verdict_and_the_status(headings, verdict, when_strict, status):
    ledger = ledger_of(*headings)
    assert (ledger.verdict(), ledger.verdict(strict=True)) == (verdict, when_strict)
    assert ledger.status("check") == status


@given(st.lists(st.sampled_from(Heading)), st.sampled_from(["encode", "chat", ASIDE]))
def test_one_difference_fails_whatever_else_is_booked(headings, op):
    ledger = ledger_of(DIFFERS, op=op, ledger=ledger_of(*headings))
    assert (ledger.verdict(), ledger.status("check")) == ("differ", "differ")


@pytest.mark.parametrize("surplus", [1, -1])
def test_an_input_that_is_lost_or_booked_twice_is_no_agreement(surplus):
    ledger = ledger_of(AGREED, AGREED)
    ledger.expect("check", surplus)
    assert ledger.verdict() == "incomplete"
    assert "do not add up" in ledger.gaps(())[0]


def test_what_is_open_in_an_abandoned_check_is_not_run():
    ledger = ledger_of(AGREED)
    ledger.expect("check", 5)
    ledger.abandon("check", "it died")
    assert (ledger.count(NOT_RUN), ledger.gaps(())) == (5, ["some inputs were not run (it died)."])


def test_a_check_that_was_abandoned_before_it_made_an_input_is_a_gap():
    ledger = ledger_of(AGREED)
    ledger.abandon("later", "it died")
    assert ledger.verdict() == "incomplete"


def test_a_required_operation_must_be_compared():
    ledger = ledger_of(UNSUPPORTED, op="decode", ledger=ledger_of(AGREED))
    assert (ledger.verdict(), ledger.verdict(required=["decode"])) == ("agree", "incomplete")
    assert ledger_of(AGREED, op="decode", ledger=ledger).verdict(required=["decode"]) == "agree"


def test_an_aside_passes_no_check():
    ledger = ledger_of(AGREED, op=ASIDE)
    assert (ledger.verdict(), ledger.status("check")) == ("incomplete", "not-checked")


def test_accepting_moves_one_difference():
    ledger = ledger_of(DIFFERS, DIFFERS)
    verdicts = []
    for _ in range(2):
        ledger.accept(Line("check", "encode", DIFFERS))
        verdicts.append(ledger.verdict())
    assert (verdicts, ledger.count(ACCEPTED)) == (["differ", "agree"], 2)
