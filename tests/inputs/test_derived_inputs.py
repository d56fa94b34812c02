"""Each generator that works from a description catches a planted fault of its kind."""

from collections import Counter
from dataclasses import replace
from functools import cache, partial
from itertools import product
from random import Random

import numpy as np
import pytest

from bare import tokenizer_for
from derived import FROM_VOCABULARY, OF_IDS, encode, small, splitting, whole
from tokequiv.adapters.library import open_library
from tokequiv.adapters.stepwise import Stepwise
from tokequiv.formats.description import AddedToken, Description
from tokequiv.formats.surface import BYTE_ALPHABET
from tokequiv.inputs import added_tokens, classes, code_points, decoding, edges, merges, vocabulary
from tokequiv.inputs.merge_table import MergeTable
from tokequiv.inputs.piece_splits import PieceSplits
from tokequiv.inputs.pipeline import pipeline_of
from tokequiv.inputs.plan import Plan

GPT2_PATTERN = r"'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+"


@cache
def answers(generator, description):
    texts = list(generator(Plan(description, "default", 0)))
    return texts, encode(description, texts)


def catches(generator, description, **fault):
    texts, expected = answers(generator, description)
    tokenizer = tokenizer_for(replace(description, **fault))
    return any(
        tokenizer.encode(text, add_special=False) != ids for text, ids in zip(texts, expected, strict=True)
    )


def renamed(description, piece):
    """The vocabulary without the piece, and with the other ids as they were."""
    return ["\U000f0000gone" if each == piece else each for each in description.tokens]


def without(items, index):
    return [*items[:index], *items[index + 1 :]]


def replacing(pattern, content):
    return [{"type": "Replace", "pattern": {"Regex": pattern}, "content": content}]


def test_tokens_alone_catch_dropped_merges():
    gpt2 = small("gpt2")
    words = [rank for rank, pair in enumerate(gpt2.merges) if "".join(pair).lstrip("Ġ").isascii()]
    for rank in Random(0).sample(words, 10):
        assert catches(vocabulary.tokens_alone, gpt2, merges=without(gpt2.merges, rank))


@pytest.mark.parametrize(
    ("name", "piece"), [("bert", "##ing"), ("bert", "house"), ("t5", "ing"), ("t5", "▁house")]
)
def test_tokens_alone_catch_a_removed_piece(name, piece):
    assert catches(vocabulary.tokens_alone, small(name), tokens=renamed(small(name), piece))


@pytest.mark.parametrize("piece", ["<0x09>", "<0xA9>", "<0xDF>", "<0xF0>"])
def test_tokens_in_context_catch_a_missing_byte_token(piece):
    texts, expected = answers(vocabulary.tokens_in_context, mistral := small("mistral"))
    # tokenizers 1.0 refuses such a file whole.
    encode = partial(
        Stepwise(open_library("tokenizers"), piece).encode, add_special=False, parse_special=True
    )
    assert encode(mistral, texts) == expected
    assert encode(replace(mistral, tokens=renamed(mistral, piece)), texts) != expected


def test_every_merge_catches_one_inside_a_character():
    gpt2 = small("gpt2")
    assert catches(merges.every_merge, gpt2, merges=without(gpt2.merges, gpt2.merges.index(("Ġ", "Â"))))


def test_every_merge_catches_what_ignore_merges_hides():
    gpt2 = small("gpt2")
    looks_up = replace(gpt2, model_options={**gpt2.model_options, "ignore_merges": True})
    fewer = [pair for pair in gpt2.merges if "".join(pair) != "Ġpeople"]
    assert not catches(vocabulary.tokens_alone, looks_up, merges=fewer)
    assert catches(merges.every_merge, looks_up, merges=fewer)


@pytest.mark.parametrize("name", ["gpt2", "mistral"])
def test_rivals_catch_swapped_merges(name):
    description, rng, shown = small(name), Random(0), 0
    pairs = description.merges
    while shown < 6:
        first = rng.randrange(len(pairs))
        rivals = [rank for rank, pair in enumerate(pairs) if pair[0] == pairs[first][1] and rank != first]
        if not rivals:
            continue
        second, swapped = min(rivals, key=lambda rank: abs(rank - first)), list(pairs)
        swapped[first], swapped[second] = pairs[second], pairs[first]
        piece = "".join(pairs[first])
        witness = ["\n" + (piece + pairs[second][1]).translate({ord("Ġ"): " ", ord("▁"): " "})]
        faulty = replace(description, merges=swapped)
        if encode(description, witness) != encode(faulty, witness):
            shown += 1
            assert catches(merges.rival_segmentations, description, merges=swapped)
            texts = merges.texts_contesting(description, piece, 20)
            assert encode(description, texts) != encode(faulty, texts)


