"""The writers, judged by real llama.cpp, sentencepiece, transformers and transformers.js."""

import json
import subprocess
import sys
from dataclasses import replace

import pytest
from gguf import GGUFReader

import real
from auditing import DEMO, ROOT
from bare import (
    FRAGMENTS,
    corpus_lines,
    described,
    differing,
    encoded,
    llama_cpp,
    mixtures,
    opened,
    vendored_llama_cpp,
)
from tokequiv.errors import TokequivError
from tokequiv.explain.pre_names import matching_pre_names
from tokequiv.formats.description import AddedToken, Description, Serving
from tokequiv.formats.write_gguf import write_gguf
from tokequiv.formats.write_tokenizer_json import files_written, write_tokenizer_json

pytestmark = pytest.mark.library
WITH_VECTORS = [
    "bert-bge",
    "command-r",
    "deepseek-coder",
    "deepseek-llm",
    "falcon",
    "gpt-2",
    "llama-bpe",
    "llama-spm",
    "mpt",
    "phi-3",
    "qwen2",
    "refact",
    "starcoder",
]
WITHOUT_VECTORS = ["aquila", "baichuan", "gemma-4", "gpt-neox", "nomic-bert-moe", "qwen35"]
PUBLISHED = {"qwen3": "qwen2", "bert": "bert-bge"}


@pytest.fixture
def demo():
    return described("hf", DEMO / "tokenizer.json")


@pytest.fixture
def gapped(demo):
    more = (AddedToken(2000, "<near>"), AddedToken(2007, "<far>", special=True))
    serving = Serving({"bos": 1, "eos": 2007}, frozenset({2, 5, 2007}), {"default": "a", "tool_use": "b"})
    return replace(demo, added=(*demo.added, *more), serving=serving)


def test_the_demo_is_what_its_script_writes(tmp_path):
    subprocess.run([sys.executable, ROOT / "scripts" / "make_demo.py", tmp_path], check=True)
    assert sorted(path.name for path in tmp_path.iterdir()) == sorted(path.name for path in DEMO.glob("tok*"))
    for folder in (tmp_path, DEMO):
        model, written = (
            described("spm", folder / "tokenizer.model"),
            described("hf", folder / "tokenizer.json"),
        )
        assert (written.tokens, written.merges, written.serving) == (
            model.tokens,
            model.merges,
            model.serving,
        )
        assert "\ufeff" in written.ids
        assert not any(str(ROOT).encode() in path.read_bytes() for path in folder.glob("tok*"))


@pytest.mark.parametrize(
    ("engine", "name"), [("hf", "json"), ("js", "json"), ("gguf", "gguf"), ("llamacpp", "gguf")]
)
def test_the_demo_is_one_tokenizer_in_every_engine(engine, name):
    if engine == "js":
        real.need_program("node")
    path = DEMO / f"tokenizer.{name}"
    texts = mixtures() + [line for line in corpus_lines() if "s>" not in line and "<|" not in line]
    with (
        opened("spm", DEMO / "tokenizer.model") as spm,
        llama_cpp(path) if engine == "llamacpp" else opened(engine, path) as other,
    ):
        ids = spm.encode(texts, add_special=True, parse_special=False)
        assert differing(texts, ids, other.encode(texts, add_special=True, parse_special=True)) == []
        ids = [each[1:] for each in ids if each[1:]]
        assert differing(ids, spm.decode(ids, skip_special=True), other.decode(ids, skip_special=True)) == []


@pytest.mark.parametrize("engine", ["hf", "js"])
def test_added_ids_stay_in_place_in_tokenizer_json(gapped, tmp_path, engine):
    if engine == "js":
        real.need_program("node")
    path = tmp_path / "tokenizer.json"
    write_tokenizer_json(gapped, path)
    assert encoded(engine, path, ["<far><near>"], parse_special=True) == [[2007, 2000]]
    assert described(engine, path).serving == gapped.serving
    assert sorted(tmp_path.iterdir()) == sorted(files_written(gapped, path))


def test_added_ids_stay_in_place_in_a_unigram_model(tmp_path):
    added = [AddedToken(6, "<far>")]
    gaps = Description("Unigram", ["<unk>", None, "a"], (), [0, 0, -1], {"unk_id": 0}, added)
    write_tokenizer_json(gaps, tmp_path / "tokenizer.json")
    assert encoded("hf", tmp_path / "tokenizer.json", ["a<far>b"]) == [[2, 6, 0]]


def test_a_gguf_carries_gaps_stop_ids_templates_and_the_pipeline(gapped, tmp_path):
    path = tmp_path / "out.gguf"
    write_gguf(gapped, path, embed_json=True)
    with llama_cpp(path) as engine:
        assert engine.encode(["<far><near>"], add_special=True, parse_special=True) == [[1, 2007, 2000]]
        assert engine.decode([[2007, 2003, 2000]], skip_special=True) == ["<near>"]
        assert engine.serving().stop_ids == {2, 5, 2007}
    fields = GGUFReader(path).fields
    assert fields["tokenizer.chat_template"].contents() == "a"
    assert fields["tokenizer.chat_template.tool_use"].contents() == "b"
    (tmp_path / "tokenizer.json").write_text(fields["tokenizer.huggingface.json"].contents())
    assert encoded("hf", tmp_path / "tokenizer.json", ["<far>"], parse_special=True) == [[2007]]


