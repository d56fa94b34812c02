"""Other spellings of the same tokenizer: no input can tell them from their base."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bench.mutation.bases import load_base, write_tokenizer
from bench.mutation.edits import (
    GPT2,
    Edit,
    append,
    byte_level,
    chain,
    change,
    drop,
    edited,
    flag,
    in_pattern,
    metaspace,
    prepend,
    put,
    replace,
    sequence,
    step,
    use_pattern,
)


@dataclass(frozen=True)
class Rewrite:
    name: str
    base: str
    edit: Edit
    style: tuple[tuple[str, Any], ...]

    def write(self, folder: Path) -> Path:
        return write_tokenizer(edited(load_base(self.base).text, self.edit, **dict(self.style)), folder)


REWRITES: list[Rewrite] = []


def _add(base: str, name: str, *edits: Edit, **style: Any) -> None:
    REWRITES.append(Rewrite(f"{base}.{name}", base, chain(*edits), tuple(style.items())))


def _unrelated_neighbours_swapped(start: int, stop: int) -> Edit:
    """If each token has one merge, ahead of its uses, neighbours with no token in common commute."""

    def swapped(merges: list[str]) -> list[str]:
        for at in range(start, stop, 2):
            first, second = ({*merge.split(" "), merge.replace(" ", "")} for merge in merges[at : at + 2])
            if first.isdisjoint(second):
                merges[at], merges[at + 1] = merges[at + 1], merges[at]
        return merges

    return change("model/merges", swapped)


_AS_PAIRS = change("model/merges", lambda merges: [merge.split(" ") for merge in merges])

# Spelling of the JSON.
_add("gpt2", "merges-as-pairs", _AS_PAIRS)
_add("mistral", "merges-as-pairs", _AS_PAIRS)
_add("gpt2", "keys-sorted", sort_keys=True)
_add("bert", "vocabulary-listed-backwards", change("model/vocab", lambda old: dict(reversed(old.items()))))
_add("t5", "added-tokens-listed-backwards", change("added_tokens", lambda old: old[::-1]))
_add("mistral", "non-ascii-escaped", ensure_ascii=True)
_add("t5", "escaped-and-indented", ensure_ascii=True, indent="\t")

# Defaults written or left out.
_add(
    "gpt2",
    "defaults-written",
    put("model/type", "BPE"),
    put("model/byte_fallback", False),
    put("model/ignore_merges", False),
    put("pre_tokenizer/use_regex", True),
)
_add("smollm2", "defaults-left-out", drop("model/byte_fallback", "model/ignore_merges", "model/fuse_unk"))
_add(
    "gpt2",
    "empty-affixes-as-null",
    put("model/continuing_subword_prefix", None),
    put("model/end_of_word_suffix", None),
)
_add("t5", "defaults-written", put("model/type", "Unigram"), put("model/byte_fallback", False))
_add(
    "t5",
    "metaspace-respelled",
    put("pre_tokenizer/pretokenizers/1", metaspace("always")),
    put("decoder", metaspace("always")),
)
_add("bert", "strip-accents-written", put("normalizer/strip_accents", True))

# The same steps, arranged otherwise.
_add("mistral", "sequences-nested", append("normalizer"), append("decoder"))
_add("bert", "steps-in-sequences", append("normalizer"), append("pre_tokenizer"), append("decoder"))
_add("t5", "sequence-nested", append("pre_tokenizer"))
_add("gpt2", "empty-normalizer", put("normalizer", sequence("normalizer")))
_add("gpt2", "regex-as-split", use_pattern(GPT2))
_add("smollm2", "regex-as-nested-split", put("pre_tokenizer/pretokenizers/1", byte_level(GPT2)))
_add("mistral", "string-as-regex", put("normalizer/normalizers/1", replace(" ", "▁")))
_add("mistral", "prefix-added-last", change("normalizer/normalizers", lambda steps: steps[::-1]))
_add("roberta", "processor-in-a-sequence", append("post_processor"))
_add(
    "bert",
    "template-as-bert",
    put("post_processor", step("BertProcessing", sep=["[SEP]", 102], cls=["[CLS]", 101])),
)

# Equivalent regexes and merge orders.
_add("gpt2", "contractions-factored", in_pattern("'s|'t|'re|'ve|'m|'ll|'d", "'(?:[sdmt]|ll|ve|re)"))
_add("gpt2-llama3", "quantifier-unrolled", in_pattern(r"\p{N}{1,3}", r"\p{N}\p{N}?\p{N}?"))
_add("gpt2-qwen", "letter-class-spelled-out", in_pattern(r"\p{L}+", r"[\p{Lu}\p{Ll}\p{Lt}\p{Lm}\p{Lo}]+"))
_add("gpt2", "unrelated-merges-swapped", _unrelated_neighbours_swapped(1000, 1010))
_add("roberta", "many-unrelated-merges-swapped", _unrelated_neighbours_swapped(0, 50_000))

# Idempotent steps repeated.
_add("gpt2-qwen", "nfc-twice", append("normalizer", step("NFC")))
_add("bert", "lowercase-twice", append("normalizer", step("Lowercase")))
_add("mistral", "spaces-replaced-twice", append("normalizer", replace(" ", "▁")))
_add("t5", "whitespace-split-twice", prepend("pre_tokenizer", step("WhitespaceSplit")))

# Settings that never reach the ids, the text or the offsets.
_add("roberta", "unused-trim-flag-flipped", put("pre_tokenizer/trim_offsets", False))
_add("gpt2", "offset-processor-left-out", put("post_processor", None))
_add("gpt2", "decoder-prefix-flag-flipped", put("decoder/add_prefix_space", False))
_add("gpt2", "normalized-flag-without-normalizer", flag("<|endoftext|>", normalized=False))
_add("mistral", "fuse-unk-with-every-byte", put("model/fuse_unk", False))
_add("t5", "truncation-key-left-out", drop("truncation"))
_add("bert", "padding-key-left-out", drop("padding"))
