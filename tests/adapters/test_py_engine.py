import sys

import numpy as np
import pytest

import bare
from tokequiv.errors import EngineMissingError, TokequivError
from tokequiv.formats.description import Serving

PORT = """
class Bytes:
    def __init__(self, name="bytes"):
        self.name = name

    def encode(self, texts, *, add_special, parse_special):
        if not parse_special:
            raise NotImplementedError("it always parses")
        return [[256] * add_special + list(text.encode()) for text in texts]

    def decode(self, ids, *, skip_special):
        return [bytes(each).decode(errors="replace") for each in ids]

class Full(Bytes):
    version = 1.2
    traits = ["extra-ids"]
    serving = lambda self: {"bos": 256, "eos": None, "stop": [0, 10]}
    chat = lambda self, conversations: [(len(each["messages"]),) for each in conversations]
    pair = lambda self, pairs: [{"ids": list((a + b).encode())} for a, b in pairs]
    stream = lambda self, inputs, skip_special: [map(chr, generated) for _, generated in inputs]

from pathlib import Path

instance = Bytes()
by_name = lambda path, other=1: Bytes(repr(path))
by_keyword = lambda *, model: Bytes(repr(model))
def by_path(path: Path): return Bytes(path.name)
needs_two = lambda vocab, merges: Bytes()
nothing = lambda: None
broken = lambda: 1 / 0
"""


@pytest.fixture(autouse=True)
def port(tmp_path, monkeypatch):
    (tmp_path / "my_port.py").write_text(PORT)
    (tmp_path / "needy_port.py").write_text("import a_package_that_is_absent")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [each for each in sys.path if each not in ("", ".")])
    yield
    sys.modules.pop("my_port", None)


@pytest.mark.parametrize("factory", ["Bytes", "instance"])
def test_two_methods_are_enough(factory):
    engine = bare.engine("py", f"my_port:{factory}")
    assert bare.encode(engine, "é", add_special=True) == [256, 195, 169]
    assert bare.decode(engine, (195, 169)) == "é"
    with pytest.raises(NotImplementedError, match="always parses"):
        bare.encode(engine, "a", parse_special=False)
    for lacking in (engine.serving, lambda: engine.chat([]), lambda: engine.pair([])):
        with pytest.raises(NotImplementedError):
            lacking()


def test_optional_parts_are_passed_through():
    engine = bare.engine("py", "my_port:Full")
    assert (engine.name, engine.version, engine.traits) == ("bytes", "1.2", {"extra-ids"})
    assert engine.serving() == Serving({"bos": 256}, frozenset({0, 10}))
    assert engine.chat([{"messages": [{}, {}]}]) == [[2]]
    assert engine.pair([("a", "b")]) == [{"ids": [97, 98], "type_ids": None}]
    assert engine.stream([((97,), (98, 99))], skip_special=False) == [["b", "c"]]


@pytest.mark.parametrize("factory", ["by_name", "by_keyword", "by_path", "Bytes"])
def test_a_required_parameter_gets_the_references_path(factory, tmp_path):
    path = tmp_path / "tokenizer.json"
    engine = bare.engine("py", f"my_port:{factory}", reference=bare.source("hf", path))
    assert engine.name == {"by_path": path.name, "Bytes": "bytes"}.get(factory, repr(str(path)))


@pytest.mark.parametrize(("factory", "cause"), [("by_name", "`path`.*there is none"), ("needs_two", "2 arg")])
def test_a_factory_that_cannot_be_called_is_told_why(factory, cause):
    with pytest.raises(TokequivError, match=cause):
        bare.engine("py", f"my_port:{factory}")


def answering(returned):
    engine = bare.engine("py", "my_port:instance")
    adapter = sys.modules["my_port"].instance
    adapter.encode = adapter.decode = lambda *_, **__: returned
    return engine


def test_half_a_surrogate_pair_is_that_inputs_failure():
    assert bare.decode(answering(["\ud83e"]), [1]).kind == "error"


def test_arrays_become_plain_lists():
    ids = bare.encode(answering(np.array([[1, 2]])), "a")
    assert ids == [1, 2]
    assert type(ids[0]) is int


@pytest.mark.parametrize("returned", [None, [1], [[1], [2]], [["a"]], [[1.0]], [b"a"], {"input_ids": [[1]]}])
def test_wrong_shape_of_ids_is_named(returned):
    with pytest.raises(TokequivError, match=r"`encode` returned .* Return a list of integers for each input"):
        bare.encode(answering(returned), "a")


@pytest.mark.parametrize("returned", ["a", [b"a"], []])
def test_wrong_shape_of_text_is_named(returned):
    with pytest.raises(TokequivError, match="`decode` returned"):
        bare.decode(answering(returned), [97])


@pytest.mark.parametrize(
    ("location", "message"),
    [
        ("my_port", "not module:factory"),
        ("ports/my_port.py:Bytes", "not module:factory"),
        ("no_such_port.tok:load", "there is no module no_such_port.tok"),
        ("needy_port:load", "a_package_that_is_absent.*needy_port.py, line 1"),
        ("my_port:load", "my_port has no load"),
        ("my_port:nothing", "it gave None"),
        ("my_port:broken", "ZeroDivisionError.*my_port.py, line"),
    ],
)
def test_bad_factory_gets_one_message(location, message):
    with pytest.raises(TokequivError, match=message):
        bare.engine("py", location)


def test_entry_point_is_called_with_the_location(tmp_path):
    metadata = tmp_path / "my_port-3.1.dist-info"
    metadata.mkdir()
    (metadata / "METADATA").write_text("Metadata-Version: 2.1\nName: my-port\nVersion: 3.1\n")
    (metadata / "entry_points.txt").write_text("[tokequiv.engines]\nmine = my_port:Bytes\n")
    sys.path.append(str(tmp_path))
    engine = bare.engine("mine", "some/where")
    assert (engine.name, engine.version, bare.encode(engine, "a")) == ("some/where", "3.1", [97])
    with pytest.raises(EngineMissingError, match=r"no engine named yours.*hf, .*mine"):
        bare.engine("yours", "some/where")
