"""The three algorithms as a port would write them. With default arguments they agree with the library."""

import heapq
import math
import re
from collections.abc import Callable, Iterator
from functools import lru_cache
from itertools import pairwise

from bench.mutation.edits import Spec
from bench.mutation.port import SYMBOL_OF, Model

BYTE_OF = {symbol: byte for byte, symbol in SYMBOL_OF.items()}
cached = lru_cache(maxsize=1 << 17)


def bpe(spec: Spec, *, rightmost: bool = False, trusts_queue: bool = False, lowest_left: int = 0) -> Model:
    vocab = spec["vocab"]
    ranks = {tuple(merge.split(" ")): rank for rank, merge in enumerate(spec["merges"])}
    sign = -1 if rightmost else 1

    @cached
    def encode(word: str) -> list[int]:
        # A symbol stays at the place of its first character, so its length leads to the next one.
        symbols = [*word, ""]
        before = list(range(-1, len(word)))
        queue = [(ranks[pair], sign * at) for at, pair in enumerate(pairwise(word)) if pair in ranks]
        heapq.heapify(queue)

        def rank_at(at: int) -> int | None:
            return ranks.get((symbols[at], symbols[at + len(symbols[at])]))

        while queue:
            queued, at = heapq.heappop(queue)
            at = abs(at)
            rank = rank_at(at)
            if rank is None or (rank != queued and not trusts_queue):
                continue
            right = at + len(symbols[at])
            symbols[at], symbols[right] = symbols[at] + symbols[right], ""
            before[at + len(symbols[at])] = at
            for left in (before[at], at) if before[at] >= lowest_left else (at,):
                if (rank := rank_at(left)) is not None:
                    heapq.heappush(queue, (rank, sign * left))
        ids: list[int] = []
        for each in filter(None, symbols):
            ids += [vocab[each]] if each in vocab else byte_ids(spec, each.encode())
        return ids

    return encode


def byte_ids(spec: Spec, data: bytes) -> list[int]:
    return [spec["vocab"][f"<0x{byte:02X}>"] for byte in data] if spec.get("byte_fallback") else []


def unigram(spec: Spec, *, longest_bytes: float = math.inf, fuses: bool = True) -> Model:
    pieces = {
        piece: (number, score)
        for number, (piece, score) in enumerate(spec["vocab"])
        if len(piece.encode()) <= longest_bytes
    }
    prefixes = {piece[:end] for piece in pieces for end in range(1, len(piece) + 1)}
    unknown = spec["unk_id"]
    penalty = min(score for _, score in spec["vocab"]) - 10

    def edges(word: str, start: int) -> Iterator[tuple[int, int, float]]:
        end = start + 1
        if word[start] not in pieces:
            yield end, unknown, penalty
        while end <= len(word) and (piece := word[start:end]) in prefixes:
            if piece in pieces:
                yield end, *pieces[piece]
            end += 1

    @cached
    def encode(word: str) -> list[int]:
        best = [(0.0, 0, 0)] + [(-math.inf, 0, 0)] * len(word)
        for start in range(len(word)):
            for end, number, score in edges(word, start):
                if best[start][0] + score > best[end][0]:
                    best[end] = (best[start][0] + score, start, number)
        ids: list[int] = []
        end = len(word)
        while end:
            _, end, number = best[end]
            if not (fuses and number == unknown and ids[-1:] == [unknown]):
                ids.append(number)
        return ids[::-1]

    return encode


def wordpiece(
    spec: Spec, *, length: Callable[[str], int] = len, backs_up: bool = True, keeps_start: bool = False
) -> Model:
    vocab = spec["vocab"]
    prefixes = {piece[:end] for piece in vocab for end in range(1, len(piece) + 1)}
    unknown = [vocab[spec["unk_token"]]]

    @cached
    def encode(word: str) -> list[int]:
        if length(word) > spec["max_input_chars_per_word"]:
            return unknown
        ids: list[int] = []
        while word:
            mark, size = "##" if ids else "", 0
            while size < len(word) and mark + word[: size + 1] in prefixes:
                size += 1
            while backs_up and size and mark + word[:size] not in vocab:
                size -= 1
            if not size or mark + word[:size] not in vocab:
                return ids + unknown if keeps_start else unknown
            ids.append(vocab[mark + word[:size]])
            word = word[size:]
        return ids

    return encode


def by_words(first: Model, rest: Model | None = None) -> Model:
    """Mistral's word is a whole stretch of text. No merge crosses these cuts, so its parts can be cached."""

    def encode(word: str) -> list[int]:
        head, *tail = re.split("(?<=[^▁])(?=▁)", word)
        return first(head) + [each for part in tail for each in (rest or first)(part)]

    return encode


def rewriting(build: Callable[[Spec], Model], rewrite: Callable[[str], str]) -> Callable[[Spec], Model]:
    def rewritten(spec: Spec) -> Model:
        model = build(spec)
        return lambda word: model(rewrite(word))

    return rewritten
