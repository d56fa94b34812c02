import random
from contextlib import closing
from pathlib import Path

import pytest
from sentencepiece.sentencepiece_model_pb2 import ModelProto

import real
import tiny_gguf
from tokequiv.adapters.base import EngineSettings, Source
from tokequiv.adapters.gguf import GgufEngine
from tokequiv.adapters.hf import HfEngine
from tokequiv.adapters.llamacpp import LlamaCppEngine
from tokequiv.formats.gguf_metadata import read_metadata, write_vocab_only
from tokequiv.formats.gguf_pre import PRE_TOKENIZERS
from tokequiv.formats.tokenizer_json import read_tokenizer_json

SEPARATOR = "\n__ggml_vocab_test__\n"
WITHOUT_VECTORS = ("aquila", "baichuan", "gpt-neox", "nomic-bert-moe")
QUICK = ("bert-bge", "gpt-2", "llama-spm", "phi-3")
SLOW = (
    *("command-r", "deepseek-coder", "deepseek-llm", "falcon", "gemma-4", "llama-bpe", "mpt"),
    *("qwen2", "qwen35", "refact", "starcoder"),
)
ATOMS = (
    *"aZ1.,'é中😀ﬁ\u0301\n\t\0",
    " ",
    " ",
    "   ",
    "'s",
    " !",
    "2024",
    "word",
    "</s>",
    "<|endoftext|>",
    "[MASK]",
)


def opened(engine, path):
    return engine(Source("a", str(path), "a", str(path), path), EngineSettings())


def plain(engine, texts):
    return engine.encode(texts, add_special=False, parse_special=False)


def assert_same(ours, model, size):
    theirs = opened(HfEngine, real.tokenizer_json(model))
    choose = random.Random(0)
    texts = ["".join(choose.choices(ATOMS, k=choose.randrange(9))) for _ in range(500)]
    for add in (False, True):
        for parse in (False, True):
            encoded = theirs.encode(texts, add_special=add, parse_special=parse)
            assert ours.encode(texts, add_special=add, parse_special=parse) == encoded
    ids = [*encoded, *([index] for index in range(0, size, 7))]
    ids += [choose.choices(range(top), k=5) for top in (400, size) for _ in range(500)]
    for skip in (False, True):
        assert ours.decode(ids, skip_special=skip) == theirs.decode(ids, skip_special=skip)
    assert ours.pair([("a", "b")]) == theirs.pair([("a", "b")])


@pytest.mark.parametrize("name", [*QUICK, *(pytest.param(name, marks=pytest.mark.slow) for name in SLOW)])
def test_gives_the_ids_of_llama_cpps_vectors(name):
    path = real.gguf(name)
    engine = opened(GgufEngine, path)
    more = [real.GOLDEN / path.name] if (real.GOLDEN / f"{path.name}.inp").exists() else []
    for stem in (path, *more):
        lines = Path(f"{stem}.out").read_text().splitlines()
        inputs = Path(f"{stem}.inp").read_bytes().decode()
        texts = inputs.removesuffix(SEPARATOR).split(SEPARATOR)
        assert len(texts) >= 46
        assert plain(engine, texts) == [list(map(int, line.split())) for line in lines]


@pytest.mark.slow
@pytest.mark.parametrize("name", WITHOUT_VECTORS)
def test_the_other_real_files_round_trip(name):
    engine, texts = opened(GgufEngine, real.gguf(name)), ["Hello, 世界 2024!"]
    assert engine.decode(plain(engine, texts), skip_special=True) == texts


@pytest.mark.parametrize(
    ("name", "model", "size"), [("gpt-2", "gpt2", 50257), ("bert-bge", "bert", 30522)], ids=["gpt2", "bert"]
)
def test_agrees_with_the_tokenizer_json(name, model, size):
    assert_same(opened(GgufEngine, real.gguf(name)), model, size)


@pytest.mark.parametrize("model", ["mistral", "t5"])
def test_sentencepiece_pieces_agree_with_the_tokenizer_json(tmp_path, model):
    file = real.mistral_file() if model == "mistral" else real.model("t5") / "spiece.model"
    proto = ModelProto.FromString(file.read_bytes())
    keys = {
        "tokens": [piece.piece for piece in proto.pieces],
        "scores": [piece.score for piece in proto.pieces],
        "token_type": [piece.type for piece in proto.pieces],
    }
    if model == "t5":
        keys |= {"eos_token_id": 1, "precompiled_charsmap": proto.normalizer_spec.precompiled_charsmap}
    path = tiny_gguf.write(tmp_path / "a.gguf", "t5" if model == "t5" else "llama", keys)
    assert_same(opened(GgufEngine, path), model, 32000)


def test_a_wrong_pre_shows_in_the_ids(tmp_path):
    write_vocab_only(read_metadata(real.gguf("gpt-2")), tmp_path / "a.gguf", {"tokenizer.ggml.pre": "qwen2"})
    assert plain(opened(GgufEngine, tmp_path / "a.gguf"), ["10"]) == [[16, 15]]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "model"),
    [("llama-bpe", "llama3"), ("deepseek-v3", "deepseek_v3"), ("gpt-4o", "gptoss"), ("smollm", "smollm2")],
)
def test_names_are_spelled_as_their_models_spell_them(name, model):
    description, pre = read_tokenizer_json(real.tokenizer_json(model)), PRE_TOKENIZERS[name]
    assert pre.steps == tuple(description.pre_tokenizer)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["baichuan", "phi-3", "nomic-bert-moe", "gpt-neox", "deepseek-coder"])
def test_defaults_and_added_tokens_are_llama_cpps(name):
    real.need_module("llama_cpp")
    ours, theirs = (opened(engine, real.gguf(name)) for engine in (GgufEngine, LlamaCppEngine))
    added = ours.describe(ours.source, ours.settings).added
    texts = ["", "  Hello,   world 1234 "]
    texts += [form.format(token.content) for token in added for form in ("{}", "a{}b", "a \n{}\n b")]
    with closing(theirs):
        expected = theirs.encode(texts, add_special=True, parse_special=True)
    assert ours.encode(texts, add_special=True, parse_special=True) == expected
