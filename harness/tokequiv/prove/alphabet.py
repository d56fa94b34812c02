"""Sorts all code points into the few classes that some patterns tell apart.

What an atom such as `\\p{L}` matches depends on the engine's Unicode tables and case folding, so the engine
is asked. It splits a text of all code points into runs that match and runs that do not, and keeps only the
ends of each run. It is then asked about one character of each run. Code points that no atom tells apart
are one class, and an automaton needs to read only classes.
"""

from collections.abc import Iterable, Sequence
from functools import cache
from typing import TYPE_CHECKING, Any

from tokequiv.adapters.library import open_library
from tokequiv.adapters.stepwise import Stepwise
from tokequiv.errors import TokequivError
from tokequiv.formats.description import Description, Step
from tokequiv.formats.steps import split_step
from tokequiv.inputs.patterns import is_scalar
from tokequiv.inputs.utf8 import CONTINUATIONS, lacking, text_of
from tokequiv.prove.argument import Clock, UndecidedError
from tokequiv.prove.regex_syntax import ANY, Atom

if TYPE_CHECKING:
    from numpy.typing import NDArray

DIGIT, PUNCTUATION, WHITESPACE = Atom("Digits"), Atom("Punctuation"), Atom("WhitespaceSplit")
"""What those steps match. They do not use the regex engine's tables."""
_BUILT_IN: dict[Atom, tuple[Step, Step]] = {
    DIGIT: ({"individual_digits": False}, {"individual_digits": True}),
    PUNCTUATION: ({"behavior": "Contiguous"}, {"behavior": "Isolated"}),
    WHITESPACE: ({}, {}),
}
_ONLY_THE_ENDS = split_step(r"(?<=[\s\S])[\s\S]+(?=[\s\S])") | {"behavior": "Removed"}
_CODE_POINTS = 0x110000
_BLOCK = 1 << 13
"""Characters in one text. The regex engine keeps a way back for each character of a run."""
_READABLE = "a0 \n.A\t'\r"
"""A class is written as the first of these that it holds."""
_FIRST_OF_LENGTH = {2: 0x80, 3: 0x800, 4: 0x10000, 5: _CODE_POINTS}
"""The first code point with so many bytes of UTF-8."""


def engine() -> Stepwise:
    return Stepwise(open_library("tokenizers"), "a stage")


@cache
def all_characters() -> tuple[str, ...]:
    """In order, in blocks."""
    import numpy as np

    text = np.r_[0:0xD800, 0xE000:_CODE_POINTS].astype("<u4").tobytes().decode("utf-32-le")
    return tuple(text[at : at + _BLOCK] for at in range(0, len(text), _BLOCK))


def _words(steps: Sequence[Step], texts: Sequence[str]) -> list[list[Any]]:
    try:
        return engine().stages(Description("BPE", (), pre_tokenizer=steps)).words(texts)
    except TokequivError as error:
        raise UndecidedError(f"The prover could not measure {error}") from None


@cache
def _runs(atom: Atom) -> tuple[list[int], list[bool]]:
    """The first code point of each run, and whether the atom matches there."""
    if atom == ANY:
        return [0], [True]
    if atom.literal and not atom.folded:
        return [0, ord(atom.literal), ord(atom.literal) + 1], [False, True, False]
    if atom in _BUILT_IN:
        in_runs, singly = ({"type": atom.source, **options} for options in _BUILT_IN[atom])
    else:
        regex = f"(?{'i' * atom.folded}:{atom.source})"
        in_runs, singly = split_step(f"{regex}+"), split_step(regex) | {"behavior": "Removed"}
    ends = "".join(word for words in _words([in_runs, _ONLY_THE_ENDS], all_characters()) for word in words)
    starts = sorted(filter(is_scalar, {0, 0xE000, *map(ord, ends), *(ord(end) + 1 for end in ends)}))
    doubled = [chr(code) * 2 for code in starts]
    return starts, [words != [text] for text, words in zip(doubled, _words([singly], doubled), strict=True)]


