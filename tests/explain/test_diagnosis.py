"""A black box's answers give its cause and when it shows, and nothing is said that was not measured."""

import html
import re

import pytest

from auditing import audit, new_findings
from scripted import Toy, booked, comparison, sources
from tokequiv.audit.comparison import Batch
from tokequiv.excuse.cause import Cause
from tokequiv.excuse.known_causes import Account
from tokequiv.explain import patch_search, summary, telling
from tokequiv.ops.decode import Decode
from tokequiv.ops.encode import Encode
from tokequiv.patches.changes import Rewrite
from tokequiv.patches.fitted import patch_of
from tokequiv.patches.members import CHARACTERS, Members
from tokequiv.patches.pattern import Pattern, Slot

pytestmark = pytest.mark.plumbing


def diagnosis(toy, item):
    """The cause that the witness gets, as it is told, and its `when`."""
    with comparison(toy) as compared:
        (witness,) = compared.pair.ask(Encode() if isinstance(item, str) else Decode(), [item])
        assert witness.differs
        compared.known.settle([account := Account(witness, witness)])  # the first check may have met it
        if not (cause := next(iter(account.causes), None) or compared.explainer.patched_cause(witness)):
            return None, None
        told = telling.told(compared.explainer, cause, summary.Summary(witness))
        return told.cause, told.when


def sub(pattern, new):
    return lambda text: re.sub(pattern, new, text)


@pytest.mark.parametrize(
    ("fault", "witness", "cause", "when"),
    [
        (
            sub("\ufeff", ""),
            "\ufeff",
            r"drops U\+FEFF \([^)]*\)\.$",
            r"^When the text has U\+FEFF \([^)]*\)\.$",
        ),
        (sub(r"\A\ufeff", ""), "\ufeff", r"drops U\+FEFF .* at the start\.$", "at the start"),
        (sub("\r\n", "\n"), "\r\n", "drops a carriage return .* before a line feed", "before a line feed"),
        (sub("[\U00010000-\U0010ffff]", "?"), "😀", r"turns a character above U\+FFFF into `\?`", "above"),
        (sub("  +", " "), "  ", "collapses a run of a space into one", "has `  `"),
        (html.unescape, "&lt", "resolves the HTML entities", "`&"),
        (lambda text: text or "?", "", "for the empty text", "is empty"),
        (lambda text: text.encode()[:300].decode(errors="ignore"), "a" * 301, "first 300 bytes", "300 bytes"),
    ],
)
def test_a_change_is_fitted_and_confirmed(fault, witness, cause, when):
    found, condition = diagnosis(Toy(encoded=fault), witness)
    assert (found.confidence, found.stage) == ("confirmed", "normalizer")
    assert re.search(cause, found.sentence)
    assert re.search(when, condition)


def test_decoding_is_read_alike():
    found, when = diagnosis(Toy(decoded=sub(" (?=[.,])", "")), (32, 46))
    assert "drops a space where that stands before `,` or `.`" in found.sentence
    assert "a space before `,` or `.`" in when


def test_a_patch_that_fits_only_the_witness_is_no_cause():
    assert diagnosis(Toy(encoded=lambda text: "xyzzy" if text == "xyzzy " else text), "xyzzy ") == (
        None,
        None,
    )


def test_a_change_that_fresh_inputs_refute_is_not_told():
    everywhere = patch_of(Rewrite("text", Pattern((Slot(Members.of([ord("§")])),)), "drop"), None)
    with comparison(Toy(encoded=sub(r"\A§", ""))) as compared:
        cause = compared.known.add(Cause("guess", "normalizer", "", patch=everywhere))
        told = telling.told(compared.explainer, cause, summary.Summary(compared.pair.ask(Encode(), ["§"])[0]))
    assert told.cause.confidence != "confirmed"
    assert told.cause.sentence == "The candidate gives nothing where the reference gives the id 167."


def test_a_fault_of_the_fast_path_is_not_said_of_every_text():
    found, when = diagnosis(Toy(encoded=lambda text: text.replace("$", "") if text.isascii() else text), "$")
    assert when == "When the text has `$`, and is all ASCII."
    assert "drops `$`" not in found.sentence or "There are exceptions" in found.sentence


def test_a_rare_exception_is_found_and_told():
    found, when = diagnosis(Toy(encoded=sub("§(?!€)", "")), "§")
    assert "before" in found.sentence or "There are exceptions, such as `§€`" in found.sentence
    assert when != "When the text has `§` (U+00A7)."


def test_a_condition_is_not_called_needed_where_an_input_near_the_witness_does_without_it():
    _, when = diagnosis(Toy(encoded=sub("(?<=a)(€?)§", r"\1")), "a§")
    assert when.startswith("Seen only when the text has `§` (U+00A7) (")


def test_a_ragged_set_that_was_only_glanced_at_is_not_called_needed():
    def fault(text):
        if set(text) & set("¤§®"):
            raise ValueError("no")
        return text

    with comparison(Toy(encoded=fault)) as compared:
        (witness,) = compared.pair.ask(Encode(), ["§"])
        cause = compared.known.add(Cause("ragged", "unknown", "", kind="error"))
        when = telling.told(compared.explainer, cause, summary.Summary(witness)).when
    assert re.match(
        r"Often when the text has `¤`.*`§`.*`®`.*: (\d+) of \1 such inputs differ, and 0 of", when
    )


