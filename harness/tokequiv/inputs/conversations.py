"""Conversations for chat templates, in the shape that transformers documents.

Accept files pin the answers to the basic and the one-text conversations, so further ones go beside them.
"""

import json
from copy import deepcopy
from itertools import permutations
from typing import TYPE_CHECKING, Any

from tokequiv.ops.conversation_features import Conversation

if TYPE_CHECKING:
    from hypothesis.strategies import DrawFn, SearchStrategy

Message = dict[str, Any]
Tool = dict[str, Any]

_THOUGHT = "<think>\nLet me see.\n</think>\n\n"
_MARKUP = "<b>\"a\" & 'b'</b> \\n {{ x }} {% y %} $& %s"
# Mild text: hazards of encoding have their own cases, and here they would only hide a template's faults.
_FRAGMENTS = (
    *("Hi", "What is 2 + 2?", "OK.", " ", "  ", "\n", "\n\n", "\t", "\r\n", "\xa0", "\u3000"),
    *("Grüße", "你好", "Привет", "مرحبا", "🙂", "```py\nx = 1\n```", _MARKUP, _THOUGHT),
)


def _tool(name: str, description: str, **properties: dict[str, Any]) -> Tool:
    parameters = {"type": "object", "properties": properties, "required": list(properties)[:1]}
    function = {"name": name, "description": description, "parameters": parameters}
    return {"type": "function", "function": function}


# Keys are out of alphabetical order, so that a `tojson` that sorts them shows.
_SEARCH = _tool("search", "Search the web.", query={"type": "string", "description": "What to find."})
_WEATHER = _tool(
    "get_weather",
    "Météo du jour, 天气 🌦",
    place={"type": "string", "description": "Une ville, p. ex. Zürich"},
    degrees={"type": "string", "description": "Единица", "enum": ["°C", "°F"]},
)
_FILTER = _tool(
    "filter_rows",
    "Keep rows where a < b & c > 'd'.\nSee \"docs/filter\".",
    limit={"type": "number", "description": "At most.", "default": 2.5},
    exact={"type": "boolean", "description": "Match case.", "default": False},
    columns={"type": "array", "description": "Names.", "items": {"type": "string"}},
)
_CLOCK = _tool("now", "Tell the time.")
_SEAT = {"type": "object", "properties": {"row": {"type": "integer"}, "side": {"enum": ["left", "right"]}}}
_SCHEMAS: dict[str, dict[str, Any]] = {
    "seats": {"type": "array", "items": _SEAT},
    "guest": {
        "type": "object",
        "properties": {"name": {"type": "string"}, "seat": _SEAT},
        "required": ["name"],
    },
    "note": {"type": ["string", "null"], "description": "Anything else."},
    "paid": {"anyOf": [{"type": "boolean"}, {"type": "string", "description": "How."}]},
    "hall": {"oneOf": [{"type": "integer"}, {"type": "string", "enum": ["A", "B"]}, _SEAT]},
    "rows": {"type": "array", "items": {"type": "array", "items": {"type": "number"}}},
    "extras": {"type": "object", "additionalProperties": {"type": "string"}},
}
_NESTED = _tool("book", "Book seats.", seats=_SCHEMAS["seats"], guest=_SCHEMAS["guest"])
_TOOLS = (_SEARCH, _WEATHER, _FILTER, _CLOCK)
_TOOL_ORDERS = tuple(permutations(_TOOLS))
_ARGUMENTS: dict[str, dict[str, Any]] = {
    "search": {"query": "tides"},
    "get_weather": {"place": "São Paulo 東京", "degrees": "°C"},
    "filter_rows": {"limit": 10, "exact": True, "columns": ["a<b", 'it\'s "c"']},
    "now": {},
    "book": {
        "seats": [{"row": 1}, {"row": 2}],
        "guest": {"name": "Ann", "age": 2.5},
        "note": None,
        "paid": False,
    },
}
_RESULTS = ("12", '{"sky": "dégagé", "high": 21}', " padded\n", "")


def _say(role: str, content: str) -> Message:
    return {"role": role, "content": content}


