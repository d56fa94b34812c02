"""Texts that match a pattern.

A pattern leaves choices: a branch of each group, a count for each repeat, a member of each class. Each
option of each choice is a goal, and gets a text that takes it, with the other choices made at random. The
text is first a row of slots, in which every part of the pattern that looks at a place, a lookaround too,
notes what it asks of the character there. Anchors and longer negative lookarounds are met by trying several
neighbours and several drafts, until the pattern matches what the earlier steps make of the text.
"""

import string
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import cache, cached_property
from random import Random
from typing import Any

import regex

from tokequiv.formats.surface import unspell_bytes
from tokequiv.inputs.patterns import characters_named_in, is_scalar
from tokequiv.inputs.regex_tree import (
    BackReference,
    Character,
    Group,
    Lookaround,
    Node,
    Repeat,
    for_regex_module,
    parse,
)
from tokequiv.inputs.unicode import category
from tokequiv.inputs.utf8 import text_of

Prepare = Callable[[str], list[str]]
"""Gives the words that a pattern is run on, for a text that is given to the tokenizer."""
_Goal = Mapping[Node, Any]
"""The option to take at a node, and at each node on the way to it."""
_Slot = list[Character]

_ALPHABET = string.ascii_letters + string.digits + string.punctuation + " \n\t\r\0"
_ALPHABET += "éÉßяЯǅʼ的の이\u0301\u093e\u20dd٠Ⅳ²‿–「」«»…€±©¨▁😀\xa0\u3000\x85\u2028\u2029\u200b\ue000\u0378"
"""ASCII, then members of every general category."""
_CLASS_NAME = regex.compile(r"\\[pP]\{[^}]*\}|\[:\^?\w+:\]")
_NEIGHBOURS = (("", ""), (" ", " "), ("a", "a"), ("1", "1"), ("\n", "\n"), ("a", ""), ("", "a"))
_DRAFTS = 12
"""For each goal. A goal that half of all drafts meet is then missed once in 4,000 times."""
_MOST_STEPS = 10_000
"""Nodes visited for one text, which bounds its length: nested counts multiply."""
_MOST_BRANCHES = 5_000
"""Far more than any tokenizer's pattern has; it bounds the time that a generated list of words takes."""
_RARE_MEMBERS = 4
"""Taken from a class that the alphabet lacks: its two ends, and two between them."""
_MATCH_SECONDS = 1.0
"""A sound pattern takes microseconds on these texts, so only runaway backtracking reaches this."""


class _TooLongError(Exception):
    pass


def texts_matching(
    pattern: str, random: Random, variations: int, prepare: Prepare = lambda text: [text]
) -> Iterator[str]:
    """Yields texts for each branch of the pattern, then for at most `variations` counts and class members.

    Where no draft for a goal matches, the last is yielded all the same, as a near miss.
    """
    try:
        tree = parse(pattern)
        writer = _Writer(pattern, tree, random, prepare)
        goals = list(writer.goals(tree, {}))
    except (RecursionError, ValueError):  # The groups are nested too deeply, or a count is no number.
        return
    branches = [goal for node, goal in goals if isinstance(node, Group)]
    others = [goal for node, goal in goals if not isinstance(node, Group)]
    random.shuffle(others)
    for goal in ({}, *branches[:_MOST_BRANCHES], *others[:variations]):
        with suppress(_TooLongError):
            yield from writer.texts_for(goal)


def matcher(pattern: str) -> Callable[[str], bool]:
    """Returns a test for whether a text holds a match. It says yes where the `regex` module cannot tell."""
    compiled = None
    with suppress(RecursionError, ValueError):
        if _unrolled_size(parse(pattern)) <= _MOST_STEPS:  # `regex` spends memory on each repeat.
            compiled = _compiled(for_regex_module(pattern))

    def matches(text: str) -> bool:
        nonlocal compiled
        try:
            return compiled is None or bool(compiled.search(text, timeout=_MATCH_SECONDS))
        except TimeoutError:
            compiled = None
            return True

    return matches


