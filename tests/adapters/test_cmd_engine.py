import contextlib
import json
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

import real
from bare import ByMethod
from source_files import write_byte_tokenizer
from tokequiv.adapters import protocol
from tokequiv.adapters.base import EngineDiedError, EngineSettings
from tokequiv.adapters.sources import resolve
from tokequiv.adapters.table import open_engine
from tokequiv.errors import TokequivError
from tokequiv.formats.description import Serving
from tokequiv.ops.answers import Failure
from tokequiv.ops.table import OPERATIONS

pytestmark = pytest.mark.plumbing
EXAMPLES = Path(__file__).parents[2] / "examples"
PLAIN = {"add_special": False, "parse_special": True}
PROGRAM = """
import json, os, sys
def say(reply): print(json.dumps(reply), flush=True)
sys.stdin.readline()
say({"protocol": 1, "name": "port", "version": 1.2, "traits": ["empty-decode"]})
for line in sys.stdin:
    request = json.loads(line)
    %s
"""
TEXTS = [
    "",
    "Hello,  world's 1234\n\n\t x ",
    'a\0"\\/\b\f\r\x7f \x85b \u2028\ufeff',
    "\ufeff日本語 👩🏽‍💻 e\u0301",
    "a<|endoftext|> b</s>",
    "a" * 501,
]


@pytest.fixture
def start():
    with contextlib.ExitStack() as stack:

        def start(*arguments, reference=None):
            engine = ByMethod(
                open_engine(resolve(f"cmd:{shlex.join(arguments)}"), EngineSettings(reference=reference))
            )
            return stack.enter_context(contextlib.closing(engine))

        yield start


@pytest.fixture
def program(start):
    return lambda body, *more, **options: start(sys.executable, "-Sc", PROGRAM % body, *more, **options)


def test_hello_and_results(program):
    engine = program('say({"results": [[64], {"error": "why"}]})')
    assert (engine.name, engine.version, engine.traits) == ("port", "1.2", {"empty-decode"})
    assert engine.encode(["a", "b"], **PLAIN) == [[64], Failure("error", "why")]


def test_requests_are_spelled_as_documented(program):
    engine = program('say({"results": [{"error": line}]})')
    conversation = {"messages": [], "tools": None, "add_generation_prompt": True, "template": None}
    answers = [
        engine.encode(["é\u2028"], **PLAIN),
        engine.decode([(1, 2)], skip_special=True),
        engine.chat([conversation]),
        engine.stream([((1,), (2, 3))], skip_special=False),
        engine.pair([("a", "b")]),
    ]
    assert all(answer.message.isascii() for (answer,) in answers)
    assert [json.loads(answer.message) for (answer,) in answers] == [
        {"op": "encode", "texts": ["é\u2028"], **PLAIN},
        {"op": "decode", "ids": [[1, 2]], "skip_special": True},
        {"op": "chat", "conversations": [conversation]},
        {"op": "stream", "streams": [{"prompt": [1], "ids": [2, 3]}], "skip_special": False},
        {"op": "pair", "pairs": [["a", "b"]]},
    ]


def test_stop_and_unsupported(program):
    engine = program(
        'say({"bos": None, "eos": 0, "stop": [0, 5]} if "stop" in line else {"unsupported": "no"})'
    )
    with pytest.raises(NotImplementedError, match="no"):
        engine.pair([("a", "b")])
    assert engine.serving() == Serving({"eos": 0}, frozenset({0, 5}))


def test_the_model_is_one_argument_whatever_its_name(program, tmp_path):
    reference = resolve(str(write_byte_tokenizer(tmp_path / "it's a $model {model}.json")))
    engine = program('say({"results": sys.argv[1:]})', "--file={model}", "#", reference=reference)
    assert engine.decode([[], []], skip_special=False) == [f"--file={reference.path}", "#"]
    with pytest.raises(TokequivError, match="stands for the reference's file"):
        program("pass", "{model}")


def test_a_big_batch_and_a_chatty_program_do_not_deadlock(program):
    engine = program('sys.stderr.write(line); say({"results": [list(t.encode()) for t in request["texts"]]})')
    assert engine.encode(["a" * 1000] * 1000, **PLAIN) == [[97] * 1000] * 1000


def test_noise_from_a_program_that_reads_nothing_does_not_deadlock(start):
    engine = start(
        sys.executable,
        "-Sc",
        "input(); print('{\"protocol\": 1}', flush=True); "
        "open(0, 'rb', 0).read(1); print(end='x\\n' * 10**6)",
    )
    with pytest.raises(TokequivError, match="The line: x"):
        engine.encode(["a" * 10**6], **PLAIN)


def test_a_bom_crlf_and_blank_lines_are_no_noise(program):
    engine = program("""os.write(1, b'\\r\\n\\xef\\xbb\\xbf{"results": ["a\\xe2\\x80\\xa8"]}\\r\\n\\r\\n')""")
    assert [engine.decode([[1]], skip_special=False) for _ in range(2)] == [["a\u2028"]] * 2


@pytest.mark.parametrize(
    ("line", "problem", "shown"),
    [
        (b"Loading\x1b[2J", "is not JSON", r"Loading\x1b[2J"),
        (b'{"results": ["\xff"]}', "is not UTF-8", r"\xff"),
        (b'{"results": []}', "0 results for 1 inputs", '{"results": []}'),
        (b'{"results": [[1]]}\n{"results": [[2]]}', "a second line", "[[2]]"),
    ],
)
def test_a_bad_reply_is_shown_with_standard_error(program, line, problem, shown):
    engine = program(f'os.write(2, b"my log"); os.write(1, {line!r} + b"\\n")')
    for _ in range(2):  # later replies could belong to earlier requests
        with pytest.raises(TokequivError) as caught:
            engine.encode(["a"], **PLAIN)
        message = str(caught.value).removeprefix(engine.source.spec)
        assert problem in message
        assert shown in message
        assert "my log" in message


