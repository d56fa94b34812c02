"""Choosing a GGUF's `tokenizer.ggml.pre` by how it splits text."""

import json
import random
import string
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import accumulate, chain
from operator import ne

from tokequiv.adapters.library import Library, open_library
from tokequiv.adapters.stepwise import Stepwise
from tokequiv.formats.description import Description, Step
from tokequiv.formats.gguf_pre import PRE_TOKENIZERS
from tokequiv.formats.surface import unspell_bytes

Splitter = Callable[[str], list[str]]

# The name that converters write most often for each way of splitting. The others are aliases.
_USUAL = ("gpt-2", "llama-bpe", "qwen2", "gpt-4o", "deepseek-v3", "smollm", "tekken", "bloom", "falcon")
_PROBES = (
    *("Hello world", "camelCase HTTPServer aBC", "it's I'M we'Ll 'tis a'b d’or", "a1b 1a x_y _a a-b /a/b"),
    *("1 12 123 1234 1234567", " 12345678901", "3.14 1,000 -5 $5", "٣٤٥٦ ²³½ １２３４ Ⅷ"),
    *("a  b   c    ", " a\tb\t\t1  2", "a\nb\n\nc \n d\r\n\r\n", "\n  \n\n  a", "a\xa0b \u3000c\x85\u2028d"),
    *("a.\n\nb;\r\n}\n/x", "a, b... (c) [d]!? e", "x+=y<z>^~|`$ ==", "#include <a.h> @b", "\x00a\x1b[0m"),
    *("中文abc かなカナ 123漢", "你好，世界。「a」", "한국어 a한", "Привет МИР éÉ ǅa", "नमस्ते ไทยน้ำ e\u0301a"),
    *("مَرحبا، שלום।", "😀 a👍🏽\u200d€b ©"),
)
_ALPHABET = (
    *string.punctuation,
    *"aazAZ019     \t\n\n\r\x0b\x00\x85\xa0\u3000\ufeff\u200déÉßяЯǅʰ中あア한ก\u0301\u093e٣²。，…’“€😀𠀀",
    *("'s", "'T", "'re", "'ve", "'m", "'LL", "'d", "123", "\r\n"),
)


@dataclass(frozen=True)
class PreChoice:
    names: tuple[str, ...] = ()
    """Every name that behaves like the tokenizer, best first."""
    nearest: str | None = None
    """When there is none: the name that differs least."""
    witness: str | None = None
    """A minimal text that `nearest` treats differently."""


def matching_pre_names(description: Description) -> PreChoice:
    if description.model != "BPE" or not description.byte_level:
        return PreChoice(("default",))  # llama.cpp reads the key for byte-level vocabularies only
    own = _splitter(description.pre_tokenizer)
    ignores_merges = bool(description.model_options.get("ignore_merges"))
    usable = [
        name
        for name, pre in PRE_TOKENIZERS.items()
        if pre.spelling == "bytes" and all(step in description.normalizer for step in pre.normalizer)
    ]
    ranked = sorted(usable, key=lambda name: _preference(name, description))
    splitters = {name: _splitter(PRE_TOKENIZERS[name].steps) for name in ranked}

    nearest, misses = _nearest(own, [splitters[name] for name in ranked])
    alike = [name for name in ranked if splitters[name] in nearest]
    same_flag = [name for name in alike if PRE_TOKENIZERS[name].ignore_merges == ignores_merges]
    if misses:
        name = (same_flag or alike)[0]
        return PreChoice((), name, _witness(description, own, splitters[name]))
    if alike[0] in same_flag:
        return PreChoice(tuple(same_flag))
    if (word := _unreachable_word(description, own)) is None:
        return PreChoice(tuple(alike))
    return PreChoice(tuple(same_flag)) if same_flag else PreChoice((), alike[0], word)


def _nearest(own: Splitter, others: Sequence[Splitter]) -> tuple[set[Splitter], int]:
    """Those that split the fewest texts differently, and on how many. Few get as far as the long texts."""
    left, misses = set(others), 0
    for texts in (_PROBES, _long_probes()):
        expected = [own(text) for text in texts]
        counts = {other: sum(map(ne, map(other, texts), expected)) for other in left}
        fewest = min(counts.values())
        left, misses = {other for other in left if counts[other] == fewest}, misses + fewest
    return left, misses


def _witness(description: Description, own: Splitter, other: Splitter) -> str:
    """A text whose ids differ, if one is found; else one that is only split differently."""

    def shows(text: str) -> bool:
        return _shows_in_ids(description, own(text), other(text))

    def splits(text: str) -> bool:
        return own(text) != other(text)

    words = (unspell_bytes(piece).decode(errors="ignore") for piece in description.tokens[:20_000] if piece)
    if text := next(filter(shows, chain(_PROBES, _long_probes(), words)), None):
        return _shrunk(text, shows)
    return _shrunk(next(filter(splits, chain(_PROBES, _long_probes()))), splits)


def _preference(name: str, description: Description) -> tuple[bool, int]:
    is_own = name == description.metadata.get("tokenizer.ggml.pre")
    return not is_own, _USUAL.index(name) if name in _USUAL else len(_USUAL)


def _splitter(steps: Sequence[Step]) -> Splitter:
    return _compiled(json.dumps(list(steps), sort_keys=True))


@cache
def _compiled(steps: str) -> Splitter:
    return Stepwise(_library(), "the pre-tokenizer").splitter(json.loads(steps))


@cache
def _library() -> Library:
    return open_library("tokenizers")


@cache
def _long_probes() -> list[str]:
    rng = random.Random(0)
    runs = [char * 40 for char in "a1 \n.中"] + ["1" * 600]
    return runs + ["".join(rng.choices(_ALPHABET, k=60)) for _ in range(300)]


def _shows_in_ids(description: Description, ours: list[str], theirs: list[str]) -> bool:
    """Whether a cut that only one side makes goes through a word that the other has as one token."""
    if "".join(ours) != "".join(theirs):
        return True
    for words, others in ((ours, theirs), (theirs, ours)):
        cuts = set(accumulate(map(len, others)))
        for word, end in zip(words, accumulate(map(len, words)), strict=True):
            if word in description.ids and not cuts.isdisjoint(range(end - len(word) + 1, end)):
                return True
    return False


def _shrunk(text: str, differs: Callable[[str], bool]) -> str:
    while True:
        smaller = (text[:at] + text[at + size :] for size in (8, 3, 2, 1) for at in range(len(text)))
        if (found := next((each for each in smaller if each and differs(each)), None)) is None:
            return text
        text = found


def _unreachable_word(description: Description, split: Splitter) -> str | None:
    """The shortest text whose token the merges do not make: only there does ignore_merges matter."""
    added = {token.content for token in description.added}
    words = [piece for piece in description.tokens if piece and piece not in added]
    merged = Stepwise(_library(), "the model").merge(replace(description, model_options={}), words)
    for word in sorted((word for word, ids in zip(words, merged, strict=True) if len(ids) > 1), key=len):
        text = unspell_bytes(word).decode(errors="replace")
        if split(text) == [word]:
            return text
    return None
