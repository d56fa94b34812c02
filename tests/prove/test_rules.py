"""Each rule of the prover, on a pair that it proves and on a near miss that the engine tells apart."""

import json
from dataclasses import replace

import pytest

from tiny_tokenizers import Scored, every_text
from tokequiv.adapters.drivers.hf import load
from tokequiv.formats.description import AddedToken, Description
from tokequiv.formats.rank_file import RankedVocabulary, describe_ranked
from tokequiv.formats.steps import BYTE_LEVEL_REGEX, BYTE_SPELLING, metaspace_step, replace_step, split_step
from tokequiv.formats.tokenizer_json import MODEL_DEFAULTS, parse_tokenizer_json, to_tokenizer_json
from tokequiv.prove import automata
from tokequiv.prove.alphabet import all_characters, engine
from tokequiv.prove.argument import Clock
from tokequiv.prove.prover import argue
from tokequiv.prove.tokenizer_file import TokenizerFile

TOKENS = ["<unk>", *"abc ▁sß", "ab", "bc", "abc", "ss"]
MERGES = [("a", "b"), ("b", "c"), ("ab", "c"), ("s", "s")]
BASE = Description("BPE", TOKENS, MERGES, model_options=MODEL_DEFAULTS["BPE"] | {"unk_token": "<unk>"})
SPACES = replace_step("String", " ", "▁")


def tiny(**changes):
    options = {key: changes.pop(key) for key in MODEL_DEFAULTS["BPE"] if key in changes}
    return to_tokenizer_json(replace(BASE, model_options=BASE.model_options | options, **changes))


def splits(*patterns, **changes):
    return tiny(pre_tokenizer=list(map(split_step, patterns)), **changes)


def normalizing(*steps, **changes):
    return tiny(normalizer=[{"type": each} if isinstance(each, str) else each for each in steps], **changes)


def prepend(text):
    return {"type": "Prepend", "prepend": text}


def added(*tokens):
    """Each is its content, and the flags that it has."""
    flagged = (token.split() for token in tokens)
    return [
        AddedToken(at, text, **dict.fromkeys(on, True)) for at, (text, *on) in enumerate(flagged, len(TOKENS))
    ]


def gaps(first, second, clock=None):
    files = (TokenizerFile("hf", parse_tokenizer_json(each, "tiny")) for each in (first, second))
    return argue(*files, clock).gaps


def engine_differs(first, second, texts):
    ours, theirs = (load(json.dumps(each)) for each in (first, second))
    options = {"add_special": True, "parse_special": True}
    return ours.encode(texts, **options) != theirs.encode(texts, **options)


EQUAL = {
    "a cut that no token spans": (splits("[abc]+"), splits("[abc]+|ß")),
    "a possessive repeat": (splits("a++b"), splits("a+b")),
    "a long lookahead": (splits("a(?=bc)"), splits("a(?=b(?![^c]))(?=..)")),
    "merges that no word can hold": (splits("a|b"), splits("a|b", merges=MERGES[::-1])),
    "a merge that never fires": (tiny(), tiny(merges=[*MERGES, ("a", "bc")])),
    "a lookup of what merges build": (splits("<"), splits("<", ignore_merges=True)),
    "a prefix before or after a map": (normalizing(prepend(" "), SPACES), normalizing(SPACES, prepend("▁"))),
    "a step in either stage": (
        normalizing(SPACES),
        tiny(pre_tokenizer=[metaspace_step("never", split=False)]),
    ),
    "a split on a replaced character": (
        normalizing(SPACES),
        normalizing(SPACES, pre_tokenizer=[split_step(" ")]),
    ),
    "two strips": (
        normalizing(*({"type": "Strip", "strip_left": on, "strip_right": not on} for on in (True, False))),
        normalizing({"type": "Strip", "strip_left": True, "strip_right": True}),
    ),
    "two normal forms": (normalizing("NFKD", "NFC"), normalizing("NFKC")),
    "a respelled Replace": tuple(normalizing(replace_step("Regex", each, "a")) for each in (" {2,}", "  +")),
    "the pass of tokens that never meet": (
        tiny(added=added("<a>", "<b> normalized")),
        tiny(added=added("<a>", "<b>")),
    ),
}
DIFFERENT = {
    "a cut between unknown characters": (splits("a", fuse_unk=True), splits("a|x", fuse_unk=True)),
    "a cut at a dropped character": (tiny(unk_token=None), splits("x", unk_token=None)),
    "a merge across a dropped character": (
        splits("a(?!x)", unk_token=None),
        splits("a(?!x)", unk_token=None, merges=MERGES[1:]),
    ),
    "a possessive repeat": (splits("[ab]++b"), splits("[ab]+b")),
    "a lookup of what no merge builds": (
        tiny(merges=MERGES[:2]),
        tiny(merges=MERGES[:2], ignore_merges=True),
    ),
    "a word that is looked up on one side": (
        splits("<|x", merges=[], ignore_merges=True),
        splits("<", merges=[], ignore_merges=True),
    ),
    "a prefix around a map that deletes": (
        normalizing(prepend("a"), replace_step("String", "b", "")),
        normalizing(replace_step("String", "b", ""), prepend("a")),
    ),
    "a step on either side of a normalized token": (
        normalizing(SPACES, added=added("a▁b normalized")),
        tiny(pre_tokenizer=[metaspace_step("never", split=False)], added=added("a▁b normalized")),
    ),
    "the pass of tokens that overlap": (
        tiny(added=added("ba normalized", "ac")),
        tiny(added=added("ba", "ac")),
    ),
    "added tokens that are renumbered": (
        tiny() | {"added_tokens": (listed := tiny(added=added("ba", "ac"))["added_tokens"])},
        tiny() | {"added_tokens": listed[::-1]},
    ),
    "an unknown token that is empty": (
        tiny(tokens=[*TOKENS, ""], unk_token=""),
        tiny(tokens=[*TOKENS, ""], unk_token=None),
    ),
    "a character that is also the prefix": tuple(
        tiny(tokens=["<unk>", *each], merges=[], continuing_subword_prefix="a", end_of_word_suffix="</w>")
        for each in (["a</w>", "zz"], ["zz", "a</w>"])
    ),
    "two pieces with one id": (tiny(), tiny() | {"model": tiny()["model"] | {"vocab": {"x": 1} | BASE.ids}}),
}


