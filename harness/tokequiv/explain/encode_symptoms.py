"""Reads a minimal mismatch that no experiment explains: in which stage do the two sides seem to part?"""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

from tokequiv.compare.outcome import LONG, Outcome, Symptom, failure_symptom
from tokequiv.compare.specials import LOOKS_SPECIAL
from tokequiv.errors import TokequivError
from tokequiv.excuse.known_causes import KnownCauses
from tokequiv.explain.decode_symptoms import decode_symptom, spare_id_symptom
from tokequiv.explain.split_symptoms import SplitSymptoms, splitting
from tokequiv.explain.symptoms import LONG_WORD, SPECIAL, VOCABULARY, focus_of
from tokequiv.formats.affixes import edge_ids
from tokequiv.formats.description import Description
from tokequiv.formats.surface import METASPACE, surfaces
from tokequiv.inputs import unicode
from tokequiv.ops.answers import parting
from tokequiv.ops.decode import Decode
from tokequiv.ops.encode import Encode

_UNKNOWN = Symptom("unknown", "unknown", "The answers differ, and neither side tells its vocabulary.")
_CUT_SHORT = 200
"""No added token or word is this long."""
_LONG_TEXT = "The two sides differ once a text or a run is long enough."
_KINDS = {"C": "control or unassigned characters", "M": "combining marks", "Z": "spaces"}


