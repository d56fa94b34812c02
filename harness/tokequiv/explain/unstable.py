"""Tells a difference that depends on more than its input: on its batch, or on what was asked before."""

from collections.abc import Callable, Sequence
from typing import Any

from tokequiv.compare.judges.table import Judges
from tokequiv.compare.outcome import Outcome, Symptom
from tokequiv.compare.pair import Pair

UNSTABLE = "unstable"
"""The keys of all these causes start with it."""
_VERBS = {"error": "fails", "crash": "crashes", "hang": "hangs"}
_CHANGING = Symptom(
    UNSTABLE,
    "unknown",
    "The same input gets another answer when asked again, so this witness may not replay.",
)

AskAgain = Callable[[Sequence[Any]], list[Outcome]]


def instability(judges: Judges, witness: Outcome) -> tuple[Symptom, AskAgain | None] | None:
    """The symptom, and for a wrong answer the way to ask in which it does not show. None if it is stable."""
    pair, op, kind = judges.pair, witness.op, witness.kind
    if failure := witness.failure:
        who = "candidate" if failure is witness.actual else "reference"
        if failure.batch:
            when = f"on a batch of {failure.batch:,} inputs, and on none of them alone"
        elif witness.symptoms or _fails_again(pair, witness):
            return None
        else:
            when = "on an input that it answers when asked again"
        sentence = f"The {who} {_VERBS[kind]} {when}, so this witness may not replay."
        return Symptom(f"{UNSTABLE}:{who}:{kind}", "unknown", sentence), None
    if witness.symptoms:
        return (_CHANGING, None) if judges.candidate.changes_its_answer(op, witness.input) else None

    def singly(inputs: Sequence[Any]) -> list[Outcome]:
        return pair.ask(op, inputs, singly=True)

    def in_company(inputs: Sequence[Any]) -> list[Outcome]:
        return pair.ask(op, [*inputs, *inputs[:1]])[:-1]

    if singly([witness.input]) != [witness]:
        return _CHANGING, singly
    if in_company([witness.input]) != [witness]:
        sentence = "An input gets another answer in a request of its own than in a request with two inputs."
        return Symptom(f"{UNSTABLE}:alone", "unknown", sentence), in_company
    return None


def _fails_again(pair: Pair, witness: Outcome) -> bool:
    timeout = pair.candidate.runner.hasty_timeout if witness.kind == "hang" else None
    return pair.ask(witness.op, [witness.input], timeout=timeout)[0].kind == witness.kind
