"""A GGUF's tokenizer keys with their types checked, and its vocabulary. Bad values raise ValueError."""

import json
import math
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, TypeVar

from tokequiv.formats.description import AddedToken
from tokequiv.formats.gguf_keys import REACH
from tokequiv.formats.gguf_metadata import Metadata, named_families
from tokequiv.formats.limits import MAX_TOKENS
from tokequiv.formats.rwkv import unescaped
from tokequiv.formats.surface import METASPACE, spell_bytes
from tokequiv.formats.token_types import CONTROL, NORMAL, UNKNOWN, USER_DEFINED

PREFIX = "tokenizer.ggml."
ID_KEYS = {
    "bos": "bos_token_id",
    "eos": "eos_token_id",
    "eot": "eot_token_id",
    "eom": "eom_token_id",
    "unk": "unknown_token_id",
    "sep": "seperator_token_id",  # sic
    "pad": "padding_token_id",
    "cls": "cls_token_id",
    "mask": "mask_token_id",
}
_DEFAULT_IDS = {
    "llama": {"unk": 0, "bos": 1, "eos": 2},
    "t5": {"eos": 1, "unk": 2},
    "bert": {"unk": 100, "cls": 101, "sep": 102},
}
_PADDING = re.compile(r"\[(?:PAD|EMPTY_)\d+\]")
_MASK_STRIPS_LEFT = ("jina-v2-de", "jina-v2-es", "jina-v2-code", "mmbert", "nomic-bert-moe", "jina-bert-v3")

T = TypeVar("T")


def require_utf8(text: str, key: str) -> str:
    try:
        text.encode()
    except UnicodeEncodeError:
        raise ValueError(f"{key} holds bytes that are not UTF-8") from None
    return text


