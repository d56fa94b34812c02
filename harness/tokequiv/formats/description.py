"""The one plain description of a tokenizer that every format parses into."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal

Step = dict[str, Any]
"""One step of a stage, spelled as in tokenizer.json: {"type": "NFC"}."""

STAGE_FIELDS = {
    "normalizer": "normalizer",
    "pre-tokenizer": "pre_tokenizer",
    "post-processor": "post_processor",
    "decoder": "decoder",
}
"""A stage's name in reports, and its field here and in tokenizer.json."""
PIECE_AFFIXES = ("continuing_subword_prefix", "end_of_word_suffix")
"""The model's options that say how a piece is spelled inside a word and at its end."""
ADDED_TOKEN = "AddedToken"
"""Stands for a type of step in `Description.ignored`."""
Format = Literal[
    "tokenizer.json", "sentencepiece", "gguf", "vocab.json", "tiktoken", "vocab.txt", "characters", "rwkv"
]


@dataclass(frozen=True)
class AddedToken:
    id: int
    content: str
    special: bool = False
    lstrip: bool = False
    rstrip: bool = False
    single_word: bool = False
    normalized: bool = False


@dataclass(frozen=True)
class Serving:
    """What a source says beyond encoding and decoding."""

    special_ids: Mapping[str, int] = field(default_factory=dict)
    """By role: bos, eos, unk, pad, sep, cls, mask, eot, eom. A role that is absent is not stated."""
    stop_ids: frozenset[int] | None = None
    """Every id that ends generation; None when the source has no means to say."""
    chat_templates: Mapping[str, str] | None = None
    """By name, the usual one as "default"; empty when there is none, None when it has no means to say."""
    contradictions: tuple[str, ...] = ()
    """Sentences, each naming two of the source's own files that disagree."""


@dataclass(frozen=True, eq=False)
class Description:
    model: Literal["BPE", "Unigram", "WordPiece", "WordLevel"]
    tokens: Sequence[str | None]
    """The model's pieces by id, spelled as in tokenizer.json (Ġa, ▁a, ##a, <0x0A>). None is a gap."""
    merges: Sequence[tuple[str, str]] = ()
    scores: Sequence[float] = ()
    """By id, for Unigram and for BPE whose merges were derived from scores."""
    model_options: Mapping[str, Any] = field(default_factory=dict)
    """The model's other keys in tokenizer.json: unk_token, unk_id, byte_fallback, ignore_merges, ..."""
    added: Sequence[AddedToken] = ()
    normalizer: Sequence[Step] = ()
    """Each stage is a flat list of steps, with no "Sequence" in it."""
    pre_tokenizer: Sequence[Step] = ()
    post_processor: Sequence[Step] = ()
    decoder: Sequence[Step] = ()
    unstored: frozenset[str] = frozenset()
    """Stages that the format cannot store ("added-tokens" or keys of STAGE_FIELDS), so are not checked."""
    padding_ids: frozenset[int] = frozenset()
    """Ids that only fill the vocabulary up to the embedding's size."""
    saved: Mapping[str, Any] = field(default_factory=dict)
    """The file's "truncation" and "padding", where it has them. Engines run with both switched off."""
    serving: Serving = field(default_factory=Serving)
    metadata: Mapping[str, Any] = field(default_factory=dict)
    """The format's own scalar keys, such as tokenizer.ggml.pre, for naming a fix."""
    notes: tuple[str, ...] = ()
    """Sentences for the report: what was switched off, assumed or borrowed."""
    format: Format = "tokenizer.json"
    lost: tuple[tuple[str, str], ...] = ()
    """What the file says of encoding and the fields above do not hold, which rules out a proof. Each is a
    stage and a clause."""
    aliases: Mapping[str, int] = field(default_factory=dict)
    """Pieces that share their id with the one in `tokens`."""
    ignored: tuple[tuple[str, str], ...] = ()
    """What the file stores and its runtime does not heed: a type of step, and a sentence that says so."""

    def with_stage(self, name: str, steps: Sequence[Step]) -> "Description":
        """`name` is a value of STAGE_FIELDS."""
        changes: dict[str, Any] = {name: tuple(steps)}
        return replace(self, **changes)

    @cached_property
    def pieces(self) -> list[str | None]:
        """Every id's piece, added tokens included."""
        size = max([len(self.tokens), *(token.id + 1 for token in self.added)])
        pieces = [*self.tokens, *[None] * (size - len(self.tokens))]
        for token in self.added:
            pieces[token.id] = token.content
        return pieces

    @cached_property
    def ids(self) -> dict[str, int]:
        own = {piece: index for index, piece in enumerate(self.pieces) if piece is not None}
        return {**self.aliases, **own} if self.aliases else own

    @cached_property
    def special_ids(self) -> frozenset[int]:
        return frozenset(token.id for token in self.added if token.special)

    @cached_property
    def unk_id(self) -> int | None:
        if self.model == "Unigram":
            return self.model_options.get("unk_id")
        return self.ids.get(self.model_options.get("unk_token") or "")

    @cached_property
    def byte_level(self) -> bool:
        steps = (*self.normalizer, *self.pre_tokenizer, *self.decoder)
        return any(step["type"] == "ByteLevel" for step in steps)
