"""What a reference answered in one check of an earlier audit. A candidate's answers are never kept."""

from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from hashlib import sha256
from typing import Any

import msgspec

from tokequiv.formats.cache import Cache, packed
from tokequiv.ops.decode import Decode
from tokequiv.ops.encode import Encode
from tokequiv.ops.operation import Op

_MOST_BYTES = 16 << 20
"""Of one check, which are held in memory. The long inputs have about 7 MB; a long corpus is kept in part."""
_Replies = dict[str, tuple[bytes, float]]
"""By request, the packed answers and the seconds that they took."""


class KeptAnswers:
    """Used on the reference's thread alone."""

    def __init__(self, cache: Cache) -> None:
        self._cache = cache
        self._used: _Replies = {}
        self._bytes = 0
        self._asked: Counter[str] = Counter()

    @cached_property
    def _earlier(self) -> _Replies:
        return self._cache.read(_Replies) or {}

    def name_of(self, op: Op, inputs: Sequence[Any]) -> str | None:
        """A request that is repeated has another name each time, since its answer may change."""
        if not (self._cache.folder and type(op) in (Encode, Decode)) or self._bytes > _MOST_BYTES:
            return None
        if not (request := packed([op.name, op.options, inputs])):
            return None
        self._asked[digest := sha256(request).hexdigest()] += 1
        return f"{digest} {self._asked[digest]}"

    def recall(self, name: str) -> tuple[list[Any], float] | None:
        if not (reply := self._earlier.get(name)):
            return None
        self._use(name, *reply)
        return msgspec.msgpack.decode(reply[0]), reply[1]

    def keep(self, name: str, answers: list[Any], seconds: float) -> None:
        """A failure may be the machine's doing, so it is never kept."""
        if set(map(type, answers)) <= {list, str} and (data := packed(answers)):
            self._use(name, data, seconds)

    def _use(self, name: str, data: bytes, seconds: float) -> None:
        self._used[name] = data, seconds
        self._bytes += len(data)

    def save(self) -> None:
        if self._used and not self._used.keys() <= self._earlier.keys():
            self._cache.write(self._used)
