"""What `tokequiv show` prints: each side's answer to one input, and whether they agree."""

import json
from typing import Any

from tokequiv.audit.write_up import pieces_of
from tokequiv.compare.judges.answers import Answers
from tokequiv.compare.judges.stop import stated
from tokequiv.compare.judges.table import JUDGES, Judges
from tokequiv.compare.outcome import Outcome
from tokequiv.compare.pair import Pair
from tokequiv.compare.side import Side
from tokequiv.excuse.rules import TOLERATED, Rules
from tokequiv.ops.answers import Failure, NoAnswer
from tokequiv.ops.as_saved import AsSaved
from tokequiv.ops.decode import Decode
from tokequiv.ops.encode_bytes import EncodeBytes
from tokequiv.ops.operation import Op
from tokequiv.ops.stop import Stop
from tokequiv.ops.stream import Stream
from tokequiv.ops.timed import Timed
from tokequiv.report.escape import named, plain, visible
from tokequiv.report.excerpt import times, value
from tokequiv.report.model import EXIT_STATUS

_LONGEST_WHOLE = 800


def brief(shown: Any, other: Any = None) -> str:
    """Whole, so that it can be copied; else the part where it leaves `other`."""
    text = f'"{visible(shown)}"' if isinstance(shown, str) else visible(json.dumps(shown, ensure_ascii=False))
    return text if len(text) <= _LONGEST_WHOLE else value(shown, other)


def show_answers(reference: Side, pairs: list[Pair], op: Op, item: Any, *, changed: bool) -> int:
    """`changed` says that a history has shown a difference already."""
    print(
        f"{op.name} {brief(item.hex() if isinstance(item, bytes) else item)}",
        *(f"{name}={on}" for name, on in op.options.items()),
    )
    if isinstance(item, str) and (names := named(item)):
        print("  " + ", ".join(names))
    shared = Answers(reference)
    judges = [Judges(pair, shared, Rules(pair).accounting_for) for pair in pairs]
    asked = [shared, *(each.candidate for each in judges)]
    if isinstance(op, Timed | AsSaved) and pairs:  # only the judge knows what to ask
        outcomes = [each.look(op, [item])[0] for each in judges]
        answers = [outcomes[0].expected, *(each.actual for each in outcomes)]
    else:
        answers = [stated(each, item) if isinstance(op, Stop) else each.ask(op, [item])[0] for each in asked]
        outcomes = [
            _outcome(j, op, item, answers[0], each) for j, each in zip(judges, answers[1:], strict=True)
        ]
    for each, answer in zip(asked, answers, strict=True):
        other = next((one for one in answers if one != answer), None)
        print_answer(each.side, reference, op, item, answer, other)
    for pair, outcome in zip(pairs, outcomes, strict=True):
        for line in _differences(pair, outcome):
            print(plain(f"{pair.candidate.id} differs{line}"))
    if changed or any(_differences(pair, outcome) for pair, outcome in zip(pairs, outcomes, strict=True)):
        return EXIT_STATUS["differ"]
    if sum(not isinstance(answer, NoAnswer) for answer in answers) < min(2, len(asked)):
        return EXIT_STATUS["incomplete"]
    if pairs:
        print("agree")
    return EXIT_STATUS["agree"]


def _outcome(judges: Judges, op: Op, item: Any, expected: Any, actual: Any) -> Outcome:
    return judges.look(op, [item])[0] if op.name in JUDGES else Outcome(op, item, expected, actual)


def print_answer(side: Side, reference: Side, op: Op, item: Any, answer: Any, other: Any) -> None:
    label = plain(f"{side.id} {side.runner.version}".strip())
    if isinstance(answer, NoAnswer):
        print(plain(f"{label}: not checked: {answer.why.removeprefix(f'{side.id}: ') or 'it states none'}"))
    elif isinstance(answer, Failure):
        print(plain(f"{label}: {answer.kind}: {answer.message}"))
    elif isinstance(op, Timed):
        print(f"{label}: {times(answer)}")
    else:
        print(f"{label}: {brief(answer, other)}")
        if isinstance(op, Stream):
            (whole,) = side.ask(Decode.with_options(op.options), [op.tokens_in(item)])
            print(f"    prompt and ids decoded at once {brief(whole)}" * isinstance(whole, str))
        elif pieces := pieces_of(side.description or reference.description, op.ids_to_show(item, answer))[0]:
            print(f"    pieces {brief(list(pieces))}")


def _differences(pair: Pair, outcome: Outcome) -> list[str]:
    """The end of a line for each way in which the candidate differs."""
    if outcome.symptoms:
        sentences = (
            TOLERATED[s.rule].sentence if s.rule else s.sentence + s.ending() for s in outcome.symptoms
        )
        return [f": {sentence}" for sentence in dict.fromkeys(sentences)]
    if outcome.differs:
        rules = Rules(pair).accounting_for(outcome)
        return [f" (an audit tolerates this: {', '.join(rules)})" if rules else ""]
    if (
        outcome.symptoms == ()
        and outcome.expected != outcome.actual
        and not isinstance(outcome.op, Stream | Stop | Timed | EncodeBytes)
    ):
        return [": The answers differ in a way that an audit tolerates, or finds in another check."]
    return []
