"""What an audit made and the next one can use: one file for each value, named by all that it depends on.

A file is a checksum and MessagePack, so reading one runs no code. It is written whole or not at all, and
where two runs write the same name, either value will do. Any failure is only a miss.
"""

import os
from contextlib import suppress
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path
from typing import Any

import msgspec

from tokequiv.errors import TokequivError
from tokequiv.formats.files import cache_dir, replacing

MOST_BYTES = 512 << 20
"""An audit of gpt2 keeps under 20 MB."""
_MOST_FILES = 5000
"""An audit keeps about sixty, and looks at the times of all."""
_CHECKSUM = sha256().digest_size


def packed(value: object) -> bytes | None:
    """None for what MessagePack cannot hold, such as half a surrogate pair. Sets and keys are sorted."""
    try:
        return msgspec.msgpack.encode(value, order="deterministic")
    except (TypeError, ValueError, OverflowError):
        return None


@dataclass(frozen=True)
class Cache:
    folder: Path | None = None
    """Without one, nothing is read or written."""
    key: bytes = b""

    @classmethod
    def of_audits(cls) -> "Cache":
        return cls(cache_dir().absolute() / "audits-v1")

    def under(self, *parts: object) -> "Cache":
        """For what depends on these too."""
        data = self.folder and packed(parts)
        return Cache(self.folder, sha256(self.key + data).digest()) if data else NO_CACHE

    def read(self, kind: Any) -> Any:
        """The value, as that type, or None."""
        with suppress(OSError, msgspec.DecodeError):
            if self.folder:
                data = memoryview((path := self.folder / self.key.hex()).read_bytes())
                if data[:_CHECKSUM] == self._checksum(data[_CHECKSUM:]):
                    with suppress(OSError):
                        path.touch()  # it is among the last to go
                    return msgspec.msgpack.decode(data[_CHECKSUM:], type=kind)
        return None

    def write(self, value: object) -> None:
        if self.folder and (data := packed(value)):
            path = self.folder / self.key.hex()
            unwritable = suppress(TokequivError, OSError, RuntimeError)  # the last is a loop of links
            with unwritable, replacing(path) as scratch, scratch.open("wb") as file:
                file.writelines((self._checksum(data), data))

    def _checksum(self, data: bytes | memoryview) -> bytes:
        """Of the key too, so that no file passes under another's name."""
        checksum = sha256(self.key)
        checksum.update(data)
        return checksum.digest()

    def trim(self) -> None:
        """Removes the files that were used longest ago, and in time those that a killed run left."""
        if not self.folder:
            return
        files = []
        with suppress(OSError), os.scandir(self.folder) as entries:
            for entry in entries:
                with suppress(OSError):  # another run may be trimming too
                    files.append((entry.stat().st_mtime_ns, entry.stat().st_size, entry.path))
        total = 0
        for count, (_, size, path) in enumerate(sorted(files, reverse=True), 1):
            total += size
            if total > MOST_BYTES or count > _MOST_FILES:
                with suppress(OSError):
                    Path(path).unlink()


NO_CACHE = Cache()
