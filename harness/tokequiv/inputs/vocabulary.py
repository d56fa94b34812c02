"""Every entry of the vocabulary, alone and in context."""

from collections.abc import Iterator

from tokequiv.formats.description import Description
from tokequiv.formats.surface import surface_of, surfaces
from tokequiv.inputs.packing import pack
from tokequiv.inputs.pipeline import Pipeline, pipeline_of
from tokequiv.inputs.plan import Plan, kept
from tokequiv.inputs.utf8 import completions, text_of


@kept
def tokens_alone(plan: Plan) -> Iterator[str]:
    """Each token as a word of its own: shows one that is missing, renumbered or not merged."""
    if not (description := plan.description):
        return
    pipeline, table = pipeline_of(description), surfaces(description)

    def words() -> Iterator[str]:
        for index, text in plan.share(list(pipeline.plain.items()), "plain tokens"):
            _note(plan, pipeline, index)
            yield text

    yield from pipeline.packed(words())
    yield from (text for piece in description.aliases for text in texts_showing(description, piece))
    yield from filter(
        None, (text_of(table[index]) for index in plan.share(pipeline.awkward, "awkward tokens"))
    )


@kept
def tokens_in_context(plan: Plan) -> Iterator[str]:
    """Tokens that need a context to be reached, then all tokens run together in a random order."""
    if not (description := plan.description):
        return
    pipeline, table = pipeline_of(description), surfaces(description)
    single_bytes = [index for index in pipeline.awkward if len(table[index]) == 1]
    for index in dict.fromkeys([*single_bytes, *plan.share(pipeline.awkward, "awkward tokens")]):
        if text := pipeline.showing(description.tokens[index] or ""):
            _note(plan, pipeline, index)
            yield text
    texts = [*pipeline.plain.values(), *filter(None, (text_of(table[index]) for index in pipeline.awkward))]
    texts = list(plan.share(texts, "tokens run together"))
    rng = plan.random("tokens run together")
    for _ in range(plan.budget.shuffles):
        rng.shuffle(texts)
        yield from pack(texts)


def texts_showing(description: Description, piece: str) -> list[str]:
    """A few texts that are likely to produce the piece, which need not be in the vocabulary."""
    pipeline, data = pipeline_of(description), surface_of(description, piece)
    texts = [pipeline.showing(piece), pipeline.showing(piece, merged=True)]
    for head, tail in list(completions(data, 24))[:6]:
        text = (head + data + tail).decode()
        texts += [text, text.removeprefix(" "), pipeline.joint + text, text + pipeline.filler, f"a{text} b"]
    return list(dict.fromkeys(filter(None, texts)))


def _note(plan: Plan, pipeline: Pipeline, index: int) -> None:
    if pipeline.description.merges and not pipeline.ignores_merges:
        plan.built.add(pipeline.description.tokens[index] or "")