class SymptomReader:
    def __init__(self, known: KnownCauses) -> None:
        self.known = known
        self.pair = known.pair
        self._spare_ids = frozenset(self.pair.spare_ids)
        self._splits = SplitSymptoms(known)
        self._answers: dict[tuple[object, str], object] = {}

    def symptoms(self, outcomes: Sequence[Outcome]) -> list[Symptom]:
        """The symptom of each outcome, less what the known patches explain. All share one operation."""
        residues = self.known.residue(outcomes) if outcomes and outcomes[0].kind == "mismatch" else outcomes
        normal = {each.input: self.normalized(each.input) for each in residues if each.kind == "mismatch"}
        changed = [text for old, text in normal.items() if text != old]
        asked = self.pair.ask(outcomes[0].op, changed) if changed else []
        twins = {
            each.input: each
            for each in self.known.residue([o for o in asked if not (o.failure or o.unanswered)])
        }

        def telling(outcome: Outcome) -> Outcome:
            """Where the text's normal form gives the same two answers, the normalizer is not the cause."""
            twin = twins.get(normal.get(outcome.input))
            return twin if twin and twin[2:4] == outcome[2:4] else outcome

        return [self._symptom(telling(each)) for each in residues]

    @cached_property
    def _normalizer(self) -> Callable[[Sequence[str]], list[str]] | None:
        """The reference's normalizer, without the steps that spell spaces for the model."""
        description = self.pair.description
        if description is None:
            return None
        steps = [s for s in description.normalizer if METASPACE not in (s.get("prepend"), s.get("content"))]
        try:
            return self.known.patched.stepwise.normalizer(steps)
        except TokequivError:
            return None

    def normalized(self, item: Any) -> Any:
        return self._normalizer([item])[0] if isinstance(item, str) and self._normalizer else item

    def _symptom(self, outcome: Outcome) -> Symptom:
        if isinstance(outcome.op, Decode) and not self._spare_ids.isdisjoint(outcome.input):
            return spare_id_symptom(outcome)
        if outcome.failure:
            return failure_symptom(outcome)
        description = self.pair.description
        if isinstance(outcome.op, Decode):
            return decode_symptom(outcome, description)
        if len(outcome.input) >= _CUT_SHORT and min(map(len, outcome[2:4])) > LONG:
            return Symptom("long-text", "unknown", _LONG_TEXT)
        if "add_special" in outcome.op.unusual and (bare := self._without_added_specials(outcome)):
            outcome = bare
        elif "add_special" in outcome.op.unusual:
            return Symptom(
                "specials", "post-processor", "The two sides add other special tokens to the text."
            )
        if description is None:
            focus = focus_of(outcome.input) or outcome.input[:1] or " "
            return replace(_UNKNOWN, key=f"unknown:{unicode.category(focus)[0]}")
        return self._added(outcome, description) or self._encoding(outcome, description)

    def _without_added_specials(self, outcome: Outcome) -> Outcome | None:
        """For a side that always adds specials: the outcome without them, if both sides add the same."""
        if not self.pair.cannot(outcome.op.flipped("add_special")):
            return None
        before, after = edge_ids(self.pair.description) if self.pair.description else ([], [])
        answers = (outcome.expected, outcome.actual)
        inner = [ids[len(before) : len(ids) - len(after)] for ids in answers]
        same = all(before + body + after == ids for body, ids in zip(inner, answers, strict=True))
        return outcome._replace(expected=inner[0], actual=inner[1]) if same else None

    def added_in(self, text: str) -> list[str]:
        """The added tokens of either side that the text holds, longest first."""
        folded = text.casefold()
        return [content for content in self.added_contents if content.casefold() in folded]

    @cached_property
    def added_contents(self) -> list[str]:
        sides = (self.pair.reference.description, self.pair.candidate.description)
        contents = {token.content for each in sides if each for token in each.added if token.content}
        return sorted(contents, key=lambda content: (-len(content), content))

    def _added(self, outcome: Outcome, description: Description) -> Symptom | None:
        op, text, expected, actual, _ = outcome
        if "parse_special" in op.unusual:
            return SPECIAL
        ours, theirs = parting(expected, actual)
        added_ids = {token.id for token in description.added}
        if description.unk_id is not None and description.pieces[description.unk_id] not in text:
            added_ids.discard(description.unk_id)
            if description.unk_id in ours and not self.added_in(text):
                return None
        if added_ids.intersection(ours) != added_ids.intersection(theirs):
            return Symptom("added", "added-tokens", "An added token is matched by only one of the two sides.")
        if added_ids.intersection(expected):
            return Symptom("beside", "added-tokens", "The text beside an added token is treated differently.")
        if len(actual) == 1 < len(expected) and re.fullmatch(LOOKS_SPECIAL, text):
            return Symptom("added", "added-tokens", "Only the candidate matches this text as an added token.")
        if any(index >= len(description.pieces) for index in theirs):
            return Symptom("added", "added-tokens", "The candidate gives an id that the reference lacks.")
        return None

    def _encoding(self, outcome: Outcome, description: Description) -> Symptom:
        _, text, expected, actual, _ = outcome
        table = surfaces(description)
        if not all(0 <= index < len(table) for index in (*expected, *actual)):
            return VOCABULARY
        ours, theirs = (b"".join(table[index] for index in ids) for ids in (expected, actual))
        unknown = [description.unk_id in ids for ids in (expected, actual)]
        whole_word_unknown = [description.unk_id] in (expected, actual) and unknown[0] != unknown[1]
        if description.model == "WordPiece" and whole_word_unknown and len(text) >= LONG // 2:
            return LONG_WORD
        if len(text) >= LONG and len(expected) > 1 and len(actual) != 2:
            stage = "pre-tokenizer" if ours == theirs else "unknown"
            return Symptom("long-text", stage, _LONG_TEXT)
        focus = focus_of(text)
        if ours != theirs and len(expected) == 1 and self._survives_in_a_token(text, table):
            return VOCABULARY
        if focus and (symptom := self._normalizing(outcome, focus)):
            return symptom
        if ours == theirs and not any(unknown):
            return self._splits.symptom(outcome, description, focus)
        if ours.replace(b" ", b"") == theirs.replace(b" ", b"") and not all(unknown):
            return splitting(focus, outcome) if description.model == "WordPiece" else _spacing(description)
        if any(unknown):
            words = [
                sum(table[i].startswith(b" ") or i == description.unk_id for i in ids) for ids in outcome[2:4]
            ]
            if description.model == "WordPiece" and words[0] != words[1]:
                return splitting(focus, outcome)
            if focus and unknown[0] and not unknown[1] and theirs.isascii() != text.isascii():
                return _rewriting("keeps", "rewrites", focus)
            return Symptom(
                "unknown-token", "model", "One side has a piece for this text, the other gives up on it."
            )
        if self._spells_its_own(outcome) or (len(expected) == len(actual) and not focus):
            return VOCABULARY
        return _rewriting("keeps", "rewrites", focus or text[:1] or " ")

    def _survives_in_a_token(self, text: str, table: Sequence[bytes]) -> bool:
        """A normalizer that changed a plain character would change it inside longer tokens too."""
        if len(text) != 1 or not "!" <= text <= "~":
            return False
        longer = [
            data.decode()
            for data in table
            if text.encode() in data and len(data.strip()) > 1 and data.isascii()
        ]
        return any(
            not each.differs and len(each.expected) == 1 for each in self.pair.ask(Encode(), longer[:4])
        )

    def _spells_its_own(self, outcome: Outcome) -> bool:
        """The candidate decodes its ids to the text, so the ids mean other pieces there."""
        (text,) = self.pair.candidate.ask(Decode(), [tuple(outcome.actual)])
        return isinstance(text, str) and text.removeprefix(" ") == outcome.input.removeprefix(" ")

    def _normalizing(self, outcome: Outcome, focus: str) -> Symptom | None:
        """A symptom if either side does something to the character before splitting."""
        ours = self._reference_action(outcome.input, focus)
        theirs = next(
            (
                action
                for action, new in (("drops", ""), ("makes a space of", " "))
                if self._answer(outcome, outcome.input.replace(focus, new)) == outcome.actual
            ),
            None,
        )
        if ours == "keeps" and theirs is None:
            return None
        if ours == "keeps" and (theirs == "makes a space of" or focus.isspace()):
            sentence = "Some characters part words like whitespace on only one of the two sides."
            return Symptom("class:spaces", "pre-tokenizer", sentence)
        return _rewriting(ours, theirs or "does not", focus)

    def _answer(self, outcome: Outcome, text: str) -> object:
        key = (outcome.op, text)
        if key not in self._answers:
            (self._answers[key],) = self.pair.reference.ask(outcome.op, [text])
        return self._answers[key]

    def _reference_action(self, text: str, focus: str) -> str:
        def normalized(inner: str) -> str:
            framed: str = self.normalized(f"0{inner}0")
            return framed.partition("0")[2].rpartition("0")[0]

        result = normalized(focus)
        if result == focus:
            return "keeps" if normalized(text) == "".join(map(normalized, text)) else "rewrites"
        if result[:1] == result[-1:] == " " and not result.isspace():
            return "sets apart"
        if result == focus.lower() or (len(result) == 1 and unicode.category(focus) in ("Lu", "Lt")):
            return "lower-cases"
        return "drops" if not result else "makes a space of" if result.isspace() else "rewrites"


def _spacing(description: Description) -> Symptom:
    in_normalizer = any(step["type"] in ("Prepend", "Strip") for step in description.normalizer)
    return Symptom(
        "spacing", "normalizer" if in_normalizer else "pre-tokenizer", "One side gains or loses a space."
    )


def _rewriting(ours: str, theirs: str, focus: str) -> Symptom:
    kind = _KINDS.get(unicode.category(focus)[0], "characters") if "drops" in (ours, theirs) else "characters"
    if theirs == "does not":
        sentence = f"The reference {ours} some {kind}, and the candidate does not do the same."
    else:
        sentence = f"The candidate {theirs} some {kind} that the reference {ours}."
    return Symptom(f"normalize:{ours}:{theirs}:{kind}", "normalizer", sentence)
