"""Fits a change to where the text is cut: another class, an edit of the regex, a further cut."""

import string
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache, lru_cache, partial
from itertools import islice, product
from random import Random
from typing import get_args

import msgspec
import regex

from tokequiv.explain.pattern_fit import Cell, Draft, PatternFit
from tokequiv.explain.regex_edits import Edits
from tokequiv.explain.sweep import Effort, characters_like, of_one_kind
from tokequiv.explain.trials import Verdict
from tokequiv.formats.description import Description
from tokequiv.formats.surface import surfaces
from tokequiv.inputs import unicode
from tokequiv.inputs.pipeline import pipeline_of
from tokequiv.inputs.regex_tree import for_regex_module
from tokequiv.inputs.utf8 import CONTINUATIONS, completions
from tokequiv.patches import splits
from tokequiv.patches.changes import AnyChange, Cut, Reclass, RegexEdit
from tokequiv.patches.members import CHARACTERS, Members, bits_between, bits_of, ranges_in
from tokequiv.patches.patch import Order
from tokequiv.patches.pattern import Pattern, Slot, Strings, strings_of

LIKE = {
    "q": "a letter",
    "Q": "an upper-case letter",
    "中": "a caseless letter",
    "7": "a number",
    "!": "punctuation",
    "€": "a symbol",
    "\u0301": "a combining mark",
    "\x0c": "whitespace",
    "\n": "a line end",
    " ": "a space",
}
"""A character of each class that splits tell apart."""
_CONTEXTS = ((" ", "'s"), ("b", "b"), (" ", "b"), ("\n\n", ""))
"""Each has a token that one class of the character between allows, and another cuts."""
_TELLING = (
    "{}'s",
    " {}",
    " {}b",
    "b{}b",
    "{}{}b",
    "  {}",
    "\n\n{}",
    "\n\n{}b",
    "{}\n\n",
    ".{}",
    "{}.",
    "1{}1",
)
_CONTRACTIONS = [
    f"{start}'{each}"
    for word in (
        "s",
        "still",
        "t",
        "the",
        "re",
        "really",
        "ve",
        "very",
        "m",
        "more",
        "ll",
        "lly",
        "d",
        "data",
    )
    for each, start in product((word, word.upper(), word.capitalize()), ("", "I"))
]
_MOST_CHARACTERS = 8
_MOST_WIDENED = 3
_LONGEST_CUT = 5
"""A cut that needs more context is one token's, and so the model's."""


def _patterns(fit: PatternFit) -> list[str]:
    known = fit.trials.known
    earlier = [patch for patch in known.patches if patch.order <= Order.STEPS]
    return splits.patterns_of(known.patched.edited(earlier)) if fit.trials.description else []


def telling_texts(chars: Iterable[str], description: Description | None) -> list[str]:
    """Texts that show which class each character is in."""
    ends = _straddling(description) if description else {}
    chars = list(chars)
    return _CONTRACTIONS * ("'" in chars) + [
        text
        for char in chars
        for text in (
            *(each.replace("{}", char) for each in _TELLING),
            char + ends.get(char.encode()[-1], "7"),
        )
    ]


def classes(fit: PatternFit) -> list[AnyChange]:
    text, description = fit.trials.witness.input, fit.trials.description
    nodes = [node for pattern in _patterns(fit) for node, _ in splits.classes_in(pattern)]

    def signature(char: str) -> tuple[bool, ...]:
        return tuple(splits.matches(node, char) for node in nodes)

    likes = {signature(char): char for char in reversed(LIKE)}
    seeds = {}
    # Another class for one of these would only be another way to say that a contraction is lost.
    for char in [each for each in dict.fromkeys(text) if each not in string.ascii_letters + "'"][
        :_MOST_CHARACTERS
    ]:
        for like in (each for each in LIKE if each in likes.values() and signature(each) != signature(char)):
            if effect := fit.effect(Reclass(Members.of([ord(char)]), like), telling_texts(char, description)):
                seeds[like, char] = effect.spoiled, char.isascii(), -effect.fixed
    ranked = sorted(seeds, key=seeds.__getitem__)[:_MOST_WIDENED]
    return [
        _widened(fit, char, partial(Reclass, like=like)) for like, char in ranked if not seeds[like, char][0]
    ]


def isolations(fit: PatternFit) -> list[AnyChange]:
    """A further step that takes the runs of some script out of the text, before the others split it."""
    trials = fit.trials
    for char in [each for each in dict.fromkeys(trials.witness.input) if not each.isascii()][:_MOST_WIDENED]:
        alone, texts = _isolated(Members.of([ord(char)])), telling_texts(char, None)
        if not (trials.description and trials.explains(patch := trials.patch(alone))):
            continue
        wrong = sum(not right for _, right in trials.baseline(texts))
        # A cut around one character alone may as well be a merge that is missing.
        if (
            trials.effect(patch, texts) == (wrong, 0, 0)
            and (wider := _widened(fit, char, _isolated)) != alone
        ):
            return [fit.in_full(wider)]  # at a glance the set has gaps, and each would cut a run in two
    return []


