"""`vectors`: the answers that `tokequiv record` stored, or llama.cpp's .inp and .out."""

import json
from collections.abc import Sequence
from typing import Any

from tokequiv.adapters.base import Engine, EngineSettings, Source
from tokequiv.formats.description import Serving
from tokequiv.formats.vectors import Vectors, read_vectors
from tokequiv.ops.answers import Failure, Unsupported
from tokequiv.ops.chat import Chat
from tokequiv.ops.operation import Op
from tokequiv.ops.table import OPERATIONS

_NOT_RECORDED = Unsupported("no answer is recorded for these inputs")


def _key(item: Any) -> Any:
    if isinstance(item, dict):  # the keys of a message stay in their order, which a template's `tojson` shows
        return json.dumps([item.get(key) for key in (*Chat.plainest, "variables")])
    return item


class VectorsEngine(Engine):
    def __init__(self, source: Source, settings: EngineSettings) -> None:
        super().__init__(source, settings)
        vectors = self.recording(source)
        self.version = " ".join(vectors.origin[key] for key in ("engine", "version") if key in vectors.origin)
        self.traits = vectors.traits
        self._serving = vectors.serving
        self._tables: dict[Op, dict[Any, Any]] = {}
        for section in vectors.expanded():
            table = self._tables.setdefault(OPERATIONS[section.op].with_options(section.options), {})
            for item, answer in section.rows:
                refused = isinstance(answer, dict) and "error" in answer
                table[_key(item)] = Failure("error", answer["error"]) if refused else answer

    @classmethod
    def recording(cls, source: Source) -> Vectors:
        assert source.path
        return read_vectors(source.path)

    def answer(self, op: Op, inputs: Sequence[Any]) -> list[Any]:
        if (table := self._tables.get(op)) is None:
            options = " with these options" if op.options else ""
            raise NotImplementedError(f"no answer to {op.name}{options} is recorded")
        return [table.get(_key(item), _NOT_RECORDED) for item in inputs]

    def serving(self) -> Serving:
        if self._serving is None:
            raise NotImplementedError("no special tokens are recorded")
        return self._serving
