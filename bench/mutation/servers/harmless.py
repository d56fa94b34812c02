"""Ports that are built like the faulty ones, and are right for every input."""

import json
import re
import time
from collections import OrderedDict
from pathlib import Path
from typing import Any

from bench.mutation.server import Request, Server, harmless


@harmless("gpt2-llama3")
class LruCacheWithAWholeKey(Server):
    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self.cache: OrderedDict[tuple[str, bool, bool], tuple[int, ...]] = OrderedDict()

    def encode(self, text: str, *, add_special: bool, parse_special: bool) -> list[int]:
        if len(text) > 4_096:
            return super().encode(text, add_special=add_special, parse_special=parse_special)
        key = text, add_special, parse_special
        if key not in self.cache:
            self.cache[key] = tuple(
                super().encode(text, add_special=add_special, parse_special=parse_special)
            )
            if len(self.cache) > 512:
                self.cache.popitem(last=False)
        self.cache.move_to_end(key)
        return list(self.cache[key])


@harmless("bert")
class BatchSortedAndPutBack(Server):
    def batch(self, op: str, inputs: list[Any], options: dict[str, bool]) -> list[Any]:
        order = sorted(range(len(inputs)), key=lambda index: len(inputs[index]))
        results = dict(zip(order, super().batch(op, [inputs[each] for each in order], options), strict=True))
        return [results[index] for index in range(len(inputs))]


@harmless("t5")
class EncodesEverythingTwice(Server):
    def encode(self, text: str, **options: bool) -> list[int]:
        super().encode(text, **options)
        return super().encode(text, **options)


@harmless("gpt2-padded")
class SleepsBeforeEachReply(Server):
    def reply(self, request: Request) -> dict[str, Any]:
        time.sleep(0.003)
        return super().reply(request)


@harmless("mistral")
class StreamsInSmallChunks(Server):
    ops = ("encode", "decode", "stream")

    def stream(self, given: dict[str, list[int]], *, skip_special: bool) -> list[str]:
        text = "".join(super().stream(given, skip_special=skip_special))
        return ["", *(text[start : start + 5] for start in range(0, len(text), 5))]


@harmless("roberta")
class SpansKeptAsStartAndLength(Server):
    ops = ("encode", "decode", "offsets")

    def offsets(self, text: str, **options: bool) -> list[Any]:
        packed = [(start, end - start) for start, end in super().offsets(text, **options)]
        return [[start, start + length] for start, length in packed]


@harmless("chat-qwen35")
class ConversationPassesThroughJson(Server):
    ops = ("encode", "decode", "chat")
    wants = ("template-variables",)

    def chat(self, conversation: dict[str, Any]) -> list[int]:
        return super().chat(json.loads(json.dumps(conversation)))


@harmless("chat-gptoss")
class RenderedConversationsAreCached(Server):
    ops = ("encode", "decode", "chat")
    wants = ("template-variables",)

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self.cache: dict[str, list[int]] = {}

    def chat(self, conversation: dict[str, Any]) -> list[int]:
        # Not sorted, since the order of keys shows in the prompt.
        key = json.dumps(conversation)
        if key not in self.cache:
            self.cache[key] = super().chat(conversation)
        return list(self.cache[key])


@harmless("gpt2")
class RefusesLoneSurrogates(Server):
    wants = ("lone-surrogates",)

    def encode(self, text: str, **options: bool) -> list[int]:
        if re.search("[\ud800-\udfff]", text):
            raise ValueError("the text has a lone surrogate")
        return super().encode(text, **options)


@harmless("gpt2-qwen")
class BatchDeduplicatedByWholeText(Server):
    def batch(self, op: str, inputs: list[Any], options: dict[str, bool]) -> list[Any]:
        if op != "encode":
            return super().batch(op, inputs, options)
        distinct = list(dict.fromkeys(inputs))
        results = dict(zip(distinct, super().batch(op, distinct, options), strict=True))
        return [results[text] for text in inputs]
