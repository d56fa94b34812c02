from random import Random

import pytest
import regex
from hypothesis import Phase, find, settings
from hypothesis.errors import InvalidArgument

from tokequiv import strategies
from tokequiv.inputs.sampling import sample

# For each strategy: what every example holds, and what some example must hold.
KINDS = {
    "emoji": (
        r"(?![0-9#*])\p{Emoji}|[\ufe0e\ufe0f\u20e3\U000e0067\U000e007f]",
        [r"👍|\p{EBase}\p{EMod}", r"\p{RI}{2}", r"\d\ufe0f\u20e3", r"🏴\U000e0067", r"\p{Emoji}\ufe0e"],
    ),
    "zwj_sequences": (
        r"\u200d|\p{ExtPict}",
        [r"(\p{ExtPict}\u200d){2}\p{ExtPict}", r"\u200d\u200d", r"\u200d ", r" \u200d\p{ExtPict}", "्\u200d"],
    ),
    "cjk": (
        r"[\u1100-\u11ff\u2f00-\U0003ffff]",
        [r"[\U00020000-\U0003ffff]", r"\p{Hiragana}", "[ｦ-ﾟ]", "[가-힣]", r"[ᄀ-ᄒ][ᅡ-ᅵ]", r"\p{Kana}\u3099"],
    ),
    "combining_marks": (
        r"\p{M}|\p{Kirat_Rai}",
        ["e\u0301", r"\p{M}{8}", r" \p{M}", r"\p{Mc}", "\u0302\u0323"],
    ),
    "whitespace": (r"[\s\x1c-\x1f\u180e\u200b\ufeff]", [" {16}", "\r\n", "\x85", "\u3000", r"^ ", r" \Z"]),
    "digits": (r"\p{N}", ["[0-9]{10}", r"[^\D0-9]{4}", "²", r"\d\.\d", r"[a-z]\d"]),
    "control_characters": (r"[\p{C}\ufffd]", ["\0", "\x7f", "\ufeff", "\xad", r"\p{Co}", r"\p{Cn}"]),
    "special_token_text": (r"[<>\[\]]", ["[a-z]</?s>", r" \[\w+\] ", r"\|><\|", r"\[cls\]|\[sep\]"]),
    "mixed_text": (r"(?s).", [r"\p{Han}", r"\p{ExtPict}\u200d", r"\p{M}", r"\p{Cc}", r"\p{Greek}", "▁|Ġ|##"]),
}


def minimal(strategy, condition):
    chosen = settings(max_examples=2000, database=None, phases=[Phase.generate, Phase.shrink])
    return find(strategy, condition, settings=chosen, random=Random(0))


@pytest.mark.parametrize("name", KINDS)
def test_a_strategy_gives_its_kind_of_text(name):
    always, sometimes = KINDS[name]
    texts = sample(getattr(strategies, name)(), 150, seed=0)
    assert [text for text in texts if not regex.search(always, text)] == []
    assert [p for p in sometimes if not any(regex.search(p, text) for text in texts)] == []
    assert len("".join(texts).encode()) > 100 * len(texts)  # encode() refuses surrogates


@pytest.mark.parametrize(
    ("strategy", "pattern", "longest"),
    [
        (strategies.whitespace, "\x85", 1),
        (strategies.digits, "[0-9]{2}", 2),
        (strategies.cjk, "[가-힣]", 1),
        (strategies.special_token_text, "</s>", 4),
    ],
)
def test_a_failure_shrinks_to_little_more_than_its_cause(strategy, pattern, longest):
    assert len(minimal(strategy(), lambda text: regex.search(pattern, text))) <= longest


def test_a_mixture_shrinks_to_one_fragment():
    text = minimal(strategies.mixed_text(), lambda text: regex.search(r"\p{M}", text))
    assert len(regex.findall(r"\X", text)) == 1


def test_the_given_special_tokens_are_used():
    for strategy in (
        strategies.special_token_text(tokens={"§", "<go>", ""}),
        strategies.mixed_text(["<go>"]),
    ):
        text = "".join(sample(strategy, 50, seed=0))
        assert "<go>" in text
        assert "<|endoftext|>" not in text


def test_ids_cover_the_vocabulary_and_both_its_ends():
    ids = {i for sequence in sample(strategies.id_sequences(50_000), 200, seed=0) for i in sequence}
    assert (min(ids), max(ids)) == (0, 49_999)
    assert {i // 1000 for i in ids} == set(range(50))


def test_ids_keep_out_of_gaps():
    assert {i for ids in sample(strategies.id_sequences({3, 9, 700}), 20, seed=0) for i in ids} == {3, 9, 700}


def test_ids_shrink_to_one():
    assert len(minimal(strategies.id_sequences(1000), lambda ids: 500 in ids)) == 1


def test_bad_arguments_are_refused():
    with pytest.raises(InvalidArgument, match="at least one id"):
        strategies.id_sequences(0)
    with pytest.raises(InvalidArgument, match="as a list"):
        strategies.special_token_text("<s>")
