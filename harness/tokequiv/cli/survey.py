"""`tokequiv survey`: many audits, and one matrix of models against engines."""

import argparse
import os
import re
from pathlib import Path
from typing import Any

from tokequiv.audit.options import ENGINE_OPTIONS, declare, user_path
from tokequiv.errors import TokequivError
from tokequiv.report import facts, survey_facts
from tokequiv.report.escape import one_line, plain
from tokequiv.report.model import EXIT_STATUS, Report
from tokequiv.report.redact import redacted_text
from tokequiv.report.survey_markdown import render_survey_markdown
from tokequiv.report.survey_model import Row
from tokequiv.report.terminal import render_finding
from tokequiv.report.write import append_to_step_summary
from tokequiv.survey.run import SurveyOptions, run_survey
from tokequiv.survey.shards import Shard, merge

_OVERRIDES = ("profile", "seed", "update-accepted", "strict", *ENGINE_OPTIONS)


def _shard(text: str) -> Shard:
    match = re.fullmatch("([0-9]{1,6})/([0-9]{1,6})", text)
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise argparse.ArgumentTypeError(f"{text!r} is not a shard such as 1/4; they count from 1")
    return Shard(int(match[1]), int(match[2]))


def _workers(text: str) -> int:
    if text == "auto":
        return max(1, (os.cpu_count() or 1) // 2)  # an audit's engines run side by side
    if not re.fullmatch("[0-9]{1,4}", text):
        raise argparse.ArgumentTypeError(f"{text!r} is neither a whole number nor `auto`")
    return int(text)


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("file", type=user_path, metavar="FILE", help="the TOML file that lists the models")
    add(
        "--report-dir",
        type=user_path,
        metavar="DIR",
        help="for survey.json, .html, .md and all reports",
    )
    add("-n", "--workers", type=_workers, default=0, metavar="N|auto", help="audits at once on this machine")
    add("--tx", action="append", default=[], metavar="SPEC", help="a pytest-xdist gateway; repeatable")
    add("--shard", type=_shard, metavar="I/N", help="audit only the I-th of N shares of the models")
    add("--merge", type=user_path, nargs="+", metavar="DIR", help="audit nothing: join these shards' reports")
    add("--no-cache", action="store_true", help="audit every model again")
    add(
        "--cache-key", metavar="TEXT", help="names the build of cmd, py and server sources, to cache them too"
    )
    declare(parser.add_argument_group("in place of the file's settings").add_argument, _OVERRIDES)


def run(arguments: argparse.Namespace) -> int:
    overrides = _overrides(arguments)
    if arguments.merge:
        if overrides or arguments.shard or arguments.tx or arguments.workers:
            raise TokequivError("--merge audits nothing. Give it only the survey file and --report-dir.")
        survey = merge(arguments.file, arguments.merge, arguments.report_dir)
    else:
        options = SurveyOptions(
            arguments.file,
            arguments.report_dir,
            _gateways(arguments),
            arguments.shard,
            overrides,
            arguments.cache_key,
            fresh=arguments.no_cache,
        )
        survey = run_survey(options, show_progress)
    append_to_step_summary(lambda limit: render_survey_markdown(survey, linked=False, limit=limit))
    print(survey_facts.render_summary(survey))
    return EXIT_STATUS[survey.verdict]


def _overrides(arguments: argparse.Namespace) -> dict[str, Any]:
    given = {name: getattr(arguments, name) for name in (each.replace("-", "_") for each in _OVERRIDES)}
    return {
        name: str(value.absolute()) if isinstance(value, Path) else value
        for name, value in given.items()
        if value is not None and value is not False
    }


def _gateways(arguments: argparse.Namespace) -> list[str]:
    if arguments.tx and arguments.update_accepted:
        raise TokequivError("--update-accepted writes files on this machine. Use -n in place of --tx.")
    if arguments.workers <= 1 and not arguments.tx:
        return []
    from tokequiv.survey.gateways import require_xdist

    require_xdist()
    return ["popen"] * arguments.workers + list(arguments.tx)


def show_progress(done: int, total: int, row: Row, report: Report, uncached: str | None) -> None:
    cost = "cached" if row.cached else f"{report.seconds:.1f} s"
    lines = [f"[{done}/{total}] {one_line(row.name)}: {row.verdict} ({cost})"]
    if uncached:
        lines.append(f"  not cached: {one_line(redacted_text(uncached))}")
    lines += [render_finding(each, report) for each in report.findings if facts.is_failing(each, report)]
    print(plain("\n".join(lines)), flush=True)
