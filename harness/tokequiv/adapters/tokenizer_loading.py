"""Hands the tokenizers library a tokenizer.json, and words what an engine refuses."""

import shlex
from pathlib import Path

from tokequiv.adapters.base import EngineDiedError
from tokequiv.adapters.drivers import hf
from tokequiv.adapters.library import Library
from tokequiv.adapters.locate.sniff import sniff
from tokequiv.errors import EngineMissingError, TokequivError
from tokequiv.formats.files import read_text
from tokequiv.formats.format_2 import is_format_2


def load_tokenizer(
    library: Library, text: str, origin: object, way_out: str = "Correct it, or export it again."
) -> hf.Tokenizer:
    try:
        return library.make(hf.load, text)
    except (KeyboardInterrupt, EngineDiedError):
        raise
    except BaseException as error:  # a Rust panic is no Exception
        raise TokequivError(
            f"{origin}: the tokenizers library ({library.version}) refuses it ({error}). {way_out}"
        ) from None


def format_2_refusal(path: Path, engine: object) -> EngineMissingError:
    """It is an engine that is missing, so a candidate that nobody named is only not checked."""
    return EngineMissingError(
        f"{path}: it is in format 2.0, as tokenizers 1.0 saves it, and {engine} reads only format 1.0. "
        + _converting(path)
    )


def advice_on_format(path: Path) -> str:
    """To follow the message of a port that was handed this file and did not start. Mostly empty."""
    if not (path.is_file() and sniff(path) == "tokenizer.json" and is_format_2(read_text(path))):
        return ""
    return f"\nThe file is in format 2.0, as tokenizers 1.0 saves it. {_converting(path)}"


def _converting(path: Path) -> str:
    return (
        f"`tokequiv convert {shlex.quote(f'hf:{path}')} --out format-1.0/tokenizer.json` writes format 1.0."
    )
