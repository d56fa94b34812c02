"""The features of a conversation, the conversation without each, and simpler conversations."""

import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import lru_cache, partial
from typing import Any

Conversation = Mapping[str, Any]
"""{"messages": [...], "tools": [...] or None, "add_generation_prompt": bool, "template": name or None}

Only where it has any, it holds the template's further "variables".
"""
Change = Callable[[str], str]
Data = dict[str, Any]

PLAIN, OTHER = "a", "b"
GENERATION_PROMPT = "a generation prompt"
TEMPLATE = "the template"
DETAILS = ("tool details", "call details")
_SLOTS = ("system", "user", "assistant", "tool", "description", "argument")
"""Where free text stands: in a message of each role, in a tool, and in a call."""
_TEXT_KINDS: dict[str, Change] = {
    "padded text": lambda text: text.strip() or (text and OTHER),
    "a <think> block": lambda text: re.sub("</?think>", OTHER, text),
    "non-ASCII text": lambda text: re.sub("[^\0-\x7f]", OTHER, text),
    "quotes or markup": lambda text: re.sub("[<>&\"'\\\\{}%$`]", OTHER, text),
    "line breaks or tabs": lambda text: re.sub("[\r\n\t]", OTHER, text),
    "empty text": lambda text: text or OTHER,
    "text": lambda _: PLAIN,
}
_FUNCTION = "f"
VARIABLE = "the variable "
REASONING_KEYS = ("reasoning_content", "thinking", "reasoning")
USUAL_ROLES = _SLOTS[:4]
USUAL_FIELDS = ("role", "content", "name", "tool_calls", "tool_call_id")


def _copy(conversation: Conversation) -> Data:
    copied: Data = json.loads(json.dumps(conversation))
    return copied


def _calls(conversation: Conversation) -> list[Data]:
    return [call for message in conversation["messages"] for call in message.get("tool_calls") or ()]


def _function(tool_or_call: Data) -> Data:
    """Both are also spelled without the wrapper."""
    function: Data = tool_or_call.get("function", tool_or_call)
    return function


def _entries(data: Any) -> Iterable[tuple[Any, Any]]:
    return data.items() if isinstance(data, dict) else enumerate(data) if isinstance(data, list) else ()


def _leaves(data: Any) -> Iterator[tuple[Any, Any]]:
    for key, value in _entries(data):
        if isinstance(value, str):
            yield data, key
        elif isinstance(value, dict | list):
            yield from _leaves(value)


def _descriptions(schema: Data) -> Iterator[tuple[Any, Any]]:
    for key, value in schema.items():
        if isinstance(value, dict):
            yield from _descriptions(value)
        elif key == "enum":
            yield from _leaves(value)
        elif key == "description" and isinstance(value, str):
            yield schema, key


def _parts(message: Data) -> list[Data]:
    content = message.get("content")
    return content if isinstance(content, list) and all(isinstance(each, dict) for each in content) else []


def _has_odd_content(message: Data) -> bool:
    return not (isinstance(message.get("content", ""), str) or _parts(message))


def _plain_content(conversation: Data) -> None:
    for message in filter(_has_odd_content, conversation["messages"]):
        message["content"] = PLAIN


def _places(conversation: Conversation) -> list[tuple[str, Any, Any]]:
    """The slot, the container and the key of each free text."""
    places = []
    for message in conversation["messages"]:
        holders = [(message, "content"), *((part, "text") for part in _parts(message))]
        places += [(message["role"], each, key) for each, key in holders if isinstance(each.get(key), str)]
    for tool in conversation["tools"] or ():
        places += [("description", *leaf) for leaf in _descriptions(tool)]
    for call in _calls(conversation):
        places += [("argument", *leaf) for leaf in _leaves(_function(call).get("arguments"))]
    return places


def texts_of(conversation: Conversation) -> list[str]:
    return [holder[key] for _, holder, key in _places(conversation)]


def _change_texts(slot: str, change: Change, conversation: Data) -> None:
    for name, holder, key in _places(conversation):
        if name == slot:
            holder[key] = change(holder[key])


def with_texts(conversation: Conversation, change: Change) -> Conversation:
    changed = _copy(conversation)
    for _, holder, key in _places(changed):
        holder[key] = change(holder[key])
    return changed


def _plain_tools(conversation: Data) -> None:
    if tools := conversation["tools"]:
        del tools[1:]
        argument = {"type": "string", "description": PLAIN}
        parameters = {"type": "object", "properties": {PLAIN: argument}, "required": [PLAIN]}
        _function(tools[0]).update(name=_FUNCTION, parameters=parameters)


