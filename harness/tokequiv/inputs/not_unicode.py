"""Bytes that are not UTF-8, as text and as ids."""

from collections.abc import Iterator

from tokequiv.inputs.decoding import byte_ids
from tokequiv.inputs.plan import Plan
from tokequiv.ops.operation import IdsOf
from tokequiv.ops.stream import PromptAndIds

_SURROGATES = tuple(each.encode(errors="surrogatepass") for each in ("\ud83d", "\ude00", "\ude00\ud83d"))
# Stray, cut short, overlong, past U+10FFFF, and never a part of UTF-8.
_BYTES = (b"\x80", b"\xc3", b"\xe4\xb8", b"\xf0\x9f\x98", b"\xc0\x80", b"\xf4\x90\x80\x80", b"\xff")


def texts_that_are_not_unicode() -> Iterator[bytes]:
    for broken in (*_SURROGATES, *_BYTES):
        yield from (broken, b"a " + broken, b"one" + broken + b"two three")


def streams_with_stray_bytes(plan: Plan, ids_of: IdsOf) -> Iterator[PromptAndIds]:
    """A model may emit any id. Whole words follow, so that a streamer has no reason to hold anything back."""
    table = byte_ids(plan.description) if plan.description else {}
    before, after = ids_of("a"), ids_of("a b c d e")[1:]
    for broken in (*_BYTES, _SURROGATES[0]):
        for data in (broken, b"\n" + broken, broken + b"\n", "é".encode() + broken + "é".encode()):
            if table.keys() >= set(data):
                stray = tuple(table[byte] for byte in data)
                yield from (((), before + stray + after), ((), stray + after))
