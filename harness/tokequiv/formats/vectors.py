"""Golden vectors: stored answers as JSON Lines (docs/vectors.md), or as llama.cpp's .inp and .out."""

import gzip
import json
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from tokequiv.errors import TokequivError
from tokequiv.formats.description import Description, Serving
from tokequiv.formats.files import encoding_of, read_bytes, read_text, replacing
from tokequiv.formats.limits import MAX_FILE_BYTES, MAX_TOKENS
from tokequiv.formats.tokenizer_json import parse_tokenizer_json, to_tokenizer_json

VERSION = 1
KEY = "tokequiv_vectors"
GZIP_MAGIC = b"\x1f\x8b"
SEPARATOR = "\n__ggml_vocab_test__\n"
LLAMA_CPP_OPTIONS = {"add_special": False, "parse_special": False}
"""Those under which llama.cpp's test-tokenizer-0 encodes an .inp file."""
_WAY_OUT = "Restore the file, or record it again."

Row = tuple[Any, Any]
"""An input, with tuples for its lists, and its answer; {"error": message} where the engine refused it."""


@dataclass(frozen=True)
class Section:
    op: str
    options: Mapping[str, bool]
    rows: Sequence[Row]
    about: str = ""
    """The kind of fault that these inputs are there to catch."""
    language: str | None = None
    """Set for ordinary text, on which a finding's impact is measured."""
    round_trip: bool = False
    """Each row's ids also decode to its text."""


@dataclass(frozen=True)
class Vectors:
    sections: Sequence[Section]
    origin: Mapping[str, Any] = field(default_factory=dict)
    """For readers: the engine, its version, the file's hash, the profile and the seed."""
    traits: frozenset[str] = frozenset()
    serving: Serving | None = None
    pipeline: Description | None = None
    """The tokenizer without its vocabulary and merges, to explain differences with."""
    unmerged: Mapping[int, Sequence[int]] = field(default_factory=dict)
    """For each token that only ignore_merges reaches, the ids that the merges give in its place."""

    def expanded(self) -> Iterator[Section]:
        """The sections, with the decoding that a round trip implies as a section of its own."""
        for section in self.sections:
            yield section
            if section.round_trip:
                rows = [(tuple(ids), text) for text, ids in section.rows]
                yield replace(section, op="decode", options={"skip_special": False}, rows=rows)


def _is_text(value: Any) -> bool:
    try:
        return type(value) is str and (value.isascii() or bool(value.encode()))
    except UnicodeEncodeError:  # JSON can spell half a surrogate pair
        return False


def _are_ids(value: Any) -> bool:
    if type(value) is not list or not {int}.issuperset(map(type, value)):
        return False
    return not value or (min(value) >= 0 and max(value) < MAX_TOKENS)


def _list_of(check: Callable[[Any], bool], length: int | None = None) -> Callable[[Any], bool]:
    return lambda value: type(value) is list and length in (None, len(value)) and all(map(check, value))


def _table_of(check: Callable[[Any], bool]) -> Callable[[Any], bool]:
    return lambda value: type(value) is dict and all(map(_is_text, value)) and all(map(check, value.values()))


def _is_conversation(value: Any) -> bool:
    messages = _list_of(lambda message: type(message) is dict)
    return type(value) is dict and messages(value.get("messages")) and _is_text(_line(value))


def _is_encoded_pair(value: Any) -> bool:
    if type(value) is not dict or value.keys() != {"ids", "type_ids"}:
        return False
    return _are_ids(value["ids"]) and (value["type_ids"] is None or _are_ids(value["type_ids"]))


def _is_refusal(value: Any) -> bool:
    return type(value) is dict and _is_text(value.get("error"))


@dataclass(frozen=True)
class _Shape:
    options: tuple[str, ...]
    is_input: Callable[[Any], bool]
    is_answer: Callable[[Any], bool]
    as_input: Callable[[Any], Any] = lambda value: value


_SHAPES = {
    "encode": _Shape(("add_special", "parse_special"), _is_text, _are_ids),
    "decode": _Shape(("skip_special",), _are_ids, _is_text, tuple),
    "stream": _Shape(
        ("skip_special",), _list_of(_are_ids, 2), _list_of(_is_text), lambda both: tuple(map(tuple, both))
    ),
    "pair": _Shape((), _list_of(_is_text, 2), _is_encoded_pair, tuple),
    "chat": _Shape((), _is_conversation, _are_ids),
}


