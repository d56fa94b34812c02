"""Fits a rewrite of the input, or of the reference's answer, that gives the candidate's answer."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import compress, filterfalse, product
from typing import Any, NamedTuple

import msgspec

from tokequiv.explain.pattern_fit import Cell, Draft, PatternFit
from tokequiv.explain.reading import Spelling
from tokequiv.formats.limits import MAX_TOKENS
from tokequiv.formats.surface import spell_bytes
from tokequiv.ops.answers import parting, shared_start
from tokequiv.patches.changes import AnyChange, Lacking, Rewrite, Site
from tokequiv.patches.members import LAST_CODE, Members
from tokequiv.patches.patch import Patch
from tokequiv.patches.pattern import WHOLE, Matcher, Pattern, Slot, as_text
from tokequiv.patches.rewrites import COUNTED, FUNCTIONS, OPAQUE, SPARING, TRIM, UNMATCHED, acted_on

_EVERY_SPAN = 6
"""A witness up to this length has each of its stretches tried, and a longer one those at which it parts."""
_LONGEST_VALUE = 24
_MOST_TRIMMED, _MOST_WIDENED = 14, 6
"""Seeds beyond these are longer spellings of the first ones."""
_MIRRORS: dict[Site, Site] = {"text": "decoded", "encoded": "ids"}
_PLAIN = ("drop", "first", "stop", "stop after", "spaced")
_SIZES = (1 << 8, 1 << 15, 1 << 16, 1 << 17)


class Seed(NamedTuple):
    start: int
    end: int
    action: str
    values: tuple[int, ...] = ()


def _codes(sequence: Any) -> tuple[int, ...]:
    return tuple(map(ord, sequence) if isinstance(sequence, str) else sequence)


def _spans(sequence: Any, parted: Any) -> list[tuple[int, int]]:
    size = len(sequence)
    if size <= _EVERY_SPAN:
        spans = [(start, end) for start in range(size + 1) for end in range(start, size + 1)]
    else:
        starts = [at for at in range(size) if parted and sequence[at : at + len(parted)] == parted]
        ends = [*range(min(size, _LONGEST_VALUE)), size - 1]
        spans = [(at, at + len(parted)) for at in (*starts[:2], *starts[-2:])] + [(at, at + 1) for at in ends]
        spans += [(0, size), (0, 0), (size, size), *((at, size) for at in ends)]
    return sorted(dict.fromkeys(spans), key=lambda span: (span[0] == span[1], span[1] - span[0]))


def _shares_an_end(old: Any, new: Sequence[int]) -> bool:
    """A shorter stretch then says the same, unless this one is a run."""
    if len(set(old)) < 2:
        return False
    ours, theirs = (as_text(each).casefold() if isinstance(old, str) else tuple(each) for each in (old, new))
    return bool(ours[0] == theirs[0] or ours[-1] == theirs[-1])


def _seeds(sequence: Any, spans: Sequence[tuple[int, int]], news: Sequence[Any]) -> Iterator[Seed]:
    """The plainest first."""
    news = [_codes(each) for each in dict.fromkeys(map(_codes, news)) if 0 < len(each) <= _LONGEST_VALUE]
    for start, end in spans:
        old = sequence[start:end]
        actions: list[tuple[Any, ...]] = [("drop",), ("first",), ("stop",), ("stop after",)] if old else []
        if len(old) == 1 and not isinstance(sequence, str):
            actions += [("wrap", (size,)) for size in _SIZES]
        actions += [("put", new) for new in news if not _shares_an_end(old, new)]
        if isinstance(sequence, str) and old:
            actions += [(name,) for name in FUNCTIONS if name != OPAQUE]
            actions += [(name, (ord(new),)) for name, new in product(COUNTED, "\ufffd?")]
        elif len(old) == 1:
            actions += [("shift", (new[0] - old[0],)) for new in news if len(new) == 1]
        actions += [("double",), ("reverse",)] if old else []
        yield from (Seed(start, end, *action) for action in actions)


def _fitted(fit: PatternFit, site: Site, sequence: Any, seeds: Sequence[Seed]) -> list[AnyChange]:
    by_action: dict[object, list[Seed]] = {}
    for seed in seeds:
        by_action.setdefault(seed[2:], []).append(seed)
    chosen = {*(seed for alike in by_action.values() for seed in (*alike[:2], alike[-1]))}
    trimmed = {}
    for seed in [each for each in dict.fromkeys(seeds) if each in chosen][:_MOST_TRIMMED]:
        make = partial(_rewrite, site, seed)
        found = fit.trimmed(Draft.literal(sequence, seed.start, seed.end), make, site)
        if found and not (seed.action in SPARING and found[0].match[0].slot.strings):
            trimmed[make(found[0].pattern)] = found[0], make, found[1]
    ranked = sorted(trimmed.values(), key=lambda row: (row[2].spoiled, -row[2].fixed, len(row[0].cells)))
    fitted = [fit.widened(draft, make, site) for draft, make, _ in ranked[:_MOST_WIDENED]]
    at_an_end = [s for s in seeds if s.action == "drop" and (s.start == 0 or s.end == len(sequence))]
    for seed in at_an_end[:1] if isinstance(sequence, str) else ():
        run = Cell(Slot(Members.of(_codes(sequence[seed.start : seed.end])), run=1), seed.start, seed.end)
        make = partial(_rewrite, site, seed._replace(action=TRIM))
        if (effect := fit.effect(make(Pattern((run.slot,))))) and not effect.spoiled:
            fitted.append(fit.widened(Draft(sequence, (), (run,), ()), make, site))
    functions = dict.fromkeys(
        seed.action for seed in seeds if seed.action in FUNCTIONS and seed.action not in ("spaced", OPAQUE)
    )
    return [*(Rewrite(site, WHOLE, name) for name in functions), *filterfalse(_is_a_coincidence, fitted)]


def _is_a_coincidence(change: AnyChange) -> bool:
    """Any id is any other plus some number, so only a whole range of them shows a shift."""
    assert isinstance(change, Rewrite)
    if change.action != "shift":
        return False
    members = change.pattern.match[0].members
    return not members.terms and all(last - first < _EVERY_SPAN for first, last in members.plus)


def _rewrite(site: Site, seed: Seed, pattern: Pattern) -> Rewrite:
    return Rewrite(site, pattern, seed.action, seed.values)


def _done(sequence: Any, seed: Seed) -> Any:
    return acted_on(sequence, [(seed.start, seed.end)], seed.action, seed.values)


def of_the_answer(fit: PatternFit) -> list[AnyChange]:
    _, _, ours, theirs, _ = fit.trials.residue
    old, new = parting(ours, theirs)
    start = shared_start(ours, theirs)
    spans = list(dict.fromkeys([(start, start + len(old)), *_spans(ours, old)]))
    seeds = [seed for seed in _seeds(ours, spans, [new]) if _done(ours, seed) == theirs]
    if len(ours) == len(theirs) and not seeds:  # one member may have become another in several places
        seeds = list(_seeds(ours, [(start, start + 1)], [new[:1]]))
    fitted = _fitted(fit, "decoded" if isinstance(ours, str) else "encoded", ours, seeds)
    return [*fitted, *_swaps(old, new)]


def _swaps(old: Any, new: Any) -> Iterator[AnyChange]:
    if not isinstance(old, str) and old and len(old) == len(new) and new[0] >= 0:
        both = tuple(sorted((old[0], new[0])))
        yield from [Rewrite("encoded", Pattern((Slot(Members.of(both)),)), "swap", both)] * (
            both[1] <= LAST_CODE
        )


def mirrored(known: Sequence[Patch]) -> Iterator[AnyChange]:
    """What each known change to encoding would be in decoding, since one fault is often in both."""
    for change in (patch.change for patch in known):
        if isinstance(change, Lacking):
            yield Rewrite("ids", Pattern((Slot(change.members),)), "drop")
        elif isinstance(change, Rewrite) and change.site in _MIRRORS:
            yield msgspec.structs.replace(change, site=_MIRRORS[change.site], only=())


def of_the_pieces(fit: PatternFit) -> Iterator[AnyChange]:
    """One character of the vocabulary's spelling is read as another, as where a table of bytes is wrong."""
    description, (_, ids, ours, theirs, _) = fit.trials.description, fit.trials.residue
    if description and description.byte_level:
        pieces = "".join(
            description.pieces[index] or "" for index in ids[:2] if index < len(description.pieces)
        )
        news = dict.fromkeys(spell_bytes(parting(ours, theirs)[1].replace("\ufffd", "").encode())[:2])
        for char in list(dict.fromkeys(pieces))[:_EVERY_SPAN]:
            pattern = Pattern((Slot(Members.of([ord(char)])),))
            yield from (Rewrite("pieces", pattern, "put", (ord(new),)) for new in news)