def _isolated(members: Members) -> Cut:
    return Cut(Pattern((Slot(members, run=1),)), "around", "early")


def _widened(fit: PatternFit, char: str, make: Callable[[Members], AnyChange]) -> AnyChange:
    """Ports list their whitespace apart from their other classes, so one change never takes in both."""
    assert fit.trials.description
    test, further = _class_test(fit, char, make), _with_straddling_tokens(fit.trials.description)

    def widen(effort: Effort) -> AnyChange:
        members = characters_like(ord(char), test, effort=effort, further=further)
        return make(of_one_kind(members, ord(char), lambda one, other: (one == "Z") == (other == "Z")))

    return fit.at_a_glance(widen)


def texts_for(change: AnyChange | None, description: Description | None, rng: Random) -> list[str]:
    """For a change to a class, texts that show the class of some members of each part of its set."""
    slot = change.slot if isinstance(change, RegexEdit) else None
    members = change.members if isinstance(change, Reclass) else slot and slot.members
    if not (members and description):
        return []
    whole, showing = CHARACTERS.bits(members), bits_of(_with_straddling_tokens(description))
    parts = [CHARACTERS.term(term) & whole for term in members.terms] + [bits_between(members.plus)]
    runs = [each for part in parts for each in (ranges_in(part), ranges_in(part & showing)) if each]
    return telling_texts((chr(rng.randint(*rng.choice(each))) for each in runs * 3), description)


@lru_cache(1)
def _with_straddling_tokens(description: Description) -> list[int]:
    """Of each category, a few characters that show whether they are taken for letters or for numbers."""
    ends, categories = (
        _straddling(description),
        sorted({run[2] for run in unicode.category_ranges()} - {"Cn", "Co"}),
    )
    showing = ((c for c in unicode.in_categories(each) if c.encode()[-1] in ends) for each in categories)
    return [ord(char) for chars in showing for char in islice(chars, _MOST_CHARACTERS)]


@lru_cache(1)
def _straddling(description: Description) -> dict[int, str]:
    """For a character's last byte, a text that shares a token with it unless the two are cut apart."""
    found = {}
    for data in surfaces(description) if description.byte_level else ():
        if len(data) > 1 and data[0] in CONTINUATIONS and data[1] not in CONTINUATIONS:
            for _, tail in list(completions(data[1:], 8))[:1]:
                found[data[0]] = (data[1:] + tail).decode()
    return found


def _class_test(
    fit: PatternFit, char: str, make: Callable[[Members], AnyChange]
) -> Callable[[Sequence[int]], Mapping[int, bool]]:
    trials = fit.trials
    assert trials.description
    before, _, after = trials.witness.input.rpartition(char)
    normalize = cache(pipeline_of(trials.description).normalize)

    def test(ends: Mapping[int, str], codes: Sequence[int]) -> dict[int, bool]:
        rows = [
            {code: (*both, chr(code)) for code in codes}
            for both in dict.fromkeys([(before, after), *_CONTEXTS])
        ]
        rows.append({c: ("", ends[last], chr(c)) for c in codes if (last := chr(c).encode()[-1]) in ends})
        told: dict[int, bool] = {}
        for row in filter(None, rows):
            contexts = {first + last for first, last, _ in row.values()}
            rest = {ord(each) for text in contexts for each in text + normalize(text)}
            inputs = {
                code: first + own + last for code, (first, last, own) in row.items() if code not in rest
            }
            verdicts = trials.verdicts(trials.patch(make(Members.but(rest))), list(inputs.values()))
            wrong = {each.input for each, right in trials.baseline(inputs.values()) if not right}
            left = {text for text in wrong if verdicts.get(text) is not Verdict.FIXED}
            # What is still wrong has another class, unless another fault upsets this whole context.
            refuted = left if 2 * len(left) < len(inputs) else set()
            for code, text in inputs.items():
                if (verdict := verdicts.get(text)) in (Verdict.FIXED, Verdict.SPOILED) or text in refuted:
                    told[code] = told.get(code, True) and verdict is Verdict.FIXED
        return told

    # A context that holds a member is itself changed, and tells nothing of what stands beside it.
    straddling = _straddling(trials.description)
    own = test({}, sorted({ord(each) for text in straddling.values() for each in text if not each.isascii()}))
    return partial(
        test, {at: text for at, text in straddling.items() if not any(map(own.get, map(ord, text)))}
    )


