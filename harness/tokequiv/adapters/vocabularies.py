"""`bpe`, `wordpiece`, `chars` and `rwkv`: files that hold only a vocabulary, run as they are described."""

from collections.abc import Callable
from typing import Any, ClassVar

from tokequiv.adapters import table
from tokequiv.adapters.base import EngineSettings, Source
from tokequiv.adapters.hf import TokenizersEngine
from tokequiv.adapters.own_encoders import ByCharacter
from tokequiv.errors import TokequivError
from tokequiv.formats.bpe_files import has_stages, read_bpe_files
from tokequiv.formats.characters import read_characters
from tokequiv.formats.description import Description
from tokequiv.formats.rwkv import read_rwkv
from tokequiv.formats.vocab_txt import read_vocab_txt
from tokequiv.formats.write_tokenizer_json import with_ids_in_place


class _VocabularyEngine(TokenizersEngine):
    without_stages: ClassVar[str] = ""
    """Why such a source is refused, and the way out."""

    def __init__(self, source: Source, settings: EngineSettings) -> None:
        super().__init__(source, settings)
        description = self.describe(source, settings)
        assert description
        if not has_stages(description):
            raise TokequivError(f"{source.path}: {self.without_stages}")
        self.run_described(description, with_ids_in_place)


def _lender(settings: EngineSettings) -> Description | None:
    reference = table.describe_reference(settings)
    return reference if reference and has_stages(reference) else None


class BpeEngine(_VocabularyEngine):
    without_stages = (
        "vocab.json and merges.txt do not say how text is split. "
        "Name a tokenizer.json or a GGUF as the first source, or put the model's tokenizer.json, "
        "or a tokenizer_config.json with a byte-level tokenizer_class, beside them."
    )

    @classmethod
    def describe(cls, source: Source, settings: EngineSettings) -> Description:
        assert source.path
        return read_bpe_files(source.path, source.folder, _lender(settings))


class WordPieceEngine(_VocabularyEngine):
    without_stages = (
        "a vocab.txt does not say how text is split. Name a WordPiece tokenizer.json or GGUF as the first "
        "source, or put a tokenizer_config.json with do_lower_case beside it. For a tokenizer_class other "
        "than BERT's, give its folder to `transformers:`."
    )

    @classmethod
    def describe(cls, source: Source, settings: EngineSettings) -> Description:
        assert source.path
        return read_vocab_txt(source.path, source.folder, _lender(settings))


class CharsEngine(_VocabularyEngine):
    def run_described(self, description: Description, write: Callable[[Description], Any]) -> None:
        super().run_described(description, write)
        self._encode_apart = ByCharacter(description).encode

    @classmethod
    def describe(cls, source: Source, settings: EngineSettings) -> Description:
        assert source.path
        return read_characters(source.path, source.folder)


class RwkvEngine(_VocabularyEngine):
    traits = frozenset({"extra-ids"})

    @classmethod
    def describe(cls, source: Source, settings: EngineSettings) -> Description:
        assert source.path
        return read_rwkv(source.path)
