"""Between a text and the bytes that tokens spell: another character set, or an end at invalid bytes."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from tokequiv.formats.description import Description
from tokequiv.formats.surface import BYTE_TOKEN, spell_bytes, surfaces, unspell_bytes
from tokequiv.ops.operation import Op
from tokequiv.patches.changes import Invalid
from tokequiv.patches.patch import Model, Run

CODECS = {"Latin-1": "latin-1", "Windows-1252": "cp1252", "ASCII": "ascii"}


def _as_surrogates(text: str) -> bytes:
    data = text.encode("utf-16-be")
    units = (chr(int.from_bytes(data[at : at + 2], "big")) for at in range(0, len(data), 2))
    return "".join(units).encode(errors="surrogatepass")


ENCODERS: Mapping[str, Callable[[str], bytes]] = {
    **{name: partial(str.encode, encoding=codec, errors="replace") for name, codec in CODECS.items()},
    "CESU-8": _as_surrogates,
    "Java's modified UTF-8": lambda text: _as_surrogates(text).replace(b"\0", b"\xc0\x80"),
}


def with_words_in(
    charset: str, inner: Model, description: Description, words: Sequence[str]
) -> list[list[int]]:
    texts = (unspell_bytes(word).decode(errors="replace") for word in words)
    return inner(description, [spell_bytes(ENCODERS[charset](text)) for text in texts])


def with_pieces_in(charset: str, description: Description) -> Description:
    def read(piece: str) -> str:
        if description.byte_level:
            return spell_bytes(unspell_bytes(piece).decode(CODECS[charset], "replace").encode())
        byte = BYTE_TOKEN.fullmatch(piece)
        return bytes.fromhex(byte[1]).decode(CODECS[charset], "replace") if byte else piece

    return replace(description, tokens=[piece and read(piece) for piece in description.tokens])


def ending_at_invalid(
    change: Invalid, description: Description, inner: Run, op: Op, inputs: Sequence[Any]
) -> list[Any]:
    table, mark = surfaces(description), "\ufffd"

    def ended(ids: Sequence[int], text: Any) -> Any:
        if not isinstance(text, str) or mark not in text:
            return text
        data = b"".join(table[index] for index in ids if 0 <= index < len(table))
        try:
            data.decode()
        except UnicodeDecodeError as error:
            valid = mark.join(text.split(mark)[: data[: error.start].decode().count(mark) + 1])
            return {"marked end": valid + mark, "end": valid, "all lost": ""}[change.how]
        return text

    return list(map(ended, inputs, inner(op, inputs)))
