"""Right ids with wrong spans."""

import re
import unicodedata
from bisect import bisect_left
from typing import Any

from bench.mutation.bases import WHOLE_WORDS
from bench.mutation.server import Server, encode, planted


class _Spans(Server):
    ops = ("encode", "decode", "offsets")


@planted("bert", "offsets", encode("\U0001f600 a", op="offsets"))
class SpansInUtf16Units(_Spans):
    def offsets(self, text: str, **options: bool) -> list[Any]:
        wide = [each.start() for each in re.finditer("[\U00010000-\U0010ffff]", text)]
        return [[at + bisect_left(wide, at) for at in span] for span in super().offsets(text, **options)]


@planted("gpt2-llama3", "offsets", encode("He gazed up", op="offsets"))
class WholeWordTokenHasAnEmptySpan(_Spans):
    """Only the shortcut for words that no merge makes forgets the length."""

    def offsets(self, text: str, **options: bool) -> list[Any]:
        spans = super().offsets(text, **options)
        return [[start, start if text[start:end] in WHOLE_WORDS else end] for start, end in spans]


@planted("smollm2", "offsets", encode("one<|im_end|>two", op="offsets"))
class SpansRestartAfterAnAddedToken(_Spans):
    def offsets(self, text: str, **options: bool) -> list[Any]:
        specials, origin, spans = self.tokenizer.special_ids(), 0, []
        pairs = zip(self.encode(text, **options), super().offsets(text, **options), strict=True)
        for token, (start, end) in pairs:
            if token in specials:
                spans.append([start, end])
                origin = end
            else:
                spans.append([start - origin, end - origin])
        return spans


@planted("gpt2-qwen", "offsets", encode("cafe\u0301 noir", op="offsets"))
class SpansIndexTheNormalizedText(_Spans):
    def offsets(self, text: str, **options: bool) -> list[Any]:
        return super().offsets(unicodedata.normalize("NFC", text), **options)


@planted("roberta", "offsets", encode("one two", op="offsets"))
class LeadingSpaceIsNotTrimmed(_Spans):
    def offsets(self, text: str, **options: bool) -> list[Any]:
        spans, reached = super().offsets(text, **options), 0
        for span in spans:
            span[0] = min(span[0], reached)
            reached = max(span[1], reached)
        return spans


@planted("mistral", "offsets", encode("a\U00013000b", op="offsets"))
class LaterBytesOfACharacterHaveEmptySpans(_Spans):
    def offsets(self, text: str, **options: bool) -> list[Any]:
        ids, spans = self.encode(text, **options), super().offsets(text, **options)
        # Mistral's id for a byte is the byte plus 3.
        return [
            [end if 0x80 <= token - 3 < 0xC0 else start, end]
            for token, (start, end) in zip(ids, spans, strict=True)
        ]
