"""The TOML file that lists a survey's models. Its paths start from its folder, and stay as written."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from tokequiv.formats.toml_files import Table, checked_version, parse_toml, read_toml_text

VERSION = 1
_PROFILES = ("quick", "default", "full")
_LISTS = ("engines", "corpus", "depends")
_TEXTS = ("accept", "llama-lib", "js-package", "cache-key")
_FLAGS = ("strict", "offline")
_SETTINGS = ("profile", "seed", "timeout", *_LISTS, *_TEXTS, *_FLAGS)


@dataclass(frozen=True)
class Model:
    name: str
    sources: list[str]
    options: Mapping[str, Any] = field(default_factory=dict)
    """The audit's options that the file sets, by their names in Python."""
    depends: list[str] = field(default_factory=list)
    """Files and folders that make up a program under test."""
    cache_key: str | None = None
    """The user's word for which build of such a program this is."""


def read_models(path: Path) -> list[Model]:
    return parse_models(read_toml_text(path), path)


def parse_models(text: str, origin: object) -> list[Model]:
    top = Table(parse_toml(text, origin), origin)
    checked_version(top, VERSION)
    top.only("version", "model", *_SETTINGS)
    defaults = _settings(top)
    models: dict[str, Model] = {}
    for table in top.tables("model"):
        model = _model(table, defaults)
        if models.setdefault(model.name, model) is not model:
            raise table.error(f"the name {model.name!r} is taken; each model needs a `name` of its own")
    if not models:
        raise top.error('there is no model; add `[[model]]`, and under it `sources = ["org/name"]`')
    return list(models.values())


def _model(table: Table, defaults: Mapping[str, Any]) -> Model:
    table.only("name", "sources", *_SETTINGS)
    if not (sources := _texts(table, "sources")):
        raise table.error("'sources' must name the reference, then any candidates")
    name = table.get("name", str, " vs ".join(sources))
    if not name.strip():
        raise table.error("'name' is empty")
    options = {**defaults, **_settings(table)}
    depends, cache_key = options.pop("depends", []), options.pop("cache_key", None)
    return Model(name, sources, options, depends, cache_key)


def _settings(table: Table) -> dict[str, Any]:
    return {name.replace("-", "_"): _setting(table, name) for name in _SETTINGS if name in table.values}


def _setting(table: Table, name: str) -> Any:
    value = table.values[name]
    if name in _LISTS:
        return _texts(table, name)
    if name in _TEXTS:
        table.get(name, str)
        return _texts(table, name)[0]
    if name in _FLAGS:
        return table.get(name, bool)
    if name == "profile" and value not in _PROFILES:
        raise table.error(f"'profile' is none of {', '.join(_PROFILES)}")
    if name == "seed" and not 0 <= table.get(name, int) < 1 << 63:
        raise table.error("'seed' must be a whole number from 0 up")
    if name == "timeout" and not (type(value) in (int, float) and 0 < value < 1e6):
        raise table.error("'timeout' must be a number of seconds above 0")
    return value


def _texts(table: Table, name: str) -> list[str]:
    """One string stands for a list of one."""
    value = table.values.get(name)
    texts = [value] if isinstance(value, str) else table.list(name, str)
    if any(not text.strip() or "\0" in text for text in texts):
        raise table.error(f"{name!r} holds an empty string or a NUL")
    return texts
