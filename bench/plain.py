"""The installed tokenizers library, on either line, for ports and checks that must not use tokequiv."""

import json
from pathlib import Path
from typing import Any

import tokenizers

BEFORE_1 = tokenizers.__version__.startswith("0.")


class Plain:
    def __init__(self, text: str) -> None:
        loaded = tokenizers.Tokenizer.from_str(text)
        if BEFORE_1:
            loaded.no_truncation()
            loaded.no_padding()
        else:
            loaded.truncation = loaded.padding = None
        self.native: Any = loaded if BEFORE_1 else loaded.compile()

    @classmethod
    def from_file(cls, path: str | Path) -> "Plain":
        return cls(Path(path).read_text(encoding="utf-8"))

    def encoding(
        self, text: str | tuple[str, str], add_special: bool = True, parse_special: bool = True
    ) -> Any:
        if not BEFORE_1:
            return self.native.encode(
                text, add_special_tokens=add_special, encode_special_tokens=not parse_special
            )
        self.native.encode_special_tokens = not parse_special
        return self.native.encode_batch_fast([text], add_special_tokens=add_special)[0]

    def encode(self, text: str, add_special: bool = True, parse_special: bool = True) -> list[int]:
        return list(self.encoding(text, add_special, parse_special).ids)

    def pieces(self, text: str) -> list[str]:
        return [self.native.id_to_token(each) for each in self.encode(text)]

    def special_ids(self) -> set[int]:
        added = self.native.get_added_tokens_decoder() if BEFORE_1 else self.native.added_tokens
        return {index for index, token in added.items() if token.special}

    def decode(self, ids: Any, skip_special: bool = True) -> str:
        return str(self.native.decode(ids, skip_special_tokens=skip_special))

    def stream(
        self, ids: list[int], skip_special: bool = False, prompt: list[int] | None = None
    ) -> list[str]:
        if BEFORE_1:
            decoder = tokenizers.decoders.DecodeStream(ids=prompt, skip_special_tokens=skip_special)
            return [decoder.step(self.native, each) or "" for each in ids]
        decoder = self.native.decode_stream(ids=prompt, skip_special_tokens=skip_special)
        return [decoder.step(each) or "" for each in ids]


def decoded(decoder: Any, pieces: list[str]) -> str:
    """What a tokenizer.json's decoder makes of any pieces."""
    vocab = {piece: index for index, piece in enumerate(dict.fromkeys(["", *pieces]))}
    model = {"type": "WordLevel", "vocab": vocab, "unk_token": ""}
    return Plain(json.dumps({"decoder": decoder, "model": model})).decode([vocab[each] for each in pieces])