def read_vectors(path: Path) -> Vectors:
    data = read_bytes(path)
    if data.startswith(GZIP_MAGIC):
        try:
            with gzip.open(path) as file:
                data = file.read(MAX_FILE_BYTES)
        except (OSError, EOFError, zlib.error) as error:
            raise TokequivError(f"{path}: the gzip data is damaged ({error}). {_WAY_OUT}") from None
    try:
        text = data.decode(encoding_of(data))
    except UnicodeDecodeError as error:
        raise TokequivError(f"{path}: byte {error.start} is not valid {error.encoding}. {_WAY_OUT}") from None
    has_header = path.suffix != ".inp" and KEY in text.lstrip().partition("\n")[0]
    if SEPARATOR.strip() in text and not has_header:
        return parse_llama_cpp(text, read_text(path.with_suffix(".out")), path)
    return parse_vectors(text, path)


def parse_vectors(text: str, origin: object) -> Vectors:
    # Not splitlines(): a string may hold U+0085 or U+2028 as it is.
    lines = ((number, line) for number, line in enumerate(text.split("\n"), 1) if line.strip())
    number, first = next(lines, (1, ""))
    if KEY not in first:
        raise TokequivError(
            f'{origin}: its first line lacks "{KEY}". Give a file from `tokequiv record`, or an .inp file.'
        )
    sections: list[Section] = []
    rows: list[Row] = []
    try:
        header = json.loads(first)
        vectors = _from_header(header, origin)
        for number, line in lines:  # noqa: B007 (the error names it)
            if type(value := json.loads(line)) is dict:
                sections.append(_section(value, rows := []))
            elif sections:
                rows.append(_row(value, sections[-1]))
            else:
                raise ValueError('a vector comes before any line with an "op"')
    except json.JSONDecodeError as error:
        raise TokequivError(f"{origin}: line {number} is not JSON ({error.msg}). {_WAY_OUT}") from None
    except (ValueError, RecursionError) as error:
        raise TokequivError(f"{origin}: line {number}: {error}. {_WAY_OUT}") from None
    count = sum(len(section.rows) for section in sections)
    if header.get("count", count) != count:
        raise TokequivError(
            f"{origin}: it holds {count} vectors, and its first line says {header['count']!a}, so it was cut "
            f'off or edited. {_WAY_OUT} After an edit of your own, correct "count".'
        )
    return replace(vectors, sections=sections)


def _field(table: Mapping[str, Any], key: str, check: Callable[[Any], bool]) -> Any:
    if (value := table.get(key)) is not None and not check(value):
        raise ValueError(f'"{key}" has a wrong value')
    return value


def _from_header(header: Any, origin: object) -> Vectors:
    version = header.get(KEY) if type(header) is dict else None
    if type(version) is not int or version < 1:
        raise ValueError(f'"{KEY}" is not a version number')
    if version > VERSION:
        raise TokequivError(
            f"{origin}: its format is version {version}; this tokequiv knows {VERSION}. Upgrade tokequiv."
        )
    if (serving := _field(header, "serving", lambda value: type(value) is dict)) is not None:
        stop_ids = _field(serving, "stop_ids", _are_ids)
        serving = Serving(
            _field(serving, "special_ids", _table_of(lambda index: _are_ids([index]))) or {},
            None if stop_ids is None else frozenset(stop_ids),
            _field(serving, "chat_templates", _table_of(_is_text)),
        )
    if (pipeline := header.get("pipeline")) is not None:
        pipeline = parse_tokenizer_json(pipeline, f'{origin}: "pipeline"')
        pipeline = replace(pipeline, unstored=frozenset(_field(header, "unstored", _list_of(_is_text)) or ()))
    unmerged = _field(header, "unmerged", _table_of(_are_ids)) or {}
    return Vectors(
        (),
        {key: value for key in ("engine", "version", "file") if (value := _field(header, key, _is_text))},
        frozenset(_field(header, "traits", _list_of(_is_text)) or ()),
        serving,
        pipeline,
        {int(index): ids for index, ids in unmerged.items()},
    )


