"""Tells the inputs that hold a special token from those on which the special options are moot."""

import re
from collections.abc import Iterable, Sequence

from tokequiv.formats.description import Description

LOOKS_SPECIAL = r"<[^<>\s]+>|\[[^\[\]\s]+\]"


class Specials:
    def __init__(self, descriptions: Sequence[Description], ids: Iterable[int]) -> None:
        contents = {token.content for each in descriptions for token in each.added if token.special}
        self._ids = frozenset(ids) if descriptions else None
        pattern = "|".join(map(re.escape, sorted(contents))) or "(?!)"
        # Any case, since a normalizer may turn "[mask]" into a special token.
        self._pattern = re.compile(pattern if descriptions else LOOKS_SPECIAL, re.IGNORECASE)

    def absent_from(self, item: str | Sequence[int]) -> bool:
        if isinstance(item, str):
            return not self._pattern.search(item)
        return self._ids is not None and self._ids.isdisjoint(item)
