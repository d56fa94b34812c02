"""Works out what really kills an engine, so that an accepted crash or hang withholds nothing else.

A trial that the engine survives is cheap, and one that kills it costs a restart. So every character or id is
tried until one kills, and the run that begins there is confirmed at its two ends and at a few places between.
"""

import string
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any

import regex

from tokequiv.compare.outcome import LONG, NEAR_A_LIMIT, Outcome
from tokequiv.compare.pair import Pair
from tokequiv.excuse.trigger import Trigger, character_class, long_run
from tokequiv.inputs import unicode
from tokequiv.ops.answers import is_fatal

_MOST_DEATHS = {"crash": 150, "hang": 40}
"""That is a minute or two of restarts or timeouts, and enough for several ranges."""
_PACKED = 256
"""Survivors are tried this many in an input, so that all of Unicode takes seconds."""
_GALLOP, _SPOTS = 8, 3
"""A run is followed in steps that grow by this factor, and then tried at this many places within."""
_CLASSES = {
    r"\s\S": "a1. \né中",
    r"\p{L}": "aZé中",
    "a-zA-Z": "amZ",
    "a-z": "amz",
    r"\p{N}": "1٣²",
    "0-9": "059",
    r"\s": " \n\t\u3000",
    r"\p{P}": ".-。",
    r"\p{S}": "+€😀",
}
"""The widest first, each with members that must all kill for the class to count as deadly."""
_BELOW_THE_WITNESS = 0.9
"""A witness that is near a limit has a margin."""


