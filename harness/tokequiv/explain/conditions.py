"""Conditions on an input, each with a way to make new inputs that meet it."""

import re
import string
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from random import Random
from typing import Any, NamedTuple, cast

from tokequiv.compare.outcome import Outcome
from tokequiv.explain.families import tokens_in
from tokequiv.explain.length_fits import NO_LIMIT
from tokequiv.explain.neighbours import Neighbours
from tokequiv.explain.phrases import Phrases, listed, quoted
from tokequiv.formats.surface import surfaces, unspell_bytes
from tokequiv.inputs import unicode
from tokequiv.inputs.utf8 import completions
from tokequiv.ops.units import UNITS, cycled
from tokequiv.patches import changes, lengths, splits
from tokequiv.patches.changes import AnyChange, Site, Unit
from tokequiv.patches.charsets import CODECS
from tokequiv.patches.fitted import OF_ANSWERS, OF_IDS
from tokequiv.patches.members import Members, ranges_in
from tokequiv.patches.pattern import WHOLE, Matcher, Pattern, Slot
from tokequiv.patches.rewrites import TRIM

Maker = Callable[[Random, int], list[Any]]
_SUBJECTS = {
    "text": ("the text", "has", "is"),
    "encoded": ("the reference's encoding", "has", "is"),
    "ids": ("the list of ids", "has", "is"),
    "decoded": ("the reference's decoded text", "has", "is"),
}
_THRICE = re.compile(r"(.)\1\1", re.DOTALL)
_EDGE = Slot(edge=True)
_OF_EACH_WIDTH = "aé中𐐨"
_MOST_DRAWN_IDS = 20_000
"""A longer list of ids repeats these, since the reference would encode megabytes for each."""
_BLANKS = " \t\n\r\x01\x0b\u200b\u3000\xa0"


class Condition(NamedTuple):
    phrase: str
    """It follows "when". That of every input is empty."""
    holds: Callable[[Outcome], bool]
    examples: Maker
    near_misses: Maker = lambda *_: []
    corners: Callable[[Random], list[Any]] = lambda _: []
    """Inputs at its edges, which a draw seldom has."""
    is_a_sample: bool = False
    """It lists what a glance at a ragged set found, and so may well leave some out."""


def _at(site: str, outcome: Outcome) -> Any:
    return outcome.expected if site in OF_ANSWERS else outcome.input


def _runs_around(size: int, unit: Unit) -> Callable[[Random], list[Any]]:
    """Characters of each width tell the units apart. Of two lengths, one has its middle in a character."""

    def made(_: Random) -> list[Any]:
        runs = (lengths.head(char * size, size, unit) for char in _OF_EACH_WIDTH)
        return [each for run in runs for each in (run[1:], run, run + run[:1])]

    return made


