"""Faults that a server meets: spare ids, stray bytes in streams, rare chat branches and broken text."""

import codecs
import json
import re
from bisect import bisect_right
from itertools import accumulate
from typing import Any

from bench.mutation.port import Crash
from bench.mutation.server import Server, chat, decode, encode, planted, stream

_SPARE = range(50_257, 50_304)


@planted("gpt2-padded", "spare-ids", decode([64, 50_300]))
class SpareIdRaises(Server):
    def decode(self, ids: list[int], *, skip_special: bool) -> str:
        if any(each in _SPARE for each in ids):
            raise KeyError("no such token")
        return super().decode(ids, skip_special=skip_special)


@planted("gpt2-padded", "spare-ids", decode([64, 50_257]))
class FirstSpareIdPassesTheBoundsCheck(Server):
    """The check has `>` for `>=`."""

    def decode(self, ids: list[int], *, skip_special: bool) -> str:
        if _SPARE.start in ids:
            raise Crash
        return super().decode(ids, skip_special=skip_special)


@planted("gpt2-padded", "spare-ids", decode([64, 50_300]))
class SpareIdPrintsAsEndOfText(Server):
    def decode(self, ids: list[int], *, skip_special: bool) -> str:
        clamped = [_SPARE.start - 1 if each in _SPARE else each for each in ids]
        return super().decode(clamped, skip_special=skip_special)


_SHOWN = [*range(33, 127), *range(161, 173), *range(174, 256)]
_GPT2_BYTES = {256 + index: byte for index, byte in enumerate(sorted(set(range(256)) - set(_SHOWN)))}


class _Streamer(Server):
    ops = ("encode", "decode", "stream")

    def bytes_of(self, token: int) -> bytes:
        """For a byte-level vocabulary."""
        piece: str = self.tokenizer.native.id_to_token(token) or ""
        return piece.translate(_GPT2_BYTES).encode("latin-1", "replace")

    def stray(self, given: dict[str, list[int]]) -> int | None:
        """The place in `ids` of the first byte that nothing could complete."""
        pieces = [self.bytes_of(each) for each in given["prompt"] + given["ids"]]
        try:
            codecs.utf_8_decode(b"".join(pieces), "strict", False)
        except UnicodeDecodeError as error:
            place = bisect_right(list(accumulate(map(len, pieces))), error.start)
            return max(place - len(given["prompt"]), 0)
        return None


@planted("mistral", "stream", stream([264, 13, 198, 264]))
class StreamerRaisesAtAStrayByte(_Streamer):
    def bytes_of(self, token: int) -> bytes:
        return bytes([token - 3]) if 3 <= token < 259 else b"a"

    def stream(self, given: dict[str, list[int]], *, skip_special: bool) -> list[str]:
        if self.stray(given) is not None:
            raise ValueError("invalid prefix")
        return super().stream(given, skip_special=skip_special)


@planted("gpt2", "stream", stream([64, 102, 257, 257]))
class StreamerStallsAtAStrayByte(_Streamer):
    """It waits for its buffer to become UTF-8, which it never does."""

    def stream(self, given: dict[str, list[int]], *, skip_special: bool) -> list[str]:
        return super().stream(given | {"ids": given["ids"][: self.stray(given)]}, skip_special=skip_special)


@planted("gpt2-qwen", "stream", stream([64, 102, 257, 257, 257, 257, 257]))
class StreamerDropsItsBufferAfterFourTokens(_Streamer):
    """No character takes more than four tokens, so it gives up on them, words included."""

    def stream(self, given: dict[str, list[int]], *, skip_special: bool) -> list[str]:
        if (at := self.stray(given)) is not None:
            given = given | {"ids": given["ids"][:at] + given["ids"][at + 4 :]}
        return super().stream(given, skip_special=skip_special)


Message = dict[str, Any]
_USER = {"role": "user", "content": "Hi"}
_PARTS = {"role": "user", "content": [{"type": "text", "text": "One"}, {"type": "text", "text": "two"}]}


def _calling(arguments: Any) -> Message:
    call = {"type": "function", "function": {"name": "f", "arguments": arguments}}
    return {"role": "assistant", "content": "", "tool_calls": [call]}


def _tools(schema: dict[str, Any]) -> list[Any]:
    parameters = {"type": "object", "properties": {"x": schema}}
    return [{"type": "function", "function": {"name": "f", "description": "F", "parameters": parameters}}]


class _Chat(Server):
    ops = ("encode", "decode", "chat")

    def change(self, message: Message) -> None:
        """Edits a copy."""

    def chat(self, conversation: dict[str, Any]) -> list[int]:
        messages = json.loads(json.dumps(conversation["messages"]))
        for message in messages:
            self.change(message)
        return super().chat(conversation | {"messages": messages})


def _functions(message: Message) -> list[dict[str, Any]]:
    return [call.get("function", call) for call in message.get("tool_calls") or ()]