def of_the_text(fit: PatternFit, spelling: Spelling | None) -> list[AnyChange]:
    text = fit.trials.witness.input
    ours, whole = (
        spelling.texts if spelling else (text, *fit.neighbours.texts_of([_known(fit.trials.witness.actual)]))
    )
    old, new = parting(ours, whole)
    news = [new, new.strip(" "), whole.strip(" "), " ", "\ufffd", "\n"]
    if (description := fit.trials.description) and description.unk_id in fit.trials.witness.actual:
        news = [each for each in news if (description.pieces[description.unk_id or 0] or "") not in each]
    spans = _spans(text, old.strip(" ") or old)
    seeds = _giving_the_answer(fit, text, list(_seeds(text, spans, news)))
    if description and description.unk_id in parting(*fit.trials.residue[2:4])[1]:
        # Any unknown text gives the unknown token, so that is no sign of what the text became.
        seeds = list(filter(_is_plain, seeds))
        if description.model == "WordPiece":
            seeds += [Seed(start, end, OPAQUE) for start, end in spans if text[start:end].isspace()]
    if fit.trials.description and fit.trials.description.normalizer:
        sparing = [Seed(start, end, name) for name in SPARING for start, end in spans if end - start == 1]
        seeds = [*filter(_is_plain, seeds), *sparing, *seeds]
    return _fitted(fit, "text", text, seeds)


