"""The generators cover a vocabulary, cope with any description, and depend on the seed alone."""

import os
import subprocess
import sys
from itertools import islice
from math import inf, nan

import pytest

from derived import FROM_UNICODE, FROM_VOCABULARY, OF_IDS, encode, small, splitting
from tokequiv.formats.description import AddedToken, Description
from tokequiv.formats.surface import BYTE_ALPHABET
from tokequiv.inputs import code_points, merges, vocabulary
from tokequiv.inputs.packing import all_sequences, pack
from tokequiv.inputs.patterns import named_by
from tokequiv.inputs.plan import Plan


@pytest.mark.parametrize("name", ["gpt2", "mistral", "t5", "bert"])
def test_the_texts_from_a_vocabulary_cover_it(name):
    description = small(name)
    plan = Plan(description, "default", 0)
    assert plan.coverage(set(), set())["tokens"][0] == 0
    texts = [text for generator in FROM_VOCABULARY for text in generator(plan)]
    seen = {index for ids in encode(description, texts) for index in ids}
    covered, total = plan.coverage(seen, set())["tokens"]
    assert covered > total * (0.7 if name == "bert" else 0.94)  # no text yields BERT's 994 [unused] tokens


ODD = {
    "empty": Description("BPE", ()),
    "gaps": Description("BPE", ["a", None, "b", "ab"], [("a", "b")], added=[AddedToken(7, "\n")]),
    "bytes only": Description("BPE", BYTE_ALPHABET, pre_tokenizer=splitting(".")),
    "word ends": Description(
        "BPE",
        ["a", "a</w>", "aa", "aa</w>"],
        [("a", "a"), ("a", "a</w>")],
        (),
        {"end_of_word_suffix": "</w>"},
    ),
    "one merge, of unlisted symbols": Description("BPE", ["a"], [("b", "c")]),
    "word starts": Description(
        "BPE",
        ["a", "##a", "aa", "##aa"],
        [("a", "##a"), ("##a", "##a")],
        (),
        {"continuing_subword_prefix": "##"},
    ),
    "no pieces": Description("Unigram", ()),
    "letters": Description("Unigram", ["a", None, "\0"], scores=[-1, 0, -1]),
    "wild scores": Description("Unigram", ["a", "aa", "ab", "ba", "aa"], scores=[-inf, nan, -1e300, inf, 0]),
    "words": Description("WordLevel", ["?", "cat"], pre_tokenizer=[{"type": "Whitespace"}]),
    "unknown stage": Description("Unigram", ["a", "aa"], scores=[-1, -3], normalizer=[{"type": "Novel"}]),
}


@pytest.mark.parametrize("name", [None, *ODD])
def test_any_description_gives_valid_inputs(name):
    description = ODD.get(name)
    plan = Plan(description, "quick", 0)
    for generator in FROM_VOCABULARY + FROM_UNICODE:
        assert "".join(generator(plan)).encode() or generator in FROM_VOCABULARY
    for generator in OF_IDS:
        assert all(description.pieces[index] is not None for ids in generator(plan) for index in ids)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", ODD)
def test_any_description_gives_valid_contests(name):
    description = ODD[name]
    texts = list(merges.rival_segmentations(Plan(description, "full", 0)))
    for piece in [*islice(description.ids, 8), "absent"]:
        texts += merges.texts_contesting(description, piece, 5)
    assert all(text.encode() for text in texts)


def test_inputs_depend_on_the_seed_alone():
    script = (
        "import hashlib, derived as t; from tokequiv.inputs.plan import Plan;"
        "print(hashlib.sha256(repr([list(g(Plan(t.small('gpt2'), 'quick', 1)))"
        " for g in t.FROM_VOCABULARY + t.FROM_UNICODE + t.OF_IDS]).encode()).hexdigest())"
    )
    path = os.pathsep.join(sys.path)
    digests = {
        subprocess.check_output(
            [sys.executable, "-c", script], env={**os.environ, "PYTHONHASHSEED": seed, "PYTHONPATH": path}
        )
        for seed in "12"
    }
    assert len(digests) == 1
    first, second = (
        list(vocabulary.tokens_in_context(Plan(small("gpt2"), "quick", seed))) for seed in (1, 2)
    )
    assert first != second


@pytest.mark.slow
def test_the_full_profile_covers_every_scalar_value():
    plan = Plan(None, "full", 0)
    seen = set()
    for text in code_points.code_points_in_context(plan):
        seen.update(text)
    assert plan.coverage(set(), seen)["code_points"] == (1_112_064, 1_112_064)


def test_packing_keeps_units_whole_and_is_lazy():
    assert [len(text) for text in islice(pack(iter(lambda: "abcde", None), " "), 2)] == [119, 119]


@pytest.mark.parametrize(("alphabet", "length"), [("ab", 9), ("aé中 \n", 4)])
def test_all_sequences_leaves_none_out(alphabet, length):
    texts = list(all_sequences(alphabet, length))
    found = {text[at : at + length] for text in texts for at in range(len(text) - length + 1)}
    assert len(found) == len(alphabet) ** length


def test_patterns_give_their_edges_literals_and_counts():
    named = named_by(Description("BPE", (), pre_tokenizer=splitting(r"(?i:'ll)|[一-\x{9fa5}]{2,17}|\p{N}")))
    assert set("\u4dff一\u9fa5\u9fa6") <= set(named.characters)
    assert (named.literals, named.counts) == (("'ll",), (2, 17))
