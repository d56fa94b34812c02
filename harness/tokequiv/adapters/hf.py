"""`hf`: the tokenizers library on a tokenizer.json. Other engines run their descriptions on it too."""

import json
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from packaging.version import Version

from tokequiv.adapters.base import Engine, EngineSettings, Source, StreamInput
from tokequiv.adapters.chat_template import ChatRenderer, configured_tokens, role_tokens
from tokequiv.adapters.drivers.hf import Tokenizer, line_of, load
from tokequiv.adapters.library import open_library
from tokequiv.adapters.own_encoders import LongestMatch
from tokequiv.adapters.stepwise import Stepwise, without_byte_fallback
from tokequiv.adapters.tokenizer_loading import format_2_refusal, load_tokenizer
from tokequiv.errors import TokequivError
from tokequiv.formats.description import Description, Serving
from tokequiv.formats.files import read_text
from tokequiv.formats.format_2 import is_format_2
from tokequiv.formats.rwkv import is_longest_match
from tokequiv.formats.side_files import read_serving, template_notes
from tokequiv.formats.tokenizer_json import read_tokenizer_json, renumbered, to_tokenizer_json
from tokequiv.ops.answers import Failure
from tokequiv.ops.conversation_features import Conversation

RUN_AS_FORMAT_1 = (
    "The file is in format 2.0, which the installed tokenizers cannot read, so it ran as tokequiv translates "
    "it to format 1.0. Whether 1.0 loads it was not checked: hf@1.0.0: runs the file itself."
)
_LAST_OF_LINE_0 = "0.23.3"


class TokenizersEngine(Engine):
    """An engine whose constructor sets `tokenizer`, or calls `run_described`."""

    tokenizer: Tokenizer
    _encode_apart: Callable[..., list[Any]] | None = None
    """Where the library cannot run the whole pipeline."""

    def __init__(self, source: Source, settings: EngineSettings) -> None:
        super().__init__(source, settings)
        self.library = open_library("tokenizers", source.release)
        self.version = self.library.version

    def run_described(self, description: Description, write: Callable[[Description], Any]) -> None:
        """For a format that is not the library's own, so that what it cannot load is no fault of the file."""

        def load(described: Description) -> Tokenizer:
            return load_tokenizer(self.library, json.dumps(write(described)), self.source.path)

        if is_longest_match(description):
            self.tokenizer = load(replace(description, model="BPE", model_options={}))  # it only decodes
            self._encode_apart = LongestMatch(description).encode
            return
        try:
            self.tokenizer = load(description)
        except TokequivError:
            self.tokenizer = load(replace(without_byte_fallback(description), pre_tokenizer=()))
            stepwise = Stepwise(self.library, self.source.path)
            stepwise.stages(description)
            self._encode_apart = partial(stepwise.encode, description)
            self.notes = (f"{self.library} cannot load these stages at once, so they ran one after another.",)

    def encode(self, texts: Sequence[str], *, add_special: bool, parse_special: bool) -> list[Any]:
        encode = self._encode_apart or self.tokenizer.encode
        return encode(texts, add_special=add_special, parse_special=parse_special)

    def decode(self, ids: Sequence[Sequence[int]], *, skip_special: bool) -> list[Any]:
        return self.tokenizer.decode(ids, skip_special=skip_special)

    def stream(self, inputs: Sequence[StreamInput], *, skip_special: bool) -> list[Any]:
        return self.tokenizer.stream(inputs, skip_special=skip_special)

    def pair(self, pairs: Sequence[tuple[str, str]]) -> list[Any]:
        if self._encode_apart:
            raise NotImplementedError(f"{self.library} cannot run this pipeline whole, so it joins no pair")
        return self.tokenizer.pair(pairs)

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
        return role_tokens(self.serving().special_ids, self.tokenizer.piece)

    @cached_property
    def _renderer(self) -> ChatRenderer:
        if not (templates := self.serving().chat_templates):
            raise NotImplementedError("it has no chat template")
        return ChatRenderer(templates, self.template_tokens(), self.source.spec)

    def close(self) -> None:
        if "_renderer" in vars(self):
            self._renderer.close()
        self.library.close()


class HfEngine(TokenizersEngine):
    def __init__(self, source: Source, settings: EngineSettings) -> None:
        super().__init__(source, settings)
        assert source.path
        text, way_out = read_text(source.path), "Correct it, or export it again."
        if not line_of(self.version).reads_format_2:
            if is_format_2(text) and source.release:
                raise format_2_refusal(source.path, self.library)
            if is_format_2(text):
                text = json.dumps(to_tokenizer_json(read_tokenizer_json(source.path)))
                self.notes = (RUN_AS_FORMAT_1,)
                way_out = (
                    "That is of tokequiv's translation from format 2.0, so the file may be sound: "
                    f"hf@1.0.0:{source.location} runs the file itself."
                )
            elif source.release:
                way_out = (
                    "The file may be newer than this release. Before 0.20, merges must be strings, "
                    "as `tokequiv convert --merges-as-strings` writes them."
                )
        elif not is_format_2(text):
            way_out += f" Some files load only before 1.0: try hf@{_LAST_OF_LINE_0}:{source.location}."
        self.tokenizer = load_tokenizer(self.library, text, source.path, way_out)

    def offsets(self, texts: Sequence[str], **options: bool) -> list[Any]:
        return self.tokenizer.offsets(texts, **options)

    def as_saved(self, texts: Sequence[str], **options: bool) -> list[Any]:
        """Each is asked beside one longer text, since padding may be to the longest of a batch."""
        return [self._as_saved.encode([text, f"{text} a a"], **options)[0] for text in texts]

    @cached_property
    def _as_saved(self) -> Tokenizer:
        assert self.source.path
        if RUN_AS_FORMAT_1 in self.notes:
            raise NotImplementedError("the installed tokenizers cannot load the file as it is saved")
        return self.library.make(load, read_text(self.source.path), as_saved=True)

    @classmethod
    def describe(cls, source: Source, settings: EngineSettings) -> Description:
        assert source.path
        description = read_tokenizer_json(source.path)
        # Earlier releases number added tokens by another rule, where the model's ids have a gap.
        is_old = (
            source.engine == "hf" and source.release and Version(source.release.version) < Version("0.23")
        )
        return with_side_files(description if is_old else renumbered(description), source.folder)

    def template_tokens(self) -> dict[str, str]:
        return configured_tokens(self.source.folder) | super().template_tokens()


def with_side_files(description: Description, folder: Path | None) -> Description:
    serving = read_serving(folder, description)
    overruled = (
        f"Its role_to_token has the {role}_token {description.pieces[own]!r}, "
        f"and the config beside it, which counts, has id {serving.special_ids[role]}."
        for role, own in description.serving.special_ids.items()
        if serving.special_ids[role] != own
    )
    return replace(
        description, serving=serving, notes=(*description.notes, *overruled, *template_notes(folder))
    )
