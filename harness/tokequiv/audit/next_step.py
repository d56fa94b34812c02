"""The one command to run after an audit."""

from dataclasses import replace
from pathlib import Path

from tokequiv.audit.options import ENGINE_OPTIONS, OPTIONS, AuditOptions
from tokequiv.audit.report_sources import is_only_read, settings_of, sources_to_audit
from tokequiv.report import facts
from tokequiv.report.again import Again
from tokequiv.report.escape import shell_command
from tokequiv.report.model import Report

_LONGEST_REPLAY = 300
_FOR_AGAIN = ("engines", "accept", "strict", *ENGINE_OPTIONS)


def _word(value: object) -> str:
    if isinstance(value, Path) and value.is_relative_to(Path.cwd()):
        value = value.relative_to(Path.cwd())
    return f"{value:g}" if isinstance(value, float) else str(value)


def _command(options: AuditOptions, *first: str, names: tuple[str, ...] = tuple(OPTIONS)) -> str:
    words = ["tokequiv", "check", *first, *options.sources]
    for name in names:
        value, usual = (getattr(each, name.replace("-", "_")) for each in (options, AuditOptions))
        if value is True:
            words.append(f"--{name}")
        elif name == "engines" and value is not None:
            words += ["--engines", ",".join(value)]
        elif value != usual:
            for each in value if isinstance(value, list | tuple) else [value]:
                words += [f"--{name}", _word(each)]
    return shell_command(words)


def _again(options: AuditOptions, place: Path) -> str:
    return _command(options, "--again", _word(place), names=_FOR_AGAIN)


def after_audit(options: AuditOptions, report: Report) -> str:
    changed_the_file = options.update_accepted or options.remove_stale
    if report.verdict == "incomplete":
        return f"Once that is mended: {_command(options)}"
    options = replace(options, update_accepted=False, finding=(), reason="", remove_stale=False)
    if failing := [each for each in report.findings if facts.is_failing(each, report)]:
        if place := options.report_dir:
            if all(is_only_read(each.spec) for each in report.sources):
                options = replace(options, sources=(), engines=None)
            return f"After a fix: {_again(options, place)}"
        if len(replay := facts.replay(failing[0])) <= _LONGEST_REPLAY:
            return f"To see the first: {replay}"
    if report.stale and options.accept and not failing:
        return f"To remove the stale entries: {_command(replace(options, remove_stale=True))}"
    if report.verdict == "differ":
        return f"After a fix: {_command(options)}"
    if facts.unrun_checks(report):
        return f"For every check: {_command(replace(options, only=()))}"
    if changed_the_file:
        return f"From now on: {_command(options)}"
    if options.profile == "full":
        return f"For other inputs: {_command(replace(options, seed=options.seed + 1))}"
    more = replace(options, profile="default" if options.profile == "quick" else "full")
    return f"To try more: {_command(more)}"


def after_again(options: AuditOptions, place: Path, again: Again) -> str:
    if again.verdict == "differ":
        return f"After a fix: {_again(options, place)}"
    whole = replace(settings_of(again.report, options), sources=sources_to_audit(again.report, options))
    return f"For a full audit: {_command(whole)}"
