"""A side that is handed another spelling of the reference's file."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from tokequiv.adapters.locate.sniff import SIDE_FILES, sniff
from tokequiv.adapters.memory import OutOfMemoryError
from tokequiv.adapters.table import engine_class
from tokequiv.compare.side import Side
from tokequiv.errors import TokequivError
from tokequiv.formats.files import sibling, write_text
from tokequiv.formats.respellings import Document
from tokequiv.ops.answers import Failure


def file_to_respell(side: Side) -> Path | None:
    """The tokenizer.json that the side is handed, if it is handed one."""
    path = side.settings.reference and side.settings.reference.path
    if not path or not engine_class(side.source.engine).loads_reference(side.source):
        return None
    return path if path.is_file() and sniff(path) == "tokenizer.json" else None


@contextmanager
def respelled(side: Side, document: Document) -> Iterator[Side | Failure]:
    """The same engine, loaded on the document with the side files beside it, or why it does not load."""
    reference = side.settings.reference
    assert reference and reference.path
    with TemporaryDirectory(prefix="tokequiv-") as scratch:
        path = Path(scratch, reference.path.name)
        for beside in filter(None, (sibling(reference.folder, name) for name in SIDE_FILES)):
            shutil.copyfile(beside, path.with_name(beside.name))
        write_text(path, document.text())
        settings = replace(side.settings, reference=replace(reference, path=path, folder=path.parent))
        other = Side(side.source, settings, side.runner.timeout)
        other.specials = side.specials
        other.runner.supported = (
            side.runner.supported
        )  # one set: what it does on one spelling, it owes on all
        try:
            yield loaded(other)
        finally:
            other.runner.close()


def load_failure(side: Side, error: TokequivError) -> Failure:
    return Failure("error", str(error).removeprefix(f"{side.source.spec}: "))


def loaded(side: Side) -> Side | Failure:
    try:
        side.load()
    except OutOfMemoryError:
        raise
    except TokequivError as error:
        return load_failure(side, error)
    return side
