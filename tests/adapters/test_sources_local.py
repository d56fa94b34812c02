import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import real
from source_files import write_byte_tokenizer, write_gguf
from tokequiv.adapters.locate.spec import HubId, hub_id, split_spec
from tokequiv.adapters.sources import resolve, resolve_all
from tokequiv.errors import TokequivError

LFS_POINTER = "version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n"


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.setenv("TOKEQUIV_CACHE", str(tmp_path / ".cache"))
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def model(here):
    folder = here / "m"
    write_byte_tokenizer(folder / "tokenizer.json")
    write_gguf(folder / "model.gguf")
    shutil.copy(real.model("t5") / "spiece.model", folder)
    for name in ("vocab.json", "merges.txt", "config.json", "tokenizer_config.json"):
        shutil.copy(real.model("gpt2") / name, folder)
    (folder / "added_tokens.json").write_text('{"a": 1, "b": 2, "c": 3}')
    return folder


def specs(*given, **options):
    resolved = resolve_all(given, offline=True, **options)
    assert resolved.errors == ()
    for source in resolved.sources:
        again = resolve(source.spec, offline=True)
        assert (again.engine, again.path, again.folder) == (source.engine, source.path, source.folder)
    return [source.spec for source in resolved.sources]


def refusal(spec):
    with pytest.raises(TokequivError) as caught:
        resolve(spec, offline=True)
    return str(caught.value)


def test_a_folder_alone_is_searched_for_candidates(model):
    assert specs("m") == [
        "hf:m/tokenizer.json",
        "spm:m/spiece.model",
        "gguf:m/model.gguf",
        "bpe:m/vocab.json",
        "js:m/tokenizer.json",
    ]
    assert [source.named for source in resolve_all(["m"]).sources] == [True, False, False, False, False]


def test_the_reference_is_the_first_format_that_the_folder_has(model):
    for name, engine in [("tokenizer.json", "spm"), ("spiece.model", "gguf"), ("model.gguf", "bpe")]:
        (model / name).unlink()
        assert resolve("m").engine == engine
    assert specs("m") == ["bpe:m/vocab.json"]


def test_a_file_alone_is_the_reference_of_its_folder(model):
    assert specs("m/spiece.model")[:2] == ["spm:m/spiece.model", "hf:m/tokenizer.json"]


def test_named_candidates_end_the_search_and_get_unique_ids(model):
    resolved = resolve_all(["m", "m", "cmd:port --x 'a b'", "m/gone.json", "hf:m"])
    assert [source.id for source in resolved.sources] == ["hf", "hf-2", "cmd", "hf-3"]
    assert resolved.sources[2].location == "port --x 'a b'"
    assert [error[0] for error in resolved.errors] == ["m/gone.json"]


def test_engines_name_another_set(model):
    (model / "spiece.model").unlink()
    resolved = resolve_all(["m"], engines=["hf", "llamacpp", "spm", "cmd"])
    assert [(each.spec, each.named) for each in resolved.sources[1:]] == [("llamacpp:m/model.gguf", True)]
    assert [engine for _, engine, _ in resolved.errors] == ["spm", "cmd"]
    with pytest.raises(TokequivError, match="Did you mean llamacpp"):
        resolve_all(["m"], engines=["llama.cpp"])


def test_demo_has_four_engines_and_is_not_the_users_folder_of_that_name(here):
    write_byte_tokenizer(here / "demo" / "tokenizer.json")
    assert specs("demo") == ["hf:demo", "spm:demo", "gguf:demo", "js:demo"]
    assert "./demo" in resolve("demo").notes[0]
    assert resolve("./demo").path == here / "demo" / "tokenizer.json"


@pytest.mark.parametrize(
    ("name", "engine"), [("tokenizer.json", "hf"), ("spiece.model", "spm"), ("model.gguf", "gguf")]
)
@pytest.mark.parametrize("new_name", ["TOKENIZER.JSON", "no suffix", "wrong.gguf", "モデル: é.bin"])
def test_content_decides_under_any_name(model, here, name, engine, new_name):
    (here / "my földer").mkdir()
    shutil.copy(model / name, here / "my földer" / new_name)
    assert specs("my földer")[0] == specs(f"my földer/{new_name}")[0] == f"{engine}:my földer/{new_name}"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32"])
