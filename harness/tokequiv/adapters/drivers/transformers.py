"""transformers' AutoTokenizer. A model's own code is never run."""

import sys
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from datetime import datetime
from types import SimpleNamespace
from typing import Any

from tokequiv.adapters.drivers.hf import Line0

_NO_CODE_NO_NETWORK = {"trust_remote_code": False, "local_files_only": True}
_AS_GIVEN = {"truncation": False, "padding": False, "return_attention_mask": False, "verbose": False}


@dataclass(frozen=True)
class Loaded:
    """What AutoTokenizer made of a folder."""

    class_name: str
    file_names: tuple[str, ...]
    """Those that its class reads a vocabulary from."""
    has_own_code: bool
    templates: Mapping[str, str]


class Auto:
    def __init__(self, folder: str, **options: str) -> None:
        from transformers import AutoTokenizer, __version__

        self._release = tuple(map(int, __version__.split(".")[:2]))
        self._native = AutoTokenizer.from_pretrained(folder, **options, **_NO_CODE_NO_NETWORK)
        self._backend = getattr(self._native, "backend_tokenizer", None)
        if self._backend is not None and getattr(self._backend.model, "dropout", None):
            self._backend.model.dropout = None

    def loaded(self) -> Loaded:
        native = self._native
        stored = getattr(native, "chat_template", None) or {}
        return Loaded(
            type(native).__name__,
            tuple(getattr(native, "vocab_files_names", {}).values()),
            bool(getattr(native, "init_kwargs", {}).get("auto_map")),
            {"default": stored} if isinstance(stored, str) else dict(stored),
        )

    def special_ids(self, roles: Sequence[str]) -> dict[str, int]:
        told = {role: getattr(self._native, f"{role}_token_id", None) for role in roles}
        return {role: token for role, token in told.items() if token is not None}

    @property
    def _is_mistrals(self) -> bool:
        """This backend refuses several of the options that all others take."""
        return type(self._native).__name__.startswith("MistralCommon")

    def _parsing(self, parse_special: bool) -> dict[str, bool]:
        if self._is_mistrals:
            if parse_special:
                raise NotImplementedError("MistralCommonBackend never parses special tokens")
            return {}
        if self._release >= (4, 42):
            return {"split_special_tokens": not parse_special}
        if not parse_special:
            raise NotImplementedError(
                "before 4.42, transformers cannot be told to leave special tokens unparsed"
            )
        return {}

    def encode(self, texts: Sequence[str], *, add_special: bool, parse_special: bool) -> list[list[int]]:
        options = {"add_special_tokens": add_special, **self._parsing(parse_special), **_AS_GIVEN}
        return list(self._native(list(texts), **options)["input_ids"]) if texts else []

    def offsets(self, texts: Sequence[str], *, add_special: bool, parse_special: bool) -> list[Any]:
        if self._backend is None:
            raise NotImplementedError(f"{type(self._native).__name__} gives no offsets")
        options = {"add_special_tokens": add_special, **self._parsing(parse_special), **_AS_GIVEN}
        found = self._native(list(texts), return_offsets_mapping=True, **options)
        return [list(map(list, spans)) for spans in found["offset_mapping"]]

    def decode(self, ids: Sequence[Sequence[int]], *, skip_special: bool) -> list[str]:
        return [self._native.decode(list(each), skip_special_tokens=skip_special) for each in ids]

    def pair(self, pairs: Sequence[tuple[str, str]]) -> list[dict[str, list[int]]]:
        if self._is_mistrals:
            raise NotImplementedError("MistralCommonBackend takes no pairs")
        if not pairs:
            return []
        # In a batch: given one pair, it takes an empty second text for none.
        firsts, seconds = map(list, zip(*pairs, strict=True))
        options = {"add_special_tokens": True, "return_token_type_ids": True, **self._parsing(True)}
        found = self._native(firsts, seconds, **options, **_AS_GIVEN)
        return [
            {"ids": ids, "type_ids": type_ids}
            for ids, type_ids in zip(found["input_ids"], found["token_type_ids"], strict=True)
        ]

    def stream(self, inputs: Sequence[Sequence[Sequence[int]]], *, skip_special: bool) -> list[list[str]]:
        """DecodeStream on the pipeline that AutoTokenizer built, as in `transformers serve`."""
        if self._backend is None:
            raise NotImplementedError(f"{type(self._native).__name__} has no incremental decoder")
        return Line0(self._backend).stream(inputs, skip_special=skip_special)

    def chat(self, conversation: Mapping[str, Any], template: str | None, clock: datetime) -> list[int]:
        from unittest.mock import patch

        if self._release < (4, 42):
            raise NotImplementedError("before 4.42, transformers hands a chat template no tools")
        # There is no option for the clock, and a function passed as a variable arrives as a string.
        renderer = sys.modules.get("transformers.utils.chat_template_utils")
        stopped = SimpleNamespace(now=lambda: clock)
        with patch.object(renderer, "datetime", stopped) if hasattr(renderer, "datetime") else nullcontext():
            ids: list[int] = self._native.apply_chat_template(
                conversation["messages"],
                tools=conversation.get("tools"),
                add_generation_prompt=conversation["add_generation_prompt"],
                chat_template=template,
                tokenize=True,
                return_dict=False,
                tokenizer_kwargs=self._parsing(True),
                **conversation.get("variables", {}),
            )
        return ids
