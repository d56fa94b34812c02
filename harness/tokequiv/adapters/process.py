"""One worker process, seen from the audit: start it, call it with a deadline, and kill all it started."""

import contextlib
import logging
import os
import pickle
import subprocess
import sys
import tempfile
import threading
import time
from typing import Any

from tokequiv.adapters import memory
from tokequiv.adapters.base import EngineDiedError
from tokequiv.adapters.family import cpu_seconds, kill_session, resident_bytes
from tokequiv.adapters.program import last_words_of
from tokequiv.ops.answers import Failure

_POSIX = os.name == "posix"
_IDLE = 0.005
"""Below this share of a core, a worker is waiting rather than working."""


class EngineHungError(Exception):
    """No reply came before the deadline, and the worker was killed."""


class WorkerProcess:
    def __init__(self) -> None:
        self._stderr = tempfile.TemporaryFile()  # noqa: SIM115 (closed in `stop`)
        lifeline, self._lifeline = os.pipe()
        self._hung = False
        self._killed = False
        environment = dict(os.environ)
        if (os.cpu_count() or 1) <= 4:  # engines run side by side, and would only fight for the cores
            environment.setdefault("TOKENIZERS_PARALLELISM", "false")
        self._process = subprocess.Popen(
            # -P: the current folder may be a model's, whose Python files must not be imported.
            [sys.executable, "-P", "-m", "tokequiv.adapters.worker", *([str(lifeline)] if _POSIX else [])],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._stderr,
            env=environment,
            pass_fds=[lifeline] if _POSIX else [],
            start_new_session=True,
        )
        os.close(lifeline)

    def call(self, timeout: float, *request: object, while_busy: float = 0) -> Any:
        """Raises what the engine raised, EngineDiedError or EngineHungError.

        A worker that still uses the CPU at the timeout is given up to `while_busy` seconds in all.
        A failure that a memory cap caused is no answer of the engine's, and raises OutOfMemoryError.
        """
        memory.check_room()
        try:
            reply = self._exchange(timeout, request, while_busy)
        except Exception as error:
            if memory.blames_the_cap(f"{type(error).__name__}: {error}"):
                raise memory.out_of_memory() from None
            raise
        if memory.is_capped() and isinstance(reply, list):
            failures = (each for each in reply if isinstance(each, Failure))
            if any(memory.blames_the_cap(each.message) for each in failures):
                raise memory.out_of_memory()
        return reply

    def _exchange(self, timeout: float, request: object, while_busy: float) -> Any:
        requests, replies = self._process.stdin, self._process.stdout
        assert requests and replies
        answered = threading.Event()
        threading.Thread(target=self._watch, args=(answered, timeout, while_busy), daemon=True).start()
        try:
            requests.write(pickle.dumps(request, pickle.HIGHEST_PROTOCOL))
            requests.flush()
            tag, value = pickle.load(replies)
            while tag == "progress":
                logging.getLogger("tokequiv").info("%s", value)
                tag, value = pickle.load(replies)
        except (EOFError, OSError, pickle.UnpicklingError):
            if self._hung:
                raise EngineHungError from None
            raise EngineDiedError(last_words_of(self._process, self._stderr)) from None
        finally:
            answered.set()
        if tag == "raised":
            raise value
        return value

    def _watch(self, answered: threading.Event, timeout: float, while_busy: float) -> None:
        deadline, window = time.monotonic() + max(timeout, while_busy), timeout / 3
        if answered.wait(timeout - window):
            return
        while True:
            before = cpu_seconds(self._process.pid)
            if answered.wait(window):
                return
            if time.monotonic() >= deadline or abs(cpu_seconds(self._process.pid) - before) < _IDLE * window:
                break
        self._hung = True
        self.kill()

    def resident_bytes(self) -> int:
        return resident_bytes(self._process.pid)

    def kill(self) -> None:
        """Safe from any thread; a call in progress then fails."""
        if self._killed:
            return
        self._killed = True
        if _POSIX:
            kill_session(self._process.pid)
        else:
            subprocess.run(["taskkill", "/F", "/T", "/PID", str(self._process.pid)], capture_output=True)

    def stop(self) -> None:
        self.kill()
        self._process.wait()
        os.close(self._lifeline)
        for file in (self._process.stdin, self._process.stdout, self._stderr):
            assert file
            with contextlib.suppress(OSError):
                file.close()