@pytest.mark.parametrize("layout", [{}, {"sort_keys": True, "indent": 4}, {"separators": (",", ":")}])
def test_resaved_json_is_still_recognised(here, encoding, layout):
    data = json.loads(write_byte_tokenizer(here / "a").read_text())
    for engine, value in [("hf", {"model": data["model"], **data}), ("bpe", data["model"]["vocab"])]:
        (here / "a").write_text(json.dumps(value, **layout), encoding, newline="\r\n")
        assert resolve("a").engine == engine


def test_other_formats_are_recognised(here):
    (here / "recorded").write_text('{"tokequiv_vectors": 1}\n{"text": "a"}\n')
    (here / "tokenizer.model").write_text("IQ== 0\nIg== 1\nIw== 2\n")
    (here / "x.gguf.inp").write_text("a\n__ggml_vocab_test__\n")
    (here / "x.gguf.out").write_text(" 64\n")
    write_gguf(here / "x.gguf")
    write_gguf(here / "y.gguf", prefix="other")
    assert resolve("recorded").engine == "vectors"
    assert resolve("tokenizer.model").engine == resolve(str(real.mistral_file("tekken_240718.json"))).engine
    assert specs("x.gguf.out") == ["vectors:x.gguf.inp", "gguf:x.gguf"]
    assert resolve("tiktoken:cl100k_base").path is None
    assert resolve("tiktoken:tokenizer.model").path == here / "tokenizer.model"


def test_either_bpe_file_names_the_pair_and_a_vocabulary_alone_is_no_candidate(model):
    assert resolve("m/merges.txt").spec == "bpe:m/vocab.json"
    (model / "merges.txt").unlink()
    assert "bpe:m/vocab.json" not in specs("m")


def test_transformers_takes_a_folder_that_no_other_engine_reads(here):
    shutil.copytree(real.model("bert"), here / "b", ignore=shutil.ignore_patterns("tokenizer.json"))
    assert resolve("b").spec == "wordpiece:b/vocab.txt"
    (here / "b" / "vocab.txt").unlink()
    assert resolve("transformers:b").path == here / "b"


def test_side_files_are_beside_a_link_in_the_hubs_cache(here):
    snapshot = here / "models--o--n" / "snapshots" / "abc"
    snapshot.mkdir(parents=True)
    (snapshot / "tokenizer.json").symlink_to(write_byte_tokenizer(here / "blobs" / "0123"))
    assert resolve(str(snapshot / "tokenizer.json")).folder == resolve("models--o--n").folder == snapshot
    (here / "blobs" / "0123").unlink()
    assert "points to a file that is gone" in refusal(str(snapshot / "tokenizer.json"))


def test_a_tilde_is_the_home_folder(model, monkeypatch):
    monkeypatch.setenv("HOME", str(model))
    assert resolve("HF:~/tokenizer.json").path == model / "tokenizer.json"


@pytest.mark.parametrize("names", [("a.json", "b.json"), ("one/tokenizer.json", "two/tokenizer.json")])
def test_several_tokenizers_are_listed(here, names):
    for name in names:
        write_byte_tokenizer(here / "m" / name, extra=[name])
    choices = refusal("m").splitlines()[1:]
    assert [resolve(choice.strip()).path for choice in choices] == [here / "m" / name for name in names]


def test_the_usual_name_wins_and_the_others_are_noted(here):
    write_byte_tokenizer(here / "m" / "tokenizer.json")
    write_byte_tokenizer(here / "m" / "old.json", extra=["x"])
    assert resolve("m").path.name == "tokenizer.json"
    assert "old.json" in resolve("m").notes[0]
    assert specs("m/old.json") == ["hf:m/old.json", "js:m/old.json"]


