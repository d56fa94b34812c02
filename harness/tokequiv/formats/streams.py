"""Reading text and JSON of any size in bounded memory."""

import io
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NoReturn

from tokequiv.errors import TokequivError
from tokequiv.formats.files import encoding_of, open_binary, read_head

MAX_LINE_CHARS = 1 << 20
"""A longer line is handed over in parts."""
MAX_ITEM_CHARS = 1 << 24

_BLOCK_CHARS = 1 << 16
_NOT_BLANK = re.compile(r"[^ \t\r\n\ufeff]")  # joining files leaves their BOMs between the values


def lines(path: Path) -> Iterator[tuple[int, str]]:
    """Each line's number and text, with its line end as it is."""
    head = read_head(path)
    encoding = encoding_of(head)
    # Such a file can be valid UTF-8, and would be read as something that nobody wrote.
    if encoding == "utf-8" and head.count(0) > max(3, len(head) // 16):
        raise TokequivError(
            f"{path}: full of NUL bytes, so it is binary, or UTF-16 without a byte order mark. "
            "Save it as UTF-8 text; if the NULs are meant, as JSON Lines with \\u0000."
        )
    number = 1
    with open_binary(path) as file, io.TextIOWrapper(file, encoding, newline="") as text:
        try:
            while line := text.readline(MAX_LINE_CHARS):
                yield number, line
                number += line.endswith(("\n", "\r"))
        except UnicodeDecodeError as error:
            number += error.object[: error.start].decode(error.encoding, "replace").count("\n")
            raise TokequivError(
                f"{path}: line {number} is not valid {error.encoding}. Save the file as plain UTF-8 text."
            ) from None


def json_items(path: Path) -> Iterator[tuple[int, Any]]:
    """The items of a JSON array, or the values of JSON Lines, each with the line on which it starts."""
    reader = _JsonReader(path)
    if not reader.take("["):
        while reader.peek():
            yield reader.value()
        return
    if not reader.take("]"):
        yield reader.value()
        while reader.take(","):
            yield reader.value()
        if not reader.take("]"):
            reader.refuse("not valid JSON (expecting ',' or ']')" if reader.peek() else "the JSON is cut off")
    if reader.peek():
        reader.refuse(
            "more follows the JSON array", "Keep one array, or put one string or object on each line."
        )


class _RepeatedKeyError(Exception):
    pass


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields = dict(pairs)
    if len(fields) < len(pairs):
        raise _RepeatedKeyError
    return fields


class _JsonReader:
    """Feeds the standard decoder one value at a time."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._lines = lines(path)
        self._decode = json.JSONDecoder(object_pairs_hook=_object).raw_decode
        self._buffer = ""
        self._at = 0
        self._line = 1

    def peek(self) -> str:
        """The next character that is not blank; empty at the end of the file."""
        while not (found := _NOT_BLANK.search(self._buffer, self._at)):
            self._move_to(len(self._buffer))
            if not self._read_more():
                return ""
        self._move_to(found.start())
        return found[0]

    def take(self, char: str) -> bool:
        found = self.peek() == char
        self._at += found
        return found

    def value(self) -> tuple[int, Any]:
        self.peek()
        while True:
            try:
                value, end = self._decode(self._buffer, self._at)
            except json.JSONDecodeError as error:
                unterminated = error.msg.startswith("Unterminated")
                # The buffer may end inside an escape or a word such as `false`.
                if (unterminated or len(self._buffer) - error.pos < 16) and self._read_more():
                    continue
                cut_off = unterminated or not _NOT_BLANK.search(self._buffer, error.pos)
                self._move_to(error.pos)
                self.refuse("the JSON is cut off" if cut_off else f"not valid JSON ({error.msg})")
            except _RepeatedKeyError:
                self.refuse("an object has the same key twice", "Keep the one that is meant.")
            except (RecursionError, ValueError):
                self.refuse("the JSON is nested too deeply or holds too long a number")
            line = self._line
            self._move_to(end)
            return line, value

    def refuse(self, cause: str, way_out: str = "Correct it, or save the file again.") -> NoReturn:
        raise TokequivError(f"{self._path}: {cause} at line {self._line}. {way_out}") from None

    def _move_to(self, position: int) -> None:
        self._line += self._buffer.count("\n", self._at, position)
        self._at = position

    def _read_more(self) -> bool:
        parts = [self._buffer[self._at :]]
        if len(parts[0]) > MAX_ITEM_CHARS:
            self.refuse(f"a JSON value longer than {MAX_ITEM_CHARS:,} characters starts", "Split it up.")
        wanted = max(_BLOCK_CHARS, len(parts[0]))  # doubling keeps the retries on a long value linear
        for _, line in self._lines:
            parts.append(line)
            wanted -= len(line)
            if wanted <= 0:
                break
        if len(parts) > 1:
            self._buffer, self._at = "".join(parts), 0
        return len(parts) > 1
