"""Each respelling means the same to the tokenizers library."""

import json

import pytest
from tokenizers import Tokenizer

import real
from auditing import DEMO
from tokequiv.formats.respellings import REWRITTEN, SPELLINGS, Document, read_document, respellings


def meaning(text):
    """The library's own account of what it loaded: every token, merge and setting."""
    account = json.loads(Tokenizer.from_str(text).to_str())
    # 1.0 writes a default only if it was given one.
    if account["decoder"]["type"] == "ByteLevel":
        account["decoder"].setdefault("use_regex", True)
    return account | {"model": {key: value for key, value in account["model"].items() if value}}


def tried(document, expected):
    found = dict(respellings(document))
    for name, other in found.items():
        assert other.text() != document.text(), name
        assert meaning(other.text()) == expected, name
    return found


def test_every_spelling_of_the_demo_is_the_demo():
    path = DEMO / "tokenizer.json"
    expected = meaning(path.read_text("utf-8"))
    first = tried(read_document(path), expected)
    second = {name for document in first.values() for name in tried(document, expected)}
    assert second == SPELLINGS.keys() - {REWRITTEN}


@pytest.mark.slow
@pytest.mark.parametrize("name", ["gpt2", "t5", "bert", "smollm2"])
def test_every_spelling_of_a_real_file_is_that_file(name):
    path = real.tokenizer_json(name)
    assert len(tried(read_document(path), meaning(path.read_text("utf-8")))) >= 4


def test_merges_that_no_string_can_spell_stay_pairs():
    for merge in (["a", " "], ["#version", "s"]):
        document = Document({"model": {"vocab": {}, "merges": [merge]}}, escaped=False, indented=False)
        assert "merges-as-strings" not in dict(respellings(document))
