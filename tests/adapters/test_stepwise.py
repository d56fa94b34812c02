"""A description that is run one stage at a time answers as the library does on the whole file."""

from dataclasses import replace

import pytest

import bare
import real
from auditing import DEMO
from bench.plain import BEFORE_1
from tokequiv.adapters.library import open_library
from tokequiv.adapters.stepwise import Stepwise
from tokequiv.formats.regex_dialects import for_oniguruma
from tokequiv.formats.steps import metaspace_step, split_step
from tokequiv.patches.changes import Lacking, Score
from tokequiv.patches.fitted import patch_of
from tokequiv.patches.members import Members


@pytest.fixture
def stepwise():
    return Stepwise(open_library("tokenizers"), "the test")


@pytest.mark.parametrize("name", ["demo", "gpt2", "t5", "bert", "smollm2", "mistral"])
def test_it_encodes_and_decodes_as_the_library_does(stepwise, name):
    path = DEMO / "tokenizer.json" if name == "demo" else real.tokenizer_json(name)
    description = bare.described("hf", path)
    texts = bare.mixtures(300, [*bare.FRAGMENTS, *(token.content for token in description.added[:4])])
    with bare.opened("hf", path) as whole:
        for on in (True, False):
            options = {"add_special": on, "parse_special": on}
            ids = whole.encode(texts, **options)
            assert bare.differing(texts, ids, stepwise.encode(description, texts, **options)) == []
            assert stepwise.decode(description, ids, skip_special=on) == whole.decode(ids, skip_special=on)
        # A variant on a few words loads only their pieces.
        variant = replace(description, tokens=list(description.tokens))
        for text in texts[:10]:
            assert stepwise.encode(variant, [text], **options) == whole.encode([text], **options)


@pytest.mark.parametrize("piece", ["age", "▁the", "▁"])
def test_a_variant_of_a_unigram_model_answers_as_if_it_were_loaded_whole(stepwise, piece):
    description = bare.described("hf", real.tokenizer_json("t5"))
    texts = bare.mixtures(300, [*bare.FRAGMENTS, "cutage", " the theme", "<unk>", " language\U00013000"])
    options = {"add_special": False, "parse_special": False}
    plain = stepwise.encode(description, texts, **options)
    for change in (Score(description.ids[piece], -3.0), Lacking(Members.of([description.ids[piece]]))):
        variant = patch_of(change, description).edit(description)
        whole = Stepwise(stepwise.library, "the test").encode(variant, texts, **options)
        assert whole != plain
        assert bare.differing(texts, whole, stepwise.encode(variant, texts, **options)) == []


def test_it_runs_an_order_of_steps_that_1_refuses(stepwise):
    steps = [{"type": "Digits", "individual_digits": True}, metaspace_step("first", split=True)]
    assert stepwise.splitter(steps)("a12 b") == ["▁a", "1", "2", "▁b"]


def test_the_engine_for_ggufs_runs_such_an_order_too(tmp_path):
    description = bare.described("hf", DEMO / "tokenizer.json")
    steps = [{"type": "Digits", "individual_digits": True}, metaspace_step("always", split=True)]
    with bare.opened("gguf", next(DEMO.glob("*.gguf"))) as engine:
        engine.run_described(replace(description, normalizer=(), pre_tokenizer=steps), bare.to_tokenizer_json)
        assert bare.encode(engine, "a1") == bare.encode(engine, "a") + bare.encode(engine, "1")
        assert any("one after another" in note for note in engine.notes) != BEFORE_1


@pytest.mark.parametrize(
    ("pattern", "text", "words"),
    [
        (r"\d{1,3}+", "12345", ["123", "45"]),
        (r"a$", "a\na", ["a\n", "a"]),
        (r"^a", "a\nab", ["a", "\nab"]),
        (r"(?m)a$", "a\na", ["a", "\n", "a"]),
        (r"(?s)a.", "a\nb", ["a\n", "b"]),
        (r"(?s:a.).", "a\n\na\nbc", ["a\n\n", "a\nb", "c"]),
        (r"\pL+|\PL", "ab12", ["ab", "1", "2"]),
        (r"\p{L}{2}?", "abcde", ["ab", "cd", "e"]),
        (r"[\xe9\u{1F600}]", "aé😀b", ["a", "é", "😀", "b"]),
        (r"(?P<name>a)", "bab", ["b", "a", "b"]),
        (r"[[a-f]^$]+", "xa^$x", ["x", "a^$", "x"]),
        (r"\w+", "a\u200db²", ["a\u200db", "²"]),
    ],
)
def test_a_fancy_regex_keeps_its_meaning(stepwise, pattern, text, words):
    assert stepwise.splitter([split_step(for_oniguruma(pattern))])(text) == words
