"""`python program.py FILE [NAME]`: serve a tokenizer.json over the `cmd` protocol, with that fault."""

import json
import os
import sys
from pathlib import Path

if not __package__:
    sys.path[0] = str(Path(__file__).resolve().parents[2])

from bench.mutation.port import Crash, Hang, Port
from bench.mutation.programs import QUIRKS
from bench.mutation.server import Server
from bench.mutation.servers import ENTRIES

SEGFAULT_STATUS = 139


class Quirky(Server):
    def __init__(self, path: Path, name: str) -> None:
        self.port = Port(path.read_text(encoding="utf-8"), QUIRKS.get(name))

    def encode(self, text: str, *, add_special: bool, parse_special: bool) -> list[int]:
        return self.port.encode(text, add_special=add_special, parse_special=parse_special)

    def decode(self, ids: list[int], *, skip_special: bool) -> str:
        return self.port.decode(ids, skip_special=skip_special)


def main(arguments: list[str]) -> None:
    if len(arguments) not in (1, 2) or not {*QUIRKS, *ENTRIES} >= set(arguments[1:]):
        sys.exit(f"usage: program.py FILE [NAME], where NAME is one of {', '.join([*QUIRKS, *ENTRIES])}")
    os.environ["TOKENIZERS_PARALLELISM"] = "false"
    path, name = Path(arguments[0]), "".join(arguments[1:])
    server = ENTRIES[name].server(path) if name in ENTRIES else Quirky(path, name)
    try:
        for line in sys.stdin.buffer:
            print(json.dumps(server.reply(json.loads(line)), separators=(",", ":")), flush=True)
    except Crash:
        os._exit(SEGFAULT_STATUS)
    except Hang:
        sys.stdin.buffer.read()  # costs no CPU, and ends when the caller goes away


if __name__ == "__main__":
    main(sys.argv[1:])
