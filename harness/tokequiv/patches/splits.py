"""Changes to the pre-tokenizer. Each works on its steps with their built-in classes spelled out."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import pairwise

import regex

from tokequiv.formats.description import Description, Step
from tokequiv.formats.steps import BYTE_LEVEL_REGEX, split_step
from tokequiv.inputs.regex_tree import Character, parse_with_spans
from tokequiv.patches.changes import Cut, Reclass, RegexEdit
from tokequiv.patches.members import Members
from tokequiv.patches.pattern import Matcher, Pattern, Slot

SLOT = "\0"
EVERYWHERE = -1
"""The place of an edit to an escape such as `\\s`, wherever it stands."""
ESCAPE = re.compile(r"\\[pP]\{\w+\}|\\.")
PUNCTUATION = r"[\p{P}!-/:-@\[-`{-~]"
_BEHAVIOURS = {
    "before": "MergedWithNext",
    "after": "MergedWithPrevious",
    "around": "Isolated",
    "instead": "Removed",
}


def split(pattern: str, behavior: str = "Isolated") -> Step:
    return {**split_step(pattern), "behavior": behavior}


def _as_regexes(step: Step) -> list[Step]:
    kind = step["type"]
    if kind == "ByteLevel" and step["use_regex"] and not step["add_prefix_space"]:
        return [split(BYTE_LEVEL_REGEX), {**step, "use_regex": False}]
    if kind == "BertPreTokenizer":
        return [split(r"\s+", "Removed"), split(PUNCTUATION)]
    if kind in ("WhitespaceSplit", "Whitespace"):
        return [split(r"\s+", "Removed"), *([split(r"\w+")] if kind == "Whitespace" else [])]
    if kind == "Digits":
        return [split(r"\p{N}" if step.get("individual_digits") else r"\p{N}+")]
    if kind == "Punctuation":
        return [split(PUNCTUATION, step.get("behavior", "Isolated"))]
    return [step]


def as_measured(description: Description, is_punctuation: Callable[[], Members]) -> Description:
    """The library's built-in punctuation has older Unicode tables than its regexes, so it is listed."""
    steps: list[Step] = []
    for step in description.pre_tokenizer:
        spelled = _as_regexes(step) if step["type"] in ("BertPreTokenizer", "Punctuation") else []
        listed = [{**spelled[-1], "pattern": {"Regex": _class(is_punctuation())}}] if spelled else [step]
        steps += [*spelled[:-1], *listed]
    return replace(description, pre_tokenizer=tuple(steps))


def patterns_of(description: Description) -> list[str]:
    steps = (each for step in description.pre_tokenizer for each in _as_regexes(step))
    return [step["pattern"]["Regex"] for step in steps if "Regex" in step.get("pattern", ())]


def with_patterns(rewrite: Callable[[str], str], description: Description) -> Description:
    steps: list[Step] = []
    for original in description.pre_tokenizer:
        spelled = _as_regexes(original)
        changed = [
            {**step, "pattern": {"Regex": rewrite(step["pattern"]["Regex"])}}
            if "Regex" in step.get("pattern", ())
            else step
            for step in spelled
        ]
        steps += [original] if changed == spelled else changed
    return replace(description, pre_tokenizer=tuple(steps))


def with_steps(steps: Sequence[Step], keep: bool, description: Description) -> Description:
    return replace(description, pre_tokenizer=(*steps, *(description.pre_tokenizer if keep else ())))


def classes_in(pattern: str) -> Iterator[tuple[Character, tuple[int, int]]]:
    return (
        (node, span) for node, span in parse_with_spans(pattern)[1].items() if isinstance(node, Character)
    )


def matches(node: Character, char: str) -> bool:
    try:
        return bool(regex.fullmatch(node.source, char, regex.VERSION1))
    except regex.error:  # a class that only Oniguruma has
        return False


def _class(members: Members) -> str:
    return Matcher(Pattern((Slot(members),)), None).source()


def reclassed(change: Reclass, description: Description) -> Description:
    members = _class(change.members)
    has = Matcher(Pattern((Slot(change.members),)), None).holds

    def rewrite(pattern: str) -> str:
        for node, (start, end) in sorted(classes_in(pattern), key=lambda row: row[1], reverse=True):
            old = pattern[start:end]
            if matches(node, change.like) and not node.literal:
                new = f"[{old}{members}]"
            elif matches(node, change.like):
                new = rf"[\x{{{ord(node.literal or old):x}}}{members}]"
            elif node.literal:
                new = r"[^\s\S]" if has(node.literal) else old
            else:
                new = old if old == "." else f"[{old}&&[^{members}]]"
            pattern = pattern[:start] + new + pattern[end:]
        return pattern

    return with_patterns(rewrite, description)


def edited_pattern(change: RegexEdit, pattern: str, at: int | None = None) -> str:
    """It is left as it is unless it has the old part at that place, which by default is the change's."""
    at = change.at if at is None else at
    new = change.new.replace(SLOT, _class(change.slot.members)) if change.slot else change.new
    if change.at == EVERYWHERE:
        return ESCAPE.sub(lambda found: new if found[0] == change.old else found[0], pattern)
    return (
        pattern[:at] + new + pattern[at + len(change.old) :]
        if pattern.startswith(change.old, at)
        else pattern
    )


def with_edit(change: RegexEdit, description: Description) -> Description:
    if any(each.startswith(change.old, change.at) for each in patterns_of(description)):
        return with_patterns(partial(edited_pattern, change), description)
    # It has moved, since an edit that was made before it is no longer accepted.
    return with_patterns(
        lambda each: edited_pattern(change, each, max(0, each.find(change.old))), description
    )


def with_cut(change: Cut, matcher: Matcher, description: Description) -> Description:
    step = split(matcher.source(marked_spaces=not description.byte_level), _BEHAVIOURS[change.side])
    if change.manner == "early":
        return with_steps([step], True, description)
    steps = [each for original in description.pre_tokenizer for each in _as_regexes(original)]
    at = next((at for at, each in enumerate(steps) if each["type"] == "ByteLevel"), len(steps))
    return replace(description, pre_tokenizer=(*steps[:at], step, *steps[at:]))


def cut_apart(change: Cut, matcher: Matcher, text: str) -> list[str]:
    ends, spans = (
        {"before": slice(0, 1), "after": slice(1, 2)}.get(change.side, slice(2)),
        matcher.spans(text),
    )
    cuts = sorted({0, len(text), *(at for span in spans for at in list(span)[ends])})
    lost = set(spans if change.side == "instead" else ())
    return [text[start:end] for start, end in pairwise(cuts) if (start, end) not in lost]
