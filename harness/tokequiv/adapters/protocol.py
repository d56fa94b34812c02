"""What a program may reply in the line protocol. Anything else is a `MalformedReplyError`."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from tokequiv.formats.description import Serving
from tokequiv.ops.answers import Failure, are_ids, are_texts
from tokequiv.ops.operation import Op

PROTOCOL = 1
MAX_REPLY_BYTES = 1 << 28
VARIABLES, LONE_SURROGATES, BYTES = "template-variables", "lone-surrogates", "bytes"
"""What a port is sent only if it says that it `wants` it. Any other name is left for a later release."""
SEVERAL_PROCESSES = "several-processes"
"""A port that wants this may be started again, and be asked in both processes at once."""

Reply = Mapping[str, Any]


class MalformedReplyError(Exception):
    """The message says what is wrong with the line."""


@dataclass(frozen=True)
class Hello:
    name: str
    version: str
    traits: frozenset[str]
    wants: frozenset[str]


def parse_reply(line: bytes) -> Reply:
    """Raises NotImplementedError for `unsupported`."""
    try:
        reply = json.loads(line.decode("utf-8-sig"))
    except UnicodeDecodeError:
        raise MalformedReplyError("is not UTF-8 (write U+FFFD for broken bytes)") from None
    except (ValueError, RecursionError):
        raise MalformedReplyError("is not JSON") from None
    if not isinstance(reply, dict):
        raise MalformedReplyError("is not a JSON object")
    if reply.get("unsupported") not in (None, False):
        raise NotImplementedError(_message(reply["unsupported"]))
    return reply


def read_hello(reply: Reply) -> Hello:
    protocol, lists = reply.get("protocol"), {key: reply.get(key) or [] for key in ("traits", "wants")}
    if type(protocol) is int and protocol > PROTOCOL:
        raise MalformedReplyError(f"is of a newer protocol than {PROTOCOL} (upgrade tokequiv)")
    if protocol != PROTOCOL:
        raise MalformedReplyError(f'lacks "protocol": {PROTOCOL}')
    for key, names in lists.items():
        if not are_texts(names):
            raise MalformedReplyError(f'has "{key}" that are not a list of strings')
    name, version = (_message(reply.get(key) or "") for key in ("name", "version"))
    return Hello(name, version, *(frozenset(map(_message, names)) for names in lists.values()))


def read_stop(reply: Reply) -> Serving:
    roles = {role: reply[role] for role in ("bos", "eos") if reply.get(role) is not None}
    stop = reply.get("stop")
    if not reply.keys() & {"bos", "eos", "stop"}:
        raise MalformedReplyError('has none of "bos", "eos" and "stop"')
    if not are_ids([*roles.values()]) or not (stop is None or are_ids(stop)):
        raise MalformedReplyError('has a "bos" or "eos" that is no id, or a "stop" that is no list of ids')
    return Serving(roles, None if stop is None else frozenset(stop))


def read_results(reply: Reply, op: Op, count: int) -> list[Any]:
    results = reply.get("results")
    if not isinstance(results, list):
        raise MalformedReplyError('has neither a list of "results" nor "unsupported"')
    if len(results) != count:
        raise MalformedReplyError(f"has {len(results)} results for {count} inputs")
    answers: list[Any] = []
    for index, result in enumerate(results):
        try:
            refused = isinstance(result, dict) and result.get("error") is not None
            answers.append(
                Failure("error", _message(result["error"])) if refused else answer_from(op, result)
            )
        except ValueError:
            raise MalformedReplyError(
                f'has a result ({index}) that is neither {op.answer_form} nor {{"error": ...}}'
            ) from None
    return answers


def answer_from(op: Op, result: Any) -> Any:
    """Raises ValueError where the result has not the form of an answer."""
    try:
        return op.read_answer(result)
    except UnicodeEncodeError:  # JSON can spell it, but it is no text: the tokenizer's fault
        return Failure("error", f"its text holds half a surrogate pair: {result!a}")


def _message(value: Any) -> str:
    if isinstance(value, list | dict):
        raise MalformedReplyError("has a list or an object where a string belongs")
    return str(value).encode(errors="backslashreplace").decode()
