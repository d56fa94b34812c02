"""`tiktoken`: the tiktoken library on a named encoding, a rank file or a tekken.json."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from typing import Any

from tokequiv.adapters import table
from tokequiv.adapters.base import Engine, EngineSettings, Source
from tokequiv.adapters.drivers.tiktoken import Encoding, named_encoding
from tokequiv.adapters.library import open_library
from tokequiv.adapters.stepwise import Stages, Stepwise, ids_of
from tokequiv.errors import TokequivError
from tokequiv.formats.description import AddedToken, Description, Serving
from tokequiv.formats.rank_file import RankedVocabulary, describe_ranked, read_ranked
from tokequiv.formats.surface import unspell_bytes

_WHOLE_TEXT = r"(?s).+"


def _named(source: Source, offline: bool) -> RankedVocabulary:
    with closing(open_library("tiktoken", source.release)) as library:
        pattern, ranks, specials = library.call(named_encoding, source.location, offline)
    added = [AddedToken(index, text, special=True) for text, index in specials.items()]
    return RankedVocabulary(ranks, pattern, added)


def _read(source: Source, settings: EngineSettings) -> tuple[RankedVocabulary, Description | None]:
    """The vocabulary, and for a rank file the reference that lends it the other stages, if it can."""
    vocabulary = read_ranked(source.path) if source.path else _named(source, settings.offline)
    if vocabulary.pattern is not None or settings.reference is None:
        return vocabulary, None
    lender = table.describe_reference(settings)
    if lender is None or not any(step["type"] == "ByteLevel" for step in lender.pre_tokenizer):
        return vocabulary, None
    # An id that the file gives to another token is a difference, which borrowing must not cover up.
    own = {rank: token for token, rank in vocabulary.ranks.items()}
    added = [each for each in lender.added if own.get(each.id) in (None, each.content.encode())]
    return replace(vocabulary, added=added), lender


def _borrowed_stages(lender: Description, added: Sequence[AddedToken], origin: object) -> Stages:
    """Cuts text into words as the reference does, so that only the ranks are under test.

    Handing tiktoken the reference's pattern would not do: the regex dialects differ, and many
    tokenizers have a normalizer or several splits.
    """
    return Stages(replace(lender, added=added), Stepwise(open_library("tokenizers"), origin).load)


class TiktokenEngine(Engine):
    def __init__(self, source: Source, settings: EngineSettings) -> None:
        super().__init__(source, settings)
        self._library = open_library("tiktoken", source.release)
        self.version = self._library.version
        vocabulary, lender = _read(source, settings)
        if vocabulary.pattern is None and lender is None:
            raise TokequivError(
                f"{source.path}: a rank file holds no split pattern and no special tokens. Name a byte-level "
                "reference to borrow them from first, such as the model's tokenizer.json."
            )
        self._borrowed = lender and _borrowed_stages(lender, vocabulary.added, source.path)
        self._special_ids = {token.id for token in vocabulary.added if token.special}
        self._serving = vocabulary.serving
        specials = {token.content: token.id for token in vocabulary.added}
        try:
            self._encoding = self._library.make(
                Encoding, vocabulary.pattern or _WHOLE_TEXT, vocabulary.ranks, specials
            )
        except Exception as error:
            raise TokequivError(
                f"{source.location}: tiktoken refuses it ({error}). Correct its pattern, or export it again."
            ) from None

    @classmethod
    def describe(cls, source: Source, settings: EngineSettings) -> Description:
        vocabulary, lender = _read(source, settings)
        description = describe_ranked(vocabulary)
        if lender is None:
            return description
        return replace(
            description,
            normalizer=lender.normalizer,
            pre_tokenizer=lender.pre_tokenizer,
            notes=("A rank file stores no added tokens, normalizer or splits; the reference's were used.",),
        )

    def encode(self, texts: Sequence[str], *, add_special: bool, parse_special: bool) -> list[Any]:
        if add_special:
            raise NotImplementedError("tiktoken leaves adding BOS and EOS to its caller")
        if not self._borrowed:
            return self._encoding.encode(texts, parse_special=parse_special)
        return ids_of(self._borrowed.words(texts, parse_special=parse_special), self._encode_words)

    def _encode_words(self, words: Sequence[str]) -> list[list[int]]:
        return self._encoding.encode([unspell_bytes(word).decode() for word in words], parse_special=False)

    def decode(self, ids: Sequence[Sequence[int]], *, skip_special: bool) -> list[Any]:
        skipped = self._special_ids if skip_special else ()
        return self._encoding.decode([[token for token in each if token not in skipped] for each in ids])

    def serving(self) -> Serving:
        return self._serving

    def close(self) -> None:
        self._library.close()
