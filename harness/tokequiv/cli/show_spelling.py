"""`tokequiv show` for a witness with a "spelling": loaders get the reference's file spelled so."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack

from tokequiv.compare.respelled import file_to_respell, loaded, respelled
from tokequiv.compare.side import Side
from tokequiv.errors import TokequivError
from tokequiv.formats.respellings import ORIGINAL, SPELLINGS, read_document
from tokequiv.ops.answers import Failure
from tokequiv.ops.operation import Op
from tokequiv.report.escape import plain
from tokequiv.report.model import EXIT_STATUS
from tokequiv.report.redact import redacted_text


def show_spelling(sides: Sequence[Side], name: str, op: Op, show: Callable[[Sequence[Side]], int]) -> int:
    if not any(map(file_to_respell, sides)):
        raise TokequivError("A spelling needs a tokenizer.json first, then a cmd: line that holds {model}.")
    with ExitStack() as stack:
        running = []
        for side in sides:
            other: Side | Failure = side
            if path := file_to_respell(side):
                document = None if name == ORIGINAL else SPELLINGS[name].respell(read_document(path))
                other = loaded(side)
                if document and other is side:
                    side.ask(op, [op.plainest])  # as in the audit, which so learns what it supports
                other = stack.enter_context(respelled(side, document)) if document else other
            if isinstance(other, Failure):
                print(plain(redacted_text(f"{side.id} does not load the spelling {name}: {other.message}")))
            else:
                running.append(other)
        status = show(running)
    return status if len(running) == len(sides) else EXIT_STATUS["differ"]
