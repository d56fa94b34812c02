"""Errors and crashes: which of them are one finding, and what is said of when they show."""

import re

import pytest

from auditing import audit, new_findings
from scripted import Toy, sources
from tokequiv.adapters.base import EngineDiedError

pytestmark = pytest.mark.plumbing


def findings(toy, cases="hazards"):
    with sources(Toy(), toy) as both:
        return new_findings(audit(*both, cases=cases))


def failing(condition, error=ValueError):
    def step(text):
        if condition(text):
            raise error("no")
        return text

    return step


def not_utf8(text):
    """Each of the two characters gives another message."""
    return text.encode().replace(b"$", b"\xff").replace("\u200b".encode(), b"\xc3(").decode()


def test_an_error_is_one_finding_in_short_and_in_long_inputs():
    (finding,) = findings(Toy(encoded=failing(lambda text: len(text.encode()) > 32)))
    assert finding.when == "When the text is longer than 32 bytes."


def test_one_message_for_two_conditions_is_two_findings():
    found = findings(Toy(encoded=failing(lambda text: "$" in text or len(text) > 100)))
    assert sorted(len(each.witness["text"]) for each in found) == [1, 101]


def test_decodings_that_are_not_utf8_are_one_finding_that_names_all_of_their_ids():
    (finding,) = findings(Toy(decoded=not_utf8), "hazards or decoding_real_text")
    assert (finding.kind, set(finding.affected["ids"])) == ("error", {"36", "8203"})


def test_the_same_errors_in_encoding_are_no_answer_and_stay_apart():
    assert sorted(each.witness["text"] for each in findings(Toy(encoded=not_utf8))) == ["$", "\u200b"]


def test_the_condition_of_a_crash_says_how_few_inputs_bore_it_out():
    (finding,) = findings(Toy(encoded=failing(re.compile(r"\$(?![0-9])").search, EngineDiedError)))
    assert re.fullmatch(r"Seen only when the text has `\$` \(\d of \d such inputs differ\)\.", finding.when)
