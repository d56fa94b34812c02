"""Fits a change to the tokens: a flag, another algorithm, lacking tokens, a merge or a score."""

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, islice, product
from random import Random
from typing import Any, get_args

from tokequiv.compare.outcome import Outcome
from tokequiv.errors import TokequivError
from tokequiv.explain.neighbours import Neighbours
from tokequiv.explain.sweep import Effort, tokens_like
from tokequiv.explain.trials import Trials, Verdict, is_broken
from tokequiv.formats.description import PIECE_AFFIXES, AddedToken, Description
from tokequiv.inputs.pipeline import pipeline_of
from tokequiv.ops.answers import parting
from tokequiv.patches.changes import (
    Algorithm,
    AnyChange,
    Charset,
    Flag,
    Invalid,
    Lacking,
    Merges,
    Rewrite,
    Score,
)
from tokequiv.patches.charsets import CODECS, ENCODERS
from tokequiv.patches.members import Members
from tokequiv.patches.models import ALGORITHMS, merged, vocabulary_of
from tokequiv.patches.pattern import Pattern, Slot
from tokequiv.patches.rewrites import IN_BYTES

Merge = tuple[str, str]
_TRIED = 3
"""Each costs a load of the model, and a minimal witness seldom parts at more tokens or merges."""
_ASKED_SINGLY = 2000
_MARGINS = (0.01, 3.0)
_AROUND, _SHOWN = 1500, 100
"""Few words have a second segmentation so near the best that a small change to a score shows."""


def _has_affixes(description: Description) -> bool:
    return description.model == "BPE" and any(map(description.model_options.get, PIECE_AFFIXES))


def algorithms(description: Description, *, unknown: bool) -> list[AnyChange]:
    """`unknown` says that the answers part at the unknown token, which no score has a say in."""
    fitting = [name for name, way in ALGORITHMS.items() if description.model in way.models.split()]
    if unknown and description.model == "Unigram":
        fitting = [name for name in fitting if not name.startswith("scores")]
    return [] if _has_affixes(description) else list(map(Algorithm, fitting))


def charsets(trials: Trials) -> Iterator[AnyChange]:
    description, item = trials.description, trials.witness.input
    if not description:
        return
    if not isinstance(item, str):
        spells_bytes = description.byte_level or description.model_options.get("byte_fallback")
        whole = isinstance(text := trials.witness.expected, str) and text.isascii()
        yield from (Charset("pieces", name) for name in CODECS if spells_bytes and not whole)
        yield from map(Invalid, get_args(Invalid.__annotations__["how"])) if is_broken(trials.witness) else ()
    elif description.byte_level and (not item.isascii() or "\0" in item):
        yield from (Charset("word", name) for name in ENCODERS)


def flags(trials: Trials, description: Description) -> Iterator[AnyChange]:
    """For the added tokens in the witness, each flag that explains it, on all tokens that it does so for."""
    item = trials.witness.input
    is_text = isinstance(item, str)
    held = [
        t
        for t in description.added
        if t.content and (t.content.casefold() in item.casefold() if is_text else t.id in item)
    ]
    for token, name in product(held[:_TRIED], get_args(Flag.__annotations__["name"])):
        value = not getattr(token, name, True)
        if not trials.explains(trials.patch(Flag(Members.of([token.id]), name, value))):
            continue
        others = [each for each in description.added if each.content and getattr(each, name, True) != value]
        inputs = {_with_token(item, token, each): each.id for each in others}
        verdicts = trials.verdicts(trials.patch(Flag(Members.of(inputs.values()), name, value)), list(inputs))
        alike = (inputs[each] for each, verdict in verdicts.items() if verdict is Verdict.FIXED)
        yield Flag(Members.of([token.id, *alike]), name, value)


def _with_token(item: Any, old: AddedToken, new: AddedToken) -> Any:
    if isinstance(item, str):
        return re.sub(re.escape(old.content), lambda _: new.content, item, flags=re.IGNORECASE)
    return tuple(new.id if index == old.id else index for index in item)


def _merges_behind(description: Description, words: Sequence[str]) -> list[Merge]:
    applied: list[Merge] = []
    for word in words if description.merges and not _has_affixes(description) else ():
        merged(word, vocabulary_of(description).by_rank, applied)
    return applied


def _parted_merges(trials: Trials, description: Description) -> tuple[list[Merge], list[Merge]]:
    """The merges that only the reference applied, and those that only the candidate's tokens need."""
    ours, theirs = (
        _merges_behind(description, [description.pieces[index] or "" for index in ids])
        for ids in parting(*trials.residue[2:4])
    )
    by_rank = vocabulary_of(description).ranks.__getitem__
    return sorted(set(ours) - set(theirs), key=by_rank), sorted(set(theirs) - set(ours), key=by_rank)


