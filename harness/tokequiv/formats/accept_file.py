"""The TOML file of accepted differences: read strictly, and updated without losing a comment or a reason."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from hashlib import sha256
from itertools import chain
from pathlib import Path
from typing import Any

import regex

from tokequiv.errors import TokequivError
from tokequiv.formats.files import cache_dir, write_text
from tokequiv.formats.limits import MAX_TOKENS
from tokequiv.formats.toml_files import Table, checked_version, parse_toml, read_toml_text

VERSION = 1
_HEADER = f"""\
# Differences that tokequiv still runs and shows, but does not fail on.
# `--update-accepted` adds entries. Comments and reasons are yours, and it keeps them.
version = {VERSION}
"""
_WITNESS_KEYS = ("text", "ids", "prompt", "pair", "conversation", "role", "spelling")
_RANGE = re.compile(r"(U\+[0-9A-Fa-f]{1,6}|\d{1,9})(?:\.\.(U\+[0-9A-Fa-f]{1,6}|\d{1,9}))?")
_TRIGGER_LISTS = ("code_points", "strings", "patterns", "ids", "id_runs", "inputs", "features")
_PER_LINE = 6
_MOST_MEMBERS = 1 << 21
"""Of one trigger's ranges together: every code point, or every id of several large vocabularies."""
_LONGEST_RUN = 1 << 20


@dataclass(frozen=True)
class Entry:
    id: str
    candidate: str
    key: str
    """The cause's name inside tokequiv."""
    witness: Mapping[str, Any]
    cause: str = ""
    reason: str = ""
    stage: str = "unknown"
    kind: str = "mismatch"
    options: Mapping[str, bool] = field(default_factory=dict)
    actual: str | None = None
    """A digest of the candidate's answer to the witness. With another answer it is another difference."""
    trigger: Mapping[str, Any] = field(default_factory=dict)
    """`experiment` (a name), or the lists of _TRIGGER_LISTS with `needs` (options by operation)."""


def numbers_in(spans: Sequence[str]) -> Iterator[int]:
    """The members of ranges such as "17..20" and "U+0085". Raises ValueError."""
    return chain.from_iterable(_ranges(spans))


def _ranges(spans: Sequence[str]) -> Iterator[range]:
    for span in spans:
        match = _RANGE.fullmatch(span)
        if not match:
            raise ValueError(f'{span!r} is not a range such as "17..20" or "U+0085"')
        ends = [
            int(end[2:], 16) if end.startswith("U+") else int(end) for end in (match[1], match[2] or match[1])
        ]
        if not ends[0] <= ends[1] < (0x110000 if "U" in span else MAX_TOKENS):
            raise ValueError(f"the range {span!r} is backwards or too large")
        yield range(ends[0], ends[1] + 1)


def read_entries(path: Path) -> list[Entry]:
    return parse_entries(read_toml_text(path), path)


def parse_entries(text: str, origin: object) -> list[Entry]:
    top = Table(parse_toml(text, origin), origin)
    checked_version(top, VERSION)
    top.only("version", "difference")
    return [_entry(table) for table in top.tables("difference")]


def _entry(table: Table) -> Entry:
    table.only(*Entry.__dataclass_fields__)
    witness, options, trigger = (table.table(name) for name in ("witness", "options", "trigger"))
    _check_witness(witness)
    _check_trigger(trigger)
    options.only("add_special", "parse_special", "skip_special")
    kind = table.get("kind", str, "mismatch")
    if kind not in ("mismatch", "error", "crash", "hang"):
        raise table.error('"kind" is none of mismatch, error, crash and hang')
    return Entry(
        **{name: table.get(name, str) for name in ("id", "candidate", "key")},
        **{name: table.get(name, str, "") for name in ("cause", "reason")},
        stage=table.get("stage", str, "unknown"),
        kind=kind,
        actual=table.get("actual", str, None),
        witness=witness.values,
        options={name: options.get(name, bool) for name in options.values},
        trigger=trigger.values,
    )


def _check_witness(witness: Table) -> None:
    witness.only(*_WITNESS_KEYS)
    if witness.values.keys() <= {"prompt", "spelling"} or ("prompt" in witness.values) > (
        "ids" in witness.values
    ):
        raise witness.error('it needs "text" or "ids"')
    for name in ("text", "role", "spelling", "conversation"):
        witness.get(name, str, "")
    if "conversation" in witness.values and not _is_conversation(witness.values["conversation"]):
        raise witness.error('"conversation" must be JSON with a list of "messages"')
    if len(witness.list("pair", str)) != 2 and "pair" in witness.values:
        raise witness.error('"pair" must hold two texts')
    if not all(0 <= index < MAX_TOKENS for name in ("ids", "prompt") for index in witness.list(name, int)):
        raise witness.error("an id is out of range")


def _is_conversation(text: str) -> bool:
    try:
        messages = json.loads(text)["messages"]
    except (ValueError, RecursionError, KeyError, TypeError):
        return False
    return isinstance(messages, list) and all(isinstance(each, dict) for each in messages)


def _check_trigger(trigger: Table) -> None:
    trigger.only("experiment", "needs", *_TRIGGER_LISTS)
    trigger.get("experiment", str, "")
    lists = {name: trigger.list(name, list if name == "id_runs" else str) for name in _TRIGGER_LISTS}
    needs = trigger.table("needs")
    for op in needs.values:
        needs.list(op, str)
    if "" in lists["strings"] or not all(
        run and all(type(i) is int for i in run) for run in lists["id_runs"]
    ):
        raise trigger.error("a string or a run of ids is empty, or a run holds more than ids")
    try:
        if sum(map(len, _ranges(lists["code_points"] + lists["ids"]))) > _MOST_MEMBERS:
            raise ValueError(f"its ranges hold more than {_MOST_MEMBERS:,} members")
        if not all(span.startswith("U+") for span in lists["code_points"]):
            raise ValueError('code points are spelled as "U+0085"')
        for pattern in lists["patterns"]:
            _check_pattern(pattern)
    except (ValueError, regex.error) as error:
        raise trigger.error(str(error)) from None


