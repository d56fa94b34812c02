"""The changes to a conversation that the clues of a condition suggest, so that it comes out the other way."""

import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from tokequiv.ops.conversation_features import REASONING_KEYS, Conversation

Path = tuple[Any, ...]
_ABSENT = "(absent)"
_TEXT = "Some text"
_OBJECT = {"name": _TEXT}
_FREE_VALUES = (
    True,
    False,
    _TEXT,
    2,
    [_TEXT, "More"],
    [_OBJECT, {"name": "More"}],
    {"a": _OBJECT, "b": _OBJECT},
    _OBJECT,
    "",
)
"""For a variable or a field of which only the name is known."""
_LISTS: Sequence[Any] = ([_TEXT, "More"], [_OBJECT, {"name": "More"}], [])
_OF_TYPE: dict[str, Sequence[Any]] = {
    "string": [_TEXT],
    "mapping": [_OBJECT],
    **dict.fromkeys(("sequence", "iterable"), ([_OBJECT], [_TEXT])),
    **dict.fromkeys(("number", "integer"), (2,)),
    **dict.fromkeys(("boolean", "true", "false", "sameas"), (True, False)),
    "float": [2.5],
    "none": [None],
}
_SCHEMA = {"type": "string", "description": _TEXT}
_SCHEMAS = [_SCHEMA, {"type": "object", "properties": {"name": _SCHEMA}}]
_USUAL_VALUES: dict[str, Sequence[Any]] = {
    **dict.fromkeys(("role", "name", "id", "tool_call_id", "type", "title", "format", "$ref"), (_TEXT,)),
    **dict.fromkeys(("text", "description", *REASONING_KEYS), (_TEXT, "")),
    **dict.fromkeys(("messages", "tools", "tool_calls", "function", "arguments"), ()),
    **dict.fromkeys(("oneOf", "anyOf", "allOf", "prefixItems"), (_SCHEMAS, _SCHEMAS[1:] * 2)),
    **dict.fromkeys(("items", "additionalProperties"), (*_SCHEMAS, True)),
    **dict.fromkeys(("properties", "$defs", "definitions"), (dict(zip("ab", _SCHEMAS, strict=True)),)),
    "parameters": _SCHEMAS[1:],
    **dict.fromkeys(("enum", "examples", "required"), (["One", "Two"],)),
    "content": [_TEXT, "", [{"type": "text", "text": _TEXT}]],
    "documents": [[{"title": _TEXT, "text": "More"}, {"title": "Other", "text": _TEXT}]],
    "add_generation_prompt": [True, False],
}
"""What the APIs and JSON Schema have under these keys. They get another type only where it is tested for."""
_OWN_KEYS = ("messages", "tools", "add_generation_prompt")
_RESERVED = (
    *("conversation", "chat_template", "continue_final_message", "tokenize", "padding", "truncation"),
    *("max_length", "return_tensors", "return_tensor", "return_dict", "return_assistant_tokens_mask"),
    *("tokenizer_kwargs", "self"),
)
"""`apply_chat_template` takes these for itself, so no template is ever given them as variables."""


class Change(NamedTuple):
    path: Path
    value: Any
    everywhere: bool = False
    """In each message of the same role."""


def _at(data: Any, path: Path) -> Any:
    with suppress(LookupError, TypeError):
        for key in path:
            data = data[key]
        return data
    return _ABSENT


def _is_well_formed(conversation: Conversation) -> bool:
    """As far as every serving stack takes it for granted. transformers drops a message's nulls."""

    def are_objects(items: Any) -> bool:
        return isinstance(items, list) and bool(items) and all(isinstance(each, dict) for each in items)

    messages, documents = conversation.get("messages"), _at(conversation, ("variables", "documents"))
    if not (messages and are_objects(messages) and conversation.keys() >= set(_OWN_KEYS)):
        return False
    lists = [each["tool_calls"] for each in messages if "tool_calls" in each]
    lists += [each for each in (conversation["tools"], documents) if each not in (None, _ABSENT)]
    return (
        all(isinstance(each.get("role"), str) and None not in each.values() for each in messages)
        and all(
            isinstance(each.get("content", each.get("tool_calls")), str | list | dict) for each in messages
        )
        and all(map(are_objects, lists))
        and all(isinstance(each.get("function", {}), dict) for items in lists for each in items)
        and isinstance(conversation["add_generation_prompt"], bool)
    )


