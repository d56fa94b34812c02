"""Every judge of one pair, behind one call."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from tokequiv.compare.judges.answers import Answers, ask_both
from tokequiv.compare.judges.as_saved import AsSavedJudge
from tokequiv.compare.judges.chat import ChatJudge
from tokequiv.compare.judges.judge import Judge, Known, Tolerated
from tokequiv.compare.judges.load import LoadJudge
from tokequiv.compare.judges.not_unicode import NotUnicodeJudge
from tokequiv.compare.judges.offsets import OffsetsJudge
from tokequiv.compare.judges.pair import PairJudge
from tokequiv.compare.judges.recorded import RecordedJudge
from tokequiv.compare.judges.stop import StopJudge
from tokequiv.compare.judges.stream import StreamJudge
from tokequiv.compare.judges.time import TimeJudge
from tokequiv.compare.outcome import Outcome
from tokequiv.compare.pair import Pair
from tokequiv.ops.operation import Op

JUDGES: Mapping[str, type[Judge]] = {
    "stop": StopJudge,
    "chat": ChatJudge,
    "stream": StreamJudge,
    "pair": PairJudge,
    "load": LoadJudge,
    "offsets": OffsetsJudge,
    "as_saved": AsSavedJudge,
    "encode_bytes": NotUnicodeJudge,
    "timed_encode": TimeJudge,
    "timed_decode": TimeJudge,
}
"""By operation. One that is not listed agrees where its answers are equal."""


class Judges:
    def __init__(self, pair: Pair, reference: Answers, tolerated: Tolerated) -> None:
        self.pair = pair
        self.reference = reference
        self.candidate = Answers(pair.candidate, keeps_asides=True)
        recorded = dict.fromkeys(("chat", "stream", "pair") if pair.recorded else (), RecordedJudge)
        self._judges: dict[str, Judge] = {
            name: kind(pair, reference, self.candidate, tolerated)
            for name, kind in {**JUDGES, **recorded}.items()
        }

    def __getitem__(self, name: str) -> Any:
        return self._judges[name]

    def look(self, op: Op, items: Sequence[Any], known: Known | None = None) -> list[Outcome]:
        if op.name in JUDGES:
            return self._judges[op.name].look(op, items, known or {})
        return self.pair.ask_past_crashes(op, items)

    def ask_aside(self, op: Op, items: Sequence[Any]) -> list[Outcome]:
        """Asks for encodings or decodings that no case made. They are booked all the same."""
        return ask_both(self.reference, self.candidate, op, items)

    @contextmanager
    def unbooked(self) -> Iterator[None]:
        """Nothing that the candidate answers in here becomes an aside."""
        kept, self.candidate.keeps_asides = self.candidate.keeps_asides, False
        try:
            yield
        finally:
            self.candidate.keeps_asides = kept

    def take_asides(self) -> dict[Op, list[Outcome]]:
        """The candidate's answers that are still to be booked, with the reference's beside them."""
        given: dict[Op, dict[Any, Any]] = defaultdict(dict)
        for op, item, answer in self.candidate.asides:
            given[op][item] = answer
        self.candidate.asides.clear()
        return {
            op: [
                Outcome(op, *row)
                for row in zip(rows, self.reference.ask(op, list(rows)), rows.values(), strict=True)
            ]
            for op, rows in given.items()
        }

    def take_gaps(self) -> list[str]:
        """What the judges could not compare, since the last call, in inputs that they compared otherwise."""
        gaps = [gap for judge in self._judges.values() for gap in sorted(judge.gaps)]
        for judge in self._judges.values():
            judge.gaps.clear()
        return gaps

    @property
    def notes(self) -> list[str]:
        return [note for judge in self._judges.values() for note in judge.notes]

    def close(self) -> None:
        for judge in self._judges.values():
            judge.close()