def test_merges_as_strings(demo, tmp_path):
    path = tmp_path / "tokenizer.json"
    write_tokenizer_json(demo, path, merges_as_strings=True)
    assert json.loads(path.read_bytes())["model"]["merges"][0] == " ".join(demo.merges[0])
    assert encoded("hf", path, mixtures(100)) == encoded("spm", DEMO / "tokenizer.model", mixtures(100))
    before = path.read_bytes()
    with pytest.raises(TokequivError, match="'a ' holds a space"):
        write_tokenizer_json(Description("BPE", ["a", " ", "a "], [("a", " ")]), path, merges_as_strings=True)
    assert path.read_bytes() == before


def test_a_failed_write_leaves_every_file_as_it_was(demo, tmp_path):
    broken = replace(demo, serving=Serving(chat_templates={"default": "\ud800"}))
    for write, name in ((write_tokenizer_json, "tokenizer.json"), (write_gguf, "out.gguf")):
        (tmp_path / name).write_text("mine")
        with pytest.raises(TokequivError, match="not valid Unicode"):
            write(broken, tmp_path / name)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine", "mine"]


@pytest.mark.slow
def test_transformers_takes_the_written_pipeline_as_it_is(tmp_path):
    real.need_module("transformers")
    from transformers import AutoTokenizer

    tokenizer, texts = AutoTokenizer.from_pretrained(DEMO), [*mixtures(300), "a . b"]
    ids = encoded("spm", DEMO / "tokenizer.model", texts, add_special=True)
    assert tokenizer(texts)["input_ids"] == ids
    assert tokenizer.decode(ids[-1], skip_special_tokens=True) == "a . b"
    chat = tokenizer.apply_chat_template([{"role": "user", "content": "Hi"}], tokenize=False)
    assert chat == "<s><|user|>\nHi</s>\n"


@pytest.mark.slow
@pytest.mark.parametrize("name", WITH_VECTORS + WITHOUT_VECTORS)
def test_each_real_gguf_becomes_a_tokenizer_json(name, tmp_path):
    path = tmp_path / "tokenizer.json"
    write_tokenizer_json(described("gguf", real.gguf(name)), path)
    if name in WITH_VECTORS and real.GOLDEN.is_dir():
        inputs, outputs = (
            (real.GOLDEN / f"ggml-vocab-{name}.gguf.{end}").read_bytes() for end in ("inp", "out")
        )
        texts = inputs.decode().split("\n__ggml_vocab_test__\n")[:-1]
        expected = [[int(index) for index in line.split()] for line in outputs.splitlines()]
        assert len(texts) == 46
    else:
        texts = ["Hello, world! It's 2024.", "你好 мир 😀", "a\n\nb"]
        with llama_cpp(real.gguf(name)) as engine:
            expected = engine.encode(texts, add_special=False, parse_special=False)
    assert differing(texts, expected, encoded("hf", path, texts)) == []


@pytest.mark.slow
@pytest.mark.parametrize(
    "name", ["gpt2", "smollm2", "llama3", "qwen3", "gptoss", "deepseek_v3", "mistral", "gemma3", "bert", "t5"]
)
def test_real_tokenizers_become_ggufs_that_llama_cpp_runs(name, tmp_path):
    model, path = real.tokenizer_json(name), tmp_path / "out.gguf"
    description = described("hf", model)
    write_gguf(description, path, pre=matching_pre_names(description).names[0])
    specials = [description.pieces[index] for index in sorted(description.special_ids)[:3]]
    texts = mixtures(1500, FRAGMENTS + specials) + corpus_lines()
    expected = encoded("hf", model, texts, add_special=True, parse_special=True)
    with vendored_llama_cpp(path) as engine:
        actual = engine.encode(texts, add_special=True, parse_special=True)
        assert engine.serving().stop_ids >= (description.serving.stop_ids or set())
    if name in PUBLISHED:  # where llama.cpp does the same on its own GGUF, the writer is not the cause
        with vendored_llama_cpp(real.gguf(PUBLISHED[name])) as engine:
            published = engine.encode(texts, add_special=True, parse_special=True)
        expected = [
            own if own == ours else hf for hf, ours, own in zip(expected, actual, published, strict=True)
        ]
    assert differing(texts, expected, actual) == []


@pytest.mark.slow
def test_sentencepiece_and_bpe_files_become_ggufs(tmp_path):
    texts = mixtures(1500) + [line for line in corpus_lines() if "<|" not in line]
    sources = [
        ("spm", real.mistral_file(), None),
        ("spm", real.model("t5") / "spiece.model", None),
        ("bpe", real.model("smollm2") / "vocab.json", "smollm"),
    ]
    for engine, model, pre in sources:
        write_gguf(described(engine, model), tmp_path / "out.gguf", pre=pre)
        with llama_cpp(tmp_path / "out.gguf") as running:
            actual = running.encode(texts, add_special=False, parse_special=False)
        assert differing(texts, encoded(engine, model, texts), actual) == []
