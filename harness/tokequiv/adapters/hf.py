"""`hf`: the tokenizers library on a tokenizer.json. Other engines run their descriptions on it too."""

import json
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

from tokequiv.adapters.base import Conversation, Engine, EngineSettings, Failure, Source, StreamInput
from tokequiv.adapters.chat_template import ChatRenderer, configured_tokens
from tokequiv.errors import TokequivError
from tokequiv.formats.description import Description, Serving
from tokequiv.formats.files import read_text
from tokequiv.formats.side_files import ROLES, read_serving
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


def stream_chunks(tokenizer: Any, inputs: Sequence[StreamInput], skip_special: bool) -> list[list[str]]:
    """The prompt is stepped through: given as `ids=`, one that ends inside a character is repeated."""
    from tokenizers.decoders import DecodeStream

    answers = []
    for prompt, generated in inputs:
        decoder = DecodeStream(skip_special_tokens=skip_special)
        chunks = [decoder.step(tokenizer, each) or "" for each in (*prompt, *generated)]
        answers.append(chunks[len(prompt) :])
    return answers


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

    def stream(self, inputs: Sequence[StreamInput], *, skip_special: bool) -> list[Any]:
        return stream_chunks(self.tokenizer, inputs, skip_special)

    def pair(self, pairs: Sequence[tuple[str, str]]) -> list[Any]:
        self.tokenizer.encode_special_tokens = False
        encoded = self.tokenizer.encode_batch_fast([tuple(each) for each in pairs], add_special_tokens=True)
        return [{"ids": each.ids, "type_ids": each.type_ids} for each in encoded]

    def serving(self) -> Serving:
        return self._serving

    @cached_property
    def _serving(self) -> Serving:
        return super().serving()

    def chat(self, conversations: Sequence[Conversation]) -> list[Any]:
        texts = self.chat_text(conversations)
        ids = iter(self.encode_chat([text for text in texts if isinstance(text, str)]))
        return [text if isinstance(text, Failure) else next(ids) for text in texts]

    def chat_text(self, conversations: Sequence[Conversation]) -> list[Any]:
        """Before it is encoded, to tell a fault of the template from one of encoding."""
        return self._renderer.render(conversations)

    def encode_chat(self, texts: Sequence[str]) -> list[Any]:
        """Rendered conversations as ids. In transformers, a template writes all its own special tokens."""
        return self.encode(texts, add_special=False, parse_special=True)

    def template_tokens(self) -> dict[str, str]:
        ids = self.serving().special_ids
        tokens = {role: self.tokenizer.id_to_token(ids[role]) for role in ROLES if role in ids}
        return {f"{role}_token": token for role, token in tokens.items() if token is not None}

    @cached_property
    def _renderer(self) -> ChatRenderer:
        if not (templates := self.serving().chat_templates):
            raise NotImplementedError("it has no chat template")
        return ChatRenderer(templates, self.template_tokens(), self.source.spec)

    def close(self) -> None:
        if "_renderer" in vars(self):
            self._renderer.close()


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

    def template_tokens(self) -> dict[str, str]:
        return configured_tokens(self.source.folder) | super().template_tokens()
