"""`tokequiv check`: the audit, for CI."""

import argparse
from pathlib import Path

from tokequiv.audit.next_step import after_again, after_audit
from tokequiv.audit.options import AuditOptions, declare, options_from, user_path
from tokequiv.audit.progress import header, showing_progress
from tokequiv.audit.run import run_audit
from tokequiv.cli.main import print_error
from tokequiv.errors import TokequivError
from tokequiv.report.again import render_again
from tokequiv.report.model import EXIT_STATUS, Report
from tokequiv.report.redact import Redactor
from tokequiv.report.terminal import render_summary

_OF_A_WHOLE_AUDIT = ("update-accepted", "remove-stale", "only", "require")


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "sources", nargs="*", metavar="SOURCE", help="[engine[@VERSION]:]location; the first is the reference"
    )
    parser.add_argument(
        "--again",
        type=user_path,
        metavar="REPORT_DIR",
        help="only replay that report's findings, on its files or on the sources given",
    )
    declare_verbose(parser)
    declare(parser.add_argument)


def declare_verbose(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "-v", "--verbose", action="store_true", help="show every check, and what is accepted or tolerated"
    )


def run(arguments: argparse.Namespace) -> int:
    options = options_from(arguments, arguments.sources)
    if arguments.again:
        return _again(arguments.again, options)
    return EXIT_STATUS[audit_aloud(options, verbose=arguments.verbose, advising=True).verdict]


def audit_aloud(options: AuditOptions, *, verbose: bool, advising: bool = False) -> Report:
    with showing_progress(verbose=verbose):
        report = run_audit(
            options, lambda audit: print(header(audit), flush=True) if audit.comparisons else None
        )
    if report.checks:
        advice = after_audit(options, report) if advising else ""
        print(f"\n{render_summary(report, advice, verbose=verbose, accepting=options.update_accepted)}")
    else:
        for message in report.errors:
            print_error(message)
    return report


def _again(place: Path, options: AuditOptions) -> int:
    from tokequiv.audit.again import run_again

    if flag := next((name for name in _OF_A_WHOLE_AUDIT if getattr(options, name.replace("-", "_"))), None):
        raise TokequivError(f"--{flag} needs an audit, and --again only replays findings. Leave one out.")
    with showing_progress():
        again = run_again(place, options, lambda audit: print(header(audit), end="\n\n", flush=True))
    if options.report_dir:
        print("--again writes no report.")
    advice = after_again(options, place, again)
    redactor = Redactor(*options.sources, *(each.spec for each in again.report.sources))
    print(render_again(again, redactor, advice))
    return EXIT_STATUS[again.verdict]
