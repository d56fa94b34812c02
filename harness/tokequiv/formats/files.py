"""Reading files as people save them, and writing files whole or not at all."""

import codecs
import hashlib
import json
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from io import BufferedReader
from pathlib import Path
from typing import IO, Any

import platformdirs

from tokequiv.errors import TokequivError
from tokequiv.formats.limits import MAX_FILE_BYTES

_BOMS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF8, "utf-8-sig"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)


@contextmanager
def open_binary(path: Path) -> Iterator[BufferedReader]:
    try:
        file = path.open("rb")
    except OSError as error:
        raise TokequivError(f"{path}: cannot be read ({error.strerror}). Check the path.") from None
    with file:
        yield file


def read_head(path: Path, size: int = 4096) -> bytes:
    with open_binary(path) as file:
        return file.read(size)


def tail_of(file: IO[bytes], size: int) -> bytes:
    file.seek(max(0, file.seek(0, os.SEEK_END) - size))
    return file.read(size)


def refuse_placeholder(path: Path) -> None:
    """Name the things that a failed download leaves in a file's place."""
    head = read_head(path, 256).removeprefix(codecs.BOM_UTF8).lstrip().lower()
    if path.stat().st_size == 0:
        raise TokequivError(f"{path}: the file is empty. Download or write it again.")
    if head.startswith(b"version https://git-lfs"):
        raise TokequivError(f"{path}: this is a Git LFS pointer, not the file. Run `git lfs pull`.")
    if head.startswith((b"<!doctype html", b"<html")):
        raise TokequivError(
            f"{path}: this is a saved HTML page, not the file. "
            "Download the raw file (on the Hub, the link with /resolve/ in place of /blob/)."
        )


def read_bytes(path: Path) -> bytes:
    refuse_placeholder(path)
    if path.stat().st_size > MAX_FILE_BYTES:
        raise TokequivError(
            f"{path}: larger than the limit of {MAX_FILE_BYTES >> 20} MiB. Check that this is the right file."
        )
    return path.read_bytes()


def encoding_of(head: bytes) -> str:
    """The encoding that a byte order mark declares, else UTF-8."""
    return next((name for bom, name in _BOMS if head.startswith(bom)), "utf-8")


def read_text(path: Path) -> str:
    """The file's text, without its byte order mark and with its line ends as they are."""
    data = read_bytes(path)
    try:
        return data.decode(encoding_of(data))
    except UnicodeDecodeError as error:
        raise TokequivError(
            f"{path}: byte {error.start} is not valid {error.encoding}. Save the file as UTF-8."
        ) from None


def parse_json(text: str, origin: object) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        cut_off = error.pos >= len(text.rstrip()) or error.msg.startswith("Unterminated")
        cause = "the JSON is cut off" if cut_off else f"not valid JSON ({error.msg})"
        raise TokequivError(
            f"{origin}: {cause} at line {error.lineno}, column {error.colno}. "
            "Correct it, or download it again."
        ) from None
    except (RecursionError, ValueError):
        raise TokequivError(
            f"{origin}: the JSON is nested too deeply or holds too long a number. "
            "Check that this is the right file."
        ) from None


def read_json(path: Path) -> Any:
    return parse_json(read_text(path), path)


def sibling(folder: Path | None, name: str) -> Path | None:
    """The file of that name in the folder, in any letter case."""
    if folder is None or not folder.is_dir():
        return None
    if (folder / name).is_file():
        return folder / name
    return next((p for p in sorted(folder.iterdir()) if p.name.lower() == name.lower() and p.is_file()), None)


def sha256_of(path: Path) -> str:
    with open_binary(path) as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path that takes the place of `path` only if the block succeeds."""
    target = path.resolve()  # write through a symlink rather than over it
    scratch = target.with_name(f".{target.name}.{os.urandom(6).hex()}.tmp")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        yield scratch
        if target.exists():
            shutil.copymode(target, scratch)
        scratch.replace(target)
    except OSError as error:
        raise TokequivError(
            f"{path}: cannot be written ({error.strerror or error}). Choose another place or free this one."
        ) from None
    finally:
        if scratch.parent.is_dir():
            scratch.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with replacing(path) as scratch:
        scratch.write_bytes(text.encode())


def cache_dir() -> Path:
    if chosen := os.environ.get("TOKEQUIV_CACHE"):
        return Path(chosen)
    if shared := os.environ.get("XDG_CACHE_HOME"):  # platformdirs does not read it on every system
        return Path(shared) / "tokequiv"
    return platformdirs.user_cache_path("tokequiv", appauthor=False)


def packaged(name: str) -> Path:
    """`cases` or `corpora`: inside an installed package, at the top of a checkout."""
    package = Path(__file__).parents[1]
    return package / name if (package / name).is_dir() else package.parents[1] / name
