"""The bytes of text that each token stands for, whatever the vocabulary's spelling."""

import re
from weakref import WeakKeyDictionary

from tokequiv.formats.description import Description

METASPACE = "▁"
UTF8_BYTES = (*range(0xC0), *range(0xC2, 0xF5))
"""Those that a text can hold."""
BYTE_TOKEN = re.compile(r"<0x([0-9A-Fa-f]{2})>")


def _byte_alphabet() -> list[str]:
    visible = {*range(0x21, 0x7F), *range(0xA1, 0xAD), *range(0xAE, 0x100)}
    stand_ins = iter(range(0x100, 0x200))
    return [chr(byte if byte in visible else next(stand_ins)) for byte in range(256)]


BYTE_ALPHABET = _byte_alphabet()
"""The character that spells each byte in a byte-level vocabulary."""
_ALPHABET = frozenset(BYTE_ALPHABET)
_TO_LATIN1 = {ord(char): byte for byte, char in enumerate(BYTE_ALPHABET)}
_SURFACES: WeakKeyDictionary[Description, list[bytes]] = WeakKeyDictionary()


def spell_bytes(data: bytes) -> str:
    return data.decode("latin-1").translate(BYTE_ALPHABET)


def unspell_bytes(piece: str) -> bytes:
    """The inverse of `spell_bytes`; a piece with other characters in it stands for itself."""
    if _ALPHABET.issuperset(piece):
        return piece.translate(_TO_LATIN1).encode("latin-1")
    return piece.encode(errors="replace")


def surface_of(description: Description, piece: str) -> bytes:
    """A piece of the model as bytes. A word's start is a space, in WordPiece too."""
    options = description.model_options
    if (suffix := options.get("end_of_word_suffix")) and piece.endswith(suffix):
        return surface_of(description, piece.removesuffix(suffix)) + b" "
    prefix = options.get("continuing_subword_prefix") or ""
    if description.byte_level:
        return unspell_bytes(piece.removeprefix(prefix) or piece)
    if len(piece) == 6 and (byte := BYTE_TOKEN.fullmatch(piece)):
        return bytes.fromhex(byte[1])
    if prefix:
        continues = piece.startswith(prefix) and piece != prefix
        return (piece.removeprefix(prefix) if continues else " " + piece).encode(errors="replace")
    return piece.replace(METASPACE, " ").encode(errors="replace")


def surfaces(description: Description) -> list[bytes]:
    """`surface_of` for every id. An added token stands for its content, a gap for nothing."""
    if description not in _SURFACES:
        table = [b"" if piece is None else surface_of(description, piece) for piece in description.pieces]
        for token in description.added:
            table[token.id] = token.content.encode(errors="replace")
        _SURFACES[description] = table
    return _SURFACES[description]