@pytest.mark.parametrize(
    ("ending", "told"),
    [
        ("os.kill(os.getpid(), 9)", "killed by SIGKILL"),
        ("os._exit(0)", "exit status 0"),
        ("os.write(1, b'{\"res'); os._exit(3)", "exit status 3"),
        ("os.write(1, b'panic\\n'); os._exit(3)", "Its last line: panic"),
    ],
)
def test_a_program_that_ends_in_a_request_has_died(program, ending, told):
    engine = program(f'os.write(2, b"last words"); {ending}')
    with pytest.raises(EngineDiedError, match=f"(?s){told}.*last words"):
        engine.encode(["a"], **PLAIN)


@pytest.mark.parametrize(
    ("code", "told"),
    [
        ("exit('no ' + 'model')", "(?s)exit status 1.*no model"),
        ("pass", "ended before it answered"),
        ("print('{\"protocol\": 2}')", "newer protocol"),
        ("print('{}')", 'lacks "protocol"'),
        ('print(\'{"unsupported": ""}\')', "declined"),
    ],
)
def test_a_bad_start_is_one_message(start, code, told):
    with pytest.raises(TokequivError, match=told):
        start(sys.executable, "-c", code)


@pytest.mark.parametrize(("line", "told"), [("no-such-program x", "cannot be started"), ("a 'b", "quotes")])
def test_a_line_that_cannot_run(line, told):
    with pytest.raises(TokequivError, match=told):
        open_engine(resolve(f"cmd:{line}"), EngineSettings())


@pytest.mark.parametrize(
    ("op", "result"),
    [
        *[("encode", bad) for bad in ([True], [1.0], ["1"], [None], [1 << 70], "a", None, {})],
        ("decode", [1]),
        ("stream", "ab"),
        ("pair", [1]),
        ("pair", {"ids": [1], "type_ids": "0"}),
    ],
)
def test_a_result_of_the_wrong_shape_is_malformed(op, result):
    with pytest.raises(protocol.MalformedReplyError):
        protocol.read_results({"results": [result]}, OPERATIONS[op](), 1)


def test_half_a_surrogate_pair_is_that_inputs_failure():
    good, bad = protocol.read_results({"results": ["a", "\ud83d"]}, OPERATIONS["decode"](), 2)
    assert (good, bad.kind) == ("a", "error")


KEYS = st.sampled_from(["results", "error", "ids", "type_ids", "protocol", "traits", "name", "eos", "stop"])
VALUES = st.recursive(
    st.sampled_from([None, True, 1, -1, 1 << 64, 0.5, float("nan"), "", "a", "\udc00"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner, max_size=2),
    max_leaves=6,
)


@settings(max_examples=200)
@given(st.binary() | st.dictionaries(KEYS, VALUES).map(lambda reply: json.dumps(reply).encode()))
@example(b"[" * 100_000)
@example(b"1" * 100_000)
def test_any_line_is_read_or_refused(line):
    readers = [
        lambda reply: sorted(protocol.read_hello(reply).traits),
        lambda reply: protocol.read_stop(reply).special_ids,
    ]
    readers += [
        lambda reply, op=op: protocol.read_results(reply, OPERATIONS[op](), 1)
        for op in ("encode", "decode", "stream", "pair")
    ]
    for read in readers:
        with contextlib.suppress(protocol.MalformedReplyError):
            text = json.dumps(read(protocol.parse_reply(line)), ensure_ascii=False, default=vars)
            assert not any("\ud800" <= each <= "\udfff" for each in text)


def assert_answers_as_hf(engine, reference):
    expected = open_engine(reference, EngineSettings())
    for flag in (False, True):
        options = {"add_special": flag, "parse_special": flag}
        ids = expected.encode(TEXTS, **options)
        assert engine.encode(TEXTS, **options) == ids
        assert engine.decode(ids, skip_special=flag) == expected.decode(ids, skip_special=flag)
    with pytest.raises(NotImplementedError):
        engine.serving()


def test_the_python_example(start):
    reference = resolve(str(real.tokenizer_json("bert")))
    engine = start(sys.executable, str(EXAMPLES / "engine.py"), "{model}", reference=reference)
    assert_answers_as_hf(engine, reference)
    assert engine.pair([("a", "b")]) == [{"ids": [101, 1037, 102, 1038, 102], "type_ids": [0, 0, 0, 1, 1]}]


def test_the_javascript_example(start):
    reference = resolve(str(real.tokenizer_json("gpt2")))
    engine = start(real.need_program("node"), str(EXAMPLES / "engine.mjs"), "{model}", reference=reference)
    assert_answers_as_hf(engine, reference)


@pytest.mark.slow
def test_the_rust_example(start, tmp_path):
    subprocess.run(
        [real.need_program("rustc"), EXAMPLES / "engine.rs", "-o", tmp_path / "engine"], check=True
    )
    engine = start(str(tmp_path / "engine"))
    assert_answers_as_hf(engine, resolve(str(write_byte_tokenizer(tmp_path / "tokenizer.json"))))
    assert engine.decode([[256], [97]], skip_special=False)[0].kind == "error"
