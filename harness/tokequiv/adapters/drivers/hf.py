"""The tokenizers library. Its 1.0 is a rewrite, and all that differs between the two lines is here."""

import json
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, ClassVar

_DROPOUT = re.compile(r'"dropout"\s*:\s*\d(?!\d)')
"""A probability. Many vocabularies have that word too, and parsing a file for nothing is dear."""


class Tokenizer(ABC):
    """One loaded tokenizer.json, with the same methods on either line."""

    reads_format_2: ClassVar[bool]
    script: ClassVar[Mapping[str, str]]
    """The same calls for a bug report: "setup", then one op. See `reproductions.py`."""

    def __init__(self, native: Any) -> None:
        self._native = native

    @staticmethod
    @abstractmethod
    def _native_from(text: str, as_saved: bool) -> Any: ...

    @abstractmethod
    def _encodings(self, inputs: Sequence[Any], add_special: bool, parse_special: bool) -> Any: ...

    @abstractmethod
    def _stepper(self, skip_special: bool) -> Callable[[int], str | None]: ...

    def encode(self, texts: Sequence[str], *, add_special: bool, parse_special: bool) -> list[list[int]]:
        return [each.ids for each in self._encodings(texts, add_special, parse_special)]

    def offsets(self, texts: Sequence[str], *, add_special: bool, parse_special: bool) -> list[Any]:
        raise NotImplementedError("tokenizers 1.0 gives no offsets")

    def pair(self, pairs: Sequence[tuple[str, str]]) -> list[dict[str, list[int]]]:
        encodings = self._encodings([tuple(each) for each in pairs], True, True)
        return [{"ids": each.ids, "type_ids": each.type_ids} for each in encodings]

    def decode(self, ids: Sequence[Sequence[int]], *, skip_special: bool) -> list[str]:
        return [self._native.decode(each, skip_special_tokens=skip_special) for each in ids]

    def stream(self, inputs: Sequence[Sequence[Sequence[int]]], *, skip_special: bool) -> list[list[str]]:
        """The prompt is stepped through: given as `ids=`, one that ends inside a character is repeated."""
        answers = []
        for prompt, generated in inputs:
            step = self._stepper(skip_special)
            answers.append([step(each) or "" for each in (*prompt, *generated)][len(prompt) :])
        return answers

    def piece(self, index: int) -> str | None:
        piece: str | None = self._native.id_to_token(index)
        return piece


class Line0(Tokenizer):
    """Releases before 1.0. The older ones lack an option or an op, which is then not checked."""

    reads_format_2 = False
    script: ClassVar = {
        "setup": """from tokenizers import Tokenizer
tokenizer = Tokenizer.from_file($path)
tokenizer.no_truncation()
tokenizer.no_padding()""",
        "encode": """tokenizer.encode_special_tokens = not $parse_special
print(tokenizer.encode($text, add_special_tokens=$add_special).ids)""",
        "stream": """from tokenizers.decoders import DecodeStream
stream = DecodeStream(skip_special_tokens=$skip_special)
for token in $prompt:
    stream.step(tokenizer, token)
print(ascii([stream.step(tokenizer, token) or "" for token in $ids]))""",
        "pair": "encoded = tokenizer.encode(*$pair)",
        "offsets": """tokenizer.encode_special_tokens = not $parse_special
print(tokenizer.encode($text, add_special_tokens=$add_special).offsets)""",
    }

    @staticmethod
    def _native_from(text: str, as_saved: bool) -> Any:
        from tokenizers import Tokenizer

        native = Tokenizer.from_str(text)
        if not as_saved:
            native.no_truncation()
            native.no_padding()
        return native

    def _parsing(self, parse_special: bool) -> Any:
        if hasattr(self._native, "encode_special_tokens"):
            self._native.encode_special_tokens = not parse_special
        elif not parse_special:
            raise NotImplementedError("tokenizers before 0.15.1 always parses special tokens")
        return self._native

    def offsets(self, texts: Sequence[str], *, add_special: bool, parse_special: bool) -> list[Any]:
        encodings = self._parsing(parse_special).encode_batch(texts, add_special_tokens=add_special)
        return [list(map(list, each.offsets)) for each in encodings]

    def _encodings(self, inputs: Sequence[Any], add_special: bool, parse_special: bool) -> Any:
        native = self._parsing(parse_special)
        # Without a post-processor, the fast one gives a pair's second text the type 0, and `encode` 1.
        fast = hasattr(native, "encode_batch_fast") and all(isinstance(each, str) for each in inputs[:1])
        return (native.encode_batch_fast if fast else native.encode_batch)(
            inputs, add_special_tokens=add_special
        )

    def _stepper(self, skip_special: bool) -> Callable[[int], str | None]:
        from tokenizers import decoders

        if not hasattr(decoders, "DecodeStream"):
            raise NotImplementedError("tokenizers before 0.21 has no incremental decoder")
        return partial(decoders.DecodeStream(skip_special_tokens=skip_special).step, self._native)


class Line1(Tokenizer):
    """From 1.0 on, a file gives a specification, which is compiled."""

    reads_format_2 = True
    script: ClassVar = {
        "setup": """from tokenizers import Tokenizer
specification = Tokenizer.from_file($path)
specification.truncation = specification.padding = None
tokenizer = specification.compile()""",
        "encode": """options = dict(add_special_tokens=$add_special, encode_special_tokens=not $parse_special)
print(tokenizer.encode($text, **options).ids)""",
        "stream": """stream = tokenizer.decode_stream(skip_special_tokens=$skip_special)
for token in $prompt:
    stream.step(token)
print(ascii([stream.step(token) or "" for token in $ids]))""",
        "pair": "encoded = tokenizer.encode($pair)",
    }

    @staticmethod
    def _native_from(text: str, as_saved: bool) -> Any:
        from tokenizers import Tokenizer

        specification = Tokenizer.from_str(text)
        if not as_saved:
            specification.truncation = specification.padding = None
        return specification.compile()

    def _encodings(self, inputs: Sequence[Any], add_special: bool, parse_special: bool) -> Any:
        return self._native.encode_batch(
            inputs, add_special_tokens=add_special, encode_special_tokens=not parse_special
        )

    def _stepper(self, skip_special: bool) -> Callable[[int], str | None]:
        step: Callable[[int], str | None] = self._native.decode_stream(skip_special_tokens=skip_special).step
        return step


def line_of(version: str) -> type[Line0] | type[Line1]:
    return Line0 if version.startswith("0.") else Line1


def imported_line() -> type[Line0] | type[Line1]:
    import tokenizers

    return line_of(tokenizers.__version__)


def load(text: str, as_saved: bool = False) -> Tokenizer:
    """It drops no merges, and only `as_saved` does it truncate or pad. A refusal may be a Rust panic."""
    if _DROPOUT.search(text) and (data := json.loads(text))["model"].get("dropout"):
        text = json.dumps(data | {"model": data["model"] | {"dropout": None}})
    line = imported_line()
    return line(line._native_from(text, as_saved))


def scores_as_read(digits: Sequence[str]) -> list[float]:
    """The library's reading of Unigram scores, which may be a bit off the nearest number."""
    from tokenizers import Tokenizer

    vocab = ",".join(f'["{index}",{score}]' for index, score in enumerate(digits))
    native = Tokenizer.from_str(f'{{"version":"1.0","model":{{"type":"Unigram","vocab":[{vocab}]}}}}')
    return [score for _, score in json.loads(native.to_str())["model"]["vocab"]]
