"""`engine@VERSION`: one release of an engine's library, installed once into the cache."""

import logging
import os
import re
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

from packaging.utils import canonicalize_version

from tokequiv.adapters.base import Release
from tokequiv.adapters.js_package import PACKAGE, NpmError, fetch_bundle, package_of
from tokequiv.adapters.table import entry_of
from tokequiv.errors import TokequivError
from tokequiv.formats.files import cache_dir, read_text

_OLDEST_PYTHON = "3.11"
"""Old releases have no wheel for a new Python, and tokequiv's drivers run on no older one than this."""
_PYTHON = "Scripts/python.exe" if os.name == "nt" else "bin/python"
_NO_WHEEL = "wheels"
"""uv has several sentences for that, and each has this word."""
_BUNDLE = "transformers.mjs"
_INSTALLED = "installed.txt"
"""All that an environment holds, as `pip freeze` writes it."""
_COMPANIONS = {"transformers": ("jinja2", "protobuf", "sentencepiece")}
"""Optional for the library, which needs them for chat templates and for sentencepiece models."""


class _NotInstalledError(Exception):
    """The message is the cause, with the way out."""


class _UvError(Exception):
    """The message is uv's own."""


def release_of(engine: str, version: str, *, offline: bool) -> Release:
    """As for pip, 0.20 means 0.20.0. Raises TokequivError."""
    library = entry_of(engine).library
    assert library
    try:
        if library == PACKAGE:
            return _npm_release(version, offline)
        return _python_release(library, version, offline)
    except _NotInstalledError as error:
        raise TokequivError(f"{engine}@{version}: {error}") from None
    except OSError as error:
        raise TokequivError(
            f"{engine}@{version}: it cannot be installed in {cache_dir()} ({error.strerror or error}). "
            "Set TOKEQUIV_CACHE to a folder that can be written."
        ) from None


def contents_of(release: Release) -> Path:
    """A file that changes whenever the release's environment does."""
    return release.path if release.path.name == _BUNDLE else release.path.parents[1] / _INSTALLED


def _made_once(name: str, proof: str, fill: Callable[[Path], None], offline: bool) -> Path:
    """The folder in which `fill` has made the file `proof`. It appears whole or not at all."""
    from filelock import FileLock

    folder = cache_dir().absolute() / "releases" / name
    if (folder / proof).exists():
        return folder
    if offline:
        raise _NotInstalledError(
            "it is not in the cache, and this run is offline. Run once without --offline."
        )
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{folder}.lock"):
        if (folder / proof).exists():  # another run has made it meanwhile
            return folder
        for leftover in (folder, *folder.parent.glob(f".{name}.tmp*")):  # of a killed run, or a lost Python
            shutil.rmtree(leftover, ignore_errors=True)
        logging.getLogger("tokequiv").info("Installing into %s", folder)
        with tempfile.TemporaryDirectory(prefix=f".{name}.tmp", dir=folder.parent) as scratch:
            fill(made := Path(scratch, name))
            made.rename(folder)
    return folder


def _npm_release(version: str, offline: bool) -> Release:
    version = version + ".0" * (2 - version.count(".")) if re.fullmatch(r"[\d.]+", version) else version

    def fill(folder: Path) -> None:
        try:
            bundle = fetch_bundle(version)
        except NpmError as error:
            raise _NotInstalledError(
                f"{error}. `npm view {package_of(version)} versions` lists the releases."
            ) from None
        folder.mkdir()
        (folder / _BUNDLE).write_bytes(bundle)

    return Release(version, _made_once(f"transformers.js-{version}", _BUNDLE, fill, offline) / _BUNDLE)


def _python_release(library: str, version: str, offline: bool) -> Release:
    # A cache may be shared between machines, and an environment fits one kind only.
    name = (
        f"{library}-{canonicalize_version(version)}-{sys.implementation.cache_tag}-{sysconfig.get_platform()}"
    )
    folder = _made_once(name, _PYTHON, partial(_install, library, version), offline)
    installed = dict(re.findall(r"(?m)^(\S+)==(\S+)", read_text(folder / _INSTALLED)))
    return Release(installed[library], folder / _PYTHON)


def _install(library: str, version: str, folder: Path) -> None:
    packages = (f"{library}=={version}", *_COMPANIONS.get(library, ()))

    def install_for(python: str) -> None:
        _uv(folder, "venv", "--clear", "--relocatable", "--no-project", "--python", python, str(folder))
        _uv(folder, "pip", "install", "--no-build", "--python", str(folder), *packages)

    try:
        try:
            install_for(sys.executable)
        except _UvError as error:
            if _NO_WHEEL not in str(error) or sysconfig.get_python_version() == _OLDEST_PYTHON:
                raise
            install_for(_OLDEST_PYTHON)
    except _UvError as error:
        raise _NotInstalledError(_cause(str(error), library, version)) from None
    (folder / _INSTALLED).write_bytes(_uv(folder, "pip", "freeze", "--python", str(folder)))


def _cause(said: str, library: str, version: str) -> str:
    if f"there is no version of {library}" in said:
        return f"there is no release {version} of {library}. `pip index versions {library}` lists them."
    if _NO_WHEEL in said:
        return f"it has no wheel for Python {_OLDEST_PYTHON} or later here ({said}). Try a newer release."
    return f"uv could not install it ({said}). Check the network; UV_DEFAULT_INDEX names another index."


def _uv(folder: Path, *arguments: str) -> bytes:
    from uv import find_uv_bin

    # Not in the current folder, which may be a model's, with a uv.toml that names an index.
    command = [find_uv_bin(), "--color=never", "--no-progress", *arguments]
    done = subprocess.run(command, cwd=folder.parent, stdin=subprocess.DEVNULL, capture_output=True)
    if done.returncode:
        said = done.stderr.decode(errors="replace").partition("hint:")[0]
        raise _UvError(" ".join(said.split("error:", 1)[-1].split()).rstrip("."))
    return done.stdout
