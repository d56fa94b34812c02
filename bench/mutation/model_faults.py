"""Faults in a file's vocabulary, merges, scores and model flags."""

from bench.mutation import recipes
from bench.mutation.bases import WHOLE_WORDS
from bench.mutation.edits import (
    Spec,
    change,
    drop,
    keep_merges,
    put,
    remove_token,
    rename,
    step,
    swap_ids,
)
from bench.mutation.plan import Table
from bench.mutation.recipes import ANY, COMMON, RARE


def _as_unigram(model: Spec) -> Spec:
    vocab = [[piece, -float(number)] for piece, number in sorted(model["vocab"].items(), key=lambda e: e[1])]
    return step("Unigram", unk_id=0, vocab=vocab, byte_fallback=True)


def _first_merge_of_each_token(merges: list[str]) -> list[str]:
    first: dict[str, str] = {}
    for merge in merges:
        first.setdefault(merge.replace(" ", ""), merge)
    return list(first.values())


def _gap_closed(vocab: dict[str, int]) -> dict[str, int]:
    kept = sorted(vocab.keys() - {"[unused500]"}, key=vocab.__getitem__)
    return {piece: number for number, piece in enumerate(kept)}


TABLE = Table()
section, file, drawn = TABLE.section, TABLE.file, TABLE.drawn

section("model", "model")
for base in ("gpt2", "mistral"):
    drawn(base, "common-merge-dropped", recipes.merge_dropped(COMMON))
    drawn(base, "merge-dropped", recipes.merge_dropped(ANY), 2)
    drawn(base, "rare-merge-dropped", recipes.merge_dropped(RARE))
    drawn(base, "common-merges-swapped", recipes.merges_swapped(COMMON, 50), 2)
    drawn(base, "near-merges-swapped", recipes.merges_swapped(ANY, 10), 2)
    drawn(base, "far-merges-swapped", recipes.merges_swapped(ANY, 2000), 2)
    drawn(base, "merge-moved-first", recipes.merge_moved_first)
    drawn(base, "merge-moved-last", recipes.merge_moved_last)
    drawn(base, "token-lost", recipes.token_lost(ANY), 2)
drawn("roberta", "merge-dropped", recipes.merge_dropped(ANY))
drawn("smollm2", "merges-swapped", recipes.merges_swapped(ANY, 200))
drawn("t5", "score-lowered", recipes.score_moved(parts=1, most=20), 4)
drawn("t5", "score-raised", recipes.score_moved(parts=1, most=6, up=True), 2)
drawn("t5", "score-nudged", recipes.score_moved(parts=2, most=0.5), 2)
drawn("t5", "scores-rounded-to-integers", recipes.scores_changed(lambda score: round(score, 0)))
drawn("t5", "scores-clamped", recipes.scores_changed(lambda score: max(score, -10.0)))
drawn("t5", "token-lost", recipes.token_lost(ANY), 2)
drawn("bert", "token-lost", recipes.token_lost(ANY), 3)
drawn("bert", "rare-token-lost", recipes.token_lost(RARE))
file("gpt2-llama3", "ignore-merges-lost", put("model/ignore_merges", False), *WHOLE_WORDS)
file("mistral", "bpe-read-as-unigram", change("model", _as_unigram), "Hello")
file(
    "mistral",
    "merges-by-length",
    change("model/merges", lambda all_: sorted(all_, key=len)),
    "the other nation",
    "tokenizers reinterpreting",
)
file("mistral-unk", "fuse-unk-lost", put("model/fuse_unk", False), "\U00013000\U00013001")
file("bert", "word-limit-99", put("model/max_input_chars_per_word", 99), "a" * 100)
file("bert", "word-limit-200", put("model/max_input_chars_per_word", 200), "a" * 101)
file("bert", "word-limit-20", put("model/max_input_chars_per_word", 20), "a" * 21)
file("bert", "subword-prefix-lost", put("model/continuing_subword_prefix", ""), "tokenizing")

section("loading", "model")
drawn("gpt2", "few-merges-cut", recipes.merges_cut(4))
drawn("gpt2", "many-merges-cut", recipes.merges_cut(5000))
drawn("mistral", "merges-cut", recipes.merges_cut(500))
drawn("smollm2", "merges-cut", recipes.merges_cut(100))
file("gpt2", "first-merge-read-as-header", drop("model/merges/0"), " t")
file("gpt2", "hash-merges-read-as-comments", keep_merges(lambda merge: merge[0] != "#"), "##")
file("gpt2", "long-merges-lost", keep_merges(lambda merge: len(merge) <= 64), "-" * 64)
file("roberta", "backslash-merges-lost", keep_merges(lambda merge: "\\" not in merge), "\\\\")
file("mistral", "space-run-merges-lost", keep_merges(lambda merge: merge.strip("▁ ") != ""), "a    b")
file("mistral", "return-merges-lost", keep_merges(lambda merge: "\r" not in merge), "a;\r")
file(
    "mistral",
    "one-merge-a-token",
    change("model/merges", _first_merge_of_each_token),
    "the other thing is nothing",
)
drawn("t5", "scores-not-read", recipes.scores_changed(lambda _: -1.0))
file("bert", "null-token-read-as-missing", remove_token("null"), "null")
file("bert", "hash-token-read-as-comment", remove_token("#"), "#")

section("ids", "model")
for base in ("gpt2", "mistral", "t5", "bert"):
    drawn(base, "ids-swapped", recipes.ids_swapped, 2)
file("bert", "gap-closed", change("model/vocab", _gap_closed), "a")
file("t5", "unk-id-0", put("model/unk_id", 0), "\u2603")
file("bert", "unk-is-pad", put("model/unk_token", "[PAD]"), "\u2603")

section("bytes", "model")
file("mistral", "byte-fallback-lost", put("model/byte_fallback", False), "\n")
file("mistral-unk", "byte-fallback-gained", put("model/byte_fallback", True), "\n")
file("mistral-unk", "unknowns-dropped", put("model/unk_token", None), "\U00013000")
file("mistral", "byte-00-lost", remove_token("<0x00>"), "\0")
file("mistral", "byte-f4-lost", remove_token("<0xF4>"), "\U00100000")
file("mistral", "byte-in-lower-case", rename({"<0xEA>": "<0xea>"}), "\ua000")
file("mistral", "bytes-swapped", swap_ids("<0x9E>", "<0x9F>"), "\U0001f701")
file("gpt2", "byte-7f-lost", remove_token("ġ"), "\x7f")
file("gpt2", "byte-f1-lost", remove_token("ñ"), "\U00040000")
file("gpt2", "bytes-0b-0c-swapped", swap_ids("ċ", "Č"), "\x0b")
file("roberta", "bytes-a0-ad-swapped", swap_ids("ł", "Ń"), "\u0260")
