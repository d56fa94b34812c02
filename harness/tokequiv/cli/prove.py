"""`tokequiv prove`: whether two files give the same ids for every text."""

import argparse
import atexit
import gc
from dataclasses import replace

from tokequiv.audit.options import declare, options_from
from tokequiv.audit.progress import showing_progress
from tokequiv.audit.proving import files_to_prove, run_proof
from tokequiv.cli.main import print_error
from tokequiv.report.model import EXIT_STATUS
from tokequiv.report.proof import render_proof


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "sources",
        nargs=2,
        metavar="SOURCE",
        help="a tokenizer.json, sentencepiece model, GGUF, vocab.json or tiktoken rank file",
    )
    declare(parser.add_argument, ("profile", "seed", "report-dir", "timeout", "offline"))


def run(arguments: argparse.Namespace) -> int:
    atexit.register(gc.freeze)  # or Python walks both vocabularies on its way out, for a sixth of the time
    options = options_from(arguments, arguments.sources)
    with showing_progress():
        sources, notes = files_to_prove(options.sources, offline=options.offline)
        report, argument = run_proof(replace(options, sources=sources))
    if len(report.sources) > 1 and report.sources[1].proof:
        print(render_proof(report, argument, notes))
    else:
        for message in report.errors:
            print_error(message)
    return EXIT_STATUS[report.verdict]