def test_a_fresh_input_that_gets_a_third_answer_is_not_passed_over():
    found, _ = diagnosis(Toy(encoded=lambda text: text.replace("§€", "X€").replace("§", "")), "§")
    assert "its answer is another still" in found.sentence


def test_a_length_is_told_in_its_own_unit_from_where_it_starts():
    """It fails at only every other length, so the witness is far longer than the limit."""

    def halved(text):
        if len(data := text.encode()) >= 1000:
            data[: len(data) // 2].decode()
        return text

    with comparison(Toy(encoded=halved)) as compared:
        (witness,) = compared.pair.ask(Encode(), ["é" * 1025])
        cause = compared.known.add(Cause("halved", "unknown", "", kind="error"))
        when = telling.told(compared.explainer, cause, summary.Summary(witness)).when
    assert when.startswith("Seen only when the text is longer than 999 bytes (")


def toy_findings(toy, cases="hazards"):
    with sources(Toy(), toy) as both:
        return new_findings(audit(*both, cases=cases))


def test_two_causes_with_one_symptom_are_two_findings():
    found = toy_findings(Toy(encoded=sub("[\u200b$]", "")))
    assert sorted(each.witness["text"] for each in found) == ["$", "\u200b"]


@pytest.mark.slow
def test_dropping_the_unassigned_and_having_newer_tables_are_two_causes():
    unassigned, *recent = (CHARACTERS.term(each) for each in ("newer:16.0", "Cf&newer:9.0", "Po&newer:9.0"))
    dropped = unassigned | recent[0] | recent[1]
    toy = Toy(encoded=lambda text: "".join(char for char in text if not dropped >> ord(char) & 1))
    with comparison(toy) as compared:
        witnesses = compared.pair.ask(Encode(), ["\u0378", "\u0890", "\u061d"])
        first, *later = map(compared.explainer.patched_cause, witnesses)
    assert first not in later
    assert len(set(filter(None, later))) == 1


def test_one_cause_in_two_operations_is_one_finding():
    def ends_at_nul(text):
        return text.partition("\0")[0]

    (finding,) = toy_findings(Toy(encoded=ends_at_nul, decoded=ends_at_nul), "hazards or decoding_real_text")
    assert "Before encoding" in finding.cause and "In decoded text" in finding.cause
    assert "In decoding, when" in finding.when


def test_a_badly_broken_candidate_has_only_its_first_long_inputs_taken_apart(monkeypatch):
    monkeypatch.setattr(patch_search, "_MOST_FITS", 0)
    words, asked = ("zebra", "quartz", "jigsaw", "fjord"), []

    def fault(text):
        asked.append(text)
        if "☢" in text:
            raise ValueError("no")
        return re.sub("|".join(words), lambda word: word[0][::-1], text).replace("☂", "")

    def times_asked(compared, text):
        asked.clear()
        assert booked(compared, Encode(), text) == {"differs": 1}
        return len(asked)

    long = "some text " * 2000
    with comparison(Toy(encoded=fault)) as compared:
        counts = [times_asked(compared, long + word) for word in words]
        assert min(counts[:2]) > 10 and counts[2:] == [1, 1]
        checks = {check for each in compared.evidence.values() for check in each.counts}
        assert len(checks) == len(words)  # each is in a finding all the same
        # A short input and a failure still get causes of their own.
        for text, witness in (("an ☂ too", "☂"), (long + "☢", "☢")):
            times_asked(compared, text)
            assert [witness] in (
                [each.input for each in seen.minimal] for seen in compared.explainer.witnesses.values()
            )


def test_a_fault_of_length_hides_no_other_long_input_of_a_badly_broken_candidate(monkeypatch):
    monkeypatch.setattr(patch_search, "_MOST_FITS", 0)
    toy = Toy(encoded=lambda text: re.sub("(?<=b{600})b+|(?<=c{300})c+|☂", "", text))
    with comparison(toy) as compared:
        for text in ("b" * 20_000, ("c" * 400 + " ") * 50, "some text " * 2000 + "☂"):
            assert booked(compared, Encode(), text) == {"differs": 1}
        assert "☂" in (each.input for seen in compared.explainer.witnesses.values() for each in seen.minimal)


def test_impact_counts_only_the_texts_that_a_cause_changes():
    """Nothing is fitted to an error, so "q" becomes a trigger, although only the text "q" fails."""

    def fault(text):
        if text == "q":
            raise ValueError("no")
        return text.replace(".", "")

    with comparison(Toy(encoded=fault)) as compared:
        compared.compare(Batch("first", Encode(), ["q", "."]))
        compared.compare(Batch("second", Encode(), ["a quick one."], {"a quick one.": ["English"]}))
        assert {cause.kind: each.ordinary.total() for cause, each in compared.evidence.items()} == {
            "error": 0,
            "mismatch": 1,
        }
