"""`tokequiv show`: one input on several tokenizers, side by side. It replays a finding."""

import argparse
import json
from collections.abc import Sequence
from contextlib import chdir
from typing import Any

from tokequiv.adapters.sources import resolve_all
from tokequiv.audit.options import ENGINE_OPTIONS, declare, options_from, user_path
from tokequiv.audit.progress import showing_progress
from tokequiv.audit.sides import start_sides
from tokequiv.cli.show_answers import show_answers
from tokequiv.cli.show_history import changes_in_history
from tokequiv.cli.show_spelling import show_spelling
from tokequiv.compare.pair import pair_up
from tokequiv.compare.side import Side
from tokequiv.errors import EngineMissingError, TokequivError
from tokequiv.formats.files import parse_json, read_json
from tokequiv.formats.limits import MAX_TOKENS
from tokequiv.formats.recipes import unpacked
from tokequiv.ops.decode import Decode
from tokequiv.ops.encode import Encode
from tokequiv.ops.history import HISTORY, read_history
from tokequiv.ops.load import Load
from tokequiv.ops.table import operation_of
from tokequiv.report.escape import plain

_MOST_REPEATS = 100_000_000


def _ids(text: str) -> list[int]:
    parts = text.strip("[] ").replace(",", " ").split()
    if not all(part.isascii() and part.isdigit() and int(part) < MAX_TOKENS for part in parts):
        raise argparse.ArgumentTypeError(f"{text!r} is not a list of ids such as 1,2,3")
    return [int(part) for part in parts]


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("sources", nargs="+", metavar="SOURCE", help="[engine[@VERSION]:]location")
    given = parser.add_mutually_exclusive_group(required=True)
    given.add_argument("--text", metavar="T", help="a text to encode, taken as it stands")
    given.add_argument("--ids", type=_ids, metavar="1,2,3", help="ids to decode")
    given.add_argument("--json", metavar="WITNESS", help='a finding\'s witness, such as {"text":"\\u0085"}')
    given.add_argument("--json-file", type=user_path, metavar="FILE", help="a file that holds a witness")
    parser.add_argument("--repeat", type=int, default=1, metavar="N", help="repeat the text or ids")
    parser.add_argument("--add-special", action="store_true", help="add BOS and the like")
    parser.add_argument(
        "--no-parse-special", dest="parse_special", action="store_false", help="treat special tokens as text"
    )
    parser.add_argument("--skip-special", action="store_true", help="leave special tokens out when decoding")
    parser.add_argument("--own-ids", action="store_true", help="do not map ids onto the reference's")
    parser.add_argument("--folder", type=user_path, metavar="DIR", help="start in this folder, if it exists")
    declare(parser.add_argument, ("engines", *ENGINE_OPTIONS))


def _witness(arguments: argparse.Namespace) -> Any:
    if arguments.json_file:
        return read_json(arguments.json_file)
    if arguments.text == []:  # what argparse in Python 3.11 makes of `--text=--`
        return {"text": "--"}
    if arguments.json is None:
        return {"ids": arguments.ids} if arguments.text is None else {"text": arguments.text}
    return parse_json(arguments.json, "--json")


def run(arguments: argparse.Namespace) -> int:
    witness = _witness(arguments)
    # A report from another machine names a folder of that machine, and its paths may be right from here too.
    with chdir(arguments.folder if arguments.folder and arguments.folder.is_dir() else "."):
        return _show(arguments, witness)


def _show(arguments: argparse.Namespace, witness: Any) -> int:
    try:
        op = operation_of(witness if isinstance(witness, dict) else {}, vars(arguments))
        json.dumps(witness, ensure_ascii=False).encode()
    except ValueError:
        raise TokequivError(
            'The input is not valid text or a witness such as {"text": "a"} or {"ids": [1]}.'
        ) from None
    try:
        witness = unpacked(witness)
        item = op.from_witness(witness)
        history = read_history(witness[HISTORY]) if HISTORY in witness else None
    except ValueError as error:
        raise TokequivError(f"--json: {error}.") from None
    spelling = None
    if isinstance(op, Load):
        op, (spelling, item) = Encode.with_options(op.options), item
    if not 0 < arguments.repeat <= _MOST_REPEATS:
        raise TokequivError(f"--repeat takes a number from 1 to {_MOST_REPEATS:,}.")
    item = item * arguments.repeat if isinstance(op, Encode | Decode) else item
    options = options_from(arguments, arguments.sources)
    with showing_progress():
        resolved = resolve_all(options.sources, engines=options.engines, offline=options.offline)
        if resolved.errors:
            raise TokequivError(resolved.errors[0][2])
        sides = start_sides(resolved.sources, options)

        def show(running: Sequence[Side]) -> int:
            loaded = [side for side in running if _loads(side)]
            pairs = pair_up(loaded[0], loaded[1:], own_ids=arguments.own_ids)
            changed = history and changes_in_history(loaded, history, op, item)
            return show_answers(loaded[0], pairs, op, item, changed=bool(changed))

        try:
            return show_spelling(sides, spelling, op, show) if spelling else show(sides)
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
