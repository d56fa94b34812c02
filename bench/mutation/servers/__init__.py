"""Ports with a fault that no short text shows, and ports that only look as if they had one."""

import importlib
import pkgutil
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from bench.mutation.port import Crash, Hang
from bench.mutation.server import ENTRIES, Entry, Server

__all__ = ["ENTRIES", "is_proven"]

for _module in pkgutil.iter_modules(__path__):
    importlib.import_module(f"{__name__}.{_module.name}")

_SLOWER = 10
"""A fault of time leaves the replies as they are, and takes this many times as long over its proof."""


def _replies(server: Server, entry: Entry) -> tuple[list[Any], float]:
    server.ops, began = entry.server.ops, time.perf_counter()
    replies: list[Any] = []
    with suppress(Crash, Hang):
        for request in entry.proof:
            replies.append(server.reply(request))
    return replies, time.perf_counter() - began


def is_proven(entry: Entry, path: Path) -> bool:
    """`path` is the base's tokenizer.json."""
    (right, usual), (given, seconds) = (_replies(each(path), entry) for each in (Server, entry.server))
    return given == right and seconds > _SLOWER * usual if entry.kind == "time" else given != right
