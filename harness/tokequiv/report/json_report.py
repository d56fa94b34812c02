"""report.json, both ways. docs/report.schema.json describes it."""

from collections.abc import Mapping
from dataclasses import MISSING, fields, is_dataclass
from functools import cache
from types import UnionType
from typing import Any, Literal, TypeVar, get_args, get_origin, get_type_hints

from tokequiv.errors import TokequivError
from tokequiv.report.model import Report
from tokequiv.report.survey_model import Survey

_hints = cache(get_type_hints)
_Stored = TypeVar("_Stored", Report, Survey)


class _MisshapenError(Exception):
    pass


def to_json(report: Report | Survey) -> dict[str, Any]:
    return {"schema": report.schema, **_dump(report)}


def _dump(data: Any) -> Any:
    if isinstance(data, int | str):
        return data
    if is_dataclass(data):
        return {field.name: _dump(getattr(data, field.name)) for field in fields(data)}
    if isinstance(data, Mapping):
        return {key: _dump(each) for key, each in data.items()}
    if isinstance(data, set | frozenset):
        return sorted(data)
    return [_dump(each) for each in data] if isinstance(data, list | tuple) else data


def from_json(data: Any, origin: object) -> Report:
    return from_json_as(Report, data, origin)


def from_json_as(kind: type[_Stored], data: Any, origin: object) -> _Stored:
    """Fields that this version does not know are ignored."""
    schema = data.get("schema") if isinstance(data, dict) else None
    if type(schema) is not int:
        raise TokequivError(f'{origin}: this is no tokequiv report (it has no "schema"). Give a report.json.')
    if schema > kind.schema:
        raise TokequivError(
            f"{origin}: the report has schema {schema}, but this tokequiv reads up to {kind.schema}. "
            "Upgrade tokequiv."
        )
    try:
        report: _Stored = _load(kind, data, "report")
    except _MisshapenError as error:
        raise TokequivError(f"{origin}: {error}. Run the audit again to write it anew.") from None
    return report


def _load(kind: Any, data: Any, where: str) -> Any:
    shape, parts = get_origin(kind), get_args(kind)
    if kind is Any:
        return data
    if shape is UnionType:
        return None if data is None else _load(parts[0], data, where)
    if shape is tuple and isinstance(data, list):
        return tuple(_load(parts[0], each, f"{where}[{index}]") for index, each in enumerate(data))
    if shape is Mapping and isinstance(data, dict):
        return {key: _load(parts[1], each, f"{where}.{key}") for key, each in data.items()}
    if isinstance(kind, type) and is_dataclass(kind) and isinstance(data, dict):
        given = {}
        for field in fields(kind):
            if field.name in data:
                given[field.name] = _load(_hints(kind)[field.name], data[field.name], f"{where}.{field.name}")
            elif field.default is MISSING and field.default_factory is MISSING:
                raise _MisshapenError(f"{where}.{field.name} is missing")
        return kind(**given)
    if type(data) is kind or (kind is float and type(data) is int) or (shape is Literal and data in parts):
        return data
    raise _MisshapenError(f"{where} has the wrong type or value")
