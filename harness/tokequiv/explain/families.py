"""Which fitted changes are one cause."""

from collections.abc import Iterator, Sequence

import msgspec

from tokequiv.explain.reading import SEGMENTATION
from tokequiv.explain.sweep import has_unassigned, is_dated, main_group
from tokequiv.formats.description import Description
from tokequiv.patches import changes
from tokequiv.patches.changes import AnyChange
from tokequiv.patches.dated_normalizers import DATED_MARKS
from tokequiv.patches.fitted import OF_IDS
from tokequiv.patches.members import (
    ALL,
    CHARACTERS,
    LAST_CODE,
    Members,
    Range,
    bits_between,
    bits_of,
    codes_in,
    ranges_in,
    tokens_of,
)
from tokequiv.patches.patch import Patch
from tokequiv.patches.pattern import Pattern, Slot
from tokequiv.patches.rewrites import ARITHMETIC
from tokequiv.patches.splits import EVERYWHERE

_BLOCK = 64
"""Characters this near each other come from one range of a table."""
_SUBJECTS = 200
_SPACE = 1 << ord(" ")
NAMED = {"decoded:drop:Z:beside": "output:clean-up", "text:drop:Z:edge": "normalizer:+stripping"}
"""For a family, how the key of a standard step begins that ports extend in that way."""
_ACTIONS = {"keep spaced": "keep"}
_TABLES = "normalizer:tables"
"""Newer tables show in each category that the normalizer treats apart."""


def key_for(patch: Patch, description: Description | None) -> str:
    if patch.change:
        return family_of(patch.change, description)
    return _TABLES if patch.key.startswith(DATED_MARKS) else patch.key


def _is_dated(change: AnyChange) -> bool:
    members = _members(change)
    return bool(members and members.terms and all(map(is_dated, members.terms)))


def family_of(change: AnyChange, description: Description | None) -> str:
    """The cause's key. To be the same on every seed, it leaves out what later witnesses may add."""
    match change:
        case changes.Rewrite() if change.site in OF_IDS:
            site = "ids" if change.action in (*ARITHMETIC, "put", "swap") else change.site
            return f"{site}:{change.action}:{_place(change.pattern)}"
        case changes.Rewrite(site="text") if _is_dated(change):
            return _TABLES
        case changes.Rewrite():
            action = _ACTIONS.get(change.action, change.action)
            return f"{change.site}:{action}:{_kind(change.pattern)}:{_place(change.pattern)}"
        case changes.Cut(side="instead"):
            return "cut:loss"
        case changes.Cut():
            has_context = change.pattern.before or change.pattern.after
            return f"cut:{'between' if has_context else _kind(change.pattern)}"
        case changes.Reclass(like=" "):
            return "class:space"
        case changes.Reclass():
            return _of_a_class(change.members, change.like.isspace(), change.like.isalnum())
        case changes.RegexEdit(slot=Slot() as slot) if change.at == EVERYWHERE:
            return _of_a_class(slot.members, change.old.lower() == r"\s", change.edit == "class wider")
        case changes.RegexEdit():
            return f"pattern:{change.edit}"
        case changes.Limit() | changes.Chunks():
            return f"{type(change).__name__.lower()}:{change.site}"
        case changes.Merges(how="cut"):
            return "lacking"
        case changes.Flag():
            return f"flag:{change.name}"
        case changes.Lacking() if change.members.terms:
            return "lacking"
    if tokens := tokens_in(change, description):
        return f"{SEGMENTATION}:{tokens.bit_length() - 1}"
    return type(change).__name__.lower()


def _of_a_class(members: Members, as_spaces: bool, as_words: bool) -> str:
    if as_spaces or main_group(CHARACTERS.bits(members)) == "Z":
        return "class:whitespace"
    return f"class:{'words' if as_words else 'signs'}"


def _characters(pattern: Pattern) -> int:
    return CHARACTERS.bits(pattern.match[0].members) if pattern.match else 0


def _kind(pattern: Pattern) -> str:
    return (pattern.match[0].strings or main_group(_characters(pattern))) if pattern.match else "nothing"


def _place(pattern: Pattern) -> str:
    if any(slot.edge and slot.members == Members() for slot in pattern.slots):
        return "edge"
    return "beside" if len(pattern.slots) > 1 else "anywhere"


