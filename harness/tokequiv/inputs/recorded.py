"""Which inputs golden vectors hold: a share of the file's bytes for each kind of fault."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, product
from typing import Any

from tokequiv.formats.description import Description
from tokequiv.formats.surface import surfaces
from tokequiv.inputs import (
    added_tokens,
    classes,
    code_points,
    decoding,
    edges,
    merges,
    strategies,
    vocabulary,
)
from tokequiv.inputs.conversations import basic_conversations
from tokequiv.inputs.corpora import shipped
from tokequiv.inputs.pipeline import pipeline_of
from tokequiv.inputs.plan import Plan
from tokequiv.inputs.sampling import sample
from tokequiv.inputs.serving import cut_everywhere, texts_to_cut
from tokequiv.inputs.utf8 import text_of

_PAIRED = ("a", "", "a a", "the", "Hello", "Hello world")
_ALL = 1e6


@dataclass(frozen=True)
class Group:
    about: str
    op: str
    inputs: Iterable[Any]
    kilobytes: float
    """The most that its vectors take in the default profile. Those of all groups add up to about 4,800."""
    varied: tuple[str, ...] = ()
    """The options that are recorded at both values."""
    language: str | None = None


def unmerged_tokens(description: Description | None) -> dict[int, list[int]]:
    """For each token that only ignore_merges reaches, the ids that the merges give in its place."""
    if not description or not description.model_options.get("ignore_merges"):
        return {}
    pipeline, ids = pipeline_of(description), description.ids
    found = {}
    for index in pipeline.model_ids:
        pipeline.merge(symbols := pipeline.symbols(description.tokens[index] or ""))
        if len(symbols) > 1 and all(symbol in ids for symbol in symbols):
            found[index] = [ids[symbol] for symbol in symbols]
    return found


def text_groups(plan: Plan, unmerged: Iterable[int]) -> Iterator[Group]:
    """Short texts come first, since the shortest recorded input that differs is a finding's witness."""
    table = surfaces(plan.description) if plan.description else []
    both = ("add_special", "parse_special")
    yield Group("the plainest texts", "encode", _PAIRED, _ALL, both)
    words = filter(None, (text_of(table[index]) for index in unmerged))
    yield Group("a lost ignore_merges: tokens that no merge reaches", "encode", words, 100)
    yield Group("prefix spaces and trimming", "encode", edges.text_edges(plan), 160)
    yield Group("known hazards", "encode", [entry.text for entry in shipped("hazards")], 200, both)
    added = [token.content for token in plan.description.added] if plan.description else []
    yield Group("added tokens", "encode", added, 60, both[1:])
    yield Group("added tokens' flags", "encode", added_tokens.added_tokens_in_context(plan), 200, both[1:])
    yield Group("the wrong pre-tokenizer", "encode", classes.class_sequences(plan), 280)
    yield Group("missing or renumbered tokens", "encode", vocabulary.tokens_alone(plan), 2150)
    yield Group("bytes, and tokens run together", "encode", vocabulary.tokens_in_context(plan), 100)
    yield Group("missing merges", "encode", merges.every_merge(plan), 200)
    yield Group("merge order and scores", "encode", merges.rival_segmentations(plan), 250)
    yield Group("Unicode tables", "encode", code_points.code_points_in_context(plan), 250)
    yield Group("normalization", "encode", code_points.decompositions(plan), 80)
    generated = sample(strategies.mixed_text(), plan.budget.examples, plan.seed)
    yield Group("emoji and mixed text", "encode", chain(code_points.emoji_sequences(plan), generated), 50)
    markup = [entry.text for entry in shipped("code") + shipped("chat")]
    yield Group("code and chat markup", "encode", markup, 60, both[1:])


def other_groups(
    plan: Plan, ids_of: Callable[[list[str]], list[tuple[int, ...]]], chat_texts: list[str]
) -> Iterator[Group]:
    """What streams and chats are made of is recorded too, to tell their own faults from the others."""
    encoded = ids_of([*decoding.decoding_hazards(plan), *(entry.text for entry in shipped("hazards"))])
    streamed = ids_of(texts_to_cut(plan))
    skip = ("skip_special",)
    yield Group("added tokens", "decode", chain([()], added_tokens.added_token_ids(plan)), 50, skip)
    yield Group("single ids", "decode", decoding.every_id(plan), 40)
    yield Group("characters that span tokens", "decode", decoding.split_characters(plan), 50)
    yield Group("clean-up of spaces", "decode", encoded, 60, skip)
    yield Group("streamed ids, at once", "decode", streamed, _ALL)
    yield Group("streaming", "stream", cut_everywhere(streamed), 30)
    yield Group("pairs", "pair", product(_PAIRED, repeat=2), _ALL)
    yield Group("rendered chats", "encode", chat_texts, _ALL)
    yield Group("chat templates", "chat", basic_conversations(), _ALL)
    # Last, since long texts kill engines.
    yield Group("limits on length", "encode", edges.long_texts(plan), 250)
