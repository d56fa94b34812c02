import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tokequiv.formats.recipes import LONGEST, packed, unpacked


def repeating(units):
    return st.lists(st.tuples(units, st.sampled_from([1, 2, 40, 300])), max_size=4)


TEXTS = repeating(st.text(max_size=5)).map(lambda parts: "".join(unit * count for unit, count in parts))
LISTS = repeating(st.lists(st.integers(0, 3) | st.just({"a": [1]}), max_size=3)).map(
    lambda parts: [item for unit, count in parts for item in unit * count]
)


@given(TEXTS, LISTS)
def test_a_recipe_gives_the_data_back(text, items):
    data = {"text": text, "history": [{"ids": items}] * 2}
    assert unpacked(json.loads(json.dumps(packed(data)))) == data


def test_a_recipe_is_short_and_leaves_short_data_alone():
    assert packed({"text": "a " * 500_000 + "end"}) == {"text": {"recipe": [["a ", 500_000], ["end", 1]]}}
    assert packed({"ids": [1, 1, 2], "text": "aaaa"}) == {"ids": [1, 1, 2], "text": "aaaa"}


@pytest.mark.parametrize(
    "parts",
    [[], [["a", 0]], [["a", 1], [[1], 1]], "a", [["ab", LONGEST]], [[[{"recipe": [["a", 9999]]}], 9999]]],
)
def test_a_wrong_or_huge_recipe_is_refused(parts):
    with pytest.raises(ValueError, match="recipe"):
        unpacked({"text": {"recipe": parts}})
