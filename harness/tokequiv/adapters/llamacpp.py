"""`llamacpp`: a real libllama on a GGUF, loaded without its weights."""

import codecs
from array import array
from collections.abc import Callable, Sequence
from ctypes import c_size_t, c_void_p, create_string_buffer
from typing import Any

from tokequiv.adapters.base import Engine, EngineSettings, Source, StreamInput
from tokequiv.adapters.libllama import LibLlama, find_library
from tokequiv.errors import TokequivError
from tokequiv.formats.description import Description, Serving
from tokequiv.formats.files import refuse_placeholder

_TEMPLATE_KEY = b"tokenizer.chat_template."
_MAX_WARNINGS = 5


class _Buffer:
    """Memory that llama.cpp writes its answer to. It answers -n when it needs room for n items."""

    def __init__(self, typecode: str) -> None:
        self._typecode = typecode
        self.size = 0
        self.reserve(1 << 16)

    def reserve(self, size: int) -> None:
        if size > self.size:
            items = array(self._typecode, [0]) * size
            self.size, self.view, self.address = size, memoryview(items), c_void_p(items.buffer_info()[0])

    def filled_by(self, function: Callable[..., int], before: tuple[Any, ...], *after: int) -> memoryview:
        count = function(*before, self.address, self.size, *after)
        if count < 0:
            self.reserve(-count)
            count = function(*before, self.address, self.size, *after)
        return self.view[:count]


class LlamaCppEngine(Engine):
    traits = frozenset({"decode-spacing", "extra-ids"})

    def __init__(self, source: Source, settings: EngineSettings) -> None:
        super().__init__(source, settings)
        assert source.path
        library_path = find_library(settings.llama_lib)
        refuse_placeholder(source.path)
        library = LibLlama(library_path)
        self.version = library.version
        self._api = library.api
        self._model, warnings = library.load_vocabulary(source.path)
        self._vocab = c_void_p(self._api.llama_model_get_vocab(self._model))
        self._ids, self._text = _Buffer("i"), _Buffer("B")
        self.notes = tuple(f"llama.cpp warns: {warning}" for warning in warnings[:_MAX_WARNINGS])
        if len(warnings) > _MAX_WARNINGS:
            self.notes += (f"llama.cpp gave {len(warnings) - _MAX_WARNINGS} more warnings.",)

    @classmethod
    def describe(cls, source: Source, settings: EngineSettings) -> Description | None:
        from tokequiv.formats.gguf_tokenizer import describe_gguf

        assert source.path
        try:
            return describe_gguf(source.path)
        except TokequivError:
            return None  # the library may know names that our table lacks; if not, it says so itself

    def encode(self, texts: Sequence[str], *, add_special: bool, parse_special: bool) -> list[Any]:
        encoded = [text.encode() for text in texts]
        return self.encode_bytes(encoded, add_special=add_special, parse_special=parse_special)

    def encode_bytes(self, inputs: Sequence[bytes], **options: bool) -> list[Any]:
        add_special, parse_special = options["add_special"], options["parse_special"]
        # With too little room, llama.cpp would tokenize the text twice.
        self._ids.reserve(2 * max(map(len, inputs), default=0))
        filled_by, tokenize, vocab = self._ids.filled_by, self._api.llama_tokenize, self._vocab
        return [
            filled_by(tokenize, (vocab, data, len(data)), add_special, parse_special).tolist()
            for data in inputs
        ]

    def decode(self, ids: Sequence[Sequence[int]], *, skip_special: bool) -> list[Any]:
        filled_by, detokenize, vocab = self._text.filled_by, self._api.llama_detokenize, self._vocab
        remove_edge_specials, print_specials = False, not skip_special
        answers = []
        for each in ids:
            given = vocab, array("i", each).tobytes(), len(each)
            data = filled_by(detokenize, given, remove_edge_specials, print_specials)
            answers.append(str(data, "utf-8", "replace"))
        return answers

    def stream(self, inputs: Sequence[StreamInput], *, skip_special: bool) -> list[Any]:
        to_piece, spaces_to_strip = self._api.llama_token_to_piece, 0
        answers = []
        for prompt, generated in inputs:
            utf8 = codecs.getincrementaldecoder("utf-8")("replace")
            pieces = (
                self._text.filled_by(to_piece, (self._vocab, token), spaces_to_strip, not skip_special)
                for token in (*prompt, *generated)
            )
            answers.append([utf8.decode(piece) for piece in pieces][len(prompt) :])
        return answers

    def serving(self) -> Serving:
        api, vocab = self._api, self._vocab
        roles = {role: getattr(api, f"llama_vocab_{role}")(vocab) for role in ("bos", "eos", "eot")}
        every_id = range(api.llama_vocab_n_tokens(vocab))
        return Serving(
            special_ids={role: token for role, token in roles.items() if token >= 0},
            stop_ids=frozenset(token for token in every_id if api.llama_vocab_is_eog(vocab, token)),
            chat_templates=self._chat_templates(),
        )

    def _chat_templates(self) -> dict[str, str]:
        names: list[bytes | None] = [None]
        key = create_string_buffer(512)
        for index in range(self._api.llama_model_meta_count(self._model)):
            self._api.llama_model_meta_key_by_index(self._model, index, key, c_size_t(len(key)))
            if key.value.startswith(_TEMPLATE_KEY):
                names.append(key.value.removeprefix(_TEMPLATE_KEY))
        return {
            (name or b"default").decode(errors="replace"): template.decode(errors="replace")
            for name in names
            if (template := self._api.llama_model_chat_template(self._model, name))
        }

    def close(self) -> None:
        self._api.llama_model_free(self._model)
        self._model = c_void_p()
