"""Right answers in quadratic time. A module named `time` would hide the package's own import of it."""

import re
import time
import zlib

from bench.mutation.server import Server, decode, encode, planted


def _rescan(length: int, step: int) -> None:
    """Reads the rest of a buffer again from every `step`th byte."""
    data = memoryview(bytes(length))
    for start in range(0, length, step):
        zlib.adler32(data[start:])


@planted("gpt2", "time", encode("ab" * 40_000))
class MergeLoopRescansTheWord(Server):
    def encode(self, text: str, **options: bool) -> list[int]:
        for word in re.findall(r"(?<![^\W\d_])[^\W\d_]{1000,}", text):
            _rescan(len(word), 1)
        return super().encode(text, **options)


@planted("gpt2-llama3", "time", encode("\n" * 30_000))
class RegexBacktracksOverNewlines(Server):
    def encode(self, text: str, **options: bool) -> list[int]:
        for run in re.findall(r"(?<![\r\n])[\r\n]{1000,}", text):
            _rescan(len(run) * 7, 7)
        return super().encode(text, **options)


@planted("smollm2", "time", encode(" information" * 20_000))
class RestOfTextCopiedAfterEachWord(Server):
    def encode(self, text: str, **options: bool) -> list[int]:
        if len(text) > 2_000:
            time.sleep(len(text) * text.count(" ") / 3e9)
        return super().encode(text, **options)


@planted("mistral", "time", decode([264] * 60_000))
class DecodeCopiesItsOutputForEachId(Server):
    def decode(self, ids: list[int], *, skip_special: bool) -> str:
        if len(ids) > 1_000:
            time.sleep((len(ids) / 60_000) ** 2)
        return super().decode(ids, skip_special=skip_special)
