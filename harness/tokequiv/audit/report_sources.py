"""The sources on which a report's findings are replayed.

A report may come from a stranger. So it can name files and Hub ids, which are only read, but nothing that
runs: a program, a module, a server, a library or a release of one must be on the command line.
"""

import os
from argparse import ArgumentTypeError
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from tokequiv.adapters.base import Source
from tokequiv.adapters.locate.spec import split_spec, without_release
from tokequiv.adapters.sources import resolve
from tokequiv.adapters.table import entry_of
from tokequiv.audit.options import OPTIONS, AuditOptions, seconds
from tokequiv.errors import TokequivError
from tokequiv.report.facts import is_minor
from tokequiv.report.model import Report, SourceReport

_LIBRARIES = {"llamacpp": "llama-lib", "js": "js-package"}
"""By engine, the option that names its library."""


def is_only_read(spec: str) -> bool:
    try:
        engine = split_spec(spec)[0]
    except TokequivError:
        return False
    return engine is not None and engine == without_release(engine) and bool(entry_of(engine).formats)


def replay_flags(report: Report) -> Iterator[Sequence[str]]:
    """Of each replay command, the words after its sources and its input, which may look like a flag."""
    for words in (each.replay[4:] for each in report.findings if each.replay[4:]):
        yield words[1 if "=" in words[0] else 2 :]


def replayed_with(report: Report, flag: str) -> str | None:
    """The value that a flag has in the replay commands."""
    for words in replay_flags(report):
        if flag in words[:-1]:
            return words[words.index(flag) + 1]
    return None


def settings_of(report: Report, options: AuditOptions) -> AuditOptions:
    """The command line's options, with the report's where it gives none."""
    usual, kept = AuditOptions(()), dict[str, Any](seed=max(0, report.seed), strict=report.strict)
    if report.profile in OPTIONS["profile"][1]["choices"]:
        kept["profile"] = report.profile
    with suppress(ArgumentTypeError):
        kept["timeout"] = seconds(replayed_with(report, "--timeout") or "")
    return replace(options, **{k: v for k, v in kept.items() if getattr(options, k) == getattr(usual, k)})


def sources_to_replay(report: Report, path: Path, options: AuditOptions) -> tuple[str, ...]:
    if _names_the_reference(report, options):
        return options.sources
    wanted = {each.candidate for each in report.findings if not is_minor(each, report)}
    taken = [report.sources[0], *(s for s in report.sources[1:] if s.id in wanted and not options.sources)]
    _refuse_what_runs(taken, report, path, options)
    return (*(_spec_of(each, report) for each in taken), *options.sources)


def sources_to_audit(report: Report, options: AuditOptions) -> tuple[str, ...]:
    """For a command that the user may copy, so a word in capitals stands for what the report would run."""
    if _names_the_reference(report, options):
        return options.sources
    taken = report.sources[: 1 if options.sources else None]
    specs = (_spec_of(each, report) if is_only_read(each.spec) else "SOURCE" for each in taken)
    return (*specs, *options.sources) or ("SOURCE",)


def _names_the_reference(report: Report, options: AuditOptions) -> bool:
    """A source that is given alone is a candidate, unless it is the report's own reference."""
    given = options.sources
    if len(given) != 1 or options.engines is not None or not report.sources:
        return bool(given)
    return _is_same(report.sources[0], resolve(given[0], offline=options.offline), report)


def _is_same(stored: SourceReport, source: Source, report: Report) -> bool:
    if source.spec == stored.spec:
        return True
    if source.engine != stored.engine or source.release or not is_only_read(stored.spec):
        return False
    paths = (stored.path, split_spec(_spec_of(stored, report))[1])
    return source.path is not None and source.path.absolute() in {
        Path(each).absolute() for each in paths if each
    }


def standing_for(candidate: str, report: Report, sources: Sequence[Source]) -> list[Source]:
    """The candidates on which the findings of one in the report are replayed. Ids go by order, so not by id.

    It is itself, or else those that are new: on its engine, or failing that any that the user named.
    """
    stored = [each for each in report.sources[1:] if each.id == candidate]
    same = [each for each in sources if any(_is_same(one, each, report) for one in stored)]
    new = [each for each in sources if not any(_is_same(one, each, report) for one in report.sources[1:])]
    alike = [each for each in new if any(each.engine == one.engine for one in stored)]
    return same or alike or [each for each in new if each.named]


def _refuse_what_runs(
    sources: Sequence[SourceReport], report: Report, path: Path, options: AuditOptions
) -> None:
    for source in sources:
        if not is_only_read(source.spec):
            raise TokequivError(
                f"{path}: it names {source.spec}, which is more than a file to read, and a report may come "
                "from anyone. Name the sources that you trust: --again DIR REFERENCE CANDIDATE."
            )
        flag = _LIBRARIES.get(split_spec(source.spec)[0] or "", "")
        library = flag and replayed_with(report, f"--{flag}")
        if library and not getattr(options, flag.replace("-", "_")):
            raise TokequivError(
                f"{path}: {source.id} ran on the library {library}, and a report may come from anyone. "
                f"Name the one that you trust with --{flag}."
            )


def _spec_of(source: SourceReport, report: Report) -> str:
    """A path starts in the audit's folder. That is never entered, since engines load code from there."""
    at = 2 if source is report.sources[0] else 3
    own = (each.replay for each in report.findings if at == 2 or each.candidate == source.id)
    # A finding about a folder's config files names the folder, of which the source may be one file.
    engine = split_spec(source.spec)[0]
    others = (spec for words in own for spec in words[at : at + 1] if spec != source.spec)
    spec = next((each for each in others if each.startswith(f"{engine}:")), source.spec)
    location = split_spec(spec)[1]
    there = Path(replayed_with(report, "--folder") or ".", location)
    return f"{engine}:{there}" if os.path.exists(there) and there.is_absolute() else spec  # noqa: PTH110 (never raises)
