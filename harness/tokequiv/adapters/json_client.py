"""JSON over one kept-alive HTTP connection, with credentials that never reach a message."""

import contextlib
import json
import os
import re
import time
from base64 import b64encode
from typing import Any
from urllib.parse import parse_qs, unquote, urlencode, urlsplit

import urllib3
from urllib3.exceptions import ConnectTimeoutError, HTTPError

from tokequiv.adapters.base import EngineDiedError
from tokequiv.errors import TokequivError

API_KEY_VARIABLE = "TOKEQUIV_API_KEY"
_POOLS: dict[str, type[urllib3.HTTPConnectionPool]] = {
    "http": urllib3.HTTPConnectionPool,
    "https": urllib3.HTTPSConnectionPool,
}
"""A pool speaks to its one host, and reads no proxy variable."""
_CONNECT_SECONDS = 10
"""This is below the time that an engine may stay silent while it loads, so the message names the cause."""
_MAX_REPLY_BYTES = 1 << 28
"""The ids of the longest input take far less, so only a reply without an end reaches this."""
_BUSY = (429, 502, 503, 504)
"""With these a server or its gateway says that the same request may succeed later."""
_PAUSES_WHILE_BUSY = (0.2, 0.8, 2)
"""These seconds outlast a rate limit's short window, and stay well below an input's timeout."""


class RefusedError(Exception):
    """The server answered this request with an error, or with something that is not JSON."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(f"HTTP {status}: {message}")
        self.status = status


class _UnreachableError(TokequivError):
    """No connection could be made, so the request itself did the server no harm."""


def without_credentials(url: str) -> str:
    """The URL without its user, password and query, even when it is malformed."""
    if "@" in url.partition("?")[2]:  # either side of it could be the secret
        return "the server's URL"
    return re.sub(r"^(\w+://)?.*@", r"\1", url, flags=re.DOTALL).partition("?")[0]


class JsonClient:
    def __init__(self, url: str) -> None:
        self.url = without_credentials(url)
        try:
            parts = urlsplit(url if "://" in url else f"http://{url}")
            if not parts.hostname or re.search(r"[^!-~]", url):
                raise ValueError
            self._pool = _POOLS[parts.scheme](parts.hostname, parts.port or None, retries=False)
        except (KeyError, ValueError):
            raise TokequivError(
                f"{self.url}: this is not an http or https URL. Write it as server:http://localhost:8080."
            ) from None
        self._has_answered = False
        # People know their server by its OpenAI base URL, but the tokenizer's routes are above /v1.
        self._root = parts.path.rstrip("/").removesuffix("/v1")
        self._query = parts.query
        self.parameters = {key: values[-1] for key, values in parse_qs(parts.query).items()}
        self._headers = {"Content-Type": "application/json"}
        self._secrets = [value for key, value in self.parameters.items() if key != "model"]
        if parts.username is not None:
            user, password = unquote(parts.username), unquote(parts.password or "")
            login = b64encode(f"{user}:{password}".encode()).decode()
            self._headers["Authorization"] = f"Basic {login}"
            self._secrets += [login, password or user]
        elif key := os.environ.get(API_KEY_VARIABLE, "").strip():
            if not (key.isascii() and key.isprintable()):
                raise TokequivError(f"{API_KEY_VARIABLE} holds a character that no key has. Set it again.")
            self._headers["Authorization"] = f"Bearer {key}"
            self._secrets.append(key)

    def request(self, route: str, body: object = None) -> Any:
        """POST, or GET when there is no body. Raises EngineDiedError if the request ends the connection."""
        data = None if body is None else json.dumps(body, ensure_ascii=False).encode()
        status, reply = self._exchange(route, data)
        for pause in _PAUSES_WHILE_BUSY:
            if status in _BUSY:
                time.sleep(pause)
                status, reply = self._exchange(route, data)
        if status == 200:
            with contextlib.suppress(ValueError):
                return json.loads(reply)
        refusal = RefusedError(status, self.quoted(reply.decode(errors="replace")))
        if status in (401, 403):
            raise TokequivError(
                f"{self.url}: access was denied ({refusal}). Set {API_KEY_VARIABLE} to its key."
            )
        if status in _BUSY:
            raise TokequivError(f"{self.url}: the server is not ready ({refusal}). Run again when it is.")
        raise refusal

    def choose(self, model: str) -> None:
        """A router tells from the query which of its models a GET is for."""
        if "model" not in self.parameters:
            self.parameters["model"] = model
            self._query += "&" * bool(self._query) + urlencode({"model": model})

    def quoted(self, said: object) -> str:
        """The server's words, fit for a message."""
        text = str(said)
        for secret in filter(None, self._secrets):
            text = text.replace(secret, "***")
        return " ".join(text.split())[:300]

    def _exchange(self, route: str, data: bytes | None) -> tuple[int, bytes]:
        with contextlib.suppress(EngineDiedError):
            return self._send(route, data)
        try:  # the server may have closed an idle connection just as the request left
            return self._send(route, data)
        except _UnreachableError:
            raise EngineDiedError("the server went down without an answer") from None

    def _send(self, route: str, data: bytes | None) -> tuple[int, bytes]:
        # What counts as a hang is the caller's to say, and urllib3's limit on connecting covers sending too.
        timeout = urllib3.Timeout(connect=None if self._has_answered else _CONNECT_SECONDS, read=None)
        try:
            response = self._pool.urlopen(
                "GET" if data is None else "POST",
                self._root + route + (f"?{self._query}" if self._query else ""),
                data,
                self._headers,
                redirect=False,
                timeout=timeout,
                preload_content=False,
                decode_content=False,
            )
            reply = _body_of(response)
        except HTTPError as error:
            if self._has_answered and not isinstance(error, ConnectTimeoutError):
                raise EngineDiedError("the server closed the connection without an answer") from None
            cause = error.__cause__ or error.args[-1]  # urllib3's own text may hold the URL's query
            raise _UnreachableError(
                f"{self.url}: cannot connect ({self.quoted(getattr(cause, 'strerror', None) or cause)}). "
                "Start the server, or check the URL."
            ) from None
        self._has_answered = True
        return response.status, reply

    def close(self) -> None:
        self._pool.close()


def _body_of(response: urllib3.BaseHTTPResponse) -> bytes:
    body = bytearray()
    for block in response.stream(decode_content=False):
        body += block
        if len(body) > _MAX_REPLY_BYTES:
            response.close()
            raise RefusedError(response.status, f"the reply is longer than {_MAX_REPLY_BYTES >> 20} MiB")
    return bytes(body)
