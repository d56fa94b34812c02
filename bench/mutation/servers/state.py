"""Faults that depend on earlier requests, or on the other inputs of a batch."""

import re
from collections import OrderedDict
from pathlib import Path
from typing import Any

from bench.mutation.port import Crash
from bench.mutation.server import Server, decode, encode, planted


class _Remembering(Server):
    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self.cache: OrderedDict[Any, Any] = OrderedDict()
        self.last: Any = None


@planted("gpt2-qwen", "state", encode("a<|im_end|>"), encode("a<|im_end|>", parse_special=False))
class CacheKeyLacksParseSpecial(_Remembering):
    def encode(self, text: str, *, add_special: bool, parse_special: bool) -> list[int]:
        key = text, add_special
        if key not in self.cache:
            self.cache[key] = super().encode(text, add_special=add_special, parse_special=parse_special)
        return list(self.cache[key])


@planted("smollm2", "state", encode("so " * 30 + "cat" + " on" * 30, "so " * 30 + "dog" + " on" * 30))
class CacheKeySamplesBothEnds(_Remembering):
    """To hash in constant time, it reads the length and 32 characters at each end."""

    def encode(self, text: str, **options: bool) -> list[int]:
        key = len(text), text[:32], text[-32:], *sorted(options.items())
        if key not in self.cache:
            self.cache[key] = super().encode(text, **options)
        return list(self.cache[key])


@planted("gpt2", "state", encode("ab"), encode("ab\0"))
class PackedCacheKeyLacksLength(_Remembering):
    """Up to 16 bytes are packed into one zero-filled integer."""

    def encode(self, text: str, **options: bool) -> list[int]:
        if len(text) > 16 or len(data := text.encode()) > 16:
            return super().encode(text, **options)
        key = int.from_bytes(data, "little"), *sorted(options.items())
        if key not in self.cache:
            self.cache[key] = super().encode(text, **options)
        return list(self.cache[key])


@planted("bert", "state", encode("the internationalist"), encode("the internationalism"))
class WordCacheComparesTwelveLetters(_Remembering):
    """A word gets the ids of the first one seen with its length and its first 12 letters."""

    word = re.compile(r"(?<!\S)[a-z]{13,64}(?!\S)")

    def encode(self, text: str, **options: bool) -> list[int]:
        text = self.word.sub(lambda word: self.cache.setdefault((word[0][:12], len(word[0])), word[0]), text)
        return super().encode(text, **options)


@planted("roberta", "state", *[encode("one two", add_special=True)] * 3)
class CacheHitAppendsEndTokenInPlace(_Remembering):
    """A miss stores a copy, but a hit lends the entry itself to the post-processor."""

    def encode(self, text: str, *, add_special: bool, parse_special: bool) -> list[int]:
        key = text, add_special, parse_special
        if key not in self.cache:
            ids = super().encode(text, add_special=add_special, parse_special=parse_special)
            self.cache[key] = ids[:-1] if add_special else ids[:]
            return ids
        if add_special:
            self.cache[key].append(self.tokenizer.native.token_to_id("</s>"))
        return list(self.cache[key])


@planted("t5", "state", encode(*map(str, range(1025))), encode("0"))
class EvictedKeyStillPointsAtItsSlot(_Remembering):
    """The values live in a ring of 1,024, and the index is never told that a slot was reused."""

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self.slots: dict[int, list[int]] = {}

    def encode(self, text: str, **options: bool) -> list[int]:
        key = text, *sorted(options.items())
        if key not in self.cache:
            ids = super().encode(text, **options)
            self.cache[key] = len(self.cache) % 1024
            self.slots[self.cache[key]] = ids
        return self.slots[self.cache[key]]


@planted("gpt2-llama3", "state", encode("We talk. " * 30 + "Hel"), encode("We talk. " * 30 + "Hello"))
class PrefixCacheResumesInsideAWord(_Remembering):
    """A text that extends one of the last eight long ones has only its new part encoded."""

    def encode(self, text: str, *, add_special: bool, parse_special: bool) -> list[int]:
        if len(text) < 256:
            return super().encode(text, add_special=add_special, parse_special=parse_special)
        for (start, *options), known in reversed(self.cache.items()):
            if options == [add_special, parse_special] and text.startswith(start):
                ids = [*known, *self.tokenizer.encode(text[len(start) :], False, parse_special)]
                break
        else:
            ids = super().encode(text, add_special=add_special, parse_special=parse_special)
        self.cache[text, add_special, parse_special] = ids
        if len(self.cache) > 8:
            self.cache.popitem(last=False)
        return ids


@planted("mistral", "state", decode([1, 264], skip_special=True), decode([1, 264]))
class SkipSpecialSticksOnceSet(Server):
    skipping = False

    def decode(self, ids: list[int], *, skip_special: bool) -> str:
        self.skipping |= skip_special
        return super().decode(ids, skip_special=self.skipping)


@planted("gpt2", "state", decode([64, 127]), decode([102, 64]))
class DecoderKeepsUnfinishedBytes(_Remembering):
    """The flush prints U+FFFD for an unfinished character, but leaves its bytes for the next call."""

    def decode(self, ids: list[int], *, skip_special: bool) -> str:
        held, self.last = self.last or [], None
        # GPT-2's single bytes C2 to F4, which each open a character.
        if ids and 126 <= ids[-1] <= 176:
            self.last = ids[-1:]
        return super().decode(held + ids, skip_special=skip_special)


@planted("smollm2", "state", encode("a b " * 20_000), encode("one"))
class GrownBufferIsNotCleared(_Remembering):
    """Past 32,768 ids the output spills into a second buffer, which the next call also drains."""

    def encode(self, text: str, **options: bool) -> list[int]:
        ids = super().encode(text, **options)
        stale, self.last = self.last or [], ids[32_768:]
        return ids + stale


@planted("bert", "state", encode(*["a"] * 64, "b", "c"))
class ThreadsDropTheBatchRemainder(Server):
    """A batch of more than 64 is split evenly among four threads, and the rest keep their empty rows."""

    def batch(self, op: str, inputs: list[Any], options: dict[str, bool]) -> list[Any]:
        left = len(inputs) % 4 if op == "encode" and len(inputs) > 64 else 0
        return super().batch(op, inputs[: len(inputs) - left], options) + [[] for _ in range(left)]


@planted("t5", "state", encode(*["a"] * 32_768))
class CrashAfter32767Texts(Server):
    """Each text leaks a handle, and handles are signed 16-bit numbers."""

    handles = 0

    def encode(self, text: str, **options: bool) -> list[int]:
        self.handles += 1
        if self.handles > 32_767:
            raise Crash
        return super().encode(text, **options)
