"""A GGUF's key-value metadata, streamed. The tensors after it are never read."""

import hashlib
import struct
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NoReturn, Protocol

from tokequiv.errors import TokequivError
from tokequiv.formats.files import open_binary, refuse_placeholder, replacing
from tokequiv.formats.limits import MAX_FILE_BYTES, MAX_GGUF_ITEMS, MAX_GGUF_KEYS, MAX_MERGES, MAX_NESTING

_MAGIC = b"GGUF"
_VERSIONS = (2, 3)
_BLOCK = 1 << 17
_ALIGNMENT = 32
_UINT8, _UINT32, _INT32, _FLOAT32, _BOOL, _STRING, _ARRAY, _UINT64 = 0, 4, 5, 6, 7, 8, 9, 10
_STRUCT_CODES = dict(enumerate("BbHhIif?")) | dict(enumerate("Qqd", _UINT64))

ValueType = tuple[int, ...]
"""GGUF's code for a value's type; for an array, followed by its items' code."""


class Readable(Protocol):
    def read(self, size: int, /) -> bytes: ...


@dataclass(frozen=True)
class Metadata:
    values: dict[str, Any]
    """Arrays are lists. In a string, bytes that are not UTF-8 are kept as lone surrogates."""
    types: dict[str, ValueType]


def read_metadata(path: Path) -> Metadata:
    refuse_placeholder(path)
    with open_binary(path) as file:
        return parse_metadata(file, path)


def parse_metadata(file: Readable, origin: object) -> Metadata:
    """Reads forward only, and at most one block past the metadata. Short reads are fine."""
    return _Parser(file, origin).metadata()


class _Parser:
    """Memory grows with the bytes that arrive, never with the counts that they claim."""

    def __init__(self, file: Readable, origin: object) -> None:
        self._file = file
        self._origin = origin
        self._buffer = b""
        self._at = 0
        self._received = 0
        self._items = 0
        self._order = "<"
        self._place = "the header"

    def metadata(self) -> Metadata:
        if self._take(4) != _MAGIC:
            self._refuse("this is not a GGUF (it does not begin with the bytes GGUF)", "Give a .gguf file.")
        version = self._take(4)
        self._order = ">" if version.startswith(b"\0\0") else "<"
        (number,) = struct.unpack(self._order + "I", version)
        if number not in _VERSIONS:
            way_out = "Upgrade tokequiv." if number > max(_VERSIONS) else "Convert the model again."
            self._refuse(f"this is GGUF version {number}, and only 2 and 3 are read", way_out)
        self._value(_UINT64)  # the number of tensors
        values: dict[str, Any] = {}
        types: dict[str, ValueType] = {}
        for index in range(self._count(MAX_GGUF_KEYS, "keys")):
            self._place = f"key {index}"
            key = self._value(_STRING)
            self._place = repr(key[:80])
            if key in values:
                self._refuse(f"the key {self._place} is there twice")
            code = self._code()
            types[key] = (code, self._code()) if code == _ARRAY else (code,)
            values[key] = self._array(types[key][1], 0) if code == _ARRAY else self._value(code)
        return Metadata(values, types)

    def _refuse(
        self, cause: str, way_out: str = "Download it again, or convert the model again."
    ) -> NoReturn:
        raise TokequivError(f"{self._origin}: {cause}. {way_out}")

    def _fill(self, size: int) -> None:
        """Make `size` bytes available at the position, which becomes 0."""
        blocks = [self._buffer[self._at :]]
        held = len(blocks[0])
        if self._received - held + size > MAX_FILE_BYTES:
            self._refuse(f"{self._place} takes the metadata past the limit of {MAX_FILE_BYTES >> 20} MiB")
        while held < size:
            blocks.append(self._file.read(_BLOCK))
            if not blocks[-1]:
                self._refuse(f"the file is cut off at byte {self._received}, in {self._place}")
            held += len(blocks[-1])
            self._received += len(blocks[-1])
        self._buffer, self._at = b"".join(blocks), 0

    def _take(self, size: int) -> bytes:
        if self._at + size > len(self._buffer):
            self._fill(size)
        self._at += size
        return self._buffer[self._at - size : self._at]

    def _code(self) -> int:
        code: int = self._value(_UINT32)
        if code not in _STRUCT_CODES and code not in (_STRING, _ARRAY):
            self._refuse(f"{self._place} has the unknown value type {code}")
        return code

    def _count(self, limit: int, what: str) -> int:
        count: int = self._value(_UINT64)
        if count > limit:
            self._refuse(f"{self._place} claims {count} {what}, past the limit of {limit}")
        return count

    def _value(self, code: int) -> Any:
        if code == _STRING:
            return self._take(self._value(_UINT64)).decode(errors="surrogateescape")
        return self._numbers(code, 1)[0]

    def _numbers(self, code: int, count: int) -> tuple[Any, ...]:
        layout = f"{self._order}{count}{_STRUCT_CODES[code]}"
        return struct.unpack(layout, self._take(struct.calcsize(layout)))

    def _array(self, code: int, depth: int) -> list[Any]:
        count = self._count(min(MAX_MERGES, MAX_GGUF_ITEMS - self._items), "items")
        self._items += count
        if code == _STRING:
            return self._strings(count)
        if code != _ARRAY:
            return list(self._numbers(code, count))
        if depth >= MAX_NESTING:
            self._refuse(f"{self._place} is nested more than {MAX_NESTING} deep")
        return [self._array(self._code(), depth + 1) for _ in range(count)]

    def _strings(self, count: int) -> list[str]:
        """The hot loop: a vocabulary and its merges are nearly a million strings."""
        strings: list[str] = []
        length_at = struct.Struct(self._order + "Q").unpack_from
        buffer, at, size = self._buffer, self._at, len(self._buffer)
        for _ in range(count):
            start = at + 8
            if start <= size and (end := start + length_at(buffer, at)[0]) <= size:
                strings.append(buffer[start:end].decode("utf-8", "surrogateescape"))
                at = end
            else:
                self._at = at
                strings.append(self._value(_STRING))
                buffer, at, size = self._buffer, self._at, len(self._buffer)
        self._at = at
        return strings