@planted(
    "chat-qwen3",
    "chat",
    chat(_USER, {"role": "assistant", "content": "Yes", "reasoning_content": "Hm"}, prompt=False),
)
class ReasoningContentIsDropped(_Chat):
    def change(self, message: Message) -> None:
        message.pop("reasoning_content", None)


@planted("chat-qwen3", "chat", chat(_USER, _calling('{"x":1}')))
class StringArgumentsAreEncodedTwice(_Chat):
    def change(self, message: Message) -> None:
        for function in _functions(message):
            if isinstance(function.get("arguments"), str):
                function["arguments"] = json.dumps(function["arguments"], ensure_ascii=False)


@planted("chat-qwen35", "chat", chat(_PARTS))
class TextPartsAreJoinedWithNewlines(_Chat):
    def change(self, message: Message) -> None:
        parts = message.get("content")
        if isinstance(parts, list) and all(isinstance(each, dict) and "text" in each for each in parts):
            message["content"] = "\n".join(each["text"] for each in parts)


@planted("chat-qwen35", "chat", chat(_USER, _calling({"x": True})))
class BooleanArgumentsPrintInLowerCase(_Chat):
    """Jinja's `string` filter gives Python's spelling."""

    def change(self, message: Message) -> None:
        for function in _functions(message):
            if isinstance(arguments := function.get("arguments"), dict):
                arguments |= {key: json.dumps(it) for key, it in arguments.items() if isinstance(it, bool)}


@planted("chat-glm", "chat", chat(_USER, enable_thinking=False))
class FalseVariablesCountAsUnset(_Chat):
    wants = ("template-variables",)

    def chat(self, conversation: dict[str, Any]) -> list[int]:
        kept = {name: it for name, it in conversation.get("variables", {}).items() if it is not False}
        return super().chat(conversation | {"variables": kept})


@planted("chat-glm", "chat", chat(_PARTS))
class OnlyTheFirstPartIsKept(_Chat):
    def change(self, message: Message) -> None:
        if isinstance(message.get("content"), list):
            del message["content"][1:]


@planted("chat-gptoss", "chat", chat(_USER, reasoning_effort="high"))
class ReasoningEffortIsIgnored(_Chat):
    wants = ("template-variables",)

    def chat(self, conversation: dict[str, Any]) -> list[int]:
        kept = {
            name: it for name, it in conversation.get("variables", {}).items() if name != "reasoning_effort"
        }
        return super().chat(conversation | {"variables": kept})


@planted("chat-gptoss", "chat", chat(_USER, tools=_tools({"type": ["string", "null"]})))
class ListOfTypesKeepsItsFirst(_Chat):
    """The schema is read into a struct whose `type` is one string."""

    def chat(self, conversation: dict[str, Any]) -> list[int]:
        def narrowed(schema: dict[str, Any]) -> dict[str, Any]:
            types = schema.get("type")
            return schema | {"type": types[0]} if types and isinstance(types, list) else schema

        tools = json.loads(json.dumps(conversation["tools"]), object_hook=narrowed)
        return super().chat(conversation | {"tools": tools})


@planted("chat-qwen3", "chat", chat(_USER, tools=_tools({"type": "number", "minimum": 1.0})))
class WholeFloatsInSchemasLoseTheirPoint(_Chat):
    """As JavaScript prints them."""

    def chat(self, conversation: dict[str, Any]) -> list[int]:
        def number(spelled: str) -> float:
            return int(spelled[:-2]) if spelled.endswith(".0") else float(spelled)

        tools = json.loads(json.dumps(conversation["tools"]), parse_float=number)
        return super().chat(conversation | {"tools": tools})


@planted("gpt2", "not-unicode", encode("a\udc00b"))
class LoneSurrogateCrashes(Server):
    wants = ("lone-surrogates",)

    def encode(self, text: str, **options: bool) -> list[int]:
        if re.search("[\ud800-\udfff]", text):
            raise Crash
        return super().encode(text, **options)


class _Bytes(Server):
    ops = ("encode", "decode", "encode_bytes")
    wants = ("bytes",)


@planted("mistral", "not-unicode", encode("61e282", op="encode_bytes"))
class ReadsPastAnUnfinishedLastCharacter(_Bytes):
    def encode_bytes(self, spelled: str, **options: bool) -> list[int]:
        data = bytes.fromhex(spelled)
        if codecs.utf_8_decode(data, "replace", False)[1] < len(data):
            raise Crash
        return super().encode_bytes(spelled, **options)


@planted("bert", "not-unicode", encode("61ff62", op="encode_bytes"))
class LeadByteIndexesPastTheLengthTable(_Bytes):
    def encode_bytes(self, spelled: str, **options: bool) -> list[int]:
        if re.search(rb"[\xf8-\xff]", bytes.fromhex(spelled)):
            raise Crash
        return super().encode_bytes(spelled, **options)
