"""One BPE: again and again it joins the two neighbours with the lowest priority, the leftmost on a tie.

A merge list, tiktoken's ranks and sentencepiece's scores are three ways to give those priorities. Two facts
hold for any priorities, and the comparison rests on them.

**Merging is local.** Until a merge crosses an end of some stretch of a word, the merges inside the stretch
come in the same order as if it stood alone. So a token is only ever made as its own text makes it, and
only that *last merge* of each token can fire. Each token is a tree of last merges.

**Seams are contests.** Let a token end in `w u` and the next one start with `v`, where `w u` and `u v` are
both last merges. Only one of them can have `u`. By locality the winner is the same wherever the two meet,
so it can be found on `w u v` alone. Two tokens stay apart unless a merge across their seam wins its contest
on both sides of it.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from functools import cache, cached_property
from itertools import pairwise
from math import inf

from tokequiv.prove.argument import Clock

Merge = tuple[str, str]
LEFT, RIGHT = 0, 1
"""A part of a merge, or an edge of a token."""


class Bpe:
    def __init__(self, priorities: Mapping[Merge, float], prefix: str, suffix: str, clock: Clock) -> None:
        """The affixes mark each character but the first of a word, and the last."""
        self.priorities = priorities
        self._prefix, self._suffix = prefix, suffix
        self._clock = clock
        self._run = cache(lambda token: self._merged(token)[1])
        self._beaten = cache(self._find_beaten)

    def joined(self, merge: Merge) -> str:
        return merge[LEFT] + merge[RIGHT][len(self._prefix) :]

    def text_of(self, token: str) -> str:
        text = token.removeprefix(self._prefix) or token
        return text.removesuffix(self._suffix) or text

    def _symbols(self, token: str) -> list[str]:
        if not (self._prefix or self._suffix):
            return list(token)
        symbols = [self._prefix + char for char in self.text_of(token)]
        symbols[0] = symbols[0] if self._continues(token) else token[0]
        symbols[-1] += self._suffix if self._ends(token) else ""
        return symbols

    def _continues(self, token: str) -> bool:
        return bool(self._prefix) and token.startswith(self._prefix) and token != self._prefix

    def _ends(self, token: str) -> bool:
        rest = token.removeprefix(self._prefix) or token
        return bool(self._suffix) and rest.endswith(self._suffix) and rest != self._suffix

    @cached_property
    def is_unambiguous(self) -> bool:
        """Whether a token's spelling tells its characters, as it would not if `#` and `###` made `##`."""
        return not (self._prefix or self._suffix) or all(
            self._symbols(self.joined(merge)) == self._symbols(merge[LEFT]) + self._symbols(merge[RIGHT])
            for merge in self.priorities
        )

    def _merged(self, token: str) -> tuple[Merge | None, list[float]]:
        """The last merge, if the token's own text comes to the token, and the priorities in their order."""
        parts, priority_of, cut = self._symbols(token), self.priorities.get, len(self._prefix)
        waiting = [priority_of(pair, inf) for pair in pairwise(parts)]
        fired: list[float] = []
        while waiting and (lowest := min(waiting)) != inf:
            fired.append(lowest)
            if len(waiting) == 1:
                return (parts[0], parts[1]), fired
            at = waiting.index(lowest)
            parts[at] += parts.pop(at + 1)[cut:]
            del waiting[at]
            if at:
                waiting[at - 1] = priority_of((parts[at - 1], parts[at]), inf)
            if at < len(waiting):
                waiting[at] = priority_of((parts[at], parts[at + 1]), inf)
        return None, fired

    def builds(self, token: str) -> bool:
        """A single character needs no merge."""
        self._clock.check()
        return len(self.text_of(token)) == 1 or self._merged(token)[0] is not None

    @cached_property
    def last_merges(self) -> dict[str, Merge]:
        """Of every token that merging builds, the shorter first."""
        found = {}
        for token in sorted(dict.fromkeys(map(self.joined, self.priorities)), key=self._length):
            self._clock.check()
            if merge := self._merged(token)[0]:
                found[token] = merge
        return found

    def _length(self, token: str) -> int:
        return len(self.text_of(token))

    @cached_property
    def finished_at(self) -> dict[str, float]:
        """The highest priority in each token's tree. No token is whole before all with a lower one are."""
        highest: dict[str, float] = {}
        for token, merge in self.last_merges.items():
            highest[token] = max(self.priorities[merge], *(highest.get(part, -inf) for part in merge))
        return highest

    @cached_property
    def made_from(self) -> tuple[Mapping[str, list[str]], ...]:
        """For each edge: by token, the tokens whose last merge has it at that edge."""
        tables: tuple[dict[str, list[str]], ...] = (defaultdict(list), defaultdict(list))
        for token, merge in self.last_merges.items():
            for edge in (LEFT, RIGHT):
                tables[edge][merge[edge]].append(token)
        return tuple(map(dict, tables))

    def with_edge(self, tokens: Iterable[str], edge: int) -> Iterator[str]:
        """These tokens, and all whose tree has one of them at that edge."""
        waiting = list(tokens)
        while waiting:
            yield (token := waiting.pop())
            waiting += self.made_from[edge].get(token, ())

    def left_wins(self, left: str, right: str) -> bool:
        """The contest of two tokens, where the right part of `left` is the left part of `right`."""
        if (ours := self.finished_at[left]) != (theirs := self.finished_at[right]):
            return ours < theirs
        merges = self.last_merges[left], self.last_merges[right]
        before, shared, after = (self._run(part)[::-1] for part in (*merges[0], merges[1][RIGHT]))
        while True:
            ready = [  # from left to right, which settles ties
                before[-1] if before else inf,
                inf if before or shared else self.priorities[merges[0]],
                shared[-1] if shared else inf,
                inf if shared or after else self.priorities[merges[1]],
                after[-1] if after else inf,
            ]
            if (first := ready.index(min(ready))) in (1, 3):
                return first == 1
            (before, shared, after)[first // 2].pop()

    def _takes(self, crossing: str, rival: str, edge: int) -> bool:
        """Whether a merge across a seam gets the part that its rival has at that edge."""
        return self.left_wins(crossing, rival) if edge == LEFT else not self.left_wins(rival, crossing)

    def _find_beaten(self, crossing: str, edge: int) -> tuple[str, ...]:
        """The tokens from whose edge this merge would take its part."""
        part = self.last_merges[crossing][1 - edge]
        losing = (each for each in self.made_from[edge].get(part, ()) if self._takes(crossing, each, edge))
        return (part, *self.with_edge(losing, edge))

    def merging_with(self, token: str, edge: int) -> set[str]:
        """The tokens that would not stay apart from this one, if they stood at that edge of it."""
        found: set[str] = set()
        rival, part = None, token
        while True:
            self._clock.check()
            for crossing in self.made_from[1 - edge].get(part, ()):
                if rival is None or self._takes(crossing, rival, edge):
                    found.update(self._beaten(crossing, 1 - edge))
            if part not in self.last_merges:
                return found
            rival, part = part, self.last_merges[part][edge]
