"""BOS, EOS, the ids that end generation, and files that contradict each other about them."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any

from tokequiv.compare.judges.answers import RESTORE_CONFIG, Answers, lost_config
from tokequiv.compare.judges.judge import Judge, Known, seen
from tokequiv.compare.outcome import Outcome, Symptom
from tokequiv.compare.specials import LOOKS_SPECIAL
from tokequiv.compare.structure import digest
from tokequiv.errors import TokequivError
from tokequiv.formats.accept_features import contradiction
from tokequiv.inputs.conversations import basic_conversations
from tokequiv.ops.answers import NoAnswer, Unsupported
from tokequiv.ops.chat import Chat
from tokequiv.ops.operation import Op
from tokequiv.ops.stop import ROLES

_NAMED = 5
"""A sentence that names more ids than this no longer fits on two lines."""
_END_OF_A_TURN = 3
"""The token that ends a turn is among this many last ones: a newline may follow it."""


def stated(answers: Answers, role: str) -> list[Any] | NoAnswer:
    serving, description = answers.serving, answers.side.description
    if role == "files":
        return list((description.serving if description else serving).contradictions)
    if role == "stop" and serving.stop_ids is not None:
        return sorted(serving.stop_ids)
    if role in serving.special_ids:
        return [serving.special_ids[role]]
    # Many models have no BOS, which is not worth a reason.
    return Unsupported("" if role == "bos" else f"{answers.side.id} does not state {ROLES[role]}")


class StopJudge(Judge):
    speaks_for_reference = True
    """The reference's own contradictions are reported with one candidate only."""

    def look(self, op: Op, items: Sequence[Any], known: Known) -> list[Outcome]:
        return [self._look(op, role) for role in items]

    def _look(self, op: Op, role: str) -> Outcome:
        expected, actual = stated(self.reference, role), stated(self.candidate, role)
        found: Iterable[Symptom]
        if (
            isinstance(actual, NoAnswer)
            and isinstance(expected, list)
            and lost_config(self.reference, self.candidate)
        ):
            sentence = "The candidate's folder does not state the special tokens that the reference's does."
            actual, found = [], [seen("stop:lost", f"no {role}", sentence, fix=RESTORE_CONFIG)]
        elif isinstance(expected, NoAnswer) or isinstance(actual, NoAnswer):
            return Outcome(op, role, expected, actual)
        elif role == "files":
            if not (found := list(self._contradictions(expected, actual))):
                return Outcome(op, role, expected, Unsupported(""))  # sound files say nothing of the engines
        elif role == "stop":
            found = self._stop_symptoms(set(expected), set(actual))
        else:
            found = [self._role_symptom(role, *expected, *actual)] if expected != actual else []
        return Outcome(op, role, expected, actual, tuple(found))

    def _contradictions(self, ours: list[str], theirs: list[str]) -> Iterator[Symptom]:
        said = [("reference", each) for each in ours if self.speaks_for_reference]
        said += [("candidate", each) for each in theirs if each not in ours]
        for who, sentence in said:
            yield seen(
                f"stop:files:{digest(sentence)}",
                contradiction(sentence),
                f"The {who}'s own files contradict each other: {sentence}",
                fix="Correct the file that is wrong: runtimes do not all read the same one.",
            )

    def _role_symptom(self, role: str, ours: int, theirs: int) -> Symptom:
        sentence = f"{ROLES[role]} is {self._named([theirs])} in place of {self._named([ours])}"
        feature = f"{role} {theirs} for {ours}"
        stop_ids = self.candidate.serving.stop_ids
        if role == "eos" and stop_ids is not None and ours not in stop_ids:
            sentence += f", so the candidate does not stop{self._where({ours})}"
            feature += ", and no stop"
        gguf = self.candidate.side.is_gguf
        fix = f"Set tokenizer.ggml.{role}_token_id to {ours}: " if gguf else None
        fix = fix and f"{fix}gguf-new-metadata IN.gguf OUT.gguf --special-token-by-id {role} {ours}"
        return seen(f"stop:{role}", feature, sentence + ".", fix=fix)

    def _stop_symptoms(self, ours: set[int], theirs: set[int]) -> Iterator[Symptom]:
        our_eos, their_eos = (
            each.serving.special_ids.get("eos") for each in (self.reference, self.candidate)
        )
        if our_eos is None and their_eos is None and not theirs:
            return  # an encoder, which generates nothing
        changed_eos = (
            {our_eos, their_eos} if None not in (our_eos, their_eos) and our_eos != their_eos else ()
        )
        extra = sorted(theirs.difference(ours, changed_eos))
        if ordinary := self._ordinary(extra):
            sentence = (
                f"The candidate stops on {self._named(ordinary)}, which is ordinary text to the reference."
            )
            yield seen("stop:extra", f"a stop on ordinary tokens ({digest(ordinary)})", sentence)
        elif extra:
            self.notes[f"It also stops on {self._named(extra)}, where the reference goes on."] = None
        if missing := ours.difference(theirs, {our_eos} if changed_eos else ()):
            gguf = self.candidate.side.is_gguf
            where = "as tokenizer.ggml.eos_token_id, eot_token_id or eom_token_id" if gguf else "as a stop id"
            sentence = f"The candidate does not stop on {self._named(sorted(missing))}"
            sentence += self._where(missing, lead=", so not") + "; the reference does."
            for index in sorted(missing):
                yield seen("stop:missing", f"no stop on {index}", sentence, fix=f"State each {where}.")

    def _ordinary(self, ids: Sequence[int]) -> list[int]:
        """The ids that a model writes within an answer. Runtimes stop on markers such as `</s>` too."""
        if description := self.pair.description:
            pieces = [description.pieces[i] if 0 <= i < len(description.pieces) else None for i in ids]
            texts = [
                None if i in description.special_ids else piece for i, piece in zip(ids, pieces, strict=True)
            ]
        else:
            texts = self.reference.decoded([(index,) for index in ids], skip_special=True)
        return [
            i for i, text in zip(ids, texts, strict=True) if text and not re.fullmatch(LOOKS_SPECIAL, text)
        ]

    def _where(self, ids: set[int], lead: str = "") -> str:
        if self.reference.templates:
            answered = (each for each in basic_conversations() if each["messages"][-1]["role"] == "assistant")
            with suppress(TokequivError):  # a template that is refused is the chat check's to report
                (chat,) = self.reference.ask(Chat(), [next(answered)])
                if isinstance(chat, list) and ids.intersection(chat[-_END_OF_A_TURN:]):
                    return f"{lead} at the end of an assistant's turn"
        return "" if lead else " where the reference does"

    def _named(self, ids: Iterable[int]) -> str:
        pieces = description.pieces if (description := self.pair.description) else []
        names = [f"{pieces[i]!r} ({i})" if 0 <= i < len(pieces) else f"id {i}" for i in ids]
        return ", ".join(names[:_NAMED]) + (f" and {len(names) - _NAMED} more" if names[_NAMED:] else "")
