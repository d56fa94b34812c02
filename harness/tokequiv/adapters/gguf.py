"""`gguf`: what a GGUF's metadata says, run on the tokenizers library."""

from tokequiv.adapters.base import EngineSettings, Source
from tokequiv.adapters.hf import TokenizersEngine
from tokequiv.formats.description import Description, Serving
from tokequiv.formats.gguf_tokenizer import describe_gguf
from tokequiv.formats.tokenizer_json import to_tokenizer_json


class GgufEngine(TokenizersEngine):
    traits = frozenset({"extra-ids"})

    def __init__(self, source: Source, settings: EngineSettings) -> None:
        super().__init__(source, settings)
        description = self.describe(source, settings)
        self._serving = description.serving
        self.run_described(description, to_tokenizer_json)

    @classmethod
    def describe(cls, source: Source, settings: EngineSettings) -> Description:
        assert source.path
        return describe_gguf(source.path)

    def serving(self) -> Serving:
        return self._serving
