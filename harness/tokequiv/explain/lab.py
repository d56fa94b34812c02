"""Runs the reference with patches applied. Variants share one model, so an experiment is cheap."""

import json
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, replace
from typing import Any

from tokequiv.adapters.hf import build_tokenizer
from tokequiv.adapters.table import entry_of
from tokequiv.compare.question import Outcome, Question
from tokequiv.compare.side import Side
from tokequiv.errors import TokequivError
from tokequiv.explain.patch import Patch
from tokequiv.formats.description import STAGE_FIELDS, Description, Step

_SWITCHES = ("ignore_merges", "fuse_unk", "byte_fallback", "max_input_chars_per_word")
"""Model options that can be set on a BPE or WordPiece model without building it again."""
_BARE: dict[str, Any] = {"added": (), **dict.fromkeys(STAGE_FIELDS.values(), ())}
_EMPTY = Description("WordLevel", ["<unk>"])


def _fingerprint(steps: Sequence[Step]) -> str:
    # A charsmap is a quarter of a megabyte, and Python keeps a string's hash.
    return json.dumps(
        [{k: hash(v) if isinstance(v, str) else v for k, v in step.items()} for step in steps],
    )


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


class Lab:
    def __init__(self, reference: Side) -> None:
        self.reference = reference
        self._exact = entry_of(reference.source.engine).literal
        self._edited: dict[tuple[Patch, ...], Description] = {}
        self._models: dict[Any, tuple[Description, Any]] = {}
        self._tokenizers: dict[Any, tuple[Description, Any, dict[str, Any]]] = {}
        self._stages: dict[tuple[str, str], Any] = {}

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
            if not self._exact:  # the description only approximates this engine: trust it where it is right
                plain = self._run(self.edited(()), asked, originals)
                predicted = [
                    new if old == real else None
                    for new, old, real in zip(predicted, plain, answers, strict=True)
                ]
            answers = predicted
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

    def stage(self, description: Description, field: str) -> Any:
        """The library's object for one stage; None for an empty one. Raises TokequivError."""
        steps = getattr(description, field)
        key = (field, _fingerprint(steps))
        if key not in self._stages:
            self._stages[key] = getattr(build_tokenizer(_EMPTY.with_stage(field, steps), "a stage"), field)
        return self._stages[key]

    @_without_standard_error()
    def _run(self, description: Description, question: Question, inputs: Sequence[Any]) -> list[Any]:
        try:
            tokenizer = self._tokenizer(description)
        except TokequivError:  # not every suspect makes a legal tokenizer
            return [None] * len(inputs)
        options = question.options
        try:
            if question.op == "decode":
                return list(tokenizer.decode_batch(inputs, skip_special_tokens=options["skip_special"]))
            tokenizer.encode_special_tokens = not options["parse_special"]
            encodings = tokenizer.encode_batch_fast(inputs, add_special_tokens=options["add_special"])
            return [each.ids for each in encodings]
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

    def _tokenizer(self, description: Description) -> Any:
        from tokenizers import AddedToken, Tokenizer

        switches = {} if description.model == "Unigram" else description.model_options
        switches = {name: value for name, value in switches.items() if name in _SWITCHES}
        fixed = tuple(
            (name, value) for name, value in description.model_options.items() if name not in switches
        )
        # The tables keep each description alive, so that these identities stay its own.
        model_key = (id(description.tokens), id(description.merges), id(description.scores), fixed)
        if model_key not in self._models:
            self._models[model_key] = (
                description,
                build_tokenizer(replace(description, **_BARE), "a model").model,
            )
        model = self._models[model_key][1]
        for name, value in switches.items():
            if getattr(model, name) != value:
                setattr(model, name, value)
                getattr(model, "_clear_cache", lambda: None)()
        key = (model_key, id(description.added))
        if key not in self._tokenizers:
            self._tokenizers[key] = description, Tokenizer(model), {}
        _, tokenizer, installed = self._tokenizers[key]
        fresh = not installed
        for field in STAGE_FIELDS.values():
            stage = self.stage(description, field)
            if field not in installed or installed[field] is not stage:
                installed[field] = stage
                setattr(tokenizer, field, stage)
        if fresh:
            entries = [asdict(token) for token in sorted(description.added, key=lambda token: token.id)]
            tokenizer.add_tokens(
                [AddedToken(**{k: v for k, v in each.items() if k != "id"}) for each in entries]
            )
        return tokenizer
