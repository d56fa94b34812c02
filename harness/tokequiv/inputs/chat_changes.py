"""The changes to a conversation that its trace suggests. All keep the shape that serving stacks accept."""

import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from tokequiv.ops.conversation_features import REASONING_KEYS, Conversation

Path = tuple[Any, ...]
REMOVED = "(removed)"
_TEXT = "Some text"
_FREE_VALUES = (
    True,
    False,
    _TEXT,
    2,
    [_TEXT, "More"],
    [{"name": _TEXT}, {"name": "More"}],
    {"name": _TEXT},
    "",
)
"""For a variable or a field of which only the name is known. The first that takes a branch is kept."""
_IN_JSON: Sequence[Any] = (None, 2.5, [], {})
_OWN_KEYS = ("messages", "tools", "add_generation_prompt")
_RESERVED = (
    *("conversation", "chat_template", "continue_final_message", "tokenize", "padding", "truncation"),
    *("max_length", "return_tensors", "return_tensor", "return_dict", "return_assistant_tokens_mask"),
    *("tokenizer_kwargs", "self", *_OWN_KEYS),
)
"""`apply_chat_template` takes these for itself, so no template is ever given them as variables."""
_TEXT_KEYS = ("role", "name", "id", "tool_call_id", "text", "description", *REASONING_KEYS)
_FRAME_KEYS = ("tool_calls", "function", "content", "arguments", "parameters", "properties")
"""These have one type in every API, and the first conversations have them in each of their spellings."""


class Change(NamedTuple):
    path: Path
    value: Any

    @property
    def kind(self) -> str:
        """The same for the same change in another message."""
        return repr(([each for each in self.path if isinstance(each, str)], self.value))


def _at(data: Any, path: Path) -> Any:
    """Raises LookupError."""
    for key in path:
        data = data[key]
    return data


def changed(conversation: Conversation, change: Change) -> Conversation:
    copy, value = json.loads(json.dumps([conversation, change.value]))
    *place, key = change.path
    holder = copy.setdefault("variables", {}) if place == ["variables"] else _at(copy, tuple(place))
    keys = [key]
    if len(place) == 2 and place[0] == "messages" and key in REASONING_KEYS:
        # transformers copies it to the first two names, and other stacks do not. So all get both.
        keys = [*REASONING_KEYS[:2], *holder.keys() & REASONING_KEYS[2:], key]
    for each in dict.fromkeys(keys):
        if value == REMOVED:
            holder.pop(each, None)
        else:
            holder[each] = value
    return {name: each for name, each in copy.items() if each or name != "variables"}


def _strings(data: Any, path: Path) -> Iterator[tuple[Path, str]]:
    if isinstance(data, str):
        yield path, data
    elif isinstance(data, dict | list):
        for key, value in data.items() if isinstance(data, dict) else enumerate(data):
            yield from _strings(value, (*path, key))


def _values_for(path: Path) -> Sequence[Any]:
    key, is_json = path[-1], "parameters" in path[:-1] or "arguments" in path[:-1]
    if path == ("variables", "documents"):
        return [[{"title": _TEXT, "text": "More"}, {"title": "Other", "text": _TEXT}]]
    if key == "content" and path[0] == "messages" and len(path) == 3:
        return [_TEXT, "", [{"type": "text", "text": _TEXT}]]
    if key in _TEXT_KEYS or (key == "type" and not is_json):
        return [_TEXT, ""][: 1 if key in ("role", "type", "id", "name") else 2]
    if key in _FRAME_KEYS and path[0] != "variables":
        return [{"name": {"type": "string"}}] if key == "properties" else [_TEXT] * (key == "content")
    return (*_FREE_VALUES, *(_IN_JSON if is_json or path[0] == "variables" else _IN_JSON[2:]))


def _spellings(how: str, own: str, wanted: str) -> list[str]:
    if how == "eq":
        return [wanted]
    return [wanted + own] if how == "startswith" else [own + wanted, f"{wanted}{own}", f"{own}{wanted}{own}"]


def changes_for(
    conversation: Conversation, trace: Mapping[str, Any], variables: Sequence[str]
) -> list[Change]:
    def placed(path: Sequence[Any]) -> Path:
        return tuple(path) if path[0] in _OWN_KEYS else ("variables", *path)

    names = [name for name in variables if name not in _RESERVED and not name.endswith("_token")]
    open_places = [("variables", name) for name in names] + list(
        map(placed, trace["missing"] + trace["read"])
    )
    changes = [Change(path, value) for path in open_places for value in _values_for(path)]
    changes += [
        Change(path, REMOVED) for path in map(placed, trace["read"]) if path[-1] not in ("role", "function")
    ]
    changes += [Change(("variables", name), REMOVED) for name in conversation.get("variables", ())]
    changes.append(Change(("add_generation_prompt",), not conversation["add_generation_prompt"]))
    own = [(path, text) for path, text in _strings(dict(conversation), ()) if path != ("template",)]
    for how, value, wanted in trace["strings"]:
        for path, text in own:
            same = text.strip().lower() == value.strip().lower()
            if text != wanted and (same or (how != "eq" and len(text) > 1 and text in value)):
                changes += [Change(path, each) for each in _spellings(how, text, wanted)]
    return changes