class Vocabulary:
    def __init__(self, metadata: Metadata, model: str) -> None:
        self._metadata = metadata
        self.model = model
        self.notes: list[str] = []
        self.contradictions: list[str] = []
        self.ignored: list[tuple[str, str]] = []
        stored = self.array("tokens", str)
        if not 0 < len(stored) <= MAX_TOKENS:
            raise ValueError(f"{PREFIX}tokens has {len(stored)} tokens, not 1 to {MAX_TOKENS}")
        require_utf8("".join(stored), f"{PREFIX}tokens")
        self.types: list[int] = self._per_token("token_type", int, len(stored)) or [NORMAL] * len(stored)
        self.scores: list[float] = self._per_token("scores", (float, int), len(stored))
        if not all(map(math.isfinite, self.scores)):
            raise ValueError(f"{PREFIX}scores holds a score that is not a finite number")
        if model == "bert":
            self.tokens = list(map(_word_piece, stored, self.types))
        elif model == "rwkv":
            self.tokens = [spell_bytes(unescaped(token)) or f"[EMPTY_{i}]" for i, token in enumerate(stored)]
        else:
            self.tokens = [token or f"[EMPTY_{index}]" for index, token in enumerate(stored)]
        if len(set(self.tokens)) < len(self.tokens):
            ((token, count),) = Counter(self.tokens).most_common(1)
            raise ValueError(f"{PREFIX}tokens has the token {token[:80]!r} {count} times")
        self.special_ids = self._special_ids()
        self.padding_ids = frozenset(
            index
            for index, token in enumerate(self.tokens)
            if token[0] == "[" and _PADDING.fullmatch(token) and self.types[index] != CONTROL
        )

    def scalar(self, name: str, default: T) -> T:
        """The key's value, which must be of the default's type."""
        value: T = self._metadata.values.get(PREFIX + name, default)
        if type(value) is not type(default):
            raise ValueError(f"{PREFIX}{name} should be of type {type(default).__name__}, not {value!r:.80}")
        return value

    def heeded(self, name: str, default: T) -> T:
        """The key's value, or the default in a model where llama.cpp ignores the key."""
        if self.model in REACH[name].models:
            return self.scalar(name, default)
        self.overrule(name, default)
        return default

    def overrule(self, name: str, acting: object) -> None:
        """llama.cpp acts as if the key had this value. Where it has another, a finding may have to say so."""
        if (stored := self._metadata.values.get(PREFIX + name, acting)) != acting:
            value = f" = {json.dumps(stored):.80}" if isinstance(stored, bool | str) else ""
            sentence = f"The GGUF stores {PREFIX}{name}{value}, which llama.cpp ignores in this model."
            self.ignored += [(step, sentence) for step in REACH[name].steps]

    def has(self, name: str) -> bool:
        return PREFIX + name in self._metadata.values

    def array(self, name: str, kind: type | tuple[type, ...]) -> list[Any]:
        value = self._metadata.values.get(PREFIX + name, [])
        if not isinstance(value, list) or (value and not isinstance(value[0], kind)):
            raise ValueError(f"{PREFIX}{name} is not an array of the right type")
        return value

    def _per_token(self, name: str, kind: type | tuple[type, ...], size: int) -> list[Any]:
        values = self.array(name, kind)
        if self.has(name) and len(values) != size:
            raise ValueError(f"{PREFIX}{name} has {len(values)} entries for {size} tokens")
        return values

    def _special_ids(self) -> dict[str, int]:
        size = len(self.tokens)
        ids = {role: index for role, index in _DEFAULT_IDS.get(self.model, {}).items() if index < size}
        if self.model == "llama" and UNKNOWN in self.types:  # llama.cpp gives it in no encoding
            ids["unk"] = self.types.index(UNKNOWN)
        for role, name in ID_KEYS.items():
            if (role, self.model) == ("cls", "bert"):
                continue  # llama.cpp does not read it
            if 0 <= (index := self.scalar(name, -1)) < size:
                ids[role] = index
            elif self.has(name):
                self.notes.append(f"{PREFIX}{name} is {index}, outside the vocabulary, and was ignored.")
        if self.model == "bert" and self.has(ID_KEYS["bos"]) and "bos" in ids:
            ids["cls"] = ids.pop("bos")  # that is where converters store [CLS]
        return ids

    def added_tokens(self, *, newlines: bool) -> Sequence[AddedToken]:
        added = [
            AddedToken(index, token, special=kind in (UNKNOWN, CONTROL))
            for index, (token, kind) in enumerate(zip(self.tokens, self.types, strict=True))
            if (kind in (UNKNOWN, CONTROL, USER_DEFINED) or (newlines and not token.strip("\n")))
            and index not in self.padding_ids
        ]
        stripping = tuple(self._with_implied_flags(added))
        if stripping != tuple(added):
            self.notes.append(
                "A GGUF has no key for added tokens that strip spaces. "
                "They were taken from the model's family, which the file names."
            )
        return stripping

    def _with_implied_flags(self, added: list[AddedToken]) -> list[AddedToken]:
        values, families = self._metadata.values, named_families(self._metadata)
        if any(values.get(key) in _MASK_STRIPS_LEFT for key in (f"{PREFIX}pre", "general.architecture")):
            return [replace(token, lstrip=token.content == "<mask>") for token in added]
        if "phi-3" in families:
            plain = ("<unk>", "<s>", "<|endoftext|>")
            return [replace(token, rstrip=token.content not in plain) for token in added]
        if "modern-bert" in families:
            return [replace(token, lstrip=token.content == "[MASK]") for token in added]
        return added


def _word_piece(token: str, kind: int) -> str:
    """GGUF marks the start of a word with ▁, where WordPiece marks the rest with ##."""
    if kind in (UNKNOWN, CONTROL) and token:
        return token
    if len(token) > 1 and token[0] == METASPACE:
        return token[1:]
    # Older converters leave [unused0] unmarked. No continuation can look so, as brackets are split off.
    bracketed = len(token) > 2 and token[0] == "[" and token[-1] == "]"
    return token if bracketed or (kind == USER_DEFINED and token) else "##" + token
