"""The suspect that the candidate normalizes with Unicode tables of another age than the reference's.

Unicode never changes how a text of assigned characters is normalized. So the tables of an old version are
today's, except that a character added since has no decomposition, and nothing combines across it.
"""

from collections.abc import Iterator
from functools import cache, cached_property, partial
from itertools import groupby
from operator import eq

import unicodedata2

from tokequiv.compare.judges.table import Judges
from tokequiv.compare.outcome import Outcome
from tokequiv.compare.side import Side
from tokequiv.formats.description import Description, Step
from tokequiv.inputs import unicode
from tokequiv.ops.encode import Encode
from tokequiv.patches.dated_splits import OLDEST_TABLES, is_recent, recent_characters
from tokequiv.patches.members import CHARACTERS, OLDER, Members, codes_in
from tokequiv.patches.patch import Patch
from tokequiv.patches.pattern import Matcher, Pattern, Slot
from tokequiv.patches.suspects import FORMS, between_added, swapping

_HIGHEST_MARK, _LOWEST_MARK = "\u0345", "\u0334"
"""By combining class: any other mark that an engine knows changes places with one of them."""


DATED_MARKS = "normalizer:marks"


def normalize_as_of(version: unicode.Version, form: str, text: str) -> str:
    runs = groupby(text, lambda char: char.isascii() or (unicode.age(char) or version) <= version)
    return "".join(unicode.normalize(form, "".join(run)) if known else "".join(run) for known, run in runs)


@cache
def _telling_texts() -> tuple[str, ...]:
    """For each recent character that normalization touches, texts that show whether an engine knows it."""
    texts = []
    for categories in recent_characters().values():
        for char in (chr(code) for codes in categories.values() for code in codes):
            if unicodedata2.combining(char):
                texts += [f"x{_HIGHEST_MARK}{char}", f"x{char}{_LOWEST_MARK}"]
            if unicode.normalize("NFKD", char) != char:
                texts += [char, unicode.normalize("NFD", char)]
    return tuple(dict.fromkeys(texts))


@cache
def _versions(form: str) -> list[unicode.Version]:
    """Those in which the form changed. The versions between them cannot be told apart."""
    first_with: dict[tuple[str, ...], unicode.Version] = {}
    for version in (OLDEST_TABLES, *recent_characters()):
        first_with.setdefault(tuple(normalize_as_of(version, form, t) for t in _telling_texts()), version)
    return list(first_with.values())


class CandidateNfkc:
    """NFKC with the candidate's Unicode tables. Their age is read when a text first depends on it."""

    def __init__(self, judges: Judges) -> None:
        self._judges = judges

    def __call__(self, text: str) -> str:
        if text.isascii() or not any(map(is_recent, set(text))):
            return unicode.normalize("NFKC", text)
        return normalize_as_of(self._version, "NFKC", text)

    @cached_property
    def _version(self) -> unicode.Version:
        """The newest of those that predict most of its answers to the recent characters that NFKC changes."""
        chars = [text for text in _telling_texts() if len(text) == 1]
        actual = self._judges.candidate.ask(Encode(), chars)

        def predicted(version: unicode.Version) -> int:
            normal = [normalize_as_of(version, "NFKC", char) for char in chars]
            return sum(map(eq, self._judges.reference.ask(Encode(), normal), actual))

        return max(reversed([OLDEST_TABLES, *recent_characters()]), key=predicted)


def dated_normalizer_suspects(reference: Side, description: Description, witness: Outcome) -> Iterator[Patch]:
    """Only for a normal form that is the first step, since the text is rewritten in its place."""
    if not description.normalizer or (form := description.normalizer[0]["type"]) not in FORMS:
        return
    versions = _versions(form)
    answers = reference.ask(witness.op, [normalize_as_of(v, form, witness.input) for v in versions])
    for version, answer in zip(versions, answers, strict=True):
        # Tables that are no newer than the reference's do nothing that it would not have done itself.
        yield _suspect(description, form, version, newer=answer != witness.expected)


def _suspect(description: Description, form: str, version: unicode.Version, *, newer: bool) -> Patch:
    step, name = description.normalizer[0], f"{version[0]}.{version[1]}"
    return Patch(
        f"normalizer:unicode:{name}",
        "normalizer",
        f"The candidate's {form} has {'newer' if newer else 'older'} Unicode tables than the reference's: "
        f"it normalizes as Unicode {name} does.",
        edit=lambda each: each.with_stage("normalizer", [s for s in each.normalizer if s is not step]),
        before=between_added(description, partial(normalize_as_of, version, form)),
        controls=_telling_texts(),
    )


def _strips_marks(step: Step) -> bool:
    stripping = step.get("lowercase") if step.get("strip_accents") is None else step["strip_accents"]
    return step["type"] == "BertNormalizer" and bool(stripping)


def dated_marks_suspects(description: Description) -> Iterator[Patch]:
    """The library's table of the marks that BERT strips is older than that of most ports."""
    marks = CHARACTERS.ranges(Members(("M",), minus=((0, 0x36F),)))
    controls = [f"a{chr(code)}" for code in codes_in(marks) if is_recent(chr(code))][::4]
    for step in filter(_strips_marks, description.normalizer):
        for major, minor in recent_characters():
            name = f"{major}.{minor}"
            stripped = Matcher(Pattern((Slot(Members((f"Mn&{OLDER}:{name}",))),)), None).source()
            steps: list[Step] = [
                {**step, "strip_accents": False, "lowercase": False},
                {"type": "NFD"},
                {"type": "Replace", "pattern": {"Regex": stripped}, "content": ""},
                *[{"type": "Lowercase"}] * bool(step.get("lowercase")),
            ]
            yield Patch(
                f"{DATED_MARKS}:{name}",
                "normalizer",
                f"In stripping accents, the candidate removes the nonspacing marks (Mn) of Unicode {name}, "
                "and the reference those of older tables.",
                edit=partial(swapping, "normalizer", step, steps),
                controls=controls,
            )