def _plain_calls(conversation: Data) -> None:
    call_id = "call00000"
    for call in _calls(conversation):
        given = _function(call).get("arguments")
        arguments = {PLAIN: next((holder[key] for holder, key in _leaves(given)), PLAIN)}
        plain = {
            "name": _FUNCTION,
            "arguments": json.dumps(arguments) if isinstance(given, str) else arguments,
        }
        call |= {"id": call_id, "function": plain} if "function" in call else plain
    for message in conversation["messages"]:
        if message["role"] == "tool":
            message |= {"name": _FUNCTION, "tool_call_id": call_id}


def _keep(conversation: Data, messages: Iterable[Data]) -> None:
    conversation["messages"] = list(messages) or [{"role": "user", "content": PLAIN}]


def _drop(roles: tuple[str, ...], conversation: Data) -> None:
    _keep(conversation, (each for each in conversation["messages"] if each["role"] not in roles))


def _drop_calls(conversation: Data) -> None:
    _keep(
        conversation, (m for m in conversation["messages"] if m["role"] != "tool" and "tool_calls" not in m)
    )


def _one_call_each(conversation: Data) -> None:
    messages = conversation["messages"]
    for message in messages:
        del message.get("tool_calls", [])[1:]
    pairs = zip(messages, [{"role": ""}, *messages], strict=False)
    _keep(conversation, (each for each, before in pairs if not each["role"] == before["role"] == "tool"))


def _first_turn(conversation: Data) -> None:
    users = [at for at, each in enumerate(conversation["messages"]) if each["role"] == "user"]
    _keep(conversation, conversation["messages"][: users[1] if users[1:] else None])


def _word(name: object) -> str:
    return re.sub(r"\W", "_", str(name)) or "_"


def _drop_variable(name: str, conversation: Data) -> None:
    del conversation["variables"][name]
    if not conversation["variables"]:
        del conversation["variables"]


def _drop_fields(names: tuple[str, ...], conversation: Data) -> None:
    conversation["messages"] = [
        {k: v for k, v in m.items() if k not in names} for m in conversation["messages"]
    ]


def _drop_parts(kind: object, conversation: Data) -> None:
    """Once only text is left, it becomes one string."""
    for message in filter(_parts, conversation["messages"]):
        kept = [part for part in message["content"] if kind == "text" or part.get("type") != kind]
        only_text = all(part.get("type") == "text" for part in kept)
        if only_text and (kind == "text" or not kept):
            message["content"] = "".join(str(part.get("text", "")) for part in kept) or PLAIN
        else:
            message["content"] = [part for part in kept if part.get("type") != kind]


def _read_arguments(conversation: Data) -> None:
    for function in map(_function, _calls(conversation)):
        if isinstance(function.get("arguments"), str):
            function["arguments"] = {PLAIN: PLAIN}


def _extras(conversation: Conversation) -> dict[str, Callable[[Data], None]]:
    """The features that are named after what the conversation holds, each with the way to take it out."""
    found: dict[str, Callable[[Data], None]] = {
        VARIABLE + _word(name): partial(_drop_variable, name) for name in conversation.get("variables", ())
    }
    for message in conversation["messages"]:
        for name in (each for each in message if each not in USUAL_FIELDS):
            names = REASONING_KEYS if name in REASONING_KEYS else (name,)
            found[f"the field {_word(names[0])}"] = partial(_drop_fields, names)
        for part in _parts(message):
            found[f"a content part {_word(part.get('type'))}"] = partial(_drop_parts, part.get("type"))
        if _has_odd_content(message):
            found["content of another type"] = _plain_content
        if message["role"] not in USUAL_ROLES:
            found[f"the role {_word(message['role'])}"] = partial(_drop, (message["role"],))
    if any(isinstance(_function(call).get("arguments"), str) for call in _calls(conversation)):
        found["arguments as JSON text"] = _read_arguments
    return found


_STRUCTURE: dict[str, Callable[[Data], None]] = {
    "several calls at once": _one_call_each,
    "a tool's result": partial(_drop, ("tool",)),
    "a tool call": _drop_calls,
    "tools": lambda conversation: conversation.update(tools=None),
    "several turns": _first_turn,
    "a system message": partial(_drop, ("system",)),
    "an assistant's message": partial(_drop, ("assistant", "tool")),
    GENERATION_PROMPT: lambda conversation: conversation.update(add_generation_prompt=False),
}
_TEXTS = {f"{kind} ({slot})": (slot, change) for kind, change in _TEXT_KINDS.items() for slot in _SLOTS}
_OTHERS = {DETAILS[0]: _plain_tools, DETAILS[1]: _plain_calls, **_STRUCTURE}


