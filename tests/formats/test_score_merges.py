import random

import pytest
from sentencepiece import SentencePieceProcessor

import real
from bare import tokenizer_for
from tokequiv.formats.description import Description
from tokequiv.formats.score_merges import merges_from_scores


def test_every_join_is_listed_best_score_first():
    tokens = ["a", "b", "c", "ab", "bc", "abc", "ca", None]
    merges = merges_from_scores(tokens, [0, 0, 0, -3, -1, -2, 0, 0], [0, 1, 2, 3, 4, 5, 7])
    assert merges == [("b", "c"), ("ab", "c"), ("a", "bc"), ("a", "b")]


@pytest.mark.parametrize("file", ["tokenizer.model.v1", "mistral_instruct_tokenizer_240323.model.v3"])
def test_agrees_with_sentencepiece_on_mistral(file):
    model = SentencePieceProcessor(model_file=str(real.mistral_file(file)))
    ids = list(range(len(model)))
    tokens, scores = model.id_to_piece(ids), model.get_score(ids)
    mergeable = ids[tokens.index("<0xFF>") + 1 :]
    merges = merges_from_scores(tokens, scores, mergeable)
    ours = tokenizer_for(Description("BPE", tokens, merges, model_options={"byte_fallback": True}))

    choose = random.Random(0)
    pieces = [tokens[index] for index in mergeable]
    assert scores[tokens.index("▁▁")] == scores[tokens.index("▁▁▁▁")], "the tie that this is to cover"
    texts = [
        f"{a}{sign * n}{b}" for sign in "▁-=." for n in range(1, 70) for a, b in (("", ""), ("x", "the"))
    ]
    texts += pieces + ["".join(choose.choices(pieces, k=4)) + "▁" * choose.randrange(20) for _ in range(3000)]
    assert [ours.encode("▁" + text) for text in texts] == model.encode(texts)
