"""Every operation, by name."""

from collections.abc import Mapping
from typing import Any

from tokequiv.ops.as_saved import AsSaved
from tokequiv.ops.chat import Chat
from tokequiv.ops.decode import Decode
from tokequiv.ops.encode import Encode
from tokequiv.ops.encode_bytes import EncodeBytes
from tokequiv.ops.load import Load
from tokequiv.ops.offsets import Offsets
from tokequiv.ops.operation import Op
from tokequiv.ops.pair import EncodePair
from tokequiv.ops.stop import Stop
from tokequiv.ops.stream import Stream
from tokequiv.ops.timed import TimedDecode, TimedEncode

_ALL: tuple[type[Op], ...] = (
    *(Encode, Decode, Stop, Chat, Stream, EncodePair, Load, Offsets),
    *(AsSaved, EncodeBytes, TimedEncode, TimedDecode),
)
OPERATIONS: Mapping[str, type[Op]] = {each.name: each for each in _ALL if not each.reported_as}
"""Those that users know by name."""
ASKED: Mapping[str, type[Op]] = {each.name: each for each in _ALL if each.request_key}
"""Those that are requests of the protocol."""


def operation_of(witness: Mapping[str, Any], options: Mapping[str, Any]) -> Op:
    """The operation that replays a witness: the one that reads most of its keys. Raises ValueError."""
    fitting = [
        each for each in _ALL if all(witness.get(key, False) is not False for key in each.witness_keys)
    ]
    if not fitting:
        raise ValueError('a witness must be like {"text": "a"} or {"ids": [1]}')
    return max(fitting, key=lambda each: len(each.witness_keys)).with_options(options)
