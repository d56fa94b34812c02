"""Source strings, resolved to engines and local files."""

import os
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import PurePath

from tokequiv.adapters.base import Source
from tokequiv.adapters.locate.discover import find, inner_places, several
from tokequiv.adapters.locate.ggufs import embedded_tokenizer, first_shard
from tokequiv.adapters.locate.location import local_path, open_location
from tokequiv.adapters.locate.place import DEMO, Found, Place
from tokequiv.adapters.locate.refusals import nothing_to_load, wrong_file
from tokequiv.adapters.locate.spec import engine_named, split_spec, without_release
from tokequiv.adapters.releases import release_of
from tokequiv.adapters.table import ENGINES, entry_of, native_engine
from tokequiv.errors import TokequivError
from tokequiv.formats.files import refuse_placeholder

TOKENIZER_FORMATS = (
    "tokenizer.json",
    "sentencepiece",
    "gguf",
    "vocab.json",
    "tiktoken",
    "rwkv",
    "vocab.txt",
    "characters",
)
_DISCOVERED_ENGINES = ("hf", "spm", "gguf", "bpe", "js")
_ENCODING_NAME = re.compile(r"[\w-]+")


@dataclass(frozen=True)
class Resolved:
    sources: tuple[Source, ...]
    """The reference comes first."""
    errors: tuple[tuple[str, str, str], ...] = ()
    """(spec, engine, message) for each candidate that did not resolve; the engine is "" if unknown."""


@dataclass(frozen=True)
class _Match:
    source: Source
    found: Found | None = None
    place: Place | None = None


def resolve(spec: str, *, offline: bool = False) -> Source:
    return _resolve(*split_spec(spec), offline)[0].source


def resolve_all(
    specs: Sequence[str], *, engines: Sequence[str] | None = None, offline: bool = False
) -> Resolved:
    """The named sources, then those found beside a reference that is alone or comes with `engines`."""
    if not specs:
        raise TokequivError("No source was given. Name a file, a folder or a Hub id, or try `demo`.")
    named = engines is not None
    searched = _DISCOVERED_ENGINES if len(specs) == 1 else ()
    wanted = searched if engines is None else tuple(dict.fromkeys(map(engine_named, engines)))
    matches = _resolve(*split_spec(specs[0]), offline)
    errors: list[tuple[str, str, str]] = []
    for spec in specs[1:]:
        engine = None
        try:
            engine, location = split_spec(spec)
            matches += _resolve(engine, location, offline)
        except TokequivError as error:
            errors.append((spec, without_release(engine or ""), str(error)))
    for engine in wanted:
        try:
            beside = _beside(matches[0], without_release(engine), named, released="@" in engine)
            _add_new(matches, _on_release(beside, engine, offline), named)
        except TokequivError as error:
            errors.append((f"{engine}:{matches[0].source.location}", without_release(engine), str(error)))
    if not named or "hf" in wanted:
        ggufs = [match.found for match in matches if match.found and match.found.format == "gguf"]
        embedded = filter(None, map(embedded_tokenizer, ggufs))
        _add_new(matches, [_match("hf", found) for found in embedded], named)
    return Resolved(_numbered([match.source for match in matches]), tuple(errors))


def _resolve(engine: str | None, location: str, offline: bool) -> list[_Match]:
    matches = _locate(engine and without_release(engine), location, offline)
    return _on_release(matches, engine or "", offline)


def _on_release(matches: list[_Match], engine: str, offline: bool) -> list[_Match]:
    """For `engine@VERSION`, the sources are named by the version that was installed."""
    name, _, version = engine.partition("@")
    if not version or not matches:
        return matches
    release = release_of(name, version, offline=offline)
    label = f"{name}@{release.version}"
    return [
        replace(m, source=replace(m.source, id=label, spec=f"{label}:{m.source.location}", release=release))
        for m in matches
    ]


