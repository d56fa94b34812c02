"""Joins small units into texts: a call to an engine costs as much as about 28 bytes."""

from collections.abc import Iterable, Iterator

TEXT_BYTES = 120
"""Larger texts would save little, and take longer to shrink when they mismatch."""


def pack(units: Iterable[str], separator: str = "", opening: str = "") -> Iterator[str]:
    """Texts of whole units. `opening` shields the first from what happens at the start of a text."""
    batch: list[str] = []
    size, gap = 0, len(separator.encode())
    for unit in units:
        batch.append(unit)
        size += len(unit.encode()) + gap
        if size >= TEXT_BYTES:
            yield opening + separator.join(batch)
            batch, size = [], 0
    if batch:
        yield opening + separator.join(batch)


def all_sequences(alphabet: str, length: int) -> Iterator[str]:
    """Texts that hold every sequence of this length, at one character each (a de Bruijn sequence)."""
    last, word, parts = len(alphabet) - 1, [-1], []
    while word:  # the Lyndon words in order, by Duval's algorithm
        word[-1] += 1
        if length % len(word) == 0:
            parts += word
        word = (word * length)[:length]
        while word and word[-1] == last:
            word.pop()
    cycle = "".join([alphabet[index] for index in parts])
    line = cycle + (cycle * length)[: length - 1]
    step = TEXT_BYTES * len(alphabet) // len(alphabet.encode())
    for start in range(0, len(cycle), step):
        yield line[start : start + step + length - 1]
