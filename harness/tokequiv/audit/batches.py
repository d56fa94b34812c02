"""Streams inputs through all engines side by side. The reference answers once for all candidates."""

from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Any

from tokequiv.adapters.runner import NoAnswer, weight
from tokequiv.audit.comparison import Comparison
from tokequiv.compare.question import Question
from tokequiv.compare.side import Side

_BATCH_WEIGHT = 90_000
_AHEAD = 2
"""Batches that the engines may have in hand while the next is made."""


@dataclass(frozen=True)
class _Submitted:
    check: str
    question: Question
    inputs: Sequence[Any]
    languages: Mapping[Any, Sequence[str]]
    expected: Future[list[Any]]
    actual: Sequence[tuple[Comparison, set[int], Future[list[Any]]]]


def batched(items: Iterable[Any], *, labelled: bool = False) -> Iterator[list[Any]]:
    batch: list[Any] = []
    total = 0
    for item in items:
        batch.append(item)
        total += weight(item[0] if labelled else item)
        if total >= _BATCH_WEIGHT:
            yield batch
            batch, total = [], 0
    if batch:
        yield batch


class Conveyor:
    def __init__(self, reference: Side) -> None:
        self._reference = reference
        self._queue: deque[_Submitted] = deque()

    def submit(
        self,
        check: str,
        comparisons: Sequence[Comparison],
        question: Question,
        inputs: Sequence[Any],
        languages: Mapping[Any, Sequence[str]],
    ) -> None:
        actual = []
        for comparison in comparisons:
            held = comparison.held_back(question, inputs)
            sent = [item for at, item in enumerate(inputs) if at not in held] if held else inputs
            actual.append((comparison, held, comparison.pair.candidate.submit(question, sent)))
        expected = self._reference.submit(question, inputs)
        self._queue.append(_Submitted(check, question, inputs, languages, expected, actual))
        while len(self._queue) > _AHEAD:
            self._collect(self._queue.popleft())

    def drain(self) -> None:
        while self._queue:
            self._collect(self._queue.popleft())

    def _collect(self, batch: _Submitted) -> None:
        for comparison, held, future in batch.actual:
            if comparison.stopped:
                comparison.skip(batch.check, comparison.stopped)
                continue
            with comparison.guarded():
                actual = future.result()
                if held:
                    given = iter(actual)
                    actual = [
                        NoAnswer.NOT_RUN if at in held else next(given) for at in range(len(batch.inputs))
                    ]
                columns = (batch.inputs, batch.expected.result(), actual)
                comparison.take(batch.check, batch.question, columns, batch.languages)