def write_vocab_only(metadata: Metadata, path: Path, overrides: Mapping[str, Any] | None = None) -> None:
    """The metadata as a little-endian GGUF without tensors. An override of None drops its key."""
    entries = []
    for key, value in {**metadata.values, **(overrides or {})}.items():
        if value is None or key.startswith("split."):
            continue
        kind = metadata.types.get(key) or _type_of(value)
        if kind != (_ARRAY, _ARRAY):  # llama.cpp refuses a file with nested arrays
            entries.append(_packed(key, (_STRING,)) + struct.pack("<I", kind[0]) + _packed(value, kind))
    data = b"".join([_MAGIC, struct.pack("<IQQ", max(_VERSIONS), 0, len(entries)), *entries])
    with replacing(path) as scratch:
        scratch.write_bytes(data + bytes(-len(data) % _ALIGNMENT))


def _type_of(value: Any) -> ValueType:
    """The type that llama.cpp expects of a tokenizer key with such a value."""
    if isinstance(value, bytes):
        return _ARRAY, _UINT8
    if isinstance(value, list | tuple):
        item = _type_of(value[0])[0] if value else _STRING
        return _ARRAY, _INT32 if item == _UINT32 else item
    kinds = (bool, _BOOL), (int, _UINT32), (float, _FLOAT32), (str, _STRING)
    return (next(code for kind, code in kinds if isinstance(value, kind)),)


def _packed(value: Any, kind: ValueType) -> bytes:
    items, head = (value, struct.pack("<IQ", kind[1], len(value))) if kind[0] == _ARRAY else ([value], b"")
    if kind[-1] != _STRING:
        return head + struct.pack(f"<{len(items)}{_STRUCT_CODES[kind[-1]]}", *items)
    encoded = (item.encode("utf-8", "surrogateescape") for item in items)
    return head + b"".join([len(data).to_bytes(8, "little") + data for data in encoded])


def named_families(metadata: Metadata) -> frozenset[str]:
    """The model families in `general.name` whose added tokens strip spaces, which no key can say."""
    name = str(metadata.values.get("general.name", "")).lower().replace("phi3", "phi-3")
    return frozenset(family for family in ("phi-3", "modern-bert") if family in name)


def tokenizer_digest(metadata: Metadata) -> str:
    """Equal for the quantizations of one tokenizer, whatever their key order and byte order."""
    values = metadata.values
    digest = hashlib.sha256(
        ascii((values.get("general.architecture"), sorted(named_families(metadata)))).encode()
    )
    for key in sorted(key for key in values if key.startswith("tokenizer.")):
        digest.update(ascii((key, values[key])).encode())
    return digest.hexdigest()
