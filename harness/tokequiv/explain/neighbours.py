"""Inputs near a witness. A change is fitted on one draw of them, and confirmed on another."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import chain, islice, product
from random import Random
from typing import Any

from tokequiv.compare.pair import Pair
from tokequiv.formats.surface import surfaces, unspell_bytes
from tokequiv.inputs import unicode
from tokequiv.inputs.corpora import shipped
from tokequiv.inputs.pipeline import pipeline_of
from tokequiv.inputs.utf8 import completions
from tokequiv.ops.decode import Decode
from tokequiv.ops.encode import Encode
from tokequiv.patches.changes import Site
from tokequiv.patches.fitted import OF_IDS
from tokequiv.patches.members import Range, codes_in
from tokequiv.patches.patched_reference import PatchedReference
from tokequiv.patches.pattern import Matcher, Slot, strings_of

_BEFORE, _AFTER = ("", "b", "b ", " ", "\n", "1", ".", "B"), ("", "b", " b", " ", "\n", "1", ".", "B")
_STAND_INS = "beQ7 \n\t.'-é中€\u0301😀"
_OTHER_STAND_INS = 'cuW3 \r,"(ü日£\u0308🙂'
_REPEATS = (2, 3, 4, 5, 9, 17)
_EVERY_PLACE = 12
"""In a longer witness, only this many places are varied."""
_SAMPLED_IDS = _RUN_INTO = 40
_CORNERS, _IN_TOKENS = 120, 10
DEAR = 1 << 18
"""An input that is longer takes seconds, so none is made to refute a condition."""
_OF_A_SHAPE, _SHAPES = 2, 500
_MIXED = ("the naïve café owner", "地図と言葉", "😀 and 𝒳", "line\n", "12345 things,", "internationalization")
_FAR_OFF = ("é and ", " and é")
_OFTEN_NORMALIZED = "\x01\u200c\ufffd▁"
_RARE = ("𝒳", "绰 鬱", "ᚠ")


class Neighbours:
    def __init__(self, pair: Pair, patched: PatchedReference) -> None:
        self._pair, self._patched = pair, patched
        self.description = pair.description
        self.fitted_on: set[int] = set()
        """Hashes of the inputs that have had a part in a fit."""
        self._ids: dict[str, tuple[int, ...]] = {}

    def ids_of(self, texts: Sequence[str]) -> list[tuple[int, ...]]:
        op = Encode() if not self._pair.reference.cannot(Encode()) else Encode(add_special=True)
        return [tuple(ids) if isinstance(ids, list) else () for ids in self._pair.reference.ask(op, texts)]

    def texts_of(self, id_lists: Sequence[Any]) -> list[str]:
        return [
            text if isinstance(text, str) else "" for text in self._pair.reference.ask(Decode(), id_lists)
        ]

    def words_of(self, text: str) -> list[str]:
        """What the reference's model is given, with a byte-level word as its text."""
        if not (description := self._patched.description):
            return text.split()
        words = self._patched.stepwise.stages(description).words([text])[0]
        spelled = (each if isinstance(each, str) else "-" for each in words)
        return [
            unspell_bytes(each).decode(errors="replace") if description.byte_level else each
            for each in spelled
        ]

    def surface(self, index: int) -> bytes:
        table = surfaces(self.description) if self.description else []
        return table[index] if 0 <= index < len(table) else b""

    def _like(self, item: Any, texts: Sequence[str]) -> list[Any]:
        """The texts, or their ids where the item is ids."""
        if isinstance(item, str):
            return list(texts)
        new = [text for text in texts if text not in self._ids]
        self._ids |= zip(new, self.ids_of(new), strict=True)
        return [self._ids[text] for text in texts]

    def _some_ids(self, rng: Random) -> list[Any]:
        if not self.description:
            return []
        known = [index for index, piece in enumerate(self.description.pieces) if piece is not None]
        added = [each.id for each in self.description.added]
        return [(index,) for index in (*rng.choices(known, k=_SAMPLED_IDS), *added[:2], *added[-2:])]

    def to_fit(self, item: Any) -> list[Any]:
        token = [each.content for each in self.description.added[:1]] if self.description else []
        before, after, others = (self._like(item, [*each, *token]) for each in (_BEFORE, _AFTER, _STAND_INS))
        others += [] if isinstance(item, str) else self._some_ids(Random(0))
        framed = [first + item + last for first, last in product(before, after)]
        varied = list(_varied(item, others, _REPEATS))
        twice = [item + between + item for between in after[:4]]
        return [item, *framed, *varied, *(before[2] + each + after[2] for each in varied), *twice]

    def words_beside(self, item: Any) -> list[tuple[Any, Any]]:
        before, after = (
            self._like(item, each) for each in (["b", "b ", "7", ".", "b\n"], ["b", " b", "7", ".", "\nb"])
        )
        return list(product(before, after))

    def near_misses(self, item: Any, rng: Random, count: int) -> list[Any]:
        others = self._like(item, _OTHER_STAND_INS) + ([] if isinstance(item, str) else self._some_ids(rng))
        varied = list(_varied(item, others, (2, 6)))
        return [self.framed(each, rng) for each in rng.sample(varied, min(count, len(varied)))]

    def awkward(self, item: Any) -> list[Any]:
        """The item with each kind of character at each place, and inside the tokens that spell it."""
        others = self._like(item, [*_STAND_INS, *_OTHER_STAND_INS, *_FAR_OFF, *_OFTEN_NORMALIZED])
        places = dict.fromkeys((*range(0, len(item), 1 + len(item) // _EVERY_PLACE), len(item)))
        inputs = [item[:at] + other + item[at:] for at in places for other in others]
        inputs += [item[:at] + other + item[at + 1 :] for at in places for other in others]
        (letter,) = self._like(item, "b")
        inputs += [each for other in others for each in (item + other + letter, letter + other + item)]
        data = item.encode() if isinstance(item, str) else b"".join(map(self.surface, item))
        texts = self.tokens_holding(data.strip(), Random(0), _SAMPLED_IDS) if data.strip() else []
        return [*inputs, *self._like(item, [*texts, *_MIXED, *_RARE])]

    def framed(self, item: Any, rng: Random, *, left: bool = True, right: bool = True) -> Any:
        """The item among fresh words, which may touch it."""
        words = [" ".join(rng.choices(self._words, k=rng.randint(1, 2))) for _ in range(2)]
        texts = (
            rng.choice(["", "", " ", *[words[0], words[0] + " "] * 2]),
            rng.choice(["", words[1], " " + words[1]]),
        )
        first, last = self._like(item, texts)
        return first * left + item + last * right

    @cached_property
    def _words(self) -> list[str]:
        english = " ".join(entry.text for entry in shipped("prose") if entry.language == "English")
        return sorted(
            {word for word in english.split() if word.isascii() and word.isalpha() and word.islower()}
        )

    def ordinary(self, item: Any, rng: Random, count: int) -> list[Any]:
        texts = (rng.choice(shipped("prose")).text for _ in range(count))
        starts = (text[rng.randrange(len(text) // 2) :][: rng.randint(20, 80)] for text in texts)
        return self._like(item, [text.strip() for text in starts])

    def long_text(self, length: int, rng: Random, *, plain: bool = False) -> str:
        words = self._words if plain else [*rng.sample(self._words, 8), *_MIXED]
        return " ".join(rng.choices(words, k=length // 2 + 1))[:length]

    def long_word(self, length: int, rng: Random, letters: str = "") -> str:
        return "".join(rng.choices(letters or self._words, k=length))[:length]

    def token_text(self, index: int) -> str:
        """A text that is likely to give this id."""
        if not self.description or not 0 <= index < len(table := surfaces(self.description)):
            return ""
        data, is_added = table[index], index in self._added
        head, tail = next(completions(data, 24), (b"", b""))
        text = (head + data + tail).decode(errors="ignore")
        if index == self.description.unk_id:
            return " \U00013000"
        return text if is_added or text.startswith(" ") or self.description.byte_level else self.joint + text

    @cached_property
    def _added(self) -> set[int]:
        return {each.id for each in self.description.added} if self.description else set()

    @cached_property
    def joint(self) -> str:
        return (
            pipeline_of(self.description).joint
            if self.description and not self.description.byte_level
            else ""
        )

    def reaching(self, site: Site, sequences: Sequence[Any]) -> list[Any]:
        """For each text or list of ids, an input that is likely to put it at the site."""
        if site == "decoded":
            return self.ids_of(sequences)
        return (
            ["".join(map(self.token_text, each)) for each in sequences] if site == "encoded" else [*sequences]
        )

    def matching(self, matcher: Matcher, site: Site, rng: Random, count: int) -> list[Any]:
        """Inputs that are likely to hold the pattern at the site."""
        rows = (
            [code for slot in matcher.pattern.slots for code in self._draw(matcher, site, slot, rng)]
            for _ in range(count)
        )
        return self._placed(matcher, site, list(rows), rng)

    def corners(self, matcher: Matcher, site: Site, rng: Random) -> list[Any]:
        """The same with the ends of each range of a slot in turn, also inside the tokens that hold them."""
        slots, rows = matcher.pattern.slots, []
        most = min(_CORNERS, DEAR // (1 + sum(slot.run for slot in slots)))
        for at, slot in enumerate(slots):
            ends = sorted({code for each in self._ranges(matcher, site, slot) for code in each})
            for code in rng.sample(ends, min(len(ends), most)) if not slot.strings else ():
                drawn = [self._draw(matcher, site, each, rng) for each in slots]
                rows.append([*chain(*drawn[:at], [code] * max(1, slot.run), *drawn[at + 1 :])])
        cores = sorted({"".join(map(chr, row)) for row in rows if site not in OF_IDS})[:_IN_TOKENS]
        texts = [text for core in cores for text in self.tokens_holding(core.encode(), rng, _IN_TOKENS)]
        return [*self._placed(matcher, site, rows, rng), *self.reaching(site, texts)]

    def _ranges(self, matcher: Matcher, site: Site, slot: Slot) -> tuple[Range, ...]:
        ranges = matcher.alphabet.ranges(slot.members)
        size = len(self.description.pieces) if site in OF_IDS and self.description else None
        return tuple((a, min(b, max(a, size - 1))) for a, b in ranges) if size else ranges

    def _draw(self, matcher: Matcher, site: Site, slot: Slot, rng: Random) -> list[int]:
        if slot.strings:
            return list(map(ord, rng.choice(strings_of(slot.strings, self.description) or [""])))
        if not (ranges := self._ranges(matcher, site, slot)) or (slot.edge and rng.random() < 1 / 2):
            return []
        # Most of a wide set is rare characters, and most of any text is ASCII.
        plain = [
            code for code in islice(codes_in(ranges), 0x80) if 0x20 <= code < 0x7F and site not in OF_IDS
        ]
        length = slot.run + rng.choice((0, 1, 3)) if slot.run else 1
        if plain and rng.random() < 2 / 3:
            return rng.choices(plain, k=length)
        return [rng.randint(*rng.choice(ranges)) for _ in range(length)]

    def _placed(self, matcher: Matcher, site: Site, rows: Sequence[list[int]], rng: Random) -> list[Any]:
        pattern = matcher.pattern
        cores = self.reaching(
            site, [tuple(row) if site in OF_IDS else "".join(map(chr, row)) for row in rows]
        )
        left, right = (
            not (slots and slots[at].edge) for slots, at in ((pattern.before, 0), (pattern.after, -1))
        )
        return [self.framed(each, rng, left=left, right=right) for each in cores]

    @cached_property
    def _shapes(self) -> list[list[str]]:
        shapes: dict[str, list[str]] = {}
        for data in surfaces(self.description) if self.description else ():
            text = data.decode(errors="replace")
            if len(text) > 1 and "\ufffd" not in text:
                shape = (char if char in " '\n\r\t" else unicode.category(char) for char in text[:5])
                shapes.setdefault("".join(shape) + "é" * (not text.isascii()), []).append(text)
        return sorted(shapes.values(), key=len, reverse=True)[:_SHAPES]

    def tokens_of_each_shape(self, rng: Random) -> list[str]:
        """A moved cut changes ids only where it falls inside a token, so these are what shows one."""
        texts = [text for alike in self._shapes for text in rng.sample(alike, min(_OF_A_SHAPE, len(alike)))]
        return [*texts, *(rng.choice(_BEFORE) + text + rng.choice(_AFTER) for text in texts[::2])]

    def run_into_words(self, text: str, rng: Random) -> list[str]:
        """Each end of the text with a word in the place of the rest, which gives tokens a cut to span."""
        places = range(1, min(len(text), _EVERY_PLACE // 2) + 1)
        words = [each for word in rng.sample(self._words, _RUN_INTO) for each in (word, word.capitalize())]
        return [each for at in places for word in words for each in (text[:at] + word, word + text[-at:])]

    def words_around(self, index: int, rng: Random, count: int) -> list[str]:
        """Words that hold the token's text, run into those of other tokens."""
        assert self.description
        own, plain = self.surface(index).decode(errors="ignore"), pipeline_of(self.description).plain
        others = [each.strip() for each in plain.values()] or [""]
        words = []
        for at in range(count):
            before, after = rng.choices(others, k=2)
            first = own.lstrip() if own.startswith(" ") else before * (at % 3 != 0) + own
            words.append(first + after * (at % 3 != 1 or own.startswith(" ")))
        return words

    def tokens_holding(self, data: bytes, rng: Random, count: int) -> list[str]:
        table = surfaces(self.description) if self.description else []
        ids = [index for index, each in enumerate(table) if data in each]
        return list(map(self.token_text, rng.sample(ids, min(count, len(ids)))))


def _varied(item: Any, others: Sequence[Any], repeats: Sequence[int]) -> Iterator[Any]:
    places = range(0, len(item), 1 + len(item) // _EVERY_PLACE)
    for at in dict.fromkeys((*places, *range(len(item))[-2:])):
        head, own, tail = item[:at], item[at : at + 1], item[at + 1 :]
        yield from (head + new + tail for new in (own[:0], *others, *(own * count for count in repeats)))
        yield from (head + own + new + tail for new in others[:6])
