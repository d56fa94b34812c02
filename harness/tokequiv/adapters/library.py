"""Where a driver runs: on the installed library in this process, or on a release in a child process."""

import contextlib
import itertools
import pickle
import subprocess
import tempfile
import weakref
from collections.abc import Callable
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any, ParamSpec, TypeVar, cast

from tokequiv.adapters.base import EngineDiedError, Release
from tokequiv.adapters.drivers.serve import version_of
from tokequiv.adapters.program import last_words_of
from tokequiv.errors import EngineMissingError, TokequivError

_P = ParamSpec("_P")
_T = TypeVar("_T")

# The folder that holds this package may hold all other installed ones, so it stays off the child's path.
_START = """
import sys, types
sys.modules["tokequiv"] = package = types.ModuleType("tokequiv")
package.__path__ = [sys.argv[1]]
from tokequiv.adapters.drivers.serve import main
main()
"""


class Library:
    """The installed one."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.version = self.call(version_of, name)

    def __str__(self) -> str:
        return f"{self.name} {self.version}"

    def call(self, function: Callable[_P, _T], *arguments: _P.args, **keywords: _P.kwargs) -> _T:
        """What a driver's function returns."""
        return function(*arguments, **keywords)

    def make(self, factory: Callable[_P, _T], *arguments: _P.args, **keywords: _P.kwargs) -> _T:
        """A driver's object. Only its methods may be used, since it may live in another process."""
        return factory(*arguments, **keywords)

    def close(self) -> None:
        """Ends the process, if it has one."""


class _ReleasedLibrary(Library):
    def __init__(self, name: str, release: Release) -> None:
        self._stderr = tempfile.TemporaryFile()  # noqa: SIM115 (closed in `_end`)
        # -I: neither PYTHONPATH nor the current folder, which may be a model's, can supply a module.
        command = [str(release.path), "-I", "-c", _START, str(Path(__file__).parents[1])]
        pipe = subprocess.PIPE
        self._process = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=self._stderr)
        self._finalizer = weakref.finalize(self, _end, self._process, self._stderr)
        self._handles = itertools.count()
        self._dropped: list[int] = []
        try:
            super().__init__(name)
        except Exception as error:
            self.close()
            raise TokequivError(
                f"{name} {release.version} does not start in its environment ({error}). "
                f"Delete {release.path.parents[1]} to have it made again, or try another release."
            ) from None

    def call(self, function: Callable[_P, _T], *arguments: _P.args, **keywords: _P.kwargs) -> _T:
        return cast(_T, self.ask(function, None, *arguments, **keywords))

    def make(self, factory: Callable[_P, _T], *arguments: _P.args, **keywords: _P.kwargs) -> _T:
        self.ask(factory, handle := next(self._handles), *arguments, **keywords)
        proxy = _Proxy(self, handle)
        weakref.finalize(proxy, self._dropped.append, handle)
        return cast(_T, proxy)

    def ask(self, target: object, keep_as: int | None, /, *arguments: object, **keywords: object) -> Any:
        """`target` is a function, or an object's handle with the name of a method."""
        requests, replies = self._process.stdin, self._process.stdout
        assert requests and replies
        dropped = [self._dropped.pop() for _ in range(len(self._dropped))]
        request = pickle.dumps((target, arguments, keywords, keep_as, dropped), pickle.HIGHEST_PROTOCOL)
        try:
            requests.write(request)
            requests.flush()
            tag, value = pickle.load(replies)
        except (EOFError, OSError, pickle.UnpicklingError):
            raise EngineDiedError(last_words_of(self._process, self._stderr)) from None
        if tag == "failed":  # under its own name, so that a finding reads the same on any release
            raise type(value[0], (Exception,), {})(value[1])
        if tag == "raised":
            raise value
        return value

    def close(self) -> None:
        self._finalizer()


class _Proxy:
    def __init__(self, library: _ReleasedLibrary, handle: int) -> None:
        self._library = library
        self._handle = handle

    def __getattr__(self, method: str) -> Callable[..., Any]:
        return partial(self._call, method)  # like a bound method, it keeps the object alive

    def _call(self, method: str, /, *arguments: object, **keywords: object) -> Any:
        return self._library.ask((self._handle, method), None, *arguments, **keywords)


def _end(process: subprocess.Popen[bytes], stderr: Any) -> None:
    process.kill()
    with contextlib.suppress(BrokenPipeError), stderr, process:
        pass


def open_library(name: str, release: Release | None = None) -> Library:
    """Raises EngineMissingError where the installed one is missing, too old or too new."""
    if release:
        return _ReleasedLibrary(name, release)
    if find_spec(name) is None:
        raise EngineMissingError(f"{name} is not installed. Run `pip install 'tokequiv[{name}]'`.")
    from tokequiv.requirements import check_library  # a quarter of the start of a worker that needs none

    check_library(name)
    library = Library(name)
    check_library(name, version=library.version)
    return library
