"""The entry point: picks the subcommand, and turns errors into one message and exit status 2."""

import argparse
import io
import os
import signal
import sys
import traceback
from collections.abc import Callable, Sequence
from contextlib import redirect_stderr, redirect_stdout
from importlib import import_module
from pathlib import Path
from typing import Any, TextIO

from tokequiv import __version__
from tokequiv.adapters import memory
from tokequiv.errors import TokequivError
from tokequiv.requirements import check_dependencies

COMMANDS = {
    "check": "audit tokenizers against the first",
    "prove": "prove that two tokenizer files give the same ids for every text",
    "show": "show one input on several tokenizers, side by side",
    "record": "record a tokenizer's answers as golden vectors",
    "convert": "convert a tokenizer to another format, and audit the result",
    "survey": "audit many models",
}
"""Each is a module here with `configure(parser)` and `run(arguments) -> int`."""
_INCOMPLETE = 2


class _OutlivingItsReader:
    """A stream that discards its output once nobody reads it, so that `| head` does not end the work."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def write(self, text: str) -> int:
        self._attempt(self._stream.write, text)
        return len(text)

    def flush(self) -> None:
        self._attempt(self._stream.flush)

    def _attempt(self, action: Callable[..., object], *arguments: str) -> None:
        try:
            action(*arguments)
        except BrokenPipeError:  # the descriptor is replaced, since Python flushes once more on its way out
            with Path(os.devnull).open("wb") as nowhere:
                os.dup2(nowhere.fileno(), self._stream.fileno())


def main(argv: Sequence[str] | None = None) -> int:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    output, errors = (_OutlivingItsReader(each) if each else None for each in (sys.stdout, sys.stderr))
    with redirect_stdout(output), redirect_stderr(errors):
        return _status_of(sys.argv[1:] if argv is None else argv)


def _status_of(argv: Sequence[str]) -> int:
    on_sigterm = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        return _run(argv)
    except (MemoryError, memory.OutOfMemoryError):
        _print_out_of_memory()
    except TokequivError as error:
        print_error(str(error))
    except KeyboardInterrupt:
        print_error("interrupted")
    except Exception as error:  # Python's own status would be 1, which says that the tokenizers differ
        if memory.blames_the_cap(repr(error)):
            _print_out_of_memory()
        else:
            print_error(f"this is a fault of its own; please report it:\n{traceback.format_exc()}")
    finally:
        signal.signal(signal.SIGTERM, on_sigterm)
        print(end="", flush=True)
    return _INCOMPLETE


def _run(argv: Sequence[str]) -> int:
    parser = argparse.ArgumentParser("tokequiv", description="Tells whether two tokenizers are the same.")
    parser.add_argument("--version", action="version", version=f"tokequiv {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        if name in argv[:1]:  # the others' imports would only slow the start
            check_dependencies()
            memory.reserve_less()
            memory.check_room()
            module = import_module(f"tokequiv.cli.{name}")
            module.configure(command)
    if argv[:1] and argv[0] in COMMANDS:
        return int(module.run(commands.choices[argv[0]].parse_intermixed_args(argv[1:])))
    parser.parse_args(argv)
    return _INCOMPLETE


def _print_out_of_memory() -> None:
    """It does without `print_error`, whose imports may not fit."""
    print(f"tokequiv: {memory.out_of_memory()}", file=sys.stderr)


def print_error(message: str) -> None:
    from tokequiv.report.escape import plain
    from tokequiv.report.redact import redacted_text

    print(f"tokequiv: {plain(redacted_text(message))}", file=sys.stderr)
