import gzip
import json
import os
import tracemalloc
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tokequiv.errors import TokequivError
from tokequiv.formats import streams
from tokequiv.formats.files import packaged
from tokequiv.inputs import unicode
from tokequiv.inputs.corpora import CHUNK_CHARS, Entry, check_corpus, shipped, user_corpus

NAMES = ("prose", "code", "chat", "hazards")
TEXTS = ["  padded\t", "", "e\u0301 \ufeff\0😀", "a\r\nb\u2028c\x85d"]
OBJECTS = [{"text": text} for text in TEXTS]
ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-32")


def texts_of(path, content, encoding="utf-8"):
    path.write_bytes(content.encode(encoding))
    return [entry.text for entry in user_corpus(path)]


def test_shipped_entries_are_labelled_and_unique():
    entries = [entry for name in NAMES for entry in shipped(name)]
    assert all(entry.id and entry.catches for entry in entries)
    assert (
        len({entry.id for entry in entries})
        == len({entry.text.encode() for entry in entries})
        == len(entries)
    )


def test_prose_has_six_texts_in_each_language_that_the_readme_counts():
    counts = Counter(entry.language for entry in shipped("prose"))
    assert min(counts.values()) >= 6
    assert f"in {len(counts)} languages" in (packaged("corpora") / "README.md").read_text("utf-8")


@pytest.mark.parametrize("name", NAMES)
def test_invisible_characters_are_escaped_in_the_shipped_files(name):
    chars = set((packaged("corpora") / f"{name}.jsonl").read_text("utf-8"))
    assert {char for char in chars if unicode.category(char)[0] in "CZ"} == {" ", "\n"}


@pytest.mark.parametrize("encoding", ENCODINGS)
@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.jsonl", "".join(json.dumps(item, ensure_ascii=False) + "\n" for item in OBJECTS)),
        ("a.NDJSON", "\n\n".join(map(json.dumps, TEXTS))),
        ("a.json", json.dumps(TEXTS)),
        ("a.json", json.dumps(OBJECTS, indent=2)),
        ("lines.json", "\n".join(map(json.dumps, OBJECTS))),
        ("a.jsonl.txt", "\n".join(map(json.dumps, OBJECTS))),
    ],
    ids=["objects", "strings", "array", "indented", "lines-as-json", "misnamed"],
)
def test_json_texts_come_back_exactly(tmp_path, name, content, line_end, encoding):
    assert texts_of(tmp_path / name, content.replace("\n", line_end), encoding) == TEXTS


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_plain_text_is_cut_into_paragraphs_with_its_line_ends(tmp_path, encoding):
    paragraphs = ["[1] é\r\n two \r\n\r\n \r\n", "\tthree\rfour\n\n", "\ufefffive"]
    assert texts_of(tmp_path / "a.txt", "".join(paragraphs), encoding) == paragraphs


def test_a_long_paragraph_is_cut_in_the_same_places_under_crlf(tmp_path):
    chunks = texts_of(tmp_path / "lf", "a line\n" * 2000)
    assert max(map(len, chunks)) < CHUNK_CHARS + 7
    assert texts_of(tmp_path / "crlf", "a line\r\n" * 2000) == [c.replace("\n", "\r\n") for c in chunks]


def test_nothing_is_lost_where_a_buffer_ends(tmp_path, monkeypatch):
    monkeypatch.setattr(streams, "MAX_LINE_CHARS", 3)
    monkeypatch.setattr(streams, "_BLOCK_CHARS", 1)

    @given(st.lists(st.lists(st.sampled_from('a \r\n"\\😀[')).map("".join), min_size=1))
    def check(texts):
        items = [{"ok": False, "score": -1.5e-7, "text": text} for text in texts]
        assert texts_of(tmp_path / "a.json", json.dumps(items)) == texts
        assert "".join(texts_of(tmp_path / "a.txt", "a" + "".join(texts))) == "a" + "".join(texts)

    check()


