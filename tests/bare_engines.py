"""Engines opened in this process, and seeded texts to compare them on."""

import random
from contextlib import closing
from pathlib import Path

import real
import tokequiv
from tokequiv.adapters import table
from tokequiv.adapters.base import EngineSettings, Source
from tokequiv.errors import EngineMissingError
from tokequiv.inputs.corpora import shipped

DEMO = Path(tokequiv.__file__).parent / "demo"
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


def source(engine, path):
    return Source(engine, f"{engine}:{path}", engine, str(path), path, path.parent)


def opened(engine, path, reference=None):
    return closing(table.open_engine(source(engine, path), EngineSettings(reference=reference)))


def llama_cpp(path):
    try:
        return opened("llamacpp", path)
    except EngineMissingError:
        return real.missing("libllama")


def described(engine, path, reference=None):
    return table.describe(source(engine, path), EngineSettings(reference=reference))


def encoded(engine, path, texts, *, add_special=False, parse_special=False, reference=None):
    with opened(engine, path, reference) as running:
        return running.encode(texts, add_special=add_special, parse_special=parse_special)


def mixtures(count=1000, fragments=FRAGMENTS):
    rng = random.Random(0)
    return ["".join(rng.choices(fragments, k=rng.randrange(9))) for _ in range(count)]


def corpus_lines():
    return [line for name in ("prose", "code") for e in shipped(name) for line in e.text.splitlines(True)]


def differing(inputs, expected, actual):
    """The shortest inputs whose answers differ."""
    return sorted((i for i, a, b in zip(inputs, expected, actual, strict=True) if a != b), key=len)[:5]
