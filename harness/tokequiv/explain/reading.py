"""Reads what the candidate did to a witness: which text its ids spell, and where they end.

Each sentence says only what the two answers show. A finding says no more until a change is confirmed.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate

from tokequiv.compare.outcome import FAILS, LONG, Outcome, Symptom, failure_symptom
from tokequiv.errors import TokequivError
from tokequiv.excuse.known_causes import KnownCauses
from tokequiv.explain.phrases import quoted, token_names
from tokequiv.explain.sweep import group_of
from tokequiv.formats.surface import surface_of, surfaces
from tokequiv.inputs import unicode
from tokequiv.ops.answers import parting, shared_start
from tokequiv.ops.decode import Decode

SEGMENTATION, JOINED, LONG_TEXT = "segmentation", "joined", "long-text"
"""The keys of: the same text in other pieces, a token across the reference's cut, and a fault of length."""
NOT_UTF8 = "UnicodeDecodeError"
_PLAIN = re.compile("[ -~]")
_ABOUT_LENGTH = 200
"""No added token or word is this long."""


def focus_of(text: str) -> str | None:
    """The character of a minimal text that is most likely to matter: a mark, else the last unusual one."""
    unusual = [char for char in text if not _PLAIN.match(char) and char not in "\n\r\t"]
    marks = [char for char in unusual if unicode.category(char)[0] == "M"]
    return next(reversed(marks or unusual), None)


@dataclass(frozen=True)
class Spelling:
    """The bytes of each token of the two answers."""

    ours: Sequence[bytes]
    theirs: Sequence[bytes]

    @cached_property
    def same_text(self) -> bool:
        return b"".join(self.ours) == b"".join(self.theirs)

    @property
    def same_but_for_spaces(self) -> bool:
        return len({b"".join(each).replace(b" ", b"") for each in (self.ours, self.theirs)}) == 1

    @cached_property
    def texts(self) -> tuple[str, str]:
        ours, theirs = (b"".join(each).decode(errors="replace") for each in (self.ours, self.theirs))
        return ours, theirs

    @property
    def parts_inside_characters(self) -> bool:
        """Both spell whole characters, but not in the tokens that differ, so it is the text that does."""
        parted = [data.decode(errors="replace") for side in parting(self.ours, self.theirs) for data in side]
        return "\ufffd" not in "".join(self.texts) and all("\ufffd" in each for each in parted)

    @cached_property
    def ends(self) -> tuple[set[int], set[int]]:
        ours, theirs = (set(accumulate(map(len, each))) for each in (self.ours, self.theirs))
        return ours, theirs

    def between(self, at: int) -> str | None:
        """None inside a character."""
        data = b"".join(self.ours)
        left, right = data[:at].decode(errors="replace")[-1:], data[at:].decode(errors="replace")[:1]
        return None if "\ufffd" in (left, right) else f"between {quoted(left)} and {quoted(right)}"

    @cached_property
    def further_cut(self) -> str | None:
        """Where only the candidate ends a token, if it ends one wherever the reference does."""
        ours, theirs = self.ends
        return (
            next(filter(None, map(self.between, sorted(theirs - ours))), None)
            if self.same_text and ours < theirs
            else None
        )


def how_it_fails(outcome: Outcome) -> str:
    """Without the input's length. A decoding that is not UTF-8 is one symptom, whatever its bytes."""
    key = failure_symptom(outcome._replace(input=outcome.input[:0])).key
    return "".join(key.partition(NOT_UTF8)[:2]) if isinstance(outcome.op, Decode) else key


