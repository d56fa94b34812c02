"""Engines opened in this process on any location, and asked one input at a time."""

from pathlib import Path

import bare_engines
from tokequiv.adapters.base import EngineSettings, Source
from tokequiv.adapters.table import open_engine


def source(engine, location):
    if isinstance(location, Path):
        return bare_engines.source(engine, location)
    return Source(engine, f"{engine}:{location}", engine, location)


def engine(name, location, **settings):
    return open_engine(source(name, location), EngineSettings(**settings))


def encode(adapter, text, *, add_special=False, parse_special=True):
    return adapter.encode([text], add_special=add_special, parse_special=parse_special)[0]


def decode(adapter, ids, *, skip_special=False):
    return adapter.decode([ids], skip_special=skip_special)[0]