@pytest.mark.parametrize(("piece", "change"), list(product(["ing", "▁the", "er"], [-0.5, 0.5])))
def test_rivals_catch_a_slightly_changed_score(piece, change):
    t5 = small("t5")
    scores = [score + change * (each == piece) for each, score in zip(t5.tokens, t5.scores, strict=True)]
    assert catches(merges.rival_segmentations, t5, scores=scores)
    texts = merges.texts_contesting(t5, piece, 40)
    assert encode(t5, texts) != encode(replace(t5, scores=scores), texts)


def test_live_merges_are_those_that_end_their_tokens():
    pipeline = pipeline_of(small("mistral"))
    last = set()
    for result, ways in Counter(pipeline.merge_results).items():
        applied = pipeline.merge(symbols := list(result))
        if ways == 1 or len(symbols) == 1:
            last.add(applied[-1] if ways > 1 else pipeline.merge_results.index(result))
    assert MergeTable(pipeline).live.tolist() == sorted(last)
    assert len(last) < len(pipeline.merge_results)


def test_best_splits_score_as_the_real_model_does():
    t5, rng = small("t5"), Random(0)
    scores = dict(zip(t5.tokens[3:], t5.scores[3:], strict=True))
    pieces, model = (
        list(scores),
        tokenizer_for(replace(t5, added=(), normalizer=(), pre_tokenizer=(), post_processor=())),
    )
    splits = PieceSplits(pieces, np.array(list(scores.values())), len(pieces))
    spelled = [at for at, piece in enumerate(pieces) if len(piece) > 1 and set(piece) <= scores.keys()]
    first, second = (np.array(rng.choices(spelled, k=500)) for _ in range(2))
    texts = [pieces[left] + pieces[right][1:] for left, right in zip(first, second, strict=True)]
    expected = [sum(scores[piece] for piece in model.pieces(text)) for text in texts]
    assert splits.best(first, splits.starts[second] + 1).tolist() == pytest.approx(expected)


@pytest.mark.parametrize(
    ("pairs", "pattern", "text"),
    [
        ([("'", "x"), ("x", "y"), ("'", "l"), ("l", "l")], "'ll|[a-z]+|.", "'ll"),
        ([("(", "B"), ("(", "a"), (".", "(")], "[.(]+[A-Z]*|.", ".(B"),
        ([("1", "2"), ("12", "3"), ("3", "4"), ("4", "5")], "[0-9]{1,3}|.", "345"),
    ],
)
def test_a_contest_that_is_cut_in_two_hides_none_that_is_not(pairs, pattern, text):
    tokens = [*BYTE_ALPHABET, *map("".join, pairs)]
    description = Description("BPE", tokens, pairs, pre_tokenizer=splitting(pattern))
    assert any(text in each for each in merges.rival_segmentations(Plan(description, "default", 0)))


@pytest.mark.parametrize("flag", ["lstrip", "rstrip", "single_word", "normalized"])
def test_a_flipped_flag_is_caught_on_any_of_many_added_tokens(flag):
    gpt2 = replace(small("gpt2"), normalizer=[{"type": "Lowercase"}])
    added = [AddedToken(len(gpt2.tokens) + number, f"<x{number}>") for number in range(200)]
    gpt2 = replace(gpt2, added=added)
    for at in (3, 77, 199):
        faulty = [*added[:at], replace(added[at], **{flag: True}), *added[at + 1 :]]
        assert catches(added_tokens.added_tokens_in_context, gpt2, added=faulty)


