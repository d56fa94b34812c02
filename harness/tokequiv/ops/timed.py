"""An encoding or a decoding, to the time that it takes at several lengths: a list of [length, seconds]."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

from tokequiv.ops.decode import Decode
from tokequiv.ops.encode import Encode
from tokequiv.ops.operation import Op, Operation


class Timed(Operation[Any, list[list[float]]]):
    timed: ClassVar[type[Op]]
    difference = "slow"
    has_probes = False

    @property
    def inner(self) -> Op:
        """The operation whose time is taken."""
        return self.timed.with_options(self.options)

    def from_witness(self, witness: Mapping[str, Any]) -> Any:
        return self.inner.from_witness(witness)

    def in_request(self, item: Any) -> Any:
        return self.inner.in_request(item)


@dataclass(frozen=True)
class TimedEncode(Timed):
    add_special: bool = False
    parse_special: bool = True

    timed = Encode
    name = "timed_encode"
    reported_as = "encode"
    witness_keys = ("text", "timed")


@dataclass(frozen=True)
class TimedDecode(Timed):
    skip_special: bool = False

    timed = Decode
    name = "timed_decode"
    reported_as = "decode"
    witness_keys = ("ids", "timed")


def timed(op: Op) -> Timed:
    return (TimedEncode if isinstance(op, Encode) else TimedDecode).with_options(op.options)