def _section(line: Mapping[str, Any], rows: list[Row]) -> Section:
    op = _field(line, "op", _is_text)
    if op not in _SHAPES:
        raise ValueError(f'"op" is none of {", ".join(_SHAPES)}')
    options = {name: line.get(name) for name in _SHAPES[op].options}
    if not all(type(value) is bool for value in options.values()):
        raise ValueError(f"{op} needs {' and '.join(options)}, as true or false")
    return Section(
        op,
        {name: bool(value) for name, value in options.items()},
        rows,
        _field(line, "about", _is_text) or "",
        _field(line, "language", lambda value: _is_text(value) and op == "encode"),
        bool(_field(line, "round_trip", lambda value: value is False or (value is True and op == "encode"))),
    )


def _row(value: Any, section: Section) -> Row:
    shape = _SHAPES[section.op]
    if type(value) is not list or len(value) != 2 or not shape.is_input(value[0]):
        raise ValueError(f"it is not an input for {section.op} and its answer")
    if not (shape.is_answer(value[1]) or (_is_refusal(value[1]) and not section.round_trip)):
        raise ValueError(f"its second item is no answer to {section.op}")
    return shape.as_input(value[0]), value[1]


def parse_llama_cpp(inputs: str, outputs: str, origin: object) -> Vectors:
    if SEPARATOR not in inputs:
        raise TokequivError(
            f"{origin}: its line ends were changed, and its texts with them. "
            "Check it out again with `*.inp -text` in .gitattributes."
        )
    texts = inputs.removesuffix(SEPARATOR).split(SEPARATOR)
    lines = outputs.removesuffix("\n").split("\n")
    if len(lines) != len(texts):
        raise TokequivError(
            f"{origin}: it holds {len(texts)} texts, and its .out file {len(lines)} lines. {_WAY_OUT}"
        )
    rows = []
    for number, (text, line) in enumerate(zip(texts, lines, strict=True), 1):
        ids = [int(part) if part.isdecimal() and len(part) < 10 else -1 for part in line.split()]
        if not _are_ids(ids):
            raise TokequivError(f"{origin}: line {number} of the .out file is not a row of ids. {_WAY_OUT}")
        rows.append((text, ids))
    return Vectors([Section("encode", LLAMA_CPP_OPTIONS, rows)])


def _line(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":")) + "\n"


def size_of(row: Row) -> int:
    return len(_line(row).encode())


def vectors_text(vectors: Vectors) -> str:
    header = {KEY: VERSION, **vectors.origin, "count": sum(len(each.rows) for each in vectors.sections)}
    header["traits"] = sorted(vectors.traits)
    if serving := vectors.serving:
        header["serving"] = {
            "special_ids": serving.special_ids,
            "stop_ids": None if serving.stop_ids is None else sorted(serving.stop_ids),
            "chat_templates": serving.chat_templates,
        }
    if pipeline := vectors.pipeline:
        header["pipeline"] = to_tokenizer_json(replace(pipeline, tokens=(), merges=(), scores=()))
        header |= {"unstored": sorted(pipeline.unstored), "unmerged": vectors.unmerged}
    lines = [json.dumps(header, separators=(",", ":")) + "\n"]
    for section in vectors.sections:
        labels = {name: getattr(section, name) for name in ("round_trip", "about", "language")}
        lines.append(_line({"op": section.op, **section.options, **{k: v for k, v in labels.items() if v}}))
        lines += map(_line, section.rows)
    # Many a language's line reader would end a line at these.
    text = "".join(lines)
    for char in "\x85\u2028\u2029":
        text = text.replace(char, f"\\u{ord(char):04x}")
    return text


def is_llama_cpp(path: Path) -> bool:
    return path.suffix in (".inp", ".out")


def files_of(path: Path) -> list[Path]:
    """Every file that `write_vectors` replaces."""
    return [path.with_suffix(".inp"), path.with_suffix(".out")] if is_llama_cpp(path) else [path]


def write_vectors(vectors: Vectors, path: Path) -> None:
    """The name decides the format. For .inp, the vectors must all be ids under LLAMA_CPP_OPTIONS."""
    if is_llama_cpp(path):
        rows = [row for section in vectors.sections for row in section.rows]
        with replacing(path.with_suffix(".inp")) as inputs, replacing(path.with_suffix(".out")) as outputs:
            inputs.write_bytes("".join(text + SEPARATOR for text, _ in rows).encode())
            outputs.write_bytes("".join("".join(f" {i}" for i in ids) + "\n" for _, ids in rows).encode())
        return
    data = vectors_text(vectors).encode()
    with replacing(path) as scratch:
        scratch.write_bytes(gzip.compress(data, 6, mtime=0) if path.suffix == ".gz" else data)
