"""What a case can ask for. Each call compares every candidate with the reference."""

from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

from tokequiv.adapters.kept_answers import KeptAnswers
from tokequiv.adapters.runner import weight
from tokequiv.audit.comparison import Batch, Comparison
from tokequiv.audit.options import AuditOptions
from tokequiv.compare import structure_inputs
from tokequiv.compare.judges.table import JUDGES
from tokequiv.compare.ledger import Heading, Line
from tokequiv.compare.side import Side
from tokequiv.formats.cache import Cache
from tokequiv.inputs.corpora import Entry
from tokequiv.inputs.plan import Plan
from tokequiv.ops.answers import Ids
from tokequiv.ops.decode import Decode
from tokequiv.ops.encode import Encode
from tokequiv.ops.history import History
from tokequiv.ops.operation import Op

EITHER = (False, True)
"""Given for an option, it is compared at both values."""
Choice = bool | Sequence[bool]
_BATCH_WEIGHT = 90_000
"""A batch is just small enough to go to an engine in one request."""
_AHEAD = 2
"""The engines may have this many batches in hand while the next is made, so that neither waits."""


def _values(choice: Choice) -> Sequence[bool]:
    return (choice,) if isinstance(choice, bool) else choice


def batched(items: Iterable[Any], size: Callable[[Any], int] = weight) -> Iterator[list[Any]]:
    batch: list[Any] = []
    total = 0
    for item in items:
        batch.append(item)
        total += size(item)
        if total >= _BATCH_WEIGHT:
            yield batch
            batch, total = [], 0
    if batch:
        yield batch


def _by_operation(history: History, *answers: Sequence[list[Any]]) -> dict[Op, list[list[Any]]]:
    """The inputs of all its requests, and each side's answers to them."""
    joined: dict[Op, list[list[Any]]] = defaultdict(lambda: [[] for _ in range(1 + len(answers))])
    for (op, inputs), *given in zip(history, *answers, strict=True):
        for column, part in zip(joined[op], (inputs, *given), strict=True):
            column += part
    return joined


