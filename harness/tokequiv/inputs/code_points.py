"""Code points in contexts that show their class; decompositions; emoji."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import chain

import unicodedata2

from tokequiv.formats.description import Description
from tokequiv.formats.surface import surfaces
from tokequiv.inputs import unicode
from tokequiv.inputs.packing import pack
from tokequiv.inputs.patterns import is_scalar, named_by
from tokequiv.inputs.pipeline import pipeline_of
from tokequiv.inputs.plan import Plan, kept
from tokequiv.inputs.utf8 import CONTINUATIONS, lacking, text_of

_HANGUL = range(0xAC00, 0xD7A4)
_UNIFORM = (
    range(0x3400, 0x4DC0),
    range(0x4E00, 0xA000),
    _HANGUL,
    range(0x17000, 0x18B00),
    range(0x20000, 0x2F800),
    range(0x30000, 0x33480),
)
# Where the CJK and Hangul tables of tokenizers start and end. Some are not the edges of a block.
_TABLE_EDGES = (
    *(0x3400, 0x4DB5, 0x4DBF, 0x4E00, 0x9FA5, 0x9FBB, 0x9FCC, 0x9FD5, 0x9FFF, 0xAC00, 0xD7A3, 0xD7AF, 0xD7FF),
    *(0xF900, 0xFAFF, 0xFDD0, 0xFDEF, 0x187FF, 0x20000, 0x2A6DF, 0x2A700, 0x2B73F, 0x2B740, 0x2B81F, 0x2B820),
    *(0x2B920, 0x2CEAF, 0x2CEB0, 0x2EBEF, 0x2EBF0, 0x2EE5F, 0x2F800, 0x2FA1F, 0x30000, 0x3134F, 0x323AF),
)
_CONTEXTS = (
    " {}'s",
    " a{}b",
    " {}123",
    " .{}.",
    " {}{}a",
    " A{}Bc",
    " a  {}  b",
    " a{}\n\nb",
    " 1{}1",
    " 的{}的",
)


@kept
def code_points_in_context(plan: Plan) -> Iterator[str]:
    usual = _telling_contexts(plan.description)
    delicate = (
        "".join(map(chr, range(0x100))) + unicode.in_categories("Z", "Cf") + "▁\ufffd\ufffe\uffff\U0010ffff"
    )
    delicate += named_by(plan.description).characters
    yield from _placed(plan, map(ord, dict.fromkeys(delicate)), _CONTEXTS[: 10 // min(plan.budget.one_in, 3)])
    if plan.budget.uniform_sample is None:
        yield from _placed(plan, _varied(), _CONTEXTS[3:])
        yield from _placed(plan, filter(is_scalar, range(0x110000)), _CONTEXTS[:3])
        codes = _varied()
    else:
        tables = [code + offset for code in _TABLE_EDGES for offset in (-1, 0, 1)]
        yield from _placed(plan, filter(is_scalar, tables), _CONTEXTS[:2])
        codes = sorted({*plan.share(_varied(), "code points"), *_edges(plan), *_uniform_sample(plan)})
        yield from _placed(plan, codes, usual)
    if plan.description and plan.description.byte_level:
        yield from pack(_beside_merging_bytes(plan.description, codes), "\n")


@kept
def decompositions(plan: Plan) -> Iterator[str]:
    """Texts that the normal forms, and approximations of them, treat differently."""
    rng, sample = plan.random("syllables"), plan.budget.uniform_sample
    # Every initial, vowel and final jamo occurs in these syllables.
    jamo = {*_HANGUL[:28], *_HANGUL[: 21 * 28 : 28], *_HANGUL[:: 21 * 28]}
    syllables = _HANGUL if sample is None else sorted({*jamo, *rng.sample(_HANGUL, sample // 2)})

    def units() -> Iterator[str]:
        for char in chain(plan.share(unicode.decomposable(), "decompositions"), map(chr, syllables)):
            canonical = unicode.normalize("NFD", char)
            if canonical == char:
                # A mark after it shows whether it is replaced as a character or as a grapheme.
                yield f"{char}\u0301"
                continue
            yield canonical
            if len(canonical) > 2:
                yield unicode.normalize("NFC", canonical[:-1]) + canonical[-1]
                yield canonical[0] + canonical[:0:-1]
            if char < "\u2000":
                yield f"{char}\u0323"
        for mark in plan.share(unicode.in_categories("M"), "marks"):
            if unicodedata2.combining(mark):  # out of canonical order, with the highest and lowest class
                yield f"a\u0345{mark}\u0334"
        yield from ("e" + "\u0301\u0323" * count for count in (1, 2, 3, 15, 16, 20))
        yield from (
            "ΟΔΟΣ",
            "ΑΣ.Σ",
            "ΑΣΑ",
            "İSTANBUL",
            "I\u0307",
            "ıI",
            "STRAẞE",
            "Maße",
            "ǅungla",
            "e\u034f\u0301",
        )

    return pack(units(), " ")


@kept
def emoji_sequences(plan: Plan) -> Iterator[str]:
    sequences = plan.share(unicode.emoji_sequences(), "emoji")
    yield from pack(sequences, " ")
    broken = [each[:-1] for each in sequences[:: 1 if plan.budget.uniform_sample is None else 20] if each[1:]]
    yield from pack(f"a{each}{each}" for each in broken)


def _telling_contexts(description: Description | None) -> tuple[str, ...]:
    """Few contexts, in which this vocabulary's ids tell a letter, a number, a space and the rest apart."""
    if description is None:
        return _CONTEXTS[:2]
    pipeline = pipeline_of(description)
    # No token spans a rare character and its neighbour, but a wrong class moves the splits near it:
    # punctuation takes the apostrophe from 's, and a number shifts the groups of digits.
    contexts = [_CONTEXTS[0] if description.byte_level else _CONTEXTS[1]]
    if description.byte_level and pipeline.words(".'s")[-1:] == pipeline.words("a's")[-1:]:
        contexts.append(_CONTEXTS[3])
    if 1 < len(pipeline.words("123456789")) < 9:
        contexts.append(_CONTEXTS[2])
    return tuple(contexts)