def _turns(*contents: str) -> list[Message]:
    return [_say("assistant" if turn % 2 else "user", content) for turn, content in enumerate(contents)]


def _tool_use(uses: list[tuple[Tool, str]], content: str = "", turn: int = 0) -> list[Message]:
    """An assistant's message that calls the tools, then each one's result."""
    calls, results = [], []
    for index, (tool, result) in enumerate(uses):
        name = tool["function"]["name"]
        call_id = f"call{turn:03}{index:02}"  # Mistral's templates insist on nine letters and digits
        function = {"name": name, "arguments": _ARGUMENTS[name]}
        calls.append({"id": call_id, "type": "function", "function": function})
        results.append({**_say("tool", result), "name": name, "tool_call_id": call_id})
    return [{**_say("assistant", content), "tool_calls": calls}, *results]


def _conversation(messages: list[Message], *tools: Tool, prompt: bool = True) -> Conversation:
    # Copied, since a template's renderer may change what it is given.
    return deepcopy(
        {
            "messages": messages,
            "tools": list(tools) or None,
            "add_generation_prompt": prompt,
            "template": None,
        }
    )


def basic_conversations() -> list[Conversation]:
    """Each feature at least once, whatever the seed; the simplest first."""
    system, ask, answer = _say("system", "Be brief."), _say("user", "Hi"), _say("assistant", "Done.")
    search = _tool_use([(_SEARCH, "12")])
    return [
        _conversation([ask], prompt=False),
        _conversation([ask]),
        _conversation([ask, answer], prompt=False),
        _conversation([ask, answer]),
        _conversation([system, ask]),
        _conversation([system, ask, answer], prompt=False),
        _conversation(_turns("Hi", "Hello.", "Why?")),
        _conversation([system, *_turns("One", "Two", "Three", "Four", "Five", "Six", "Seven")]),
        _conversation(_turns("")),
        _conversation([_say("system", ""), *_turns("Hi", "", "Well?")]),
        _conversation(_turns("  Hi \n")),
        _conversation([_say("system", "\n Be brief. \n"), ask]),
        _conversation(_turns("Hi", "\n Hello. \n", " \t"), prompt=False),
        _conversation(_turns("\u3000Hi\xa0", "One\r\n\r\nTwo\n\nThree"), prompt=False),
        _conversation([_say("system", "Réponds en français."), *_turns("你好 🙂", "Привет!", "مرحبا")]),
        _conversation(_turns(_MARKUP)),
        _conversation(_turns("Hi", _THOUGHT + "Hello.", "Why?", _THOUGHT + "Because."), prompt=False),
        _conversation([system], prompt=False),
        _conversation([ask, ask]),
        _conversation([answer, ask]),
        _conversation([ask, answer, system, ask]),
        _conversation([ask], _SEARCH),
        _conversation([system, ask], _WEATHER),
        _conversation([ask, answer], _FILTER, _CLOCK, prompt=False),
        _conversation([ask, search[0]], _SEARCH, prompt=False),
        _conversation([ask, *search], _SEARCH),
        _conversation([system, ask, *_tool_use([(_WEATHER, _RESULTS[1])]), answer, ask], _WEATHER),
        _conversation([ask, *_tool_use([(_FILTER, " padded\n"), (_CLOCK, "")], "One moment.")], *_TOOLS),
    ]