def subjects_of(change: AnyChange, description: Description | None) -> tuple[list[str], list[int]]:
    """A spread of the characters and of the ids that it acts on, wherever they stand."""
    members = _members(change)
    if (
        not members
        or members.terms == (ALL,)
        or (isinstance(change, changes.Cut | changes.Rewrite) and change.pattern.match[0].run > 1)
    ):
        return [], []
    of_ids = bool(tokens_in(change, description))
    ranges = (tokens_of(description) if of_ids else CHARACTERS).ranges(members)
    size = len(description.pieces) if description and of_ids else LAST_CODE + 1
    codes = [code for code in codes_in(ranges) if code < size]
    codes = codes[:: 1 + len(codes) // _SUBJECTS]
    return ([], codes) if of_ids else (list(map(chr, codes)), [])


def tokens_in(change: AnyChange, description: Description | None) -> int:
    """The ids that it is about, as bits."""
    match change:
        case changes.Rewrite() if change.site in OF_IDS and change.pattern.match:
            return tokens_of(description).bits(change.pattern.match[0].members)
        case changes.Lacking() | changes.Flag():
            return tokens_of(description).bits(change.members)
        case changes.Score():
            return 1 << change.token
        case changes.Merges() if description:
            results = ("".join(each) for each in (change.merge, change.other) if each)
            return bits_of(description.ids[piece] for piece in results if piece in description.ids)
    return 0


def are_kin(one: AnyChange, other: AnyChange, description: Description | None) -> bool:
    """Whether they are about the same tokens, or the same characters, as a fault is in two operations."""
    ours, theirs = (tokens_in(each, description) for each in (one, other))
    if ours or theirs:
        return 3 * (ours & theirs).bit_count() >= max(ours.bit_count(), theirs.bit_count())
    first, second = _members(one), _members(other)
    if first and second and _shape(one) == _shape(other):
        if any(_is_dated(a) and has_unassigned(b) for a, b in ((one, second), (other, first))):
            return False
        return first == second or _lie_together(CHARACTERS.ranges(first), CHARACTERS.ranges(second))
    if not (isinstance(one, changes.Rewrite) and isinstance(other, changes.Rewrite)):
        return False
    same = one.pattern.match == other.pattern.match and _characters(one.pattern) not in (0, _SPACE)
    return same and (one.site == other.site or one.action == other.action)


def _lie_together(ours: Sequence[Range], theirs: Sequence[Range]) -> bool:
    around = bits_between(
        (max(0x100, first - _BLOCK), last + _BLOCK) for first, last in ours if last >= 0x100
    )
    return bool(around & bits_between(theirs))


def _members(change: AnyChange) -> Members | None:
    """The one set that it acts on, if it has one."""
    match change:
        case changes.Reclass() | changes.Lacking() | changes.Flag():
            return change.members
        case (
            changes.RegexEdit(slot=Slot() as slot)
            | changes.Rewrite(pattern=Pattern(match=[slot]))
            | changes.Cut(pattern=Pattern(match=[slot]))
        ):
            return None if slot.strings else slot.members
    return None


def with_members(change: AnyChange, members: Members) -> AnyChange:
    replace = msgspec.structs.replace
    match change:
        case changes.Reclass() | changes.Lacking() | changes.Flag():
            return replace(change, members=members)
        case changes.RegexEdit(slot=Slot()):
            return replace(change, slot=Slot(members))
        case changes.Rewrite(pattern=Pattern(match=[slot])) | changes.Cut(pattern=Pattern(match=[slot])):
            return replace(change, pattern=replace(change.pattern, match=(replace(slot, members=members),)))
    return change


def extensions(known: Sequence[AnyChange], text: str) -> Iterator[AnyChange]:
    """Each known change to characters, for each one of this text, of which a probe may not have told."""
    for change in known:
        if (
            _members(change)
            and not isinstance(change, changes.Lacking | changes.Flag)
            and getattr(change, "site", "text") == "text"
        ):
            yield from (with_members(change, Members.of([ord(char)])) for char in dict.fromkeys(text))


def _shape(change: AnyChange) -> AnyChange:
    return with_members(change, Members())


def _union(sets: Sequence[Members]) -> Members:
    plus, minus = (
        bits_between(run for each in sets for run in getattr(each, name)) for name in ("plus", "minus")
    )
    terms = tuple(dict.fromkeys(term for each in sets for term in each.terms))
    return Members(terms, ranges_in(plus), ranges_in(minus & ~plus))


def _with_both_sets(one: AnyChange, other: AnyChange) -> AnyChange | None:
    """The change that does what both do, if they differ in one set alone."""
    first, second, replace = _members(one), _members(other), msgspec.structs.replace
    if one == other or (first and second and _shape(one) == _shape(other)):
        return with_members(one, _union([first, second])) if first and second else one
    if not (isinstance(one, changes.Rewrite | changes.Cut) and isinstance(other, type(one))):
        return None
    for side in ("before", "after"):
        ours, theirs = (getattr(each.pattern, side) for each in (one, other))
        for at, (own, new) in enumerate(zip(ours, theirs, strict=False)):
            both = replace(own, members=_union([own.members, new.members]))
            wider = [
                (*ours[:at], slot, *ours[at + 1 :]) for slot in (replace(own, members=new.members), both)
            ]
            swapped, whole = (replace(one, pattern=replace(one.pattern, **{side: row})) for row in wider)
            if swapped == other:
                return whole
    return None


def united(parts: Sequence[AnyChange]) -> list[AnyChange]:
    """One change in the place of those that differ only in one set."""
    kept: list[AnyChange] = []
    for part in parts:
        joined = ((at, both) for at, each in enumerate(kept) if (both := _with_both_sets(each, part)))
        at, whole = next(joined, (len(kept), part))
        kept[at : at + 1] = [whole]
    return kept