class Reader:
    def __init__(self, known: KnownCauses) -> None:
        self.known = known
        self.pair = known.pair
        self._spare_ids = frozenset(self.pair.spare_ids)

    def symptoms(self, outcomes: Sequence[Outcome]) -> list[Symptom]:
        """The symptom of each outcome, less what the known patches explain. All share one operation."""
        residues = self.known.residue(outcomes) if outcomes and outcomes[0].kind == "mismatch" else outcomes
        return list(map(self.symptom, residues))

    def spelling(self, outcome: Outcome) -> Spelling | None:
        """None where no vocabulary is known, or an id is not in it."""
        table = surfaces(self.pair.description) if self.pair.description else []
        if not table or not all(0 <= index < len(table) for index in (*outcome.expected, *outcome.actual)):
            return None
        return Spelling(*([table[index] for index in ids] for ids in outcome[2:4]))

    def looks(self, outcome: Outcome) -> str:
        """What a mismatch of any length has in common with its minimal witnesses."""
        if isinstance(outcome.op, Decode) and not self._spare_ids.isdisjoint(outcome.input):
            return "spare"
        if isinstance(outcome.op, Decode):
            return (
                "spaces" if "".join(outcome.expected.split()) == "".join(outcome.actual.split()) else "text"
            )
        if not (spelling := self.spelling(outcome)):
            return "ids"
        return "pieces" if spelling.same_text else "spaces" if spelling.same_but_for_spaces else "text"

    def added_in(self, text: str) -> list[str]:
        """The added tokens of either side that the text holds, longest first."""
        folded = text.casefold()
        return [content for content in self.added_contents if content.casefold() in folded]

    @cached_property
    def added_contents(self) -> list[str]:
        sides = (self.pair.reference.description, self.pair.candidate.description)
        contents = {token.content for each in sides if each for token in each.added if token.content}
        return sorted(contents, key=lambda content: (-len(content), content))

    def symptom(self, outcome: Outcome) -> Symptom:
        if isinstance(outcome.op, Decode) and not self._spare_ids.isdisjoint(outcome.input):
            return _of_spare_id(outcome)
        if outcome.failure:
            return failure_symptom(outcome)
        return self._of_decoding(outcome) if isinstance(outcome.op, Decode) else self._of_encoding(outcome)

    def _of_decoding(self, outcome: Outcome) -> Symptom:
        ours, theirs = parting(outcome.expected, outcome.actual)
        added = {each.id for each in self.pair.description.added} if self.pair.description else set()
        kind = "spaces" if ours.split() == theirs.split() else "text"
        kind = "long" if len(outcome.input) >= LONG else kind if added.isdisjoint(outcome.input) else "added"
        sentence = (
            f"In decoding these ids, the candidate {_did(ours, theirs)}{_far_in(outcome, 'character')}."
        )
        return Symptom(f"decode:{kind}", "added-tokens" if kind == "added" else "decoder", sentence)

    def _of_encoding(self, outcome: Outcome) -> Symptom:
        op, text, expected, actual, _ = outcome
        description, spelling, (ours, theirs) = (
            self.pair.description,
            self.spelling(outcome),
            parting(expected, actual),
        )
        names = [token_names(ids, description) for ids in (ours, theirs)]
        gives = f"The candidate gives {names[1]} where the reference gives {names[0]}{_far_in(outcome, 'id')}"
        focus = group_of(ord(focus_of(text) or text[:1] or " "))
        if len(text) >= _ABOUT_LENGTH or (len(text) >= LONG and len(set(text)) == 1):
            return Symptom(LONG_TEXT, "unknown", f"{gives}.")
        if description is None:
            return Symptom(f"other-ids:{focus}", "unknown", f"{gives}.")
        if spelling is None:
            return Symptom("no-piece", "model", f"{gives}.")
        added = {each.id for each in description.added} - {description.unk_id}
        if "add_special" in op.unusual and not self.pair.cannot(op.flipped("add_special")):
            return Symptom("specials", "post-processor", f"With specials added, t{gives[1:]}.")
        if self.added_in(text) and (
            added.intersection((*expected, *actual)) or "parse_special" in op.unusual
        ):
            lost, gained = (
                added.intersection(one).difference(other) for one, other in ((ours, theirs), (theirs, ours))
            )
            sentence = f"{gives}, beside the text of an added token."
            if lost or gained:
                who, other = ("reference", "candidate") if lost else ("candidate", "reference")
                token = token_names([min(lost or gained)], description)
                sentence = f"The {who} matches the added token {token} here, and the {other} does not."
            return Symptom("added", "added-tokens", sentence)
        if len(actual) < len(expected) and expected[: len(actual)] == actual and actual:
            return Symptom(
                "short", "unknown", f"The candidate's ids end early: they lack the last, {names[0]}."
            )
        if description.unk_id in (*expected, *actual):
            return Symptom(
                f"unknown-token:{description.unk_id in ours}:{bool(ours and theirs)}", "unknown", f"{gives}."
            )
        if spelling.same_text:
            return self._of_cuts(outcome, spelling, gives)
        old, new = parting(*spelling.texts)
        if spelling.same_but_for_spaces:
            what = "starts a word where the reference does not" if description.model == "WordPiece" else ""
            did = what if what and new.count(" ") > old.count(" ") else _did(old, new)
            return Symptom("spacing", "unknown", f"By what its ids spell, the candidate {did}.")
        if ("\ufffd" in new and "\ufffd" not in text) or self.pair.candidate.description:
            return Symptom(f"other-ids:{focus}", "unknown", f"{gives}.")
        manner = "adds" if not old else "changes" if new else "drops"
        sentence = f"By what its ids spell, the candidate {_did(old, new)}."
        return Symptom(f"text:{manner}:{focus}", "unknown", sentence)

    def _of_cuts(self, outcome: Outcome, spelling: Spelling, gives: str) -> Symptom:
        ours, theirs = spelling.ends
        if crossed := sorted(self.word_ends(outcome.input) & ours - theirs):
            where = spelling.between(crossed[0]) or "there"
            sentence = (
                f"The reference's pre-tokenizer cuts {where}, and a token of the candidate's spans that cut."
            )
            return Symptom(JOINED, "pre-tokenizer", sentence)
        ending = f", so it cuts {spelling.further_cut}" if spelling.further_cut else ""
        return Symptom(SEGMENTATION, "unknown", f"{gives}: the same text in other pieces{ending}.")

    def word_ends(self, text: str) -> set[int]:
        """Where the reference's pre-tokenizer ends a word, in bytes of the text as the model sees it."""
        patched = self.known.patched
        if not patched.description or not patched.description.pre_tokenizer:
            return set()
        description = patched.edited([each for each in self.known.patches if not each.spared])
        try:
            split = patched.stepwise.splitter(description.pre_tokenizer, description.normalizer)
        except TokequivError:
            return set()
        return set(accumulate(len(surface_of(description, word)) for word in split(text)))


def _did(old: str, new: str) -> str:
    if old and new:
        return f"has {quoted(new)} in the place of {quoted(old)}"
    return f"drops {quoted(old)}" if old else f"adds {quoted(new)}"


def _far_in(outcome: Outcome, unit: str) -> str:
    shared = shared_start(outcome.expected, outcome.actual)
    return f", after {shared:,} equal {unit}s" if shared >= LONG else ""


def _of_spare_id(outcome: Outcome) -> Symptom:
    what = "an id that the model can emit, by the vocab_size of its config.json, and that has no piece"
    if not (failure := outcome.failure):
        return Symptom("spare-id", "decoder", f"The two sides differ in decoding {what}.")
    who = "candidate" if failure is outcome.actual else "reference"
    return Symptom(f"spare-id:{who}:{failure.kind}", "decoder", f"The {who} {FAILS[failure.kind]} on {what}.")
