"""Finding libllama and loading a vocabulary with it, through ctypes, whatever the build's structs are."""

import contextlib
import ctypes
import os
import shutil
import struct
import sys
import tempfile
from collections.abc import Iterator
from ctypes import c_bool, c_char_p, c_int32, c_void_p
from importlib.util import find_spec
from pathlib import Path

from tokequiv.errors import EngineMissingError, TokequivError

_FILE_NAMES = {
    "darwin": ("libllama.dylib", "libllama.*.dylib"),
    "win32": ("llama.dll", "libllama.dll"),
}.get(sys.platform, ("libllama.so", "libllama.so.*"))
_PROGRAMS = ("llama-tokenize", "llama-server", "llama-cli", "llama-completion", "llama")
_NEAR_A_PROGRAM = ("", "../lib/", "../lib64/", "../lib/*-linux-*/", "../lib/*-linux-*/llama/")
_IN_A_BUILD = ("", "bin/", "lib/", "lib64/", "src/", "bin/Release/", "build/bin/", "build/bin/Release/")
_RETURN_TYPES = {
    "llama_model_load_from_file": c_void_p,
    "llama_model_get_vocab": c_void_p,
    "llama_model_free": None,
    "llama_model_chat_template": c_char_p,
    "llama_model_meta_count": c_int32,
    "llama_model_meta_key_by_index": c_int32,
    "llama_vocab_n_tokens": c_int32,
    "llama_vocab_is_eog": c_bool,
    "llama_vocab_bos": c_int32,
    "llama_vocab_eos": c_int32,
    "llama_vocab_eot": c_int32,
    "llama_tokenize": c_int32,
    "llama_detokenize": c_int32,
    "llama_token_to_piece": c_int32,
    "llama_log_set": None,
}
_WARNING, _ERROR, _CONTINUED = 3, 4, 5
_LogCallback = ctypes.CFUNCTYPE(None, c_int32, c_char_p, c_void_p)


class _ModelParams(ctypes.Structure):
    """llama_model_params, opaque and larger than any build's."""

    _fields_ = (("bytes", ctypes.c_uint8 * 256),)


def _libraries_in(folder: Path, places: tuple[str, ...]) -> Iterator[Path]:
    for place in places:
        for name in _FILE_NAMES:
            yield from (path.resolve() for path in sorted(folder.glob(place + name)) if path.is_file())


def _installed_libraries() -> Iterator[Path]:
    for folder in os.get_exec_path():
        for name in _PROGRAMS:
            if program := shutil.which(name, path=folder):
                yield from _libraries_in(Path(program).resolve().parent, _NEAR_A_PROGRAM)
    # Importing llama_cpp would load numpy, and bind structs that we do not need.
    if (package := find_spec("llama_cpp")) and package.origin:
        yield from _libraries_in(Path(package.origin).parent, ("lib/",))


def find_library(chosen: Path | None) -> Path:
    """The library that the user chose, else the one beside llama.cpp's programs, else llama-cpp-python's."""
    if chosen is None:
        if found := next(_installed_libraries(), None):
            return found
        raise EngineMissingError(
            "llamacpp: libllama was not found. Pass --llama-lib with the library or your build folder, "
            "put llama.cpp's programs on PATH, or run `pip install 'tokequiv[llamacpp]'`."
        )
    if chosen.is_file():
        return chosen.resolve()
    if not chosen.is_dir():
        raise TokequivError(f"{chosen}: no such file or folder. Check the path given to --llama-lib.")
    if found := next(_libraries_in(chosen, _IN_A_BUILD), None):
        return found
    raise TokequivError(
        f"{chosen}: there is no {_FILE_NAMES[0]} in this folder. "
        "Build llama.cpp with -DBUILD_SHARED_LIBS=ON, or pass the library itself to --llama-lib."
    )


def _open(path: Path) -> ctypes.CDLL:
    with contextlib.suppress(OSError):
        return ctypes.CDLL(str(path))
    # A build that was moved still looks for ggml where it was built.
    for pattern in ("*ggml-base*", "*ggml-*", "*ggml.*"):
        for dependency in sorted(path.parent.glob(pattern)):
            with contextlib.suppress(OSError):
                ctypes.CDLL(str(dependency))
    try:
        return ctypes.CDLL(str(path))
    except OSError as error:
        raise TokequivError(
            f"{path}: cannot be loaded as a library ({error}). "
            "Pass --llama-lib a libllama built for this machine, with its ggml libraries beside it."
        ) from None


