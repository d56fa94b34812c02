"""The normalizer and the pre-tokenizer, which are compared together since a step may be in either.

Both are brought to their normal form. Two lists of rounds are equal if each round's maps are equal on every
code point, its splits cut every text alike, and its other step is the same. Only the last splits may cut
differently, and only where `invisible_cuts.py` shows that no id changes.
"""

from collections.abc import Callable, Iterator, Sequence
from itertools import chain

from tokequiv.compare.structure import some
from tokequiv.formats.description import Step
from tokequiv.prove.added_tokens import acting
from tokequiv.prove.argument import MOST_LEADS, Clock, Ruling, UndecidedError, ruled
from tokequiv.prove.character_maps import mapped_differently
from tokequiv.prove.cuts import Cuts
from tokequiv.prove.normal_form import (
    FIND_ADDED_TOKENS,
    IN_BYTES,
    Round,
    in_rounds,
    normalizer_steps,
    pre_tokenizer_steps,
    simplified,
)
from tokequiv.prove.tokenizer_file import TokenizerFile
from tokequiv.prove.words import Words, as_typed

NORMALIZER, PRE_TOKENIZER = "normalizer", "pre-tokenizer"


class BeforeTheModel:
    def __init__(self, ours: TokenizerFile, theirs: TokenizerFile, clock: Clock) -> None:
        """Raises UndecidedError."""
        self._files = files = ours, theirs
        self._clock = clock
        normalizers = [list(normalizer_steps(each.description)) for each in files]
        pre_tokenizers = [list(pre_tokenizer_steps(each.description)) for each in files]
        self._forms = {NORMALIZER: normalizers, PRE_TOKENIZER: pre_tokenizers}
        parsing = ours.parses_specials and theirs.parses_specials
        normalized = any(token.normalized for each in files for token in acting(each, parsing=parsing))
        between = [FIND_ADDED_TOKENS] * (normalized and any(normalizers))
        steps = [simplified([*a, *between, *b]) for a, b in zip(normalizers, pre_tokenizers, strict=True)]
        in_bytes = all(each[-1:] == [IN_BYTES] for each in steps)
        self._rounds = [in_rounds(each[: len(each) - in_bytes]) for each in steps]
        self.words = Words(self._rounds[0][-1], self._rounds[1][-1], clock, in_bytes=in_bytes)

    def compare(self, other_cuts: Callable[[Cuts], Ruling]) -> Iterator[Ruling]:
        """One ruling for each stage. `other_cuts` rules on last splits that cut differently."""
        found = list(self._rulings(other_cuts))
        for stage, (ours, theirs) in self._forms.items():
            own = [each for each in found if each.stage == stage]
            if gaps := [each for each in own if not each.equal]:
                own = gaps
            if own:
                reason = " ".join(dict.fromkeys(each.reason for each in own))
                yield Ruling(stage, not gaps, reason, tuple(chain(*(each.leads for each in own))))
            elif simplified(ours) != simplified(theirs):
                together = all(each.equal for each in found)
                how = "the same" if together else "not shown to be the same"
                yield Ruling(stage, together, f"With the other stage before the model, the steps are {how}.")
            else:
                yield Ruling(
                    stage, True, "The steps are the same in normal form." if ours else "Neither has one."
                )

    def _rulings(self, other_cuts: Callable[[Cuts], Ruling]) -> Iterator[Ruling]:
        ours, theirs = self._rounds
        differing = [stage for stage, (a, b) in self._forms.items() if simplified(a) != simplified(b)]
        stage = differing[0] if differing else PRE_TOKENIZER
        aligned = len(ours) == len(theirs) and all(
            self._same_step(a.other, b.other) for a, b in zip(ours, theirs, strict=True)
        )
        if not aligned:
            yield Ruling(stage, False, self._unaligned(stage))
        elif any(a.other != b.other for a, b in zip(ours, theirs, strict=True)):
            yield Ruling(stage, True, "A Replace has another pattern, with the same matches in every text.")
        for a, b in zip(ours, theirs, strict=True) if aligned else [(ours[-1], theirs[-1])]:
            if aligned and a.maps != b.maps:
                yield ruled(stage, self._compare_maps, a, b, stage)
            if a.splits != b.splits and (aligned or PRE_TOKENIZER in differing):
                yield ruled(PRE_TOKENIZER, self._compare_splits, a, b, other_cuts)

    def _unaligned(self, stage: str) -> str:
        names = [_named(each) for each in self._forms[stage]]
        if names[0] == names[1]:
            return f"Both have the steps {names[0]}, but no rule shows that they act alike."
        first, second = (each.name for each in self._files)
        return f"No rule turns the steps of {first} ({names[0]}) into those of {second} ({names[1]})."

    def _same_step(self, ours: Step | None, theirs: Step | None) -> bool:
        """Two patterns have the same matches if they cut alike, and the same characters are in a match."""
        if ours == theirs or not (ours and theirs and ours["type"] == theirs["type"] == "Replace"):
            return ours == theirs
        try:
            return ours["content"] == theirs["content"] and not any(
                Cuts([_as_split(ours, how)], [_as_split(theirs, how)], (), self._clock).differing_texts()
                for how in ("Isolated", "Removed")
            )
        except UndecidedError:
            return False

    def _compare_maps(self, ours: Round, theirs: Round, stage: str) -> Ruling:
        if found := mapped_differently(ours.maps, theirs.maps, self._clock)[:MOST_LEADS]:
            leads = tuple(text for char in found for text in (char, f"a{char}a"))
            return Ruling(stage, False, f"The two rewrite the character {some(found)} differently.", leads)
        return Ruling(stage, True, "The maps of single characters are the same on every code point.")

    def _compare_splits(self, ours: Round, theirs: Round, other_cuts: Callable[[Cuts], Ruling]) -> Ruling:
        last = ours is self._rounds[0][-1]
        cuts = (
            self.words.cuts
            if last
            else Cuts(ours.splits, theirs.splits, ours.absent & theirs.absent, self._clock)
        )
        if isinstance(cuts, UndecidedError):
            raise cuts
        if not (texts := cuts.differing_texts()):
            size = f"{len(cuts.alphabet.examples)} classes of characters, {cuts.states:,} states"
            return Ruling(PRE_TOKENIZER, True, f"The splits cut every text alike ({size}).")
        reason, leads = f"The splits cut {texts[0]!r:.200} differently.", as_typed(texts[:MOST_LEADS])
        if not last:
            return Ruling(PRE_TOKENIZER, False, reason, leads)
        ruling = ruled(PRE_TOKENIZER, other_cuts, cuts)
        leads = () if ruling.equal else (*ruling.leads, *leads)
        return Ruling(PRE_TOKENIZER, ruling.equal, f"{reason} {ruling.reason}", leads)


def _as_split(replace: Step, behavior: str) -> Step:
    return {"type": "Split", "pattern": replace["pattern"], "behavior": behavior, "invert": False}


def _named(steps: Sequence[Step]) -> str:
    return ", ".join(step["type"] for step in steps) or "none"