def test_quantizations_are_audited_once_and_an_odd_one_is_kept(here):
    write_gguf(here / "m" / "x-F16.gguf", prefix="wrong")
    write_gguf(here / "m" / "x-Q4_K_M.gguf")
    write_gguf(here / "m" / "Q8_0" / "x-Q8_0-00001-of-00002.gguf")
    (here / "m" / "Q8_0" / "x-Q8_0-00002-of-00002.gguf").write_bytes(b"GGUF")
    write_gguf(here / "m" / "renamed.gguf", tokenizer__ggml__pre="qwen2")
    write_gguf(here / "m" / "mmproj.gguf", general__architecture="clip", tokenizer__ggml__tokens=None)
    assert specs("m") == ["gguf:m/x-Q4_K_M.gguf", "gguf:m/renamed.gguf", "gguf:m/x-F16.gguf"]
    common, odd, _ = resolve_all(["m"]).sources
    assert "2 GGUFs hold this same tokenizer" in common.notes[0]
    assert "differs" in odd.notes[0]
    assert specs("m/x-F16.gguf", engines=["llamacpp"]) == ["gguf:m/x-F16.gguf", "llamacpp:m/x-F16.gguf"]


def test_ggufs_of_different_models_are_listed(here):
    write_gguf(here / "m" / "cat.gguf", prefix="c")
    write_gguf(here / "m" / "dog.gguf", prefix="d")
    assert refusal("m").splitlines()[1:] == ["  m/cat.gguf", "  m/dog.gguf"]


def test_any_shard_names_a_split_model(here):
    (here / "x-00002-of-00003.gguf").write_bytes(b"GGUF")
    assert "first shard, x-00001-of-00003.gguf" in refusal("x-00002-of-00003.gguf")
    write_gguf(here / "x-00001-of-00003.gguf")
    assert resolve("x-00002-of-00003.gguf").path.name == "x-00001-of-00003.gguf"


def test_an_embedded_tokenizer_json_is_a_further_source(here):
    text = write_byte_tokenizer(here / "t.json", extra=["é"]).read_text()
    write_gguf(here / "m" / "x.gguf", tokenizer__huggingface__json=text)
    write_gguf(here / "plain.gguf")
    assert specs("m") == specs("m", engines=["hf"]) == ["gguf:m/x.gguf", "hf:m/x.gguf"]
    assert specs("t.json", "m/x.gguf")[2:] == ["hf:m/x.gguf"]
    assert resolve("hf:m/x.gguf").path.read_text() == text
    assert "no tokenizer.huggingface.json" in refusal("hf:plain.gguf")


@pytest.mark.parametrize("location", ["m", "m/spiece.model"])
def test_js_says_that_it_needs_a_tokenizer_json(model, location):
    (model / "tokenizer.json").unlink()
    assert "transformers.js needs a tokenizer.json" in refusal(f"js:{location}")
    assert "tokequiv convert" in refusal(f"js:{location}")
    assert not any(spec.startswith("js:") for spec in specs(location))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (LFS_POINTER, "git lfs pull"),
        ("<!DOCTYPE html><html>", "HTML page"),
        ("", "is empty"),
        ('{"version": "1.', "cut off"),
        ('{"hidden_size": 8}', "no tokenizer file"),
    ],
)
def test_a_file_that_is_no_tokenizer_is_refused_with_the_cause(here, content, cause):
    (here / "x.json").write_text(content)
    assert refusal("x.json").count("x.json") == 1
    assert cause in refusal("x.json")


@pytest.mark.parametrize("name", ["tokenizer.json", "spiece.model", "model.gguf", "vocab.json"])
def test_a_damaged_file_in_a_folder_is_not_overlooked(model, name):
    (model / name).write_text(LFS_POINTER)
    assert model / name in [source.path for source in resolve_all(["m"]).sources]


