"""Runs the reference with patches applied. Variants share one model, so an experiment is cheap."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import Any

from tokequiv.adapters.library import open_library
from tokequiv.adapters.stepwise import Stepwise
from tokequiv.adapters.table import entry_of
from tokequiv.compare.question import Outcome, Question
from tokequiv.compare.side import Side
from tokequiv.errors import TokequivError
from tokequiv.explain.patch import Patch
from tokequiv.formats.description import Description


@contextmanager
def _without_standard_error() -> Iterator[None]:
    """Some suspects make the library panic, which prints and is no business of the user's."""
    kept, nowhere = os.dup(2), os.open(os.devnull, os.O_WRONLY)
    try:
        os.dup2(nowhere, 2)
        yield
    finally:
        os.dup2(kept, 2)
        os.close(kept)
        os.close(nowhere)


def _key(outcome: Outcome) -> int:
    """A hash, so that no input is kept alive."""
    return hash((outcome.question, outcome.input))


class Lab:
    def __init__(self, reference: Side) -> None:
        self.reference = reference
        self._edited: dict[tuple[Patch, ...], Description] = {}
        self._faithful: dict[int, bool] = {}

    @cached_property
    def stepwise(self) -> Stepwise:
        """On the reference's own release, whose Unicode tables may not be those of the installed one."""
        source = self.reference.source
        release = source.release if entry_of(source.engine).library == "tokenizers" else None
        return Stepwise(open_library("tokenizers", release), "a suspect")

    def close(self) -> None:
        if "stepwise" in vars(self):
            self.stepwise.library.close()

    def predict(self, patches: Sequence[Patch], outcomes: Sequence[Outcome]) -> list[Any]:
        """The patched reference's answer to each outcome's input; None where there is no telling."""
        if not outcomes:
            return []
        asked = question = outcomes[0].question
        patches = [patch for patch in patches if question.op in patch.ops]
        inputs = originals = [outcome.input for outcome in outcomes]
        for patch in patches:
            if patch.forced and question.options.get(patch.forced[0], patch.forced[1]) != patch.forced[1]:
                question = question.flipped(patch.forced[0])
            if patch.before:
                inputs = [patch.before(item) for item in inputs]
        answers = [outcome.expected for outcome in outcomes]
        if any(patch.edit for patch in patches):
            predicted = self._run(self.edited(patches), question, inputs)
            if question.options.get("parse_special") and any(p.edit and p.before for p in patches):
                # A stand-in for the normalizer may spell a special token, which the real one would not match.
                plain_text = self.reference.specials.absent_from
                for at in (
                    at for at, text in enumerate(inputs) if not plain_text(text) and plain_text(originals[at])
                ):
                    (predicted[at],) = self._run(
                        self.edited(patches), question.flipped("parse_special"), [inputs[at]]
                    )
            answers = self._where_trusted(predicted, outcomes)
        elif changed := [i for i, item in enumerate(inputs) if item != originals[i] or question != asked]:
            for index, answer in zip(
                changed, self.reference.ask(question, [inputs[i] for i in changed]), strict=True
            ):
                answers[index] = answer
        answers = [answer if isinstance(answer, list | str) else None for answer in answers]
        options = asked.options
        for patch in patches:
            if patch.after:
                answers = [None if answer is None else patch.after(options, answer) for answer in answers]
        return answers

    def _where_trusted(self, predicted: Sequence[Any], outcomes: Sequence[Outcome]) -> list[Any]:
        """A description only approximates an engine, so a change counts where, unpatched, it is right."""
        changed = [each for each, new in zip(outcomes, predicted, strict=True) if new != each.expected]
        if untried := {key: each for each in changed if (key := _key(each)) not in self._faithful}:
            plain = self._run(
                self.edited(()), outcomes[0].question, [each.input for each in untried.values()]
            )
            self._faithful |= {
                key: untried[key].expected == old for key, old in zip(untried, plain, strict=True)
            }
        return [
            new if new == each.expected or self._faithful[_key(each)] else None
            for each, new in zip(outcomes, predicted, strict=True)
        ]

    def edited(self, patches: Sequence[Patch]) -> Description:
        """The candidate's own stages go in first, so that a runtime's quirks apply to them too."""
        description = self.reference.description
        assert description
        last_for_rule = {patch.rule: patch for patch in patches}
        edits = [p for p in patches if p.edit and (not p.rule or last_for_rule[p.rule] is p)]
        key = tuple(sorted(edits, key=lambda patch: (not patch.from_file, bool(patch.rule))))
        if key not in self._edited:
            for patch in key:
                assert patch.edit
                description = patch.edit(description)
            self._edited[key] = description
        return self._edited[key]

    @_without_standard_error()
    def _run(self, description: Description, question: Question, inputs: Sequence[Any]) -> list[Any]:
        run = self.stepwise.decode if question.op == "decode" else self.stepwise.encode
        try:
            return run(description, inputs, **question.options)
        except TokequivError:  # not every suspect makes a legal tokenizer
            return [None] * len(inputs)
        except KeyboardInterrupt:
            raise
        except BaseException:  # a Rust panic is no Exception
            if len(inputs) == 1:
                return [None]
            half = len(inputs) // 2
            return [
                each
                for part in (inputs[:half], inputs[half:])
                for each in self._run(description, question, part)
            ]
