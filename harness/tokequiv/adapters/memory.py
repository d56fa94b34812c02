"""Using little memory, and running under a cap on the address space, as `ulimit -v` sets it.

A process that reaches the cap seldom gets a MemoryError: OpenBLAS exits with status 1, Rust and V8 abort,
and a thread that fails as it starts is waited for without end. So the audit stops while it still has
room, and an engine that says it ran out is not taken to be faulty.
"""

import os
import re
import sys

from tokequiv.errors import TokequivError

_RESERVE_BYTES = 192 << 20
"""This covers the largest step between two checks: importing the libraries, with OpenBLAS's buffers."""
_FRUGAL_VARIABLES = {"MALLOC_ARENA_MAX": "1", "OPENBLAS_NUM_THREADS": "1", "RUST_BACKTRACE": "0"}
"""An arena or a thread reserves tens of MiB, and a backtrace would push the cause out of an engine's log."""
_M_ARENA_MAX = -8
"""This is glibc's number for MALLOC_ARENA_MAX, which it reads from the environment only at the start."""
_OUT_OF_MEMORY = re.compile(
    r"MemoryError|bad_alloc|process OOM|OOMError|out of memory|allocation (?:of \d+ bytes )?failed"
    r"|cannot allocate|failed to (?:allocate|map segment|reserve)"
    r"|can't start new thread|thread creation failed|uv_thread_create",
    re.IGNORECASE,
)
"""These are the words of Python, C++, Rust, V8, libuv, OpenMP and the dynamic loader."""


class OutOfMemoryError(TokequivError):
    """The message is the same wherever it happened, so that a report gives it once."""


def out_of_memory() -> OutOfMemoryError:
    if (cap := _cap_bytes()) is None:
        return OutOfMemoryError("There is not enough memory. Free some, or audit fewer sources at once.")
    return OutOfMemoryError(
        f"There is not enough memory under the limit of {cap >> 20} MiB of address space. "
        "Raise it (`ulimit -v`): engines reserve far more than they use."
    )


def _cap_bytes() -> int | None:
    if sys.platform != "linux":  # the others do not enforce one
        return None
    import resource

    cap = resource.getrlimit(resource.RLIMIT_AS)[0]
    return None if cap == resource.RLIM_INFINITY else cap


def is_capped() -> bool:
    return _cap_bytes() is not None


def reserve_less() -> None:
    """Keeps this process and its children from spending the cap on address space that they never use."""
    if is_capped():
        import ctypes

        os.environ.update(_FRUGAL_VARIABLES)
        if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):  # musl has none
            mallopt(_M_ARENA_MAX, 1)


def give_back() -> None:
    """glibc keeps what a library has freed: after tokenizers loads Gemma 3, 300 MB of 430."""
    if sys.platform == "linux":
        import ctypes

        if malloc_trim := getattr(ctypes.CDLL(None), "malloc_trim", None):  # musl has none
            malloc_trim(0)


def check_room() -> None:
    """Raises OutOfMemoryError if this process is near the cap."""
    if (cap := _cap_bytes()) is not None:
        import psutil

        if psutil.Process().memory_info().vms + _RESERVE_BYTES > cap:
            raise out_of_memory()


def blames_the_cap(message: str) -> bool:
    """Tells whether there is a cap, and this message of a failure says that memory ran out."""
    return is_capped() and _OUT_OF_MEMORY.search(message) is not None
