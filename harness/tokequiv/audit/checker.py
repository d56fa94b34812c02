"""What a case can ask for. Each call compares every candidate with the reference."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import product
from typing import TYPE_CHECKING, Any

from tokequiv.audit.batches import Conveyor, batched
from tokequiv.audit.comparison import Comparison
from tokequiv.compare import structure_inputs
from tokequiv.compare.question import Outcome, Question, decoding, encoding
from tokequiv.compare.shrink import shrink_all
from tokequiv.compare.tolerance import tolerated_by
from tokequiv.inputs.corpora import Entry

if TYPE_CHECKING:
    from tokequiv.audit.session import Audit

EITHER = (False, True)
"""Given for an option, it is compared at both values."""
Choice = bool | Sequence[bool]


def _values(choice: Choice) -> Sequence[bool]:
    return (choice,) if isinstance(choice, bool) else choice


class Checker:
    def __init__(self, audit: "Audit", name: str, only: Comparison | None = None) -> None:
        self.audit = audit
        self.name = name
        self._only = only

    @property
    def comparisons(self) -> list[Comparison]:
        """The candidates that still run."""
        chosen = [self._only] if self._only else self.audit.comparisons.values()
        return [
            comparison
            for comparison in chosen
            if not (comparison.stopped or comparison.left_out_of(self.name))
        ]

    def encodes_alike(
        self, texts: Iterable[str], *, add_special: Choice = False, parse_special: Choice = True
    ) -> None:
        both = product(_values(add_special), _values(parse_special))
        self.ask([encoding(add_special=add, parse_special=parse) for add, parse in both], texts)

    def decodes_alike(self, id_lists: Iterable[Sequence[int]], *, skip_special: Choice = False) -> None:
        self.ask([decoding(skip_special=skip) for skip in _values(skip_special)], map(tuple, id_lists))

    def ask(self, questions: Sequence[Question], inputs: Iterable[Any], *, labelled: bool = False) -> None:
        """`labelled` inputs come each with the language of the ordinary text that it is."""
        conveyor = Conveyor(self.audit.reference)
        for batch in batched(inputs, labelled=labelled):
            languages = defaultdict(list)
            for item, language in batch if labelled else ():
                languages[item].append(language)
            items = [item for item, _ in batch] if labelled else batch
            for question in questions:
                conveyor.submit(self.name, self.comparisons, question, items, languages)
            if not self.comparisons:
                break
        conveyor.drain()

    def ids_of(self, texts: Iterable[str], *, add_special: bool = False) -> Iterator[tuple[int, ...]]:
        """The reference's ids for each text that it encodes."""
        for batch in batched(texts):
            answers = self.audit.reference.ask(encoding(add_special=add_special), batch)
            yield from (tuple(ids) for ids in answers if isinstance(ids, list))

    def ordinary_texts_alike(self, entries: Iterable[Entry]) -> None:
        """Encoding and decoding, counted by language to tell how much each finding matters."""
        for batch in batched(((entry.text, entry.language or "other") for entry in entries), labelled=True):
            self.ask([encoding(add_special=add) for add in EITHER], batch, labelled=True)
            answers = self.audit.reference.ask(encoding(), [text for text, _ in batch])
            encoded = [
                (tuple(ids), name)
                for ids, (_, name) in zip(answers, batch, strict=True)
                if isinstance(ids, list)
            ]
            self.ask([decoding()], encoded, labelled=True)
            for ids, language in encoded:
                texts, tokens = self.audit.ordinary.get(language, (0, 0))
                self.audit.ordinary[language] = (texts + 1, tokens + len(ids))

    def _each(self) -> Iterator[tuple["Checker", Comparison]]:
        return ((Checker(self.audit, self.name, each), each) for each in self.comparisons)

    def structural_differences_show(self, *stages: str) -> None:
        """For each difference between the two descriptions in these stages, tries inputs made to show it."""
        plan = self.audit.plan
        for checker, comparison in self._each():
            ours, theirs = comparison.pair.reference.description, comparison.pair.candidate.description
            if not ours or not theirs:
                comparison.skip(self.name, "one side has no file to read")
                continue
            for stage in sorted((ours.unstored | theirs.unstored).intersection(stages)):
                comparison.skip(self.name, f"the format does not store the {stage}")
            if not set(stages) <= ours.unstored | theirs.unstored:
                comparison.tallies[self.name].inputs += 1  # the descriptions themselves
            found = [each for each in comparison.casebook.theory.differences if each.stage in stages]
            arguments = (found, (ours, theirs), plan)
            checker.encodes_alike(structure_inputs.texts_for(*arguments))
            checker.encodes_alike(structure_inputs.added_texts_for(*arguments), parse_special=EITHER)
            checker.decodes_alike(structure_inputs.ids_for(*arguments), skip_special=EITHER)

    def round_trips_alike(self, texts: Sequence[str]) -> None:
        """Each side's ids are decoded by both. What a trip loses on both sides alike is the rule `lossy`."""
        self.encodes_alike(texts)
        self.decodes_alike(self.ids_of(texts))
        for checker, comparison in self._each():
            with comparison.guarded():
                encoded = comparison.casebook.ask_safely(encoding(), texts)
                known = range(len(self.audit.plan.description.pieces)) if self.audit.plan.description else ()
                own = [
                    each.actual for each in encoded if each.differs and all(i in known for i in each.actual)
                ]
                checker.decodes_alike(own)
                self._count_lossy(comparison, texts)

    def _count_lossy(self, comparison: Comparison, texts: Sequence[str]) -> None:
        casebook = comparison.casebook

        def lossy(trials: Sequence[str]) -> list[Outcome | None]:
            agreed = [each for each in casebook.ask_safely(encoding(), trials) if not each.differs]
            asked = casebook.ask_safely(decoding(), list({tuple(each.expected): None for each in agreed}))
            decoded = {
                each.input: each for each in asked if not each.differs or tolerated_by(casebook.pair, each)
            }
            trips = {each.input: decoded.get(tuple(each.expected)) for each in agreed}
            return [
                Outcome(encoding(), text, trip.expected, trip.actual)
                if (trip := trips.get(text)) and text not in (trip.expected, trip.actual)
                else None
                for text in trials
            ]

        if lost := [outcome for outcome in lossy(texts) if outcome]:
            cause = casebook.tolerated("lossy")
            cause.op = "roundtrip"
            cause.counts[self.name] += len(lost)
            shortest = min(lost, key=lambda outcome: len(outcome.input))
            cause.shown_by(shrink_all([shortest], comparison.triage.shrinker, lossy)[0], minimal=True)
