"""A source's chat templates, rendered as transformers renders them."""

import contextlib
import json
import signal
import subprocess
import sys
from collections.abc import Callable, Mapping, Sequence
from datetime import datetime
from pathlib import Path
from typing import Any

from tokequiv.errors import TokequivError
from tokequiv.formats.side_files import ROLES, TOKENIZER_CONFIG, content_of, read_side_file
from tokequiv.ops.answers import Failure
from tokequiv.ops.conversation_features import REASONING_KEYS, Conversation

CLOCK = datetime(2025, 3, 4, 12, 0, 0)
"""The local time that `strftime_now` tells. Every engine with a renderer of its own must be set to it."""

_CPU_SECONDS = 2
_SLOWER_WITH_A_TRACE = 5


def configured_tokens(folder: Path | None) -> dict[str, str]:
    """The model's own further variables, such as `image_token`."""
    config = read_side_file(folder, TOKENIZER_CONFIG)
    tokens = {key: token for key, token in config.items() if key.endswith("_token")}
    for key in ("extra_special_tokens", "model_specific_special_tokens"):
        if isinstance(config.get(key), dict):
            tokens |= config[key]
    return {key: content for key, token in tokens.items() if (content := content_of(token))}


def role_tokens(ids: Mapping[str, int], piece: Callable[[int], str | None]) -> dict[str, str]:
    """The variables `bos_token` and the like, from the id of each role."""
    tokens = {role: piece(ids[role]) for role in ROLES if role in ids}
    return {f"{role}_token": token for role, token in tokens.items() if token is not None}


def _as_templates_see(message: Mapping[str, Any]) -> dict[str, Any]:
    seen = {key: value for key, value in message.items() if value is not None}
    reasoning = next((seen[key] for key in REASONING_KEYS if key in seen), None)
    return seen if reasoning is None else {"thinking": reasoning, **seen, "reasoning_content": reasoning}


class ChatRenderer:
    """Renders in a process of its own, which it starts on first use."""

    def __init__(
        self, templates: Mapping[str, str], tokens: Mapping[str, str], origin: object, clock: datetime = CLOCK
    ) -> None:
        self._templates = dict(templates)
        self._tokens = tokens
        self._origin = origin
        self._clock = clock
        self._process: subprocess.Popen[bytes] | None = None

    def render(self, conversations: Sequence[Conversation]) -> list[str | Failure]:
        """Each conversation's text, or a Failure where the template rejects it."""
        jobs = list(map(self._job, conversations))
        replies = self._run([job for job in jobs if not isinstance(job, Failure)])
        texts = (each["text"] if "text" in each else Failure("error", each["error"]) for each in replies)
        return [job if isinstance(job, Failure) else next(texts) for job in jobs]

    def trace(self, conversations: Sequence[Conversation], name: str) -> list[dict[str, Any]]:
        """What this template does with each conversation, as `chat_trace.py` tells it, and any "error"."""
        return self._run([(name, self._variables(each)) for each in conversations], trace=True)

    def _job(self, conversation: Conversation) -> tuple[str, dict[str, Any]] | Failure:
        tools = conversation.get("tools")
        usual = "tool_use" if tools is not None and "tool_use" in self._templates else "default"
        if (name := conversation.get("template") or usual) not in self._templates:
            return Failure("error", f"it has no chat template named {name}")
        if not conversation["messages"]:
            return Failure("error", "the conversation has no message")
        return name, self._variables(conversation)

    def _variables(self, conversation: Conversation) -> dict[str, Any]:
        return {
            **self._tokens,
            "documents": None,
            **conversation.get("variables", {}),
            "messages": list(map(_as_templates_see, conversation["messages"])),
            "tools": conversation.get("tools"),
            "add_generation_prompt": conversation.get("add_generation_prompt", False),
        }

    def _run(
        self, jobs: Sequence[tuple[str, dict[str, Any]]], *, trace: bool = False
    ) -> list[dict[str, Any]]:
        if self._process is None:
            # -P: the current folder may be a model's, whose Python files must not be imported.
            command = [sys.executable, "-P", "-m", "tokequiv.adapters.chat_sandbox"]
            self._process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        process = self._process
        assert process.stdin and process.stdout
        request: dict[str, Any] = {
            "templates": self._templates,
            "jobs": jobs,
            "now": str(self._clock),
            "trace": trace,
        }
        request["seconds"] = _CPU_SECONDS * (_SLOWER_WITH_A_TRACE if trace else 1)
        with contextlib.suppress(BrokenPipeError):
            process.stdin.write(json.dumps(request).encode() + b"\n")
            process.stdin.flush()
        if not (line := process.stdout.readline()).endswith(b"\n"):
            status = process.wait()
            if sys.platform != "win32" and status == -signal.SIGPROF:
                raise self._refusal(f"runs for more than {_CPU_SECONDS} s on one conversation")
            raise self._refusal(f"ends the renderer (exit status {status})")
        replies: list[dict[str, Any]] = json.loads(line)
        if replies and "refused" in replies[-1]:
            raise self._refusal(replies[-1]["refused"])
        return replies

    def _refusal(self, cause: str) -> TokequivError:
        self.close()
        return TokequivError(
            f"{self._origin}: its chat template {cause}, so it is refused. Correct it, or remove it."
        )

    def close(self) -> None:
        process, self._process = self._process, None
        if process:
            process.kill()
            with contextlib.suppress(BrokenPipeError), process:
                pass
