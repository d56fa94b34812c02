"""What the benchmarks share: the real tokenizers, and a command's time and memory."""

import contextlib
import importlib
import subprocess
import sys
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))


def from_tests(name: str) -> Any:
    return importlib.import_module(name)


real = from_tests("real")


@dataclass(frozen=True)
class Cost:
    seconds: float
    cpu_seconds: float
    peak_bytes: int
    """The sum of the largest resident sizes seen of the command and of each process under it."""
    bytes_at_once: int
    """The most that they held together."""


def cost_of(command: Sequence[object], statuses: Sequence[int] = (0,), cwd: Path | None = None) -> Cost:
    peaks: dict[int, int] = {}
    cpu: dict[int, float] = {}
    began, at_once = time.monotonic(), 0
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with psutil.Popen(list(map(str, command)), cwd=cwd, **quiet) as running:
        while True:
            with contextlib.suppress(psutil.Error):
                together = 0
                for process in (running, *running.children(recursive=True)):
                    together += (resident := process.memory_info().rss)
                    peaks[process.pid] = max(peaks.get(process.pid, 0), resident)
                    cpu[process.pid] = sum(process.cpu_times()[:2])
                at_once = max(at_once, together)
            with contextlib.suppress(psutil.TimeoutExpired):
                status = running.wait(0.1)
                break
    if status not in statuses:
        sys.exit(f"{' '.join(map(str, command))} ended with status {status}.")
    return Cost(time.monotonic() - began, sum(cpu.values()), sum(peaks.values()), at_once)


def cost_of_check(*arguments: object, status: int = 0) -> Cost:
    return cost_of([sys.executable, "-m", "tokequiv", "check", *arguments], (status,))