@pytest.mark.parametrize(("first", "second"), EQUAL.values(), ids=EQUAL)
def test_proved(first, second):
    assert gaps(first, second) == []
    assert not engine_differs(first, second, every_text("abc xß", 4))


@pytest.mark.parametrize(("first", "second"), DIFFERENT.values(), ids=DIFFERENT)
def test_not_proved(first, second):
    assert engine_differs(first, second, every_text("abc x", 4))
    assert gaps(first, second)


@pytest.mark.plumbing
@pytest.mark.parametrize(
    "pattern",
    [
        r"(?<=a)b",
        r"\bb",
        "^a",
        r"(a)\1",
        "(?i:ss)",
        "(?i:[ß])",
        "a*",
        "(?:a?)+b",
        "a{2}?b",
        "a(?i)b",
        "(?>a|ab)c",
        "(?:ab){1}+",
    ],
)
def test_a_construct_that_it_does_not_know_is_open_unless_both_spell_it_alike(pattern):
    assert gaps(splits(pattern), splits(pattern)) == []
    (gap,) = gaps(splits(pattern), splits(f"(?:{pattern})"))
    assert gap.stage == "pre-tokenizer" and "does not know" in gap.reason


@pytest.mark.plumbing
def test_an_unknown_key_or_dropout_is_never_proved():
    with_key = tiny(pre_tokenizer=[split_step("a") | {"limit": 3}])
    assert "does not know the key 'limit'" in gaps(with_key, with_key)[0].reason
    for change, said in (({"limit": 3}, "'limit'"), ({"dropout": 0.1}, "dropout")):
        (gap,) = gaps(tiny(), tiny() | {"model": tiny()["model"] | change})
        assert said in gap.reason


@pytest.mark.plumbing
def test_a_file_is_read_as_the_library_reads_it():
    roberta = {"type": "RobertaProcessing", "cls": ["a", 1], "sep": ["b", 2]}
    whole = roberta | {"trim_offsets": True, "add_prefix_space": False}
    assert gaps(tiny(post_processor=[roberta]), tiny(post_processor=[whole]))
    twice = tiny(post_processor=[whole, whole])
    assert "truncation" in gaps(twice, twice | {"truncation": {"max_length": 6}})[0].reason

    untyped = {"vocab": {"[UNK]": 0, "#version": 1, "x": 2, "#versionx": 3}, "max_input_chars_per_word": 9}
    assert parse_tokenizer_json({"model": untyped | {"unk_token": "[UNK]"}}, "tiny").model == "WordLevel"
    assert not parse_tokenizer_json({"model": untyped | {"merges": ["#version x"]}}, "tiny").merges


