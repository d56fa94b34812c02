"""Two ways to encode that no pipeline of the tokenizers library gives exactly."""

import re
from collections.abc import Iterator, Sequence

from tokequiv.formats.description import Description
from tokequiv.formats.surface import surfaces
from tokequiv.ops.answers import Failure

_GOES_ON = -1
"""For the start of a token that is no token itself."""


def _any_of(texts: Sequence[str]) -> re.Pattern[str]:
    return re.compile(f"({'|'.join(map(re.escape, texts)) or '(?!)'})")


class LongestMatch:
    """RWKV's: at each byte, the longest token that starts there."""

    def __init__(self, description: Description) -> None:
        ids = {data: index for index, data in enumerate(surfaces(description)) if data}
        self._ids = {data[:end]: _GOES_ON for data in ids for end in range(1, len(data))} | ids
        added = sorted(description.added, key=lambda token: -len(token.content))
        # As in llama.cpp, added tokens are found first, and a special one that is not parsed still matches.
        self._added = {
            parsing: _any_of([token.content for token in added if parsing or not token.special])
            for parsing in (False, True)
        }

    def encode(
        self, texts: Sequence[str], *, add_special: bool, parse_special: bool
    ) -> list[list[int] | Failure]:
        """Nothing goes around a text, so `add_special` changes nothing."""
        return [self._encode(self._added[parse_special].split(text)) for text in texts]

    def _encode(self, parts: Sequence[str]) -> list[int] | Failure:
        try:
            return [index for part in parts for index in self._matches(part.encode())]
        except LookupError as error:
            return Failure("error", str(error))

    def _matches(self, data: bytes) -> Iterator[int]:
        start, lookup = 0, self._ids.get
        while start < len(data):
            best, best_end = _GOES_ON, start
            for end in range(start + 1, len(data) + 1):
                if (index := lookup(data[start:end])) is None:
                    break
                if index != _GOES_ON:
                    best, best_end = index, end
            if best == _GOES_ON:
                raise LookupError(f"the vocabulary has no token for the byte {data[start]:#04x}")
            yield best
            start = best_end


class ByCharacter:
    """Wav2Vec2CTCTokenizer's, which has Python's upper case, and Python's spaces beside an added token."""

    def __init__(self, description: Description) -> None:
        self._description = description
        self._tokens = {token.content: token for token in description.added if token.content}
        self._added = _any_of(sorted(self._tokens, key=len, reverse=True))

    def encode(self, texts: Sequence[str], *, add_special: bool, parse_special: bool) -> list[list[int]]:
        ids, unknown = self._description.ids, self._description.unk_id or 0
        return [[ids.get(piece, unknown) for piece in self._pieces(text, parse_special)] for text in texts]

    def _pieces(self, text: str, parse_special: bool) -> Iterator[str]:
        settings = self._description.metadata
        parts = self._added.split(text) if parse_special else [text]
        for at, part in enumerate(parts):
            if at % 2:
                yield part
                continue
            part = part.lstrip() if at and self._tokens[parts[at - 1]].rstrip else part
            part = part.rstrip() if at + 1 < len(parts) and self._tokens[parts[at + 1]].lstrip else part
            part = part.upper() if settings["do_lower_case"] else part
            yield from part.replace(" ", settings["word_delimiter_token"])
