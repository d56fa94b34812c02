"""The shipped corpora, and the user's: text, JSON Lines, JSON or a folder of them."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tokequiv.errors import TokequivError
from tokequiv.formats.files import packaged, refuse_placeholder
from tokequiv.formats.streams import json_items, lines

CHUNK_CHARS = 2000
"""A paragraph of plain text is cut at the first line end past this many characters."""

_JSON_SUFFIXES = {".json", ".jsonl", ".ndjson", ".jsonlines"}
_SYSTEM_FILES = {"thumbs.db", "desktop.ini", "__macosx", "__pycache__"}
_SURROGATE = re.compile("[\ud800-\udfff]")


@dataclass(frozen=True)
class Entry:
    id: str
    text: str
    catches: str
    language: str | None = None


def shipped(name: str) -> list[Entry]:
    """The entries of "prose", "code", "chat" or "hazards"."""
    return [Entry(**item) for _, item in json_items(packaged("corpora") / f"{name}.jsonl")]


def user_corpus(path: Path) -> Iterator[Entry]:
    """Every text exactly as it is stored, read as it is needed."""
    found = False
    for file in _files_in(path) if os.path.isdir(path) else [path]:  # noqa: PTH112 (never raises)
        name = _printable(file.name if file == path else file.relative_to(path).as_posix())
        for entry in _entries(file, name):
            found = True
            yield entry
    if not found:
        raise TokequivError(f"{path}: this corpus holds no text. Add some, or leave it out.")


def check_corpus(path: Path) -> list[str]:
    """Reads the corpus to its end, so that a fault in it stops the run before the audit. Returns notes."""
    count = sum("\r" in entry.text for entry in user_corpus(path))
    note = (
        f"{path}: CR, as in Windows line ends, is in {count:,} of its texts and is compared as part of them. "
        "Save it with LF line ends if that is not meant."
    )
    return [note] if count else []


def _files_in(folder: Path, above: tuple[Path, ...] = ()) -> Iterator[Path]:
    if folder.resolve() in above:  # a link to a folder that is being read
        return
    try:
        for child in sorted(folder.iterdir()):
            if child.name.startswith(".") or child.name.lower() in _SYSTEM_FILES:
                continue
            if child.is_dir():
                yield from _files_in(child, (*above, folder.resolve()))
            elif not child.is_file() or child.stat().st_size:
                yield child
    except OSError as error:
        raise TokequivError(f"{folder}: cannot be read ({error.strerror}). Check its permissions.") from None


def _entries(file: Path, name: str) -> Iterator[Entry]:
    if os.path.exists(file) and not file.is_file():  # noqa: PTH110 (never raises)
        raise TokequivError(
            f"{file}: a corpus is read more than once, so it cannot be a pipe. Save it first."
        )
    if file.suffix.lower() not in (".html", ".htm"):
        refuse_placeholder(file)
    if file.suffix.lower() in _JSON_SUFFIXES or _starts_with_an_entry(file):
        for number, (line, item) in enumerate(json_items(file), 1):
            text = _text_of(item, f"{file}: entry {number}, at line {line},")
            own = item if isinstance(item, dict) else {}
            yield Entry(
                _label(own, "id") or f"{name}#{number}",
                text,
                _label(own, "catches") or "",
                _label(own, "language") or name,
            )
    else:
        for line, text in _paragraphs(file):
            yield Entry(f"{name}:{line}", text, "", name)


def _starts_with_an_entry(file: Path) -> bool:
    """Whether a file that is not named as JSON is a JSON corpus all the same."""
    try:
        _, first = next(json_items(file), (0, None))
    except TokequivError:
        return False
    return isinstance(first, dict) and "text" in first


def _text_of(item: Any, where: str) -> str:
    text = item.get("text") if isinstance(item, dict) else item
    if isinstance(item, dict) and "text" not in item:
        raise TokequivError(
            f'{where} has no "text" field (it has {ascii(list(item)[:8])[:200]}). '
            'Make each entry a string or an object with "text", or save the texts as a .txt file.'
        )
    if not isinstance(text, str):
        raise TokequivError(
            f'{where} holds no string. Make each entry a string or an object with a string "text".'
        )
    if half := _SURROGATE.search(text):
        raise TokequivError(
            f"{where} holds the lone surrogate U+{ord(half[0]):04X}, which is not text. "
            "Complete the pair or remove it."
        )
    return text


def _label(item: dict[str, Any], key: str) -> str | None:
    value = item.get(key)
    return _printable(str(value)) if isinstance(value, str | int) else None


def _printable(label: str) -> str:
    return _SURROGATE.sub("\ufffd", label)


def _paragraphs(file: Path) -> Iterator[tuple[int, str]]:
    """Paragraphs with the blank lines after them, and their first line's number. They join to the file."""
    parts: list[str] = []
    start, size, after_blank = 1, 0, False
    for number, line in lines(file):
        blank = line.isspace()
        if size >= CHUNK_CHARS or (after_blank and not blank):
            yield start, "".join(parts)
            parts, start, size = [], number, 0
        parts.append(line)
        size += len(line.rstrip("\r\n")) + 1  # so that CRLF and LF files are cut in the same places
        after_blank = blank
    if parts:
        yield start, "".join(parts)
