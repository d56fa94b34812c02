"""One worker process, seen from the audit: start it, call it with a deadline, and kill all it started."""

import contextlib
import logging
import os
import pickle
import signal
import subprocess
import sys
import tempfile
import threading
from typing import Any

from tokequiv.adapters.base import EngineDiedError

_POSIX = os.name == "posix"
_STDERR_TAIL = 600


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

    def call(self, timeout: float, *request: object) -> Any:
        """Raises what the engine raised, EngineDiedError or EngineHungError."""
        requests, replies = self._process.stdin, self._process.stdout
        assert requests and replies
        timer = threading.Timer(timeout, self._give_up)
        timer.daemon = True
        timer.start()
        try:
            requests.write(pickle.dumps(request, pickle.HIGHEST_PROTOCOL))
            requests.flush()
            tag, value = pickle.load(replies)
            while tag == "progress":
                logging.getLogger("tokequiv").info("%s", value)
                tag, value = pickle.load(replies)
        except (EOFError, OSError, pickle.UnpicklingError):
            raise (EngineHungError() if self._hung else EngineDiedError(self._last_words())) from None
        finally:
            timer.cancel()
        if tag == "raised":
            raise value
        return value

    def _give_up(self) -> None:
        self._hung = True
        self.kill()

    def _last_words(self) -> str:
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(5)
        status = self._process.returncode
        if status is not None and -status in list(signal.Signals):
            ending = f"killed by {signal.Signals(-status).name}"
        else:
            ending = f"exit status {status}"
        self._stderr.seek(max(0, self._stderr.seek(0, os.SEEK_END) - _STDERR_TAIL))
        tail = self._stderr.read().decode(errors="replace").strip()
        return f"{ending}\n{tail}".strip()

    def kill(self) -> None:
        """Safe from any thread; a call in progress then fails."""
        if self._killed:
            return
        self._killed = True
        if _POSIX:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(self._process.pid, signal.SIGKILL)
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