def features_of(conversation: Conversation) -> tuple[str, ...]:
    """The most particular first."""
    return _features(json.dumps(conversation))


@lru_cache(maxsize=4096)
def _features(spelled: str) -> tuple[str, ...]:
    conversation = json.loads(spelled)
    texts = [(slot, holder[key]) for slot, holder, key in _places(conversation)]
    found = [
        name
        for name, (slot, change) in _TEXTS.items()
        if any(place == slot and change(text) != text for place, text in texts)
    ]
    others = [name for name in _OTHERS if without(conversation, name) != conversation]
    found += sorted([*_extras(conversation), *others], key=lambda name: name not in DETAILS)
    name = conversation["template"]
    return (*found, *([f"{TEMPLATE} {_word(name)}"] if name else ()))


def kind_of(feature: str) -> str:
    return feature.partition(" (")[0]


def is_structure(feature: str) -> bool:
    return feature not in _TEXTS and feature not in DETAILS


def without(conversation: Conversation, *features: str) -> Conversation:
    changed = _copy(conversation)
    for feature in features:
        if feature in _TEXTS:
            _change_texts(*_TEXTS[feature], changed)
        elif feature in _OTHERS:
            _OTHERS[feature](changed)
        elif feature.startswith(TEMPLATE):
            changed["template"] = None
        elif take_out := _extras(changed).get(feature):
            take_out(changed)
    return changed


def skeleton_of(conversation: Conversation) -> Conversation:
    return without(conversation, *(each for each in features_of(conversation) if not is_structure(each)))


def _simpler_texts(text: str) -> Iterator[str]:
    if text in (PLAIN, OTHER):
        yield from [PLAIN] * (text == OTHER)
        return
    yield from (PLAIN, OTHER, f"{PLAIN}{text}{PLAIN}" if text != text.strip() else text)
    if len(text) > 1:
        yield from list(dict.fromkeys(text))[:: 1 + len(set(text)) // 16]
        size = max(1, len(text) // 8)
        yield from (text[: len(text) // 2], text[len(text) // 2 :])
        yield from (text[:start] + text[start + size :] for start in range(0, len(text), size))
    yield re.sub(r"\s", " ", text)


def _removable(conversation: Conversation) -> Iterator[tuple[Any, Any]]:
    """The container and the key of each thing inside a variable, an unusual field or a message's content."""
    waiting = list(conversation.get("variables", {}).values())
    for message in conversation["messages"]:
        waiting += [value for name, value in message.items() if name == "content" or name not in USUAL_FIELDS]
    while waiting:
        entries = list(_entries(holder := waiting.pop()))
        yield from ((holder, key) for key, _ in entries if len(entries) > 1 and key not in ("type", "text"))
        waiting += [value for _, value in entries]


def _trials(conversation: Conversation) -> Iterator[Conversation]:
    features = features_of(conversation)
    yield skeleton_of(conversation)
    yield from (without(conversation, feature) for feature in reversed(features))
    messages = conversation["messages"]
    for size in (2, 1):
        for start in range(len(messages) - size + 1):
            rest = messages[:start] + messages[start + size :]
            if any(each["role"] == "user" for each in rest):
                yield {**conversation, "messages": rest}
    tools = conversation["tools"] or ()
    yield from ({**conversation, "tools": [tool]} for tool in tools if len(tools) > 1)
    for at in range(len(list(_removable(conversation)))):
        holder, key = list(_removable(changed := _copy(conversation)))[at]
        del holder[key]
        yield changed
    wordy = [(at, text) for at, text in enumerate(texts_of(conversation)) if text != PLAIN]
    for at, text in wordy:
        for new in _simpler_texts(text) if len(wordy) <= 2 else [PLAIN]:
            changed = _copy(conversation)
            _, holder, key = _places(changed)[at]
            holder[key] = new
            yield changed


def simpler_conversations(conversation: Conversation) -> list[Conversation]:
    """None has a feature that this one lacks, so shrinking ends."""
    features = set(features_of(conversation))
    trials = {repr(each): each for each in _trials(conversation) if each != conversation}
    return [each for each in trials.values() if features.issuperset(features_of(each))]
