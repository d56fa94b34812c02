"""What the fuzzers share. Importing it lets them import the tests' samples."""

import sys
import tempfile
from collections.abc import Callable, Iterable
from pathlib import Path

import atheris

sys.path.insert(0, str(Path(__file__).parents[2] / "tests"))


def fuzz(one_input: Callable[[bytes], object], seeds: Iterable[bytes], *options: str) -> None:
    """libFuzzer takes an option's last value, so the command line's outrank `options` and the limits."""
    with tempfile.TemporaryDirectory() as corpus:
        for index, seed in enumerate(seeds):
            Path(corpus, str(index)).write_bytes(seed)
        limits = ["-rss_limit_mb=512", "-timeout=20"]
        atheris.Setup([sys.argv[0], *limits, *options, *sys.argv[1:], corpus], one_input)
        atheris.Fuzz()
