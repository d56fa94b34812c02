"""Keeping access tokens out of everything that is printed or written."""

import contextlib
import os
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import fields, is_dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

from tokequiv.report.finding import Finding
from tokequiv.report.model import Report

HIDDEN = "REDACTED"

_SHORTEST = 8
"""A shorter secret is hidden where its place gives it away, but not searched for everywhere."""
# In this field a "token" is more often a piece of text: --eos-token, PAD_TOKEN.
_NOT_A_ROLE = "".join(
    f"(?<!{role}[_-])"
    for role in ("bos", "eos", "unk", "pad", "sep", "cls", "mask", "eot", "eom", "stop", "special", "added")
)
_NAME = rf"(?:{_NOT_A_ROLE}token|secret|passw(?:or)?d|credentials?|(?:api|access|secret)[_-]?key)"
_VALUE = r"""\\?["']?(?P<secret>(?<=")[^"\n]+(?=")|(?<=')[^'\n]+(?=')|[^\s"'&]+)"""
_SECRET_VARIABLE = re.compile(rf"(?:^|_)(?:{_NAME}|pat)(?:_\d+)?$|^HF_TOKEN_(?!PATH)", re.IGNORECASE)
_HUB_TOKEN = re.compile(r"(?:hf_|api_org_|gh[pousr]_|github_pat_)[A-Za-z0-9]{20,}\w*")
_PLACES = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        r"://(?P<secret>[^/\s]+)@",
        rf"(?<![\w-])--[\w-]{{0,40}}{_NAME}(?:=|\s+|[\"'],\s*){_VALUE}",
        rf"{_NAME}={_VALUE}",
        rf"(?:\bBearer|Authorization:\s*(?:Basic|Token)|api-key:)\s+{_VALUE}",
    )
]
_USERINFO = _PLACES[0]
_QUERY = re.compile(r"""(://[^\s?"']{1,2000}\?)([^\s"'#]+)""")
_INPUT_OPTIONS = ("--text", "--json", "--ids")


def _known_secrets() -> Iterator[str]:
    from huggingface_hub import constants

    yield from (value.strip() for name, value in os.environ.items() if _SECRET_VARIABLE.search(name))
    with contextlib.suppress(OSError, UnicodeError):
        yield Path(constants.HF_TOKEN_PATH).read_text().strip()


def _secrets_in(text: str) -> Iterator[str]:
    for place in _PLACES:
        for found in place.finditer(text):
            yield found["secret"].rpartition(":")[2] if place is _USERINFO else found["secret"]


def _hide_secret(found: re.Match[str]) -> str:
    start, end = found.span("secret")
    return found.string[found.start() : start] + HIDDEN + found.string[end : found.end()]


def _hide_query(found: re.Match[str]) -> str:
    """Any parameter may be a signature, except the one that names a server's model."""
    pairs = [part.partition("=") for part in found[2].split("&")]
    return found[1] + "&".join(
        key + sign + (given if key == "model" else HIDDEN) if sign else HIDDEN for key, sign, given in pairs
    )


def _mapped(change: Callable[[str], str], data: Any) -> Any:
    if isinstance(data, str):
        return change(data)
    if isinstance(data, list | tuple):
        return type(data)(each if type(each) is int else _mapped(change, each) for each in data)
    if isinstance(data, Mapping):
        return {key: _mapped(change, each) for key, each in data.items()}
    if is_dataclass(data) and not isinstance(data, type):
        return replace(data, **{f.name: _mapped(change, getattr(data, f.name)) for f in fields(data)})
    return data


class Redactor:
    """Knows the environment's secrets, and those that the sources' command lines and URLs hold."""

    def __init__(self, *texts: str) -> None:
        secrets = {*_known_secrets(), *(secret for text in texts for secret in _secrets_in(text))}
        self._secrets = sorted((each for each in secrets if len(each) >= _SHORTEST), key=len, reverse=True)

    @classmethod
    def of(cls, report: Report) -> "Redactor":
        return cls(*(source.spec for source in report.sources))

    def _exact(self, text: str) -> str:
        for secret in self._secrets:
            text = text.replace(secret, HIDDEN)
        return _HUB_TOKEN.sub(HIDDEN, text)

    def text(self, text: str) -> str:
        text = _QUERY.sub(_hide_query, self._exact(text))
        for place in _PLACES:
            text = place.sub(_hide_secret, text)
        return text

    def finding(self, finding: Finding) -> Finding:
        """An input that only looks like a secret (a URL with a query) stays, or it would not replay."""
        clean: Finding = _mapped(cache(self._exact), finding)  # a long run has one piece many times
        if clean.witness != _mapped(str, finding.witness):  # its ids and pieces spell the secret too
            unspelled: dict[str, Any] = dict.fromkeys(
                ("expected_pieces", "actual_pieces", "expected_bytes", "actual_bytes"), ()
            )
            clean = replace(clean, expected=HIDDEN, actual=HIDDEN, actual_raw=None, **unspelled)
        replay = tuple(
            arg if before in _INPUT_OPTIONS or arg.startswith(_INPUT_OPTIONS) else self.text(arg)
            for before, arg in zip(("", *clean.replay), clean.replay, strict=False)
        )
        prose = {name: _mapped(self.text, getattr(clean, name)) for name in ("cause", "error", "blame")}
        return replace(clean, replay=replay, **prose)


def redacted_text(text: str) -> str:
    """For a message that is in no report."""
    return Redactor(text).text(text)


def redacted(report: Report) -> Report:
    redactor = Redactor.of(report)
    clean: Report = _mapped(redactor.text, replace(report, findings=()))
    return replace(clean, findings=tuple(map(redactor.finding, report.findings)))
