"""`transformers`: AutoTokenizer on a folder or a GGUF. A model's own code is never run."""

import logging
import tempfile
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from tokequiv.adapters.base import Conversation, Engine, EngineSettings, Failure, Source, StreamInput
from tokequiv.adapters.chat_template import CLOCK
from tokequiv.adapters.hf import HfEngine, stream_chunks
from tokequiv.adapters.llamacpp import LlamaCppEngine
from tokequiv.errors import EngineMissingError, TokequivError
from tokequiv.formats.description import Description, Serving
from tokequiv.formats.files import read_head
from tokequiv.formats.side_files import ROLES, read_serving

_NO_CODE_NO_NETWORK = {"trust_remote_code": False, "local_files_only": True}
_AS_GIVEN = {"truncation": False, "padding": False, "return_attention_mask": False, "verbose": False}


def _is_gguf(path: Path) -> bool:
    return path.is_file() and read_head(path, 4) == b"GGUF"


class TransformersEngine(Engine):
    def __init__(self, source: Source, settings: EngineSettings) -> None:
        super().__init__(source, settings)
        path = source.path
        assert path
        self._folder = None if _is_gguf(path) else path if path.is_dir() else source.folder or path.parent
        if find_spec("transformers") is None:
            raise EngineMissingError(
                "transformers is not installed. Run `pip install 'tokequiv[transformers]'`."
            )
        if self._folder is None and find_spec("torch") is None:
            raise EngineMissingError(
                "transformers reads a GGUF only with torch. Run `pip install torch`; its CPU build will do."
            )
        import transformers

        self.version = transformers.__version__
        self._tokenizer = tokenizer = self._load(path)
        self.name = type(tokenizer).__name__
        self._backend = getattr(tokenizer, "backend_tokenizer", None)
        if self._folder is None:
            self.traits = frozenset({"extra-ids"})
        elif path.is_file() and path.name not in ("tokenizer.json", *tokenizer.vocab_files_names.values()):
            raise TokequivError(
                f"{path}: AutoTokenizer does not read a file of this name. "
                "Give it its usual name, in a folder with the model's tokenizer_config.json."
            )
        if self._backend is not None and getattr(self._backend.model, "dropout", None):
            self._backend.model.dropout = None
        if getattr(tokenizer, "init_kwargs", {}).get("auto_map"):
            self.notes = (f"The model's own tokenizer code was not run; transformers used {self.name}.",)

    def _load(self, path: Path) -> Any:
        from transformers import AutoTokenizer

        try:
            if self._folder:
                return AutoTokenizer.from_pretrained(self._folder, **_NO_CODE_NO_NETWORK)
            logging.getLogger("tokequiv").info(
                "transformers is reading %s; this can take a minute", path.name
            )
            # Alone in a folder, or a tokenizer.json beside it would supply what the GGUF has lost.
            with tempfile.TemporaryDirectory() as alone:
                Path(alone, "model.gguf").symlink_to(path.resolve())
                return AutoTokenizer.from_pretrained(alone, gguf_file="model.gguf", **_NO_CODE_NO_NETWORK)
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
        if not texts:
            return []
        options = {"add_special_tokens": add_special, "split_special_tokens": not parse_special}
        return list(self._tokenizer(list(texts), **options, **_AS_GIVEN)["input_ids"])

    def decode(self, ids: Sequence[Sequence[int]], *, skip_special: bool) -> list[Any]:
        return [self._tokenizer.decode(list(each), skip_special_tokens=skip_special) for each in ids]

    def pair(self, pairs: Sequence[tuple[str, str]]) -> list[Any]:
        if not pairs:
            return []
        # In a batch: given one pair, it takes an empty second text for none.
        firsts, seconds = map(list, zip(*pairs, strict=True))
        options = {"add_special_tokens": True, "split_special_tokens": False, "return_token_type_ids": True}
        found = self._tokenizer(firsts, seconds, **options, **_AS_GIVEN)
        return [
            {"ids": ids, "type_ids": type_ids}
            for ids, type_ids in zip(found["input_ids"], found["token_type_ids"], strict=True)
        ]

    def stream(self, inputs: Sequence[StreamInput], *, skip_special: bool) -> list[Any]:
        """DecodeStream on the pipeline that AutoTokenizer built, as in `transformers serve`."""
        if self._backend is None:
            raise NotImplementedError(f"{self.name} has no incremental decoder")
        return stream_chunks(self._backend, inputs, skip_special)

    def _templates(self) -> dict[str, str]:
        stored = getattr(self._tokenizer, "chat_template", None) or {}
        return {"default": stored} if isinstance(stored, str) else dict(stored)

    def chat(self, conversations: Sequence[Conversation]) -> list[Any]:
        from unittest.mock import patch

        if not self._templates():
            raise NotImplementedError("it has no chat template")
        # There is no option for the clock, and a function passed as a variable arrives as a string.
        with patch("transformers.utils.chat_template_utils.datetime", SimpleNamespace(now=lambda: CLOCK)):
            return [self._chat(conversation) for conversation in conversations]

    def _chat(self, conversation: Conversation) -> Any:
        templates, name = self._templates(), conversation.get("template")
        if name and name not in templates:  # it would render the name itself
            return Failure("error", f"it has no chat template named {name}")
        try:
            return self._tokenizer.apply_chat_template(
                conversation["messages"],
                tools=conversation.get("tools"),
                add_generation_prompt=conversation["add_generation_prompt"],
                chat_template=templates[name] if name else None,
                tokenize=True,
                return_dict=False,
                tokenizer_kwargs={"split_special_tokens": False},
            )
        except Exception as error:
            return Failure("error", f"{type(error).__name__}: {error}")

    def serving(self) -> Serving:
        told = {role: getattr(self._tokenizer, f"{role}_token_id", None) for role in ROLES}
        special_ids = {role: token for role, token in told.items() if token is not None}
        # Generation also stops on the ids in the model's config files, which the tokenizer does not read.
        stop_ids = read_serving(self._folder, Description("BPE", ())).stop_ids or frozenset()
        if "eos" in special_ids:
            stop_ids |= {special_ids["eos"]}
        return Serving(special_ids, stop_ids or None, self._templates())