def _is_plain(seed: Seed) -> bool:
    return seed.action in _PLAIN or seed.values == (ord(" "),)


def _known(ids: Sequence[int]) -> tuple[int, ...]:
    return tuple(index for index in ids if 0 <= index < MAX_TOKENS)


def of_special_tokens(fit: PatternFit) -> Iterator[AnyChange]:
    """A special token that is missed in some places."""
    text, slot = fit.trials.witness.input, Slot(strings="special")
    for span in Matcher(Pattern((slot,)), fit.trials.description).spans(text)[-2:]:
        make = partial(_rewrite, "text", Seed(*span, UNMATCHED))
        literal = Draft.literal(text, *span)
        for draft in (replace(literal, match=(Cell(slot, *span),)), literal):
            if found := fit.trimmed(draft, make, "text"):
                yield fit.widened(found[0], make, "text")


def of_the_ids(fit: PatternFit, pieces: dict[bytes, int]) -> list[AnyChange]:
    """`pieces` has the id of each token's text."""
    _, ids, ours, theirs, _ = fit.trials.residue
    texts = (parting(ours, theirs)[1], theirs)
    spelled = [(space + text).encode() for text in texts for space in ("", " ")]
    news = [(pieces[data],) for data in spelled if data in pieces]
    news += [(index + by,) for index in ids[-2:] for by in (1, -1) if index + by >= 0]
    seeds = list(_seeds(ids, _spans(ids, ()), news))
    return _fitted(fit, "ids", ids, _giving_the_answer(fit, ids, seeds))


def _giving_the_answer(fit: PatternFit, item: Any, seeds: Sequence[Seed]) -> list[Seed]:
    results = [_done(item, seed) for seed in seeds]
    inputs = [each for each in dict.fromkeys(results) if each != item]
    answers = dict(zip(inputs, fit.trials.predictions(inputs), strict=True))
    return list(compress(seeds, (answers.get(each) == fit.trials.witness.actual for each in results)))
