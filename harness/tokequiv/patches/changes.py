"""Changes to the reference that are fitted to a candidate's answers, as data. Accept files store them."""

from typing import Annotated, Literal

import msgspec

from tokequiv.patches.members import Members
from tokequiv.patches.pattern import Pattern, Slot

Size = Annotated[int, msgspec.Meta(ge=1)]
Site = Literal["text", "encoded", "ids", "pieces", "decoded"]
"""The input and the answer of encoding; the input of decoding, its pieces, and its answer."""
Unit = Literal["characters", "bytes", "UTF-16 units", "ids"]


class Change(
    msgspec.Struct,
    frozen=True,
    omit_defaults=True,
    kw_only=True,
    forbid_unknown_fields=True,
    tag_field="kind",
):
    only: tuple[tuple[str, bool], ...] = ()
    """The options without which it does not act."""


class Rewrite(Change, frozen=True, tag="rewrite"):
    """Each match of the pattern is replaced. `action` is a key of `rewrites.ACTIONS`."""

    site: Site
    pattern: Pattern
    action: str
    values: tuple[int, ...] = ()
    """The code points or ids that are put, or the number that ids are shifted or wrapped by."""


class Cut(Change, frozen=True, tag="cut"):
    """A further word boundary at each match."""

    pattern: Pattern
    side: Literal["before", "after", "around", "instead"]
    """With "instead", the match is lost."""
    manner: Literal["late", "early", "afresh"]
    """After the reference's own splits, before them, or as if each part were a text of its own."""


class Reclass(Change, frozen=True, tag="reclass"):
    """Every class of the split treats these characters as it does the character `like`."""

    members: Members
    like: str


class RegexEdit(Change, frozen=True, tag="regex"):
    """`new` stands for `old`, which starts at `at` in the split's pattern. In it, NUL stands for `slot`."""

    edit: str
    at: int
    old: str
    new: str
    slot: Slot | None = None


class Limit(Change, frozen=True, tag="limit"):
    """What lies past `size` is lost. For a word or a piece, `past` may say otherwise."""

    site: Site | Literal["word", "piece"]
    size: Size
    unit: Unit
    past: Literal["lost", "start lost", "lost but for specials", "unknown", "all lost"] = "lost"


class Chunks(Change, frozen=True, tag="chunks"):
    """The input is worked on in parts of at most `size`, which end at the last `seam` if they have one."""

    site: Literal["text", "ids", "word"]
    size: Size
    unit: Unit
    seam: Literal["", "before a space", "after a space", "after a line feed"] = ""
    at_least: bool = False
    """Each part has `size` at least, and goes on to the next seam."""


class Padding(Change, frozen=True, tag="padding"):
    filler: int
    size: Size
    multiple: bool


class Blank(Change, frozen=True, tag="blank"):
    """A text, or a stretch between added tokens, for which the reference has no ids gets these."""

    ids: tuple[int, ...]
    empty: bool = False
    """It is the empty text that gets them, and no other."""


class Charset(Change, frozen=True, tag="charset"):
    """Words become bytes, or the bytes of pieces become text, by another character set than UTF-8."""

    site: Literal["word", "pieces"]
    name: str


class Invalid(Change, frozen=True, tag="invalid"):
    """What becomes of a decoded text at the first bytes that are not UTF-8."""

    how: Literal["marked end", "end", "all lost"]


class Flag(Change, frozen=True, tag="flag"):
    """These added tokens have another value for a flag. With "listed" false, they are no added tokens."""

    members: Members
    name: Literal["lstrip", "rstrip", "single_word", "normalized", "special", "listed"]
    value: bool


class Algorithm(Change, frozen=True, tag="algorithm"):
    name: str
    """A key of `models.ALGORITHMS`."""


class Lacking(Change, frozen=True, tag="lacking"):
    """The model never gives these tokens."""

    members: Members


class Merges(Change, frozen=True, tag="merges"):
    """A merge is lost, or all from it on are cut, or it has another place in the order."""

    merge: tuple[str, str]
    how: Literal["lost", "cut", "first", "last", "before", "after", "swapped"]
    other: tuple[str, str] | None = None


class Score(Change, frozen=True, tag="score"):
    token: Annotated[int, msgspec.Meta(ge=0)]
    by: float


AnyChange = (
    Rewrite
    | Cut
    | Reclass
    | RegexEdit
    | Limit
    | Chunks
    | Padding
    | Blank
    | Charset
    | Invalid
    | Flag
    | Algorithm
    | Lacking
    | Merges
    | Score
)


def spelled(change: Change) -> str:
    return msgspec.json.encode(change).decode()


def read_change(text: str) -> AnyChange:
    """The inverse of `spelled`. Raises ValueError."""
    change: AnyChange = msgspec.json.decode(text, type=AnyChange)
    return change
