"""The fragments that the strategies join into text.

A pool is a sequence of fragments, the simplest first. Pools are picked evenly, so that a few
characters that matter are not drowned by a large block, and a pool listed twice is picked twice as often.
"""

import string
from collections.abc import Iterator, Sequence
from functools import cache

from tokequiv.inputs import unicode

Pool = Sequence[str]

ZWJ = "\u200d"

CONTEXT: Sequence[Pool] = (
    string.ascii_letters,
    " ",
    " ",
    ("the", " the", "The", " of", "ing", "s", "A", "IT", "camelCase", " é", "я", "中"),
    ("'s", "'t", "'re", "'ve", "'m", "'ll", "'d", "'S", "'LL", "’s"),
    ("1", "12", "1234", ".", ",", "!", " .", " ?", "\n", "\n\n", "\r\n", ".\n", "\t", "  "),
    string.punctuation,
)


def _span(first: int, last: int) -> str:
    return "".join(map(chr, range(first, last + 1)))


def _within(chars: str, first: str, last: str) -> str:
    return "".join(char for char in chars if first <= char <= last)


@cache
def emoji() -> Sequence[Pool]:
    sequences = unicode.emoji_sequences()
    tones, indicators = _span(0x1F3FB, 0x1F3FF), _span(0x1F1E6, 0x1F1FF)
    singles = [s for s in sequences if len(s) == 1]
    return (
        _span(0x1F600, 0x1F64F),
        singles,
        sequences,
        [s for s in sequences if len(s) == 2 and s[1] in tones],
        [s for s in sequences if s[0] in indicators],
        [s for s in sequences if s[-1] in "\u20e3\U000e007f"],  # keycaps, and flags spelled in tags
        [s[0] + selector for s in sequences if s[1:] == "\ufe0f" for selector in ("\ufe0f", "\ufe0e")],
        tones + indicators + "\ufe0e\ufe0f\u20e3\U000e0067\U000e007f",  # parts without their sequence
    )


def _broken(sequence: str) -> Iterator[str]:
    head, _, tail = sequence.partition(ZWJ)
    yield from (head + ZWJ, ZWJ + tail, head + tail, sequence[:-1], tail + ZWJ + head)
    for joint in (ZWJ * 2, ZWJ + " ", "\u200c"):
        yield head + joint + tail


@cache
def zwj_sequences() -> Sequence[Pool]:
    whole = [s for s in unicode.emoji_sequences() if ZWJ in s]
    broken = [text for sequence in whole for text in _broken(sequence)]
    # The joiner also shapes letters in Indic and Arabic scripts.
    in_words = [ZWJ, "a\u200db", "क्\u200dष", "ශ්\u200dර", "ന്\u200d", "র\u200d্য", "ه\u200d"]
    return whole, whole, broken, broken, in_words


@cache
def cjk() -> Sequence[Pool]:
    syllables, kana = _span(0xAC00, 0xD7A3), _span(0x3041, 0x3096) + _span(0x3099, 0x30FF)
    astral = [run for run in unicode.category_ranges() if 0x20000 <= run[0] < 0x40000 and run[2] == "Lo"]
    return (
        "一的是不了人我在有中国日本語漢字",
        _span(0x4E00, 0x9FFF),
        _span(0x3400, 0x4DBF) + _span(0xF900, 0xFA6D) + _span(0x2F00, 0x2FD5),
        "".join(_span(first, last) for first, last, _ in astral),
        [chr(edge) for first, last, _ in astral for edge in (first, last)] + list("㐀䶿一龥龦鿿"),
        kana,
        [
            unicode.normalize("NFD", char)
            for char in _within(unicode.decomposable(), "が", "ヾ")
            if char in kana
        ],
        _span(0xFF61, 0xFF9F),  # half-width
        _span(0xFF01, 0xFF5E) + _span(0x3000, 0x303F),  # full-width, and punctuation
        syllables,
        [unicode.normalize("NFD", syllable) for syllable in syllables],
        _span(0x1100, 0x11FF) + _span(0x3131, 0x318E),  # jamo
    )


