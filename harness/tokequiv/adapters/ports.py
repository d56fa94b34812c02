"""What `cmd` and `py` have in common: a port is sent what was added to protocol 1 only if it asks."""

from collections.abc import Sequence
from typing import Any

from tokequiv.adapters.base import Engine
from tokequiv.adapters.protocol import BYTES, LONE_SURROGATES, VARIABLES
from tokequiv.ops.answers import Unsupported
from tokequiv.ops.chat import Chat
from tokequiv.ops.encode_bytes import EncodeBytes
from tokequiv.ops.operation import Op

_NO_VARIABLES = Unsupported(
    f'conversations with template variables go only to a port that wants "{VARIABLES}"'
)


class Port(Engine):
    def send(self, op: Op, inputs: Sequence[Any]) -> list[Any]:
        """Asks the port itself."""
        raise NotImplementedError

    def answer(self, op: Op, inputs: Sequence[Any]) -> list[Any]:
        if not op.request_key:
            raise NotImplementedError(f"it has no means to answer `{op.name}`")
        if isinstance(op, EncodeBytes) and BYTES not in self.wants:
            if LONE_SURROGATES not in self.wants:
                raise NotImplementedError(f'its hello wants neither "{LONE_SURROGATES}" nor "{BYTES}"')
            return self.encode_bytes(inputs, **op.options)
        if (
            isinstance(op, Chat)
            and VARIABLES not in self.wants
            and any("variables" in each for each in inputs)
        ):
            plain = [each for each in inputs if "variables" not in each]
            answers = iter(self.send(op, plain) if plain else ())
            return [_NO_VARIABLES if "variables" in each else next(answers) for each in inputs]
        return self.send(op, inputs)