def _locate(engine: str | None, location: str, offline: bool) -> list[_Match]:
    """More than one only for a place whose GGUFs disagree."""
    if engine and not _names_a_file(engine, location):
        return [_without_file(engine, location)]
    place, name = open_location(location, offline=offline)
    if name:
        found = _named_file(place, name, engine)
        return [_match(engine or native_engine(found.format), found, place)]
    formats = entry_of(engine).formats if engine else TOKENIZER_FORMATS
    if files := _first_of(place, formats):
        return [
            _match(engine or native_engine(found.format), found, place, whole=location) for found in files
        ]
    if engine and (whole := _whole_folder(engine, place)):
        return whole
    inner = inner_places(place)
    if len(inner) > 1:
        raise several(place, (each.location_of() for each in inner))
    if inner and (files := _first_of(inner[0], formats)):
        return [_match(engine or native_engine(found.format), found, inner[0]) for found in files]
    raise nothing_to_load(place, engine)


def _names_a_file(engine: str, location: str) -> bool:
    formats = entry_of(engine).formats
    if "tiktoken" in formats and location != DEMO and _ENCODING_NAME.fullmatch(location):
        return os.path.lexists(local_path(location))
    return bool(formats)


def _named_file(place: Place, name: str, engine: str | None) -> Found:
    inputs = f"{PurePath(name).stem}.inp"
    if name.endswith(".out") and inputs in place.files:
        name = inputs
    found = place.take(first_shard(place, name))
    refuse_placeholder(found.path)
    if found.format == "merges.txt":
        found = next(iter(find(place, "vocab.json", found)), found)
    formats = entry_of(engine).formats if engine else (*TOKENIZER_FORMATS, "vectors")
    if found.format in formats or (engine and not found.format):  # the engine knows best what is wrong
        return found
    if found.format == "gguf" and "tokenizer.json" in formats and (embedded := embedded_tokenizer(found)):
        return embedded
    raise wrong_file(found, engine)


def _beside(reference: _Match, engine: str, named: bool, *, released: bool) -> list[_Match]:
    """What an engine can load in the reference's place; the reference's own file stands for its format."""
    formats, own, place = entry_of(engine).formats, reference.found, reference.place
    if engine == reference.source.engine:
        another_release = named and (released or reference.source.release)
        return [_without_release(reference)] if another_release else []
    if engine not in ENGINES and own:
        return [_without_file(engine, str(own.path))]
    if not formats or not place:
        if named:
            raise TokequivError(f"{engine} has no file to load here. Give it as a source: {engine}:LOCATION.")
        return []
    files = [own] if own and own.format in formats else _first_of(place, formats, own)
    if named and not files and own and own.format == "gguf" and "tokenizer.json" in formats:
        files = list(filter(None, [embedded_tokenizer(own)]))
    if named and not files:
        raise nothing_to_load(place, engine)
    return [_match(engine, found) for found in files]


def _without_release(match: _Match) -> _Match:
    source = match.source
    return (
        _match(source.engine, match.found) if match.found else _without_file(source.engine, source.location)
    )


def _first_of(place: Place, formats: Sequence[str], beside: Found | None = None) -> list[Found]:
    return next((files for each in formats if (files := find(place, each, beside))), [])


def _whole_folder(engine: str, place: Place) -> list[_Match]:
    """AutoTokenizer also reads files that no other engine does, such as Marian's source.spm."""
    has_config = {"tokenizer_config.json", "config.json"}.intersection(place.files)
    if engine == "transformers" and has_config and (folder := place.side_folder()):
        return [_match(engine, Found(None, "", place.location_of(), folder, folder, place.notes), place)]
    return []


def _match(engine: str, found: Found, place: Place | None = None, *, whole: str | None = None) -> _Match:
    spec = f"{engine}:{found.location}"
    source = Source(
        engine, spec, engine, found.location, found.path, found.folder, whole=whole, notes=found.notes
    )
    return _Match(source, found, place)


def _without_file(engine: str, location: str) -> _Match:
    return _Match(Source(engine, f"{engine}:{location}", engine, location))


def _what_runs(source: Source) -> object:
    return source.engine, source.path, source.release


def _add_new(matches: list[_Match], more: Sequence[_Match], named: bool) -> None:
    for match in more:
        if all(_what_runs(each.source) != _what_runs(match.source) for each in matches):
            matches.append(replace(match, source=replace(match.source, named=named)))


def _numbered(sources: Sequence[Source]) -> tuple[Source, ...]:
    seen: Counter[str] = Counter()
    numbered = []
    for source in sources:
        seen[source.id] += 1
        count = seen[source.id]
        numbered.append(replace(source, id=f"{source.id}-{count}") if count > 1 else source)
    return tuple(numbered)
