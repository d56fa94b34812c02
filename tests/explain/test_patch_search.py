"""A patch is a cause only if it gives the witness's answer and holds on the controls."""

from scripted import Toy, comparison
from tokequiv.ops.encode import Encode


def cause_for(fault, text):
    with comparison(Toy(encoded=fault)) as compared:
        (witness,) = compared.pair.ask(Encode(), [text])
        assert witness.differs
        return compared.explainer.patch_search.find(witness)


def test_the_controls_tell_two_patches_that_fit_the_witness_apart():
    everywhere = cause_for(lambda text: text.replace("\ufeff", ""), "\ufeff")
    at_the_start = cause_for(lambda text: text.removeprefix("\ufeff"), "\ufeff")
    assert (everywhere.key, at_the_start.key) == ("input:bom", "input:bom-at-start")
    assert everywhere.confidence == at_the_start.confidence == "confirmed"


def test_a_patch_that_fits_only_the_witness_is_no_cause():
    assert cause_for(lambda text: "xyzzy" if text == "xyzzy " else text, "xyzzy ") is None


def test_a_fault_that_no_patch_gives_has_none():
    assert cause_for(lambda text: text[::-1], "abcd") is None
