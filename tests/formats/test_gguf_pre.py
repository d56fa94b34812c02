from dataclasses import replace

import pytest

import real
from bench import pre_names
from tokequiv.formats.gguf_pre import PRE_TOKENIZERS


def test_the_table_has_llama_cpps_names():
    assert set(PRE_TOKENIZERS) == set(pre_names.known_names()) - {"whitespace"}


@pytest.mark.slow
@pytest.mark.parametrize("name", ["default", "deepseek-llm", "kimi-k2", "llama-bpe", "nemotron-3.5-embed"])
def test_a_name_means_what_it_does_in_llama_cpp(name):
    real.need_module("llama_cpp")
    assert pre_names.UNEXPLAINED not in pre_names.check(name).witnesses


@pytest.mark.slow
@pytest.mark.parametrize(
    "fault", [{"steps": PRE_TOKENIZERS["qwen2"].steps}, {"ignore_merges": False}, {"add_bos": False}], ids=min
)
def test_a_wrong_entry_is_not_explained_away(monkeypatch, fault):
    real.need_module("llama_cpp")
    monkeypatch.setitem(PRE_TOKENIZERS, "llama-bpe", replace(PRE_TOKENIZERS["llama-bpe"], **fault))
    assert pre_names.UNEXPLAINED in pre_names.check("llama-bpe").witnesses
