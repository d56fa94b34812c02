"""`tokequiv show`: one input on several tokenizers, side by side. It replays a finding."""

import argparse
import json
from collections.abc import Sequence
from typing import Any

from tokequiv.adapters.base import Failure
from tokequiv.adapters.runner import NoAnswer
from tokequiv.adapters.sources import resolve_all
from tokequiv.audit.options import ENGINE_OPTIONS, declare, options_from
from tokequiv.audit.progress import showing_progress
from tokequiv.audit.sides import start_sides
from tokequiv.cli.show_spelling import show_spelling
from tokequiv.compare.pair import Pair, pair_up
from tokequiv.compare.question import Outcome, Question, input_of, question_for
from tokequiv.compare.side import Side
from tokequiv.compare.tolerance import tolerated_by
from tokequiv.errors import EngineMissingError, TokequivError
from tokequiv.explain.serving import replay
from tokequiv.explain.serving.answers import Answers
from tokequiv.explain.write_up import pieces_of
from tokequiv.formats.files import parse_json
from tokequiv.formats.limits import MAX_TOKENS
from tokequiv.report.escape import named, plain, visible
from tokequiv.report.model import EXIT_STATUS

_SHOWN = 200
_MOST_REPEATS = 100_000_000


def _ids(text: str) -> list[int]:
    parts = text.strip("[] ").replace(",", " ").split()
    if not all(part.isascii() and part.isdigit() and int(part) < MAX_TOKENS for part in parts):
        raise argparse.ArgumentTypeError(f"{text!r} is not a list of ids such as 1,2,3")
    return [int(part) for part in parts]


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("sources", nargs="+", metavar="SOURCE", help="[engine:]location")
    given = parser.add_mutually_exclusive_group(required=True)
    given.add_argument("--text", metavar="T", help="a text to encode, taken as it stands")
    given.add_argument("--ids", type=_ids, metavar="1,2,3", help="ids to decode")
    given.add_argument("--json", metavar="WITNESS", help='a finding\'s witness, such as {"text":"\\u0085"}')
    parser.add_argument("--repeat", type=int, default=1, metavar="N", help="repeat the text or ids")
    parser.add_argument("--add-special", action="store_true", help="add BOS and the like")
    parser.add_argument(
        "--no-parse-special", dest="parse_special", action="store_false", help="treat special tokens as text"
    )
    parser.add_argument("--skip-special", action="store_true", help="leave special tokens out when decoding")
    declare(parser.add_argument, ("engines", *ENGINE_OPTIONS))


def _witness(arguments: argparse.Namespace) -> Any:
    if arguments.json is None:
        return {"ids": arguments.ids} if arguments.text is None else {"text": arguments.text}
    return parse_json(arguments.json, "--json")


def run(arguments: argparse.Namespace) -> int:
    witness = _witness(arguments)
    try:
        op, item = input_of(witness)
        json.dumps(item, ensure_ascii=False).encode()
    except (KeyError, TypeError, UnicodeEncodeError):
        raise TokequivError(
            'The input is not valid text or a witness such as {"text": "a"} or {"ids": [1]}.'
        ) from None
    try:
        item = replay.checked(op, item)
    except ValueError as error:
        raise TokequivError(f"--json: {error}.") from None
    if not 0 < arguments.repeat <= _MOST_REPEATS:
        raise TokequivError(f"--repeat takes a number from 1 to {_MOST_REPEATS:,}.")
    item = item * arguments.repeat if op in ("encode", "decode") else item
    options = options_from(arguments, arguments.sources)
    with showing_progress():
        resolved = resolve_all(options.sources, engines=options.engines, offline=options.offline)
        if resolved.errors:
            raise TokequivError(resolved.errors[0][2])
        sides = start_sides(resolved.sources, options)

        def show(running: Sequence[Side]) -> int:
            loaded = [side for side in running if _loads(side)]
            return _show(loaded[0], pair_up(loaded[0], loaded[1:]), question_for(op, vars(arguments)), item)

        try:
            return show_spelling(sides, witness["spelling"], show) if "spelling" in witness else show(sides)
        finally:
            for side in sides:
                side.runner.close(gently=True)


def _loads(side: Side) -> bool:
    try:
        side.load()
    except EngineMissingError as error:
        if side.source.named:
            raise
        print(plain(f"{side.id}: not checked: {error}"))
        return False
    return True


def _brief(value: Any) -> str:
    text = f'"{visible(value)}"' if isinstance(value, str) else visible(json.dumps(value, ensure_ascii=False))
    return text if len(text) <= 4 * _SHOWN else f"{text[:_SHOWN]} ... {text[-_SHOWN:]} ({len(value):,} long)"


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


def _show(reference: Side, pairs: list[Pair], question: Question, item: Any) -> int:
    print(f"{question.op} {_brief(item)}", *(f"{name}={value}" for name, value in question.settings))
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
            print(f"{label}: {_brief(answer)}")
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
    print("agree" if pairs else "", end="\n" if pairs else "")
    return EXIT_STATUS["agree"]
