"""`python -m bench.chat_branches`: plants a change in each printing branch of llama.cpp's chat templates.

The branches are found in the template's source, by Jinja's lexer, apart from the audit's own rewriting. The
change is one more character at the start of the branch. It counts as found if it alters the text of a
conversation that the default profile sends, and a sample of the changes is put through whole audits as well.
"""

import argparse
import importlib
import json
import random
import sys
import tempfile
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple

from jinja2 import Environment

from tokequiv.adapters.chat_template import ChatRenderer
from tokequiv.inputs import serving
from tokequiv.inputs.chat_search import covering
from tokequiv.inputs.plan import Plan

TARGET = 0.9
_OPENING, _PARTING = ("if", "for"), ("elif", "else")
_NO_CHAT = "-tts"
"""These turn a text into phonemes, with functions that only llama.cpp's speech program has."""
_TOKENS = {"bos_token": "<s>", "eos_token": "</s>", "unk_token": "<unk>"}


def _tests(module: str) -> Any:
    sys.path.append(str(Path(__file__).parents[1] / "tests"))
    return importlib.import_module(module)


def printing_branches(source: str) -> Iterator[int]:
    """For each branch that prints something itself, where in the source its first printed thing starts."""
    tokens = [(kind, text) for _, kind, text in Environment().lex(source) if kind != "whitespace"]
    waiting: list[bool] = []  # for each open branch, whether it has yet to print
    at = 0
    for number, (kind, text) in enumerate(tokens):
        start = source.index(text.strip(), at)
        at = start + len(text.strip())
        following = tokens[number + 1][1] if number + 1 < len(tokens) else ""
        if kind == "block_begin" and following in _OPENING:
            waiting.append(True)
        elif kind == "block_begin" and following in _PARTING:
            waiting[-1] = True
        elif kind == "block_begin" and following.removeprefix("end") in _OPENING:
            waiting.pop()
        elif waiting and kind == "variable_begin" and following == "raise_exception":
            waiting[-1] = False
        elif waiting and waiting[-1] and (kind == "variable_begin" or (kind == "data" and text.strip())):
            waiting[-1] = False
            yield start


def planted(source: str, start: int, expression: str = "'@'") -> str:
    opening = "{{- " if source.startswith("{{-", start) else "{{ "
    return f"{source[:start]}{opening}{expression} }}}}{source[start:]}"


class Result(NamedTuple):
    name: str
    found: dict[int, bool]
    """By the place of each change."""
    conversations: int


def measure(path: Path) -> Result:
    source, plan = path.read_text("utf-8"), Plan(None, "default", 0)
    starts = list(printing_branches(source))
    switched = source
    for start in reversed(starts):
        switched = planted(switched, start, f"'@{start}@' * (planted_at in ({start}, 'all'))")
    coverage = covering({"default": source}, _TOKENS, path, plan.budget.chat_trials)
    conversations = [*serving.chats(plan), *(each for each, _ in coverage.conversations)]
    with closing(ChatRenderer({"default": switched}, _TOKENS, path)) as renderer:

        def texts(chats: Sequence[Any], at: object) -> list[str | None]:
            asked = [each | {"variables": each.get("variables", {}) | {"planted_at": at}} for each in chats]
            return [text if isinstance(text, str) else None for text in renderer.render(asked)]

        rows = list(zip(conversations, texts(conversations, None), texts(conversations, "all"), strict=True))

        def is_found(start: int) -> bool:
            """With all changes at once, some hide others, so that only tells what to try first."""
            likely = [row for row in rows if f"@{start}@" in (row[2] or "")][:1]
            return any(
                texts([r[0] for r in tried], start) != [r[1] for r in tried] for tried in (likely, rows)
            )

        return Result(path.stem, {start: is_found(start) for start in starts}, len(coverage.conversations))


def audit_finds(path: Path, start: int) -> bool:
    auditing, source = _tests("auditing"), path.read_text("utf-8")
    with tempfile.TemporaryDirectory() as scratch:
        files = [auditing.demo_copy(Path(scratch, name)) for name in ("reference", "candidate")]
        for file, template in zip(files, (source, planted(source, start)), strict=True):
            file.with_name("chat_template.jinja").write_text(template, "utf-8")
        report = auditing.audit(*(f"hf:{each}" for each in files), cases="test_chat", profile="default")
    return any(finding.op == "chat" for finding in auditing.new_findings(report))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="templates whose name holds this")
    parser.add_argument("--audits", type=int, default=20, help="the size of the sample")
    parser.add_argument("--jobs", type=int, default=2)
    arguments = parser.parse_args()
    folder = _tests("real").llama_cpp_source() / "models" / "templates"
    paths = sorted(each for each in folder.glob("*.jinja") if arguments.only in each.name)
    with ProcessPoolExecutor(arguments.jobs) as pool:
        results = list(pool.map(measure, paths))
        changes = [(p, *row) for p, each in zip(paths, results, strict=True) for row in each.found.items()]
        in_chats = [each for each in changes if not each[0].stem.endswith(_NO_CHAT)]
        sample = random.Random(0).sample(in_chats, min(arguments.audits, len(in_chats)))
        audited = list(pool.map(audit_finds, [each[0] for each in sample], [each[1] for each in sample]))
    for each in results:
        print(
            f"{sum(each.found.values()):4} of {len(each.found):4}, {each.conversations:4} chats: {each.name}"
        )
    everything = sum(each[2] for each in changes), len(changes)
    print("with the text-to-speech programs: {} of {}".format(*everything))
    paths = [each for each in paths if not each.stem.endswith(_NO_CHAT)]
    changes = [each for each in changes if each[0] in paths]
    found = sum(each[2] for each in changes)
    print(f"{found} of {len(changes)} branches of {len(paths)} templates: {found / len(changes):.1%}")
    unlike = [
        (path.stem, start) for (path, start, said), seen in zip(sample, audited, strict=True) if said != seen
    ]
    print(f"whole audits found {sum(audited)} of {len(sample)}; unlike the count above: {json.dumps(unlike)}")
    return int(found < TARGET * len(changes) or bool(unlike))


if __name__ == "__main__":
    sys.exit(main())
