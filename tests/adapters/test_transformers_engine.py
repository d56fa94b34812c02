import json
import os
import shutil
import sys
from contextlib import closing

import pytest

import bare
import real
from auditing import cli
from tokequiv.adapters.base import EngineSettings
from tokequiv.adapters.table import describe
from tokequiv.errors import EngineMissingError, TokequivError

slow = pytest.mark.slow  # importing transformers takes seconds
HELLO = {"messages": [{"role": "user", "content": "é"}], "tools": None, "add_generation_prompt": True}


@pytest.fixture(autouse=True)
def installed():
    real.need_module("transformers")


def auto(name):
    return bare.engine("transformers", real.tokenizer_json(name))


def copy_of(name, folder, **config):
    shutil.copytree(real.model(name), folder, dirs_exist_ok=True)
    path = folder / "tokenizer_config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | config))
    return folder / "tokenizer.json"


@slow
def test_options_are_explicit_and_nothing_is_truncated(tmp_path):
    path = copy_of("roberta", tmp_path, split_special_tokens=True)
    engine, reference = bare.engine("transformers", path), bare.engine("hf", path)
    texts = ["", "a</s> b", "word " * 600]
    for add_special in (True, False):
        for parse_special in (True, False):
            options = {"add_special": add_special, "parse_special": parse_special}
            assert engine.encode(texts, **options) == reference.encode(texts, **options)
    for skip in (True, False):
        ids = [[], [0, 10, 479, 2]]
        assert engine.decode(ids, skip_special=skip) == reference.decode(ids, skip_special=skip)


@slow
def test_mistrals_pipeline_is_rebuilt():
    assert bare.encode(bare.engine("hf", real.tokenizer_json("mistral")), " a") == [28705, 264]
    assert bare.encode(auto("mistral"), " a") == [264]


@slow
def test_gguf_loses_ignore_merges_whatever_lies_beside_it(tmp_path):
    real.need_module("torch")
    copy_of("llama3", tmp_path)
    (tmp_path / "model.gguf").symlink_to(real.gguf("llama-bpe"))
    assert bare.encode(bare.engine("transformers", tmp_path / "model.gguf"), " jeho") == [503, 2701, 78]


@slow
def test_serving_chat_and_stream(tmp_path):
    path = copy_of("smollm2", tmp_path)
    (tmp_path / "generation_config.json").write_text('{"eos_token_id": [0, 2]}')
    engine = bare.engine("transformers", path)
    serving = engine.serving()
    assert (serving.special_ids["eos"], serving.stop_ids) == (2, {0, 2})
    assert list(serving.chat_templates) == ["default"]
    ids, unknown = engine.chat([HELLO, HELLO | {"template": "rag"}])
    assert bare.decode(engine, ids).endswith("<|im_start|>user\né<|im_end|>\n<|im_start|>assistant\n")
    assert unknown.kind == "error"
    ids = bare.encode(engine, "🦙 a")
    assert "".join(engine.stream([(ids[:1], ids[1:])], skip_special=False)[0]) == "🦙 a"


@slow
def test_chat_has_the_same_clock_as_hf(tmp_path):
    path = copy_of("smollm2", tmp_path, chat_template="{{ strftime_now('%Y-%m-%d %H:%M') }}")
    with closing(bare.engine("hf", path)) as reference:
        (ids,) = reference.chat([HELLO])
    assert bare.decode(reference, ids).startswith("20")
    assert bare.engine("transformers", path).chat([HELLO]) == [ids]


@slow
def test_pairs_and_a_folder_with_only_vocab_txt(tmp_path):
    copy_of("bert", tmp_path).unlink()
    source = bare.source("transformers", tmp_path)
    assert describe(source, EngineSettings()) is None
    engine = bare.engine("transformers", tmp_path)
    assert engine.pair([("a", "b"), ("a", "")]) == [
        {"ids": [101, 1037, 102, 1038, 102], "type_ids": [0, 0, 0, 1, 1]},
        {"ids": [101, 1037, 102, 102], "type_ids": [0, 0, 0, 1]},
    ]
    with pytest.raises(NotImplementedError):
        engine.chat([HELLO])


@slow
def test_a_models_code_is_never_run(tmp_path):
    auto_map = {"AutoTokenizer": ["own.OwnTokenizer", None]}
    path = copy_of("gpt2", tmp_path, tokenizer_class="OwnTokenizer", auto_map=auto_map)
    (tmp_path / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    assert "was not run" in bare.engine("transformers", path).notes[0]
    (tmp_path / "config.json").write_text('{"model_type": "own", "auto_map": {"AutoConfig": "own.Config"}}')
    with pytest.raises(TokequivError, match="never runs"):
        bare.engine("transformers", path)
    assert not (tmp_path / "ran").exists()


@slow
def test_another_file_is_never_audited_in_place_of_the_named_one(tmp_path):
    shutil.copy(copy_of("gpt2", tmp_path), tmp_path / "converted.json")
    with pytest.raises(TokequivError, match="does not read a file of this name"):
        bare.engine("transformers", tmp_path / "converted.json")


@pytest.mark.parametrize("package", ["transformers", "torch"])
def test_missing_package_is_named(package, monkeypatch):
    monkeypatch.setitem(sys.modules, package, None)
    with pytest.raises(EngineMissingError, match=f"pip install .*{package}"):
        bare.engine("transformers", real.gguf("gpt-2"))


def test_description_is_that_of_the_file():
    for path in (real.tokenizer_json("gpt2"), real.gguf("gpt-2")):
        assert describe(bare.source("transformers", path), EngineSettings()).ids["Ġ!="] == 14512


@slow
def test_what_mistrals_own_backend_lacks_is_not_checked(tmp_path):
    shutil.copy(real.mistral_file("tekken_240718.json"), tmp_path / "tekken.json")
    (tmp_path / "config.json").write_text('{"model_type": "mistral"}')
    sources = [f"tiktoken:{tmp_path}", f"transformers:{tmp_path}"]
    options = ["--profile", "quick", "--report-dir", tmp_path / "report"]
    cases = "same_model or text_edges or added_tokens_in or decoding_real_text"
    path = os.pathsep.join([str(real.mistral_common()), *sys.path])
    cli("check", *sources, *options, cases=cases, env=os.environ | {"PYTHONPATH": path})
    report = json.loads((tmp_path / "report" / "report.json").read_bytes())
    assert report["sources"][1]["name"] == "MistralCommonBackend"
    assert [each["cause"] for each in report["findings"] if each["status"] == "new"] == []
    assert report["verdict"] == "agree"
