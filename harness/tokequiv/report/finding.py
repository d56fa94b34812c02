"""One cause of a difference, as users read it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from tokequiv.excuse.cause import Status


@dataclass(frozen=True)
class Impact:
    """How the ordinary texts of one language fare under one cause."""

    language: str
    texts: int
    affected: int
    expected_tokens: int
    """The reference's token count over all the texts."""
    token_change: int
    """The candidate's count less the reference's, over the affected texts."""


@dataclass(frozen=True)
class Finding:
    id: str
    candidate: str
    status: Status
    op: str
    """encode, decode, roundtrip, vocab, load, stop, stream, chat, pair or offsets."""
    kind: str
    """mismatch, error, crash, hang or slow."""
    stage: str
    """added-tokens, normalizer, pre-tokenizer, model, post-processor, decoder or unknown."""
    cause: str
    count: int
    witness: Mapping[str, Any]
    """One of {"text"}, {"ids"}, {"prompt", "ids"} (stream), {"pair"}, {"conversation"}, {"role"} (stop).

    A `load` witness is {"spelling", "text"}. docs/findings.md has the keys that may stand beside "text".
    """
    options: Mapping[str, bool]
    expected: Any
    """The reference's answer; None where it failed."""
    actual: Any
    """The candidate's answer, in the reference's ids; None where it failed."""
    when: str | None = None
    """A sentence on which inputs show it, which new inputs have borne out."""
    rule: str | None = None
    fix: str | None = None
    confidence: Literal["confirmed", "suspected", "unknown"] = "unknown"
    """Whether an experiment reproduced the candidate's answers from the cause."""
    error: str | None = None
    """What the engine that failed said."""
    expected_pieces: tuple[str, ...] = ()
    """Each id's piece as the vocabulary spells it. For a decode witness, the pieces of the witness's ids."""
    actual_pieces: tuple[str, ...] = ()
    expected_bytes: tuple[str, ...] = ()
    """In hex, the bytes of text that each piece stands for, to align the two sides by."""
    actual_bytes: tuple[str, ...] = ()
    actual_raw: Any = None
    """The candidate's own ids, where the `id-map` rule translated them."""
    examples: tuple[Mapping[str, Any], ...] = ()
    """Further witnesses."""
    affected: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """Ranges under "code_points" ("U+0085", "U+AC00..U+D7A3") and "ids" ("17", "200..299")."""
    blame: str | None = None
    """A sentence on whose fault it is."""
    odd_one_out: str | None = None
    """The id of the source that stands alone against the others."""
    impact: tuple[Impact, ...] = ()
    reason: str | None = None
    """Why the user accepted it."""
    checks: tuple[str, ...] = ()
    """The checks that met it."""
    replay: tuple[str, ...] = ()
    """The arguments of a `tokequiv show` command, for the renderer to quote."""

    @property
    def share_affected(self) -> float:
        texts = sum(each.texts for each in self.impact)
        return sum(each.affected for each in self.impact) / texts if texts else 0.0
