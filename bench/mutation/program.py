"""`python program.py FILE [QUIRK]`: serve a tokenizer.json over the `cmd` protocol."""

import json
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

if not __package__:
    sys.path[0] = str(Path(__file__).resolve().parents[2])

from bench.mutation.port import Crash, Hang, Port
from bench.mutation.quirks import QUIRKS

SEGFAULT_STATUS = 139


def _result(operation: Callable[..., object], value: object, options: dict[str, bool]) -> object:
    try:
        return operation(value, **options)
    except Crash:
        os._exit(SEGFAULT_STATUS)
    except Hang:
        sys.stdin.buffer.read()  # costs no CPU, and ends when the caller goes away
        sys.exit()
    except Exception as error:
        return {"error": f"{type(error).__name__}: {error}"}


def _reply(port: Port, request: dict[str, Any]) -> dict[str, object]:
    if request["op"] == "hello":
        return {"protocol": 1, "name": "mutant", "version": "1"}
    if request["op"] == "encode":
        options = {name: request[name] for name in ("add_special", "parse_special")}
        return {"results": [_result(port.encode, text, options) for text in request["texts"]]}
    if request["op"] == "decode":
        options = {"skip_special": request["skip_special"]}
        return {"results": [_result(port.decode, ids, options) for ids in request["ids"]]}
    return {"unsupported": "this program only encodes and decodes"}


def main(arguments: list[str]) -> None:
    if len(arguments) not in (1, 2) or not QUIRKS.keys() >= set(arguments[1:]):
        sys.exit(f"usage: program.py FILE [QUIRK], where QUIRK is one of {', '.join(QUIRKS)}")
    os.environ["TOKENIZERS_PARALLELISM"] = "false"
    quirk = QUIRKS[arguments[1]] if arguments[1:] else None
    port = Port(Path(arguments[0]).read_text(encoding="utf-8"), quirk)
    for line in sys.stdin.buffer:
        print(json.dumps(_reply(port, json.loads(line)), separators=(",", ":")), flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
