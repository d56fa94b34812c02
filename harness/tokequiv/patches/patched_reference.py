"""Runs the reference with patches applied. Variants share one model, so an experiment is cheap."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from itertools import groupby
from typing import Any

from tokequiv.adapters.library import open_library
from tokequiv.adapters.stepwise import Stepwise
from tokequiv.adapters.table import entry_of
from tokequiv.compare.outcome import Outcome
from tokequiv.compare.side import Side
from tokequiv.errors import TokequivError
from tokequiv.formats.description import Description
from tokequiv.ops.operation import Op
from tokequiv.patches.patch import Patch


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
    return hash((outcome.op, outcome.input))


class PatchedReference:
    def __init__(self, reference: Side, description: Description | None) -> None:
        self.reference = reference
        self.description = description
        self._edited: dict[tuple[Patch, ...], Description] = {}
        self._faithful: dict[int, bool] = {}

    @cached_property
    def stepwise(self) -> Stepwise:
        """It runs on the reference's own release, whose Unicode tables may differ from the installed."""
        source = self.reference.source
        release = source.release if entry_of(source.engine).library == "tokenizers" else None
        return Stepwise(open_library("tokenizers", release), "a suspect")

    def close(self) -> None:
        if "stepwise" in vars(self):
            self.stepwise.library.close()

    def applied(self, patches: Sequence[Patch], outcomes: Sequence[Outcome]) -> list[Outcome]:
        """The outcomes with the patched reference's answers as expected; None where there is no telling."""
        patched: list[Outcome] = []
        for op, group in groupby(outcomes, lambda outcome: outcome.op):
            batch = list(group)
            if acting := [patch for patch in patches if op.name in patch.ops]:
                answers = self._predict(acting, batch)
                batch = [
                    Outcome(op, old.input, new, old.actual) for old, new in zip(batch, answers, strict=True)
                ]
            patched += batch
        return patched

    def _predict(self, patches: Sequence[Patch], outcomes: Sequence[Outcome]) -> list[Any]:
        asked = op = outcomes[0].op
        inputs = originals = [outcome.input for outcome in outcomes]
        for patch in patches:
            if patch.forced and op.options.get(patch.forced[0], patch.forced[1]) != patch.forced[1]:
                op = op.flipped(patch.forced[0])
            if patch.before:
                inputs = [patch.before(item) for item in inputs]
        answers = [outcome.expected for outcome in outcomes]
        # Vectors have no answer to a rewritten input, so their description stands in for them.
        unrecorded = (
            self.reference.recording and self.description and (inputs is not originals or op != asked)
        )
        if unrecorded or any(patch.edit for patch in patches):
            predicted = self._run(self.edited(patches), op, inputs)
            if op.options.get("parse_special") and any(p.edit and p.before for p in patches):
                # A stand-in for the normalizer may spell a special token, which the real one would not match.
                plain_text = self.reference.specials.absent_from
                for at in (
                    at for at, text in enumerate(inputs) if not plain_text(text) and plain_text(originals[at])
                ):
                    (predicted[at],) = self._run(
                        self.edited(patches), op.flipped("parse_special"), [inputs[at]]
                    )
            answers = self._where_trusted(predicted, outcomes)
        elif changed := [i for i, item in enumerate(inputs) if item != originals[i] or op != asked]:
            for index, answer in zip(
                changed, self.reference.ask(op, [inputs[i] for i in changed]), strict=True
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
            plain = self._run(self.edited(()), outcomes[0].op, [each.input for each in untried.values()])
            self._faithful |= {
                key: untried[key].expected == old for key, old in zip(untried, plain, strict=True)
            }
        return [
            new if new == each.expected or self._faithful[_key(each)] else None
            for each, new in zip(outcomes, predicted, strict=True)
        ]

    def edited(self, patches: Sequence[Patch]) -> Description:
        """The candidate's own stages go in first, so that a runtime's quirks apply to them too."""
        description = self.description
        assert description
        edits = [patch for patch in patches if patch.edit]
        key = tuple(sorted(edits, key=lambda patch: (not patch.from_file, bool(patch.rule))))
        if key not in self._edited:
            for patch in key:
                assert patch.edit
                description = patch.edit(description)
            self._edited[key] = description
        return self._edited[key]

    @_without_standard_error()
    def _run(self, description: Description, op: Op, inputs: Sequence[Any]) -> list[Any]:
        run = self.stepwise.decode if op.name == "decode" else self.stepwise.encode
        try:
            return run(description, inputs, **op.options)
        except TokequivError:  # not every suspect makes a legal tokenizer
            return [None] * len(inputs)
        except KeyboardInterrupt:
            raise
        except BaseException:  # a Rust panic is no Exception
            if len(inputs) == 1:
                return [None]
            half = len(inputs) // 2
            return [
                each for part in (inputs[:half], inputs[half:]) for each in self._run(description, op, part)
            ]
