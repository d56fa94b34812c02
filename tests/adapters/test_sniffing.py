"""A file's format is told by its structure, whatever its tokens, texts and templates spell."""

import gzip
import json

import pytest

from auditing import audit, demo_copy
from source_files import write_byte_tokenizer
from tokequiv.adapters.locate.sniff import sniff
from tokequiv.formats.vectors import SEPARATOR, read_vectors

TELLING_TEXTS = [
    *(
        "tokequiv_vectors",
        '"tokequiv_vectors": 1',
        "__ggml_vocab_test__",
        "token_bytes",
        "default_vocab_size",
    ),
    *("version", "vocab", ":true", ":{ ", '"}', "\\", "\u2028__ggml_vocab_test__\u2028", "GGUF"),
]


def format_of(tmp_path, content, name="file"):
    (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return sniff(tmp_path / name)


@pytest.mark.parametrize("indent", [None, 1])
@pytest.mark.parametrize("text", TELLING_TEXTS)
def test_no_token_or_template_decides_the_format(tmp_path, text, indent):
    def spelled(content):
        return json.dumps(content, indent=indent, ensure_ascii=False)

    tokenizer = spelled(json.loads(write_byte_tokenizer(tmp_path / "a.json", [text]).read_bytes()))
    vocabulary = {text: 1, "a": 0, "b": 2}
    assert format_of(tmp_path, tokenizer) == "tokenizer.json"
    assert format_of(tmp_path, spelled(vocabulary)) == "vocab.json"
    assert format_of(tmp_path, gzip.compress(spelled(vocabulary).encode())) is None
    assert format_of(tmp_path, spelled({"chat_template": text, "tokens": vocabulary})) is None
    assert format_of(tmp_path, f"[PAD]\n{text}\n", "vocab.txt") == "vocab.txt"


@pytest.mark.parametrize("text", [*TELLING_TEXTS[:2], "GGUF", '{"a": 1, "b": 2, "c": 3}', "#version: 0.2"])
def test_no_first_text_hides_llama_cpps_vectors(tmp_path, text):
    (tmp_path / "a.out").write_text(" 1\n")
    assert format_of(tmp_path, text + SEPARATOR, "a.inp") == "vectors"
    assert read_vectors(tmp_path / "a.inp").sections[0].rows == [(text, [1])]


@pytest.mark.parametrize(
    "content",
    [
        '{"tokequiv_vectors": 1}',
        '{"engine": "hf", "tokequiv_vectors": 1}\n',
        '{"tokequiv_vectors": 1, "seed": 0, "count": 0}\n{"op": "pair"}\n',
    ],
)
def test_a_header_of_any_shape_makes_vectors(tmp_path, content):
    assert format_of(tmp_path, content) == "vectors"
    assert format_of(tmp_path, gzip.compress(content.encode())) == "vectors"


def test_a_tokenizer_with_the_token_tokequiv_vectors_is_audited(tmp_path):
    path = demo_copy(tmp_path, lambda content: content["model"]["vocab"].update(tokequiv_vectors=2000))
    report = audit(path, path, cases="same_")
    assert (report.verdict, [source.engine for source in report.sources]) == ("agree", ["hf", "hf"])
