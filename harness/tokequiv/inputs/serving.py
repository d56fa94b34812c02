"""Inputs for the serving checks. Streams and pairs do not vary with the seed."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from tokequiv.formats.description import Description
from tokequiv.formats.surface import surfaces
from tokequiv.inputs.conversations import basic_conversations, conversations, one_text_conversations
from tokequiv.inputs.corpora import shipped
from tokequiv.inputs.pipeline import pipeline_of
from tokequiv.inputs.plan import Plan
from tokequiv.ops.conversation_features import Conversation
from tokequiv.ops.stream import PromptAndIds
from tokequiv.ops.units import cycled

SHORT_TEXTS = (
    *(
        "a b",
        "Hello world, it 's here . Do n't !",
        " a  b   c ",
        "a\n b\n\n  c\td\r\n e\n",
        "unbelievably so",
    ),
    *(
        "é ü",
        "a 🦊 b",
        "🦊🦊",
        "a\n🦊\n𠮷 b",
        "你好， 世界 a",
        "龘靐 齉",
        "한국어 말",
        "नमस्ते ก็",
        "👩‍👩‍👧 🇯🇵.",
    ),
)
"""Accept files pin the answers to these and to `pairs`, so further inputs go beside them."""
_EXCERPT = 80
_LONGEST_TOKENS = 3
_SPECIALS = 3
_ADDED_FOR_OFFSETS, _WHOLE_WORDS = 40, 2000
_LONGEST_LIMIT = 1 << 20
"""transformers saves 1e30 for no limit."""


def chats(plan: Plan) -> list[Conversation]:
    from tokequiv.inputs.sampling import sample  # as late as Hypothesis itself

    drawn = sample(conversations(), plan.budget.examples, plan.seed)
    return [*basic_conversations(), *one_text_conversations(), *drawn]


def texts_to_cut(plan: Plan) -> list[str]:
    """Short texts, for a prompt that ends after each of their ids."""
    specials = (
        [token.content for token in plan.description.added if token.special] if plan.description else []
    )
    return [*SHORT_TEXTS, *(f"a {special} b{special}c" for special in specials[:_SPECIALS])]


def texts_to_stream(plan: Plan) -> list[str]:
    """Each language, one long text, and the longest tokens, which overrun small buffers."""
    prose = shipped("prose")
    by_language = {entry.language: entry.text for entry in prose}
    texts = [text[:_EXCERPT] for text in by_language.values()] + [prose[0].text * 4]
    if plan.profile == "full":
        texts += [entry.text for entry in prose + shipped("code") + shipped("chat")]
    if plan.description:
        longest = sorted(surfaces(plan.description), key=len)[-_LONGEST_TOKENS:]
        texts += [f"a{each.decode(errors='ignore')} b" for each in longest]
    return texts


def texts_for_offsets(plan: Plan) -> list[str]:
    """Spans go wrong where a normalizer changes a length, and around spaces and added tokens."""
    texts = [
        "a",
        "one two",
        *SHORT_TEXTS,
        *(each.text for name in ("hazards", "code") for each in shipped(name)),
    ]
    texts += plan.share([entry.text for entry in shipped("prose")], "offsets")
    for token in plan.description.added[:_ADDED_FOR_OFFSETS] if plan.description else ():
        texts += [token.content, f"é {token.content} b{token.content}c  {token.content}  d"]
    texts += _whole_words(plan.description) if plan.description else ()
    return [*texts, cycled("naïve 😀 words,\n", plan.budget.longest // 16 + 100)]


def _whole_words(description: Description) -> Iterable[str]:
    """A model takes another path for a token that no merge makes."""
    if not description.model_options.get("ignore_merges"):
        return ()
    pipeline = pipeline_of(description)
    made = set(pipeline.merge_results)
    words = [text for index, text in pipeline.plain.items() if description.tokens[index] not in made]
    return pipeline.packed(words[:_WHOLE_WORDS])


def texts_around(saved: Mapping[str, Any]) -> list[str]:
    """Texts that a file's saved truncation or padding would change."""
    limit = truncation.get("max_length") if isinstance(truncation := saved.get("truncation"), dict) else 0
    return ["a", "a b", "a " * (min(limit, _LONGEST_LIMIT) + 2 if isinstance(limit, int) else 2)]


def cut_everywhere(id_lists: Iterable[Sequence[int]]) -> Iterator[PromptAndIds]:
    for ids in id_lists:
        yield from ((tuple(ids[:cut]), tuple(ids[cut:])) for cut in range(len(ids)))


def pairs() -> list[tuple[str, str]]:
    long = "many words in a row " * 150  # past the usual limit of 512 tokens
    return [
        *(("a", "b"), ("a", ""), ("", "b"), ("", ""), ("a", "a"), (" a ", " b "), ("a\n", "\nb"), ("a", " ")),
        *(("What is a tide?", "The rise and fall of the sea."), ("Grüße 你好", "Привет 🙂"), ("1", "2")),
        *((long, "b"), ("a", long)),
    ]
