"""BOS, EOS, the ids that end generation, and files that contradict each other about them."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any

from tokequiv.adapters.runner import NoAnswer
from tokequiv.compare.question import Outcome, Question
from tokequiv.compare.structure import digest
from tokequiv.errors import TokequivError
from tokequiv.explain.gguf_fixes import is_gguf
from tokequiv.explain.serving.answers import Answers
from tokequiv.explain.serving.judge import Judge, Seen, Sign
from tokequiv.inputs.conversations import basic_conversations

ROLES = {"bos": "BOS", "eos": "EOS", "stop": "all the ids that end generation", "files": "its special tokens"}
"""The inputs of the operation `stop`, each with what a side must state for it."""
_NAMED = 5
_END_OF_A_TURN = 3
"""The token that ends a turn is among this many last ones: a newline may follow it."""


def stated(answers: Answers, role: str) -> list[Any] | NoAnswer:
    """Ids; for "files", the sentences on how they contradict each other."""
    serving, description = answers.serving, answers.side.description
    if role == "files":
        return list((description.serving if description else serving).contradictions)
    if role == "stop":
        return NoAnswer.UNSUPPORTED if serving.stop_ids is None else sorted(serving.stop_ids)
    return [serving.special_ids[role]] if role in serving.special_ids else NoAnswer.UNSUPPORTED


class StopJudge(Judge):
    speaks_for_reference = True
    """The reference's own contradictions are reported with one candidate only."""

    def look(self, question: Question, items: Sequence[Any]) -> list[Seen | None]:
        return [self._look(question, role) for role in items]

    def _look(self, question: Question, role: str) -> Seen | None:
        expected, actual = stated(self.reference, role), stated(self.candidate, role)
        outcome = Outcome(question, role, expected, actual)
        if isinstance(expected, NoAnswer) or isinstance(actual, NoAnswer):
            silent = self.reference if isinstance(expected, NoAnswer) else self.candidate
            if role != "bos":  # many models have none
                self.reasons[f"{silent.side.id} does not state {ROLES[role]}"] = None
            return None
        if role == "files":
            signs = tuple(self._contradictions(expected, actual))
            return Seen(outcome, signs) if signs else None
        if role == "stop":
            return Seen(outcome, tuple(self._stop_signs(set(expected), set(actual))))
        return Seen(outcome, (self._role_sign(role, *expected, *actual),) if expected != actual else ())

    def _contradictions(self, ours: list[str], theirs: list[str]) -> Iterator[Sign]:
        said = [("reference", each) for each in ours if self.speaks_for_reference]
        said += [("candidate", each) for each in theirs if each not in ours]
        for who, sentence in said:
            yield Sign(
                f"stop:files:{digest(sentence)}",
                sentence,
                f"The {who}'s own files contradict each other: {sentence}",
                fix="Correct the file that is wrong: runtimes do not all read the same one.",
            )

    def _role_sign(self, role: str, ours: int, theirs: int) -> Sign:
        sentence = f"{ROLES[role]} is {self._named([theirs])} in place of {self._named([ours])}"
        feature = f"{role} {theirs} for {ours}"
        stop_ids = self.candidate.serving.stop_ids
        if role == "eos" and stop_ids is not None and ours not in stop_ids:
            sentence += f", so the candidate does not stop{self._where({ours})}"
            feature += ", and no stop"
        gguf = is_gguf(self.candidate.side)
        fix = f"Set tokenizer.ggml.{role}_token_id to {ours}: " if gguf else None
        fix = fix and f"{fix}gguf-new-metadata IN.gguf OUT.gguf --special-token-by-id {role} {ours}"
        return Sign(f"stop:{role}", feature, sentence + ".", fix=fix)

    def _stop_signs(self, ours: set[int], theirs: set[int]) -> Iterator[Sign]:
        our_eos, their_eos = (
            each.serving.special_ids.get("eos") for each in (self.reference, self.candidate)
        )
        if our_eos is None and their_eos is None and not theirs:
            return  # an encoder, which generates nothing
        changed_eos = (
            {our_eos, their_eos} if None not in (our_eos, their_eos) and our_eos != their_eos else ()
        )
        if extra := sorted(theirs.difference(ours, changed_eos)):
            self.notes[f"It also stops on {self._named(extra)}, where the reference goes on."] = None
        if missing := ours.difference(theirs, {our_eos} if changed_eos else ()):
            gguf = is_gguf(self.candidate.side)
            where = "as tokenizer.ggml.eos_token_id, eot_token_id or eom_token_id" if gguf else "as a stop id"
            sentence = f"The candidate does not stop on {self._named(sorted(missing))}"
            sentence += self._where(missing, lead=", so not") + "; the reference does."
            for index in sorted(missing):
                yield Sign("stop:missing", f"no stop on {index}", sentence, fix=f"State each {where}.")

    def _where(self, ids: set[int], lead: str = "") -> str:
        if self.reference.templates:
            answered = (each for each in basic_conversations() if each["messages"][-1]["role"] == "assistant")
            with suppress(TokequivError):  # a template that is refused is the chat check's to report
                (chat,) = self.reference.ask(Question("chat"), [next(answered)])
                if isinstance(chat, list) and ids.intersection(chat[-_END_OF_A_TURN:]):
                    return f"{lead} at the end of an assistant's turn"
        return "" if lead else " where the reference does"

    def _named(self, ids: Iterable[int]) -> str:
        pieces = description.pieces if (description := self.pair.description) else []
        names = [f"{pieces[i]!r} ({i})" if 0 <= i < len(pieces) else f"id {i}" for i in ids]
        return ", ".join(names[:_NAMED]) + (f" and {len(names) - _NAMED} more" if names[_NAMED:] else "")
