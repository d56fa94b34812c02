"""Other ways than the reference's to cut a word into the pieces of its vocabulary."""

import heapq
import re
import struct
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, lru_cache
from itertools import chain, groupby
from operator import neg
from typing import Any, NamedTuple

from tokequiv.adapters.stepwise import model_key
from tokequiv.compare.structure import digest
from tokequiv.formats.description import Description
from tokequiv.formats.surface import METASPACE
from tokequiv.patches.changes import Merges, Score
from tokequiv.patches.patch import Model

Priority = Callable[[str, str, int], Any]
"""For two neighbours and the place of the first: what merges are ordered by, or None if they do not merge."""
_UNKNOWN_PENALTY = 10
"""That of sentencepiece, which tokenizers keeps."""
_BEFORE_A_WORD = re.compile(f"(?<=[^{METASPACE}])(?={METASPACE})")


class Vocabulary:
    def __init__(self, description: Description) -> None:
        self.description = description
        self.ids = {piece: index for index, piece in enumerate(description.tokens) if piece}
        self.prefix = description.model_options.get("continuing_subword_prefix") or ""
        self.longest = max(map(len, self.ids))

    @cached_property
    def ranks(self) -> dict[tuple[str, str], int]:
        return {(left, right): rank for rank, (left, right) in enumerate(self.description.merges)}

    @cached_property
    def lowest_score(self) -> float:
        return min(self.description.scores, default=-1e9)

    @cached_property
    def starts(self) -> set[str]:
        return {piece[:end] for piece in self.ids for end in range(1, len(piece) + 1)}

    @cached_property
    def keeps_words_apart(self) -> bool:
        return not (self.prefix or any(map(_BEFORE_A_WORD.search, self.ids)))

    def ends_from(self, word: str, start: int) -> Iterator[int]:
        """Where the pieces that begin at `start` end, in order."""
        prefix = self.prefix if start else ""
        for end in range(start + 1, len(word) + 1):
            if (piece := prefix + word[start:end]) not in self.starts:
                return
            if piece in self.ids:
                yield end

    def by_rank(self, left: str, right: str, _: int) -> int | None:
        return self.ranks.get((left, right))


_vocabularies = lru_cache(2)(lambda key: Vocabulary(key.value))


def vocabulary_of(description: Description) -> Vocabulary:
    """Descriptions that differ only outside their model share it."""
    return _vocabularies(model_key(description))


def merged(word: str, priority: Priority, applied: list[tuple[str, str]] | None = None) -> list[str]:
    """BPE. Of two pairs with one priority the left merges first. `applied` collects the merges in turn."""
    parts, ends = list(word), list(range(1, len(word) + 1))
    previous, heap = list(range(-1, len(word) - 1)), list[tuple[Any, int, str, str]]()

    def offer(at: int) -> None:
        if at >= 0 and ends[at] < len(word) and (key := priority(parts[at], parts[ends[at]], at)) is not None:
            heapq.heappush(heap, (key, at, parts[at], parts[ends[at]]))

    for at in range(len(word)):
        offer(at)
    while heap:
        _, at, left, right = heapq.heappop(heap)
        if parts[at] == left and parts[following := ends[at]] == right:
            parts[at], parts[following], ends[at] = left + right, "", ends[following]
            if ends[at] < len(word):
                previous[ends[at]] = at
            if applied is not None:
                applied.append((left, right))
            offer(previous[at])
            offer(at)
    return list(filter(None, parts))


def best_path(vocabulary: Vocabulary, word: str, score: Callable[[int], float]) -> list[str]:
    """Viterbi. Of two paths with one score it keeps that with the longer last piece, as tokenizers does."""
    unknown = vocabulary.lowest_score - _UNKNOWN_PENALTY
    best: list[tuple[float, int]] = [(0.0, 0), *[(float("-inf"), 0)] * len(word)]
    for start in range(len(word)):
        steps = {end: score(vocabulary.ids[word[start:end]]) for end in vocabulary.ends_from(word, start)}
        for end, gain in {start + 1: unknown, **steps}.items():
            if best[start][0] + gain > best[end][0]:
                best[end] = best[start][0] + gain, start
    pieces, end = [], len(word)
    while end:
        pieces.append(word[best[end][1] : end])
        end = best[end][1]
    return pieces[::-1]


def _greedy(vocabulary: Vocabulary, word: str, pick: Callable[..., int] = max) -> list[str]:
    pieces, start = [], 0
    while start < len(word):
        end = pick(vocabulary.ends_from(word, start), default=start + 1)
        pieces.append((vocabulary.prefix if start else "") + word[start:end])
        start = end
    return pieces


def _without_return(vocabulary: Vocabulary, word: str) -> list[str]:
    pieces, start = [], 0
    while start < len(word):
        prefix, end = vocabulary.prefix if start else "", start + 1
        while end < len(word) and prefix + word[start : end + 1] in vocabulary.starts:
            end += 1
        pieces.append(prefix + word[start:end])
        start = end
    return pieces


