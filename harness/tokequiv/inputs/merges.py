"""Inputs for the order of merges and for Unigram's scores."""

from collections.abc import Iterator
from itertools import chain, islice
from operator import itemgetter

from tokequiv.formats.description import Description
from tokequiv.inputs.pipeline import pipeline_of
from tokequiv.inputs.plan import Plan
from tokequiv.inputs.rival_merges import rival_merges_of
from tokequiv.inputs.rival_pieces import rival_pieces_of
from tokequiv.inputs.vocabulary import texts_showing


def every_merge(plan: Plan) -> Iterator[str]:
    """The merges that a plain word does not exercise.

    A merge that applies anywhere also applies to its result's own text, so `tokens_alone` does the
    rest, unless the model looks whole words up or marks their ends.
    """
    description = plan.description
    if not description or not description.merges:
        return
    pipeline = pipeline_of(description)
    results = plan.share(list(dict.fromkeys(pipeline.merge_results)), "merges")
    ids, plain = description.ids, pipeline.plain

    def lengthened() -> Iterator[str]:
        for piece in results:
            if (word := plain.get(ids.get(piece, -1))) and word[-1].isalpha():
                plan.tried_merge_results.add(piece)
                yield word + pipeline.filler

    if pipeline.ignores_merges or pipeline.suffix:
        yield from pipeline.packed(lengthened())
    for piece in results:
        word = plain.get(ids.get(piece, -1))
        needs_context = word is None or (pipeline.ignores_merges and not word[-1].isalpha())
        if needs_context and (text := pipeline.showing(piece, merged=True)):
            plan.tried_merge_results.add(piece)
            yield text


def rival_segmentations(plan: Plan) -> Iterator[str]:
    """Texts with two ways to split them, the closest contests first."""
    if not (description := plan.description):
        return
    pipeline, depth = pipeline_of(description), plan.budget.rivals
    one_in = plan.budget.one_in
    if description.model == "Unigram":
        pieces = rival_pieces_of(description, one_in)
        contests = [each for piece in pieces.pieces for each in pieces.contests(piece, depth)]
    elif description.merges:
        merges, widest_gap = rival_merges_of(description), len(description.merges) // one_in**2 + 1
        contests = [each for rank in merges.live for each in merges.contests(rank, depth, widest_gap)]
    else:
        return
    contests.sort(key=itemgetter(0))
    packable = {text: plain for _, text, plain in contests}
    del contests
    yield from pipeline.packed(text for text, plain in packable.items() if plain)
    yield from (text for text, plain in packable.items() if not plain)


def texts_contesting(description: Description, piece: str, limit: int) -> list[str]:
    """Texts in which a change of the piece's score, or of the rank of a merge that makes it, shows."""
    contests = []
    if description.model == "Unigram":
        pieces = rival_pieces_of(description, 1)
        contests = [*pieces.contests(piece, limit), *pieces.contests_within_others(piece, limit)]
    elif description.merges:
        merges, any_gap = rival_merges_of(description), len(description.merges)
        contests = [each for rank in merges.making(piece) for each in merges.contests(rank, limit, any_gap)]
    joint = pipeline_of(description).joint
    texts = (joint + text if plain else text for _, text, plain in sorted(contests))
    own = texts_showing(description, piece)
    return list(islice(dict.fromkeys(chain(own[:1], texts, own[1:])), limit))
