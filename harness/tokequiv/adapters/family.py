"""A worker and all that it started."""

import contextlib
import os
import signal

import psutil


def cpu_seconds(leader: int) -> float:
    """The CPU time of the family's living members, and of the children that they have waited for."""
    total = 0.0
    with contextlib.suppress(psutil.Error):
        worker = psutil.Process(leader)
        for member in (worker, *worker.children(recursive=True)):
            with contextlib.suppress(psutil.Error):
                times = member.cpu_times()
                total += times.user + times.system + times.children_user + times.children_system
    return total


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
