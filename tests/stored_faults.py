"""The planted faults that the accept files in `stored/0.1.0` were written against.

Those files are never written again, so a fault here must keep its behaviour and its place among the sources.
"""

import json
import shlex
import sys
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from auditing import DEMO, ROOT, demo_copy, program

STORED = ROOT / "tests" / "stored" / "0.1.0"
REFERENCE = DEMO / "tokenizer.json"

_STREAMS_TOKEN_BY_TOKEN = """\
import json, sys
sys.path.append({root!r})
from bench.plain import Plain

tokenizer = Plain.from_file({model!r})

for line in sys.stdin.buffer:
    match json.loads(line):
        case {{"op": "hello"}}:
            reply = dict(protocol=1, name="port", version="1")
        case {{"op": "encode", "texts": texts, "add_special": add, "parse_special": parse}}:
            reply = dict(results=[tokenizer.encode(text, add, parse) for text in texts])
        case {{"op": "decode", "ids": batch, "skip_special": skip}}:
            reply = dict(results=[tokenizer.decode(ids, skip) for ids in batch])
        case {{"op": "stream", "streams": batch, "skip_special": skip}}:
            reply = dict(results=[[tokenizer.decode([i], skip) for i in each["ids"]] for each in batch])
        case _:
            reply = dict(unsupported="no such op")
    print(json.dumps(reply), flush=True)
"""


def _command(path, code):
    path.write_text(code, "utf-8")
    return "cmd:" + shlex.join([sys.executable, str(path)])


def with_config(folder, edit=None, **changes):
    """A copy of the demo, in whose tokenizer_config.json each (old, new) is replaced in that key's value."""
    model = demo_copy(folder, edit)
    path = folder / "tokenizer_config.json"
    config = json.loads(path.read_bytes())
    for key, (old, new) in changes.items():
        assert old in config[key]
        config[key] = config[key].replace(old, new)
    path.write_text(json.dumps(config), "utf-8")
    return model


def add_nfc(content):
    content["normalizer"]["normalizers"].insert(0, {"type": "NFC"})


def _lose_merge(content):
    content["model"]["merges"].remove(["e", "n"])


def _one_type_id(content):
    for item in content["post_processor"]["pair"]:
        next(iter(item.values()))["type_id"] = 0


def _changed_files(folder):
    return [REFERENCE, demo_copy(folder / "nfc", add_nfc), demo_copy(folder / "merge", _lose_merge)]


def _ports(folder):
    return [
        REFERENCE,
        program(folder / "nfc", model=demo_copy(folder / "nfc", add_nfc)),
        program(
            folder / "drops",
            encode="text = text.replace('\\u200d', '').replace('\\r\\n', '\\n')",
            decode="ids = [each for each in ids if each != 300]",
        ),
        program(folder / "crash", encode="if '\\u200b' in text: os._exit(3)"),
    ]


def _chats(folder):
    content = "(message['content'] or '')"
    return [
        REFERENCE,
        with_config(folder / "prompt", chat_template=("<|assistant|>\\n", "<|assistant|>")),
        with_config(folder / "trim", chat_template=(content, f"({content} | trim)")),
        with_config(folder / "bos", chat_template=("{{ bos_token }}", "{{ bos_token }}{{ bos_token }}")),
    ]


def _serving(folder):
    streamer = _STREAMS_TOKEN_BY_TOKEN.format(root=str(ROOT), model=str(REFERENCE))
    return [
        REFERENCE,
        with_config(folder / "eos", _one_type_id, eos_token=("</s>", "<|tool|>")),
        _command(folder / "streamer.py", streamer),
    ]


def _loader(folder):
    load = "tokenizer = tokenizers.Tokenizer.from_file(sys.argv[1])"
    refusal = 'assert isinstance(json.load(open(sys.argv[1], "rb"))["model"]["merges"][0], list)\n'
    code = (ROOT / "examples" / "engine.py").read_text("utf-8")
    assert load in code
    return [REFERENCE, _command(folder / "loader.py", code.replace(load, refusal + load)) + " {model}"]


def _recorded(folder):
    port = program(folder, encode="text = text.replace('\\xe9', 'e')")
    return [STORED / "vectors.jsonl.gz", port]


class Planted(NamedTuple):
    sources: Callable[[Path], list]
    """Writes the faulty candidates into a folder, and returns the sources of the audit."""
    cases: str
    """The cases that are enough to find the faults."""


PLANTED = {
    "changed-files": Planted(_changed_files, "same_ or hazards"),
    "ports": Planted(_ports, "same_model or hazards or decoding_real_text"),
    "chats": Planted(_chats, "same_model or test_chat"),
    "serving": Planted(_serving, "same_model or test_stop_tokens or test_streaming or test_pairs"),
    "loader": Planted(_loader, "same_model or respelled_files"),
    "recorded": Planted(_recorded, "recorded_answers"),
}
"""By the name of the accept file."""