def _from_the_end(vocabulary: Vocabulary, word: str) -> list[str]:
    pieces, end = [], len(word)
    while end:
        starts = range(max(0, end - vocabulary.longest), end)
        spelled = {(vocabulary.prefix if start else "") + word[start:end]: start for start in starts}
        pieces.append(next(filter(vocabulary.ids.__contains__, spelled), [*spelled][-1]))
        end = spelled[pieces[-1]]
    return pieces[::-1]


def _ordered(key: Callable[[Vocabulary, int, str, int], Any]) -> Callable[[Vocabulary, str], list[str]]:
    """BPE whose merges are ordered by a function of the rank, the result and the place."""

    def pieces(vocabulary: Vocabulary, word: str) -> list[str]:
        def priority(left: str, right: str, at: int) -> Any:
            rank = vocabulary.ranks.get((left, right))
            return None if rank is None else key(vocabulary, rank, left + right, at)

        return merged(word, priority)

    return pieces


def _by_result(vocabulary: Vocabulary, word: str) -> list[str]:
    scores, ids = vocabulary.description.scores, vocabulary.ids
    if vocabulary.description.model == "BPE":
        return merged(word, lambda left, right, _: ids.get(left + right))
    return merged(word, lambda left, right, _: -scores[ids[left + right]] if left + right in ids else None)


def _scored(change: Callable[[float], float]) -> Callable[[Vocabulary, str], list[str]]:
    return lambda v, word: best_path(v, word, lambda index: change(v.description.scores[index]))


def _as_unigram(vocabulary: Vocabulary, word: str) -> list[str]:
    """A BPE model that has no scores of its own is scored by id, as sentencepiece numbers its pieces."""
    scores = vocabulary.description.scores
    return best_path(vocabulary, word, scores.__getitem__ if scores else neg)


def _half(score: float) -> float:
    return float(struct.unpack("e", struct.pack("e", max(score, -6e4)))[0])


def _given_up(vocabulary: Vocabulary, pieces: list[str], manner: str) -> list[str]:
    """WordPiece's pieces, where one of them is not in the vocabulary."""
    known = [piece in vocabulary.ids for piece in pieces]
    if all(known):
        return pieces
    unknown, first = vocabulary.description.model_options["unk_token"], known.index(False)
    each = [piece if ok else unknown for piece, ok in zip(pieces, known, strict=True)]
    return {
        "word": [unknown],
        "rest": [*pieces[:first], unknown],
        "rest lost": pieces[:first],
        "each": each,
        "skipped": [piece for piece in each if piece != unknown],
        "skipped if any": [piece for piece in each if piece != unknown] or [unknown],
    }[manner]


class Way(NamedTuple):
    models: str
    phrase: str
    pieces: Callable[[Vocabulary, str], list[str]]
    unknown: str = "word"
    gives_up_on_long_words: bool = True
    fuses_unknowns: bool = True


_ANY, _GIVING_UP = (
    "BPE Unigram WordPiece",
    "keeps the pieces of a word before a character that has none, and ",
)
ALGORITHMS: Mapping[str, Way] = {
    "plain": Way(
        "BPE",
        "merges nothing across a character that has no token, where the reference drops it and merges on",
        _ordered(lambda _, rank, __, ___: rank),
    ),
    "rightmost": Way(
        "BPE",
        "breaks a tie between equal merges from the right, where the reference takes the leftmost",
        _ordered(lambda _, rank, __, at: (rank, -at)),
    ),
    "by-result": Way(
        "BPE Unigram",
        "runs BPE on any two neighbours that make a token, in those tokens' order, without the merges",
        _by_result,
    ),
    **{
        f"ranks-{name}": Way("BPE", f"holds the ranks of merges in {name}", _ordered(key))
        for name, key in {
            "16 signed bits": lambda _, rank, __, ___: (rank + 0x8000) % 0x10000,
            "16 bits": lambda _, rank, __, ___: rank % 0x10000,
            "15 bits": lambda _, rank, __, ___: rank % 0x8000,
        }.items()
    },
    **{
        f"order-{name}": Way("BPE", f"applies merges {name}, and not by rank", _ordered(key))
        for name, key in {
            "from left to right": lambda _, __, ___, at: at,
            "from right to left": lambda _, __, ___, at: -at,
            "in reverse order": lambda _, rank, __, ___: -rank,
            "shortest first": lambda _, rank, result, __: (len(result), rank),
            "longest first": lambda _, rank, result, __: (-len(result), rank),
            "in the order of their ranks as strings": lambda _, rank, __, ___: str(rank),
        }.items()
    },
    "unigram": Way(
        "BPE",
        "reads the BPE model as a Unigram one: it picks the pieces with the best sum of scores",
        _as_unigram,
    ),
    "longest": Way("BPE Unigram", "greedily takes the longest piece that matches, from the left", _greedy),
    "longest-last": Way(_ANY, "greedily takes the longest piece that matches, from the right", _from_the_end),
    "no-return": Way(
        "WordPiece",
        "follows a word as far as any token begins like it, and does not go back to the last whole token",
        _without_return,
    ),
    "shortest": Way(_ANY, "takes the shortest piece that matches", lambda v, word: _greedy(v, word, min)),
    "fewest": Way(
        "BPE Unigram",
        "cuts a word into the fewest pieces, whatever their ranks or scores",
        lambda v, word: best_path(v, word, lambda _: -1.0),
    ),
    "unfused": Way(
        "Unigram",
        "gives the unknown token for each unknown character, and not one for a run of them",
        _scored(float),
        fuses_unknowns=False,
    ),
    "scores-rounded": Way("Unigram", "rounds the scores to integers", _scored(round)),
    "scores-truncated": Way("Unigram", "truncates the scores to integers", _scored(int)),
    "scores-half": Way("Unigram", "holds the scores in half precision", _scored(_half)),
    "scores-negated": Way("Unigram", "picks the pieces with the worst sum of scores", _scored(abs)),
    "unknown-rest": Way("WordPiece", _GIVING_UP + "gives one unknown token for the rest", _greedy, "rest"),
    "unknown-lost": Way("WordPiece", _GIVING_UP + "drops the rest", _greedy, "rest lost"),
    "unknown-each": Way("WordPiece", _GIVING_UP + "gives the unknown token for it alone", _greedy, "each"),
    "unknown-skipped": Way("WordPiece", _GIVING_UP + "skips that character", _greedy, "skipped"),
    "unknown-skipped-if-any": Way(
        "WordPiece", _GIVING_UP + "skips that character, unless no piece is left", _greedy, "skipped if any"
    ),
}