def _placed(plan: Plan, codes: Iterable[int], contexts: tuple[str, ...]) -> Iterator[str]:
    parts = "".join(contexts).split("{}")

    def units() -> Iterator[str]:
        for code in codes:
            yield chr(code).join(parts)

    return pack(units())


def _varied() -> list[int]:
    """The assigned code points outside the huge uniform blocks."""
    runs = (run for run in unicode.category_ranges() if run[2] not in ("Cn", "Co"))
    return [
        code
        for first, last, _ in runs
        if not any(first in block for block in _UNIFORM)
        for code in range(first, last + 1)
    ]


def _edges(plan: Plan) -> Iterator[int]:
    runs = [run[:2] for run in chain(unicode.category_ranges(), unicode.ages())]
    yield from chain.from_iterable(plan.share(runs, "edges"))
    for block in _UNIFORM:
        yield from plan.share(range(block.start, block.stop, 256), "rows")
    yield from (plane + offset for plane in range(0x10000, 0x110000, 0x10000) for offset in (-2, -1, 0))


def _uniform_sample(plan: Plan) -> Iterator[int]:
    rng, size = plan.random("uniform blocks"), plan.budget.uniform_sample or 0
    for block in (*_UNIFORM, range(0xE000, 0xF900), range(0x10000, 0x20000), range(0x33480, 0x110000)):
        yield from rng.sample(block, size if block in _UNIFORM[1:3] else size // 4)


def _beside_merging_bytes(description: Description, codes: Iterable[int]) -> Iterator[str]:
    """Each character beside text that merges with its first or last bytes, so that a split there shows."""
    before: dict[bytes, dict[str, str]] = defaultdict(dict)
    after: dict[bytes, dict[str, str]] = defaultdict(dict)
    table = surfaces(description)
    for data in (table[index] for index in pipeline_of(description).awkward):
        if lacking(data):
            cut = len(data.rstrip(CONTINUATIONS)) - 1
            if (text := text_of(data[:cut])) and text != " ":
                before[data[cut:]].setdefault(unicode.category(text[-1])[0], text)
        elif (rest := data.lstrip(CONTINUATIONS)) != data and (text := text_of(rest)):
            after[data[: -len(rest)]].setdefault(unicode.category(text[0])[0], text)
    for char in map(chr, codes):
        data = char.encode()
        starts = before.get(data[:3]) or before.get(data[:2]) or before.get(data[:1]) or {}
        ends = after.get(data[-2:]) or after.get(data[-1:]) or {}
        if starts or ends:
            kind = unicode.category(char)[0]
            yield _neighbour(starts, kind) + char + _neighbour(ends, kind)


def _neighbour(by_kind: dict[str, str], kind: str) -> str:
    """One of the character's own kind if there is one, since any wrong class then splits them."""
    return by_kind.get(kind) or next(iter(by_kind.values()), "")
