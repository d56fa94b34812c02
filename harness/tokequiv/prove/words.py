"""The words that the last splits of each side can hand to its model."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import islice

from tokequiv.formats.surface import METASPACE, unspell_bytes
from tokequiv.inputs.utf8 import completions, text_of
from tokequiv.prove.argument import Clock, UndecidedError
from tokequiv.prove.cuts import Cuts, Place
from tokequiv.prove.normal_form import Round

IN_A_WORD, AS_A_WORD = Place(1), Place(1, whole=True)
"""Of the candidate. Once the splits are proved, the models need only agree on one side's words."""


class Words:
    """Any text is taken to reach these splits, which can only make too many words."""

    def __init__(self, ours: Round, theirs: Round, clock: Clock, *, in_bytes: bool) -> None:
        self.in_bytes = in_bytes
        """The model gets them spelled in bytes."""
        self._rounds = ours, theirs
        self._clock = clock

    @cached_property
    def cuts(self) -> Cuts | UndecidedError:
        ours, theirs = self._rounds
        try:
            return Cuts(ours.splits, theirs.splits, ours.absent & theirs.absent, self._clock)
        except UndecidedError as error:
            return error

    def around(self, piece: str, place: Place) -> Iterator[str]:
        """Yields texts that hold this part of a word in such a place, unless it can never be there."""
        if isinstance(self.cuts, Cuts):
            yield from self.cuts.texts_around(self._bytes_of(piece), place)
        else:
            yield self.anywhere(piece)

    def showing(self, piece: str) -> list[str]:
        """A few texts with it in a word, if any has. As all of the word, nothing can merge it away."""
        return [*islice(self.around(piece, AS_A_WORD), 1)] or [*islice(self.around(piece, IN_A_WORD), 2)]

    def anywhere(self, piece: str) -> str:
        data = self._bytes_of(piece)
        return next(((head + data + tail).decode() for head, tail in completions(data, 20)), piece)

    def _bytes_of(self, piece: str) -> bytes:
        return unspell_bytes(piece) if self.in_bytes else piece.encode()


def as_typed(texts: Iterable[str]) -> tuple[str, ...]:
    """Guesses at what to type for the earlier steps to make these texts: they spell spaces, and add one."""
    found = []
    for text in texts:
        spaced = text.replace(METASPACE, " ")
        found += [text, spaced, spaced.removeprefix(" "), "\n" + spaced, text_of(unspell_bytes(text)) or text]
    return tuple(dict.fromkeys(found))
