"""`transformers`: AutoTokenizer on a folder or a GGUF. A model's own code is never run."""

import logging
import tempfile
from collections.abc import Sequence
from importlib import metadata
from pathlib import Path
from typing import Any

from tokequiv.adapters.base import Engine, EngineDiedError, EngineSettings, Source, StreamInput
from tokequiv.adapters.chat_template import CLOCK
from tokequiv.adapters.drivers.hf import line_of
from tokequiv.adapters.drivers.serve import has_module, version_of
from tokequiv.adapters.drivers.transformers import Auto
from tokequiv.adapters.hf import HfEngine
from tokequiv.adapters.library import open_library
from tokequiv.adapters.llamacpp import LlamaCppEngine
from tokequiv.adapters.tokenizer_loading import format_2_refusal
from tokequiv.errors import EngineMissingError, TokequivError
from tokequiv.formats.description import Description, Serving
from tokequiv.formats.files import read_head, read_text, sibling
from tokequiv.formats.format_2 import is_format_2
from tokequiv.formats.side_files import ROLES, read_serving
from tokequiv.ops.answers import Failure
from tokequiv.ops.conversation_features import Conversation
from tokequiv.requirements import check_library


def _is_gguf(path: Path) -> bool:
    return path.is_file() and read_head(path, 4) == b"GGUF"


class TransformersEngine(Engine):
    def __init__(self, source: Source, settings: EngineSettings) -> None:
        super().__init__(source, settings)
        path = source.path
        assert path
        self._folder = None if _is_gguf(path) else path if path.is_dir() else source.folder or path.parent
        if not source.release:
            try:
                check_library("tokenizers", user="transformers")
            except EngineMissingError as error:
                own = f"transformers@{metadata.version('transformers')}"
                raise EngineMissingError(
                    f"{str(error).removesuffix('.')}, or use the engine {own}."
                ) from None
        self._library = open_library("transformers", source.release)
        self.version = self._library.version
        self._check_that_it_can_read()
        self._tokenizer = self._load(path)
        loaded = self._tokenizer.loaded()
        self.name, self._templates = loaded.class_name, loaded.templates
        if self._folder is None:
            self.traits = frozenset({"extra-ids"})
        elif path.is_file() and path.name not in ("tokenizer.json", *loaded.file_names):
            raise TokequivError(
                f"{path}: AutoTokenizer does not read a file of this name. "
                "Give it its usual name, in a folder with the model's tokenizer_config.json."
            )
        if loaded.has_own_code:
            self.notes = (f"The model's own tokenizer code was not run; transformers used {self.name}.",)

    def _check_that_it_can_read(self) -> None:
        library, release = self._library, self.source.release
        if self._folder is None and not library.call(has_module, "torch"):
            pip = f"uv pip install --python {release.path} gguf" if release else "pip install"
            raise EngineMissingError(
                f"transformers reads a GGUF only with torch. Run `{pip} torch`; its CPU build will do."
            )
        file = sibling(self._folder, "tokenizer.json")
        if (
            file
            and not line_of(library.call(version_of, "tokenizers")).reads_format_2
            and is_format_2(read_text(file))
        ):
            raise format_2_refusal(file, library)

    def _load(self, path: Path) -> Auto:
        try:
            if self._folder:
                return self._library.make(Auto, str(self._folder))
            logging.getLogger("tokequiv").info(
                "transformers is reading %s; this can take a minute", path.name
            )
            # Alone in a folder, or a tokenizer.json beside it would supply what the GGUF has lost.
            with tempfile.TemporaryDirectory() as alone:
                Path(alone, "model.gguf").symlink_to(path.resolve())
                return self._library.make(Auto, alone, gguf_file="model.gguf")
        except Exception as error:
            if "trust_remote_code" in str(error):
                raise TokequivError(
                    f"{path}: this tokenizer needs the Python code that came with the model, which tokequiv "
                    "never runs. If you trust it, load it in a factory of your own and use py:module:factory."
                ) from None
            said = " ".join(str(error).split())[:400]
            raise TokequivError(
                f"{path}: transformers {self.version} refuses it ({type(error).__name__}: {said}). "
                "Check that the model's config files are whole, or try another version of transformers."
            ) from None

    @classmethod
    def describe(cls, source: Source, settings: EngineSettings) -> Description | None:
        assert source.path
        if _is_gguf(source.path):
            return LlamaCppEngine.describe(source, settings)
        # From other files AutoTokenizer builds something else: it adds tokens, and may shift every id.
        return HfEngine.describe(source, settings) if source.path.name == "tokenizer.json" else None

    def encode(self, texts: Sequence[str], *, add_special: bool, parse_special: bool) -> list[Any]:
        return self._tokenizer.encode(texts, add_special=add_special, parse_special=parse_special)

    def decode(self, ids: Sequence[Sequence[int]], *, skip_special: bool) -> list[Any]:
        return self._tokenizer.decode(ids, skip_special=skip_special)

    def offsets(self, texts: Sequence[str], **options: bool) -> list[Any]:
        return self._tokenizer.offsets(texts, **options)

    def pair(self, pairs: Sequence[tuple[str, str]]) -> list[Any]:
        return self._tokenizer.pair(pairs)

    def stream(self, inputs: Sequence[StreamInput], *, skip_special: bool) -> list[Any]:
        return self._tokenizer.stream(inputs, skip_special=skip_special)

    def chat(self, conversations: Sequence[Conversation]) -> list[Any]:
        if not self._templates:
            raise NotImplementedError("it has no chat template")
        return [self._chat(conversation) for conversation in conversations]

    def _chat(self, conversation: Conversation) -> Any:
        name = conversation.get("template")
        if name and name not in self._templates:  # it would render the name itself
            return Failure("error", f"it has no chat template named {name}")
        try:
            return self._tokenizer.chat(conversation, self._templates[name] if name else None, CLOCK)
        except (NotImplementedError, EngineDiedError):
            raise
        except Exception as error:
            return Failure("error", f"{type(error).__name__}: {error}")

    def serving(self) -> Serving:
        special_ids = self._tokenizer.special_ids(ROLES)
        # Generation also stops on the ids in the model's config files, which the tokenizer does not read.
        stop_ids = read_serving(self._folder, Description("BPE", ())).stop_ids or frozenset()
        if "eos" in special_ids:
            stop_ids |= {special_ids["eos"]}
        return Serving(special_ids, stop_ids or None, self._templates)

    def close(self) -> None:
        self._library.close()
