"""Why a file or a place has nothing for an engine, and what to do about it."""

from tokequiv.adapters.locate.ggufs import EMBEDDED_KEY
from tokequiv.adapters.locate.place import Found, Place
from tokequiv.adapters.locate.sniff import SIDE_FILES
from tokequiv.adapters.table import ENGINES, entry_of
from tokequiv.errors import TokequivError
from tokequiv.formats.files import read_json

_CALLED = {
    "tokenizer.json": "a tokenizer.json",
    "sentencepiece": "a sentencepiece model",
    "gguf": "a GGUF",
    "vocab.json": "a vocab.json with its merges.txt",
    "tiktoken": "a tiktoken rank file or tekken.json",
    "rwkv": "an RWKV vocabulary",
    "vocab.txt": "a vocab.txt",
    "characters": "a vocab.json of characters",
    "vectors": "a file of recorded vectors",
}
_LIBRARIES = {"js": "transformers.js"}


def nothing_to_load(place: Place, engine: str | None) -> TokequivError:
    where = place.location_of()
    present = [each for each in _CALLED if place.names_of(each)]
    if engine and present:
        only = " and ".join(_CALLED[each] for each in present)
        return TokequivError(
            f"{where}: {_needs(engine)}, and this has only {only}. " + _way_out(engine, present[0], where)
        )
    cause = (
        f"{_needs(engine)}, and there is none here" if engine else f"there is no tokenizer here ({_any()})"
    )
    return TokequivError(f"{where}: {cause}. Give the model's folder or its tokenizer file.")


def wrong_file(found: Found, engine: str | None) -> TokequivError:
    where = found.location
    if found.format == "merges.txt":
        return TokequivError(f"{where}: there is no vocab.json beside these merges. Put both in one folder.")
    if engine and found.format:
        lacking = f" with no {EMBEDDED_KEY}" if found.format == "gguf" and engine in ("hf", "js") else ""
        return TokequivError(
            f"{where}: {_needs(engine)}, and this is {_CALLED[found.format]}{lacking}. "
            + _way_out(engine, found.format, where)
        )
    if found.name.lower() in SIDE_FILES:
        return TokequivError(f"{where}: this file is only a part of a tokenizer. Give its folder.")
    if found.name.lower().endswith(".json"):
        read_json(found.path)  # says so if the JSON itself is broken
    return TokequivError(
        f"{where}: this is no tokenizer file that tokequiv knows ({_any()}). "
        "Check that it is the right file, or name its engine, as in hf:FILE."
    )


def _any() -> str:
    return ", ".join(_CALLED.values())


def _needs(engine: str) -> str:
    return (
        f"{_LIBRARIES.get(engine, engine)} needs {' or '.join(_CALLED[f] for f in entry_of(engine).formats)}"
    )


def _way_out(engine: str, present: str, where: str) -> str:
    able = next(name for name, entry in ENGINES.items() if present in entry.formats)
    if "tokenizer.json" in entry_of(engine).formats and present in (
        "sentencepiece",
        "gguf",
        "vocab.txt",
        "characters",
    ):
        return f"`tokequiv convert {where} --out tokenizer.json` makes one."
    return f"Use {able}:{where}, or give another location."
