"""The process that runs drivers in a release's own environment. `library.py` is the other end."""

import os
import pickle
from importlib import import_module
from importlib.util import find_spec
from io import BufferedReader, BufferedWriter
from typing import Any

from tokequiv.errors import TokequivError


def version_of(module: str) -> str:
    """That of the copy which is imported."""
    from importlib.metadata import version

    return str(getattr(import_module(module), "__version__", None) or version(module))


def has_module(name: str) -> bool:
    return find_spec(name) is not None


def private_pipes() -> tuple[BufferedReader, BufferedWriter]:
    """Standard input and output, moved out of the way of a library that prints or reads."""
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    if os.name == "posix":  # a forked child would keep the pipe open, and a crash look like a hang
        os.register_at_fork(after_in_child=lambda: os.dup2(2, replies.fileno()))
    return requests, replies


def main() -> None:
    requests, replies = private_pipes()
    kept: dict[int, Any] = {}
    while True:
        try:
            target, arguments, keywords, keep_as, dropped = pickle.load(requests)
        except EOFError:
            return
        for handle in dropped:
            kept.pop(handle, None)
        reply: tuple[str, Any]
        try:
            work = target if callable(target) else getattr(kept[target[0]], target[1])
            reply = "value", work(*arguments, **keywords)
            if keep_as is not None:
                kept[keep_as], reply = reply[1], ("value", None)
        except (NotImplementedError, TokequivError) as error:
            reply = "raised", error
        except BaseException as error:  # a Rust panic is no Exception, and its class is unknown outside
            reply = "failed", (type(error).__name__, str(error))
        replies.write(pickle.dumps(reply, pickle.HIGHEST_PROTOCOL))
        replies.flush()