@pytest.mark.parametrize(
    ("spec", "advice"),
    [
        ("m/tokenzier.json", "Did you mean tokenizer.json?"),
        ("m/sub", "the Hub was not asked"),
        ("./org/name", "no such file"),
        ("gone/tokenizer.json", "no such file"),
        ("gpt2", "write org/name"),
        ("x" * 5000, "no such file"),
        ("m/" + "x" * 5000, "no such file"),
        ("x" * 5000 + "/m", "no such file"),
        ("hf:", "names no location"),
        ("", "names no location"),
        ("ggfu:m", "Did you mean gguf?"),
        ("spm:m/tokenizer.json", "Use hf:m/tokenizer.json"),
        ("m/tokenizer_config.json", "Give its folder"),
        (".cache", "there is no tokenizer here"),
        ("https://example.com/a/b", "not to a model on huggingface.co"),
        ("https://huggingface.co/datasets/a/b", "not to a model on huggingface.co"),
    ],
    ids=lambda value: value[:30],
)
def test_a_mistake_gets_advice(model, here, spec, advice):
    (here / ".cache").mkdir()
    assert advice in refusal(spec)


def test_a_pipe_is_never_opened(model):
    os.mkfifo(model / "pipe")
    assert len(specs("m")) == 5
    assert "pipe or a device" in refusal("m/pipe")


@pytest.mark.parametrize("path", [r"C:\models\tokenizer.json", "c:/models/x"])
def test_a_drive_letter_is_no_engine(path):
    assert split_spec(path) == (None, path)
    assert split_spec(f"hf:{path}") == ("hf", path)
    assert hub_id(path) is None


@pytest.mark.parametrize(
    ("location", "expected"),
    [
        ("o/n", HubId("o/n")),
        ("o/n@v1/a/b.gguf", HubId("o/n", "v1", "a/b.gguf")),
        ("o/n@refs/pr/3/a", HubId("o/n", "refs/pr/3", "a")),
        ("o/n@refs/heads/x/a", HubId("o/n", "x", "a")),
        ("o/n@refs%2Ftags%2Fv1", HubId("o/n", "v1")),
        ("hf://o/n", HubId("o/n")),
        ("HF://models/o/n@refs/tags/v1/a/b.json", HubId("o/n", "v1", "a/b.json")),
        ("hf://gpt2", HubId("gpt2")),
        ("o/n:Q4_K_M", HubId("o/n", quantization="Q4_K_M")),
        ("o/n@v1:q8_0", HubId("o/n", "v1", quantization="q8_0")),
        ("hf.co/o/n:IQ3_M", HubId("o/n", quantization="IQ3_M")),
        ("o/n:latest", HubId("o/n")),
        ("o/n/a:b.json", HubId("o/n", None, "a:b.json")),
        ("https://huggingface.co/o/n/", HubId("o/n")),
        ("huggingface.co/o/n/tree/main", HubId("o/n")),
        ("https://hf.co/o/n/blob/refs%2Fpr%2F3/a%20b.json#L1", HubId("o/n", "refs/pr/3", "a b.json")),
        ("https://huggingface.co/o/n/resolve/main/x.gguf?download=true", HubId("o/n", None, "x.gguf")),
        ("https://huggingface.co/gpt2/blob/main/tokenizer.json", HubId("gpt2", None, "tokenizer.json")),
        ("https://huggingface.co/m/n", HubId("m/n")),
    ],
)
def test_hub_ids_and_pasted_links(here, location, expected):
    (here / "m").mkdir()
    assert hub_id(split_spec(location)[1]) == hub_id(str(expected)) == expected


def test_a_third_party_engine_gets_its_location_as_typed(model, here, monkeypatch):
    info = here / "site" / "port-1.dist-info"
    info.mkdir(parents=True)
    (info / "METADATA").write_text("Name: port\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[tokequiv.engines]\nport = port:load\n")
    monkeypatch.syspath_prepend(info.parent)
    assert resolve("port:any thing").location == "any thing"
    assert Path(resolve_all(["m"], engines=["port"]).sources[1].location) == model / "tokenizer.json"


def test_a_local_source_does_not_import_the_hubs_client(model):
    code = "import sys, tokequiv.adapters.sources as s; s.resolve_all(['m']); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"huggingface_hub", "tokenizers", "gguf"}.intersection(modules)
