"""The ledger of one candidate. It owns the verdict.

Every input that was made for the candidate is booked once, under one heading. The verdict, each check's
status and the coverage are read from the ledger and from nothing else. An input that was made and never
booked makes the run incomplete, so no path through the code can lose one and still end in agreement.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from enum import Enum
from itertools import chain
from typing import Literal, NamedTuple

Verdict = Literal["agree", "differ", "incomplete"]
Status = Literal["agree", "differ", "not-checked"]
ASIDE = "aside"
"""The `op` of an input that was only asked to judge another. It can fail a check, but never pass one."""


class Heading(Enum):
    AGREED = "agreed"
    TOLERATED = "tolerated"
    ACCEPTED = "accepted"
    DIFFERS = "differs"
    UNSUPPORTED = "unsupported"
    NOT_RUN = "not_run"


_COMPARED = (Heading.AGREED, Heading.TOLERATED, Heading.ACCEPTED, Heading.DIFFERS)


_ASCII_BYTES = bytes(range(128))
_ASCII = frozenset(_ASCII_BYTES.decode())


class Line(NamedTuple):
    check: str
    op: str
    heading: Heading
    why: str = ""
    """The reason why nothing was compared."""


class Ledger:
    def __init__(self) -> None:
        self.made: Counter[str] = Counter()
        """The number of inputs, by check."""
        self.lines: Counter[Line] = Counter()
        self.characters: set[str] = set()
        self.ids: set[int] = set()
        """The characters of the texts that both sides encoded, and the reference's ids for them."""
        self.branches = (0, 0)
        """How many branches of the reference's chat templates were compared, and how many they have."""
        self.encodes = False
        """Under `--only`, that an encoding was compared aside. Any other comparison then suffices."""

    def expect(self, check: str, count: int) -> None:
        self.made[check] += count

    def book(self, line: Line, count: int = 1) -> None:
        self.lines[line] += count

    def cover(self, texts: Iterable[str], encodings: Iterable[Sequence[int]]) -> None:
        text = "".join(texts)
        if self.characters >= _ASCII:  # most of every long text, and dear to look up one by one
            text = (
                text.encode(errors="surrogatepass")
                .translate(None, _ASCII_BYTES)
                .decode(errors="surrogatepass")
            )
        self.characters.update(text)
        self.ids.update(chain.from_iterable(encodings))

    def skip(self, check: str, why: str) -> None:
        """Notes why a check, or a part of it, was not made as planned."""
        self.book(Line(check, "", Heading.UNSUPPORTED, why), 0)

    def abandon(self, check: str, why: str) -> None:
        """Books what is still open of a check as not run. It is a gap even if no input was made yet."""
        self.book(Line(check, "", Heading.NOT_RUN, why), self.made[check] - self.count(check=check))

    def accept(self, differs: Line) -> None:
        """Moves one difference to the entry that `--update-accepted` has written for it."""
        assert differs.heading is Heading.DIFFERS and self.lines[differs] > 0
        self.lines[differs] -= 1
        self.book(differs._replace(heading=Heading.ACCEPTED))

    def count(self, *headings: Heading, check: str | None = None, op: str | None = None) -> int:
        """The inputs under these headings, or under any."""
        return sum(
            count
            for line, count in self.lines.items()
            if (not headings or line.heading in headings)
            and check in (None, line.check)
            and op in (None, line.op)
        )

    def compared(self, check: str | None = None, op: str | None = None) -> int:
        asides = 0 if op else self.count(*_COMPARED, check=check, op=ASIDE)
        return self.count(*_COMPARED, check=check, op=op) - asides

    def reasons(self, check: str) -> list[str]:
        """Why some of the check's inputs were not compared."""
        lines = (line for line in self.lines if line.check == check and line.op != ASIDE)
        return list(dict.fromkeys(line.why for line in lines if line.why))

    def fails(self, check: str | None = None, *, strict: bool) -> bool:
        failing = (Heading.DIFFERS, Heading.TOLERATED) if strict else (Heading.DIFFERS,)
        return self.count(*failing, check=check) > 0

    def status(self, check: str) -> Status:
        if self.count(Heading.DIFFERS, Heading.ACCEPTED, check=check):
            return "differ"
        return "agree" if self.compared(check) else "not-checked"

    def gaps(self, required: Iterable[str]) -> list[str]:
        """A sentence for each reason why the candidate cannot be said to agree, although nothing differs."""
        gaps = [
            "no encoding was compared, so nothing is known of it."
            if op == "encode"
            else f"`{op}` is required, and was not compared."
            for op in dict.fromkeys(("encode", *required))
            if not (self.compared(op=op) or (op == "encode" and self.encodes))
        ]
        gaps += ["the checks that were chosen compared nothing."] * (self.encodes and not self.compared())
        dropped = (line for line in self.lines if line.heading is Heading.NOT_RUN)
        gaps += [f"some inputs were not run ({line.why})." for line in dropped]
        if any(
            self.count(check=check) != self.made[check]
            for check in {*self.made, *(line.check for line in self.lines)}
        ):
            gaps.append("the inputs that were made and those that were judged do not add up.")
        return list(dict.fromkeys(gaps))

    def verdict(self, *, strict: bool = False, required: Iterable[str] = ()) -> Verdict:
        return "differ" if self.fails(strict=strict) else "incomplete" if self.gaps(required) else "agree"
