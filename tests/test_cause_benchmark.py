"""A verdict holds only for the words that it was given to, and every verdict names a labelled cause."""

import tomllib
from dataclasses import replace

from auditing import ROOT
from bench.causes.subjects import PARTS, Audited, Told
from bench.causes.verdicts import key_of, of_faults

TOLD = Told(
    "It drops `a`.", "Seen only when the text has `a` (3 of 40 such inputs differ).", None, "confirmed", ""
)


def tables(name):
    return tomllib.loads((ROOT / "bench" / "causes" / name).read_text(encoding="utf-8"))


def test_other_words_need_a_new_verdict_and_another_tally_does_not():
    assert key_of(replace(TOLD, when=TOLD.when.replace("3 of", "4 of"))) == key_of(TOLD)
    assert key_of(replace(TOLD, cause="It drops `b`.")) != key_of(TOLD)


def test_a_finding_without_a_verdict_is_not_right():
    _, named, _ = of_faults([Audited(PARTS["labelled"][0], 0, [TOLD])])
    assert (named.part, named.is_met) == (0, False)


def test_each_verdict_on_a_port_names_one_of_its_true_causes():
    causes = {(pair, each["name"]) for pair, own in tables("true_causes.toml").items() for each in own}
    verdicts = {pair: own for pair, own in tables("verdicts.toml").items() if pair in PARTS["ports"]}
    assert {(pair, each["cause"]) for pair, own in verdicts.items() for each in own.values()} <= causes