def _compiled(source: str) -> Any:
    """Version 1 has Oniguruma's nested sets and `&&`. It refuses some sets that version 0 takes."""
    for version in (regex.V1, regex.V0):
        with suppress(regex.error):
            return regex.compile(source, version | regex.MULTILINE)
    return None


def _unrolled_size(node: Node) -> int:
    match node:
        case Group():
            return 1 + sum(_unrolled_size(each) for branch in node.branches for each in branch)
        case Repeat():
            return max(1, node.least) * _unrolled_size(node.body)
        case Lookaround():
            return _unrolled_size(node.body)
    return 1


@cache
def _every_character() -> str:
    return "".join(map(chr, filter(is_scalar, range(0x110000))))


def _counts(repeat: Repeat) -> list[int]:
    most = repeat.least + 3 if repeat.most is None else repeat.most
    return sorted({repeat.least, min(repeat.least + 1, most), most})


class _Writer:
    def __init__(self, pattern: str, tree: Group, random: Random, prepare: Prepare) -> None:
        self._tree, self._random, self._prepare = tree, random, prepare
        self._matches = matcher(pattern)
        named = characters_named_in(pattern)
        self._alphabet = "".join(dict.fromkeys(_ALPHABET + named + named.swapcase()))
        self._members = cache(self._find_members)
        self._typed_as = cache(self._find_typed)

    def goals(self, node: Node, way: _Goal) -> Iterator[tuple[Node, _Goal]]:
        """Yields each option at or below the node, with the node that it belongs to."""
        match node:
            case Group():
                for index, branch in enumerate(node.branches):
                    goal = {**way, node: index}
                    if len(node.branches) > 1:
                        yield node, goal
                    for each in branch:
                        yield from self.goals(each, goal)
            case Repeat():
                yield from ((node, {**way, node: count}) for count in _counts(node))
                yield from self.goals(node.body, {**way, node: max(1, node.least)})
            case Lookaround(negative=False):
                yield from self.goals(node.body, way)
            case Character(literal=None):
                yield from ((node, {**way, node: char}) for char in self._representatives(node.source))

    def texts_for(self, goal: _Goal) -> list[str]:
        """Returns a text that meets the goal: alone, and between neighbours where it matches there too."""
        for _ in range(_DRAFTS):
            wanted = self._filled(_Draft(goal, self._random).slots_for(self._tree))
            for text in self._ways_to_type(wanted):
                placed = (before + text + after for before, after in _NEIGHBOURS)
                if matching := [each for each in placed if any(map(self._matches, self._prepare(each)))]:
                    return [text, *matching]
        return [wanted]

    def _filled(self, slots: list[_Slot]) -> str:
        chars: dict[int, str] = {}  # By identity, since a back reference repeats its group's slots.
        for slot in slots:
            if id(slot) not in chars:
                chars[id(slot)] = self._character_for(slot)
        return "".join(chars[id(slot)] for slot in slots)

    def _character_for(self, slot: _Slot) -> str:
        if literal := next((each.literal for each in slot if each.literal), None):
            return literal
        if all(each.source.startswith("(?!") for each in slot):
            return ""
        members = self._members(tuple(each.source for each in slot))
        members = [char for char in members if self._typed_as(char)] or members
        # A vocabulary knows ASCII best, so a difference is likeliest to show in it.
        return self._random.choice([char for char in members if char.isascii()] or members or [""])

    def _find_members(self, sources: tuple[str, ...]) -> list[str]:
        """Returns characters that match all of these patterns."""
        all_of = _compiled("".join(f"(?={source})" for source in sources) + r"[\s\S]")
        if all_of is None:
            return []
        if members := all_of.findall(self._alphabet):
            return list(members)
        members = all_of.findall(_every_character())
        places = (step * (len(members) - 1) // (_RARE_MEMBERS - 1) for step in range(_RARE_MEMBERS))
        return [members[place] for place in places] if members else []

    def _representatives(self, source: str) -> list[str]:
        """Returns the members that a class names, and one of each category and each class inside it."""
        members, named = self._members((source,)), characters_named_in(source)
        chosen = [char for char in members if char in named]
        chosen += {(category(char), char.isascii()): char for char in reversed(members)}.values()
        for name in _CLASS_NAME.findall(source):
            chosen += self._members((source, f"[{name}]"))[:1]
        return list(dict.fromkeys(chosen))

    def _prepared(self, text: str) -> str:
        return "".join(self._prepare(text))

    def _gained_by(self, char: str) -> list[str]:
        """Returns what the earlier steps make of a character inside a word."""
        gained = list(self._prepared(f"e{char}e"))
        for each in self._prepared("ee"):
            if each in gained:
                gained.remove(each)
        return gained

    @cached_property
    def _origins(self) -> dict[str, str]:
        """For each character that the earlier steps make out of one other, that other."""
        gains = ((self._gained_by(char), char) for char in reversed(self._alphabet))
        return {gained[0]: char for gained, char in gains if len(gained) == 1}

    def _find_typed(self, char: str) -> str | None:
        """Returns the character to type so that the pattern sees this one, if there is any."""
        return char if self._gained_by(char) == [char] else self._origins.get(char)

    def _ways_to_type(self, wanted: str) -> list[str]:
        """Returns texts that the earlier steps may turn into the wanted one. They may add its start."""
        added = self._prepared("e")[:-1]
        ways: list[str | None] = []
        for text in (wanted, wanted.removeprefix(added)):
            ways += ["".join(self._typed_as(char) or char for char in text), text]
            ways.append(text_of(unspell_bytes(text)))
        return [way for way in dict.fromkeys(ways) if way is not None]


class _Draft:
    """One way through the pattern, as what it asks of each character of the text."""

    def __init__(self, goal: _Goal, random: Random) -> None:
        self._goal, self._random = dict(goal), random
        self._slots: dict[int, _Slot] = {}
        """By place. A lookbehind may reach places below 0."""
        self._captured: dict[str, range] = {}
        self._steps = 0

    def slots_for(self, tree: Group) -> list[_Slot]:
        self._walk(tree, 0)
        return [self._slots[place] for place in sorted(self._slots)]

    def _walk(self, node: Node, at: int) -> int:
        """Notes what the node asks of the text from this place on, and returns the place after it."""
        self._steps += 1
        if self._steps > _MOST_STEPS:
            raise _TooLongError
        chosen = self._goal.pop(node, None)
        match node:
            case Character():
                self._slots.setdefault(at, []).append(node if chosen is None else Character("", chosen))
                return at + 1
            case Group():
                start = at
                for each in self._random.choice(node.branches) if chosen is None else node.branches[chosen]:
                    at = self._walk(each, at)
                self._captured.update(dict.fromkeys(node.names, range(start, at)))
            case Repeat():
                for _ in range(self._random.choice(_counts(node)[:2]) if chosen is None else chosen):
                    at = self._walk(node.body, at)
            case BackReference():
                for place in self._captured.get(node.name, ()):
                    self._steps += 1
                    self._slots[place] += self._slots.get(at, [])
                    self._slots[at] = self._slots[place]
                    at += 1
            case Lookaround():
                self._look(node, at)
        return at

    def _look(self, node: Lookaround, at: int) -> None:
        if node.negative:
            for branch in node.body.branches:
                if len(branch) == 1 and isinstance(branch[0], Character):
                    self._slots.setdefault(at - node.behind, []).append(Character(f"(?!{branch[0].source})"))
        elif node.behind:
            # Its length is known only once it is written, so it is written apart and then moved into place.
            slots, captured = self._slots, self._captured
            self._slots, self._captured = {}, {}
            length = self._walk(node.body, 0)
            for place, slot in self._slots.items():
                slots.setdefault(at - length + place, []).extend(slot)
            self._slots, self._captured = slots, captured
        else:
            self._walk(node.body, at)
