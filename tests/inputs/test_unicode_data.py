import pytest
import unicodedata2

from tokequiv.formats.files import read_json
from tokequiv.inputs import unicode


def version(text):
    return tuple(map(int, text.split(".")[:2]))


def test_the_table_agrees_with_unicodedata2():
    table, installed = version(read_json(unicode.TABLE)["unicode"]), version(unicodedata2.unidata_version)
    if table != installed:
        pytest.skip(f"the table is of Unicode {table}, unicodedata2 of {installed}")
    for first, last, category in unicode.category_ranges():
        assert set(map(unicodedata2.category, map(chr, range(first, last + 1)))) == {category}
    decomposable = (c for c in unicode.assigned() if unicodedata2.decomposition(c) and not "가" <= c <= "힣")
    assert unicode.decomposable() == "".join(decomposable)


def test_the_ranges_cover_every_scalar_value():
    assert sum(last - first + 1 for first, last, _ in unicode.category_ranges()) == 1_112_064


def test_the_ages_add_up_to_the_published_character_counts():
    # The standard counts graphic and format characters: no private use, and not the 65 controls.
    published = {(6, 0): 109_384, (9, 0): 128_172, (13, 0): 143_859, (15, 0): 149_186, (16, 0): 154_998}
    for release, count in published.items():
        added = sum(last - first + 1 for first, last, age in unicode.ages() if age <= release)
        assert added - 137_468 - 65 == count


def test_exactly_the_assigned_characters_have_an_age():
    for first, last, category in unicode.category_ranges():
        assert {unicode.age(chr(code)) is None for code in (first, last)} == {category == "Cn"}


@pytest.mark.parametrize(
    ("char", "category", "name", "age"),
    [
        ("a", "Ll", "LATIN SMALL LETTER A", (1, 1)),
        ("\0", "Cc", "NULL", (1, 1)),
        ("\x85", "Cc", "NEXT LINE", (1, 1)),
        ("₺", "Sc", "TURKISH LIRA SIGN", (6, 2)),
        ("\u1c89", "Lu", "CYRILLIC CAPITAL LETTER TJE", (16, 0)),
        ("\u088f", "Lo", "ARABIC LETTER NOON WITH RING ABOVE", (17, 0)),
        ("\ue000", "Co", "<private use>", (1, 1)),
        ("\ud800", "Cs", "<surrogate>", None),
        ("\U0010ffff", "Cn", "<unassigned>", None),
    ],
)
def test_known_characters(char, category, name, age):
    assert (unicode.category(char), unicode.name(char), unicode.age(char)) == (category, name, age)


def test_every_control_has_a_name():
    assert not [char for char in unicode.in_categories("Cc") if unicode.name(char).startswith("<")]


def test_normalization_is_current():
    assert unicode.normalize("NFKC", "\U0001ccd6") == "A"  # added in Unicode 16


def test_emoji_of_every_build_are_listed():
    assert {"😀", "👍🏽", "🇯🇵", "1\ufe0f\u20e3", "👩\u200d🔬"} <= set(unicode.emoji_sequences())
