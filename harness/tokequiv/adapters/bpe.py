"""`bpe`: the tokenizers library on vocab.json and merges.txt, inside the reference's stages."""

from tokequiv.adapters import table
from tokequiv.adapters.base import EngineSettings, Source
from tokequiv.adapters.hf import TokenizersEngine
from tokequiv.errors import TokequivError
from tokequiv.formats.bpe_files import has_stages, read_bpe_files
from tokequiv.formats.description import Description
from tokequiv.formats.write_tokenizer_json import with_ids_in_place


class BpeEngine(TokenizersEngine):
    def __init__(self, source: Source, settings: EngineSettings) -> None:
        super().__init__(source, settings)
        description = self.describe(source, settings)
        if not has_stages(description):
            raise TokequivError(
                f"{source.path}: vocab.json and merges.txt do not say how text is split. "
                "Name a tokenizer.json or a GGUF as the first source, or put the model's tokenizer.json, "
                "or a tokenizer_config.json with a byte-level tokenizer_class, beside them."
            )
        self.run_described(description, with_ids_in_place)

    @classmethod
    def describe(cls, source: Source, settings: EngineSettings) -> Description:
        assert source.path
        lender = table.describe_reference(settings)
        return read_bpe_files(source.path, source.folder, lender if lender and has_stages(lender) else None)
