"""Encodes as if the special tokens at some places of a text were ordinary text."""

from collections.abc import Sequence
from itertools import chain, pairwise
from typing import Any

from tokequiv.formats.affixes import edge_ids
from tokequiv.formats.description import Description
from tokequiv.ops.encode import Encode
from tokequiv.ops.operation import Op
from tokequiv.patches.patch import Finder, Run
from tokequiv.patches.pattern import Matcher, Pattern, Slot


def with_unmatched(
    finders: Sequence[Finder], description: Description | None, inner: Run, op: Op, texts: Sequence[Any]
) -> list[Any]:
    specials = Matcher(Pattern((Slot(strings="special"),)), description)
    tokens = {each.content: each.id for each in description.added} if description else {}
    before, after = edge_ids(description) if description and op.options["add_special"] else ([], [])
    answers, split = inner(op, texts), dict[int, list[str]]()
    for at, text in enumerate(texts if op.options["parse_special"] else ()):
        if hidden := {start for find in finders for start, _ in find(text)}:
            cuts = [
                0,
                *(end for span in specials.spans(text) if span[0] not in hidden for end in span),
                len(text),
            ]
            split[at] = [text[start:end] for start, end in pairwise(cuts)]
    between = iter(
        inner(Encode(parse_special=False), [part for parts in split.values() for part in parts[::2]])
    )
    for at, parts in split.items():
        ids = [[tokens[part]] if number % 2 else next(between) for number, part in enumerate(parts)]
        answers[at] = (
            list(chain(before, *ids, after)) if all(isinstance(each, list) for each in ids) else None
        )
    return answers
