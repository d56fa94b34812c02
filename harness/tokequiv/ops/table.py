"""Every operation, by name."""

from collections.abc import Mapping
from typing import Any

from tokequiv.ops.chat import Chat
from tokequiv.ops.decode import Decode
from tokequiv.ops.encode import Encode
from tokequiv.ops.load import Load
from tokequiv.ops.operation import Op
from tokequiv.ops.pair import EncodePair
from tokequiv.ops.stop import Stop
from tokequiv.ops.stream import Stream

OPERATIONS: Mapping[str, type[Op]] = {
    each.name: each for each in (Encode, Decode, Stop, Chat, Stream, EncodePair, Load)
}


def operation_of(witness: Mapping[str, Any], options: Mapping[str, Any]) -> Op:
    """The operation that replays a witness: the one that reads most of its keys. Raises ValueError."""
    fitting = [each for each in OPERATIONS.values() if all(key in witness for key in each.witness_keys)]
    if not fitting:
        raise ValueError('a witness must be like {"text": "a"} or {"ids": [1]}')
    return max(fitting, key=lambda each: len(each.witness_keys)).with_options(options)
