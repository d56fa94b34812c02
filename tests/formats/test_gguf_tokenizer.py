import pytest

import bare
import tiny_gguf
from tokequiv.errors import TokequivError
from tokequiv.formats.gguf_tokenizer import describe_gguf

TEMPLATE = "tokenizer.chat_template"


@pytest.fixture
def described(tmp_path):
    return lambda *args, **kwargs: describe_gguf(tiny_gguf.write(tmp_path / "tiny.gguf", *args, **kwargs))


@pytest.mark.parametrize(
    ("model", "keys", "text", "pieces"),
    [
        ("llama", {}, "ab\n", "<s> ▁ ab <0x0A>"),
        ("llama", {}, "a猫\U0010fe0a\tb", "<s> ▁a <unk> b"),
        ("llama", {}, "a\t\n\t\nb", "<s> ▁a <0x0A> <0x0A> <unk> b"),
        ("llama", {}, " a</s>a<u>", "<s> ▁ ▁a </s> ▁a <u>"),
        ("llama", {"add_bos_token": False, "add_eos_token": True}, "a", "▁a </s>"),
        ("llama", {"add_space_prefix": False}, "a", "<s> a"),
        ("t5", {}, "  a   a ", "▁a ▁a </s>"),
        ("t5", {}, "   ", "</s>"),
        ("t5", {"add_space_prefix": False}, "  a  a ", "▁a ▁a </s>"),
        ("t5", {"remove_extra_whitespaces": False}, " a ", "▁ ▁a ▁ </s>"),
        ("gemma4", {}, "a a\n", "<s> a ▁a <0x0A>"),
        ("gemma4", {"add_bos_token": False, "metaspace.prepend_scheme": "first"}, "a</s>a", "<s> ▁a </s> a"),
        ("gpt2", {}, "ba", "b a"),
        ("gpt2", {"pre": "llama-bpe"}, "ba", "<s> ba"),
        ("gpt2", {"pre": "llama-bpe", "add_bos_token": False}, "ba", "ba"),
        ("bert", {}, "Áb x", "[CLS] a ##b [UNK] [SEP]"),
        ("bert", {"normalizer.lowercase": False}, "A á", "[CLS] A á [SEP]"),
        ("bert", {"normalizer.strip_accents": False}, "Á", "[CLS] á [SEP]"),
    ],
)
def test_keys_shape_the_encoding(tmp_path, model, keys, text, pieces):
    with bare.opened("gguf", tiny_gguf.write(tmp_path / "tiny.gguf", model, keys)) as engine:
        assert [*map(engine.tokenizer.piece, bare.encode(engine, text, add_special=True))] == pieces.split()


@pytest.mark.parametrize(
    ("model", "keys", "cause"),
    [
        ("llama", {"model": None}, "has no tokenizer"),
        ("llama", {"model": "no_vocab"}, "has no tokenizer"),
        ("llama", {"tokens": None}, "has no tokenizer"),
        ("llama", {"model": "plamo2"}, "model is 'plamo2', which tokequiv does not know"),
        ("gpt2", {"pre": "qwen-2"}, "pre is 'qwen-2'.*the nearest is 'qwen2'"),
        ("llama", {"metaspace.prepend_scheme": "often"}, "prepend_scheme is 'often'"),
        ("llama", {"scores": [0.0]}, "scores has 1 entries for 12 tokens"),
        ("llama", {"token_type": [1] * 13}, "token_type has 13 entries for 12 tokens"),
        ("llama", {"scores": [float("nan")] * 12}, "not a finite number"),
        ("llama", {"tokens": [1, 2]}, "tokens is not an array of the right type"),
        ("llama", {"tokens": []}, "has 0 tokens"),
        ("llama", {"tokens": ["a"] * 12}, "'a' 12 times"),
        ("llama", {"tokens": ["\udcff"]}, "not UTF-8"),
        ("llama", {"add_bos_token": "yes"}, "add_bos_token should be of type bool"),
        ("t5", {"scores": None}, "needs tokenizer.ggml.scores"),
        ("t5", {"precompiled_charsmap": b"\xff\0\0\0a"}, "charsmap is cut off"),
        ("gpt2", {"merges": None}, "needs tokenizer.ggml.merges"),
        ("bert", {"unknown_token_id": None}, "needs tokenizer.ggml.unknown_token_id"),
    ],
)
def test_a_bad_tokenizer_is_refused_by_name(described, model, keys, cause):
    with pytest.raises(TokequivError, match=f"tiny.gguf: .*{cause}"):
        described(model, keys)


def test_token_types(described, tmp_path):
    description = described()
    assert [(token.id, token.special) for token in description.added] == [(0, 1), (1, 1), (2, 1), (9, 0)]
    assert description.padding_ids == {11}
    with bare.opened("gguf", tmp_path / "tiny.gguf") as engine:
        assert bare.decode(engine, [1, 7, 8, 9], skip_special=True) == "a\n<u>"


def test_the_name_says_which_tokens_strip_spaces(described):
    assert not any(token.rstrip for token in described().added)
    added = described(others={"general.name": "Phi 3 (phi3)"}).added
    assert [token.content for token in added if token.rstrip] == ["</s>", "<u>"]


def test_serving_and_metadata(described):
    assert described().serving.chat_templates == {}
    templates = {TEMPLATE: "a", f"{TEMPLATE}.rag": "b", f"{TEMPLATE}s": ["rag"]}
    description = described("gpt2", {"eos_token_id": 1, "eot_token_id": 2, "eom_token_id": 3}, templates)
    assert description.serving.special_ids == {"bos": 0, "eos": 1, "eot": 2, "eom": 3}
    assert description.serving.stop_ids == {1, 2, 3}
    assert description.serving.chat_templates == {"default": "a", "rag": "b"}
    assert description.metadata["tokenizer.ggml.pre"] == "gpt-2"
    assert "tokenizer.ggml.tokens" not in description.metadata


@pytest.mark.parametrize(
    ("keys", "note"),
    [
        ({"pre": None}, "pre is missing"),
        ({"eos_token_id": 2**32 - 1}, "outside the vocabulary"),
        ({"clean_spaces": True}, "clean_spaces was switched off"),
    ],
)
def test_what_was_assumed_is_noted(described, keys, note):
    (only,) = described("gpt2", keys).notes
    assert note in only


@pytest.mark.parametrize(
    ("model", "keys", "said"),
    [
        ("gpt2", {"add_eos_token": True}, "eos_token_id is missing, on which llama.cpp aborts"),
        ("gpt2", {"merges": ["a b", "b b"]}, "'b b', which needs a token that the vocabulary lacks"),
        ("llama", {"metaspace.prepend_scheme": "never"}, "add_space_prefix, and adds a prefix"),
        ("llama", {"metaspace.prepend_scheme": "first", "add_space_prefix": False}, "adds no prefix"),
    ],
)
def test_keys_that_contradict_each_other_are_told(described, model, keys, said):
    assert described(model).serving.contradictions == ()
    (only,) = described(model, keys).serving.contradictions
    assert said in only
