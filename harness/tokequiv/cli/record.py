"""`tokequiv record`: one tokenizer's answers, stored as golden vectors."""

import argparse
import os
from pathlib import Path

from tokequiv.adapters.locate.location import local_path
from tokequiv.adapters.locate.sniff import sniff
from tokequiv.adapters.sources import resolve
from tokequiv.audit.options import ENGINE_OPTIONS, declare, options_from
from tokequiv.audit.progress import showing_progress
from tokequiv.audit.recording import Recorder
from tokequiv.audit.sides import start_sides
from tokequiv.cli.main import print_error
from tokequiv.compare.pair import pair_up
from tokequiv.errors import TokequivError
from tokequiv.formats.vectors import files_of, is_llama_cpp, write_vectors
from tokequiv.inputs.corpora import check_corpus
from tokequiv.report.escape import plain


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("source", metavar="SOURCE", help="[engine[@VERSION]:]location")
    parser.add_argument(
        "--out",
        type=local_path,
        required=True,
        metavar="FILE",
        help="NAME.jsonl, NAME.jsonl.gz, or NAME.inp for llama.cpp's .inp and .out",
    )
    parser.add_argument("--force", action="store_true", help="replace a file that holds no vectors")
    declare(parser.add_argument, ("profile", "seed", "corpus", *ENGINE_OPTIONS))


def _check_replaceable(files: list[Path], force: bool) -> None:
    """Older vectors are replaced without asking: that is how they are brought up to date."""
    for path in files:
        if os.path.exists(path) and not path.is_file():  # noqa: PTH110 (Path's raises without permission)
            raise TokequivError(f"{path}: this is a folder or a device. Give --out a file's name.")
    taken = [path for path in files if os.path.exists(path) and path.stat().st_size]  # noqa: PTH110
    if taken and not force and not (taken[0] == files[0] and sniff(files[0]) == "vectors"):
        raise TokequivError(f"{taken[0]}: it exists, and holds no vectors. Add --force to replace it.")


def run(arguments: argparse.Namespace) -> int:
    options, out = options_from(arguments, [arguments.source]), arguments.out
    _check_replaceable(files_of(out), arguments.force)
    for path in options.corpus:
        check_corpus(path)
    with showing_progress():
        (side,) = start_sides([resolve(arguments.source, offline=options.offline)], options)
        try:
            side.load()
            if side.recording:
                raise TokequivError(f"{side.source.spec}: these are vectors already. Record the tokenizer.")
            pair_up(side, [])
            recorder = Recorder(side, options)
            vectors = recorder.record_for_llama_cpp() if is_llama_cpp(out) else recorder.record()
        finally:
            side.runner.close(gently=True)
    write_vectors(vectors, out)
    for message in recorder.deaths:
        print_error(message)
    count = sum(len(section.rows) for section in vectors.sections)
    written = " and ".join(f"{path} ({path.stat().st_size / 1e6:.2f} MB)" for path in files_of(out))
    print(plain(f"Recorded {count:,} vectors from {side.id} {side.runner.version} in {written}."))
    return 0
