"""Id sequences for decoding, and texts whose ids are hard to decode."""

import string
from collections.abc import Iterator, Sequence
from itertools import islice, product

from tokequiv.formats.description import Description
from tokequiv.formats.surface import surfaces
from tokequiv.inputs.packing import pack
from tokequiv.inputs.pipeline import pipeline_of
from tokequiv.inputs.plan import Plan, kept
from tokequiv.inputs.unicode import in_categories
from tokequiv.inputs.utf8 import completions, text_of

_IDS_A_CALL = 24
_MOST_SPARE_IDS = 2000
_CHARACTERS = "é中😀\ufeff\ufffd▁\x80\x85\xa0\u07ff\u0800\u2028\ud7ff\ue000\uffff\U00010000\U0010ffff"
# Overlong forms, a surrogate, a value past U+10FFFF, and bytes that start nothing.
_NEVER_UTF8 = (b"\xc0\x80", b"\xe0\x80\x80", b"\xed\xa0\x80", b"\xf4\x90\x80\x80", b"\xff", b"\x80\x80")
_CLEANED = (
    "n't",
    "'m",
    "'s",
    "'ve",
    "'re",
    "'ll",
    "'d",
    "'t",
    "do not",
    "' ",
    "...",
    "!=",
    "##",
    "##a",
    "</w>",
    "@@",
)


@kept
def every_id(plan: Plan) -> Iterator[tuple[int, ...]]:
    if not (description := plan.description):
        return
    table = surfaces(description)
    ids = [index for index, piece in enumerate(description.pieces) if piece is not None]
    longest = sorted(ids, key=lambda index: len(table[index]))[-8:]
    single_bytes = [index for index in ids if len(table[index]) == 1]
    yield from zip(sorted({*plan.share(ids, "ids"), *ids[:8], *ids[-8:], *longest, *single_bytes}))


@kept
def shuffled_vocabulary(plan: Plan) -> Iterator[tuple[int, ...]]:
    """Ids beside random others. Parts of characters stay out: engines may differ on those anyway."""
    if not (description := plan.description):
        return
    table, rng = surfaces(description), plan.random("shuffled vocabulary")
    whole = [index for index in pipeline_of(description).model_ids if text_of(table[index])]
    ids = list(plan.share(whole, "shuffled vocabulary"))
    for _ in range(plan.budget.shuffles):
        rng.shuffle(ids)
        yield from (tuple(ids[start : start + _IDS_A_CALL]) for start in range(0, len(ids), _IDS_A_CALL))
    if ids:
        yield tuple(rng.choices(ids, k=plan.budget.longest_limit + 1))


@kept
def split_characters(plan: Plan) -> Iterator[tuple[int, ...]]:
    """Characters spelled in several ids: whole, cut short, and interrupted."""
    if not (description := plan.description):
        return
    table, pipeline = surfaces(description), pipeline_of(description)
    partial = [index for index in pipeline.awkward if text_of(table[index]) is None]
    if not partial:
        return
    ids_by_byte = byte_ids(description)
    word = tuple(islice((index for index, text in pipeline.plain.items() if text[0] == " "), 1))

    def spelled(data: bytes) -> tuple[int, ...]:
        return tuple(ids_by_byte[byte] for byte in data if byte in ids_by_byte)

    def sequences() -> Iterator[tuple[int, ...]]:
        for char in _CHARACTERS:
            ids = spelled(char.encode())
            yield from (ids, ids * 2, ids + word, word + ids + word, spelled(f" {char}\n a".encode()))
            for cut in range(1, len(ids)):
                yield from (
                    ids[:cut],
                    ids[cut:],
                    ids[:cut] + word,
                    spelled(b"A") + ids[:cut],
                    ids[:cut] + ids,
                )
                yield from ((*ids[:cut], each, *ids[cut:]) for each in sorted(description.special_ids)[:1])
        yield from map(spelled, _NEVER_UTF8)
        for index in plan.share(partial, "partial tokens"):
            for head, tail in islice(completions(table[index], 20), plan.budget.shuffles):
                yield (*spelled(head), index, *spelled(tail))

    yield from filter(None, sequences())


def with_spare_ids(spare: Sequence[int], word: Sequence[int]) -> Iterator[tuple[int, ...]]:
    """Ids without a piece, thinned out if there are very many: each after a word, and the ends elsewhere."""
    yield from ((*word[:1], index) for index in spare[:: 1 + len(spare) // _MOST_SPARE_IDS])
    for index in (*spare[:1], *spare[-1:]):
        yield from ((index,), (index, *word), (*word, index, index, *word))


@kept
def decoding_hazards(plan: Plan) -> Iterator[str]:
    """Texts that a decoder's clean-up, trimming or string type may change."""
    for text in (*string.punctuation, *_CLEANED, *"。，’…"):
        yield f"it {text} is {text}{text} it{text} is {text}"
        yield f"{text} a"
    for char in dict.fromkeys("\ufeff \n\t\r\x00\x85▁Ġ\ufffd\u200b\u0301😀" + in_categories("Z")):
        yield from (char, f"{char}a", f"a{char}", f"{char * 2}a{char * 2}b{char * 2}", f"{char} a {char}")
    yield from (
        "a\r\nb",
        "   a",
        "a   ",
        "e\u0301 ﬁ Å",
        "<0x41>",
        "\\n \\u0041 &amp; %s $& $1",
        "1 , 000 . 5",
        "中 文 中文",
    )
    pairs = [f"a {left} {right} b" for left, right in product(".,!?'\"-:;()", repeat=2)]
    yield from pack(plan.share(pairs, "spaced punctuation"), " ")


def byte_ids(description: Description) -> dict[int, int]:
    """An id for each byte: its byte token rather than a piece with the same text."""
    table, tokens = surfaces(description), description.tokens
    single = [index for index in pipeline_of(description).model_ids if len(table[index]) == 1]
    return {table[index][0]: index for index in sorted(single, key=lambda index: len(tokens[index] or ""))}
