"""Version 1 of the probes: fixed inputs around an entry's trigger, whose answers the entry pins.

Accept files hold digests of the answers, so nothing here may change: other probes are another version.

Each digest stands for a group of probes. For an encoding or a decoding it covers what the trigger does to the
answer: the part that differs from the candidate's answer without it. So a fault in the ordinary text of a
probe is a finding of its own, and does not unpin every entry.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cache, cached_property
from itertools import chain, compress, groupby, repeat
from typing import Any, NamedTuple

from tokequiv.compare.judges.table import JUDGES, Judges
from tokequiv.compare.outcome import Outcome
from tokequiv.compare.structure import digest
from tokequiv.excuse.trigger import Trigger
from tokequiv.inputs import serving
from tokequiv.inputs.conversations import basic_conversations, one_text_conversations
from tokequiv.ops.answers import Failure, NoAnswer, Unsupported, is_fatal, parting
from tokequiv.ops.decode import Decode
from tokequiv.ops.encode import Encode
from tokequiv.ops.operation import Op

_SENTENCE = "The quick brown fox, 12 years old, is not at home."
_LONG = " It was late, and the 3 of them walked on." * 80
"""About a thousand tokens, which is past the usual limits."""
_PLACES = (
    *("{}", "{}{}", "{}the", "the{}", "{} at both ends {}", "It is the be{}st of its kind, they say."),
    *("The cat sat {} on the mat.", "a{}b" + _LONG, _LONG + " a{}b"),
)
_NEIGHBOURS = (
    *("1{}23", "A{}Bc", "a.{}, b", "{}'s", "a{} b c", "a {}b c", "a  {}  b", "a\n{}\nb\nc d", "a\t{}\tb"),
    *("é{}é", "中{}文", "😀{}😀", "a{}\u0301", "a{}{}{}{}{}b", "a{}b c{}d e{}f g"),
)
_SCRIPTS = (
    *("今天天气很好{}我们一起去公园散步然后回家吃晚饭", "きょうはいい天気{}なのでみんなでこうえんへいきます"),
    *("วันนี้อากาศดีมาก{}เราจึงไปเดินเล่นที่สวน", "ថ្ងៃនេះអាកាសធាតុល្អ{}យើងទៅដើរលេងនៅសួនច្បារ"),
    *(
        "오늘은 날씨가 좋아{}서 공원에 갑니다",
        "आज मौसम अच्छा{}है और हम घूमने जाते हैं",
        "الطقس جميل{}اليوم فنذهب إلى الحديقة",
    ),
    *("Сегодня хорошая{}погода, и мы идём гулять", "Σήμερα έχει {} ωραίο καιρό και βγαίνουμε"),
)
"""Ports have other paths for text that is not ASCII, and in a script without spaces a word reaches far."""
_DEADLY_PLACES = {"hang": _PLACES[6:7], "crash": (_PLACES[1], *_PLACES[4:8])}
"""Each of these costs a timeout or a restart."""
_CELL = "a{}b {}'s"
"""Every member of a trigger is tried in this."""
_SAMPLED, _SAMPLED_IF_DEADLY = 6, 3
"""This many members are tried in every place. A deadly one costs a restart, so it is only tried once."""
_GROUPS = 12
"""All members share this many digests, so that an entry stays a few lines long."""
_MOST_CELLS = 10_000
"""More members than this share their cells, so that all of Unicode takes seconds."""
_LONG_INPUT = 1000
"""A trigger longer than this is about its length, and not about its neighbours."""
_DIGITS = 4
"""A changed answer keeps its digest once in 65,536 times, and few changes touch only one group."""
NOTHING_PINNED = "-"
"""It stands for the digest where the candidate lacks the options, or fails on a long run."""


class Probe(NamedTuple):
    op: Op
    input: Any
    control: Any = None
    """The input without the trigger."""
    long_run: bool = False
    """A port that cuts one up in the wrong place may read stray memory, so its failures come and go."""


def _spread(items: Sequence[Any], count: int) -> list[Any]:
    """The first and the last, and others at even distances."""
    last = len(items) - 1
    return (
        [items[at] for at in sorted({step * last // (count - 1) for step in range(count)})] if items else []
    )


def _grouped(probes: Sequence[Probe]) -> Iterator[list[Probe]]:
    size = 1 + (len(probes) - 1) // _GROUPS
    return (list(probes[start : start + size]) for start in range(0, len(probes), size or 1))


def _packed(members: Sequence[Any]) -> Iterator[Any]:
    size = 1 + len(members) // _MOST_CELLS
    packs = (members[start : start + size] for start in range(0, len(members), size))
    return (" ".join(pack) if isinstance(pack[0], str) else tuple(chain(*pack)) for pack in packs)


def _effect(control: Any, answer: Any) -> Any:
    if isinstance(answer, Failure | NoAnswer):
        return answer.kind if isinstance(answer, Failure) else None
    return parting(control, answer) if isinstance(control, list | str) else answer


class Probes:
    def __init__(self, judges: Judges) -> None:
        self._judges = judges
        self._pair = judges.pair
        self.ids_of = cache(self._ids_of)

    def _ids_of(self, text: str) -> tuple[int, ...]:
        return tuple(self._judges.reference.encoded([text])[0] or ()) if text else ()

    @cached_property
    def model(self) -> str:
        """It tells the entries of one tokenizer from those of another, where they share a file."""
        answers = (
            self._judges.reference.ask(op, [_SENTENCE])[0] for op in (Encode(), Encode(add_special=True))
        )
        return digest(next((ids for ids in answers if isinstance(ids, list)), None))

    def answers(self, witness: Outcome, trigger: Trigger) -> list[str]:
        """The digests that an entry stores."""
        if witness.kind == "crash":  # a replay's probes go to a new process too, and a memory fault can tell
            self._pair.candidate.restart()
        return [self._pin(group, trigger)[0] for group in self._groups(witness, trigger)]

    def first_changed(self, witness: Outcome, trigger: Trigger, pinned: Sequence[str]) -> list[Probe]:
        """The first group that has another digest now, if any. Probes answered unlike the rest come first."""
        for group, old in zip(self._groups(witness, trigger), chain(pinned, repeat("")), strict=False):
            new, effects = self._pin(group, trigger)
            if new != old and NOTHING_PINNED not in (new, old):
                counts = Counter(map(repr, effects))
                ranked = sorted(zip(group, effects, strict=True), key=lambda row: counts[repr(row[1])])
                return [probe for probe, _ in ranked]
        return []

    def _groups(self, witness: Outcome, trigger: Trigger) -> Iterator[list[Probe]]:
        op, item = witness.op, witness.input
        if not op.has_probes:
            return
        members = self._members(op, trigger)
        if is_fatal(witness.failure):
            if len(op.tokens_in(item)) <= _LONG_INPUT:
                yield from ([self._placed(op, item, each)] for each in _DEADLY_PLACES[witness.kind])
            for acting, items in members.items() if witness.kind == "crash" else ():
                yield from (
                    [Probe(acting, each)] for each in _spread(items, _SAMPLED_IF_DEADLY) if each != item
                )
            return
        places = self._places(witness.op.tokens_in(item))
        around = {repr(probe.input): probe for probe in (self._placed(op, item, each) for each in places)}
        yield from ([probe] for probe in around.values())
        yield from ([self._placed(op, item, each)] for each in _SCRIPTS)
        for other in op.variants():
            yield [self._placed(other, item, each) for each in places[: len(_PLACES)]]
        for acting, items in members.items() if members != {op: [item]} else ():
            for member in _spread(items, _SAMPLED):
                yield [self._placed(acting, member, each) for each in self._places(member)]
            if len(items) > _SAMPLED:
                yield from _grouped([self._placed(acting, each, _CELL) for each in _packed(items)])
        yield from _grouped([Probe(op, each) for each in self._usual_inputs(op)])

    def _places(self, item: Sequence[Any]) -> list[str]:
        if len(item) > _LONG_INPUT:
            return list(_PLACES)
        added = description.added if (description := self._pair.reference.description) else ()
        special = next((each.content for each in added if each.special and "{}" not in each.content), None)
        return [*_PLACES, *_NEIGHBOURS, *([f"{special}{{}}{special} a"] if special else [])]

    def _placed(self, op: Op, item: Any, place: str) -> Probe:
        parts = place.split("{}")
        control = None if op.name in JUDGES else op.placed(item[:0], parts, self.ids_of)
        return Probe(op, op.placed(item, parts, self.ids_of), control, len(item) > _LONG_INPUT)

    def _members(self, op: Op, trigger: Trigger) -> dict[Op, list[Any]]:
        texts = [*map(chr, sorted(map(ord, trigger.code_points))), *sorted(trigger.strings)]
        id_lists = [*zip(sorted(trigger.ids)), *sorted(trigger.id_runs)]
        members: dict[Op, list[Any]] = {}
        for plain, items in ((Encode(), texts + trigger.pattern_examples()), (Decode(), id_lists)):
            needed = (name for name in trigger.needs.get(plain.name, ()) if name in plain.options)
            if items:
                members[op if op.name == plain.name else plain.flipped(*needed)] = items
        return members

    def _usual_inputs(self, op: Op) -> Sequence[Any]:
        """A feature of a serving check has no members, so its entry is tried on these."""
        if op.name == "chat":
            return [*basic_conversations(), *one_text_conversations()]
        if op.name == "stream":
            return list(serving.cut_everywhere(map(self.ids_of, serving.SHORT_TEXTS)))
        return serving.pairs() if op.name == "pair" else ()

    def _pin(self, group: Sequence[Probe], trigger: Trigger) -> tuple[str, list[Any]]:
        """The digest of a group, and what it covers of each answer."""
        effects: list[Any] = []
        for op, same in groupby(group, lambda probe: probe.op):
            _, inputs, controls, long_runs = zip(*same, strict=True)
            if op.name in JUDGES:
                effects += self._judged(op, inputs, trigger)
                continue
            distinct = [each for each in dict.fromkeys(inputs + controls) if each is not None]
            given = dict(zip(distinct, self._pair.candidate.ask_unguarded(op, distinct), strict=True))
            shaky = any(isinstance(given[each], Failure) for each in compress(inputs, long_runs))
            if shaky or all(isinstance(each, Unsupported) for each in given.values()):
                return NOTHING_PINNED, [None] * len(group)
            effects += [_effect(given.get(c), given[i]) for i, c in zip(inputs, controls, strict=True)]
        return digest(effects)[:_DIGITS], effects

    def _judged(self, op: Op, inputs: Sequence[Any], trigger: Trigger) -> Iterator[Any]:
        """The difference of each input that shows one of the trigger's features. Others have other causes."""
        for each in self._judges.look(op, inputs, dict.fromkeys(sorted(trigger.features), "")):
            if trigger.features.isdisjoint(symptom.feature for symptom in each.symptoms or ()):
                yield None
            else:  # the features of a stop say all that there is to it
                yield op.name == "stop" or _effect(each.expected, each.actual)
