"""The sources on which a report's findings are replayed.

A report may come from a stranger. So it can name files and Hub ids, which are only read, but nothing that
runs: a program, a module, a server, a library or a release of one must be on the command line.
"""

import os
from argparse import ArgumentTypeError
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from tokequiv.adapters.locate.spec import split_spec, without_release
from tokequiv.adapters.table import entry_of
from tokequiv.audit.options import AuditOptions, seconds
from tokequiv.errors import TokequivError
from tokequiv.report.model import Report, SourceReport

_LIBRARIES = {"llamacpp": "llama-lib", "js": "js-package"}
"""By engine, the option that names its library."""


def is_only_read(spec: str) -> bool:
    try:
        engine = split_spec(spec)[0]
    except TokequivError:
        return False
    return engine is not None and engine == without_release(engine) and bool(entry_of(engine).formats)


def replayed_with(report: Report, flag: str) -> str | None:
    """The value that a flag has in the replay commands, where their input cannot be taken for it."""
    for words in (each.replay[6:] for each in report.findings):  # after the sources and the input
        if flag in words[:-1]:
            return words[words.index(flag) + 1]
    return None


def options_to_replay(report: Report, path: Path, options: AuditOptions) -> AuditOptions:
    """The command line's options, with the report's sources and timeout where it gives none."""
    with suppress(ArgumentTypeError):
        if options.timeout == AuditOptions.timeout:
            options = replace(options, timeout=seconds(replayed_with(report, "--timeout") or ""))
    given = options.sources
    if given and not (len(given) == 1 and options.engines is None and _is_a_candidate(given[0], report)):
        return options
    wanted = {each.candidate for each in report.findings if each.status != "tolerated" or report.strict}
    taken = [report.sources[0], *(each for each in report.sources[1:] if each.id in wanted and not given)]
    _refuse_what_runs(taken, report, path, options)
    return replace(options, sources=(*(_spec_of(each, report) for each in taken), *given))


def _is_a_candidate(spec: str, report: Report) -> bool:
    """A source that is given alone is otherwise the reference, beside which candidates are looked for."""
    engine = split_spec(spec)[0]
    is_a_program = engine is not None and not entry_of(without_release(engine)).formats
    return is_a_program or any(spec == each.spec for each in report.sources[1:])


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
