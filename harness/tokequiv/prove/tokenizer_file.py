"""One side of a proof: a description, and what else the prover must know of its file."""

import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from tokequiv.formats.description import Description
from tokequiv.formats.files import read_text, sha256_of


@dataclass(frozen=True)
class TokenizerFile:
    name: str
    """What sentences call it."""
    description: Description
    path: Path | None = None
    stores_pairs: bool = True
    """It says how a pair of texts is laid out."""

    @property
    def parses_specials(self) -> bool:
        return self.description.format != "sentencepiece"

    @property
    def adds_specials(self) -> bool:
        """vocab.json does not store a post-processor either, but it runs inside a borrowed one."""
        return "post-processor" not in self.description.unstored or self.description.format in (
            "vocab.json",
            "vocab.txt",
        )

    @cached_property
    def vocabulary(self) -> dict[str, int]:
        """The model's own, without added tokens."""
        return {piece: index for index, piece in enumerate(self.description.tokens) if piece is not None}

    @cached_property
    def score_digits(self) -> list[str]:
        """Unigram scores as tokenizers is given them. It does not always read the nearest number."""
        if self.path and self.description.format == "tokenizer.json":
            vocab = json.loads(read_text(self.path), parse_float=str)["model"]["vocab"]
            return [str(score) for _, score in vocab]
        return list(map(repr, self.description.scores))

    def is_copy_of(self, other: "TokenizerFile") -> bool:
        return bool(self.path and other.path and sha256_of(self.path) == sha256_of(other.path))
