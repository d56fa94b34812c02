"""Finds the set of characters or tokens that behave as one of them does, and the properties that name it.

A test says of each code point or id that it belongs, that it does not, or that there is no telling: a
character that the reference drops anyway cannot show that the candidate does. The set is probed coarsely,
then at its edges, and is covered by the fewest properties that take in next to nothing that does not belong.
"""

from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from enum import Enum
from functools import cache, partial, reduce
from itertools import groupby, pairwise
from operator import and_, eq

from msgspec.structs import replace

from tokequiv.formats.description import Description
from tokequiv.formats.surface import surfaces
from tokequiv.inputs import unicode
from tokequiv.patches.members import (
    ALL,
    CHARACTERS,
    LAST_CODE,
    NEWER,
    OLDER,
    PROPERTIES,
    SPANS,
    UNIONS,
    Alphabet,
    Members,
    Range,
    bits_between,
    bits_of,
    codes_in,
    ranges_in,
    tokens_of,
)

Test = Callable[[Sequence[int]], Mapping[int, bool]]

_GROUPS = {"S": "P", "C": "Z"}
_EXCEPTIONS = 3
"""A property still names a set with this many exceptions, as in "whitespace other than a space"."""
_MOST_TERMS = 6
_SMALL = 600
"""A category or a run of up to this many members is cheap enough to probe whole."""
_IRREGULAR = 8
"""A set that leaves more ranges than this unnamed comes from a table, and is probed whole."""
_SAMPLED_IDS = 400
_BETWEEN, _REFINEMENTS = 24, 4
"""Four rounds of this many probes find an edge in 300,000 ids."""
_OLDEST, _RECENT = (5, 0), 5
"""The Unicode versions that name a set: any since this for what is new, the last few for the rest."""
_RARE = 25
"""A large set may have one exception in this many."""
_ONE_OF_EACH_SCRIPT = "ΣσςЖжاאकกあア中가😀\ufe0f\u200b\u200d\u202e\ufeff\ufffd\uffff’“—…▁"


class Effort(Enum):
    GLANCE = "to tell rivals apart"
    ROUGH = "for a sentence, which says how often it held"
    USUAL = "for a patch, to which further witnesses can add"
    THOROUGH = "for an accepted entry, which must hold on any seed"


_MOST_HITS = {Effort.GLANCE: 0, Effort.ROUGH: 150}
"""With so little effort, the edges of a set are looked for only if it has shown fewer members than this."""


def group_of(code: int) -> str:
    """Letters, marks, numbers, signs (P) or the invisible (Z). One cause seldom spans two without a name."""
    major = unicode.category(chr(code))[0]
    return _GROUPS.get(major, major)


def main_group(bits: int) -> str:
    groups = Counter(group_of(code) for code in codes_in(ranges_in(bits & bits_of(_landmarks()))))
    return groups.most_common(1)[0][0] if groups else group_of(max(bits.bit_length() - 1, 0))


@cache
def _runs() -> list[Range]:
    """The runs of code points that have one category and one age."""
    ends = {end for run in (*unicode.category_ranges(), *unicode.ages()) for end in (run[0], run[1] + 1)}
    return [(a, b - 1) for a, b in pairwise(sorted(ends)) if unicode.category(chr(a)) != "Cs"]


def _ends_of(kind: Callable[[int], object]) -> set[int]:
    alike: dict[object, list[Range]] = {}
    for run in _runs():
        alike.setdefault(kind(run[0]), []).append(run)
    return {code for runs in alike.values() for code in (runs[0][0], runs[-1][1])}


@cache
def _first_probes() -> list[int]:
    kinds = _ends_of(lambda code: (unicode.category(chr(code)), code > 0xFFFF))
    return sorted({*range(0x100), *kinds, *map(ord, unicode.in_categories("Z") + _ONE_OF_EACH_SCRIPT)})


@cache
def _landmarks() -> list[int]:
    kinds = _ends_of(lambda code: (unicode.category(chr(code)), unicode.age(chr(code)), code > 0xFFFF))
    return sorted({*_first_probes(), *kinds})


