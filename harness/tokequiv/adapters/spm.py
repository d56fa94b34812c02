"""`spm`: the sentencepiece library on its own model file. It answers in its own ids."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

from tokequiv.adapters.base import Engine, EngineSettings, Source
from tokequiv.adapters.drivers.spm import Processor
from tokequiv.adapters.library import open_library
from tokequiv.errors import TokequivError
from tokequiv.formats.description import Description
from tokequiv.formats.files import read_bytes
from tokequiv.formats.sentencepiece_model import added_by_config, parse_model, read_sentencepiece


class SpmEngine(Engine):
    traits = frozenset({"id-map", "extra-ids", "special-surface", "decode-spacing"})

    def __init__(self, source: Source, settings: EngineSettings) -> None:
        super().__init__(source, settings)
        assert source.path
        self._library = open_library("sentencepiece", source.release)
        self.version = self._library.version
        data = read_bytes(source.path)
        parse_model(data, source.path)
        try:
            self._processor = self._library.make(Processor, data)
        except Exception as error:
            raise TokequivError(
                f"{source.path}: sentencepiece refuses it ({error}). Export or download it again."
            ) from None

    @classmethod
    def describe(cls, source: Source, settings: EngineSettings) -> Description:
        assert source.path
        return read_sentencepiece(source.path, source.folder)

    @cached_property
    def _added(self) -> tuple[list[int], list[int]] | None:
        return added_by_config(self.source.folder, self.describe(self.source, self.settings))

    def encode(self, texts: Sequence[str | bytes], *, add_special: bool, parse_special: bool) -> list[Any]:
        if parse_special:
            raise NotImplementedError("sentencepiece never parses special tokens")
        if (added := self._added if add_special else ([], [])) is None:
            raise NotImplementedError(
                "no add_bos_token or add_eos_token in a tokenizer_config.json says what is added"
            )
        return [[*added[0], *ids, *added[1]] for ids in self._processor.encode(texts)]

    def encode_bytes(self, inputs: Sequence[bytes], **options: bool) -> list[Any]:
        return self.encode(inputs, **options)

    def decode(self, ids: Sequence[Sequence[int]], *, skip_special: bool) -> list[Any]:
        if not skip_special:
            raise NotImplementedError("sentencepiece always skips control tokens")
        return self._processor.decode(ids)

    def close(self) -> None:
        self._library.close()
