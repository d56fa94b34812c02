"""Texts are made for every branch of a pattern, as Oniguruma reads it."""

from random import Random

import pytest
import regex

from tokequiv.adapters.library import open_library
from tokequiv.adapters.stepwise import Stepwise
from tokequiv.formats.steps import BYTE_SPELLING, replace_step
from tokequiv.inputs.regex_texts import matcher, texts_matching

BRANCHES = [
    r"[A-Z]{2}\d{2} \d{4}",
    r"(?:\d{1,3}\.){3}\d{1,3}",
    r"\p{Cherokee}{3}\p{Lu}\p{Sc}",
    r"(?<=foo)\d{3}(?=bar)",
    r"(?<![a-z])q{3}(?!\d)",
    r"(?![a-y])[a-z]{4}_",
    r"(?=.*\d)(?=.*[A-Z])\A[a-zA-Z\d]{8}\z",
    r"^#{3} \w+$",
    r"\Bzz\d\B",
    r"(?i:select) \*",
    r"(\w)(\d)-\2\1",
    r"(?<quote>['`])k{2}\k<quote>",
    r"\x{1F600}\u00e9\h{6}\x41",
    r"[[:upper:]&&[^A-X]]{5}[]\-]",
    r"a{2}(?>b++)c{,2}\{x}",
    "(?x) j \\  k{3} # a comment\n l",
    r"={300}\R",
]


def texts(pattern, variations=0, seed=0, **options):
    return list(texts_matching(pattern, Random(seed), variations, **options))


def normalized(steps, given):
    return Stepwise(open_library("tokenizers"), "a test").normalizer(steps)(given)


def matched(pattern, given):
    """The texts in which the real engine finds the pattern."""
    replaced = normalized([replace_step("Regex", pattern, "")], given)
    return [text for text, rest in zip(given, replaced, strict=True) if text != rest]


@pytest.mark.parametrize("pattern", BRANCHES)
def test_a_text_matches_on_any_seed(pattern):
    assert [seed for seed in range(10) if not matched(pattern, texts(pattern, seed=seed))] == []


def test_each_branch_gets_a_text():
    branches = [each for each in BRANCHES if not regex.search(r"\\[k2]|\(\?x", each)]
    made = texts("|".join(branches))
    assert [branch for branch in branches if not matched(branch, made)] == []


def test_branches_inside_optional_groups_and_lookarounds_get_a_text():
    made = texts(r"(?<=up|down)x(?:-(?:red|gr(?:ee|a)n))?")
    assert [
        word for word in ("upx", "downx", "x-red", "x-green", "x-gran") if word not in "".join(made)
    ] == []


def test_each_count_case_and_end_of_a_range_gets_a_text():
    made = texts(r"<[c-k\p{Thai}]\d{2,5}(?i:z)>", variations=100)
    wanted = ("<c", "<k", r"<\p{Thai}", r"<.\d{2}\D", r"\d{5}", r"[^\D0-9]", "z>", "Z>")
    assert [each for each in wanted if not matched(each, made)] == []


@pytest.mark.parametrize(
    ("earlier", "pattern"),
    [
        ([{"type": "Lowercase"}], r"\p{L}{9}(?<=[a-z]{9})"),
        ([replace_step("Regex", "[0-8]", "")], r"\d{12}"),
        ([replace_step("String", "a", ""), replace_step("String", "b", "a")], "xa{3}y"),
        ([{"type": "Prepend", "prepend": "▁"}], r"\A▁foo\d"),
        ([BYTE_SPELLING], r"Ġ\d{3}Ċ"),
        ([BYTE_SPELLING], "cafÃ©"),
    ],
)
def test_a_text_matches_after_earlier_steps(earlier, pattern):
    made = texts(pattern, prepare=lambda text: normalized(earlier, [text]))
    assert matched(pattern, normalized(earlier, made))


@pytest.mark.parametrize(
    "pattern", ["(a{9999}){9999}|ok", r"[^\s\S]|ok", r"\p{Nonesuch}|ok", "ok|(", "ok|[a"]
)
def test_a_branch_without_a_text_does_not_stop_the_others(pattern):
    made = texts(pattern, variations=10)
    assert "ok" in made
    assert max(map(len, made)) < 20_000


def test_a_pattern_too_deep_to_read_gives_no_text():
    assert texts("(" * 5000 + "a" + ")" * 5000) == []


def test_runaway_backtracking_is_given_up():
    matches = matcher(r"^(a|aa)+\1\1$")
    assert not matches("b")
    assert matches("a" * 200 + "b")