@pytest.mark.plumbing
@pytest.mark.parametrize(
    ("pattern", "special", "stages"),
    [
        (r"(?i:'s)|\p{L}++|[^\s\-]|\s+(?!\S)", "<y>", []),
        *((each, "<y>", ["pre-tokenizer"]) for each in ("[[:alpha:]]", "[a-z--b]", r"\<a", r"a\b", "(?x)a")),
        ("a", "<x>y", ["added-tokens"]),
    ],
)
def test_what_tiktoken_may_read_otherwise_is_marked_as_lost(pattern, special, stages):
    specials = [AddedToken(256, "<x>", special=True), AddedToken(257, special, special=True)]
    ranked = RankedVocabulary({bytes([byte]): byte for byte in range(256)}, pattern, specials)
    assert [stage for stage, _ in describe_ranked(ranked).lost] == stages


@pytest.mark.plumbing
def test_ranks_look_up_a_token_that_no_merge_builds():
    for token, equal in ((b"abc", True), (b"xyz", False)):
        ranks = {bytes([byte]): byte for byte in range(256)} | {b"ab": 256, token: 257}
        ranked = replace(describe_ranked(RankedVocabulary(ranks)), pre_tokenizer=[BYTE_SPELLING])
        merging = replace(ranked, model_options=MODEL_DEFAULTS["BPE"], format="tokenizer.json")
        assert (not argue(TokenizerFile("a", ranked), TokenizerFile("b", merging)).gaps) == equal
        assert engine_differs(*map(to_tokenizer_json, (ranked, merging)), [token.decode()]) != equal


@pytest.mark.parametrize(("piece", "kind"), [("x", "CONTROL"), ("ax", "NORMAL"), ("aa", "UNUSED")])
def test_what_only_sentencepiece_does_is_never_proved(piece, kind, tmp_path):
    scored = Scored([("a", 0), ("b", 0), *[("aab", -2)] * (kind == "UNUSED")])
    scored.proto.pieces.add(piece=piece, score=-1, type=kind)
    description = scored.described(tmp_path)
    copy = to_tokenizer_json(description)
    texts = every_text("abx", 3)
    assert scored.encode(texts) != load(json.dumps(copy)).encode(
        texts, add_special=False, parse_special=False
    )
    files = TokenizerFile("spm", description), TokenizerFile("hf", parse_tokenizer_json(copy, "tiny"))
    assert [gap.stage for gap in argue(*files).gaps] == ["model"]


@pytest.mark.slow
def test_each_limit_leaves_the_stage_open(monkeypatch):
    pair = splits("[ab]*a[ab]{12}"), splits("a")
    assert "limit of 0 seconds" in gaps(*pair, Clock(0))[0].reason
    assert "limit of 10,000 steps" in gaps(splits("(?:a{999}b){999}"), splits("a"))[0].reason
    assert "limit of memory" in gaps(splits("[ab]{15}a|d" + "e?" * 2000), splits("a"))[0].reason
    monkeypatch.setattr(automata, "MOST_STATES", 500)
    assert "limit of 500 states" in gaps(*pair)[0].reason


@pytest.mark.slow
@pytest.mark.library
def test_maps_of_characters_are_compared_on_every_code_point():
    assert gaps(normalizing("Nmt", "Lowercase"), normalizing("Lowercase", "Nmt")) == []
    last = replace_step("Regex", r"[\x{10FFFD}]", "a")
    (gap,) = gaps(normalizing("Lowercase"), normalizing("Lowercase", last))
    assert gap.leads[0] == "\U0010fffd"


@pytest.mark.slow
@pytest.mark.library
def test_the_facts_behind_the_normal_form_hold_in_the_library():
    """On the planes that have anything but ideographs and private use."""
    texts = [block for block in all_characters() if ord(block[0]) >> 16 in (0, 1, 14)]
    for step in ({"type": "Lowercase"}, {"type": "StripAccents"}):
        once = engine().normalizer([step])(texts)
        assert engine().normalizer([step])(once) == once
    assert engine().normalizer([{"type": "Lowercase"}])(["AΣ"]) == ["aσ"]

    def words(*steps):
        return engine().stages(Description("BPE", (), pre_tokenizer=steps)).words(texts)

    punctuation = {"type": "Punctuation", "behavior": "Isolated"}
    assert words({"type": "BertPreTokenizer"}) == words({"type": "WhitespaceSplit"}, punctuation)
    assert words(BYTE_SPELLING | {"use_regex": True}) == words(split_step(BYTE_LEVEL_REGEX), BYTE_SPELLING)
