from hypothesis import given
from hypothesis import strategies as st

from tokequiv.compare.outcome import Outcome
from tokequiv.compare.shrink import shrink_all
from tokequiv.excuse.trigger import Trigger, code_point_ranges, long_run
from tokequiv.ops.encode import Encode


def shrunk(texts, differs):
    def outcome(text):
        return Outcome(Encode(), text, [], [0])

    def test(trials):
        return [outcome(each) if differs(each) else None for each in trials]

    found = shrink_all([outcome(each) for each in texts], test)
    return [each.input for each in found]


@given(st.lists(st.text("bc \u0301", max_size=300), min_size=3, max_size=3))
def test_two_distant_characters_come_together(parts):
    text = "{}X{}Y{}".format(*parts)
    assert shrunk([text], lambda each: "X" in each and "Y" in each) == ["XY"]


def test_a_length_limit_is_found_exactly():
    assert shrunk(["some words " * 3000, "b" * 33_000], lambda each: len(each) > 5000) == [
        "a" * 5001,
        "b" * 5001,
    ]


def test_what_does_not_matter_becomes_plain():
    assert shrunk(["中é's"], lambda each: "'" in each[1:]) == ["a'"]


def test_a_trigger_takes_out_only_itself():
    trigger = Trigger(
        code_points={"\x85"}, strings={"</s>"}, id_runs={(1, 2)}, ids={9}, patterns={long_run(r"\p{L}", 10)}
    )
    assert trigger.taken_from("a\x85b</s> " + "c" * 10 + " " + "d" * 9) == "ab cccc " + "d" * 9
    assert trigger.taken_from((2, 1, 2, 1, 9)) == (2, 1)
    assert code_point_ranges("abcx") == ("U+0061..U+0063", "U+0078")
