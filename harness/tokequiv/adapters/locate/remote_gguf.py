"""A remote GGUF's metadata, read by range requests."""

import time
from collections.abc import Generator
from contextlib import closing
from pathlib import Path

from huggingface_hub import constants, get_session
from huggingface_hub.utils import build_hf_headers, hf_raise_for_status  # type: ignore[attr-defined]

from tokequiv.adapters.locate.hub_errors import explained, is_outage
from tokequiv.adapters.locate.spec import HubId
from tokequiv.formats.gguf_metadata import parse_metadata, write_vocab_only

_FIRST_WINDOW = 4096
_PAUSES = (0, 0.1, 0.5, 1, 2, 4)
"""Seconds before each further attempt, counted since the last one that made progress."""


def copy_vocabulary(url: str, origin: HubId, target: Path) -> None:
    with closing(_RemoteFile(url, origin)) as file:
        metadata = parse_metadata(file, origin)
    write_vocab_only(metadata, target)


class _RemoteFile:
    """Reads forward. Each request asks for less than has been read, so under half of a transfer is waste."""

    def __init__(self, url: str, origin: HubId) -> None:
        self._url = url
        self._origin = origin
        self._received = 0
        self._at_end = False
        self._buffer = b""
        self._chunks = self._all_chunks()

    def read(self, size: int) -> bytes:
        """Up to `size` bytes, as from a socket; none only at the end of the file."""
        self._buffer = self._buffer or next(self._chunks, b"")
        data, self._buffer = self._buffer[:size], self._buffer[size:]
        return data

    def close(self) -> None:
        self._chunks.close()

    def _all_chunks(self) -> Generator[bytes, None, None]:
        pauses = iter(_PAUSES)
        while not self._at_end:
            before = self._received
            try:
                yield from self._next_window()
            except Exception as error:  # the HTTP library, and so its exceptions, varies with the version
                if self._received == before:
                    if not is_outage(error) or (pause := next(pauses, None)) is None:
                        raise explained(error, self._origin) from None
                    time.sleep(pause)
            if self._received > before:
                pauses = iter(_PAUSES)

    def _next_window(self) -> Generator[bytes, None, None]:
        start = self._received
        last = start + max(_FIRST_WINDOW, start * 2 // 3) - 1
        headers = {**build_hf_headers(), "Range": f"bytes={start}-{last}", "Accept-Encoding": "identity"}
        with get_session().stream(
            "GET",
            self._url,
            headers=headers,
            follow_redirects=True,
            timeout=constants.HF_HUB_DOWNLOAD_TIMEOUT,
        ) as response:
            if response.status_code == 416:  # the range begins past the end
                self._at_end = True
                return
            hf_raise_for_status(response)
            # A server that ignores Range sends the file from its start, and is hung up on in time.
            ranged = response.status_code == 206
            position = _first_byte(response.headers.get("Content-Range", "")) if ranged else 0
            if position > start:
                raise ConnectionError("the server sent another range")
            for chunk in response.iter_bytes():
                fresh = chunk[self._received - position :]
                position += len(chunk)
                if fresh:
                    self._received += len(fresh)
                    yield fresh
            self._at_end = not ranged
            if ranged and self._received == start:
                raise ConnectionError("the server sent an empty range")


def _first_byte(content_range: str) -> int:
    return int(content_range.removeprefix("bytes ").partition("-")[0])
