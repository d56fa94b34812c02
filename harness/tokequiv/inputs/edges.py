"""The start and the end of a text, and its length."""

from collections.abc import Iterator
from itertools import product

from tokequiv.inputs.classes import representatives
from tokequiv.inputs.plan import Plan, kept
from tokequiv.inputs.unicode import in_categories

# What one language's `trim` removes and another's keeps, and what a host's strings mistreat.
_TRIMMED = '\t\n\v\f\r\x00\x1c\x1d\x1e\x1f\x7f\x85\xad\u180e\u200b\u200d\u2060\ufeff\ufffd\ufffe▁Ġ\u0301😀\\"'
_HOST_WORDS = (
    *(
        "valueOf",
        "toString",
        "constructor",
        "__proto__",
        "hasOwnProperty",
        "prototype",
        "length",
        "isPrototypeOf",
    ),
    *(
        "null",
        "undefined",
        "NaN",
        "None",
        "nil",
        "true",
        "0",
        "-1",
        "1e3",
        "%s",
        "{}",
        "$&",
        "$1",
        "\\n",
        "\\u0041",
    ),
    *(
        "&amp;",
        "%20",
        "##",
        "##a",
        "a##b",
        "</w>",
        "a</w>",
        "@@",
        "#version",
        "<0x41>",
        "\r\n",
        "a\r\nb",
        "a\x00b",
    ),
)
_RUN_CHARACTERS = (" ", "a", "1", "\n", ".", "é", "中", "A", "\t", "😀", "\u0301", " a")
_PROSE = "The naïve fox, 12 years old, said: “看 😀 it's fine”.\nThen  it left. "
_USUAL_WORD_LIMITS = (100, 200, 256, 512)


@kept
def text_edges(plan: Plan) -> Iterator[str]:
    """Short texts, each a call of its own: packing would take their edges away."""
    core, alphabet = representatives(plan.description)
    yield from ("", "a", "Hello world", "Hello, world.", *alphabet)
    for char in dict.fromkeys(in_categories("Z") + _TRIMMED + alphabet):
        yield from (
            char,
            char * 2,
            f"{char}the",
            f"the{char}",
            f"{char * 2}the{char * 2}",
            f"{char} a {char}",
        )
    for word in _HOST_WORDS:
        yield from (word, f"a {word} b\n{word}")
    yield from map(chr, range(0x100))
    for letters, length in ((alphabet, 2), (core, 3), (core[0] + " \n", 4), (core[0] + " ", 6)):
        yield from plan.share(list(map("".join, product(letters, repeat=length))), "edges")
    if plan.budget.uniform_sample is None:
        yield from map("".join, product(alphabet, repeat=3))


@kept
def long_texts(plan: Plan) -> Iterator[str]:
    """Shortest first, so that a crash or a hang is met at the smallest size that causes it."""
    budget = plan.budget
    limits = set(_USUAL_WORD_LIMITS[: 2 if budget.one_in > 1 else None])
    if (
        plan.description
        and 0 < (own := plan.description.model_options.get("max_input_chars_per_word", 0)) < 10_000
    ):
        limits.add(own)
    # A limit may be counted in characters, UTF-16 units or bytes, and before or after normalizing.
    recipes = [
        (unit, limit + offset)
        for unit in ("a", "word", "я", "é", "1", "𝐚")
        for limit in limits
        for offset in (-1, 0, 1)
    ]
    recipes += [("e\u0301", 2 * limit) for limit in limits]
    for limit in (1 << power for power in range(6, budget.longest_limit.bit_length())):
        recipes += [(_PROSE, limit + offset) for offset in (-1, 0, 1)]
        recipes += [("a ", 2 * (limit + offset) - 1) for offset in (-2, -1, 0, 1)]
        recipes += [(char, limit + 1) for char in _RUN_CHARACTERS[: budget.run_characters]]
    recipes += product(_RUN_CHARACTERS[: budget.run_characters], budget.long_runs)
    if budget.one_in == 1:
        recipes.append((_PROSE, 2 * budget.long_runs[-1]))
    for unit, size in sorted(set(recipes), key=lambda recipe: recipe[::-1]):
        yield (unit * (size // len(unit) + 1))[:size]
