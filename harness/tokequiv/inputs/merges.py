"""Inputs for the order of merges and for Unigram's scores."""

from collections.abc import Iterator
from itertools import chain, islice

from tokequiv.formats.description import Description
from tokequiv.inputs.pipeline import pipeline_of
from tokequiv.inputs.plan import Plan, kept
from tokequiv.inputs.vocabulary import texts_showing


@kept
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
                plan.built.add(piece)
                yield word + pipeline.filler

    if pipeline.ignores_merges or pipeline.suffix:
        yield from pipeline.packed(lengthened())
    for piece in results:
        word = plain.get(ids.get(piece, -1))
        needs_context = word is None or (pipeline.ignores_merges and not word[-1].isalpha())
        if needs_context and (text := pipeline.showing(piece, merged=True)):
            plan.built.add(piece)
            yield text


@kept
def rival_segmentations(plan: Plan) -> Iterator[str]:
    """Texts with two ways to split them: the commonest tokens first, and of those the closest contests."""
    if not (description := plan.description):
        return
    depth, one_in = plan.budget.rivals, plan.budget.one_in
    if description.model == "Unigram":
        from tokequiv.inputs.rival_pieces import rival_pieces_of  # loads numpy

        contests = rival_pieces_of(description, one_in).every_contest(depth)
    elif description.merges:
        from tokequiv.inputs.rival_merges import rival_merges_of

        contests = rival_merges_of(description).every_contest(depth, len(description.merges) // one_in**2 + 1)
        rival_merges_of.cache_clear()  # its tables are large, and from here on seldom needed
    else:
        return
    seen: set[str] = set()
    unpackable: list[str] = []

    def words() -> Iterator[str]:
        for _, text, plain in contests:
            if text not in seen:
                seen.add(text)
                if plain:
                    yield text
                else:
                    unpackable.append(text)

    for text in pipeline_of(description).packed(words()):
        yield text
        yield from unpackable
        unpackable.clear()
    yield from unpackable


def texts_contesting(description: Description, piece: str, limit: int) -> list[str]:
    """Texts in which a change of the piece's score, or of the rank of a merge that makes it, shows."""
    contests = []
    if description.model == "Unigram":
        from tokequiv.inputs.rival_pieces import rival_pieces_of

        contests = rival_pieces_of(description, 1).contests_of(piece, max(1, limit))
    elif description.merges:
        from tokequiv.inputs.rival_merges import rival_merges_of

        contests = rival_merges_of(description).contests_of(piece, limit)
    joint = pipeline_of(description).joint
    texts = (joint + text if plain else text for _, text, plain in sorted(contests))
    own = texts_showing(description, piece)
    return list(islice(dict.fromkeys(chain(own[:1], texts, own[1:])), limit))
