"""Turns the bytes of tokens that hold part of a character into text."""

from collections.abc import Iterator
from random import Random

_LEADS = {2: range(0xC2, 0xE0), 3: range(0xE0, 0xF0), 4: range(0xF0, 0xF1)}
CONTINUATIONS = bytes(range(0x80, 0xC0))


def text_of(data: bytes) -> str | None:
    try:
        return data.decode()
    except UnicodeDecodeError:
        return None


def lacking(data: bytes) -> int:
    """How many bytes the last character lacks."""
    if not (start := data.rstrip(CONTINUATIONS)):
        return 0
    size = 1 + (start[-1] >= 0xC0) + (start[-1] >= 0xE0) + (start[-1] >= 0xF0)
    return max(0, size - 1 - (len(data) - len(start)))


def completions(data: bytes, attempts: int) -> Iterator[tuple[bytes, bytes]]:
    """Bytes to put before and after `data` that make it UTF-8; always the same ones."""
    if text_of(data) is not None:
        yield b"", b""
        return
    loose = len(data) - len(data.lstrip(CONTINUATIONS))
    whole = data.rstrip(CONTINUATIONS)[:-1] if lacking(data) else data
    if loose > 3 or text_of(whole[loose:]) is None:
        return
    rng = Random(data)
    for _ in range(attempts):
        head = b""
        if loose:
            size = rng.randint(loose + 1, 4)
            head = bytes([rng.choice(_LEADS[size]), *rng.choices(CONTINUATIONS, k=size - loose - 1)])
        tail = bytes(rng.choices(CONTINUATIONS, k=lacking(head + data)))
        if text_of(head + data + tail) is not None:
            yield head, tail