def _put(conversation: dict[str, Any], path: Path, value: Any) -> None:
    holder, keys = _at(conversation, path[:-1]), [path[-1]]
    if len(path) == 3 and path[0] == "messages" and path[-1] in REASONING_KEYS:
        # transformers copies it to the first two names, and other stacks do not. So all get both.
        keys += [*REASONING_KEYS[:2], *(each for each in REASONING_KEYS if each in holder)]
    for key in dict.fromkeys(keys):
        with suppress(LookupError, TypeError):
            if value == _ABSENT:
                del holder[key]
            else:
                holder[key] = value


def changed(conversation: Conversation, change: Change) -> Conversation | None:
    """None if that would be no conversation."""
    copy, value = json.loads(json.dumps([{"variables": {}, **conversation}, change.value]))
    paths = [change.path]
    if change.everywhere:
        roles = [each["role"] for each in copy["messages"]]
        paths = [
            ("messages", at, *change.path[2:])
            for at, role in enumerate(roles)
            if role == roles[change.path[1]]
        ]
    for path in paths:
        _put(copy, path, value)
    variables = copy.pop("variables")
    return (
        copy | ({"variables": variables} if variables else {})
        if _is_well_formed(copy | {"variables": variables})
        else None
    )


def _strings(data: Any, path: Path) -> Iterator[tuple[Path, str]]:
    if isinstance(data, str):
        yield path, data
    elif isinstance(data, dict | list):
        for key, value in data.items() if isinstance(data, dict) else enumerate(data):
            yield from _strings(value, (*path, key))


def _values(path: Path, old: Any, types: Sequence[str], lists: Sequence[str]) -> Iterator[Any]:
    if "arguments" in path[:-1]:
        yield from _FREE_VALUES
    elif path[-2:-1] == ("properties",):
        yield from _SCHEMAS
    elif isinstance(path[-1], str):  # an item of a list keeps its type, unless another is tested for
        yield from _USUAL_VALUES.get(path[-1], _LISTS if path[-1] in lists else _FREE_VALUES)
    yield from (value for name in types for value in _OF_TYPE.get(name, ()))
    if old and isinstance(old, list):
        yield from ([*old, old[-1]], old[:1], old[1:], old[::-1], [])
    if old and isinstance(old, dict):
        yield from ({**old, "other": next(iter(old.values()))}, {})
    yield _ABSENT


def _spellings(how: str, wanted: str, old: Any) -> list[str]:
    if how == "eq":
        return [wanted, _TEXT]
    own = old if isinstance(old, str) and old != _ABSENT else _TEXT
    return [f"{own}{wanted}{own}", wanted + own, own + wanted]


def changes_for(
    conversation: Conversation, clues: Sequence[Any], variables: Sequence[str], lists: Sequence[str]
) -> Iterator[Change]:
    """The likeliest first: the last place that was read, and a string that was looked for."""
    settable = {name for name in variables if name not in _RESERVED and not name.endswith("_token")}
    read = [tuple(each[1:]) for each in reversed(clues) if each[0] == "place"]
    places = [p if p[0] in _OWN_KEYS else ("variables", *p) for p in read if p[0] in (*_OWN_KEYS, *settable)]
    types = [each[1] for each in clues if each[0] == "type"]
    texts = [(path, text) for path, text in _strings(dict(conversation), ()) if path != ("template",)]
    for how, wanted, seen in (each for each in clues if each[0] not in ("place", "type")):
        if seen is None:
            holding = [path for path in places if not isinstance(_at(conversation, path), dict | list)]
        else:
            equal = [path for path, text in texts if text.strip().lower() == seen.strip().lower()]
            holding = [path for path in equal if path in places] or equal
            holding = holding or [
                path for path, text in texts if how != "eq" and len(text) > 1 and text in seen
            ]
        holding = holding or [path for path in places if _at(conversation, path) == _ABSENT]
        if seen is not None and not holding:  # it may be a variable's default
            holding = [("variables", name) for name in sorted(settable)]
        for path in holding:
            yield from (Change(path, each) for each in _spellings(how, wanted, _at(conversation, path)))
    for path in dict.fromkeys(places):
        for value in _values(path, old := _at(conversation, path), types, lists):
            if path[0] == "messages" and len(path) == 3 and old == _ABSENT:
                yield Change(path, value, everywhere=True)
            yield Change(path, value)