@dataclass(frozen=True)
class Checker:
    name: str
    reference: Side
    candidates: Sequence[Comparison]
    plan: Plan
    options: AuditOptions
    ordinary: dict[str, tuple[int, int]]
    """By language, the number of ordinary texts and of their tokens. The audit's checks share it."""
    cache: Cache
    kept: KeptAnswers
    """The reference's answers in this check of an earlier audit. Explanation always asks it afresh."""
    only_encoding: bool = False
    frugal: bool = False
    """The reference answers before a candidate begins, and each frees its memory after every batch."""

    @property
    def comparisons(self) -> list[Comparison]:
        """The candidates that still run."""
        return [each for each in self.candidates if not each.stopped]

    def each(self) -> Iterator[tuple["Checker", Comparison]]:
        """For a check whose inputs depend on the candidate: a checker for each one alone."""
        return ((replace(self, candidates=[each]), each) for each in self.comparisons)

    def encodes_alike(
        self, texts: Iterable[str], *, add_special: Choice = False, parse_special: Choice = True
    ) -> None:
        self.ask([Encode(*both) for both in product(_values(add_special), _values(parse_special))], texts)

    def decodes_alike(self, id_lists: Iterable[Sequence[int]], *, skip_special: Choice = False) -> None:
        self.ask([Decode(skip) for skip in _values(skip_special)], map(tuple, id_lists))

    def ask(self, ops: Sequence[Op], inputs: Iterable[Any]) -> None:
        if not self.comparisons:  # before the first input is made
            return
        self._stream(
            Batch(self.name, op, items, also_under=frozenset(ops)) for items in batched(inputs) for op in ops
        )

    def ask_ordinary(self, ops: Sequence[Op], labelled: Iterable[tuple[Any, str]]) -> None:
        """Each input comes with the language of the ordinary text that it is."""
        for rows in batched(labelled, lambda row: weight(row[0])):
            languages = defaultdict(list)
            for item, language in rows:
                languages[item].append(language)
            self._stream(Batch(self.name, op, list(languages), languages, frozenset(ops)) for op in ops)

    def ask_in_order(self, history: History) -> None:
        """Sends each request just as it is. The answers are then booked by operation, as large batches.

        After a death they are booked at once, so that the rest can go on without what is deadly.
        """
        first = self.reference.play(history, kept=self.kept)
        started = [(each, each.pair.candidate.play(history)) for each in self.comparisons]
        expected = first.result()
        while len(expected) < len(history):
            expected += self.reference.play(history[len(expected) :], kept=self.kept).result()
        ops = frozenset(each.op for each in history)
        for comparison, playing in started:
            done = 0
            with comparison.guarded(self.name):
                while actual := playing.result():
                    part = slice(done, done := done + len(actual))
                    for op, (inputs, ours, theirs) in _by_operation(
                        history[part], expected[part], actual
                    ).items():
                        comparison.take(Batch(self.name, op, inputs, also_under=ops), ours, theirs)
                    playing = comparison.pair.candidate.play(() if comparison.stopped else history[done:])

    def _stream(self, batches: Iterable[Batch]) -> None:
        """Sends the batches to all engines side by side. The reference answers once for all candidates."""
        waiting: deque[list[Callable[[], None]]] = deque()
        for batch in batches:
            if not self.comparisons:
                break
            if self.only_encoding and isinstance(batch.op, Decode):
                continue
            if batch.op.name in JUDGES:
                for comparison in self.comparisons:
                    with comparison.guarded(self.name, goes_on=True):
                        comparison.compare(batch)
                continue
            expected = self.reference.submit(batch.op, batch.inputs, kept=self.kept)
            if self.frugal:
                self.reference.give_back().result()
            waiting.append([each.submit(batch, expected) for each in self.comparisons])
            if self.frugal:
                self.give_back()
            for collect in waiting.popleft() if len(waiting) > _AHEAD else ():
                collect()
        for collect in (each for sent in waiting for each in sent):
            collect()

    def give_back(self) -> list[Future[None]]:
        return [self.reference.give_back(), *(each.pair.candidate.give_back() for each in self.comparisons)]

    def ids_of(self, texts: Iterable[str], *, add_special: bool = False) -> Iterator[Ids]:
        """The reference's ids for each text that it encodes."""
        for batch in batched(texts):
            yield from (ids for ids in self._encoded(batch, Encode(add_special)) if ids is not None)

    def ids_of_one(self, text: str) -> Ids:
        """Empty if the reference does not encode it."""
        return next(self.ids_of([text]), ())

    def _encoded(self, texts: Sequence[str], op: Encode) -> list[Ids | None]:
        answers = self.reference.ask(op, texts, kept=self.kept)
        if self.reference.cannot(op):
            answers = self.reference.ask(op.flipped("add_special"), texts, kept=self.kept)
        return [tuple(ids) if isinstance(ids, list) else None for ids in answers]

    def ordinary_texts_alike(self, entries: Iterable[Entry]) -> None:
        """Encoding and decoding, counted by language to tell how much each finding matters."""
        for rows in batched(
            ((each.text, each.language or "other") for each in entries), lambda row: weight(row[0])
        ):
            self.ask_ordinary([Encode(add) for add in EITHER], rows)
            encodings = self._encoded([text for text, _ in rows], Encode())
            encoded = [(ids, name) for ids, (_, name) in zip(encodings, rows, strict=True) if ids is not None]
            self.ask_ordinary([Decode()], encoded)
            for ids, language in encoded:
                texts, tokens = self.ordinary.get(language, (0, 0))
                self.ordinary[language] = (texts + 1, tokens + len(ids))

    def structural_differences_show(self, *stages: str) -> None:
        """For each difference between the two descriptions in these stages, tries inputs made to show it."""
        for checker, comparison in self.each():
            ledger, pair = comparison.ledger, comparison.pair
            ours, theirs = pair.reference.description, pair.candidate.description
            if not ours or not theirs:
                ledger.skip(self.name, "one side has no file to read")
                continue
            for stage in sorted((ours.unstored | theirs.unstored).intersection(stages)):
                ledger.skip(self.name, f"the format does not store the {stage}")
            if found := [each for each in pair.differences if each.stage in stages]:
                arguments = (found, (ours, theirs), self.plan)
                checker.encodes_alike([Encode.plainest], add_special=EITHER)
                checker.encodes_alike(structure_inputs.texts_for(*arguments))
                checker.encodes_alike(structure_inputs.added_texts_for(*arguments), parse_special=EITHER)
                checker.decodes_alike(structure_inputs.ids_for(*arguments), skip_special=EITHER)
            elif not set(stages) <= ours.unstored | theirs.unstored:  # the descriptions themselves agree
                ledger.expect(self.name, 1)
                ledger.book(Line(self.name, "describe", Heading.AGREED))