def conversations_of_today() -> list[Conversation]:
    """Where the search for a template's branches starts: each spelling of each part."""
    system, ask, answer = _say("system", "Be brief."), _say("user", "Hi"), _say("assistant", "Done.")
    thought = {"reasoning_content": "Let me see.", "thinking": "Let me see."}
    call, result = _tool_use([(_SEARCH, "12")])
    two_calls = _tool_use([(_NESTED, "12"), (_WEATHER, _RESULTS[1])], "One moment.")
    (made,) = call["tool_calls"]
    as_text = made | {"function": made["function"] | {"arguments": json.dumps(_ARGUMENTS["search"])}}
    parts = [{"type": "text", "text": "One"}, {"type": "text", "text": "Two"}]
    schemas = {name: each | {"description": "What for."} for name, each in _SCHEMAS.items()}
    in_parts = [each | {"content": parts} for each in (system, ask, call, result, answer, ask)]
    return [
        _conversation([ask, answer | thought], prompt=False),
        _conversation([system, ask, answer | thought, ask]),
        _conversation([ask, call | thought, result, answer | thought], _SEARCH, prompt=False),
        _conversation([ask, call | thought, result, answer, ask, call, result], _SEARCH),
        _conversation([ask, call | {"tool_calls": [as_text]}, result], _SEARCH),
        _conversation([ask, call | {"tool_calls": [made["function"]]}, result], _SEARCH),
        _conversation([ask, {"role": "assistant", "tool_calls": [made]}, result, ask], _SEARCH),
        _conversation([ask, call, result], _SEARCH["function"]),
        _conversation([ask, call, result, answer]),
        _conversation([system, ask, *two_calls, answer, ask], _NESTED, _WEATHER),
        _conversation([ask, *two_calls[:1], *two_calls[:0:-1], *two_calls], _NESTED, _WEATHER),
        _conversation([system, system, ask, answer, answer, ask]),
        _conversation([ask | {"content": parts[:1]}]),
        _conversation([*in_parts[:2], *in_parts[4:]]),
        _conversation(in_parts, _SEARCH),
        _conversation([ask | {"content": [{"type": "image"}, *parts, {"type": "image"}]}]),
        _conversation(_turns("Hi", "Hello.", "<tool_response>12</tool_response>")),
        *(_conversation([ask], _tool("book", "Book.", **{name: each})) for name, each in schemas.items()),
        _conversation([system, ask, *(each | thought for each in two_calls[:1]), *two_calls[1:]], *_TOOLS),
    ]


def conversations() -> "SearchStrategy[Conversation]":
    """Conversations whose roles take turns, as nearly every template demands."""
    from hypothesis import strategies as st  # its import would be a tenth of a proof's time

    return st.composite(_drawn)()


def _drawn(draw: "DrawFn") -> Conversation:
    from hypothesis import strategies as st

    content = st.lists(st.sampled_from(_FRAGMENTS), max_size=4).map("".join)
    tools = list(draw(st.sampled_from(_TOOL_ORDERS)))[: draw(st.sampled_from((0, 0, 0, 1, 2, 4)))]
    messages = [_say("system", draw(content))] if draw(st.booleans()) else []
    for turn in range(draw(st.sampled_from((1, 2, 3, 4)))):
        messages.append(_say("user", draw(content)))
        calls_a_tool = draw(st.booleans())
        if tools and calls_a_tool:
            use = st.tuples(st.sampled_from(tools), st.sampled_from(_RESULTS))
            uses = draw(st.lists(use, min_size=1, max_size=2))
            messages += _tool_use(uses, draw(st.sampled_from(("", "One moment."))), turn)
        messages.append(_say("assistant", draw(content)))
    answered = draw(st.booleans())
    if not answered:
        messages.pop()
    return _conversation(messages, *tools, prompt=draw(st.booleans()))


def one_text_conversations() -> list[Conversation]:
    """Each kind of text in each place where free text stands, with all else plain."""
    ask = _say("user", "Hi")
    found = []
    for text in (" Hi ", "", "Grüße", _MARKUP, "One\r\n\tTwo", _THOUGHT + "Hi", "\u3000Hi\xa0"):
        call, result = _tool_use([(_SEARCH, text)])
        calling = deepcopy(call)
        calling["tool_calls"][0]["function"]["arguments"] = {"query": text}
        found += [
            _conversation([_say("system", text), ask], prompt=False),
            _conversation(_turns(text, "Hi", text), prompt=False),
            _conversation(_turns("Hi", text, "Hi", text), prompt=False),
            _conversation([ask], _tool("now", text), prompt=False),
            _conversation([ask, calling], _SEARCH, prompt=False),
            _conversation([ask, call, result], _SEARCH, prompt=False),
        ]
    return found
