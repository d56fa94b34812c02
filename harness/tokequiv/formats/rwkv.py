"""RWKV's vocabulary: byte strings, of which the longest that fits is taken."""

import ast
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from tokequiv.errors import TokequivError
from tokequiv.formats.description import Description
from tokequiv.formats.files import read_text
from tokequiv.formats.steps import BYTE_SPELLING
from tokequiv.formats.surface import spell_bytes
from tokequiv.formats.tokenizer_json import tokens_by_id

LINE = re.compile(r"""(\d{1,9}) (b?'(?:[^'\\]|\\.)*+'|b?"(?:[^"\\]|\\.)*+") (\d{1,9})""")
"""An id, a Python literal and its length in bytes."""
_ESCAPE = re.compile(rb"\\(?:x([0-9a-f]{2})|(.))", re.DOTALL)
_LETTERS = {b"t": b"\t", b"n": b"\n", b"r": b"\r"}
_LONGEST_WORD = 1000
"""WordPiece picks the same tokens, in a time that grows with the cube of a word. Here a text is one word."""


def longest_match(tokens: Sequence[str | None]) -> Description:
    """The nearest that a description comes. `is_longest_match` tells the engines to run it exactly."""
    return Description(
        "WordPiece",
        tokens,
        model_options={
            "unk_token": "",
            "continuing_subword_prefix": "",
            "max_input_chars_per_word": _LONGEST_WORD,
        },
        pre_tokenizer=(BYTE_SPELLING,),
        decoder=(BYTE_SPELLING,),
        lost=(("model", "the longest token is taken from a text of any length, which no proof covers."),),
    )


def is_longest_match(description: Description) -> bool:
    return description.format == "rwkv" or description.metadata.get("tokenizer.ggml.model") == "rwkv"


def read_rwkv(path: Path) -> Description:
    vocab: dict[str, int] = {}
    try:
        for number, line in enumerate(re.split("\r\n?|\n", read_text(path)), 1):
            if line := line.strip(" \t"):
                index, piece = _entry(line, number)
                if vocab.setdefault(piece, index) != index:
                    raise ValueError(f"line {number} repeats the token of id {vocab[piece]}")
        tokens = tokens_by_id(vocab)
        if len(vocab) > len(tokens) - tokens.count(None):
            raise ValueError("two tokens have one id")
    except ValueError as error:
        raise TokequivError(f"{path}: {error}. Correct it, or download it again.") from None
    return replace(longest_match(tokens), format="rwkv")


def _entry(line: str, number: int) -> tuple[int, str]:
    """RWKV's own reader evaluates each line. This one takes nothing but a literal."""
    try:
        if not (match := LINE.fullmatch(line)):
            raise ValueError
        token = ast.literal_eval(match[2])
        data = token if isinstance(token, bytes) else token.encode()
    except (SyntaxError, ValueError):
        raise ValueError(f"line {number} is not an id, a quoted token and its length") from None
    if not data or len(data) != int(match[3]):
        raise ValueError(f"the token on line {number} has {len(data)} bytes, and the line says {match[3]}")
    return int(match[1]), spell_bytes(data)


def escaped(data: bytes) -> str:
    """A token as a GGUF stores it."""
    return repr(data)[2:-1]


def unescaped(token: str) -> bytes:
    def meant(match: re.Match[bytes]) -> bytes:
        return bytes([int(match[1], 16)]) if match[1] else _LETTERS.get(match[2], match[2])

    return _ESCAPE.sub(meant, token.encode())
