"""GGUFs as they are published: in shards, in many quantizations, and with a tokenizer.json inside."""

import hashlib
import re
from collections.abc import Sequence
from dataclasses import replace
from operator import eq
from pathlib import Path
from typing import Any

from tokequiv.adapters.locate.place import Found, Place
from tokequiv.errors import TokequivError
from tokequiv.formats.files import cache_dir, read_head, write_text
from tokequiv.formats.gguf_metadata import read_metadata, tokenizer_digest

EMBEDDED_KEY = "tokenizer.huggingface.json"
_SHARD = re.compile(r"-(\d{5})(-of-\d{5}\.gguf)$", re.IGNORECASE)
_QUANTIZATION = re.compile(
    r"(?<![a-z0-9])(?:(?:ud-|i1-)?[it]?q\d(?:_[a-z0-9]+)*|b?fp?(?:16|32)|mxfp4(?:_moe)?|gguf)(?![a-z0-9])",
    re.IGNORECASE,
)
# These two keys come first, so a large vocabulary need not be read. Twelve bytes give a type and a length.
_ACCESSORY = re.compile(
    rb"general\.(?:type|architecture).{12}(?:mmproj|adapter|imatrix|clip|controlvector)", re.DOTALL
)
_SHARE_OF_ONE_VOCABULARY = 0.9


def first_shard_name(name: str) -> str:
    return _SHARD.sub(r"-00001\2", name)


def first_shard(place: Place, name: str) -> str:
    """Only the first shard of a split model has the metadata."""
    first = first_shard_name(name)
    if first != name and first not in place.files:
        raise TokequivError(
            f"{place.location_of(name)}: a split model's tokenizer is in its first shard, {first}, "
            "which is not beside it. Download that one."
        )
    return first


def gguf_files(place: Place) -> list[tuple[Place, str]]:
    """One file for each model here, and in subfolders such as Q4_K_M."""
    places = [place, *(place.below(name) for name in place.subfolders if _QUANTIZATION.search(name))]
    files = ((each, first_shard(each, name)) for each in places for name in each.names_of("gguf"))
    return list(dict.fromkeys(files))


def distinct_ggufs(files: Sequence[tuple[Place, str]]) -> list[Found]:
    """One file for each tokenizer, the commonest first."""
    groups: dict[str, list[Found]] = {}
    for place, name in files:
        found = place.take(name)
        if not _is_accessory(found.path):
            groups.setdefault(_digest(found.path) if len(files) > 1 else "", []).append(found)
    ranked = sorted(groups.values(), key=len, reverse=True)
    return [_standing_for(group, ranked[0][0]) for group in ranked]


def _is_accessory(path: Path) -> bool:
    """A file that goes with a model, and is not meant to have a tokenizer."""
    return path.is_file() and _ACCESSORY.search(read_head(path)) is not None


def _digest(path: Path) -> str:
    try:
        return tokenizer_digest(read_metadata(path))
    except TokequivError:
        return str(path)  # its engine will say what is wrong


def _standing_for(group: Sequence[Found], commonest: Found) -> Found:
    first, *others = group
    notes = list(first.notes)
    if first is not commonest:
        notes.append(f"The tokenizer of {first.name} differs from that of its sibling {commonest.name}.")
    if others:
        names = ", ".join(each.name for each in others)
        notes.append(f"{len(group)} GGUFs hold this same tokenizer, audited once: {first.name}, {names}.")
    return replace(first, notes=tuple(notes))


def one_family(found: Sequence[Found]) -> bool:
    """They are builds of one model, going by their names or else by their vocabularies."""
    return all(
        _model_name(each) == _model_name(found[0]) or _similar(found[0].path, each.path) for each in found[1:]
    )


def _model_name(found: Found) -> str:
    return re.sub(r"[\W_]", "", _QUANTIZATION.sub("", _SHARD.sub("", found.name))).lower()


def _similar(one: Path, other: Path) -> bool:
    ours, theirs = (_value(path, "tokenizer.ggml.tokens") for path in (one, other))
    if not isinstance(ours, Sequence) or not isinstance(theirs, Sequence):
        return True  # damaged, which is for its engine to report
    return bool(sum(map(eq, ours, theirs)) >= _SHARE_OF_ONE_VOCABULARY * min(len(ours), len(theirs)))


def _value(path: Path, key: str) -> Any:
    try:
        return read_metadata(path).values.get(key)
    except TokequivError:
        return None


def embedded_tokenizer(gguf: Found) -> Found | None:
    """The tokenizer.json inside a GGUF, written to the cache."""
    text = _value(gguf.path, EMBEDDED_KEY)
    if not text or not isinstance(text, str):
        return None
    data = text.encode(errors="replace")
    path = cache_dir() / "embedded" / hashlib.sha256(data).hexdigest() / "tokenizer.json"
    if not path.is_file():
        write_text(path, data.decode())
    note = f"This is the {EMBEDDED_KEY} embedded in {gguf.name}."
    return Found("tokenizer.json", gguf.name, gguf.location, path.absolute(), None, (note,))
