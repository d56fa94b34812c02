"""The small edits of a split's syntax tree."""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise

from tokequiv.inputs.regex_tree import Character, Group, Lookaround, Node, Repeat, parse_with_spans
from tokequiv.patches.changes import RegexEdit
from tokequiv.patches.members import Members
from tokequiv.patches.pattern import Slot
from tokequiv.patches.splits import ESCAPE, EVERYWHERE, SLOT, matches

Span = tuple[int, int]
_BOUNDS = (1, 2, 3, 4, None)
_QUANTIFIERS = {(1, 1): "", (0, 1): "?", (0, None): "*", (1, None): "+"}
_CONTRACTION = re.compile(r"(\(\?i?:)?'")


def _quantifier(least: int, most: int | None) -> str:
    return _QUANTIFIERS.get((least, most), f"{{{least},{most or ''}}}")


class Edits:
    """Of one pattern. `text` is the witness, whose characters and length some edits take up."""

    def __init__(self, pattern: str, text: str) -> None:
        self._pattern, self._text = pattern, text
        self._root, self._spans = parse_with_spans(pattern)

    def __iter__(self) -> Iterator[RegexEdit]:
        """Those that take nothing from the witness come first."""
        groups = [self._root, *(node for node in self._spans if isinstance(node, Group))]
        units = [unit for group in groups for unit in self._units(group)]
        for group in groups:
            yield from self._of_branches(group)
        for unit in units:
            yield from self._of_case(unit)
            yield self._edit("not at the end", unit, r"(?:{})(?=[\s\S])")
            yield self._edit("not at the start", unit, r"(?<=[\s\S])(?:{})")
        for branch in (branch for group in groups for branch in group.branches):
            for node in branch:
                yield from self._of_node(node, alone=len(branch) == 1)
        for char in dict.fromkeys(self._text):
            yield from self._with_character(Slot(Members.of([ord(char)])), char, units)

    def _edit(self, name: str, span: Span, new: str, slot: Slot | None = None) -> RegexEdit:
        """In `new`, `{}` is what stood there."""
        old = self._pattern[slice(*span)]
        return RegexEdit(name, span[0], old, new.replace("{}", old), slot)

    def _span(self, branch: Sequence[Node]) -> Span:
        return self._spans[branch[0]][0], self._spans[branch[-1]][1]

    def _units(self, group: Group) -> list[Span]:
        """The contractions together, since ports handle them apart from the rest, and then each branch."""
        spans = [self._span(branch) for branch in group.branches if branch]
        runs = groupby(spans, lambda span: bool(_CONTRACTION.match(self._pattern, span[0])))
        together = [(row[0][0], row[-1][1]) for is_one, run in runs if is_one and len(row := list(run)) > 1]
        return together + spans

    def _of_branches(self, group: Group) -> Iterator[RegexEdit]:
        spans = [self._span(branch) for branch in group.branches if branch]
        for start, end in self._units(group) if len(spans) > 1 else ():
            last = end == spans[-1][1]
            if (start, end) != (spans[0][0], spans[-1][1]):
                yield self._edit("lost", (start - last, end + (not last)), "")
            yield self._edit("space", (start, end), " ?(?:{})" if "|" in self._pattern[start:end] else " ?{}")
        for first, second in pairwise(spans):
            swapped = f"{self._pattern[slice(*second)]}|{self._pattern[slice(*first)]}"
            yield self._edit("order", (first[0], second[1]), swapped)
        for start, end in spans[2:]:
            moved = f"{self._pattern[start:end]}|{self._pattern[spans[0][0] : start - 1]}"
            yield self._edit("order", (spans[0][0], end), moved)

    def _of_case(self, unit: Span) -> Iterator[RegexEdit]:
        old = self._pattern[slice(*unit)]
        if old.startswith("(?i:"):
            yield self._edit("case kept", unit, old.replace("(?i:", "(?:", 1))
            yield self._edit("case unmixed", unit, f"(?:{old[4:-1]}|{old[4:-1].upper()})")
        elif _CONTRACTION.match(old):
            yield self._edit("case ignored", unit, "(?i:{})")

    def _of_node(self, node: Node, *, alone: bool) -> Iterator[RegexEdit]:
        span = self._spans[node]
        if not alone:
            yield self._edit("look-around lost" if isinstance(node, Lookaround) else "part lost", span, "")
        if isinstance(node, Lookaround):
            if inverse := re.fullmatch(r"\(\?!\\([SDW])\)", self._pattern[slice(*span)]):
                yield self._edit("look-around", span, rf"(?=\{inverse[1].lower()})")
            return
        body, least, most = (node.body, node.least, node.most) if isinstance(node, Repeat) else (node, 1, 1)
        if isinstance(node, Character) and node.literal:
            return
        source = self._pattern[slice(*self._spans[body])]
        longer = [len(self._text) - cut for cut in (1, 2, 3) if len(self._text) - cut > 4]
        bounds = [(least, new) for new in (*_BOUNDS, *longer)] + [(1 - min(least, 1), most)]
        for bound in (each for each in bounds if each != (least, most) and each[0] <= (each[1] or each[0])):
            yield self._edit("bound", span, source + _quantifier(*bound))
        if most and most > 1:
            yield self._edit("from the right", span, f"{{}}(?=(?:{source}{{{most}}}){{0,40}}(?!{source}))")

    def _with_character(self, slot: Slot, char: str, units: Sequence[Span]) -> Iterator[RegexEdit]:
        for escape in dict.fromkeys(ESCAPE.findall(self._pattern)):
            if re.fullmatch(r"\\[sSdwpP].*", escape):
                has = matches(Character(escape), char)
                new = f"[{escape}&&[^{SLOT}]]" if has else f"[{escape}{SLOT}]"
                yield RegexEdit(f"class {'narrower' if has else 'wider'}", EVERYWHERE, escape, new, slot)
        for unit in units:
            yield self._edit("not after", unit, f"(?<!{SLOT})(?:{{}})", slot)
            yield self._edit("not before", unit, f"(?:{{}})(?!{SLOT})", slot)
        for start, end in units[:1] if char != "'" and _CONTRACTION.match(self._pattern, units[0][0]) else ():
            yield self._edit(
                "apostrophe", (start, end), self._pattern[start:end].replace("'", f"['{SLOT}]"), slot
            )
        for node, span in self._spans.items():
            if isinstance(node, Character) and not matches(node, char):
                yield self._edit("wider", span, f"(?:{{}}|{SLOT})", slot)
            elif isinstance(node, Character) and not node.literal:
                yield self._edit("narrower", span, f"(?:(?!{SLOT}){{}})", slot)