@cache
def combining_marks() -> Sequence[Pool]:
    accents, marks = _span(0x300, 0x36F), unicode.in_categories("M")
    decomposed = [unicode.normalize("NFD", char) for char in unicode.decomposable()]
    with_marks = [text for text in decomposed if len(text) > 1]
    return (
        [base + accent for accent in "\u0301\u0300\u0302\u0303\u0308\u0323\u0327" for base in "eaounEAиα"],
        accents,
        marks,
        _within(marks, "\u0590", "\u0eff"),  # the marks of everyday Hebrew, Arabic, Indic and Thai text
        with_marks,
        [text[0] + text[:0:-1] for text in with_marks if len(text) > 2],  # the marks in the other order
        [char + accents[index % 13] for index, char in enumerate(unicode.decomposable())],
        [accents[start::step] for step in (37, 17, 3) for start in range(step)],  # stacks
    )


@cache
def whitespace() -> Sequence[Pool]:
    return (
        " \n\t\r",
        [" " * length for length in (*range(1, 10), 15, 16, 17, 31, 32, 33)],
        ("\r\n", "\n\n", "\n\n\n", "\r\n\r\n", " \n", "\n ", "\n\t", "\t\t", "\n    ", "\n\r"),
        unicode.in_categories("Z"),
        "\x0b\x0c\x1c\x1d\x1e\x1f\x85\xa0\u180e\u200b\ufeff",  # whitespace to some engines only
    )


@cache
def digits() -> Sequence[Pool]:
    decimal = unicode.in_categories("Nd")  # each script's ten digits are in a row
    scripts = [decimal[start : start + 10] for start in range(0, len(decimal), 10)]
    return (
        string.digits,
        [str(number) for number in range(10, 2100)],
        [str(7**power) for power in range(4, 30)] + ["0" * length for length in range(2, 12)],
        ("3.14", "1,000", "1 000", "-1", "1e-9", "0x1F", "12:30", "1/2", "$5", "50%", "2nd", "1_000"),
        [script[1 : 1 + length] for script in scripts for length in (1, 2, 4, 7)],
        decimal,
        "²³¹½¼①Ⅳ〇１２٣۴५",
        unicode.in_categories("Nl", "No"),
    )


@cache
def control_characters() -> Sequence[Pool]:
    formats = unicode.in_categories("Cf")
    return (
        _span(0, 0x1F),
        unicode.in_categories("Cc"),
        "\0\x7f\x85\xad\u200b\u200c\u200d\u200e\u2060\ufeff\ufffd",
        _within(formats, "\0", "\uffff"),
        formats,
        # Unassigned, private use and noncharacters.
        "\u0378\ue000\uf8ff\ufdd0\ufffe\uffff\U000e0080\U000f0000\U0010fffd\U0010ffff",
    )


def special_tokens(tokens: Sequence[str]) -> Sequence[Pool]:
    near_misses = [
        miss
        for token in tokens
        for miss in (token[:-1], token[1:], token.swapcase(), token[0] + token, f"{token[:-1]} {token[-1]}")
    ]
    # Spacing comes with the token, since only what touches it can be stripped.
    spacings = (" {}", "{} ", " {} ", "\n{}\n", "  {}  ", "\t{}\xa0")
    spaced = [spacing.format(token) for spacing in spacings for token in tokens]
    return tokens, tokens, spaced, [miss for miss in near_misses if miss]


@cache
def other_text() -> Sequence[Pool]:
    """What a mixture needs besides: letters of every case, symbols, and tokenizers' markers."""
    return (
        _span(0xA1, 0x17F),
        _span(0x391, 0x3A1) + _span(0x3A3, 0x3CE) + _span(0x400, 0x45F),
        _span(0x5D0, 0x5EA) + _span(0x621, 0x64A) + _span(0x905, 0x939) + _span(0xE01, 0xE30),
        "İıſßẞΣςǅ\u212aµ",
        unicode.in_categories("Lu", "Ll", "Lt", "Lm"),
        unicode.in_categories("P", "S"),
        unicode.decomposable(),
        unicode.assigned(),
        ("▁", "Ġ", "Ċ", "##", "</w>", "<0x0A>", "valueOf", "__proto__", "constructor"),
    )
