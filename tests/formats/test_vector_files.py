"""Reading and writing golden vectors."""

import contextlib
import gzip
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tokequiv.errors import TokequivError
from tokequiv.formats.description import Serving
from tokequiv.formats.vectors import (
    LLAMA_CPP_OPTIONS,
    SEPARATOR,
    Section,
    Vectors,
    parse_vectors,
    read_vectors,
    vectors_text,
    write_vectors,
)

ROWS = [("a", [1]), ("", []), ("\r\n\u2028\x85\0 é\r", [2, 3]), ("\n", [4])]
SAMPLE = Vectors(
    [
        Section("encode", LLAMA_CPP_OPTIONS, ROWS, "why", "French", round_trip=True),
        Section("decode", {"skip_special": True}, [((1, 2), "a"), ((9,), {"error": "no such id"})]),
        Section("stream", {"skip_special": False}, [(((1,), (2, 3)), ["", "é"])]),
        Section("pair", {}, [(("a", "b"), {"ids": [1, 2], "type_ids": None})]),
        Section("chat", {}, [({"messages": [{"role": "user", "content": "Hi"}]}, [5])]),
    ],
    {"engine": "hf", "version": "1"},
    frozenset({"id-map"}),
    Serving({"eos": 2}, frozenset({2, 3}), {"default": "{{ messages }}"}),
)
TEXT = vectors_text(SAMPLE)
ids = st.lists(st.integers(0, 200_000), max_size=4)
values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(max_size=3),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(["op", "ids", "error"]), inner)
    ),
    max_leaves=6,
)


@pytest.mark.parametrize("name", ["v.jsonl", "v.jsonl.gz"])
def test_what_is_written_is_read(tmp_path, name):
    write_vectors(SAMPLE, tmp_path / name)
    assert read_vectors(tmp_path / name) == SAMPLE


def test_any_line_reader_sees_the_same_lines():
    assert TEXT.splitlines() == TEXT.split("\n")[:-1]
    assert next(iter(json.loads(TEXT.splitlines()[0]).items())) == ("tokequiv_vectors", 1)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_is_read(tmp_path, encoding):
    (tmp_path / "v.jsonl").write_bytes(TEXT.replace("\n", "\r\n\r\n").encode(encoding))
    assert read_vectors(tmp_path / "v.jsonl") == SAMPLE


@given(st.lists(st.tuples(st.text(), ids), max_size=5))
def test_any_rows_come_back(rows):
    vectors = Vectors([Section("encode", LLAMA_CPP_OPTIONS, rows)])
    assert parse_vectors(vectors_text(vectors), "text") == vectors


@given(st.integers(0, TEXT.count("\n") - 1), st.integers(0, 9), values)
def test_a_changed_value_is_read_or_refused(number, place, value):
    lines = [json.loads(line) for line in TEXT.splitlines()]
    keys = list(lines[number]) if isinstance(lines[number], dict) else [0, 1]
    lines[number][keys[place % len(keys)]] = value
    with contextlib.suppress(TokequivError):
        read = parse_vectors("\n".join(map(json.dumps, lines)), "text")
        assert parse_vectors(vectors_text(read), "again") == read


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (TEXT.replace('vectors":1', 'vectors":2').encode(), "version 2.*Upgrade"),
        (TEXT[: TEXT.rindex("\n", 0, -1)].encode(), "cut off"),
        (TEXT[:-5].encode(), "line 15 is not JSON"),
        (TEXT.replace('["a",[1]]', '["a",[-1]]').encode(), "line 3: its second item"),
        (TEXT.replace('["a",[1]]', '["\\ud800",[1]]').encode(), "line 3: it is not an input"),
        (TEXT.replace('"op":"pair"', '"op":"other"').encode(), '"op" is none of'),
        (gzip.compress(TEXT.encode(), mtime=0)[:-20], "gzip data is damaged"),
        (b'{"text": "a"}\n', "first line lacks"),
    ],
)
def test_a_damaged_file_is_refused(tmp_path, data, message):
    (tmp_path / "v.jsonl").write_bytes(data)
    with pytest.raises(TokequivError, match=message):
        read_vectors(tmp_path / "v.jsonl")


def test_llama_cpp_files(tmp_path):
    vectors, path = Vectors([Section("encode", LLAMA_CPP_OPTIONS, ROWS)]), tmp_path / "a.gguf.inp"
    write_vectors(vectors, path)
    assert (tmp_path / "a.gguf.out").read_bytes() == b" 1\n\n 2 3\n 4\n"
    assert read_vectors(path) == vectors
    (tmp_path / "a.gguf.out").write_text(" 1\n")
    with pytest.raises(TokequivError, match="4 texts"):
        read_vectors(path)
    path.write_bytes(("a" + SEPARATOR).replace("\n", "\r\n").encode())
    with pytest.raises(TokequivError, match="line ends were changed"):
        read_vectors(path)
