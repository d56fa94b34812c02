"""The tiktoken library."""

from collections.abc import Mapping, Sequence
from contextlib import nullcontext

from tokequiv.errors import TokequivError


class Encoding:
    def __init__(self, pattern: str, ranks: Mapping[bytes, int], specials: Mapping[str, int]) -> None:
        import tiktoken

        self._native = tiktoken.Encoding(
            "audited", pat_str=pattern, mergeable_ranks=ranks, special_tokens=specials
        )

    def encode(self, texts: Sequence[str], *, parse_special: bool) -> list[list[int]]:
        if parse_special:
            return [self._native.encode(text, allowed_special="all") for text in texts]
        return [self._native.encode_ordinary(text) for text in texts]

    def decode(self, ids: Sequence[Sequence[int]]) -> list[str]:
        return [self._native.decode(each) for each in ids]


def named_encoding(name: str, offline: bool) -> tuple[str, Mapping[bytes, int], Mapping[str, int]]:
    """The arguments of `Encoding` for one that tiktoken knows by name."""
    from unittest.mock import patch

    import tiktoken
    import tiktoken.load

    if name not in (names := tiktoken.list_encoding_names()):
        raise TokequivError(
            f"tiktoken:{name}: no such file or encoding. The encodings are {', '.join(names)}."
        )
    # tiktoken has no offline mode; this function is what it calls when its cache misses.
    no_download = patch.object(tiktoken.load, "read_file", side_effect=OSError("--offline is set"))
    try:
        with no_download if offline else nullcontext():
            encoding = tiktoken.get_encoding(name)
    except (OSError, ValueError) as error:
        raise TokequivError(
            f"tiktoken:{name}: it is not in tiktoken's cache and could not be downloaded ({error}). "
            "Run once with network access, or set TIKTOKEN_CACHE_DIR to a cache that holds it."
        ) from None
    return encoding._pat_str, encoding._mergeable_ranks, encoding._special_tokens
