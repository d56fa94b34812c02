"""`tiktoken`: the tiktoken library on a named encoding, a rank file or a tekken.json."""

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import replace
from importlib.util import find_spec
from itertools import groupby
from operator import itemgetter
from typing import Any

from tokequiv.adapters import table
from tokequiv.adapters.base import Engine, EngineSettings, Source
from tokequiv.adapters.hf import build_tokenizer
from tokequiv.errors import EngineMissingError, TokequivError
from tokequiv.formats.description import AddedToken, Description, Serving
from tokequiv.formats.rank_file import RankedVocabulary, describe_ranked, read_ranked
from tokequiv.formats.surface import BYTE_ALPHABET

_WHOLE_TEXT = r"(?s).+"


def _library() -> Any:
    if find_spec("tiktoken") is None:
        raise EngineMissingError("tiktoken is not installed. Run `pip install 'tokequiv[tiktoken]'`.")
    import tiktoken
    import tiktoken.load

    return tiktoken


def _named(name: str, offline: bool) -> RankedVocabulary:
    from unittest.mock import patch

    tiktoken = _library()
    if name not in (names := tiktoken.list_encoding_names()):
        raise TokequivError(
            f"tiktoken:{name}: no such file or encoding. The encodings are {', '.join(names)}."
        )
    # tiktoken has no offline mode; this function is what it calls when its cache misses.
    no_download = patch.object(tiktoken.load, "read_file", side_effect=OSError("--offline is set"))
    try:
        with no_download if offline else nullcontext():
            encoding = tiktoken.get_encoding(name)
    except (OSError, ValueError) as error:
        raise TokequivError(
            f"tiktoken:{name}: it is not in tiktoken's cache and could not be downloaded ({error}). "
            "Run once with network access, or set TIKTOKEN_CACHE_DIR to a cache that holds it."
        ) from None
    added = [AddedToken(index, text, special=True) for text, index in encoding._special_tokens.items()]
    return RankedVocabulary(encoding._mergeable_ranks, encoding._pat_str, added)


def _read(source: Source, settings: EngineSettings) -> tuple[RankedVocabulary, Description | None]:
    """The vocabulary, and for a rank file the reference that lends it the other stages, if it can."""
    vocabulary = read_ranked(source.path) if source.path else _named(source.location, settings.offline)
    if vocabulary.pattern is not None or settings.reference is None:
        return vocabulary, None
    lender = table.describe(settings.reference, replace(settings, reference=None))
    if lender is None or not any(step["type"] == "ByteLevel" for step in lender.pre_tokenizer):
        return vocabulary, None
    # An id that the file gives to another token is a difference, which borrowing must not cover up.
    own = {rank: token for token, rank in vocabulary.ranks.items()}
    added = [each for each in lender.added if own.get(each.id) in (None, each.content.encode())]
    return replace(vocabulary, added=added), lender


class _BorrowedStages:
    """Cuts text into words as the reference does, so that only the ranks are under test.

    Handing tiktoken the reference's pattern would not do: the regex dialects differ, and many
    tokenizers have a normalizer or several splits.
    """

    def __init__(self, lender: Description, added: Sequence[AddedToken], origin: object) -> None:
        contents = {token.id: token.content for token in added}
        tokens = [*BYTE_ALPHABET, *contents.values()]
        self._added_ids = dict(enumerate(contents, len(BYTE_ALPHABET)))
        renumbered = {own: index for index, own in self._added_ids.items()}
        bytes_only = Description(
            model="BPE",
            tokens=tokens,
            added=[replace(token, id=renumbered[token.id]) for token in added],
            normalizer=lender.normalizer,
            pre_tokenizer=lender.pre_tokenizer,
        )
        self._tokenizer = build_tokenizer(bytes_only, origin)

    def encode(self, encoding: Any, text: str, parse_special: bool) -> list[int]:
        self._tokenizer.encode_special_tokens = not parse_special
        cut = self._tokenizer.encode(text)
        ids = []
        for _, group in groupby(zip(cut.word_ids, cut.ids, strict=True), itemgetter(0)):
            word = [byte for _, byte in group]
            if word[0] in self._added_ids:
                ids.append(self._added_ids[word[0]])
            else:
                ids += encoding.encode_ordinary(bytes(word).decode())
        return ids


class TiktokenEngine(Engine):
    def __init__(self, source: Source, settings: EngineSettings) -> None:
        super().__init__(source, settings)
        tiktoken = _library()
        self.version = tiktoken.__version__
        vocabulary, lender = _read(source, settings)
        if vocabulary.pattern is None and lender is None:
            raise TokequivError(
                f"{source.path}: a rank file holds no split pattern and no special tokens. Name a byte-level "
                "reference to borrow them from first, such as the model's tokenizer.json."
            )
        self._borrowed = lender and _BorrowedStages(lender, vocabulary.added, source.path)
        self._special_ids = {token.id for token in vocabulary.added if token.special}
        self._serving = vocabulary.serving
        try:
            self._encoding = tiktoken.Encoding(
                source.id,
                pat_str=vocabulary.pattern or _WHOLE_TEXT,
                mergeable_ranks=vocabulary.ranks,
                special_tokens={token.content: token.id for token in vocabulary.added},
            )
        except ValueError as error:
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
        if self._borrowed:
            return [self._borrowed.encode(self._encoding, text, parse_special) for text in texts]
        if parse_special:
            return [self._encoding.encode(text, allowed_special="all") for text in texts]
        return [self._encoding.encode_ordinary(text) for text in texts]

    def decode(self, ids: Sequence[Sequence[int]], *, skip_special: bool) -> list[Any]:
        skipped = self._special_ids if skip_special else ()
        return [self._encoding.decode([token for token in each if token not in skipped]) for each in ids]

    def serving(self) -> Serving:
        return self._serving
