"""Inputs that Hypothesis draws. It takes long to import, so that waits until the cache has missed."""

from collections.abc import Iterator

from tokequiv.inputs.plan import Plan, kept


@kept
def texts(plan: Plan) -> Iterator[str]:
    from tokequiv.inputs import sampling, strategies

    kinds = [
        strategies.emoji(),
        strategies.zwj_sequences(),
        strategies.cjk(),
        strategies.combining_marks(),
        strategies.whitespace(),
        strategies.digits(),
        strategies.control_characters(),
        strategies.mixed_text(),
    ]
    for kind in kinds:
        yield from sampling.sample(kind, plan.budget.examples, plan.seed)


@kept
def texts_with_special_tokens(plan: Plan) -> Iterator[str]:
    from tokequiv.inputs import sampling, strategies

    tokens = [token.content for token in plan.description.added] if plan.description else []
    kind = strategies.special_token_text(tokens) if tokens else strategies.special_token_text()
    yield from sampling.sample(kind, plan.budget.examples, plan.seed)


@kept
def id_lists(plan: Plan) -> Iterator[tuple[int, ...]]:
    from tokequiv.inputs import sampling, strategies

    if plan.description:
        ids = [index for index, piece in enumerate(plan.description.pieces) if piece is not None]
        yield from map(tuple, sampling.sample(strategies.id_sequences(ids), plan.budget.examples, plan.seed))
