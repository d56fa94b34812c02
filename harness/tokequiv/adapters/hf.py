"""`hf`: the tokenizers library on a tokenizer.json. Other engines run their descriptions on it too."""

import json
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from tokequiv.adapters.base import Engine, EngineSettings, Source
from tokequiv.errors import TokequivError
from tokequiv.formats.description import Description
from tokequiv.formats.files import read_text
from tokequiv.formats.side_files import read_serving
from tokequiv.formats.tokenizer_json import read_tokenizer_json, to_tokenizer_json


def load_tokenizer(text: str, origin: object) -> Any:
    """A `tokenizers.Tokenizer` that neither truncates, pads nor drops merges."""
    from tokenizers import Tokenizer

    try:
        tokenizer = Tokenizer.from_str(text)
    except KeyboardInterrupt:
        raise
    except BaseException as error:  # a Rust panic is no Exception
        raise TokequivError(
            f"{origin}: the tokenizers library refuses it ({error}). Correct it, or export it again."
        ) from None
    tokenizer.no_truncation()
    tokenizer.no_padding()
    if getattr(tokenizer.model, "dropout", None):
        tokenizer.model.dropout = None
    return tokenizer


def build_tokenizer(description: Description, origin: object) -> Any:
    return load_tokenizer(json.dumps(to_tokenizer_json(description)), origin)


class TokenizersEngine(Engine):
    """An engine whose constructor sets `tokenizer`."""

    tokenizer: Any

    def __init__(self, source: Source, settings: EngineSettings) -> None:
        import tokenizers

        super().__init__(source, settings)
        self.version = tokenizers.__version__

    def encode(self, texts: Sequence[str], *, add_special: bool, parse_special: bool) -> list[Any]:
        self.tokenizer.encode_special_tokens = not parse_special
        return [each.ids for each in self.tokenizer.encode_batch_fast(texts, add_special_tokens=add_special)]

    def decode(self, ids: Sequence[Sequence[int]], *, skip_special: bool) -> list[Any]:
        return list(self.tokenizer.decode_batch(ids, skip_special_tokens=skip_special))


class HfEngine(TokenizersEngine):
    def __init__(self, source: Source, settings: EngineSettings) -> None:
        super().__init__(source, settings)
        assert source.path
        self.tokenizer = load_tokenizer(read_text(source.path), source.path)

    @classmethod
    def describe(cls, source: Source, settings: EngineSettings) -> Description:
        assert source.path
        description = read_tokenizer_json(source.path)
        return replace(description, serving=read_serving(source.folder, description))
