"""report.json, both ways. docs/report.schema.json describes it."""

from typing import Any, TypeVar

import msgspec

from tokequiv.errors import TokequivError
from tokequiv.report.model import Report
from tokequiv.report.survey_model import Survey

_Stored = TypeVar("_Stored", Report, Survey)


def to_json(report: Report | Survey) -> dict[str, Any]:
    return {"schema": report.schema, **msgspec.to_builtins(report)}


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
        return msgspec.convert(data, kind)
    except (msgspec.ValidationError, UnicodeEncodeError) as error:  # the second for a lone surrogate in a key
        raise TokequivError(f"{origin}: {error}. Run the audit again to write it anew.") from None
