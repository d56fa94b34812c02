"""Digests of all that decides a source's answers, found without starting its engine."""

import contextlib
import os
import re
import shlex
import shutil
import subprocess
import sys
import time
from collections.abc import Iterable, Iterator
from functools import cache
from hashlib import sha256
from importlib import metadata
from importlib.util import find_spec
from pathlib import Path

from tokequiv.adapters.base import EngineSettings, Source
from tokequiv.adapters.js_package import find_bundle
from tokequiv.adapters.libllama import find_library
from tokequiv.adapters.locate.sniff import SIDE_FILES, USUAL_NAMES
from tokequiv.adapters.releases import contents_of
from tokequiv.adapters.table import entry_of
from tokequiv.errors import EngineMissingError, TokequivError
from tokequiv.formats.files import cache_dir, packaged, read_text, sha256_of, write_text

_PACKAGES = {
    "spm": ("sentencepiece",),
    "tiktoken": ("tiktoken", "tiktoken_ext"),
    "transformers": ("transformers", "sentencepiece", "gguf"),
}
"""Besides tokenizers, which every audit uses. They are hashed: a checkout changes under one version."""
_WEIGHTS = (".gguf", ".safetensors", ".bin", ".pt", ".pth", ".h5", ".msgpack", ".onnx", ".ot", ".tflite")
_LARGE = 64 << 20
_CLOCK_TICK_NS = 2_000_000_000
_digests: dict[tuple[object, ...], str] = {}


def file_digest(path: str | Path) -> str:
    """A file is read again whenever it was touched. No program can set the ctime that shows this."""
    status = os.stat(path)  # noqa: PTH116 (thousands of Path objects would take longer than the rest)
    state = (str(path), status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
    if time.time_ns() - max(state[-2:]) < _CLOCK_TICK_NS:  # a second write now might leave the same times
        return sha256_of(Path(path))
    if state not in _digests:
        remembered = status.st_size > _LARGE and os.name == "posix"
        _digests[state] = _remembered_digest(Path(path), state) if remembered else sha256_of(Path(path))
    return _digests[state]


def _remembered_digest(path: Path, state: object) -> str:
    """Kept on disk, or every run would read a GGUF's weights."""
    note = cache_dir() / "digests-v1" / sha256(ascii(state).encode()).hexdigest()
    with contextlib.suppress(TokequivError):
        return read_text(note)
    digest = sha256_of(path)
    with contextlib.suppress(TokequivError):
        write_text(note, digest)
    return digest


def tree_digest(root: Path) -> str:
    """Of a file, or of a folder's files and their names. Raises OSError."""
    if not root.is_dir():
        return file_digest(root)
    digest, seen = sha256(), set()
    for folder, inner, names in os.walk(root, followlinks=True):
        if (real := os.path.realpath(folder)) in seen:
            inner.clear()
            continue
        seen.add(real)
        inner[:] = sorted(set(inner) - {"__pycache__", ".git"})
        for path in filter(os.path.isfile, (folder + os.sep + name for name in sorted(names))):
            digest.update(os.fsencode(f"{path[len(str(root)) :]}\0{file_digest(path)}\0"))
    return digest.hexdigest()


def package_digests(name: str) -> list[str]:
    spec = find_spec(name)
    places = (spec.submodule_search_locations or [spec.origin or ""]) if spec else []
    return [tree_digest(Path(place)) for place in places if place]


def harness_digests() -> list[object]:
    """Of tokequiv's own code and texts, and of what it runs on. Raises OSError or TokequivError."""
    return [
        [package_digests(name) for name in ("tokequiv", "tokenizers")],
        [tree_digest(packaged(name)) for name in ("cases", "corpora")],
        _libraries(),
    ]


@cache
def _libraries() -> list[object]:
    """They make the inputs and hold the Unicode tables. Without torch, transformers reads no GGUF."""
    names = ["torch", *(re.split(r"[^\w.-]", each)[0] for each in metadata.requires("tokequiv") or ())]
    installed = {name: [each.version for each in metadata.distributions(name=name)] for name in names}
    return [sys.version, sys.platform, installed]


def is_black_box(source: Source) -> bool:
    """A program, object or server: its code is not ours to find, and its version may never change."""
    return not entry_of(source.engine).formats


def source_digests(source: Source, settings: EngineSettings) -> dict[str, object]:
    """Raises OSError or TokequivError."""
    digests: dict[str, object] = {str(path): file_digest(path) for path in _files(source)}
    if source.release:
        digests["release"] = file_digest(contents_of(source.release))
    digests |= {name: package_digests(name) for name in _PACKAGES.get(source.engine, ())}
    try:
        digests["engine"] = list(_engine_digests(source, settings))
    except EngineMissingError:
        digests["engine"] = None
    return digests


def written_since(source: Source, moment_ns: int) -> bool:
    """Raises OSError."""
    return any(path.stat().st_ctime_ns >= moment_ns for path in _files(source))


def _files(source: Source) -> Iterator[Path]:
    paths: list[Path] = [source.path] if source.path else []
    if is_black_box(source):
        with contextlib.suppress(ValueError):
            paths += map(Path, shlex.split(source.location, posix=os.name == "posix"))
    folders = {source.folder, source.path and (source.path if source.path.is_dir() else source.path.parent)}
    for folder in filter(None, folders):
        paths += (folder / name for name in _read_beside(source, os.listdir(folder)))  # noqa: PTH208
        paths += folder.glob("additional_chat_templates/*")
    return filter(os.path.isfile, paths)


def _read_beside(source: Source, names: Iterable[str]) -> Iterator[str]:
    usual = {*SIDE_FILES, *USUAL_NAMES, "vocab.bpe", f"{source.path and source.path.stem}.out".lower()}
    for name in names:
        if source.engine == "transformers":  # each of its classes has file names of its own
            if not name.startswith(".") and not name.lower().endswith(_WEIGHTS):
                yield name
        elif name.lower() in usual or "merges" in name.lower():
            yield name


def _engine_digests(source: Source, settings: EngineSettings) -> Iterator[str]:
    if source.engine == "js":
        if not (node := shutil.which("node")):
            raise EngineMissingError("node")
        yield _node_versions(node)
        if not source.release:
            yield file_digest(find_bundle(settings)[0])
    elif source.engine == "llamacpp":
        library = find_library(settings.llama_lib)
        yield from map(file_digest, [library, *sorted(library.parent.glob("*ggml-base*"))])


@cache
def _node_versions(node: str) -> str:
    """Asked, since the program on PATH may be a version manager's shim. ICU's version is among them."""
    command = [node, "-p", "process.versions"]
    return subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True).stdout.decode("latin-1")