def _check_pattern(pattern: str) -> None:
    """Only the plain shapes that tokequiv writes: a trigger must not take for ever to compile or to match."""
    member = r"(?:\[(?:\\.|[^\\\]])+\]|\\.|[^\\\[\](){}*+?|])"
    run = rf"\(\?<!{member}\)\(\?P<keep>{member}\{{\d\}}\){member}\{{([0-9]{{1,7}}),\}}"
    if not (match := re.fullmatch(f"{member}+|{run}", pattern, re.DOTALL)):
        raise ValueError(f"the pattern {pattern!r} is not a plain row of characters and classes")
    if int(match[1] or 0) > _LONGEST_RUN:  # `regex` spends memory on each repeat
        raise ValueError(f"the pattern {pattern!r} asks for a run of more than {_LONGEST_RUN:,}")
    regex.compile(re.sub(r"\{\d+,\}$", "+", pattern))


def _escaped(char: str) -> str:
    if char in '"\\':
        return "\\" + char
    if " " <= char <= "~":
        return char
    return {"\n": r"\n", "\t": r"\t", "\r": r"\r"}.get(char) or (
        f"\\u{ord(char):04X}" if char <= "\uffff" else f"\\U{ord(char):08X}"
    )


def _spelled(value: Any) -> str:
    """TOML in ASCII, so that a reviewer sees invisible characters and no editor normalizes them."""
    if isinstance(value, str):
        return '"' + "".join(map(_escaped, value)) + '"'
    if isinstance(value, Mapping):
        return "{ " + ", ".join(f"{key} = {_spelled(each)}" for key, each in value.items()) + " }"
    if isinstance(value, Sequence):
        items = [_spelled(each) for each in value]
        if len(items) <= _PER_LINE or isinstance(value[0], int):
            return f"[{', '.join(items)}]"
        rows = (", ".join(items[at : at + _PER_LINE]) for at in range(0, len(items), _PER_LINE))
        return "[\n" + "".join(f"    {row},\n" for row in rows) + "]"
    return str(value).lower()


def _entry_text(entry: Entry) -> str:
    order = ("id", "candidate", "cause", "reason", "stage", "kind", "key", "witness", "options", "actual")
    lines = [
        f"{name} = {_spelled(value)}" for name in order if (value := getattr(entry, name)) or name == "reason"
    ]
    lines += [f"trigger.{name} = {_spelled(value)}" for name, value in entry.trigger.items() if value]
    return "\n[[difference]]\n" + "".join(line + "\n" for line in lines)


def update_entries(path: Path, entries: Sequence[Entry]) -> None:
    """Adds the entries. One whose id is in the file already gets the new witness and trigger, and no more."""
    from filelock import FileLock

    lock = cache_dir() / "locks" / sha256(bytes(path.resolve())).hexdigest()[:32]
    with ExitStack() as held:
        with suppress(OSError):  # a survey's models may share a file, but a lone audit needs no cache
            held.enter_context(FileLock(lock))
        _update(path, entries)


def _update(path: Path, entries: Sequence[Entry]) -> None:
    import tomlkit

    original = read_toml_text(path) if path.exists() else ""
    parse_entries(original, path)
    start = original if parse_toml(original, path) else f"{original.rstrip()}\n{_HEADER}".lstrip()
    document = tomlkit.parse(start.replace("\r\n", "\n"))
    tables = {table["id"]: table for table in document.get("difference", ())}
    for entry in entries:
        if (table := tables.get(entry.id)) is not None:
            _refresh(table, entry)
    added = "".join(_entry_text(entry) for entry in entries if entry.id not in tables)
    text = tomlkit.dumps(document).rstrip("\n") + "\n" + added
    try:
        parse_entries(text, path)
    except TokequivError as error:
        raise TokequivError(f"{path}: left as it was, since entries cannot be added to it. {error}") from None
    write_text(path, text.replace("\n", "\r\n") if "\r\n" in original else text)


def _refresh(table: Any, entry: Entry) -> None:
    import tomlkit
    from tomlkit.items import InlineTable

    def put(place: Any, name: str, value: Any) -> None:
        if not value or place.get(name) == value:
            return
        old = place.get(name)
        if isinstance(old, list) and "#" in tomlkit.item(old).as_string():  # it may hold the user's comments
            old.extend(tomlkit.value(_spelled(each)) for each in value if each not in old)
        elif isinstance(old, dict) and not isinstance(old, InlineTable):  # spread over lines, with comments
            for key in old.keys() - value.keys():
                del old[key]
            for key, each in value.items():
                if old.get(key) != each:
                    old[key] = tomlkit.value(_spelled(each))
        else:
            place[name] = tomlkit.value(_spelled(value))

    for name in ("witness", "options", "actual"):
        put(table, name, getattr(entry, name))
    for name, value in entry.trigger.items():
        put(table.setdefault("trigger", tomlkit.inline_table()), name, value)
    if "experiment" not in entry.trigger and "experiment" in table.get("trigger", ()):
        del table["trigger"]["experiment"]  # it would be tried in place of the lists