def _character_terms(code: int, _: int) -> list[str]:
    category, versions = unicode.category(chr(code)), sorted({run[2] for run in unicode.ages()})
    named = [f"{major}.{minor}" for major, minor in versions[:-1] if (major, minor) >= _OLDEST]
    categories, properties, spans, newer, older, others = (
        [name for name in names if CHARACTERS.term(name) >> code & 1]
        for names in (
            (category, category[0], *UNIONS),
            PROPERTIES,
            SPANS,
            [f"{NEWER}:{each}" for each in named],
            [f"{OLDER}:{each}" for each in named[-_RECENT:]],
            [f"!{each}" for each in ("White_Space", "L", "N", *UNIONS)],
        )
    )
    bases = [*categories, *properties, *others]
    terms = [*bases, *spans, *(f"{base}&{span}" for base in bases for span in spans if span != ALL)]
    terms += [f"{base}&Alphabetic" for base in categories[:2] if "Alphabetic" in properties]
    assigned = [term for term in terms[:2] + terms[-2:] if term.partition("&")[0] not in ("C", "Cn")]
    # A side's own tables may be older than ours, and it then puts what is newer in another class.
    return [*terms, *newer, *(f"{term}&{age}" for term in terms for age in older if term != ALL)] + [
        f"{term}&{age}" for term in assigned for age in newer
    ]


