"""Changes an accept file without losing a comment or a reason. The result is always of the latest version."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from hashlib import sha256
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

from tokequiv.errors import TokequivError
from tokequiv.formats.accept_file import VERSION, Entry, parse_entries
from tokequiv.formats.files import cache_dir, write_text
from tokequiv.formats.toml_files import parse_toml, read_toml_text

_HEADER = f"""\
# Differences that tokequiv still runs and shows, but does not fail on.
# `--update-accepted` adds entries. Comments and reasons are yours, and it keeps them.
version = {VERSION}
"""
_LINE, _KEY = 96, 24
"""A list is spread over lines of about this width, unless it fits behind a key of that one."""
_STRING_OR_COMMENT = re.compile(
    r'"""(?:\\.|[^\\])*?"{3,5}|' r"'''.*?'{3,5}|" r'"(?:\\.|[^"\\])*"|' r"'[^']*'|(#[^\n]*)", re.DOTALL
)
_ENTRY_START = re.compile(r"(?:^[ \t]*#.*\n)*^[ \t]*\[\[[ \t]*difference[ \t]*\]\].*", re.MULTILINE)
"""The comments right above an entry are its own."""


class Change(NamedTuple):
    """Without `old` it adds an entry, and without `new` it removes one."""

    old: Entry | None
    new: Entry | None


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
        if len(", ".join(items)) <= _LINE - _KEY or isinstance(value[0], int):
            return f"[{', '.join(items)}]"
        per_line = max(1, _LINE // (2 + max(map(len, items))))
        rows = (", ".join(items[at : at + per_line]) for at in range(0, len(items), per_line))
        return "[\n" + "".join(f"    {row},\n" for row in rows) + "]"
    return str(value).lower()


def _entry_text(entry: Entry) -> str:
    lines = ["", "[[difference]]"]
    for name, value in vars(entry).items():
        if name == "trigger":
            lines += [f"trigger.{key} = {_spelled(each)}" for key, each in value.items()]
        elif value or name == "reason":
            lines.append(f"{name} = {_spelled(value)}")
    return "".join(line + "\n" for line in lines)


def change_entries(path: Path, changes: Sequence[Change]) -> None:
    """Raises TokequivError. An `old` entry that another run has changed meanwhile counts as absent."""
    from filelock import FileLock

    lock = cache_dir() / "locks" / sha256(bytes(path.resolve())).hexdigest()[:32]
    with ExitStack() as held:
        with suppress(OSError):  # a survey's models may share a file, but a lone audit needs no cache
            held.enter_context(FileLock(lock))
        original = read_toml_text(path) if path.exists() else ""
        text = _changed(original.replace("\r\n", "\n"), changes, path)
        write_text(path, text.replace("\n", "\r\n") if "\r\n" in original else text)


def _changed(text: str, changes: Sequence[Change], path: Path) -> str:
    import tomlkit

    entries = parse_entries(text, path)
    top, *blocks = _cut(text if parse_toml(text, path) else f"{text.rstrip()}\n{_HEADER}".lstrip())
    document = tomlkit.parse(top)
    if "difference" in document or len(blocks) != len(entries):
        raise TokequivError(
            f"{path}: left as it was. To have it updated, write each entry as [[difference]]."
        )
    document["version"] = VERSION
    wanted: list[Entry | None] = list(entries)
    for old, new in changes:
        if old and old in wanted:
            wanted[wanted.index(old)] = new
        elif new and new not in wanted:
            wanted.append(new)
    both = zip(blocks, wanted, strict=False)
    kept = "".join(_rewritten(block, entry) if entry else _comments_after(block) for block, entry in both)
    added = "".join(map(_entry_text, filter(None, wanted[len(blocks) :])))
    text = (tomlkit.dumps(document) + kept).rstrip("\n") + "\n" + added
    try:
        parse_entries(text, path)
    except TokequivError as error:
        raise TokequivError(f"{path}: left as it was, since entries cannot be added to it. {error}") from None
    return text


def _masked(text: str) -> str:
    """Without its strings, in which a line may look like a comment or an entry."""
    return _STRING_OR_COMMENT.sub(lambda match: match[1] or "_" * len(match[0]), text)


def _comments_after(block: str) -> str:
    """Those below an entry's last value may be about something else, so they stay when it goes."""
    *_, last = re.finditer(r"^[ \t]*[^#\s].*", _masked(block), re.MULTILINE)
    return block[last.end() :].lstrip("\n")


def _cut(text: str) -> list[str]:
    """What comes before the first entry, and then each entry."""
    starts = [match.start() for match in _ENTRY_START.finditer(_masked(text))]
    return [text[start:end] for start, end in pairwise([0, *starts, len(text)])]


def _comments(text: str) -> Counter[str]:
    return Counter(filter(None, _STRING_OR_COMMENT.findall(text)))


def _rewritten(block: str, entry: Entry) -> str:
    """Only the values that differ are written. A comment on one that goes moves to the top of the entry."""
    import tomlkit

    body = block.rstrip("\n")
    document = tomlkit.parse(body + "\n")
    table = document["difference"][0]
    _put(table, vars(replace(entry, reason=entry.reason or table.get("reason", ""))), vars(Entry("", "")))
    text = tomlkit.dumps(document).rstrip("\n")
    lost = "".join(f"\n{comment}" for comment in (_comments(body) - _comments(text)).elements())
    return _ENTRY_START.sub(lambda match: match[0] + lost, text, count=1) + block[len(body) :]


def _put(table: Any, values: Mapping[str, Any], unsaid: Mapping[str, Any]) -> None:
    """`unsaid` has the values that need not be written."""
    import tomlkit
    from tomlkit.items import InlineTable

    for name in [name for name in table if name not in values]:
        del table[name]
    for name, value in values.items():
        old = table.get(name)
        if old == value or (old is None and name in unsaid and value == unsaid[name]):
            continue
        if value is None:
            del table[name]
        elif isinstance(old, dict) and not isinstance(old, InlineTable) and value:
            _put(old, value, {})
        elif isinstance(old, list) and _comments(tomlkit.item(old).as_string()) and _within(old, value):
            old.extend(tomlkit.value(_spelled(each)) for each in value if each not in old)
        else:
            table[name] = tomlkit.value(_spelled(value))


def _within(part: Sequence[Any], whole: Sequence[Any]) -> bool:
    return all(each in whole for each in part)