def any_of(conditions: Sequence[Condition]) -> Condition:
    conditions = list({each.phrase: each for each in conditions}.values())

    def made(field: str, rng: Random, count: int) -> list[Any]:
        return [
            item for each in conditions for item in getattr(each, field)(rng, -(-count // len(conditions)))
        ]

    first, *later = (each.phrase for each in conditions)
    subject = first[: first.find(" has ") + 5] if " has " in first else ""
    phrase = ", or ".join(
        [
            first,
            *(
                each.removeprefix(subject) if each.startswith(subject) and subject else f"when {each}"
                for each in later
            ),
        ]
    )
    return Condition(
        phrase,
        lambda o: any(c.holds(o) for c in conditions),
        partial(made, "examples"),
        partial(made, "near_misses"),
        lambda rng: [item for each in conditions for item in each.corners(rng)],
    )


class Conditions:
    def __init__(self, neighbours: Neighbours) -> None:
        self._neighbours, self._description = neighbours, neighbours.description

    def holding(self, site: Site, pattern: Pattern) -> Condition:
        subject, has, is_ = _SUBJECTS[site]
        phrases = Phrases(self._description, of_ids=site in OF_IDS)
        matcher = Matcher(pattern, self._description, of_ids=site in OF_IDS)
        if pattern.before == pattern.after == (_EDGE,):
            phrase = f"{subject} {is_} {'just ' + phrases.row(pattern.match) if pattern.match else 'empty'}"
        else:
            what = phrases.pattern(pattern) if pattern.match else f"a place {phrases.context(pattern)}"
            phrase = f"{subject} {has} {what}"
        longest = max((slot.run for slot in pattern.match), default=0)
        shorter = Pattern(tuple(Slot(s.members, s.strings, max(0, s.run - 4)) for s in pattern.match))
        miss = Matcher(shorter, self._description, of_ids=site in OF_IDS)
        return Condition(
            phrase,
            lambda outcome: (
                isinstance(_at(site, outcome), str | list | tuple) and matcher.holds(_at(site, outcome))
            ),
            partial(self._neighbours.matching, matcher, site),
            partial(self._neighbours.matching, miss, site) if longest > 4 else lambda *_: [],
            partial(self._neighbours.corners, matcher, site),
        )

    def having(self, site: Site, members: Members, run: int = 0) -> Condition:
        return self.holding(site, Pattern((Slot(members, run=run),)))

    def longer(self, site: str, size: int, unit: Unit) -> Condition:
        def made(over: bool, rng: Random, count: int) -> list[Any]:
            items = []
            for number in range(count):
                length = (
                    size + (rng.randint(1, 3), rng.randint(8, 8 + size // 2))[number % 2] if over else size
                )
                drawn = 8 * min(length, _MOST_DRAWN_IDS) if unit == "ids" else length
                text = self._neighbours.long_text(drawn, rng, plain=number % 3 == 0)
                item: Any = self._neighbours.ids_of([text])[0] if unit == "ids" else text
                if unit == "ids" and length > _MOST_DRAWN_IDS and item:
                    item = cycled(item, length)
                item = lengths.head(item, length if unit == "ids" or not over else length + 3, unit)
                items.append(self._neighbours.texts_of([item])[0] if site == "encoded" else item)
            return self._neighbours.ids_of(items) if site == "decoded" else items

        def holds(outcome: Outcome) -> bool:
            item = _at(site, outcome)
            return isinstance(item, str | list | tuple) and UNITS.get(unit, len)(item) > size  # type: ignore[arg-type]

        phrase = f"{_SUBJECTS[site][0]} is longer than {size:,} {unit}"
        runs = _runs_around(size, unit) if site == "text" else lambda _: []
        return Condition(phrase, holds, partial(made, True), partial(made, False), runs)

    def long_word(self, size: int, unit: Unit) -> Condition:
        def made(over: bool, rng: Random, count: int) -> list[Any]:
            letters = ("", "", "дом", "", "𐐨")
            words = (self._neighbours.long_word(size + 9, rng, letters[at % 5]) for at in range(count))
            return [
                lengths.head(word, size + rng.randint(4, 9) if over else size - 1, unit) for word in words
            ]

        def holds(outcome: Outcome) -> bool:
            return any(UNITS[unit](word) > size for word in self._neighbours.words_of(outcome.input))

        return Condition(
            f"the text has a word of more than {size:,} {unit}",
            holds,
            partial(made, True),
            partial(made, False),
            _runs_around(size, unit),
        )

    def always(self, witness: Any) -> Condition:
        return Condition("", lambda _: True, partial(self._neighbours.ordinary, witness))

    def of_whole_texts(self, text: str, *, normal_forms: bool) -> Iterator[Condition]:
        """Those that no pattern states, if the witness meets them."""
        if _THRICE.search(text):
            yield Condition(
                "the text has a character three times in a row",
                lambda o: bool(_THRICE.search(o.input)),
                self._repeated,
            )
        for form in ("NFC", "NFKC", "NFD", "NFKD") if normal_forms else ():
            if unicode.normalize(form, text) != text:
                yield Condition(
                    f"the text is not in {form}", partial(_is_not_in, form), partial(self._not_in, form)
                )

    def bytes_without_a_token(self) -> Iterator[Condition]:
        """For a byte-level vocabulary that lacks some."""
        if not (self._description and self._description.byte_level):
            return
        known = {data[0] for data in surfaces(self._description) if len(data) == 1}
        lacking = [bytes([byte]) for byte in range(256) if byte not in known]
        chars = [(head + each + tail).decode() for each in lacking for head, tail in completions(each, 4)]
        if chars:
            yield Condition(
                "the text has a byte that has no token",
                lambda o: not known.issuperset(o.input.encode()),
                lambda rng, count: [
                    self._neighbours.framed(each, rng) for each in rng.choices(chars, k=count)
                ],
            )

    def _repeated(self, rng: Random, count: int) -> list[str]:
        return [
            self._neighbours.framed(rng.choice(string.printable) * rng.randint(3, 9), rng)
            for _ in range(count)
        ]

    @staticmethod
    def padding(filler: str, length: int, unit: str) -> str:
        """Words of just this length, the last of which a space can follow."""
        start: str = lengths.head(filler * length, length, cast(Unit, unit))
        return start.rstrip() + "b" * (length - UNITS[unit](start.rstrip()))

    def at_seam(self, core: str, offset: int, size: int, unit: Unit) -> Condition:
        def made(shifts: Sequence[int], rng: Random, count: int) -> list[str]:
            places = (offset + size * rng.randrange(6) + rng.choice(shifts) for _ in range(count))
            fillers = (self._neighbours.long_text(40, rng) + " " for _ in range(count))
            return [
                self.padding(filler, max(0, at), unit) + core
                for filler, at in zip(fillers, places, strict=True)
            ]

        def holds(outcome: Outcome) -> bool:
            starts = (each.start() for each in re.finditer(re.escape(core), outcome.input))
            return any(UNITS[unit](outcome.input[:at]) % size == offset for at in starts)

        phrase = f"{quoted(core)} starts {size - offset} {unit} before a multiple of {size:,} {unit}"
        return Condition(phrase, holds, partial(made, (0,)), partial(made, (-5, 7)))

    def _not_in(self, form: str, rng: Random, count: int) -> list[str]:
        chars = rng.sample(unicode.decomposable(), 8 * count)
        texts = (rng.choice([char, unicode.normalize("NFD", char)]) for char in chars)
        return [
            self._neighbours.framed(each, rng) for each in texts if unicode.normalize(form, each) != each
        ][:count]

    def _blank(self) -> Condition:
        pattern = Pattern((Slot(strings="added"),))
        cut = partial(
            splits.cut_apart, changes.Cut(pattern, "around", "afresh"), Matcher(pattern, self._description)
        )
        tokens = [
            "",
            "",
            *(each.content for each in (self._description.added[:3] if self._description else ())),
        ]

        def made(rng: Random, count: int) -> list[str]:
            blanks = ("".join(rng.choices(_BLANKS, k=rng.randint(1, 3))) for _ in range(count))
            return [rng.choice(tokens) + each + rng.choice(tokens) for each in blanks]

        return Condition(
            "the text, or a stretch of it beside added tokens, normalizes and splits to nothing",
            lambda outcome: any(not self._neighbours.words_of(part) for part in cut(outcome.input)),
            made,
        )

    def of_change(self, change: AnyChange, witness: Any) -> Condition | None:
        """What an input must have for the change to act on it, as far as the change says."""
        match change:
            case changes.Rewrite(site="pieces"):
                bytes_ = unspell_bytes(chr(change.pattern.match[0].members.plus[0][0]))
                return self.having("ids", Members((f"holds:{bytes_[0]}",)))
            case changes.Rewrite() if change.pattern == WHOLE:
                return None
            case changes.Rewrite() if change.action == TRIM:
                ends = (
                    Pattern(change.pattern.match, before=(_EDGE,)),
                    Pattern(change.pattern.match, after=(_EDGE,)),
                )
                return any_of([self.holding(change.site, each) for each in ends])
            case changes.Rewrite():
                return self.holding(change.site, change.pattern)
            case changes.Cut():
                return self.holding("text", change.pattern)
            case changes.Reclass():
                return self.having("text", change.members)
            case changes.RegexEdit(slot=Slot() as slot):
                return self.having("text", slot.members)
            case changes.Limit(site="piece"):
                kind = "bytes" if change.unit == "bytes" else "characters"
                return self.having("ids", Members((f"{kind}:{change.size + 1}",)))
            case changes.Limit(site="word") | changes.Chunks(site="word"):
                ours = (
                    self._description.model_options.get("max_input_chars_per_word")
                    if self._description
                    else None
                )
                if ours and ours < change.size:
                    word = self.long_word(ours, "characters")
                    upto = f", and of at most {change.size:,}" * (change.size != NO_LIMIT)
                    return word._replace(phrase=word.phrase + upto)
                return self.long_word(change.size, change.unit)
            case changes.Limit() | changes.Chunks():
                return self.longer(change.site, change.size, change.unit)
            case changes.Flag() if isinstance(witness, tuple):
                return self.having("ids", change.members)
            case changes.Charset(site="pieces"):
                return self.having(
                    "ids",
                    Members(
                        ("non-ascii" if self._description and self._description.byte_level else "broken",)
                    ),
                )
            case changes.Invalid():
                return self.having("ids", Members(("broken",)))
            case changes.Charset():
                nul = ((0, 0),) * change.name.startswith("Java")
                return self.having(
                    "text", Members(("non-ascii" if change.name in CODECS else "astral",), nul)
                )
            case changes.Blank(empty=True):
                return self.holding("text", Pattern(before=(_EDGE,), after=(_EDGE,)))
            case changes.Blank():
                return self._blank()
            case changes.Lacking():
                return self.having("encoded", change.members)
            case changes.Merges(how="cut"):
                return None
            case changes.Merges() | changes.Score():
                return self._spelling(change)
        return None

    def _spelling(self, change: AnyChange) -> Condition:
        ids = [first for first, _ in ranges_in(tokens_in(change, self._description))]
        pieces = [self._neighbours.surface(index) for index in ids]

        def made(rng: Random, count: int) -> list[str]:
            texts = [text for data in pieces for text in self._neighbours.tokens_holding(data, rng, count)]
            return [self._neighbours.framed(rng.choice(texts), rng) for _ in range(count)]

        names = listed(Phrases(self._description, of_ids=True).members(Members.of([index])) for index in ids)
        return Condition(
            f"the text spells {names}, be it inside a word",
            lambda outcome: any(
                data in b"".join(map(self._neighbours.surface, outcome.expected)) for data in pieces
            ),
            made,
        )


def _is_not_in(form: str, outcome: Outcome) -> bool:
    return bool(unicode.normalize(form, outcome.input) != outcome.input)
