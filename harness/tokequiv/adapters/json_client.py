"""JSON over one kept-alive HTTP connection, with credentials that never reach a message."""

import contextlib
import http.client
import json
import os
import re
import selectors
import time
from base64 import b64encode
from typing import Any
from urllib.parse import parse_qs, unquote, urlsplit

from tokequiv.adapters.base import EngineDiedError
from tokequiv.errors import TokequivError

API_KEY_VARIABLE = "TOKEQUIV_API_KEY"
_CONNECTIONS: dict[str, type[http.client.HTTPConnection]] = {
    "http": http.client.HTTPConnection,
    "https": http.client.HTTPSConnection,
}
_CONNECT_SECONDS = 10
_BUSY = (429, 502, 503, 504)
_PAUSES_WHILE_BUSY = (0.2, 0.8, 2)


class RefusedError(Exception):
    """The server answered this request with an error, or with something that is no JSON object."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(f"HTTP {status}: {message}")
        self.status = status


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
            if not parts.hostname or not url.isascii() or re.search(r"\s", url):
                raise ValueError
            kind = _CONNECTIONS[parts.scheme]
            self._connection = kind(parts.hostname, parts.port or kind.default_port, timeout=_CONNECT_SECONDS)
        except (KeyError, ValueError, http.client.InvalidURL):
            raise TokequivError(
                f"{self.url}: this is not an http or https URL. Write it as server:http://localhost:8080."
            ) from None
        # People know their server by its OpenAI base URL, but the tokenizer's routes are above /v1.
        self._root = parts.path.rstrip("/").removesuffix("/v1")
        self._query = f"?{parts.query}" if parts.query else ""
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

    def request(self, route: str, body: object = None) -> dict[str, Any]:
        """POST, or GET when there is no body. Raises EngineDiedError if the request ends the connection."""
        data = None if body is None else json.dumps(body, ensure_ascii=False).encode()
        status, reply = self._exchange(route, data)
        for pause in _PAUSES_WHILE_BUSY:
            if status in _BUSY:
                time.sleep(pause)
                status, reply = self._exchange(route, data)
        if status == 200:
            with contextlib.suppress(ValueError):
                if isinstance(answer := json.loads(reply), dict):
                    return answer
        refusal = RefusedError(status, self.quoted(reply.decode(errors="replace")))
        if status in (401, 403):
            raise TokequivError(
                f"{self.url}: access was denied ({refusal}). Set {API_KEY_VARIABLE} to its key."
            )
        if status in _BUSY:
            raise TokequivError(f"{self.url}: the server is not ready ({refusal}). Run again when it is.")
        raise refusal

    def quoted(self, said: object) -> str:
        """The server's words, fit for a message."""
        text = str(said)
        for secret in filter(None, self._secrets):
            text = text.replace(secret, "***")
        return " ".join(text.split())[:300]

    def _exchange(self, route: str, data: bytes | None) -> tuple[int, bytes]:
        self._connect()
        with contextlib.suppress(EngineDiedError):
            return self._send(route, data)
        try:  # the server may have closed an idle connection just as the request left
            self._connect()
        except TokequivError:
            raise EngineDiedError("the server went down without an answer") from None
        return self._send(route, data)

    def _connect(self) -> None:
        connection = self._connection
        if connection.sock:
            with selectors.DefaultSelector() as selector:
                selector.register(connection.sock, selectors.EVENT_READ)
                if not selector.select(0):  # an idle socket is readable only once it is closed
                    return
            connection.close()
        try:
            connection.connect()
        except OSError as error:
            connection.close()
            raise TokequivError(
                f"{self.url}: cannot connect ({error.strerror or error}). Start the server, or check the URL."
            ) from None
        connection.sock.settimeout(None)  # what counts as a hang is the caller's to say

    def _send(self, route: str, data: bytes | None) -> tuple[int, bytes]:
        try:
            method = "GET" if data is None else "POST"
            self._connection.request(method, self._root + route + self._query, data, self._headers)
            response = self._connection.getresponse()
            return response.status, response.read()
        except (OSError, http.client.HTTPException):
            self._connection.close()
            raise EngineDiedError("the server closed the connection without an answer") from None

    def close(self) -> None:
        self._connection.close()
