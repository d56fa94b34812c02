"""The public strategies.

Hypothesis spends far longer on one choice than an engine on one character. So a choice here is a
block of bytes that spells several picks: one byte for the pool, three for the place in it. Smaller
bytes pick earlier pools and places, and zero picks nothing, so an example shrinks to the
few fragments that matter. It does not shrink inside a fragment.
"""

import struct
from collections.abc import Iterable, Sequence
from typing import TypeVar

from hypothesis import strategies as st
from hypothesis.errors import InvalidArgument

from tokequiv.inputs import pools

T = TypeVar("T")

COMMON_SPECIAL_TOKENS = (
    *("<s>", "</s>", "<unk>", "<pad>", "<mask>", "<bos>", "<eos>", "<extra_id_0>"),
    *("[CLS]", "[SEP]", "[MASK]", "[UNK]", "[PAD]", "[INST]", "[/INST]"),
    *("<|endoftext|>", "<|im_start|>", "<|im_end|>", "<|begin_of_text|>", "<|eot_id|>", "<end_of_turn>"),
)

_BLOCK = struct.Struct(">12I")
_MAX_BLOCKS = 24
_EDGE_IDS = 512


def emoji() -> st.SearchStrategy[str]:
    """Emoji with skin tones, flags, keycaps, tags and variation selectors, and stray parts of them."""
    return _text(pools.emoji())


def zwj_sequences() -> st.SearchStrategy[str]:
    """Sequences joined by U+200D: whole, cut short, and with a joiner missing, doubled or replaced."""
    return _text(pools.zwj_sequences())


def cjk() -> st.SearchStrategy[str]:
    """Han (astral too), kana, half- and full-width forms, and Hangul composed and decomposed."""
    return _text(pools.cjk())


def combining_marks() -> st.SearchStrategy[str]:
    """Marks of every script: alone, stacked, out of order, and in decomposed characters."""
    return _text(pools.combining_marks())


def whitespace() -> st.SearchStrategy[str]:
    """Runs of spaces, line ends, and every character that some engine takes for whitespace."""
    return _text(pools.whitespace())


def digits() -> st.SearchStrategy[str]:
    """Digit runs of many lengths and scripts, written numbers, fractions and numerals."""
    return _text(pools.digits())


def control_characters() -> st.SearchStrategy[str]:
    """Control and format characters, NUL, the BOM, noncharacters and private use."""
    return _text(pools.control_characters())


def special_token_text(tokens: Iterable[str] = COMMON_SPECIAL_TOKENS) -> st.SearchStrategy[str]:
    """These tokens and near misses of them, beside letters, whitespace and each other.

    With no tokens, those of the common model families are used.
    """
    return _text(pools.special_tokens(_token_list(tokens) or COMMON_SPECIAL_TOKENS))


def mixed_text(special_tokens: Iterable[str] = ()) -> st.SearchStrategy[str]:
    """All the other kinds of text in one, with any assigned character and these special tokens."""
    tokens = _token_list(special_tokens)
    return _text(
        [
            *pools.whitespace(),
            *pools.digits(),
            *pools.other_text(),
            *pools.other_text(),
            *pools.combining_marks(),
            *pools.cjk(),
            *pools.emoji(),
            *pools.zwj_sequences(),
            *pools.control_characters(),
            *(pools.special_tokens(tokens) if tokens else ()),
        ]
    )


def id_sequences(ids_or_vocab_size: int | Iterable[int]) -> st.SearchStrategy[list[int]]:
    """Lists of these ids, or of ids below this size. Both ends, where bytes and specials are, come often."""
    given = ids_or_vocab_size
    ids = sorted(set(given)) if isinstance(given, Iterable) else range(given)
    if not ids:
        raise InvalidArgument("id_sequences needs a vocabulary size above 0, or at least one id")
    wheel = _wheel([ids[:8], ids[:_EDGE_IDS], *[ids] * 12, ids[-_EDGE_IDS:], ids[-8:]], 255)
    return _blocks(0).map(lambda blocks: _picks(blocks, wheel))


def _token_list(tokens: Iterable[str]) -> list[str]:
    if isinstance(tokens, str):
        raise InvalidArgument(f"pass the special tokens as a list, such as [{tokens!r}]")
    return sorted(filter(None, set(tokens)))  # sorted, since a set's order changes between processes


def _wheel(choices: Sequence[Sequence[T]], slots: int) -> list[Sequence[T]]:
    """The pools, in order, spread evenly over that many values of a byte."""
    return [choices[slot * len(choices) // slots] for slot in range(slots)]


def _blocks(min_size: int) -> st.SearchStrategy[list[bytes]]:
    block = st.binary(min_size=_BLOCK.size, max_size=_BLOCK.size)
    return st.lists(block, min_size=min_size, max_size=_MAX_BLOCKS)


def _picks(blocks: list[bytes], wheel: Sequence[Sequence[T]]) -> list[T]:
    return [
        (pool := wheel[(pick >> 24) - 1])[(pick & 0xFFFFFF) * len(pool) >> 24]
        for block in blocks
        for pick in _BLOCK.unpack(block)
        if pick >> 24
    ]


def _text(own: Sequence[pools.Pool]) -> st.SearchStrategy[str]:
    context_slots = 85
    wheel = _wheel(pools.CONTEXT, context_slots) + _wheel(own, 255 - context_slots)

    def spell(blocks: list[bytes]) -> str:
        has_own = any(max(block[::4]) > context_slots for block in blocks)
        return "".join(_picks(blocks, wheel)) + ("" if has_own else own[0][0])

    return _blocks(1).map(spell)
