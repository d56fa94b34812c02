"""Splitting a survey over CI jobs, and putting their reports together again."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from tokequiv.errors import TokequivError
from tokequiv.formats.files import read_json
from tokequiv.formats.survey_file import Model, read_models
from tokequiv.report.json_report import from_json, from_json_as
from tokequiv.report.survey_model import Row, Survey
from tokequiv.report.survey_write import write_survey
from tokequiv.report.write import prepare_report_dir, write_reports
from tokequiv.survey.rows import entry_digest, folder_of, row_not_run, row_of, survey_of


@dataclass(frozen=True)
class Shard:
    number: int
    total: int

    def __str__(self) -> str:
        return f"{self.number}/{self.total}"

    def share_of(self, models: Sequence[Model]) -> Sequence[Model]:
        """Dealt in turn, since neighbours in a list tend to be of one size."""
        if self.number > len(models):
            raise TokequivError(f"Shard {self} has no model to audit. Use at most {len(models)} shards.")
        return models[self.number - 1 :: self.total]


def merge(file: Path, places: Sequence[Path], report_dir: Path | None) -> Survey:
    """The survey file says which models there must be, so that a lost shard cannot go unnoticed."""
    models = read_models(file)
    if report_dir:
        prepare_report_dir(report_dir)
    found: dict[str, tuple[Path, Row]] = {}
    errors: list[str] = []
    for path in _survey_reports(places):
        try:
            shard = from_json_as(Survey, read_json(path), path)
        except TokequivError as error:
            errors.append(str(error))
            continue
        if shard.shard is None:  # an earlier merge must not stand in for a shard that is missing
            continue
        errors += [f"Shard {shard.shard}: {error}" for error in shard.errors]
        for row in shard.models:
            if (first := found.setdefault(row.entry, (path, row))[0]) != path:
                raise TokequivError(f"{first} and {path} both hold {row.name}. Give the shards of one run.")
    rows = [_merged_row(model, found.get(entry_digest(model)), report_dir) for model in models]
    survey = survey_of(rows, None, errors)
    if report_dir:
        write_survey(survey, report_dir)
    return survey


def _survey_reports(places: Sequence[Path]) -> Iterator[Path]:
    """A place may be a shard's folder, its survey.json, or a folder of downloaded artifacts."""
    for path in sorted({each.resolve() for place in places for each in (place, *place.rglob("survey.json"))}):
        if path.is_file():
            yield path


def _merged_row(model: Model, found: tuple[Path, Row] | None, report_dir: Path | None) -> Row:
    if found is None:
        return row_not_run(model, "No shard holds it: one is missing, or ran with another survey file.")
    shard, row = found
    if row.folder is None:
        return row
    path = shard.parent / folder_of(model) / "report.json"
    try:
        report = from_json(read_json(path), path)
    except TokequivError as error:
        return row_not_run(model, str(error))
    if report_dir:
        write_reports(report, report_dir / folder_of(model))
    return row_of(model, report, cached=row.cached)
