"""`tokequiv show` for a witness with a "history": each side's answer in it, and as a first request."""

from collections.abc import Sequence
from typing import Any

from tokequiv.cli.show_answers import brief, print_answer
from tokequiv.compare.side import Side
from tokequiv.errors import TokequivError
from tokequiv.ops.history import History, change_in
from tokequiv.ops.operation import Op
from tokequiv.report.escape import plain
from tokequiv.report.excerpt import counted

_REQUESTS_SHOWN = 6


def changes_in_history(sides: Sequence[Side], history: History, op: Op, item: Any) -> bool:
    """Whether a side answers the input in another way than alone. Each history has a process of its own."""
    if not any(request.holds(op, item) for request in history):
        raise TokequivError(
            "--json: no request of the history holds the input under these options. "
            "Copy the finding's whole replay command, with its flags."
        )
    print(f"history of {counted(len(history), 'request')}")
    for request in history[-_REQUESTS_SHOWN:]:
        print(f"    {brief(request.op.request(request.inputs))}")
    changed = False
    for side in sides:
        if change := change_in(history, op, item, side.play_afresh):
            changed = True
            print(
                plain(
                    f"{side.id} differs: in request {change.request + 1:,}, its answer is not the one below"
                )
            )
            print_answer(side, sides[0], op, item, change.answer, change.alone)
    print("as the first request of a process")
    return changed
