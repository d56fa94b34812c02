"""Short sequences over the character classes that normalizers and pre-tokenizers tell apart."""

import re
import string
from collections import Counter
from collections.abc import Iterator

from tokequiv.formats.description import Description
from tokequiv.formats.surface import surfaces
from tokequiv.inputs.packing import all_sequences, pack
from tokequiv.inputs.patterns import Named, named_by
from tokequiv.inputs.pipeline import pipeline_of
from tokequiv.inputs.plan import Plan, kept
from tokequiv.inputs.unicode import category
from tokequiv.inputs.utf8 import text_of

# Members of each class, the usual one first. Other pre-tokenizers may tell apart more than the reference.
_CORE = ("seti", "STAE", "0123", " ", "\n", "'", ".,!?", "\r")
_OTHERS = (
    *(
        "\t",
        "/",
        "_",
        "-",
        '("',
        "$=+<",
        "éаñ",
        "ÉСП",
        "的一中",
        "のーン",
        "이다",
        "ʼǅ",
        "\u0301",
        "ाี्",
        "٠१０",
    ),
    *("²½Ⅳ", "\xa0\u3000", "\x85\x0b\u2028", "’…。", "😀€", "\x00\x1c", "\u200b\ufeff\u200d", "▁"),
)
_CONTRACTIONS = ("'s", "'t", "'re", "'ve", "'m", "'ll", "'d", "n't", "’s", "'ſ", "``", "''")
_PROBES = ("a{}a", "A{}A", "1{}1", ".{}.", " {} a", "{}\n", "中{}中")
_MOST_EXTRA_CLASSES = 5
_DIGITS = "1000200119951234567890"


@kept
def class_sequences(plan: Plan) -> Iterator[str]:
    named, most = named_by(plan.description), plan.budget.class_grams
    core, alphabet = representatives(plan.description)
    yield from all_sequences("".join(map(chr, range(128 if plan.budget.one_in > 1 else 256))), 2)
    for letters in (alphabet, core, f"{core[0]} \n\t"):
        yield from all_sequences(
            letters, _length_within(len(letters), most // (3 if len(letters) < 5 else 1))
        )
    rng = plan.random("classes")
    members = [*(_CORE * 4), *_OTHERS]
    yield from pack(
        rng.choice(each) * rng.choice((1, 1, 1, 2, 3)) for each in rng.choices(members, k=most // 5)
    )
    yield from pack(_literals(plan, named), "\n")
    yield from pack(
        (f"{a}{char}{a}{char}{char}" for char in named.characters for a in (*core, "的", "'s")), " "
    )
    yield from pack(_runs(plan, named, alphabet), "\n")
    if plan.description:
        sides = [(side, "") for side in alphabet] + [("", side) for side in alphabet]
        sides += [(before, after) for before in core[:6:2] + " " for after in core[:6:2] + " "]
        texts = _shapes(plan.description, plan.budget.shapes)
        yield from pack((before + text + after for text in texts for before, after in sides), "x")


def representatives(description: Description | None) -> tuple[str, str]:
    """One character of each core class, and of each class.

    A wrong split shows only where a token spans it, so each is the member found in most short tokens.
    """
    if description is None:
        alphabet = "".join(members[0] for members in (*_CORE, *_OTHERS))
        return alphabet[: len(_CORE)], alphabet
    short = Counter(
        b"\0".join(each for each in surfaces(description) if len(each) < 7).decode(errors="ignore")
    )
    alphabet = "".join(max(members, key=short.__getitem__) for members in (*_CORE, *_OTHERS))
    pipeline = pipeline_of(description)

    def treatment(char: str) -> tuple[object, ...]:
        splits = (pipeline.words(probe.format(char)) for probe in _PROBES)
        return tuple((len(words), bool(words) and len(words[0]) == 1) for words in splits)

    known = set(map(treatment, alphabet))
    extra = {treatment(char): char for char in named_by(description).characters}
    extras = [char for how, char in extra.items() if how not in known][:_MOST_EXTRA_CLASSES]
    return alphabet[: len(_CORE)], alphabet + "".join(extras)


def _length_within(letters: int, most: int) -> int:
    return max((length for length in range(2, 12) if letters**length <= most), default=2)


def _literals(plan: Plan, named: Named) -> Iterator[str]:
    """Each literal in each case, cut short, and before letters that would merge with its end."""
    for literal in dict.fromkeys((*_CONTRACTIONS, *named.literals)):
        for text in dict.fromkeys(
            (literal, literal.upper(), literal.title(), literal[:-1] + literal[-1].upper())
        ):
            yield from (before + text for before in ("", "a", "A", " ", "1", ".", "'", "é", "\t", text))
            letters = "et" if plan.budget.one_in > 1 else "aeiostlrdnAEIOSTLRDN"
            yield from (f"it{text}{after}" for after in (*letters, "elf", "ELF", "1", ".", " a"))
    for letter in string.ascii_letters:
        yield f"a'{letter} a'{letter}e a'{letter}{letter} A'{letter}E"


def _runs(plan: Plan, named: Named, alphabet: str) -> Iterator[str]:
    """Runs of each length, for quantifiers and for the order of merges within a run."""
    bounds = {size for count in named.counts for size in (count - 1, count, count + 1, 2 * count + 1)}
    quick = plan.budget.one_in > 1
    short = sorted({*range(2, 6 if quick else 10), *bounds} - {0})
    long = sorted({*range(1, 18 if quick else 36), 63, 64, 65, *bounds} - {0})
    for char in dict.fromkeys(alphabet + string.punctuation + string.ascii_letters + string.digits):
        for size in long if char in alphabet[: len(_CORE)] + "\t-=*#" else short:
            yield f"x{char * size}x {char * size}"
    for size in long:
        digits = (_DIGITS * size)[:size]
        yield from (
            f"{digits} {digits[::-1]}x{digits}.{digits}",
            "x." + "\n" * size + "x",
            "x" + "\r\n" * size + "x",
        )
        yield from (
            f"x\n{' ' * size}x",
            f"x{' ' * size}\nx",
            f"x{' ' * size}1",
            ("internationalization" * size)[:size],
        )


def _shapes(description: Description, most: int) -> list[str]:
    """The first token with each sequence of classes: what spans a split that a context may add or remove."""
    pipeline, table = pipeline_of(description), surfaces(description)
    texts = [text for index in pipeline.awkward if (text := text_of(table[index]))]
    texts += [text for text in pipeline.plain.values() if not (text.isascii() and text[2:].islower())]
    classes = {ord(c): c if c in " \n\r\t'/_" else category(c) for c in set("".join(texts))}
    letters = {name: chr(0x41 + index) for index, name in enumerate(sorted(set(classes.values())))}
    shape_table = {code: letters[name] for code, name in classes.items()}
    firsts: dict[str, str] = {}
    for text in texts:
        if 1 < len(text) <= 8:
            firsts.setdefault(text.translate(shape_table), text)
    shapes: dict[str, str] = {}
    for shape in sorted(firsts, key=len):
        shapes.setdefault(re.sub(r"(.)\1+", r"\1\1", shape), firsts[shape])
    return list(shapes.values())[:most]
