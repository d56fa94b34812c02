"""The sentencepiece library."""

from collections.abc import Sequence


class Processor:
    def __init__(self, model: bytes) -> None:
        from sentencepiece import SentencePieceProcessor

        self._native = SentencePieceProcessor(model_proto=model, num_threads=1)

    def encode(self, texts: Sequence[str | bytes]) -> list[list[int]]:
        return list(self._native.encode(list(texts)))

    def decode(self, ids: Sequence[Sequence[int]]) -> list[str]:
        return [self._native.decode(list(each)) for each in ids]