def test_an_entry_keeps_its_own_labels_or_gets_the_files_name(tmp_path):
    path = tmp_path / "mine.jsonl"
    path.write_text('{"id": 7, "text": "a", "language": "Welsh", "catches": "x"}\n"b"\n')
    assert list(user_corpus(path)) == [
        Entry("7", "a", "x", "Welsh"),
        Entry("mine.jsonl#2", "b", "", "mine.jsonl"),
    ]


def test_a_folder_is_read_in_order_without_its_clutter(tmp_path):
    (tmp_path / "sub é").mkdir()
    (tmp_path / "sub é" / "loop").symlink_to(tmp_path)
    files = {"b.html": "<html>", "a.json": '["a"]', "sub é/c": "c", ".DS_Store": "\0" * 9, "empty.py": ""}
    for name, content in files.items():
        (tmp_path / name).write_text(content)
    assert [(e.id, e.text) for e in user_corpus(tmp_path)] == [
        ("a.json#1", "a"),
        ("b.html:1", "<html>"),
        ("sub é/c:1", "c"),
    ]


REFUSED = [
    ("a.jsonl", b'"a"\n\n"\\ud83d"\n', "line 3, holds the lone surrogate U.D83D"),
    ("a.jsonl", b'"a"\n{"body": "b"}', "line 2, has no \"text\" field .it has .'body'"),
    ("a.json", b'[\n"a",\n{"text": null}]', "line 3, holds no string"),
    ("a.jsonl", b'{"text": "a", "text": "b"}', "same key twice at line 1"),
    ("a.jsonl", b'"a"\n{"text": "b', "cut off at line 2"),
    ("a.jsonl", b'"a"\n{text}\n"c"', "not valid JSON .* at line 2"),
    ("a.jsonl", b'["a", "b"]\n["c"]', "more follows the JSON array at line 2"),
    ("a.json", b'["a",\n"b"', "cut off at line 2"),
    ("a.json", b'["a" "b"]', "not valid JSON"),
    ("a.json", b"[" * 100_000, "nested too deeply"),
    ("a.json", b"[]", "holds no text"),
    ("a.txt", b"", "empty"),
    ("a.txt", b"line\n" * 5000 + b"caf\xe9\n", "line 5001 is not valid utf-8"),
    ("a.txt", "a\nb\n\ud800c".encode("utf-16", "surrogatepass"), "line 3 is not valid utf-16"),
    ("a.txt", "some text".encode("utf-16-le"), "UTF-16 without a byte order mark"),
    ("a.txt.gz", gzip.compress(b"text", mtime=0), "UTF-8 text"),
    ("a.txt", b"version https://git-lfs.github.com/spec/v1\n", "Git LFS"),
    ("a.jsonl", b"<!DOCTYPE html>", "saved HTML page"),
]


@pytest.mark.parametrize(("name", "content", "message"), REFUSED, ids=[case[2] for case in REFUSED])
def test_a_bad_corpus_is_refused_with_its_name_and_the_cause(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(TokequivError, match=f"{name}: .*{message}"):
        check_corpus(tmp_path / name)


def test_what_is_no_corpus_is_refused(tmp_path):
    with pytest.raises(TokequivError, match="holds no text"):
        check_corpus(tmp_path)
    with pytest.raises(TokequivError, match="cannot be read"):
        check_corpus(tmp_path / "missing.txt")
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(TokequivError, match="cannot be a pipe"):
        check_corpus(tmp_path / "pipe")


def test_an_endless_value_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(streams, "MAX_ITEM_CHARS", 1000)
    with pytest.raises(TokequivError, match="longer than 1,000 characters"):
        texts_of(tmp_path / "a.json", '{"data": [' + '"a",\n' * 100_000)


@pytest.mark.parametrize("name", ["a.txt", "a.jsonl", "a.json"])
def test_ten_times_the_corpus_takes_no_more_memory(tmp_path, name):
    def peak(count):
        texts = ["word " * 1000] * count
        spelled = {"a.txt": "\n".join(texts), "a.jsonl": "\n".join(map(json.dumps, texts))}
        (tmp_path / name).write_text(spelled.get(name) or json.dumps(texts))
        tracemalloc.start()
        try:
            check_corpus(tmp_path / name)
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert peak(7000) < 1.2 * peak(700)