@pytest.mark.parametrize(
    ("right", "wrong"),
    [
        ("|'ll", ""),
        ("'s|", "'[sS]|"),
        (r"\p{N}+", r"\p{N}{1,3}"),
        (r"\s+(?!\S)|", ""),
        (r"\p{L}+", r"\p{L}{1,40}"),
    ],
)
@pytest.mark.slow
def test_class_sequences_catch_a_changed_pattern(right, wrong):
    pattern = GPT2_PATTERN.replace(right, wrong)
    assert catches(classes.class_sequences, whole("gpt2"), pre_tokenizer=splitting(pattern))


@pytest.mark.parametrize("letters", [r"[\p{L}&&[^\x{1e4d5}]]", r"[\p{L}\x{20dd}]", r"[\p{L}&&[^\x{9fa6}]]"])
def test_code_points_catch_one_character_in_the_wrong_class(letters):
    pattern = GPT2_PATTERN.replace(r"\p{L}", letters)
    assert catches(code_points.code_points_in_context, small("gpt2"), pre_tokenizer=splitting(pattern))


@pytest.mark.parametrize(
    ("generator", "normalizer"),
    [
        (code_points.decompositions, [{"type": "NFC"}]),
        (code_points.decompositions, replacing("\u1112\u1161", "하")),
        (code_points.emoji_sequences, replacing("\ufe0f\u20e3", "\u20e3")),
        (edges.text_edges, replacing(r"\A\x{feff}", "")),
        (edges.text_edges, replacing(r"\n\z", "")),
        (edges.long_texts, replacing(r"(?m)(?<=\A.{4096}).+", "")),
    ],
)
def test_a_changed_text_is_caught(generator, normalizer):
    assert catches(generator, small("gpt2"), normalizer=normalizer)


@pytest.mark.parametrize("limit", [99, 101])
def test_long_texts_catch_another_word_limit(limit):
    options = {**small("bert").model_options, "max_input_chars_per_word": limit}
    assert catches(edges.long_texts, small("bert"), model_options=options)


def test_long_texts_come_shortest_first_and_pass_30000():
    sizes = [len(text) for text in edges.long_texts(Plan(None, "quick", 0))]
    assert sizes == sorted(sizes)
    assert sizes[-1] > 30_000


@pytest.mark.parametrize("generator", [*FROM_VOCABULARY, classes.class_sequences, edges.text_edges])
def test_another_spelling_of_the_same_tokenizer_is_not_caught(generator):
    assert not catches(generator, small("gpt2"), pre_tokenizer=splitting(GPT2_PATTERN))


def decodes_differently(sequences, description, skip=False, **fault):
    description = replace(description, pre_tokenizer=())  # in 1.0 a byte-level one overrules the decoder
    right, wrong = (tokenizer_for(each) for each in (description, replace(description, **fault)))
    return any(right.decode(ids, skip) != wrong.decode(ids, skip) for ids in sequences)


def test_ids_catch_faults_in_decoding():
    mistral = small("mistral")
    added, every, shuffled, split = (list(each(Plan(mistral, "default", 0))) for each in OF_IDS)
    ordinary = [replace(token, special=token.id != 2) for token in mistral.added]
    assert decodes_differently(added, mistral, skip=True, added=ordinary)
    assert decodes_differently(every, mistral, tokens=renamed(mistral, "<0x41>"))
    assert decodes_differently(shuffled, mistral, decoder=[s for s in mistral.decoder if s["type"] != "Fuse"])
    assert decodes_differently(split, mistral, decoder=[*mistral.decoder, *replacing("\ufeff", "")])


@pytest.mark.parametrize(
    ("text", "cleaned"), [(" n't", "n't"), (" ,", ","), (r"\A\x{feff}", ""), (r"\A ", "")]
)
def test_hazards_catch_a_clean_up(text, cleaned):
    gpt2 = small("gpt2")
    ids = answers(decoding.decoding_hazards, gpt2)[1]
    assert decodes_differently(ids, gpt2, decoder=[*gpt2.decoder, *replacing(text, cleaned)])


@pytest.mark.parametrize(
    ("name", "piece"),
    [("gpt2", "ĠÂ"), ("gpt2", "ĊĊ"), ("mistral", "<0xE2>"), ("bert", "##ing"), ("t5", "ing")],
)
def test_texts_showing_produce_the_piece(name, piece):
    description = small(name)
    texts = vocabulary.texts_showing(description, piece)
    assert any(description.ids[piece] in ids for ids in encode(description, texts))