class _Probed:
    """Sets with a bit for each probed member alone, which are far quicker to count than whole ones."""

    def __init__(self, alphabet: Alphabet, seen: Mapping[int, bool | None]) -> None:
        self._alphabet, self.codes = alphabet, sorted(seen)
        self.hits, self.misses = (
            bits_of(at for at, code in enumerate(self.codes) if seen[code] is told) for told in (True, False)
        )
        self._having = cache(self._read)

    def _read(self, name: str) -> int:
        flags = self._alphabet.term(name).to_bytes(max(LAST_CODE, self.codes[-1]) // 8 + 1, "little")
        return bits_of([at for at, code in enumerate(self.codes) if flags[code >> 3] >> (code & 7) & 1])

    def term(self, term: str) -> int:
        return reduce(and_, map(self._having, term.split("&")))


class _Sweep:
    def __init__(
        self,
        test: Test,
        first: int,
        alphabet: Alphabet,
        terms: Callable[[int, int], Iterable[str]],
        *,
        exact: bool = False,
    ) -> None:
        """`terms` gives those that hold a member; it is also given the set.

        With `exact`, of two terms that fit the narrower is taken, even if it is the harder to read.
        """
        self._test, self._first, self._alphabet, self._terms = test, first, alphabet, terms
        self._exact = exact
        self.seen: dict[int, bool | None] = {first: True}

    @property
    def hits(self) -> list[int]:
        return [code for code, hit in self.seen.items() if hit]

    def probe(self, codes: Iterable[int]) -> None:
        if new := sorted(set(codes).difference(self.seen)):
            self.seen |= {**dict.fromkeys(new), **self._test(new)}

    def refine(self, together: Callable[[int, int], bool]) -> None:
        """Looks for the edge between each member and the next probe that is none."""
        for _ in range(_REFINEMENTS):
            neighbours = pairwise(sorted(self.seen))
            gaps = [
                (a, b) for a, b in neighbours if bool(self.seen[a]) != bool(self.seen[b]) and together(a, b)
            ]
            self.probe(code for a, b in gaps for code in range(a, b, 1 + (b - a) // _BETWEEN))

    def cover(self, together: Callable[[int, int], bool]) -> Members:
        """Members that were not probed are taken from the terms, and from between two that lie together."""
        probed = _Probed(self._alphabet, self.seen)
        hits, misses = bits_of(self.hits), bits_of(code for code, hit in self.seen.items() if hit is False)
        terms, covered, waiting = list[str](), 0, probed.hits
        for _ in range(2 * _MOST_TERMS):
            if not waiting or len(terms) == _MOST_TERMS:
                break
            first = probed.codes.index(self._first)
            at = first if waiting >> first & 1 else (waiting & -waiting).bit_length() - 1
            offered = list(self._terms(probed.codes[at], hits))
            if term := self._best(self._borne_out(offered, probed), probed, covered):
                terms.append(term)
                covered |= probed.term(term)
            waiting &= ~covered & ~(1 << at) & ~(0 if term else probed.term(offered[0]))
        named, between = self._alphabet.bits(Members(tuple(terms))), pairwise(probed.codes)
        joined = bits_between((a, b) for a, b in between if self.seen[a] and self.seen[b] and together(a, b))
        return Members(tuple(terms), ranges_in((hits | joined) & ~named), ranges_in(misses & named))

    def _borne_out(self, terms: Sequence[str], probed: _Probed) -> Iterator[str]:
        """A term of which few members can tell says too much, unless it names a kind or takes in all."""
        for term in (each for each in terms if not (self._exact and each.startswith("!"))):
            base, bits = term.partition("&")[0], probed.term(term)
            is_plain = base in (ALL, "non-ascii") or not (base in SPANS or base.startswith(("!", NEWER)))
            if is_plain or 3 * (bits & probed.hits).bit_count() >= bits.bit_count():
                yield term

    def _best(self, terms: Iterable[str], probed: _Probed, covered: int) -> str | None:
        ranked = {}
        for term in terms:
            bits = probed.term(term)
            if (gain := (bits & probed.hits & ~covered).bit_count()) > _EXCEPTIONS:
                wrong = (bits & probed.misses).bit_count()
                if wrong <= max(min(_EXCEPTIONS, gain // 4), gain // _RARE):
                    ranked[term] = (
                        gain - 2 * wrong,
                        -term.count("&") + (is_dated(term) and self._exact),
                        term == ALL and not self._exact,
                    )
        top = max(ranked.values(), default=None)
        best = (term for term, rank in ranked.items() if rank == top)
        return min(best, key=lambda term: self._alphabet.term(term).bit_count(), default=None)


def _in_one_run(first: int, last: int) -> bool:
    return _runs()[bisect_right(_runs(), (first, last + 0x110000)) - 1][1] >= last


def characters_like(
    first: int, test: Test, *, effort: Effort, one_kind: bool = False, further: Iterable[int] = ()
) -> Members:
    """With `one_kind`, characters of another group are left out unless a property or a range joins them."""
    sweep = _Sweep(test, first, CHARACTERS, _character_terms, exact=one_kind)
    sweep.probe(_first_probes())
    if max(sweep.hits) > 0x7F or effort is Effort.THOROUGH:
        near = (code for code in range(max(0, first - 8), first + 9) if CHARACTERS.term(ALL) >> code & 1)
        sweep.probe([*_landmarks(), *near, *further])
    categories = {unicode.category(chr(code)) for code in sweep.hits}
    if max(sweep.hits) > 0x7F and sweep.cover(_in_one_run).terms != (ALL,):
        kin = (unicode.in_categories(each) for each in categories - {"Cn", "Co"})
        sweep.probe(ord(char) for chars in kin if len(chars) <= _SMALL for char in chars)
        if 1 < len(sweep.hits) < _MOST_HITS.get(effort, LAST_CODE):
            unnamed = len(sweep.hits) > _IRREGULAR and sweep.cover(_in_one_run).plus
            sweep.probe(code for run in _runs() for code in run if unnamed or _category(run) in categories)
            sweep.refine(_in_one_run)
            members = sweep.cover(_in_one_run)
            if effort is Effort.THOROUGH or (
                effort is Effort.USUAL and len(members.plus + members.minus) > _IRREGULAR
            ):
                categories = {unicode.category(chr(code)) for code in sweep.hits}
                sweep.probe(
                    codes_in(r for r in _runs() if r[1] - r[0] < _SMALL and _category(r) in categories)
                )
            if effort is not Effort.ROUGH:
                named = map(CHARACTERS.term, members.terms)
                sweep.probe(
                    code
                    for bits in named
                    if bits.bit_count() <= 4 * _SMALL
                    for code in codes_in(ranges_in(bits))
                )
    members = sweep.cover(_in_one_run)
    return of_one_kind(_of_one_age(members, first), first) if one_kind else members


def is_dated(term: str) -> bool:
    """Whether it is the recent part of a category or property."""
    return f"&{NEWER}" in term


def has_unassigned(members: Members) -> bool:
    return any(term.startswith((NEWER, "Cn")) for term in members.terms)


def _of_one_age(members: Members, first: int) -> Members:
    """To treat unassigned code points apart is one fault, and to have newer tables is another."""
    dated = tuple(filter(is_dated, members.terms))
    if not (dated and has_unassigned(members)):
        return members
    rest = replace(members, terms=tuple(each for each in members.terms if each not in dated))
    return rest if CHARACTERS.bits(rest) >> first & 1 else Members(dated, minus=members.minus)


def _category(run: Range) -> str:
    return unicode.category(chr(run[0]))


def of_one_kind(members: Members, first: int, alike: Callable[[str, str], bool] = eq) -> Members:
    """The terms and ranges whose group is like that of the one which has `first`."""
    holding = (bits for bits in map(CHARACTERS.term, members.terms) if bits >> first & 1)
    fits = partial(alike, main_group(next(holding, 1 << first)))
    terms = tuple(term for term in members.terms if fits(main_group(CHARACTERS.term(term))))
    plus = tuple(r for r in members.plus if r[0] <= first <= r[1] or any(map(fits, map(group_of, r))))
    return Members(terms, plus, ranges_in(bits_between(members.minus) & CHARACTERS.bits(Members(terms))))


def tokens_like(first: int, test: Test, description: Description | None, *, effort: Effort) -> Members:
    alphabet, size = tokens_of(description), len(description.pieces) if description else 2 * first + 2
    table = surfaces(description) if description else []

    def terms(index: int, hits: int) -> list[str]:
        members = list(codes_in(ranges_in(hits)))
        tail = [
            code
            for _, run in groupby(sorted(sweep.seen), lambda c: sweep.seen[c] is False)
            for code in [*run][:1]
        ]
        names = [
            ALL,
            *dict.fromkeys(f"from:{start}" for start in (members[0], *_round_ids(tail[-1], members))),
        ]
        if description and index < size:
            spelled = [(table[each], description.pieces[each] or "") for each in members if each < size]
            names += ["special", "added", "ordinary", "byte", "broken", "blank", "non-ascii", "unspaced"]
            names += ["single", "single&ascii"]
            names += [f"holds:{byte}" for byte in dict.fromkeys(table[index][:8])]
            names += [f"starts:{byte}" for byte in table[index][:1]]
            names += [f"bytes:{min(len(data) for data, _ in spelled)}"]
            names += [f"spelled:{min(len(piece.encode(errors='replace')) for _, piece in spelled)}"]
            names += [f"characters:{min(len(piece) for _, piece in spelled)}"]
        names += ["spare"] if description else []
        return [name for name in names if alphabet.term(name) >> index & 1]

    sweep = _Sweep(test, first, alphabet, terms)
    marked = Members(("added", "byte")) if description else Members()
    near = (*range(max(0, first - 8), first + 9), size - 1, *range(0, size, 1 + size // _SAMPLED_IDS))
    sweep.probe(
        [
            *(index for index in near if index < max(size, first + 9 * (first >= size))),
            *codes_in(alphabet.ranges(marked)),
        ]
    )
    # A sample misses the few tokens that share a rare byte with this one.
    rare = (alphabet.term(name) for name in terms(first, 1 << first) if name.startswith(("holds", "single&")))
    sweep.probe(index for bits in rare if bits.bit_count() <= _SMALL for index in codes_in(ranges_in(bits)))
    edges = sum(a != b for a, b in pairwise(hit for _, hit in sorted(sweep.seen.items()) if hit is not None))
    if effort is Effort.THOROUGH or (edges > _IRREGULAR and effort is not Effort.GLANCE):
        sweep.probe(range(size))
    else:
        sweep.refine(lambda *_: True)
    return sweep.cover(lambda *_: False)


def _round_ids(last_start: int, members: Sequence[int]) -> Iterator[int]:
    """Where the last run of members may begin: at its first probe, or at a power of two just before that."""
    start = next((each for each in members if each >= last_start), members[0])
    yield from (1 << max(start.bit_length() - 1, 0), start)