class Deadly:
    def __init__(self, pair: Pair, witness: Outcome) -> None:
        """`witness` is a minimal input that killed an engine."""
        self._pair = pair
        self._witness = witness
        self._side = pair.candidate if witness.failure is witness.actual else pair.reference
        self._deaths = 0

    def extent(self, known: Trigger) -> Trigger:
        """A trigger that the witness holds, and with which an input has been seen to kill.

        The characters and ids of `known` are not tried again.
        """
        item = self._witness.input
        if not item or (len(item) >= LONG and not isinstance(item, str)):
            return Trigger.whole(item)
        if isinstance(item, str):
            return (
                Trigger(patterns=frozenset([self._run()]))
                if len(item) >= LONG
                else self._of_text(item, known)
            )
        pieces = self._pair.description.pieces if self._pair.description else ()
        if len(item) > 1:
            return Trigger.whole(item)
        ids = [index for index, piece in enumerate(pieces) if piece is not None and index not in known.ids]
        return Trigger(ids=frozenset({*item, *self._killers(ids, tuple)}))

    def within(self, trigger: Trigger) -> Trigger:
        """The trigger without its characters and long runs that do not kill. Version 1 guessed at those."""
        item = self._witness.input
        if not isinstance(item, str):
            return trigger
        if len(item) >= LONG and len(trigger.patterns) == 1:
            return replace(trigger, patterns=frozenset([self._run()]))
        at = next((at for at, char in enumerate(item) if char in trigger.code_points), None)
        if at is None or len(trigger.code_points) == 1:
            return trigger
        killers = self._killers(sorted(map(ord, trigger.code_points)), self._filler(item, at), unsure=True)
        return replace(trigger, code_points=frozenset(map(chr, killers)))

    @property
    def _spent(self) -> bool:
        return self._deaths >= _MOST_DEATHS[self._witness.kind]

    def _first_killer(self, inputs: Sequence[Any]) -> int | None:
        runner = self._side.runner
        timeout = runner.hasty_timeout if self._witness.kind == "hang" else None
        answers = self._side.ask_unguarded(self._witness.op, inputs, singly=True, timeout=timeout)
        found = next((at for at, answer in enumerate(answers) if is_fatal(answer)), None)
        self._deaths += found is not None
        return found

    def _kills(self, item: Any) -> bool:
        return self._first_killer([item]) is not None

    def _class_at(self, char: str, trial: Callable[[str], str]) -> str | None:
        """The widest class with this character, whose members all kill in its place."""
        fitting = (name for name in _CLASSES if regex.match(f"[{name}]", char))
        deadly = {char: True}

        def kills(member: str) -> bool:
            return (
                deadly[member] if member in deadly else deadly.setdefault(member, self._kills(trial(member)))
            )

        return next((f"[{name}]" for name in fitting if all(map(kills, _CLASSES[name]))), None)

    def _run(self) -> str:
        text = self._witness.input
        members = self._class_at(text[0], lambda char: char * len(text)) if len(set(text)) == 1 else None
        length = int(len(text) * _BELOW_THE_WITNESS) if len(text) > NEAR_A_LIMIT else len(text)
        return long_run(members or character_class(text), length)

    def _of_text(self, text: str, known: Trigger) -> Trigger:
        start, end = (
            "" if self._kills(trial) else anchor
            for trial, anchor in (("b" + text, r"\A"), (text + "b", r"\Z"))
        )
        if len(text) == 1 and not (start or end):
            scalars = {*range(0xD800), *range(0xE000, 0x110000)}.difference(map(ord, known.code_points))
            killers = self._killers(sorted(scalars), self._filler(text, 0))
            return Trigger(code_points=frozenset([text, *map(chr, killers)]))
        positions = []
        for at, char in enumerate(text):
            fill = self._filler(text, at)
            if char in string.printable or start or end:
                members = self._class_at(char, lambda new: fill([ord(new)]))  # noqa: B023 (it is used at once)
                positions.append(members or character_class(char))
            else:
                killers = self._killers(list(self._same_category(ord(char))), fill)
                positions.append(character_class([char, *map(chr, killers)]))
        return Trigger(patterns=frozenset([start + "".join(positions) + end]))

    @staticmethod
    def _filler(text: str, at: int) -> Callable[[Sequence[int]], str]:
        """It gives one input that has the text for each of some code points, with that one at this place."""
        return lambda codes: " ".join(text[:at] + chr(code) + text[at + 1 :] for code in codes)

    def _killers(
        self, numbers: list[int], fill: Callable[[Sequence[int]], Any], *, unsure: bool = False
    ) -> set[int]:
        """The code points or ids that kill. Those that the budget left untried count if `unsure` is set."""
        killers: set[int] = set()
        allowed = set(numbers)
        while numbers and not self._spent:
            packs = [numbers[start : start + _PACKED] for start in range(0, len(numbers), _PACKED)]
            if (pack := self._first_killer(list(map(fill, packs)))) is None:
                return killers
            alone = self._first_killer([fill([each]) for each in packs[pack]])
            numbers = numbers[pack * _PACKED + (_PACKED if alone is None else alone) :]
            if alone is not None:
                first, run = numbers[0], self._deadly_start(numbers, fill)
                numbers = numbers[len(run) :]
                alike = [each for each in self._same_category(first) if each > run[-1] and each in allowed]
                killers.update(run, self._deadly_start([first, *alike], fill))
                numbers = [each for each in numbers if each not in killers]
        return killers.union(numbers if unsure else ())

    def _same_category(self, code: int) -> Iterable[int]:
        is_text = isinstance(self._witness.input, str)
        return map(ord, unicode.in_categories(unicode.category(chr(code))) if is_text else "")

    def _deadly_start(self, numbers: list[int], fill: Callable[[Sequence[int]], Any]) -> list[int]:
        """The numbers up to the first that is seen not to kill, given that the very first does."""
        low, high, step = 0, len(numbers), 1
        while high - low > 1:
            at = min(low + step, high - 1) if high == len(numbers) else (low + high) // 2
            low, high = (at, high) if self._kills(fill([numbers[at]])) else (low, at)
            step *= _GALLOP
        spots = sorted({low * part // (_SPOTS + 1) for part in range(1, _SPOTS + 1)} - {0, low})
        survivor = next((at for at in spots if not self._kills(fill([numbers[at]]))), None)
        return numbers[:high] if survivor is None else self._deadly_start(numbers[:survivor], fill)
