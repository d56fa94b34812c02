"""A survey from start to end. It holds a row for each model; the reports go to disk as they come."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from tokequiv.errors import TokequivError
from tokequiv.formats.accept_file import parse_entries
from tokequiv.formats.survey_file import Model, read_models
from tokequiv.formats.toml_files import read_toml_text
from tokequiv.report.json_report import from_json
from tokequiv.report.model import Report
from tokequiv.report.redact import redacted
from tokequiv.report.survey_model import Row, Survey
from tokequiv.report.survey_write import write_survey
from tokequiv.report.write import prepare_report_dir, write_reports
from tokequiv.survey.auditor import Auditor, anchor_environment
from tokequiv.survey.cache import Results
from tokequiv.survey.job import Answer, Job
from tokequiv.survey.rows import row_not_run, row_of, survey_of
from tokequiv.survey.shards import Shard

Progress = Callable[[int, int, Row, Report, str | None], None]
"""Gets how many models are done, of how many; the last one's row and report; and why it is not cached."""


@dataclass(frozen=True)
class SurveyOptions:
    file: Path
    report_dir: Path | None = None
    gateways: Sequence[str] = ()
    """xdist's specifications. With none, the audits are started from this process."""
    shard: Shard | None = None
    overrides: Mapping[str, Any] = field(default_factory=dict)
    """Options of the audit that take the place of the file's, with absolute paths."""
    cache_key: str | None = None
    fresh: bool = False


def run_survey(options: SurveyOptions, progress: Progress) -> Survey:
    """Raises TokequivError only before the first audit, or when the matrix cannot be written."""
    models = read_models(options.file)
    if options.overrides.get("update_accepted") and not any("accept" in each.options for each in models):
        raise TokequivError(
            f"{options.file}: --update-accepted needs files to write. Set `accept` for a model."
        )
    run = _Run(options.shard.share_of(models) if options.shard else models, options, progress)
    if options.report_dir:
        prepare_report_dir(options.report_dir)
    run.conclude("The survey has not finished.")  # or a killed run would leave an earlier verdict there
    anchor_environment()
    try:
        run.audit_all()
    except TokequivError as error:
        return run.conclude(str(error))
    except KeyboardInterrupt:
        return run.conclude("Interrupted. Run it again to resume.")
    return run.conclude()


class _Run:
    def __init__(self, models: Sequence[Model], options: SurveyOptions, progress: Progress) -> None:
        self._models = models
        self._options = options
        self._progress = progress
        self._jobs: dict[int, Job] = {}
        self._rows: dict[int, Row] = {}

    def conclude(self, *errors: str) -> Survey:
        rows = [
            self._rows.get(index) or row_not_run(model, "It was not run.")
            for index, model in enumerate(self._models)
        ]
        survey = survey_of(rows, str(self._options.shard) if self._options.shard else None, errors)
        if self._options.report_dir:
            write_survey(survey, self._options.report_dir)
        return survey

    def audit_all(self) -> None:
        options = self._options
        for index, model in enumerate(self._models):
            settings = {**model.options, **options.overrides}
            if "accept" not in settings:
                settings.pop("update_accepted", None)
            keys = " ".join(filter(None, (model.cache_key, options.cache_key)))
            job = Job(replace(model, options=settings, cache_key=keys or None))
            try:
                self._jobs[index] = self._prepared(job)
            except TokequivError as error:
                self._record(index, job.failed(str(error)))
        if options.gateways and self._jobs:
            from tokequiv.survey.gateways import distribute

            indexes, jobs = list(self._jobs), list(self._jobs.values())
            distribute(jobs, options.file.parent, options.gateways, lambda at, a: self._take(indexes[at], a))
            return
        auditor = Auditor(options.file.parent)
        for index, job in self._jobs.items():
            self._take(index, auditor.answer(job))

    def _prepared(self, job: Job) -> Job:
        audit = job.audit_options()
        if audit.accept and not audit.update_accepted:
            path = self._options.file.parent / audit.accept
            if not os.path.exists(path):  # noqa: PTH110 (never raises)
                raise TokequivError(
                    f"{path}: no such file. Check the path, or add --update-accepted to make it."
                )
            text = read_toml_text(path)
            parse_entries(text, path)
            job = replace(job, accepted=text)
        return job if self._options.fresh else replace(job, known=Results(job).known())

    def _take(self, index: int, answer: Answer | str) -> None:
        job = self._jobs[index]
        if isinstance(answer, str):
            self._record(index, job.failed(answer))
            return
        try:
            if answer.report is None:
                report = Results(job).read(str(answer.fingerprint))
            else:
                report = from_json(answer.report, job.model.name)
        except TokequivError as error:
            self._record(index, job.failed(str(error)))
            return
        uncached = answer.uncached
        if answer.report and answer.fingerprint:
            try:
                Results(job).keep(answer.fingerprint, report)
            except TokequivError as error:  # the verdict stands without it
                uncached = str(error)
        self._record(index, report, cached=answer.report is None, uncached=uncached)

    def _record(
        self, index: int, report: Report, *, cached: bool = False, uncached: str | None = None
    ) -> None:
        report = redacted(report)
        row = row_of(self._models[index], report, cached=cached)
        if self._options.report_dir and row.folder:
            write_reports(report, self._options.report_dir / row.folder)
        self._rows[index] = row
        self._progress(len(self._rows), len(self._models), row, report, uncached)
