"""A rule covers a mismatch only if it explains the whole of it."""

from dataclasses import replace
from types import SimpleNamespace

import pytest

import real
from tokequiv.compare.id_map import infer_id_map
from tokequiv.compare.outcome import Outcome
from tokequiv.excuse.rules import Rules, is_tie
from tokequiv.formats.tokenizer_json import read_tokenizer_json
from tokequiv.ops.decode import Decode


@pytest.fixture(scope="module")
def descriptions():
    return {
        name: read_tokenizer_json(real.tokenizer_json(name)) for name in ("mistral", "gpt2", "t5", "bert")
    }


SPACING = {"decode-spacing"}


@pytest.mark.parametrize(
    ("model", "traits", "ids", "expected", "actual", "rules"),
    [
        ("mistral", (), [68, 131], "\ufffd\ufffd", "A\ufffd", ("invalid-utf8",)),
        ("mistral", (), [68, 131], "\ufffd\ufffd", "B\ufffd", ()),
        ("mistral", (), [68, 131, 264], "\ufffd\ufffd a", "A\ufffd", ()),
        ("mistral", (), [68], "A", "\ufffd", ()),
        ("mistral", (), [242, 190, 194], "\ufeff", "\ufffd", ()),
        ("gpt2", (), [32, 222], "A\ufffd", "A\ufffd\ufffd", ("invalid-utf8",)),
        ("gpt2", (), [32, 222], "A\ufffd", "\ufffd", ()),
        ("mistral", SPACING, [264], "a", " a", ("decode-spacing",)),
        ("mistral", (), [264], "a", " a", ()),
        ("mistral", SPACING, [264, 264], "a a", "aa", ()),
        ("gpt2", SPACING, [14512], " !=", "!=", ()),
        ("bert", SPACING, [1996], "the", " the", ("decode-spacing",)),
        ("bert", SPACING, [1996], "the", " The", ()),
    ],
)
def test_decoding_rules(descriptions, model, traits, ids, expected, actual, rules):
    sides = {"reference": SimpleNamespace(traits=()), "candidate": SimpleNamespace(traits=traits)}
    pair = SimpleNamespace(description=descriptions[model], **sides)
    assert Rules(pair).accounting_for(Outcome(Decode(), tuple(ids), expected, actual)) == rules


def test_a_tie_needs_the_same_text_and_the_same_score(descriptions):
    t5 = descriptions["t5"]

    def tie(ours, theirs):
        return is_tie(t5, *([t5.ids[piece] for piece in each.split()] for each in (ours, theirs)))

    assert tie("▁the gg g", "▁the g gg")
    assert not tie("▁the gg g", "▁the g g g")
    assert not tie("▁the gg g", "▁and g gg")
    assert not tie("▁the gg g ▁the", "▁the g gg")


def test_an_offset_is_an_id_map_and_a_swap_is_not(descriptions):
    t5 = replace(descriptions["t5"], added=())
    shifted = replace(t5, tokens=t5.tokens[1:])
    assert infer_id_map(t5, shifted, (), {"id-map"}).to_reference[10] == 11
    swapped = list(t5.tokens)
    swapped[10], swapped[11] = swapped[11], swapped[10]
    assert infer_id_map(t5, replace(t5, tokens=swapped), (), {"id-map"}) is None
    assert infer_id_map(t5, t5, (), {"id-map"}) is None
    assert infer_id_map(t5, shifted, {"id-map"}, ()) is None
    assert infer_id_map(t5, shifted, (), ()) is None
