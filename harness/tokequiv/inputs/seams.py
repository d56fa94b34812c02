"""Long inputs, with a hazard across each place where a port may cut them for its buffers or threads."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from tokequiv.inputs.plan import Plan
from tokequiv.ops.answers import Ids
from tokequiv.ops.operation import IdsOf
from tokequiv.ops.units import UNITS, cycled

_HAZARDS = (
    *("😀😀😀", " \n\n  \n\n ", " international ", "中文字", "1234567890", "e\u0301", "\r\n"),
    *("ééé", " " * 8, "I'll", "👩\u200d💻", "?!...\n\n"),
)
"""A cut in the middle of each, in any unit, changes its ids. With an added token, their number is prime."""
_FILLER = (
    "Understanding  international\n\nrelationships,   particularly \n environmental responsibilities:\t"
    "approximately 1234567 representatives.\n\n  Nevertheless  organizations  communicate "
)
"""Long words cost engines little. Hardly any place in it, between its words too, is safe to cut at."""
_WORDS = (
    *("internationalizationunderstandingrepresents", "International.org/Understanding_2024/represent"),
    *("3141592653589793238462643", "我们今天一起去公园散步然后回家吃晚饭吧", "-=*#_./~+-->==:"),
)
"""In a run of one letter, a seam falls between two tokens as often as not."""
_BLOCK = 4096
"""Every multiple of this is a seam, which covers all chunks whose size is a larger power of two."""
_PAST_THE_END = 200
_WIDEST_VECTOR = 64
_SPLIT_IN_IDS = "a 🦊𠮷é 龘靐\n international ก็ 🇯🇵. "


class Run(NamedTuple):
    unit: str
    longest: int


def _hazards(plan: Plan) -> list[str]:
    added = plan.description.added if plan.description else ()
    specials = [token.content for token in added if token.special]
    stripping = [f"    {token.content}    " for token in added if token.lstrip or token.rstrip]
    return [max(specials[:3], key=len, default="<|endoftext|>"), *_HAZARDS, *stripping[:1]]


def _seams(longest: int) -> list[int]:
    round_numbers = (digit * 10**power for digit in (1, 2, 5) for power in range(2, 7))
    every = {*(1 << power for power in range(6, 12)), *round_numbers, *range(_BLOCK, longest + 1, _BLOCK)}
    return sorted(each for each in every if each <= longest)


def _with_hazards(longest: int, hazards: Sequence[str]) -> str:
    """The first hazard lies across `longest`. Each seam is met in each unit, as far as there is room."""
    parts: list[str] = []
    reached = dict.fromkeys(UNITS, 0)
    waiting = {unit: _seams(longest)[::-1] for unit in UNITS}

    def hazard_at(seam: int) -> str:
        return hazards[(longest - seam) // _BLOCK % len(hazards)]

    def gap(unit: str) -> int:
        seam = waiting[unit][-1]
        return seam - reached[unit] - UNITS[unit](hazard_at(seam)) // 2

    while units := [unit for unit in UNITS if waiting[unit]]:
        unit = min(units, key=gap)
        if (length := gap(unit)) > 0:
            parts.append(cycled(_FILLER, length) + hazard_at(waiting[unit][-1]))
            reached = {each: count + UNITS[each](parts[-1]) for each, count in reached.items()}
        waiting[unit].pop()
    return "".join(parts) + cycled(_FILLER, _PAST_THE_END)


def hazards_at_every_alignment(plan: Plan) -> Iterator[str]:
    """For code that reads a block of bytes at once: inside one word, and after many."""
    for hazard in _hazards(plan):
        for offset in plan.share(range(2 * _WIDEST_VECTOR + 2), "alignments"):
            yield cycled(_WORDS[0], offset) + hazard + "the"
            if offset <= _WIDEST_VECTOR:
                yield cycled("one of a ", offset) + hazard + cycled(" and so on", _WIDEST_VECTOR)


def texts_with_seams(plan: Plan) -> Iterator[str]:
    """Shortest first. Each hazard has a text of its own, and in the longest ones they take turns."""
    yield from (_with_hazards(plan.budget.seams_for_each, [hazard]) for hazard in _hazards(plan))
    yield from longest_texts(plan)


def longest_texts(plan: Plan) -> list[str]:
    hazards, budget = _hazards(plan), plan.budget
    return [_with_hazards(budget.longest, hazards[at:] + hazards[:at]) for at in range(budget.longest_texts)]


def words_with_seams(plan: Plan) -> Iterator[str]:
    longest = plan.budget.longest // 16
    for length in (longest // 64, longest // 8, longest):
        for word in _WORDS:
            for start in (0, 2) if length < longest else (1,):
                yield cycled(word[start:] + word[:start], length + _PAST_THE_END)


def ids_with_seams(plan: Plan, ids_of: IdsOf) -> Iterator[Ids]:
    """Characters that take several ids, and words that start with a space, at every alignment."""
    unit, word, longest = ids_of(_SPLIT_IN_IDS), ids_of("a"), plan.budget.longest
    if unit and word:
        unit += word * (len(unit) % 2 == 0)  # an odd length meets each power of two in another place
        for length, shifts in ((longest // 256, len(unit)), (longest // 16, 4), (longest // 4, 1)):
            yield from (word * shift + unit * (length // len(unit) + 2) for shift in range(shifts))


def runs(plan: Plan) -> list[Run]:
    """What an engine may be slow on, or overflow its stack with. Spaces, letters and digits go furthest."""
    longest = plan.budget.longest
    others = longest if plan.profile == "full" else longest // 4
    return [
        *(Run(unit, longest) for unit in " a1"),
        *(Run(unit, others) for unit in ("=", "\n", _FILLER)),
        *(Run(unit, others // 4) for unit in (_WORDS[0], "中", "\u0301", _hazards(plan)[0])),
    ]
