"""Whose fault a difference is: the odd one out among the sources, and for a GGUF, the file or the runtime."""

from collections.abc import Sequence

from tokequiv.adapters.table import entry_of
from tokequiv.compare.outcome import Outcome
from tokequiv.compare.pair import Pair
from tokequiv.compare.side import Side
from tokequiv.excuse.cause import Cause
from tokequiv.excuse.known_causes import KnownCauses
from tokequiv.explain.gguf_fixes import gguf_can_express
from tokequiv.ops.encode import Encode

_OF_ONE_SIDE = ("stop", "stream", "load", "as_saved", "timed_encode", "timed_decode")
"""What these show is held against a side's own files, decoding or time, so other sources have no say."""

Votes = dict[Side, Side | None]
"""For each other source that was compared on the witness, the side whose answer it gives."""


def blame(
    pair: Pair, cause: Cause, witness: Outcome, others: Sequence[KnownCauses], *, files_proved: bool = False
) -> tuple[str | None, str | None]:
    """The id of the odd one out, and a sentence. `others` are the other candidates that still run."""
    reference, candidate = pair.reference, pair.candidate
    votes = (
        _votes(pair, witness, others) if not witness.failure and witness.op.name not in _OF_ONE_SIDE else {}
    )
    odd, sentences = None, []
    for lone, rest in ((candidate, reference), (reference, candidate)):
        if (allies := _allies(pair, votes, rest)) and not _allies(pair, votes, lone):
            odd = lone.id
            who = f"The reference, {lone.id}," if lone is reference else lone.id
            sentences.append(f"{who} is the odd one out: {', '.join([rest.id, *allies])} agree.")
    in_gguf = candidate.is_gguf and witness.kind != "slow" and not (witness.failure and witness.symptoms)
    if cause.patch and cause.patch.reference_at_fault:
        sentences.append("This is a known defect of the reference's library.")
    elif files_proved and _is_of_the_files(pair, witness):
        sentences.append(_file_is_right(pair, odd))
    elif in_gguf and odd != reference.id and (verdict := _file_or_runtime(pair, cause, votes)):
        sentences.append(verdict)
    return odd, " ".join(sentences) or None


def _is_of_the_files(pair: Pair, witness: Outcome) -> bool:
    """Whether a proof of the files is news for this difference."""
    two_files = pair.reference.source.path != pair.candidate.source.path
    return isinstance(witness.op, Encode) and two_files and not pair.runs_on_one_library


def _file_is_right(pair: Pair, odd: str | None) -> str:
    proved = "The file is right: it is proved to encode every text as the reference's does."
    if (
        pair.candidate.is_gguf
        and pair.reference.literal
        and not pair.candidate.literal
        and odd != pair.reference.id
    ):
        return f"{proved} The runtime is wrong."
    return f"{proved} The difference is in the code that runs the files."


def _allies(pair: Pair, votes: Votes, side: Side) -> list[str]:
    """A second engine on one library shares its defects, so it counts only where the files differ."""
    files_differ = pair.reference.literal and pair.candidate.literal
    voters = (each for each, vote in votes.items() if vote is side)
    return [each.id for each in voters if files_differ or _library(each) != _library(side)]


def _library(side: Side) -> str:
    entry = entry_of(side.source.engine)
    return "tokenizers" if entry.literal or entry.library == "transformers" else entry.library or side.id


def _votes(pair: Pair, witness: Outcome, others: Sequence[KnownCauses]) -> Votes:
    votes: Votes = {}
    for other in others:
        (outcome,) = other.judges.look(witness.op, [witness.input])
        if not (outcome.unanswered or outcome.failure):
            sides = ((pair.reference, witness.expected), (pair.candidate, witness.actual))
            alike = (side for side, answer in sides if _alike(other, outcome, answer))
            votes[other.pair.candidate] = next(alike, None)
    return votes


def _alike(other: KnownCauses, outcome: Outcome, answer: object) -> bool:
    plain = outcome.symptoms is None and other.is_right(outcome._replace(expected=answer))
    return plain or outcome.actual == answer


def _file_or_runtime(pair: Pair, cause: Cause, votes: Votes) -> str | None:
    candidate = pair.candidate
    literal = [side for side in votes if side.source.path == candidate.source.path and side.literal]
    if literal and votes[literal[0]] is pair.reference:
        return "The runtime is wrong: read as it stands, the file gives the reference's answer."
    in_the_file = candidate.literal or (cause.patch and cause.patch.from_file)
    if not in_the_file and not (literal and votes[literal[0]] is candidate):
        return None
    if gguf_can_express(pair, cause):
        return "The file is wrong: it does not say what the reference does."
    if candidate.description and any(said in cause.sentence for _, said in candidate.description.ignored):
        return "The runtime is wrong: it ignores a key that the file stores for this stage."
    return f"GGUF cannot express this stage: none of its keys gives the reference's {cause.stage}."
