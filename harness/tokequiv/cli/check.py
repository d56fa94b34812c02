"""`tokequiv check`: the audit, for CI."""

import argparse

from tokequiv.audit.options import AuditOptions, declare, options_from
from tokequiv.audit.progress import header, showing_progress
from tokequiv.audit.run import run_audit
from tokequiv.cli.main import print_error
from tokequiv.report.model import EXIT_STATUS, Report
from tokequiv.report.terminal import render_summary


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "sources", nargs="+", metavar="SOURCE", help="[engine[@VERSION]:]location; the first is the reference"
    )
    declare(parser.add_argument)


def run(arguments: argparse.Namespace) -> int:
    return EXIT_STATUS[audit_aloud(options_from(arguments, arguments.sources)).verdict]


def audit_aloud(options: AuditOptions) -> Report:
    with showing_progress():
        report = run_audit(
            options, lambda audit: print(header(audit), flush=True) if audit.comparisons else None
        )
    if report.checks:
        print(render_summary(report))
    else:
        for message in report.errors:
            print_error(message)
    return report
