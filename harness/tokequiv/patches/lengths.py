"""Limits and chunks: the start of an input that fits a size, and the parts that it is cut into."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain, islice
from typing import Any

from tokequiv.formats.description import Description
from tokequiv.formats.surface import METASPACE
from tokequiv.ops.operation import Op
from tokequiv.patches.changes import Chunks, Limit, Unit
from tokequiv.patches.models import without_word_limit
from tokequiv.patches.patch import Model, Run

_CODECS = {"bytes": ("utf-8", 1), "UTF-16 units": ("utf-16-le", 2)}
SEAMS = {"before a space": (" ", 0), "after a space": (" ", 1), "after a line feed": ("\n", 1)}


def head(item: Any, size: int, unit: Unit) -> Any:
    """The longest start of a text or of ids that is no longer than this, in whole characters."""
    if unit not in _CODECS:
        return item[:size]
    codec, width = _CODECS[unit]
    return item[:size].encode(codec)[: size * width].decode(codec, "ignore")


def limited(change: Limit, item: Any, kept: Sequence[int] = ()) -> Any:
    """`kept` is the special ids that end the answer."""
    if len(start := head(item, change.size, change.unit)) == len(item):
        return item
    if change.past == "start lost":
        return head(item[::-1], change.size, change.unit)[::-1]
    if change.past == "lost but for specials":
        return [*start[: len(start) - len(kept)], *kept]
    return start[:0] if change.past == "all lost" else start


def parts_of(change: Chunks, item: Any) -> Iterator[Any]:
    at = 0
    while at < len(item):
        part = head(item[at : at + change.size], change.size, change.unit) or item[at : at + 1]
        if change.seam and at + len(part) < len(item):
            mark, after = SEAMS[change.seam]
            if change.at_least:
                found = item.find(mark, at + len(part))
                part = item[at : found + after if found >= 0 else len(item)]
            else:
                part = part[: max(0, part.rfind(mark) + after)] or part
        yield part
        at += len(part)


def joined(
    inner: Run, op: Op, split: Sequence[Sequence[Any]], edges: tuple[list[int], list[int]]
) -> list[Any]:
    """For each input, the answers to its parts joined. `edges` are the specials that go around ids."""
    adds = op.options.get("add_special", False)
    answers = iter(inner(op.flipped("add_special") if adds else op, list(chain.from_iterable(split))))
    whole: list[Any] = []
    for parts in (list(islice(answers, len(each))) for each in split):
        if not all(isinstance(each, list | str) for each in parts):
            whole.append(None)
        elif op.name == "decode":
            whole.append("".join(parts))
        else:
            whole.append(list(chain(edges[0] if adds else (), *parts, edges[1] if adds else ())))
    return whole


def with_long_words(
    change: Limit | Chunks, inner: Model, description: Description, words: Sequence[str]
) -> list[list[int]]:
    """A byte-level word is spelled with a character for each byte."""
    unit: Unit = "characters" if description.byte_level else change.unit
    if description.model == "WordPiece":
        inner = partial(without_word_limit, inner)
    if isinstance(change, Chunks):
        chunks = Chunks("word", change.size, unit)
        split = [list(parts_of(chunks, word)) for word in words]
        answers = iter(inner(description, list(chain.from_iterable(split))))
        return [list(chain(*islice(answers, len(each)))) for each in split]
    starts = [head(word, change.size, unit) for word in words]
    given_up = [description.unk_id] if change.past == "unknown" and description.unk_id is not None else []
    return [
        ids if len(start) == len(word) or change.past == "lost" else given_up
        for word, start, ids in zip(words, starts, inner(description, starts), strict=True)
    ]


def with_short_pieces(change: Limit, description: Description) -> Description:
    unit: Unit = "characters" if description.byte_level else change.unit

    def shortened(piece: str) -> str:
        spelled = piece.replace(METASPACE, " ") if unit == "bytes" else piece
        return piece[: len(head(spelled, change.size, unit))]

    return replace(description, tokens=[piece and shortened(piece) for piece in description.tokens])
