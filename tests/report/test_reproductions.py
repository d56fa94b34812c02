"""The programs in a report run on the bare engines and give the answers that it shows."""

import ast
import json
import subprocess
import sys
from contextlib import closing

import pytest

import real
from sample_reports import HOSTILE, finding
from tokequiv.adapters.base import EngineSettings, Source
from tokequiv.adapters.js_package import find_bundle
from tokequiv.adapters.reproductions import reproduction_for
from tokequiv.adapters.table import open_engine
from tokequiv.ops.table import operation_of
from tokequiv.report.model import Report, SourceReport
from tokequiv.report.reproduction import snippets

TEXT = HOSTILE.replace("\ud800", "") + "🙂" + "ab" * 300
WITNESSES = {
    "encode": {"text": TEXT},
    "offsets": {"text": "é 🙂 one two", "offsets": True},
    "decode": {"ids": [71, 361, 1, 5]},
    "stream": {"prompt": [71], "ids": [361, 5]},
    "pair": {"pair": ["yes", "no\x85"]},
    "chat": {
        "conversation": {
            "messages": [{"role": "user", "content": TEXT}],
            "tools": None,
            "add_generation_prompt": True,
            "template": None,
        }
    },
}
FILES = {
    "hf": lambda: real.tokenizer_json("t5"),
    "spm": lambda: real.model("t5") / "spiece.model",
    "js": lambda: real.tokenizer_json("smollm2"),
    "transformers": lambda: real.tokenizer_json("smollm2"),
    "llamacpp": lambda: real.gguf("llama-spm"),
}


def snippet_for(engine, path, op, options, version="4"):
    found = finding("a", engine, "", WITNESSES[op], None, None, op=op, options=options)
    source = SourceReport(engine, "", engine, version=version, path=str(path))
    report = Report("differ", 0, "quick", (source,), (), (found,))
    (snippet,) = snippets(found, report)
    return snippet


def run_javascript(code, folder):
    package = folder / "node_modules/@huggingface/transformers"
    package.mkdir(parents=True, exist_ok=True)
    (package / "package.json").write_text('{"type": "module", "exports": "./index.js"}')
    (package / "index.js").write_bytes(find_bundle(EngineSettings())[0].read_bytes())
    (folder / "case.mjs").write_text(code)
    return json.loads(subprocess.check_output([real.need_program("node"), folder / "case.mjs"]))


@pytest.mark.parametrize(
    "engine", ["hf", "spm", *(pytest.param(name, marks=pytest.mark.slow) for name in list(FILES)[2:])]
)
def test_a_snippet_answers_as_the_engine_does(engine, tmp_path, capsys):
    if module := {"transformers": "transformers", "llamacpp": "llama_cpp"}.get(engine):
        real.need_module(module)
    path = FILES[engine]()
    options = {"add_special": engine != "spm", "parse_special": engine != "spm", "skip_special": True}
    source = Source(engine, str(path), engine, str(path), path, path.parent)
    with closing(open_engine(source, EngineSettings())) as adapter:
        for op in reproduction_for(engine, adapter.version).ops:
            snippet = snippet_for(engine, path, op, options, adapter.version)
            assert snippet.code.isascii() and (op != "encode" or "abab" not in snippet.code)
            if snippet.language == "python":
                exec(snippet.code, {})
                answer = ast.literal_eval(capsys.readouterr().out)
            else:
                answer = run_javascript(snippet.code, tmp_path)
            answer = list(map(list, answer)) if op == "offsets" else answer
            asked = operation_of(WITNESSES[op], options)
            assert [answer] == adapter.answer(asked, [asked.from_witness(WITNESSES[op])]), op


def test_a_program_gets_the_lines_of_the_protocol():
    lines = snippet_for("cmd", sys.executable, "encode", {}).code.split("\n")
    assert list(map(json.loads, lines)) == [
        {"op": "hello", "protocol": 1},
        {"op": "encode", "texts": [TEXT], "add_special": False, "parse_special": True},
    ]
