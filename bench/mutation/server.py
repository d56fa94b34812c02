"""A faithful port with every op, to subclass for faults of state, length, time and serving.

A subclass is registered with the base that it runs on, and with requests that prove it: sent in order to a
new process, they get another reply from it than from `Server`. A harmless one has no such requests.
"""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import Any

from jinja2 import Template, TemplateError
from jinja2.sandbox import ImmutableSandboxedEnvironment

from bench.mutation.port import Crash, Hang
from bench.plain import BEFORE_1, Plain

Request = dict[str, Any]
_INPUTS = {
    "encode": "texts",
    "offsets": "texts",
    "decode": "ids",
    "stream": "streams",
    "chat": "conversations",
}
_INPUTS["encode_bytes"] = "hex"


def _raise_exception(message: str) -> None:
    raise TemplateError(message)


def _to_json(data: Any, ensure_ascii: bool = False, **options: Any) -> str:
    return json.dumps(data, ensure_ascii=ensure_ascii, **options)


class Server:
    """Each op is a method for one input. `batch` answers all the inputs of a request."""

    ops: Sequence[str] = ("encode", "decode")
    wants: Sequence[str] = ()

    def __init__(self, path: Path) -> None:
        self.path = path
        self.tokenizer = Plain.from_file(path)

    def reply(self, request: Request) -> dict[str, Any]:
        """Raises Crash or Hang."""
        op = request["op"]
        if op == "hello":
            return {"protocol": 1, "name": "mutant", "version": "1", "wants": list(self.wants)}
        if op not in self.ops or (op == "offsets" and not BEFORE_1):
            return {"unsupported": f"no op {op}"}
        options = {name: value for name, value in request.items() if isinstance(value, bool)}
        return {"results": self.batch(op, request[_INPUTS[op]], options)}

    def batch(self, op: str, inputs: list[Any], options: dict[str, bool]) -> list[Any]:
        results = []
        for each in inputs:
            try:
                results.append(getattr(self, op)(each, **options))
            except (Crash, Hang):
                raise
            except Exception as error:
                results.append({"error": f"{type(error).__name__}: {error}"})
        return results

    def encode(self, text: str, *, add_special: bool, parse_special: bool) -> list[int]:
        return self.tokenizer.encode(text, add_special, parse_special)

    def encode_bytes(self, spelled: str, **options: bool) -> list[int]:
        return self.encode(bytes.fromhex(spelled).decode(errors="replace"), **options)

    def decode(self, ids: list[int], *, skip_special: bool) -> str:
        return self.tokenizer.decode(ids, skip_special)

    def offsets(self, text: str, *, add_special: bool, parse_special: bool) -> list[Any]:
        self.tokenizer.native.encode_special_tokens = not parse_special
        return list(map(list, self.tokenizer.native.encode(text, add_special_tokens=add_special).offsets))

    def stream(self, given: dict[str, list[int]], *, skip_special: bool) -> list[str]:
        """One chunk will do, since only their sum is compared."""
        prompt = given["prompt"]
        whole = self.decode(prompt + given["ids"], skip_special=skip_special)
        starts = (self.decode(prompt[:end], skip_special=skip_special) for end in range(len(prompt), -1, -1))
        return [whole.removeprefix(next(each for each in starts if whole.startswith(each)))]

    def template_source(self) -> str:
        return self.path.with_name("chat_template.jinja").read_text("utf-8")

    @cached_property
    def template(self) -> Template:
        environment = ImmutableSandboxedEnvironment(
            trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols"]
        )
        environment.filters["tojson"] = _to_json
        environment.globals.update(
            raise_exception=_raise_exception, strftime_now=datetime(2025, 3, 4, 12).strftime
        )
        return environment.from_string(self.template_source())

    def chat(self, conversation: dict[str, Any]) -> list[int]:
        given = {key: conversation[key] for key in ("messages", "tools", "add_generation_prompt")}
        text = self.template.render({"documents": None, **conversation.get("variables", {}), **given})
        return self.encode(text, add_special=False, parse_special=True)


@dataclass(frozen=True)
class Entry:
    name: str
    base: str
    kind: str
    server: type[Server]
    proof: Sequence[Request]


ENTRIES: dict[str, Entry] = {}


def planted(base: str, kind: str, *proof: Request) -> Callable[[type[Server]], type[Server]]:
    def register(server: type[Server]) -> type[Server]:
        name = f"{base}.{server.__name__}"
        assert name not in ENTRIES, name
        ENTRIES[name] = Entry(name, base, kind, server, proof)
        return server

    return register


def harmless(base: str) -> Callable[[type[Server]], type[Server]]:
    return planted(base, "harmless")


def encode(*texts: str, add_special: bool = False, parse_special: bool = True, op: str = "encode") -> Request:
    return {"op": op, _INPUTS[op]: list(texts), "add_special": add_special, "parse_special": parse_special}


def decode(*ids: list[int], skip_special: bool = False) -> Request:
    return {"op": "decode", "ids": list(ids), "skip_special": skip_special}


def stream(ids: list[int], prompt: Sequence[int] = ()) -> Request:
    return {"op": "stream", "streams": [{"prompt": list(prompt), "ids": ids}], "skip_special": False}


def chat(*messages: dict[str, Any], tools: Any = None, prompt: bool = True, **variables: Any) -> Request:
    conversation = {"messages": list(messages), "tools": tools, "add_generation_prompt": prompt}
    return {"op": "chat", "conversations": [conversation | {"variables": variables}]}
