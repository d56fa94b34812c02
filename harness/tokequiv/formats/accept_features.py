"""The features of the serving checks, as an accept file stores them.

A judge names a feature by a phrase, and version 1 stored that phrase. Version 2 stores its data:

>>> feature_data("loses a space after a newline")
{'kind': 'stream-space', 'effect': 'loses', 'where': 'after-newline'}
"""

import json
import re
from collections.abc import Mapping
from hashlib import sha256
from string import Formatter
from typing import Any

_PHRASES = {
    "stream-space": "{effect} a space {where}",
    "stream-text": "{effect} text {where}",
    "stream-replacement-character": "gives a replacement character {where}",
    "stream-token-by-token": "token by token",
    "stream-stray-byte": "{effect} at a stray byte",
    "offsets-unit": "offsets in {unit}",
    "offsets": "offsets of {part}",
    "saved": "saved {setting}",
    "slow": "slow on {run}",
    "not-unicode": "{effect} on {text}",
    "role-lost": "no {role}",
    "role-id": "{role} {candidate_id} for {reference_id}",
    "role-id-and-stop": "{role} {candidate_id} for {reference_id}, and no stop",
    "stop-missing": "no stop on {id}",
    "stop-extra": "a stop on ordinary tokens ({digest})",
    "files-contradict": "contradiction {digest}",
    "pair-texts": "{ids} ids for the texts",
    "pair-layout": "`{candidate}` in place of `{reference}`",
    "pair-type-ids": "other type ids",
    "pair-type-id-count": "a type id for each id",
    "pair-type-ids-lost": "no type ids",
    "chat-same-text": "other ids for the same text",
    "chat-doubled-bos": "the {side} doubles BOS",
    "chat-templates-lost": "no template",
    "chat-template-lost": "no template {name}",
    "chat-other-template": "another template ({digest})",
    "chat-many-faults": "further faults ({digest})",
    "failure": "{side}:{failure}:{op}:{input}:{message}",
    "chat-edit": "{needs} => {edit}",
    "chat-text": "{needs}",
    "other": "{name}",
}
"""By kind. The first that fits a phrase is taken."""
_NAMES = {
    "after the prompt": "after-prompt",
    "after a prompt that ends inside a character": "after-split-character",
    "after a newline": "after-newline",
    "beside a special token": "beside-special",
    "between tokens": "between-tokens",
    "within a text": "inside",
    "at the start": "start",
    "at the end": "end",
    "on this input": "short",
    "on a long input": "long",
    "any conversation": "any",
    "several calls at once": "parallel-calls",
    "a tool's result": "tool-result",
    "a tool call": "tool-call",
    "tools": "tools",
    "tool details": "tool-details",
    "call details": "call-details",
    "several turns": "turns",
    "a system message": "system-message",
    "an assistant's message": "assistant-message",
    "a generation prompt": "generation-prompt",
    "the template": "template",
    "padded text": "padded",
    "a <think> block": "think-block",
    "non-ASCII text": "non-ascii",
    "quotes or markup": "markup",
    "line breaks or tabs": "line-breaks",
    "empty text": "empty",
    "text": "text",
    "UTF-16 units": "utf-16",
    "bytes that are not UTF-8": "invalid-utf8",
    "a lone surrogate": "lone-surrogate",
    "added tokens": "added-tokens",
    "another count": "count",
    "other text": "other",
    "combining marks": "marks",
    **{
        each: each for each in ("bytes", "whitespace", "letters", "digits", "spaces", "signs", "words", "ids")
    },
    "the variable": "variable",
    "the field": "field",
    "the role": "role",
    "a content part": "content-part",
    "content of another type": "other-content",
    "arguments as JSON text": "json-arguments",
}
_WORDS = {name: words for words, name in _NAMES.items()}
_NAMED = "|".join(map(re.escape, sorted(_NAMES, key=len, reverse=True)))
_NEED = rf"({_NAMED})(?: \((\w+)\)| (\w+))?"
_FIELDS = {
    "effect": "loses|gains|changes|fails|crashes|hangs",
    "role": "bos|eos|stop|files",
    "side": "candidate|reference",
    "setting": "truncation|padding",
    "ids": "fewer|other",
    "needs": rf"{_NEED}(?: & {_NEED})*",
    "edit": r'\["(?:\\.|[^"\\])*", "(?:\\.|[^"\\])*", (?:true|false)\]',
    **dict.fromkeys(("where", "input", "unit", "part", "run", "text"), _NAMED),
    **dict.fromkeys(("id", "candidate_id", "reference_id"), r"-?\d{1,19}"),
    **dict.fromkeys(("digest", "failure", "op"), r"\w+"),
}
_WITH_A_NAME = ("template", "variable", "field", "role", "content-part")
_EDIT = ("lost", "gained", "reordered")


def contradiction(sentence: str) -> str:
    """The feature of files that contradict each other as the sentence says."""
    return f"contradiction {sha256(sentence.encode()).hexdigest()[:10]}"


def _pattern(phrase: str) -> str:
    return "".join(
        re.escape(text) + (f"(?P<{name}>{_FIELDS.get(name, '.*')})" if name else "")
        for text, name, _, _ in Formatter().parse(phrase)
    )


def feature_data(phrase: str) -> dict[str, Any]:
    matches = ((kind, re.fullmatch(_pattern(each), phrase, re.DOTALL)) for kind, each in _PHRASES.items())
    kind, fields = next((kind, match.groupdict()) for kind, match in matches if match)
    data: dict[str, Any] = {"kind": kind}
    for name, text in fields.items():
        if name == "edit":
            data |= zip(_EDIT, json.loads(text), strict=True)
        elif name == "needs":
            found = re.findall(_NEED, text)
            data[name] = [":".join(filter(None, (_NAMES[words], *rest))) for words, *rest in found]
        else:
            data[name] = int(text) if name.endswith("id") else _NAMES[text] if _is_named(name) else text
    return data


def feature_phrase(data: Mapping[str, Any]) -> str:
    """The inverse of `feature_data`. Raises ValueError."""
    try:
        fields = {name: _WORDS[value] if _is_named(name) else value for name, value in data.items()}
        fields["needs"] = " & ".join(map(_need_in_words, data.get("needs", ())))
        fields["edit"] = json.dumps([data.get(name) for name in _EDIT])
        phrase = _PHRASES[data["kind"]].format_map(fields)
        if feature_data(phrase) == data:
            return phrase
    except (KeyError, TypeError, AttributeError):
        pass
    raise ValueError(f"the feature {dict(data)} is none that tokequiv writes")


def _is_named(field: str) -> bool:
    return _FIELDS.get(field) == _NAMED


def _need_in_words(need: str) -> str:
    name, _, detail = need.partition(":")
    return _WORDS[name] + (f" {detail}" if name in _WITH_A_NAME else f" ({detail})" if detail else "")
