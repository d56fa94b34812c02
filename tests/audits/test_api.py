"""The public Python API."""

import shlex
import sys

import pytest
from hypothesis import given

import auditing
import real
import tokequiv
from tokequiv import assert_agree, load, strategies
from tokequiv.errors import TokequivError

PLAIN = {"add_special": False, "parse_special": True}


@pytest.fixture(scope="module")
def demo():
    return load("demo")


class Port:
    """The demo, honouring one value of parse_special, and with a change to each text."""

    def __init__(self, inner, parses=(True, False), change=str):
        self.inner, self.parses, self.change = inner, parses, change

    def encode(self, texts, *, add_special, parse_special):
        if parse_special not in self.parses:
            raise NotImplementedError
        texts = list(map(self.change, texts))
        return self.inner.encode(texts, add_special=add_special, parse_special=parse_special)

    def decode(self, ids, *, skip_special):
        return list(map(self.change, self.inner.decode(ids, skip_special=skip_special)))


def test_the_public_names():
    assert all(getattr(tokequiv, name) for name in tokequiv.__all__)
    assert not hasattr(tokequiv, "run_audit")


def test_load_gives_an_adapter(demo):
    assert isinstance(demo, tokequiv.Adapter)
    assert isinstance(Port(demo), tokequiv.Adapter)
    assert demo.decode(demo.encode(["a b", ""], **PLAIN), skip_special=False) == ["a b", ""]
    with pytest.raises(TypeError, match="batch"):
        demo.encode("a b", **PLAIN)


def test_load_names_a_bad_source(tmp_path):
    with pytest.raises(TokequivError, match=r"absent\.json"):
        load(tmp_path / "absent.json")


def test_a_failed_input_raises(tmp_path):
    port = load(auditing.program(tmp_path, encode="return {'error': 'too hard'}"))
    with pytest.raises(RuntimeError, match="too hard"):
        port.encode(["a"], **PLAIN)


@given(text=strategies.mixed_text(), ids=strategies.id_sequences(range(1000)))
def test_a_faithful_port_agrees(demo, text, ids):
    assert_agree(demo, Port(demo), text)
    assert_agree(demo, Port(demo), ids)


def test_a_strategy_finds_a_fault_and_the_message_shows_it(demo):
    port = Port(demo, change=lambda text: text.replace("\u200d", ""))

    @given(strategies.zwj_sequences())
    def agrees(text):
        assert_agree(demo, port, text)

    with pytest.raises(AssertionError, match=r"(?i)encode differs on .*200d"):
        agrees()


def test_a_difference_in_decoding_or_under_one_option_is_found(demo, tmp_path):
    with pytest.raises(AssertionError, match="decode differs"):
        assert_agree(demo, Port(demo, change=str.upper), demo.encode(["a"], **PLAIN)[0])
    with pytest.raises(AssertionError, match="'add_special': True"):
        assert_agree("demo", auditing.demo_copy(tmp_path, auditing.lose_bos), "a")


def test_opposite_options_are_compared_only_where_they_are_moot(demo):
    parsing, literal = Port(demo, parses=[True]), Port(demo, parses=[False])
    assert_agree(parsing, literal, "a b")
    with pytest.raises(AssertionError, match="differs"):
        assert_agree(parsing, Port(demo, parses=[False], change=str.upper), "a b")
    with pytest.raises(AssertionError, match="nothing was compared"):
        assert_agree(parsing, literal, "a</s>")


def test_a_loaded_side_says_what_is_special(demo):
    parsing = Port(demo, parses=[True])
    assert_agree(parsing, "spm:demo", "a <b> c")
    with pytest.raises(AssertionError, match="nothing was compared"):
        assert_agree(parsing, "spm:demo", "a</s>")


def test_a_second_source_gets_the_first_for_its_model(demo):
    line = shlex.join([sys.executable, str(auditing.ROOT / "examples" / "engine.py")])
    assert_agree(demo, f"cmd:{line} {{model}}", "a b")


@pytest.mark.slow
def test_the_id_map_is_applied_or_its_absence_explained():
    hf, spm = (load(f"{engine}:{real.model('xlmr')}") for engine in ("hf", "spm"))
    text = "Hello, 世界"
    assert hf.encode([text], **PLAIN) != spm.encode([text], add_special=False, parse_special=False)
    for a, b in ((hf, spm), (spm, hf)):
        assert_agree(a, b, text)
        assert_agree(a, b, a.encode([text], add_special=False, parse_special=False)[0])
    with pytest.raises(AssertionError, match="an id map needs a vocabulary file"):
        assert_agree(Port(hf), spm, text)
