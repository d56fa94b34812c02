"""What `tokequiv show` prints: each side's answer to one input, and whether they agree."""

import json
from collections.abc import Sequence
from typing import Any

from tokequiv.adapters.base import Failure
from tokequiv.adapters.runner import NoAnswer
from tokequiv.compare.pair import Pair
from tokequiv.compare.question import Outcome, Question, question_for
from tokequiv.compare.side import Side
from tokequiv.compare.tolerance import tolerated_by
from tokequiv.explain.serving import replay
from tokequiv.explain.serving.answers import Answers
from tokequiv.explain.write_up import pieces_of
from tokequiv.report.escape import named, plain, visible
from tokequiv.report.excerpt import value
from tokequiv.report.model import EXIT_STATUS

_LONGEST_WHOLE = 800


def _brief(shown: Any, other: Any = None) -> str:
    """Whole, so that it can be copied; else the part where it leaves `other`."""
    text = f'"{visible(shown)}"' if isinstance(shown, str) else visible(json.dumps(shown, ensure_ascii=False))
    return text if len(text) <= _LONGEST_WHOLE else value(shown, other)


def _serving_verdict(asked: Sequence[Answers], question: Question, item: Any) -> int:
    found = {each.side.id: replay.differences(asked[0], each, question, item) for each in asked[1:]}
    for name, sentences in found.items():
        for sentence in sentences or ():
            print(plain(f"{name} differs: {sentence}"))
    if any(found.values()):
        return EXIT_STATUS["differ"]
    if all(sentences is None for sentences in found.values()):
        return EXIT_STATUS["incomplete"]
    print("agree")
    return EXIT_STATUS["agree"]


def show_answers(reference: Side, pairs: list[Pair], question: Question, item: Any) -> int:
    print(f"{question.op} {_brief(item)}", *(f"{name}={on}" for name, on in question.settings))
    if isinstance(item, str) and (names := named(item)):
        print("  " + ", ".join(names))
    sides = [reference, *(pair.candidate for pair in pairs)]
    asked = list(map(Answers, sides))
    answers = [replay.answer_of(each, question, item) for each in asked]
    for side, answer in zip(sides, answers, strict=True):
        label = plain(f"{side.id} {side.runner.version}".strip())
        if isinstance(answer, NoAnswer):
            print(plain(f"{label}: not checked: {side.unsupported.get(question, answer.value)}"))
        elif isinstance(answer, Failure):
            print(plain(f"{label}: {answer.kind}: {answer.message}"))
        else:
            other = next((each for each in answers if each != answer), None)
            print(f"{label}: {_brief(answer, other)}")
            if question.op == "stream":
                whole = side.ask(question_for("decode", question.options), [item[0] + item[1]])[0]
                print(f"    prompt and ids decoded at once {_brief(whole)}" * isinstance(whole, str))
            ids = item if question.op == "decode" else answer
            if pieces := pieces_of(side.description or reference.description, ids)[0]:
                print(f"    pieces {_brief(list(pieces))}")
    if pairs and question.op in replay.JUDGES and (question.op in ("stop", "chat") or not pairs[0].recorded):
        return _serving_verdict(asked, question, item)
    outcomes = [
        (pair, Outcome(question, item, answers[0], actual))
        for pair, actual in zip(pairs, answers[1:], strict=True)
    ]
    differing = [(pair, outcome) for pair, outcome in outcomes if outcome.differs]
    for pair, outcome in differing:
        rules = tolerated_by(pair, outcome)
        print(
            f"{pair.candidate.id} differs"
            + (f" (an audit tolerates this: {', '.join(rules)})" if rules else "")
        )
    if differing:
        return EXIT_STATUS["differ"]
    if sum(not isinstance(answer, NoAnswer) for answer in answers) < min(2, len(sides)):
        return EXIT_STATUS["incomplete"]
    if pairs:
        print("agree")
    return EXIT_STATUS["agree"]