class Alphabet:
    """Classes are numbered from 0, the most readable first."""

    def __init__(self, atoms: Iterable[Atom], absent: Iterable[str], clock: Clock) -> None:
        """The `absent` characters are in no text, and so in no class."""
        import numpy as np

        runs = {}
        for atom in dict.fromkeys((ANY, *atoms)):
            clock.check()
            runs[atom] = _runs(atom)
        starts = np.unique(np.concatenate([each for each, _ in runs.values()]))
        starts = starts[starts < _CODE_POINTS]
        table = np.array([np.array(on)[np.searchsorted(at, starts, "right") - 1] for at, on in runs.values()])
        kinds, kind_of_run = np.unique(table, axis=1, return_inverse=True)
        kind_of = np.repeat(kind_of_run.ravel().astype(np.int32), np.diff(starts, append=_CODE_POINTS))
        kind_of[0xD800:0xE000] = kind_of[[*map(ord, absent)]] = -1
        examples: dict[int, str] = {}
        for code in (*map(ord, _READABLE), *range(0x21, 0x7F), *range(0xA1, 0x100), *starts.tolist()):
            examples.setdefault(int(kind_of[code]), chr(code))
        for kind, code in _first_of_each(kind_of, range(_CODE_POINTS)).items():
            examples.setdefault(kind, chr(code))
        examples.pop(-1, None)
        numbers = np.full(kinds.shape[1] + 1, -1, np.int32)
        numbers[list(examples)] = range(len(examples))
        self._class_of: NDArray[np.int32] = numbers[kind_of]
        self.examples = list(examples.values())
        """A character of each class."""
        self.matching = {
            atom: frozenset(number for number, kind in enumerate(examples) if row[kind])
            for atom, row in zip(runs, kinds, strict=True)
        }
        """The classes that each atom matches."""

    def classes_of(self, text: str) -> tuple[int, ...]:
        """An absent character is -1."""
        return tuple(map(self._class_of.item, map(ord, text)))

    def completions(self, data: bytes) -> list[str]:
        """Texts around bytes that may start and end inside a character: one for each choice of classes."""
        if (text := text_of(data)) is not None:
            return [text]
        loose = len(data) - len(data.lstrip(CONTINUATIONS))
        if loose == len(data):  # the middle of a character may be that of any class
            return [*self._ending_in(data), *self.examples] if loose < 4 else []
        unfinished = len(data.rstrip(CONTINUATIONS)) - 1 if lacking(data) else len(data)
        if (middle := text_of(data[loose:unfinished])) is None:
            return []
        heads = self._ending_in(data[:loose]) if loose else [""]
        tails = self._starting_with(data[unfinished:]) if lacking(data) else [""]
        return [head + middle + tail for head in heads for tail in tails]

    def _ending_in(self, data: bytes) -> list[str]:
        if len(data) > 3:
            return []
        step, first = 1 << 6 * len(data), _FIRST_OF_LENGTH[len(data) + 1]
        return self._one_of_each(range(first + (_payload(data) - first) % step, _CODE_POINTS, step))

    def _starting_with(self, data: bytes) -> list[str]:
        missing = lacking(data)
        size = len(data) + missing
        first = _payload(bytes([data[0] & (0x7F >> size), *data[1:]])) << 6 * missing
        last = min(first + (1 << 6 * missing), _FIRST_OF_LENGTH[size + 1])
        return self._one_of_each(range(max(first, _FIRST_OF_LENGTH[size]), last))

    def _one_of_each(self, codes: range) -> list[str]:
        return [chr(code) for number, code in _first_of_each(self._class_of, codes).items() if number >= 0]


def _payload(data: bytes) -> int:
    """The low six bits of each byte, joined."""
    return sum((byte & 0x3F) << 6 * place for place, byte in enumerate(reversed(data)))


def _first_of_each(class_of: "NDArray[Any]", codes: range) -> dict[int, int]:
    import numpy as np

    numbers, places = np.unique(class_of[codes.start : codes.stop : codes.step], return_index=True)
    return {number: codes[place] for number, place in zip(numbers.tolist(), places.tolist(), strict=True)}
