import os
import shutil
import subprocess
import sys
from contextlib import closing
from importlib.util import find_spec
from pathlib import Path

import pytest

import bare
import real
from tokequiv.adapters.base import EngineSettings
from tokequiv.adapters.libllama import find_library
from tokequiv.adapters.runner import Runner
from tokequiv.adapters.table import describe
from tokequiv.errors import EngineMissingError, TokequivError
from tokequiv.formats.gguf_metadata import read_metadata, write_vocab_only
from tokequiv.ops.table import OPERATIONS


def beside_programs():
    return find_library(Path(real.need_program("llama-tokenize")).resolve().parents[1])


def in_python_package():
    real.need_module("llama_cpp")
    return find_library(Path(find_spec("llama_cpp").origin).parent)


@pytest.fixture(scope="module", params=[beside_programs, in_python_package])
def library(request):
    return request.param()


def worker(path, library):
    """Two builds may share a soname, so each runs in a process of its own."""
    runner = Runner(bare.source("llamacpp", path), EngineSettings(llama_lib=library), timeout=60)
    return closing(runner)


def ask(runner, op, inputs, **options):
    runner.started.result()
    return runner.submit(runner.ask, OPERATIONS[op](**options), inputs).result()


def encode(runner, text, add_special=False, parse_special=True):
    return ask(runner, "encode", [text], add_special=add_special, parse_special=parse_special)[0]


def decode(runner, ids, skip_special=False):
    return ask(runner, "decode", [ids], skip_special=skip_special)[0]


def changed(tmp_path, name, overrides):
    write_vocab_only(read_metadata(real.gguf(name)), tmp_path / "changed.gguf", overrides)
    return tmp_path / "changed.gguf"


@pytest.fixture(scope="module")
def gpt2(library):
    with worker(real.gguf("gpt-2"), library) as runner:
        yield runner


@pytest.fixture(scope="module")
def llama(library):
    with worker(real.gguf("llama-spm"), library) as runner:
        yield runner


def test_encodes_as_tokenizers_does(gpt2):
    reference = bare.engine("hf", real.tokenizer_json("gpt2"))
    for text in ("", "Hello\0 world", "a<|endoftext|>🦙", "a 1" * 40_000):
        for parse_special in (True, False):
            assert encode(gpt2, text, parse_special=parse_special) == bare.encode(
                reference, text, parse_special=parse_special
            )
    assert "ggml" in gpt2.version


def test_options(llama):
    assert encode(llama, "Hello", add_special=True) == [1, 15043]
    assert decode(llama, [1, 15043, 2]) == "<s> Hello</s>"
    assert decode(llama, [1, 15043, 2], skip_special=True) == " Hello"


def test_decode_keeps_nul_replaces_broken_bytes_and_outgrows_its_buffer(llama):
    assert decode(llama, [3 + 0x41, 3 + 0x00, 3 + 0x80]) == "A\0\ufffd"
    assert decode(llama, []) == ""
    assert decode(llama, [15043] * 20_000) == " ".join(["Hello"] * 20_000)


def test_forced_clean_up_shows_in_decode_but_not_in_the_stream(gpt2):
    assert decode(gpt2, [14512]) == "!="
    assert ask(gpt2, "stream", [([], [14512])], skip_special=False) == [[" !="]]


def test_stream_holds_back_a_character_that_the_prompt_began(llama):
    ids = [3 + byte for byte in "🦙".encode()]
    inputs = [(ids[:2], [*ids[2:], 15043, 2])]
    assert ask(llama, "stream", inputs, skip_special=False) == [["", "🦙", " Hello", "</s>"]]
    assert ask(llama, "stream", inputs, skip_special=True) == [["", "🦙", " Hello", ""]]


def test_abort_is_not_masked(llama):
    assert decode(llama, [32_000]).kind == "crash"
    assert decode(llama, [15043]) == "Hello"


def test_qwen_loses_nfc_and_stops_on_more_than_its_eos(library):
    with worker(real.gguf("qwen2"), library) as runner:
        assert encode(runner, "e\u0308") == [68, 136, 230]
        assert encode(runner, "ë") == [12179]
        serving = runner.submit(runner.serving).result()
    assert serving.special_ids["eos"] == 151643
    assert {151643, 151645} <= serving.stop_ids


@pytest.mark.slow
def test_xlm_roberta_composes_hangul(library):
    with worker(real.gguf("nomic-bert-moe"), library) as runner:
        assert encode(runner, "\u1112\u1161") == [11164]


def test_warnings_and_templates(library, tmp_path):
    keys = {"tokenizer.ggml.pre": None, "tokenizer.chat_template": "é", "tokenizer.chat_template.rag": "b"}
    with worker(changed(tmp_path, "gpt-2", keys), library) as runner:
        assert runner.submit(runner.serving).result().chat_templates == {"default": "é", "rag": "b"}
        assert runner.notes == ("llama.cpp warns: missing pre-tokenizer type, using: 'default'",)


def test_refusal_gives_the_librarys_reason(library, tmp_path):
    path = changed(tmp_path, "gpt-2", {"tokenizer.ggml.pre": "novel"})
    assert describe(bare.source("llamacpp", path), EngineSettings()) is None
    with worker(path, library) as runner, pytest.raises(TokequivError, match="pre-tokenizer type: 'novel'"):
        runner.started.result()


def test_programs_on_path_come_first_and_symlinks_are_followed(tmp_path, monkeypatch):
    expected = beside_programs()
    (tmp_path / "llama-server").symlink_to(shutil.which("llama-tokenize"))
    monkeypatch.setenv("PATH", str(tmp_path))
    assert find_library(None) == expected


def test_python_package_comes_last_and_is_not_imported(monkeypatch):
    monkeypatch.delitem(sys.modules, "llama_cpp", raising=False)  # another test may have imported it
    expected = in_python_package()
    monkeypatch.setenv("PATH", os.devnull)
    assert find_library(None) == expected
    assert "llama_cpp" not in sys.modules
    monkeypatch.setitem(sys.modules, "llama_cpp", None)
    with pytest.raises(EngineMissingError, match="--llama-lib"):
        find_library(None)


@pytest.mark.skipif(sys.platform != "linux", reason="it edits an ELF search path")
def test_build_folder_that_was_moved(tmp_path):
    (moved := tmp_path / "bin").mkdir()
    for file in in_python_package().parent.glob("lib*.so*"):
        (moved / file.name).write_bytes(file.read_bytes().replace(b"$ORIGIN", b"/absent"))
    with worker(real.gguf("llama-spm"), tmp_path) as runner:
        assert encode(runner, "Hello") == [15043]


def test_wrong_library_gets_one_message(tmp_path):
    (tmp_path / "text.so").write_text("not a library")
    cases = {
        tmp_path / "absent": "no such file or folder",
        tmp_path: "BUILD_SHARED_LIBS",
        tmp_path / "text.so": "cannot be loaded as a library",
        Path(find_spec("sentencepiece._sentencepiece").origin): "has no function llama_",
    }
    for chosen, message in cases.items():
        with pytest.raises(TokequivError, match=message):
            bare.engine("llamacpp", real.gguf("gpt-2"), llama_lib=chosen)


def test_optional_libraries_stay_unimported():
    code = """
import sys
from tokequiv.adapters.table import engine_class
for name in ("llamacpp", "transformers", "tiktoken", "server", "py"):
    engine_class(name)
print(*sys.modules)
"""
    imported = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert not {"llama_cpp", "transformers", "torch", "tiktoken", "numpy"}.intersection(imported.split())
