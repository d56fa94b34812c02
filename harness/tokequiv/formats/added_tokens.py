"""Added tokens for the formats that keep them in side files."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from tokequiv.errors import TokequivError
from tokequiv.formats.description import AddedToken, Description
from tokequiv.formats.limits import MAX_TOKENS
from tokequiv.formats.side_files import (
    ROLES,
    TOKENIZER_CONFIG,
    TOKENS_MAP,
    content_of,
    listed_tokens,
    read_side_file,
)

_FLAGS = ("special", "lstrip", "rstrip", "single_word", "normalized")


def with_side_tokens(
    description: Description, folder: Path | None, borrowed: Sequence[AddedToken] = ()
) -> Description:
    """Add the tokens that the folder lists or names. Flags that it does not store come from `borrowed`."""
    listed = listed_tokens(folder)
    if listed and max(listed) >= MAX_TOKENS:
        raise TokequivError(
            f"{folder}: the added token id {max(listed)} is past the limit of {MAX_TOKENS - 1}. "
            f"Correct added_tokens.json or {TOKENIZER_CONFIG}."
        )
    special = _named_special(folder)
    lent = {token.content: token for token in borrowed}
    added = {token.id: token for token in description.added}
    stores_flags = any("special" in entry for entry in listed.values())
    unlisted = {*special, *(() if stores_flags else lent)} - {entry["content"] for entry in listed.values()}
    entries = {description.ids[text]: {"content": text} for text in unlisted if text in description.ids}
    flagless = not stores_flags
    for index, entry in (entries | listed).items():
        content = entry["content"]
        if "special" in entry:
            added[index] = _token(index, entry)
        elif content in lent:
            added[index], flagless = replace(lent[content], id=index), True
        else:
            added.setdefault(index, _token(index, special.get(content, entry)))
    return replace(
        description,
        added=tuple(added[index] for index in sorted(added)),
        unstored=description.unstored | ({"added-tokens"} if flagless else set()),
    )


def _token(index: int, entry: Mapping[str, Any]) -> AddedToken:
    flags = {"normalized": not entry.get("special"), **entry}
    return AddedToken(index, entry["content"], **{flag: bool(flags.get(flag)) for flag in _FLAGS})


def _named_special(folder: Path | None) -> dict[str, dict[str, Any]]:
    special = {}
    for file in (TOKENIZER_CONFIG, TOKENS_MAP):
        data = read_side_file(folder, file)
        tokens = [data.get(f"{role}_token") for role in ROLES]
        for more in (data.get("additional_special_tokens"), data.get("extra_special_tokens")):
            tokens += more.values() if isinstance(more, dict) else more if isinstance(more, list) else ()
        for token in tokens:
            if content := content_of(token):
                flags = token if isinstance(token, dict) else {}
                special[content] = {**flags, "content": content, "special": True}
    return special
