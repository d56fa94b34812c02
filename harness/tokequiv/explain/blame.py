"""Whose fault a difference is: the odd one out among the sources, and for a GGUF, the file or the runtime."""

from collections.abc import Sequence
from typing import Any

from tokequiv.adapters.table import entry_of
from tokequiv.compare.pair import Pair
from tokequiv.compare.question import Outcome
from tokequiv.compare.side import Side
from tokequiv.compare.tolerance import tolerated_by
from tokequiv.explain.cause import Cause
from tokequiv.explain.gguf_fixes import gguf_can_express, is_gguf


def _alike(pair: Pair, witness: Outcome, one: Any, other: Any) -> bool:
    outcome = witness._replace(expected=one, actual=other)
    return not outcome.differs or bool(tolerated_by(pair, outcome))


def blame(pair: Pair, cause: Cause, others: Sequence[Side]) -> tuple[str | None, str | None]:
    """The id of the odd one out, and a sentence. `others` are the remaining sources that still run."""
    witness = cause.witnesses[0]
    reference, candidate = pair.reference, pair.candidate
    votes: dict[Side, Side | None] = {}
    if cause.kind == "mismatch" and witness.question.op not in ("stop", "stream") and not cause.op:
        for side in others:
            (answer,) = side.ask(witness.question, [witness.input])
            # An engine on the reference's library shares its defects, and is no second opinion on one.
            echoes = cause.patch and cause.patch.reference_at_fault and entry_of(side.source.engine).literal
            if isinstance(answer, list | str | dict) and not echoes:
                judge = Pair(reference, side)
                with_candidate = _alike(judge, witness, witness.actual, answer)
                with_reference = _alike(judge, witness, witness.expected, answer)
                votes[side] = reference if with_reference else candidate if with_candidate else None
    odd, sentences = None, []
    for lone, rest in ((candidate, reference), (reference, candidate)):
        allies = [side.id for side, vote in votes.items() if vote is rest]
        if allies and lone not in votes.values():
            odd = lone.id
            who = f"The reference, {lone.id}," if lone is reference else lone.id
            sentences.append(f"{who} is the odd one out: {', '.join([rest.id, *allies])} agree.")
    if cause.patch and cause.patch.reference_at_fault:
        sentences.append("This is a known defect of the reference's library.")
    elif is_gguf(candidate) and odd != reference.id and (verdict := _file_or_runtime(pair, cause, votes)):
        sentences.append(verdict)
    return odd, " ".join(sentences) or None


def _file_or_runtime(pair: Pair, cause: Cause, votes: dict[Side, Side | None]) -> str | None:
    candidate = pair.candidate
    literal = [
        side
        for side in votes
        if side.source.path == candidate.source.path and entry_of(side.source.engine).literal
    ]
    if literal and votes[literal[0]] is pair.reference:
        return "The runtime is wrong: read as it stands, the file gives the reference's answer."
    in_the_file = entry_of(candidate.source.engine).literal or (cause.patch and cause.patch.from_file)
    if not in_the_file and not (literal and votes[literal[0]] is candidate):
        return None
    if gguf_can_express(pair, cause):
        return "The file is wrong: it does not say what the reference does."
    return f"GGUF cannot express this stage: none of its keys gives the reference's {cause.stage}."
