"""Fits a limit, a chunk size or padding. A minimal witness ends just past the size."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, cast, get_args

from tokequiv.explain.trials import Trials
from tokequiv.ops.answers import shared_start
from tokequiv.ops.units import UNITS
from tokequiv.patches.changes import AnyChange, Chunks, Limit, Padding, Unit
from tokequiv.patches.lengths import SEAMS

_WINDOW = 40
"""A seam lies this near the witness's end at most, since a recipe keeps no more after its filler."""
_ROUND, _NEAREST = 3, 3
_SHORTEST_LIMIT = 7
_LAST_IDS, _CHEAP = 300, 1500
NO_LIMIT = 1 << 30
_LONGER_WORDS = (*range(1, 1030), 2000, 2048, 4096)


def roundness(size: int) -> float:
    spelled = str(size)
    return max((size & -size).bit_length() - 1, 3 * (len(spelled) - len(spelled.rstrip("0"))))


def _sizes(length: int) -> list[int]:
    near = range(length - 1, max(0, length - _WINDOW - 1), -1)
    return list(dict.fromkeys([*sorted(near, key=roundness, reverse=True)[:_ROUND], *near[:_NEAREST]]))


def roundest_up_to(length: int) -> int:
    return _sizes(length + 1)[0]


def _fitted(trials: Trials, item: Any, make: Callable[..., AnyChange]) -> Iterator[AnyChange]:
    """In each unit, the sizes that explain the witness. Units that measure it alike share trials."""
    lengths = {cast(Unit, unit): size(item) for unit, size in UNITS.items()} if isinstance(item, str) else {}
    found: dict[int, list[int]] = {}
    for unit, length in (lengths or {"ids": len(item)}).items():
        if length not in found:
            found[length] = [
                size for size in _sizes(length) if trials.explains(trials.patch(make(size, unit)))
            ]
        yield from (make(size, unit) for size in found[length])


def of_encoding(trials: Trials) -> Iterator[AnyChange]:
    _, text, ours, theirs, _ = trials.residue
    if len(theirs) > max(len(ours), 2) and theirs[: len(ours)] == ours and len(set(theirs[len(ours) :])) == 1:
        yield from (Padding(theirs[-1], len(theirs), multiple) for multiple in (True, False))
    if len(text) <= _SHORTEST_LIMIT:
        return
    for past in get_args(Limit.__annotations__["past"]) if len(theirs) < len(ours) else ():
        yield Limit("encoded", len(theirs) or len(ours) - 1 or 1, "ids", past)
    yield from _of_words(trials) if _parts_late(ours, theirs) or len(theirs) < 5 else ()
    # A trial of a long text is dear, so each is made only where the answers part as it would have them.
    late = _parts_late(ours, theirs)
    possible = {
        "lost": late,
        "start lost": _parts_late(ours[::-1], theirs[::-1]),
        "all lost": len(theirs) < 5,
    }
    for lost in filter(possible.get, possible):
        yield from _fitted(trials, text, partial(Limit, "text", past=cast(Any, lost)))
    yield from _fitted(trials, text, partial(Chunks, "text")) if late else ()
    for seam in (name for name, (mark, _) in SEAMS.items() if mark in text):
        for at_least in (False, True)[: 1 + late]:
            yield from _fitted(trials, text, partial(Chunks, "text", seam=cast(Any, seam), at_least=at_least))


def _parts_late(ours: Sequence[int], theirs: Sequence[int]) -> bool:
    """Where a text is one long run, its tokens may shift from the start."""
    return len(ours) - shared_start(ours, theirs) <= _LAST_IDS or len(ours) <= _CHEAP


def _of_words(trials: Trials) -> Iterator[AnyChange]:
    description, (op, text, ours, theirs, _) = trials.description, trials.residue
    if not description or len(text) > _LONGER_WORDS[-1] * 16:
        return
    words = trials.known.patched.stepwise.stages(description).words([text])[0]
    word = max((each for each in words if isinstance(each, str)), key=len, default="")
    word = "b" * len(word) if description.byte_level else word  # it is spelled in bytes already
    makers: list[Callable[[int, Unit], AnyChange]] = [
        partial(Limit, "word", past=past) for past in ("unknown", "lost", "all lost")
    ]
    makers.append(partial(Chunks, "word"))
    for make in makers:
        fitted = _fitted(trials, word, make)
        yield from (
            each for each in fitted if getattr(each, "unit", "") == "bytes" or not description.byte_level
        )
    if description.model == "WordPiece" and description.unk_id in ours and description.unk_id not in theirs:
        lengths = [length for length in _LONGER_WORDS if length > len(word)]
        answers = trials.known.pair.candidate.ask(op, [word[0] * length for length in lengths])
        given_up = (
            n
            for n, ids in zip(lengths, answers, strict=True)
            if isinstance(ids, list) and description.unk_id in ids
        )
        size = next(given_up, NO_LIMIT + 1) - 1
        yield from (Limit("word", size, cast(Unit, unit), "unknown") for unit in UNITS)


def of_decoding(trials: Trials) -> Iterator[AnyChange]:
    _, ids, ours, theirs, _ = trials.residue
    yield from _fitted(trials, ids, partial(Chunks, "ids"))
    if len(ids) > _SHORTEST_LIMIT:
        yield from _fitted(trials, ids, partial(Limit, "ids"))
    if len(ours) > _SHORTEST_LIMIT and shared_start(ours, theirs) == len(theirs):
        for unit, measure in UNITS.items():
            for size in range(max(1, measure(theirs)), measure(theirs) + 3):
                sites = ("decoded", "piece") if trials.description else ("decoded",)
                yield from (Limit(cast(Any, site), size, cast(Unit, unit)) for site in sites)
