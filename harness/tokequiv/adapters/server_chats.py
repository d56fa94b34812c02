"""Which conversations a server can be asked, so that its template sees what the reference's does."""

from collections.abc import Mapping, Sequence
from contextlib import closing
from datetime import datetime
from typing import Any

from tokequiv.adapters.chat_template import CLOCK, ChatRenderer
from tokequiv.ops.answers import Unsupported
from tokequiv.ops.conversation_features import REASONING_KEYS, USUAL_FIELDS, USUAL_ROLES, Conversation

WANTS_A_DATE = "a-date"
_DATE_FORMATS = {"date_string": "%d %b %Y", "datetime": "%b %d %Y"}
"""The variables that llama-server sets from its clock, unless the request does."""
_ANOTHER_TIME = datetime(2031, 11, 28, 23, 59, 58)
READS_THE_CLOCK = Unsupported("its template reads the server's clock, which cannot be set")


def request_for(conversation: Conversation) -> dict[str, Any] | Unsupported:
    if conversation.get("template") not in (None, "default"):
        return Unsupported("a request cannot name a template")
    tools = conversation.get("tools") or ()
    if not (all(map(_is_in_the_api, conversation["messages"])) and all(map(_names_a_function, tools))):
        return Unsupported("some conversations are outside of what its API takes without a model for media")
    request = {key: conversation[key] for key in ("messages", "add_generation_prompt")}
    further = {"chat_template_kwargs": conversation.get("variables"), "tools": tools}
    return request | {key: value for key, value in further.items() if value}


def _names_a_function(tool_or_call: Mapping[str, Any]) -> bool:
    return tool_or_call.get("type") == "function" and "name" in tool_or_call.get("function", {})


def _is_a_call(call: Mapping[str, Any]) -> bool:
    """Arguments that are a text never reach a server's template as one."""
    return _names_a_function(call) and "id" in call and isinstance(call["function"].get("arguments"), dict)


def _is_in_the_api(message: Mapping[str, Any]) -> bool:
    """A server checks a message, and drops what it does not know, before its template sees it."""
    content = message.get("content")
    return (
        message["role"] in USUAL_ROLES
        and message.keys() <= {*USUAL_FIELDS, *REASONING_KEYS[:2]}
        and (isinstance(content, str) or (isinstance(content, list) and all(map(_is_text, content))))
        and all(map(_is_a_call, message.get("tool_calls", ())))
    )


def _is_text(part: Any) -> bool:
    return isinstance(part, dict) and part.keys() == {"type", "text"} and part["type"] == "text"


def _dates(templates: Mapping[str, str], now: datetime) -> dict[str, str]:
    text = "".join(templates.values())
    return {name: now.strftime(spelling) for name, spelling in _DATE_FORMATS.items() if name in text}


def _with(variables: Mapping[str, str], conversations: Sequence[Conversation]) -> list[Conversation]:
    return [{**each, "variables": {**variables, **each.get("variables", {})}} for each in conversations]


def dated(templates: Mapping[str, str], conversations: Sequence[Conversation]) -> list[Conversation]:
    """The conversations with the date as a variable, where the templates have one for it."""
    dates = _dates(templates, CLOCK)
    return _with(dates, conversations) if dates else list(conversations)


def depend_on_the_clock(
    templates: Mapping[str, str], conversations: Sequence[Conversation], origin: object, *, sets_dates: bool
) -> list[bool]:
    """Whether a server would render each otherwise on another day, as found by rendering it both ways."""
    dates = _dates(templates, _ANOTHER_TIME) if sets_dates else {}
    if not dates and not any("strftime_now" in text for text in templates.values()):
        return [False] * len(conversations)
    tokens = dict.fromkeys(("bos_token", "eos_token"), "")
    texts = []
    for now, given in ((CLOCK, conversations), (_ANOTHER_TIME, _with(dates, conversations))):
        with closing(ChatRenderer(templates, tokens, origin, now)) as renderer:
            texts.append(renderer.render(given))
    return [first != second for first, second in zip(*texts, strict=True)]
