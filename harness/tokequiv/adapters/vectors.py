"""`vectors`: the answers that `tokequiv record` stored, or llama.cpp's .inp and .out."""

import json
from collections.abc import Sequence
from typing import Any

from tokequiv.adapters.base import Conversation, Engine, EngineSettings, Failure, Source, StreamInput
from tokequiv.adapters.runner import NoAnswer
from tokequiv.formats.description import Serving
from tokequiv.formats.vectors import Vectors, read_vectors


def _key(op: str, item: Any) -> Any:
    if op == "chat":  # keys stay in their order, which a template's `tojson` shows
        return json.dumps(
            [item.get(key) for key in ("messages", "tools", "add_generation_prompt", "template")]
        )
    if op == "stream":
        return tuple(map(tuple, item))
    return item if op == "encode" else tuple(item)


class VectorsEngine(Engine):
    def __init__(self, source: Source, settings: EngineSettings) -> None:
        super().__init__(source, settings)
        vectors = self.recording(source)
        self.version = " ".join(vectors.origin[key] for key in ("engine", "version") if key in vectors.origin)
        self.traits = vectors.traits
        self._serving = vectors.serving
        self._tables: dict[tuple[str, frozenset[tuple[str, bool]]], dict[Any, Any]] = {}
        for section in vectors.expanded():
            table = self._tables.setdefault((section.op, frozenset(section.options.items())), {})
            for item, answer in section.rows:
                refused = isinstance(answer, dict) and "error" in answer
                table[_key(section.op, item)] = Failure("error", answer["error"]) if refused else answer

    @classmethod
    def recording(cls, source: Source) -> Vectors:
        assert source.path
        return read_vectors(source.path)

    def _look_up(self, op: str, inputs: Sequence[Any], **options: bool) -> list[Any]:
        table = self._tables.get((op, frozenset(options.items())))
        if table is None:
            raise NotImplementedError(f"no answer to {op}{' with these options' * bool(options)} is recorded")
        return [table.get(_key(op, item), NoAnswer.UNSUPPORTED) for item in inputs]

    def encode(self, texts: Sequence[str], *, add_special: bool, parse_special: bool) -> list[Any]:
        return self._look_up("encode", texts, add_special=add_special, parse_special=parse_special)

    def decode(self, ids: Sequence[Sequence[int]], *, skip_special: bool) -> list[Any]:
        return self._look_up("decode", ids, skip_special=skip_special)

    def stream(self, inputs: Sequence[StreamInput], *, skip_special: bool) -> list[Any]:
        return self._look_up("stream", inputs, skip_special=skip_special)

    def pair(self, pairs: Sequence[tuple[str, str]]) -> list[Any]:
        return self._look_up("pair", pairs)

    def chat(self, conversations: Sequence[Conversation]) -> list[Any]:
        return self._look_up("chat", conversations)

    def serving(self) -> Serving:
        if self._serving is None:
            raise NotImplementedError("no special tokens are recorded")
        return self._serving
