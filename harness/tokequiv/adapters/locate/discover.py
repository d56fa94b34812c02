"""Which of a place's files is its tokenizer in a given format."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import PurePath

from tokequiv.adapters.locate.ggufs import distinct_ggufs, gguf_files, one_family
from tokequiv.adapters.locate.place import Found, Place
from tokequiv.adapters.locate.sniff import USUAL_NAMES
from tokequiv.errors import TokequivError
from tokequiv.formats.files import sha256_of

_MOST_CHOICES = 30
_DEEPEST = 2  # the Hub's cache keeps a model in snapshots/COMMIT


def find(place: Place, file_format: str, beside: Found | None = None) -> list[Found]:
    """The tokenizer of that format, to go with `beside`. Only GGUFs can be several: odd siblings follow."""
    if file_format == "gguf":
        return _find_ggufs(place, beside)
    names = place.names_of(file_format)
    if not names or (file_format == "vocab.json" and not place.names_of("merges.txt")):
        return []
    usual = [name for name in names if name.lower() in USUAL_NAMES]
    best = [name for name in names if _named_alike(name, beside)] or usual or names
    if len(best) > 1 and len({sha256_of(place.fetch(name)) for name in best}) > 1:
        raise several(place, map(place.location_of, names))
    found = place.take(best[0])
    if others := [name for name in names if name not in best]:
        note = f"{found.name} was taken. To audit {', '.join(others)}, also in its folder, name the file."
        found = replace(found, notes=(*found.notes, note))
    return [found]


def _find_ggufs(place: Place, beside: Found | None) -> list[Found]:
    files = gguf_files(place)
    if beside and beside.name.lower() not in USUAL_NAMES:
        files = [each for each in files if _named_alike(each[1], beside)] or files
    found = distinct_ggufs(files)
    if not one_family(found):
        raise several(place, (each.location for each in found))
    return found


def _named_alike(name: str, other: Found | None) -> bool:
    """a.json goes with a.model, and a.gguf.inp with a.gguf."""
    return other is not None and PurePath(other.name).stem.lower() in (
        PurePath(name).stem.lower(),
        name.lower(),
    )


def inner_places(place: Place, depth: int = _DEEPEST) -> Sequence[Place]:
    """The nearest folders below this one that may hold a tokenizer."""
    places: list[Place] = []
    for inner in map(place.below, place.subfolders if depth else ()):
        places += [inner] if any(map(inner.may_be_tokenizer, inner.files)) else inner_places(inner, depth - 1)
    return places


def several(place: Place, locations: Iterable[str]) -> TokequivError:
    return TokequivError(
        f"{place.location_of()}: it holds several tokenizers. Name one of them:{listed(locations)}"
    )


def listed(locations: Iterable[str]) -> str:
    choices = sorted(locations)
    if len(choices) > _MOST_CHOICES:
        choices[_MOST_CHOICES:] = [f"and {len(choices) - _MOST_CHOICES} more"]
    return "".join(f"\n  {choice}" for choice in choices)
