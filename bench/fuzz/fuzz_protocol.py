"""Fuzz the reader of a program's replies: python bench/fuzz/fuzz_protocol.py -max_total_time=600"""

import contextlib
import json

import atheris
from fuzzing import fuzz

with atheris.instrument_imports(include=["tokequiv"]):
    from tokequiv.adapters import protocol
    from tokequiv.ops.table import OPERATIONS

SEEDS = [
    {"protocol": 1, "name": "port", "version": "1.2", "traits": ["empty-decode"]},
    {"results": [[64, 65], {"error": "why"}]},
    {"results": ["a\ud83d\ude42", "\ud83d"]},
    {"results": [["a", " b"], []]},
    {"results": [{"ids": [1, 2], "type_ids": [0, 1]}, {"ids": [], "type_ids": None}]},
    {"bos": 1, "eos": None, "stop": [2, 3]},
    {"unsupported": "why"},
]
REFUSALS = (protocol.MalformedReplyError, NotImplementedError)


def one_input(line):
    """A line is read or refused, and whatever is read can be written as UTF-8."""
    with contextlib.suppress(*REFUSALS):
        reply = protocol.parse_reply(line)
        with contextlib.suppress(*REFUSALS):
            hello = protocol.read_hello(reply)
            "".join([hello.name, hello.version, *hello.traits]).encode()
        with contextlib.suppress(*REFUSALS):
            protocol.read_stop(reply)
        for op in ("encode", "decode", "chat", "stream", "pair"):
            with contextlib.suppress(*REFUSALS):
                answers = protocol.read_results(reply, OPERATIONS[op](), 2)
                assert len(answers) == 2
                json.dumps(answers, ensure_ascii=False, default=vars).encode()


if __name__ == "__main__":
    fuzz(one_input, (json.dumps(seed).encode() for seed in SEEDS), "-timeout=10")
