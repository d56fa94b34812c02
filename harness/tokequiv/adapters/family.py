"""A worker and all that it started."""

import contextlib
import os
import signal
from collections.abc import Callable

import psutil


def _total(leader: int, measure: Callable[[psutil.Process], float]) -> float:
    total = 0.0
    with contextlib.suppress(psutil.Error):
        worker = psutil.Process(leader)
        for member in (worker, *worker.children(recursive=True)):
            with contextlib.suppress(psutil.Error):
                total += measure(member)
    return total


def cpu_seconds(leader: int) -> float:
    """The CPU time of the family's living members, and of the children that they have waited for."""
    return _total(leader, lambda member: sum(member.cpu_times()[:4]))


def resident_bytes(leader: int) -> int:
    return int(_total(leader, lambda member: member.memory_info().rss))


def kill_session(leader: int) -> None:
    """POSIX only. A wrapper such as `timeout` leaves the worker's process group, but not its session."""
    groups = set()
    for pid in psutil.pids():
        with contextlib.suppress(OSError):
            if os.getsid(pid) == leader:
                groups.add(os.getpgid(pid))
    for group in (*(groups - {leader}), leader):  # the caller may be in the last
        with contextlib.suppress(OSError):
            os.killpg(group, signal.SIGKILL)