def _cuts_of(pattern: str, text: str) -> object:
    """It only spares trials, so a pattern that `regex` cannot read is one of a kind."""
    try:
        return tuple(
            match.span() for match in regex.finditer(for_regex_module(pattern), text, regex.VERSION1)
        )
    except regex.error:
        return pattern


def _explaining_edits(fit: PatternFit) -> Iterator[RegexEdit]:
    text = fit.trials.witness.input
    for pattern in (each for each in _patterns(fit) if each != splits.PUNCTUATION):
        explains = {_cuts_of(pattern, text): False}
        for edit in dict.fromkeys(Edits(pattern, text)):
            cuts = _cuts_of(splits.edited_pattern(edit, pattern), text)
            if cuts not in explains:
                explains[cuts] = fit.trials.explains(fit.trials.patch(edit))
            if explains[cuts]:
                yield edit


def regex_edits(fit: PatternFit, further: Sequence[str]) -> list[AnyChange]:
    """`further` is texts that tell edits apart."""
    trials, edits = fit.trials, list(_explaining_edits(fit))
    effects = {
        edit: trials.effect(trials.patch(edit), [*fit.inputs, *further]) for edit in edits if edit.slot
    }
    ranked = sorted(effects, key=lambda each: (effects[each].spoiled, -effects[each].fixed))[:_MOST_WIDENED]
    return [
        *(edit for edit in edits if not edit.slot),
        *(
            _widened(fit, chr(edit.slot.members.plus[0][0]), partial(_with_slot, edit))
            for edit in ranked
            if edit.slot and not effects[edit].spoiled
        ),
    ]


def _with_slot(edit: RegexEdit, members: Members) -> RegexEdit:
    return msgspec.structs.replace(edit, slot=Slot(members))


def cuts(fit: PatternFit) -> list[AnyChange]:
    text, description = fit.trials.witness.input, fit.trials.description
    tokens = [(text.index(each), len(each)) for each in strings_of("added", description) if each in text][:1]
    seeds = [((at, at + size), side) for at, size in tokens for side in ("after", "before", "around")]
    places = range(len(text)) if len(text) <= 2 * _MOST_CHARACTERS and not tokens else ()
    seeds += [((at, at + 1), side) for side in ("after", "around") for at in places]
    manners = get_args(Cut.__annotations__["manner"]) if description else ("afresh",)
    trimmed = []
    for (span, side), manner in product(seeds, manners):
        make = partial(Cut, side=side, manner=manner)
        draft = Draft.literal(text, *span)
        if tokens:
            draft = Draft(
                text,
                draft.before,
                (Cell(Slot(strings=_kind_of(text[slice(*span)], description)), *span),),
                draft.after,
            )
        # The split sees the text with its prefix space, so the text's start may be no edge there.
        found = fit.trimmed(draft, make, "text") or fit.trimmed(
            replace(draft, before=draft.before[1:]), make, "text"
        )
        if found and len(found[0].cells) <= _LONGEST_CUT:
            trimmed.append((found[0], make, found[1]))
    trimmed.sort(key=lambda row: (row[2].spoiled, -row[2].fixed, len(row[0].cells)))
    best = trimmed[: 2 * _MOST_WIDENED]
    fitted = [
        *(fit.widened(draft, make, "text") for draft, make, _ in best),
        *(make(_by_category(draft)) for draft, make, _ in best),
    ]
    return [each for each in fitted if isinstance(each, Cut) and not _is_within_a_spelling(each.pattern)]


def losses(fit: PatternFit) -> Iterator[AnyChange]:
    """A character that is lost, and leaves a cut, as where no alternative of a pattern matches it."""
    text, make = fit.trials.witness.input, partial(Cut, side="instead", manner="early")
    for at in range(len(text))[:_MOST_WIDENED] if fit.trials.description else ():
        if found := fit.trimmed(Draft.literal(text, at, at + 1), make, "text"):
            yield fit.widened(found[0], make, "text")


def _by_category(draft: Draft) -> Pattern:
    """Few tokens span any one pair of characters, so two classes show only if both are widened."""
    for cell in (each for each in draft.cells if each.end == each.start + 1 and not each.slot.strings):
        draft = draft.with_members(cell, Members((unicode.category(draft.sequence[cell.start]),)))
    return draft.pattern


def _is_within_a_spelling(pattern: Pattern) -> bool:
    """A cut after a few letters in some context, or inside one longer text, is a merge that is missing."""
    members = pattern.match[0].members
    if len(pattern.slots) > 2 and not any(slot.members.terms or slot.strings for slot in pattern.slots):
        return True
    return len(pattern.slots) > 1 and not members.terms and any(chr(at).isalpha() for at, _ in members.plus)


def _kind_of(token: str, description: Description | None) -> Strings:
    return "special" if token in strings_of("special", description) else "added"
