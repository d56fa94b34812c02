"""Engines opened in this process, and seeded texts to compare them on."""

import json
import random
from contextlib import closing
from importlib.util import find_spec
from pathlib import Path

import real
from bench.plain import Plain
from tokequiv.adapters import table
from tokequiv.adapters.base import EngineSettings, Source
from tokequiv.errors import EngineMissingError
from tokequiv.formats.tokenizer_json import to_tokenizer_json
from tokequiv.inputs.corpora import shipped
from tokequiv.ops.table import OPERATIONS

FRAGMENTS = [
    *"aaeht  \n\t.'-=#01é猫😀▁ﬁ\ufeff\xa0",
    "the",
    " in",
    "ing",
    "  ",
    "    ",
    "'s",
    "A",
    "123",
    "\r\n",
]


def source(name, location):
    files = (location, location.parent) if isinstance(location, Path) else ()
    return Source(name, f"{name}:{location}", name, str(location), *files)


class ByMethod:
    """Lets a test ask any engine with `engine.encode(texts, add_special=True)` and the like."""

    def __init__(self, running):
        self.running = running

    def __getattr__(self, name):
        if name not in OPERATIONS:
            return getattr(self.running, name)
        return lambda inputs, **options: self.running.answer(OPERATIONS[name](**options), inputs)


def engine(name, location, **settings):
    return ByMethod(table.open_engine(source(name, location), EngineSettings(**settings)))


def opened(name, path, reference=None):
    return closing(engine(name, path, reference=reference))


def llama_cpp(path):
    try:
        return opened("llamacpp", path)
    except EngineMissingError:
        return real.missing("libllama")


def vendored_llama_cpp(path):
    """The build of the pinned source. Older ones have defects of their own, such as with gpt-oss's marks."""
    real.need_module("llama_cpp")
    settings = EngineSettings(llama_lib=Path(find_spec("llama_cpp").origin).parent)
    return closing(table.open_engine(source("llamacpp", path), settings))


def tokenizer_for(description):
    return Plain(json.dumps(to_tokenizer_json(description)))


def described(name, path, reference=None):
    return table.describe(source(name, path), EngineSettings(reference=reference))


def encode(adapter, text, *, add_special=False, parse_special=True):
    return adapter.encode([text], add_special=add_special, parse_special=parse_special)[0]


def decode(adapter, ids, *, skip_special=False):
    return adapter.decode([ids], skip_special=skip_special)[0]


def encoded(name, path, texts, *, add_special=False, parse_special=False, reference=None):
    with opened(name, path, reference) as running:
        return running.encode(texts, add_special=add_special, parse_special=parse_special)


def mixtures(count=1000, fragments=FRAGMENTS):
    rng = random.Random(0)
    return ["".join(rng.choices(fragments, k=rng.randrange(9))) for _ in range(count)]


def corpus_lines():
    return [line for name in ("prose", "code") for e in shipped(name) for line in e.text.splitlines(True)]


def differing(inputs, expected, actual):
    """The shortest inputs whose answers differ."""
    return sorted((i for i, a, b in zip(inputs, expected, actual, strict=True) if a != b), key=len)[:5]
