"""A running program that is asked one line and answers with one. Deadlines are the caller's job."""

import contextlib
import json
import os
import select
import signal
import subprocess
import tempfile
import threading
from collections.abc import Callable, Mapping, Sequence
from typing import IO, Any, TypeVar

from tokequiv.adapters.base import EngineDiedError
from tokequiv.adapters.protocol import MAX_REPLY_BYTES, MalformedReplyError, Reply, parse_reply
from tokequiv.errors import TokequivError
from tokequiv.formats.files import tail_of

_T = TypeVar("_T")
_SHOWN_OF_A_LINE = 300
_SHOWN_OF_STDERR = 1200
_SECONDS_TO_EXIT = 1.0


class Program:
    def __init__(self, arguments: Sequence[str], origin: str) -> None:
        self._origin = origin
        self._refusal: TokequivError | None = None
        self._unread = b""
        # A file, since a pipe that nobody reads would block a chatty program.
        self._stderr = tempfile.TemporaryFile("a+b")  # noqa: SIM115 (closed in `close`)
        try:
            self._process = subprocess.Popen(
                arguments, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=self._stderr
            )
        except (OSError, ValueError) as error:
            self._stderr.close()
            raise TokequivError(
                f"{origin}: {arguments[0]} cannot be started ({getattr(error, 'strerror', error)}). "
                "Check its path and that it is executable; no shell runs the line."
            ) from None
        assert self._process.stdin and self._process.stdout
        self._requests, self._replies = self._process.stdin, self._process.stdout

    def ask(self, request: Mapping[str, Any], read: Callable[[Reply], _T], *, preamble: bytes = b"") -> _T:
        if self._refusal:  # its replies are out of step for good
            raise self._refusal
        # All ASCII, so that neither a locale nor a reader that splits lines at U+2028 alters an input.
        data = preamble + json.dumps(request).encode() + b"\n"
        # On a thread, since a program may write much before it has read everything.
        writer = threading.Thread(target=self._write, args=(data,), daemon=True)
        writer.start()
        line = b""
        try:
            line = self._read_line()
            if len(line) > MAX_REPLY_BYTES:
                raise MalformedReplyError(f"is longer than the limit of {MAX_REPLY_BYTES >> 20} MiB")
            answer = read(parse_reply(line))
            if self._unread.strip():
                line = self._unread.strip().partition(b"\n")[0]
                raise MalformedReplyError("goes on with a second line")
        except MalformedReplyError as error:
            raise self._refuse(request["op"], str(error), line) from None
        writer.join()
        return answer

    def _write(self, data: bytes) -> None:
        with contextlib.suppress(OSError, ValueError):  # the reader sees that it has ended
            self._requests.write(data)
            self._requests.flush()

    def _read_line(self) -> bytes:
        line = bytearray()
        while len(line) <= MAX_REPLY_BYTES:
            block = self._unread or self._read_block()
            if not block:
                raise EngineDiedError(self._last_words(line))
            part, newline, self._unread = block.partition(b"\n")
            line += part
            if newline and line.strip():
                return bytes(line.lstrip())
        return bytes(line)

    def _read_block(self) -> bytes:
        """Empty once the program has died, even if a child of it keeps the pipe open."""
        while os.name == "posix" and not select.select([self._replies], [], [], _SECONDS_TO_EXIT / 4)[0]:
            if self._process.poll():
                return b""
        return os.read(self._replies.fileno(), 1 << 20)

    def _refuse(self, op: str, problem: str, line: bytes) -> Exception:
        if self._exit_status(_SECONDS_TO_EXIT / 4):  # some runtimes print their panic on standard output
            return EngineDiedError(self._last_words(line))
        self._process.kill()
        self._refusal = TokequivError(
            f"{self._origin}: its reply to `{op}` {problem}. Standard output is for replies only, "
            "one JSON object a line; print anything else on standard error.\n"
            f"The line: {_shown(line)}\nIts standard error: {self._stderr_tail() or '(empty)'}"
        )
        return self._refusal

    def _exit_status(self, patience: float) -> int | None:
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(patience)
        return self._process.returncode

    def _last_words(self, line: bytes | bytearray) -> str:
        status = self._exit_status(_SECONDS_TO_EXIT)
        ending = "it closed its standard output" if status is None else ending_of(status)
        printed = f"Its last line: {_shown(line)}" if line.strip() else ""
        return "\n".join(filter(None, (ending, printed, self._stderr_tail())))

    def _stderr_tail(self) -> str:
        return _printable(tail_of(self._stderr, _SHOWN_OF_STDERR).strip())

    def close(self) -> None:
        """The end of its input tells a program to exit."""
        if self._refusal is None:
            with contextlib.suppress(OSError):
                self._requests.close()
        if self._exit_status(_SECONDS_TO_EXIT) is None:
            self._process.kill()
            self._process.wait()
        self._replies.close()
        self._stderr.close()


def last_words_of(process: subprocess.Popen[bytes], stderr: IO[bytes]) -> str:
    """How one of tokequiv's own processes ended, with the end of its log."""
    try:
        ending = ending_of(process.wait(5))
    except subprocess.TimeoutExpired:
        ending = "it stopped answering"
    tail = tail_of(stderr, _SHOWN_OF_STDERR // 2).decode(errors="replace").strip()
    return f"{ending}\n{tail}".strip()


def ending_of(status: int) -> str:
    if -status in list(signal.Signals):
        return f"killed by {signal.Signals(-status).name}"
    return f"exit status {status}"


def _shown(line: bytes | bytearray) -> str:
    return _printable(line[:_SHOWN_OF_A_LINE].strip()) + "..." * (len(line) > _SHOWN_OF_A_LINE)


def _printable(data: bytes | bytearray) -> str:
    text = data.decode(errors="backslashreplace").replace("\r\n", "\n")
    return "".join(each if each.isprintable() or each == "\n" else ascii(each)[1:-1] for each in text)