def lacking(
    trials: Trials, neighbours: Neighbours, description: Description, lacks: dict[int, bool | None]
) -> Iterator[AnyChange]:
    """`lacks` keeps, from one witness to the next, whether the candidate fails to give each token."""
    results = [description.ids.get("".join(each)) for each in _parted_merges(trials, description)[0]]
    suspects = dict.fromkeys(chain(results[:_TRIED], parting(*trials.residue[2:4])[0][:_TRIED]))
    narrow = (Lacking(Members.of([index])) for index in suspects if index not in (None, description.unk_id))

    def is_given(change: Lacking) -> bool:
        """WordPiece gives up on a word for want of any one of its pieces."""
        own = neighbours.token_text(change.members.plus[0][0])
        return description.model == "WordPiece" and trials.effect(trials.patch(change), [own]).spoiled > 0

    explaining = (each for each in narrow if trials.explains(trials.patch(each)) and not is_given(each))
    if not (found := next(explaining, None)):
        return
    yield found

    def test(ids: Sequence[int]) -> Mapping[int, bool]:
        """It does not go through `trials`, which would keep an outcome for each token."""
        if len(new := set(ids).difference(lacks)) > _ASKED_SINGLY:
            lacks.update(dict.fromkeys(_given_in_packs(trials, description, new), False))
        texts = {neighbours.token_text(index): index for index in ids if index not in lacks}
        lacks.update(dict.fromkeys(texts.values()))
        outcomes = trials.known.residue(trials.known.pair.answered(trials.op, list(texts)))
        lacks.update(
            {texts[o.input]: texts[o.input] not in o.actual for o in outcomes if texts[o.input] in o.expected}
        )
        return {index: told for index in ids if (told := lacks.get(index)) is not None}

    members = tokens_like(found.members.plus[0][0], test, description, effort=Effort.THOROUGH)
    if members.terms:
        named = Members(members.terms, minus=members.minus)
        yield Lacking(named)
        if description.model_options.get("byte_fallback"):  # they may still take part in merges
            yield Rewrite("encoded", Pattern((Slot(named),)), IN_BYTES)


def _given_in_packs(trials: Trials, description: Description, ids: set[int]) -> set[int]:
    """Those that both sides give as one word among many. An engine may take a millisecond for each call."""
    pipeline = pipeline_of(description)
    texts = list(pipeline.packed(word for index, word in pipeline.plain.items() if index in ids))
    outcomes = trials.known.pair.answered(trials.op, texts)
    return ids.intersection(
        chain.from_iterable(set(each.expected).intersection(each.actual) for each in outcomes)
    )


def merges_cut(description: Description, lacks: Mapping[int, bool | None]) -> Iterator[AnyChange]:
    """The list ends before the earliest merge that a lacking token needs last."""
    ranks = vocabulary_of(description).ranks
    needed = (
        _merges_behind(description, [description.pieces[index] or ""])
        for index, lacked in lacks.items()
        if lacked
    )
    latest = [max(each, key=ranks.__getitem__) for each in needed if each]
    yield from [Merges(min(latest, key=ranks.__getitem__), "cut")] if len(latest) > _TRIED else ()


def merges(trials: Trials, description: Description) -> Iterator[AnyChange]:
    ours, theirs = (each[:2] for each in _parted_merges(trials, description))
    yield from (Merges(merge, "lost") for merge in ours)
    yield from (Merges(merge, "last") for merge in ours[:1])
    yield from (Merges(merge, "first") for merge in theirs)
    for early, late in product(ours[:1], theirs):
        yield from (
            Merges(late, "swapped", early),
            Merges(late, "before", early),
            Merges(early, "after", late),
        )


def scores(
    trials: Trials, neighbours: Neighbours, description: Description, inputs: list[Any]
) -> Iterator[AnyChange]:
    """Any token of the witness can take the blame, so other words tell whose score is off, and how far.

    It adds those words to `inputs`.
    """
    ours, theirs = parting(*trials.residue[2:4])
    try:
        table = trials.known.patched.edited(trials.known.patches).scores
    except TokequivError:
        return
    if description.model != "Unigram" or max((*ours, *theirs)) >= len(table):
        return
    unscored = {description.unk_id, *description.special_ids}
    known = {patch.change.token for patch in trials.known.patches if isinstance(patch.change, Score)}
    suspects = {
        index: sign
        for ids, sign in ((ours, -1), (theirs, 1))
        for index in [each for each in dict.fromkeys(ids) if each not in unscored][: 2 * _TRIED]
    }
    words = (word for index in suspects for word in neighbours.words_around(index, Random("fit"), _AROUND))
    wrong = [trials.residue, *(each for each, right in trials.baseline(words) if not right)]
    shifts = {index: _shifts(wrong, table, index, sign) for index, sign in suspects.items()}
    likeliest = sorted(filter(shifts.get, shifts), key=lambda each: (each not in known, -len(shifts[each])))
    for index in likeliest[:_TRIED]:
        inputs += islice(shifts[index], _SHOWN)
        least, most = next(iter(shifts[index].values())), max(shifts[index].values())
        for shift in (most + _MARGINS[0], *(least + margin for margin in _MARGINS)):
            yield Score(index, round(suspects[index] * shift, 3))


def _shifts(outcomes: Sequence[Outcome], table: Sequence[float], index: int, sign: int) -> dict[str, float]:
    """For each input, how far this token's score must move that way for the candidate's pieces to win."""
    shifts = {}
    for _, text, ours, theirs, _ in outcomes:
        if ours and theirs and all(0 <= each < len(table) for each in (*ours, *theirs)):
            lead = sum(table[each] for each in ours) - sum(table[each] for each in theirs)
            if (times := sign * (theirs.count(index) - ours.count(index))) > 0:
                shifts[text] = lead / times
    return shifts
