"""Tells whether a difference stays within the words that hold a trigger.

A word reaches from space to space. The input is cut into the words that hold a trigger and the stretches
between them, and the candidate is asked for each stretch alone. Its answer to the whole must then be those
answers, in order, with anything in the place of each word. That the stretches are answered rightly is not
asked here: the input without its triggers has to agree in any case.
"""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from tokequiv.compare.judges.table import Judges
from tokequiv.compare.outcome import Outcome
from tokequiv.excuse.trigger import Span
from tokequiv.ops.answers import shared_start
from tokequiv.ops.operation import Op

_WORD_END, _WORD_START = re.compile(r"(?<=\S) "), re.compile(r" (?=\S)")
_FRAME, _OTHER_WORD = "a", "I"
"""A stretch is asked with a plain word in the place of its neighbours, since a text's ends are special."""

Held = tuple[Outcome, Sequence[Span]]
"""A difference, and where in its input the triggers are."""


def _between(item: Any, spans: Iterable[Span], ends: list[int], starts: list[int]) -> list[Any]:
    """The stretches around the words that hold the spans. Only the first and the last can be empty."""
    stretches: list[Any] = []
    done = 0
    for first, last in sorted(spans):
        left, right = bisect_right(ends, first) - 1, bisect_left(starts, last)
        start = ends[left] if left >= 0 else 0
        if start > done or not stretches:
            stretches.append(item[done:start])
        done = max(done, starts[right] if right < len(starts) else len(item))
    return [*stretches, item[done:]]


def _is_made_of(whole: str, parts: Sequence[str]) -> bool:
    """Whether it starts with the first part, ends with the last, and has the others in between, in order."""
    at, end = len(parts[0]), len(whole) - len(parts[-1])
    for part in parts[1:-1]:
        if (found := whole.find(part, at, end)) < 0:
            return False
        at = found + len(part)
    return at <= end and whole.startswith(parts[0]) and whole.endswith(parts[-1])


def _spelled(ids: Sequence[int]) -> str:
    return "".join(map("<{}>".format, ids))


def _without_inner_words(parts: list[list[int]], texts: Mapping[int, str]) -> list[list[int]]:
    """The ids of the stretches, without those of each word that is next to a trigger's."""
    kept = []
    for number, ids in enumerate(parts):
        begun = next((at + 1 for at, index in enumerate(ids) if texts[index].strip()), len(ids))
        cuts = [at for at in range(begun, len(ids)) if texts[ids[at]][:1].isspace()]
        start = min(cuts, default=len(ids)) if number else 0
        kept.append(ids[start : max(cuts, default=0) if number < len(parts) - 1 else None])
    return kept


class Words:
    def __init__(self, judges: Judges) -> None:
        self._pair = judges.pair
        self._reference = judges.reference

    def hold(self, differences: Sequence[Held]) -> list[bool]:
        """For each difference, whether it stays within its words. All share one operation."""
        if not differences or not isinstance(differences[0][0].input, str):
            return self._in_decodings(differences)
        answers = [outcome.actual for outcome, _ in differences]
        parts = self._encoded_stretches(differences)
        within = list(map(self._has_ids, answers, parts))
        # Engines differ on which word the space beside a trigger belongs to, and so on the next word's ids.
        ties = self._pair.description and self._pair.description.model == "Unigram"
        for at, (answer, ids) in enumerate(zip(answers, parts, strict=True)):
            if ids and not within[at] and self._has_text(answer, ids):
                texts = self._texts_within({index for each in ids for index in each})
                within[at] = bool(ties) or self._has_ids(answer, _without_inner_words(ids, texts))
        return within

    @staticmethod
    def _has_ids(answer: list[int], parts: list[list[int]] | None) -> bool:
        return parts is not None and _is_made_of(_spelled(answer), list(map(_spelled, parts)))

    def _has_text(self, answer: list[int], parts: list[list[int]]) -> bool:
        texts = self._reference.decoded([answer, *parts])
        whole, *bare = ("".join((text or "").split()) for text in texts)
        return None not in texts and _is_made_of(whole, bare)

    def _encoded_stretches(self, differences: Sequence[Held]) -> list[list[list[int]] | None]:
        """The candidate's ids for the stretches of each input; None where it fails on one."""
        framed = []
        for outcome, spans in differences:
            cuts = (
                [each.start() for each in edge.finditer(outcome.input)] for edge in (_WORD_END, _WORD_START)
            )
            first, *middle, last = _between(outcome.input, spans, next(cuts), next(cuts))
            framed.append(
                [
                    first and f"{first} {_FRAME}",
                    *(f"{_FRAME}{each} {_FRAME}" for each in middle),
                    _FRAME + last,
                ]
            )
        if not framed:
            return []
        frames = [_FRAME, f"{_FRAME} {_FRAME}", _OTHER_WORD]
        ids = self._answers(differences[0][0].op, [frames, [""], *framed], list)
        if not all(each in ids for each in frames):
            return [None] * len(framed)
        one, two, other = (ids[each] for each in frames)
        head = shared_start(one, two)
        tail = len(two) - head
        opening = one[: min(shared_start(one, other), shared_start(one, ids.pop("", [])))]
        return [
            [ids[first][: -tail or None] if first else opening]
            + [ids[each][head : -tail or None] for each in middle]
            + [ids[last][head:]]
            if all(each in ids for each in (first, *middle, last) if each)
            else None
            for first, *middle, last in framed
        ]

    def _in_decodings(self, differences: Sequence[Held]) -> list[bool]:
        if not differences:
            return []
        within = self._texts_within({index for outcome, _ in differences for index in outcome.input})
        starting = {index for index, text in within.items() if _WORD_START.match(text)}
        stretches = []
        for outcome, spans in differences:
            cuts = [at for at, index in enumerate(outcome.input) if index in starting]
            stretches.append(_between(outcome.input, spans, cuts, cuts))
        texts = self._answers(differences[0][0].op, (filter(None, each) for each in stretches), str) | {
            (): ""
        }
        return [
            all(each in texts for each in parts)
            and _is_made_of(outcome.actual.strip(), [texts[each].strip() for each in parts])
            for (outcome, _), parts in zip(differences, stretches, strict=True)
        ]

    def _texts_within(self, ids: set[int]) -> dict[int, str]:
        """What each id adds to a decoding, which at the start would lose its space."""
        plain = tuple(self._pair.plain_ids[:1])
        word, *texts = self._reference.decoded([plain, *((*plain, index) for index in ids)])
        return {index: (text or "")[len(word or "") :] for index, text in zip(ids, texts, strict=True)}

    def _answers(self, op: Op, groups: Iterable[Iterable[Any]], form: type) -> dict[Any, Any]:
        inputs = list(dict.fromkeys(item for group in groups for item in group))
        answers = zip(inputs, self._pair.candidate.ask(op, inputs), strict=True)
        return {item: answer for item, answer in answers if isinstance(answer, form)}
