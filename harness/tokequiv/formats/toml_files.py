"""TOML files that users write, read with a message that names the place of each mistake."""

import builtins
import re
import tomllib
from pathlib import Path
from typing import Any

from tokequiv.errors import TokequivError
from tokequiv.formats.files import read_text

_REQUIRED: Any = object()
_TYPE_NAMES = {str: "a string", int: "a whole number", bool: "true or false", list: "a list", dict: "a table"}


def read_toml_text(path: Path) -> str:
    text = "" if path.is_file() and path.stat().st_size == 0 else read_text(path)
    return re.sub(r"\r(?!\n)", "\n", text)  # TOML knows LF and CRLF alone


def parse_toml(text: str, origin: object) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        escape = any(word in str(error) for word in ("Unescaped", "hex value"))
        hint = " A Windows path goes in single quotes." if escape else ""
        raise TokequivError(f"{origin}: not valid TOML ({error}). Correct it there.{hint}") from None


class Table:
    def __init__(self, values: dict[str, Any], origin: object, place: str = "") -> None:
        self.values = values
        self._origin = origin
        self._place = place

    def error(self, cause: str) -> TokequivError:
        place = f" in {self._place}," if self._place else ""
        return TokequivError(f"{self._origin}:{place} {cause}. Correct it there.")

    def only(self, *names: str) -> None:
        """A mistyped key must not be passed over in silence."""
        for name in self.values:
            if name not in names:
                raise self.error(f"the key {name!r} is none of {', '.join(names)}")

    def get(self, name: str, kind: type, default: Any = _REQUIRED) -> Any:
        if name not in self.values and default is _REQUIRED:
            raise self.error(f"the key {name!r} is missing")
        if name in self.values and type(self.values[name]) is not kind:
            raise self.error(f"{name!r} must be {_TYPE_NAMES.get(kind, 'a number')}")
        return self.values.get(name, default)

    def list(self, name: str, kind: type) -> builtins.list[Any]:
        items: builtins.list[Any] = self.get(name, list, [])
        if any(type(item) is not kind for item in items):
            raise self.error(f"each item of {name!r} must be {_TYPE_NAMES[kind]}")
        return items

    def table(self, name: str) -> "Table":
        return Table(self.get(name, dict, {}), self._origin, f"the {name} of {self._place or 'the file'}")

    def tables(self, name: str) -> builtins.list["Table"]:
        if isinstance(self.values.get(name), dict):
            raise self.error(f"{name!r} must be a list of tables; write [[{name}]], with two brackets")
        numbered = enumerate(self.list(name, dict), 1)
        return [Table(values, self._origin, f"[[{name}]] number {number}") for number, values in numbered]


def checked_version(top: Table, latest: int) -> int:
    """A file with nothing in it needs no version."""
    if top.values and "version" not in top.values:
        raise top.error(f"the line `version = {latest}` is missing at the top")
    version: int = top.get("version", int, latest)
    if not 1 <= version <= latest:
        known = "version 1" if latest == 1 else f"versions 1 to {latest}"
        raise top.error(f"this tokequiv reads {known}, not {version}; a newer one needs an upgrade")
    return version
