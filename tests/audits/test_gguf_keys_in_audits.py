"""A GGUF's keys as `convert` writes them, and as a finding speaks of them."""

import json
import subprocess
import sys

import pytest

import real
from auditing import DEMO, audit, demo_copy, new_findings
from bare import described
from tokequiv.formats.gguf_metadata import read_metadata, write_vocab_only
from tokequiv.formats.write_gguf import write_gguf

FEW = "same_ or hazards or ordinary_texts or stop_tokens"
CONVERTER = """
import json, sys
sys.path.insert(0, sys.argv[1])
import gguf
for folder in sys.argv[2:]:
    writer = gguf.GGUFWriter(None, "llama")
    gguf.SpecialVocab(folder).add_to_gguf(writer, quiet=True)
    print(json.dumps({key: each.value for key, each in writer.kv_data[0].items()}))
"""


def demo_with(path, **keys):
    overrides = {f"tokenizer.ggml.{key.replace('__', '.')}": value for key, value in keys.items()}
    write_vocab_only(read_metadata(DEMO / "tokenizer.gguf"), path, overrides)
    return f"gguf:{path}"


def test_a_finding_says_that_the_runtime_ignores_the_key(tmp_path):
    def compose(content):
        content["normalizer"] = {"type": "Sequence", "normalizers": [{"type": "NFC"}, content["normalizer"]]}

    candidate = demo_with(tmp_path / "nfc.gguf", normalizer__nfc=True)
    (finding,) = new_findings(audit(demo_copy(tmp_path / "nfc", compose), candidate, cases=FEW))
    assert "stores tokenizer.ggml.normalizer.nfc = true, which llama.cpp ignores" in finding.cause
    assert finding.blame.startswith("The runtime is wrong")
    assert audit("hf:demo", candidate, cases=FEW).verdict == "agree"


def test_a_scheme_does_not_overrule_the_prefix(tmp_path):
    candidate = demo_with(tmp_path / "a.gguf", add_space_prefix=False, metaspace__prepend_scheme="always")
    findings = new_findings(audit("hf:demo", candidate, cases=FEW))
    assert {each.op for each in findings} >= {"encode", "stop"}
    assert any(each.fix == "Set tokenizer.ggml.add_space_prefix to true." for each in findings)


@pytest.mark.slow
def test_convert_writes_every_key_of_llama_cpps_converter(tmp_path):
    names = ["gpt2", "qwen3", "xlmr", "roberta", "bert", "t5", "mistral", "smollm2"]
    command = [sys.executable, "-c", CONVERTER, real.llama_cpp_source() / "gguf-py", *map(real.model, names)]
    for name, line in zip(names, subprocess.check_output(command).splitlines(), strict=True):
        write_gguf(described("hf", real.tokenizer_json(name)), tmp_path / "out.gguf", pre="gpt-2")
        ours = read_metadata(tmp_path / "out.gguf").values
        theirs = {key: value for key, value in json.loads(line).items() if key.startswith("tokenizer.")}
        # It takes this one from transformers' config, and `convert` from the file's decoder.
        theirs["tokenizer.ggml.clean_spaces"] = ours["tokenizer.ggml.clean_spaces"]
        assert (name, {key: ours.get(key) for key in theirs}) == (name, theirs)
