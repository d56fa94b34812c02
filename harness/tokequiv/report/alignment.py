"""Two tokenizations on one grid, so that pieces which stand for the same text share columns."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from difflib import SequenceMatcher
from fractions import Fraction
from itertools import accumulate, pairwise
from typing import Any

from tokequiv.report.excerpt import first_difference, value
from tokequiv.report.facts import bytes_of
from tokequiv.report.finding import Finding

_BEFORE = 6
_SHOWN = 24
_COMPARED = 200
"""Far more than is shown, so that the cut does not pass for a difference."""


@dataclass(frozen=True)
class Piece:
    text: str
    label: str = ""
    """Its id, and its type id in a pair."""
    data: bytes = b""
    state: str = "same"
    """same, differs, gap (the other side has more) or cut (left out)."""
    span: int = 1
    first: bool = False
    """The sides part here for the first time."""


@dataclass(frozen=True)
class Alignment:
    expected: list[Piece] = field(default_factory=list)
    actual: list[Piece] = field(default_factory=list)

    @property
    def text(self) -> list[Piece]:
        """What the reference's pieces stand for, a cell for as many as make whole characters."""
        cells, data, span = [], b"", 0
        for index, piece in enumerate(self.expected, 1):
            data, span = data + piece.data, span + piece.span
            text = data.decode(errors="replace")
            if index == len(self.expected) or not text.endswith("\ufffd") or data.endswith(b"\xef\xbf\xbd"):
                cells.append(Piece(text, span=span))
                data, span = b"", 0
        return cells if any(cell.text for cell in cells) else []


def pieces_of(answer: Any, spellings: Sequence[str], hexes: Sequence[str]) -> list[Piece]:
    ids, types = (answer.get("ids"), answer.get("type_ids")) if isinstance(answer, dict) else (answer, None)
    labels = list(map(value, ids)) if isinstance(ids, list | tuple) else []
    if types and len(types) == len(labels):
        labels = [f"{label} · type {value(kind)}" for label, kind in zip(labels, types, strict=True)]
    if len(labels) != len(spellings):
        return []
    data = map(bytes_of, hexes) if len(hexes) == len(labels) else [b""] * len(labels)
    return list(map(Piece, spellings, labels, data))


def _spread(one: Sequence[Piece], other: Sequence[Piece]) -> Iterator[list[Piece]]:
    """Both sides over the same columns, each piece by its share of its side's bytes."""
    sides = [side or [Piece("", state="gap")] for side in (one, other)]
    sizes = [[max(1, len(piece.data)) for piece in side] for side in sides]
    edges = [[Fraction(end, sum(side)) for end in accumulate(side, initial=0)] for side in sizes]
    column = {edge: index for index, edge in enumerate(sorted({*edges[0], *edges[1]}))}
    for side, ends in zip(sides, edges, strict=True):
        yield [replace(p, span=column[b] - column[a]) for p, (a, b) in zip(side, pairwise(ends), strict=True)]


def _cut(count: int) -> Piece:
    return Piece(f"{count:,} more" if count else "", state="cut")


def align(finding: Finding) -> Alignment | None:
    """None unless both answers are ids with their pieces."""
    if "ids" in finding.witness or finding.expected is None or finding.actual is None:
        return None
    sides = [
        pieces_of(finding.expected, finding.expected_pieces, finding.expected_bytes),
        pieces_of(finding.actual, finding.actual_pieces, finding.actual_bytes),
    ]
    answers = (finding.expected, finding.actual)
    if not any(sides) or any(answer and not side for answer, side in zip(answers, sides, strict=True)):
        return None
    keys = [[(piece.label, piece.text) for piece in side] for side in sides]
    parting = first_difference(*keys)
    start = max(0, parting - _BEFORE)
    grid = Alignment(*([_cut(start)] * bool(start) for _ in sides))
    grid.expected.extend(sides[0][start:parting])
    grid.actual.extend(sides[1][start:parting])
    compared = [side[parting : parting + _COMPARED] for side in keys]
    shown, room = [parting, parting], _SHOWN
    for tag, a, b, c, d in SequenceMatcher(None, compared[0], compared[1], autojunk=False).get_opcodes():
        if room <= 0:
            break
        blocks = [sides[0][parting + a : parting + b][:room], sides[1][parting + c : parting + d][:room]]
        shown = [shown[0] + len(blocks[0]), shown[1] + len(blocks[1])]
        room -= max(map(len, blocks))
        if tag != "equal":
            blocks = list(_spread(*([replace(p, state="differs") for p in block] for block in blocks)))
        for row, (head, *rest) in zip((grid.expected, grid.actual), blocks, strict=True):
            row += [replace(head, first=a == c == 0), *rest]
    if any(left := [len(side) - count for side, count in zip(sides, shown, strict=True)]):
        grid.expected.append(_cut(left[0]))
        grid.actual.append(_cut(left[1]))
    return grid
