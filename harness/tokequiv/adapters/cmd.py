"""`cmd`: any program that speaks the line protocol (docs/adding-an-engine.md)."""

import os
import shlex
from collections.abc import Sequence
from typing import Any

from tokequiv.adapters.base import EngineDiedError, EngineSettings, Source
from tokequiv.adapters.ports import Port
from tokequiv.adapters.program import Program
from tokequiv.adapters.protocol import PROTOCOL, read_hello, read_results, read_stop
from tokequiv.adapters.tokenizer_loading import advice_on_format
from tokequiv.errors import TokequivError
from tokequiv.formats.description import Serving
from tokequiv.ops.operation import Op

MODEL = "{model}"


class ProtocolEngine(Port):
    """An engine whose constructor calls `start`."""

    def start(self, arguments: Sequence[str], preamble: bytes = b"") -> None:
        spec = self.source.spec
        self._program = Program(arguments, spec)
        try:
            hello = self._program.ask({"op": "hello", "protocol": PROTOCOL}, read_hello, preamble=preamble)
        except (EngineDiedError, NotImplementedError, TokequivError) as error:
            self.close()
            if isinstance(error, TokequivError):
                raise
            raise TokequivError(f"{spec}: {self.failed_start(error)}") from None
        self.name, self.version, self.traits, self.wants = (
            hello.name,
            hello.version,
            hello.traits,
            hello.wants,
        )

    def failed_start(self, error: Exception) -> str:
        what = "ended before it answered" if isinstance(error, EngineDiedError) else "declined"
        return f"the program {what} `hello`. It must reply to each line until its input ends.\n{error}"

    def send(self, op: Op, inputs: Sequence[Any], **fields: Any) -> list[Any]:
        request = op.request(inputs) | fields
        return self._program.ask(request, lambda reply: read_results(reply, op, len(inputs)))

    def serving(self) -> Serving:
        return self._program.ask({"op": "stop"}, read_stop)

    def close(self) -> None:
        self._program.close()


class CmdEngine(ProtocolEngine):
    def __init__(self, source: Source, settings: EngineSettings) -> None:
        super().__init__(source, settings)
        arguments = _split(source)
        if self.loads_reference(source):
            model = settings.reference and settings.reference.path
            if not model:
                raise TokequivError(
                    f"{source.spec}: {MODEL} stands for the reference's file, and there is none. "
                    "Put a source with a file first, or write the path in its place."
                )
            arguments = [each.replace(MODEL, str(model)) for each in arguments]
        self.start(arguments)

    def failed_start(self, error: Exception) -> str:
        model = self.loads_reference(self.source) and self.settings.reference and self.settings.reference.path
        return super().failed_start(error) + (advice_on_format(model) if model else "")

    @classmethod
    def loads_reference(cls, source: Source) -> bool:
        return MODEL in source.location


def _split(source: Source) -> list[str]:
    lexer = shlex.shlex(source.location, posix=True)
    lexer.whitespace_split, lexer.commenters = True, ""
    if os.name == "nt":
        lexer.escape = ""  # a backslash parts folders there
    try:
        return list(lexer)
    except ValueError as error:
        raise TokequivError(f"{source.spec}: the line cannot be split ({error}). Check its quotes.") from None