def without_word_limit(inner: Model, description: Description, words: Sequence[str]) -> list[list[int]]:
    """The library's own WordPiece takes cubic time on a word that it is not told to give up on."""
    limit, way = description.model_options["max_input_chars_per_word"], Way("", "", _greedy, "word", False)
    long = iter(run_algorithm(way, inner, description, [word for word in words if len(word) > limit]))
    return [
        next(long) if len(word) > limit else ids
        for word, ids in zip(words, inner(description, words), strict=True)
    ]


def run_algorithm(way: Way, inner: Model, description: Description, words: Sequence[str]) -> list[list[int]]:
    """The reference's model still gives the ids of characters that have no piece."""
    vocabulary, options = vocabulary_of(description), description.model_options
    ids = vocabulary.ids

    @lru_cache(None)
    def cut(part: str) -> list[str]:
        if description.model != "WordPiece":
            return [part] if options.get("ignore_merges") and part in ids else way.pieces(vocabulary, part)
        if way.gives_up_on_long_words and len(part) > options.get("max_input_chars_per_word", len(part)):
            return [options["unk_token"]]
        return _given_up(vocabulary, way.pieces(vocabulary, part), way.unknown)

    def pieces(word: str) -> list[str]:
        parts = _BEFORE_A_WORD.split(word) if vocabulary.keeps_words_apart else [word]
        runs = groupby(chain.from_iterable(map(cut, parts)), ids.__contains__)
        return [
            piece
            for known, run in runs
            for piece in (run if known or not way.fuses_unknowns else ["".join(run)])
        ]

    cuts = list(map(pieces, words))
    unknown = list({piece for each in cuts for piece in each if piece not in ids})
    given = dict(zip(unknown, inner(description, unknown), strict=True)) if unknown else {}
    return [
        [i for piece in each for i in (given[piece] if piece in given else [ids[piece]])] for each in cuts
    ]


def without_tokens(lost: Sequence[int], description: Description) -> Description:
    tokens = list(description.tokens)
    gone = {tokens[index] for index in lost if index < len(tokens)}
    prefix = description.model_options.get("continuing_subword_prefix") or ""
    merges = [
        (left, right)
        for left, right in description.merges
        if left not in gone and right not in gone and left + right.removeprefix(prefix) not in gone
    ]
    # The piece that takes a lost one's place keeps the other ids as they are, and no input spells it.
    renamed = [f"\0{digest(at)}" if piece in gone else piece for at, piece in enumerate(tokens)]
    return replace(description, tokens=renamed, merges=merges)


def with_merge_moved(change: Merges, description: Description) -> Description:
    merges = [(left, right) for left, right in description.merges]
    if change.merge not in merges or (change.other and change.other not in merges):
        return description
    old = merges.index(change.merge)
    new = merges.index(change.other) if change.other else old
    if change.how == "cut":
        del merges[old:]
    elif change.how == "swapped":
        merges[old], merges[new] = merges[new], merges[old]
    else:
        del merges[old]
        places = {"first": 0, "last": len(merges), "before": new - (old < new), "after": new + (old > new)}
        if change.how in places:
            merges.insert(places[change.how], change.merge)
    return replace(description, merges=merges)


def with_score(change: Score, description: Description) -> Description:
    scores = [score + change.by * (at == change.token) for at, score in enumerate(description.scores)]
    return replace(description, scores=scores)