def _empty_model() -> bytes:
    """A GGUF with no tensors and no hyperparameters, which loads only when vocab_only is set."""
    pairs = {b"general.architecture": b"llama", b"tokenizer.ggml.model": b"no_vocab"}
    return struct.pack("<4sIQQ", b"GGUF", 3, 0, len(pairs)) + b"".join(
        struct.pack(f"<Q{len(key)}sIQ{len(value)}s", len(key), key, 8, len(value), value)
        for key, value in pairs.items()
    )


class LibLlama:
    """`api` has return types but no argument types, which would double the cost of a call.

    So pass it only `c_void_p`, buffers, bytes and 32-bit integers.
    """

    def __init__(self, path: Path) -> None:
        os.environ.setdefault("GGML_NO_BACKTRACE", "1")  # or an abort waits for a debugger
        self.path = path
        self.api = _open(path)
        for name, returned in {**_RETURN_TYPES, "llama_model_default_params": _ModelParams}.items():
            if not hasattr(self.api, name):
                raise TokequivError(
                    f"{path}: it has no function {name}. "
                    "Pass --llama-lib a libllama from February 2025 or later."
                )
            getattr(self.api, name).restype = returned
        self._vocab_only_offset = self._find_vocab_only()

    @property
    def version(self) -> str:
        told = []
        for label, name in (("", "llama_version"), ("ggml ", "ggml_version"), ("commit ", "ggml_commit")):
            if function := getattr(self.api, name, None):
                function.restype = c_char_p
                if (value := function().decode(errors="replace")) != "unknown":
                    told.append(label + value)
        return ", ".join(told) or self.path.name

    def _load(self, file: Path, vocab_only_offset: int) -> tuple[c_void_p, list[tuple[int, str]]]:
        log: list[tuple[int, str]] = []

        def record(level: int, text: bytes | None, _: object) -> None:
            line = (text or b"").decode(errors="replace")
            if level == _CONTINUED and log:
                log[-1] = log[-1][0], log[-1][1] + line
            else:
                log.append((level, line))

        params = self.api.llama_model_default_params()
        params.bytes[vocab_only_offset] = 1
        callback = _LogCallback(record)
        self.api.llama_log_set(callback, None)
        try:
            return c_void_p(self.api.llama_model_load_from_file(os.fsencode(file), params)), log
        finally:
            self.api.llama_log_set(_DISCARD_LOG, None)

    def _find_vocab_only(self) -> int:
        """It follows the struct's last pointer, so a search from the far end never overwrites one."""
        with tempfile.TemporaryDirectory() as scratch:
            probe = Path(scratch, "probe.gguf")
            probe.write_bytes(_empty_model())
            for offset in range(128, 0, -ctypes.sizeof(c_void_p)):
                model, _ = self._load(probe, offset)
                if model:
                    self.api.llama_model_free(model)
                    return offset
        raise TokequivError(
            f"{self.path}: this build does not load a vocabulary without weights. "
            "Start its llama-server, and audit `server:URL` instead."
        )

    def load_vocabulary(self, file: Path) -> tuple[c_void_p, list[str]]:
        """The model's handle, and llama.cpp's warnings about the file."""
        model, log = self._load(file, self._vocab_only_offset)
        if not model:
            reason = "; ".join(_messages(log, _ERROR)) or "it logged no reason"
            raise TokequivError(
                f"{file}: llama.cpp ({self.version}) refuses it: {reason}. "
                "Convert the model again, or pass a build that knows it to --llama-lib."
            )
        return model, _messages(log, _WARNING)


_DISCARD_LOG = _LogCallback(lambda *_: None)


def _messages(log: list[tuple[int, str]], level: int) -> list[str]:
    """The distinct lines of one level, without the function's name in front and without banners."""
    lines = (" ".join(text.split(": ", 1)[-1].split()) for each, text in log if each == level)
    return list(dict.fromkeys(line for line in lines if line != line.upper()))
