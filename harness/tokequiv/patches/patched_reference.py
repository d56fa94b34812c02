"""Runs the reference with patches applied. Variants share one model, so an experiment is cheap."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property, lru_cache, partial
from itertools import compress, groupby
from typing import Any, cast

from tokequiv.adapters.library import open_library
from tokequiv.adapters.stepwise import Stepwise
from tokequiv.adapters.table import entry_of
from tokequiv.compare.outcome import Outcome
from tokequiv.compare.side import Side
from tokequiv.errors import TokequivError
from tokequiv.formats.description import Description
from tokequiv.inputs import unicode
from tokequiv.ops.operation import Op
from tokequiv.patches.members import Members
from tokequiv.patches.patch import Model, Order, Patch, Run
from tokequiv.patches.splits import as_measured
from tokequiv.patches.unmatched import with_unmatched

_KEPT_EDITS = 48
"""Twice the patches that a candidate can have, so that a trial pushes none of theirs out."""
_PAST_CHANCE = 256
"""The longest input whose answer is still thought to fit a patch by chance."""
_STAND_IN = "\U0001f0a1"
"""A playing card, which no normalizer changes."""


@contextmanager
def _without_standard_error() -> Iterator[None]:
    """Some patches make the library panic, which prints and is no business of the user's."""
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
        self._edited = lru_cache(_KEPT_EDITS)(self._edit)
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
            if acting := [patch for patch in patches if patch.acts_on(op)]:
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
        # Vectors have no answer to a rewritten input, so their description stands in for them.
        rewritten = inputs is not originals or op != asked or any(p.around or p.unmatched for p in patches)
        stands_in = (self.reference.recording and self.description and rewritten) or any(
            patch.edit or patch.model or patch.spared for patch in patches
        )
        run: Run = partial(self._run, patches) if stands_in else partial(self._ask, outcomes)
        if finders := [patch.unmatched for patch in patches if patch.unmatched]:
            run = partial(with_unmatched, finders, self.description, run)
        for patch in patches:
            run = partial(patch.around, run) if patch.around else run
        answers = run(op, inputs)
        if op.options.get("parse_special") and any(p.edit and p.before for p in patches):
            # A stand-in for the normalizer may spell a special token, which the real one would not match.
            plain_text = self.reference.specials.absent_from
            for at, text in enumerate(inputs):
                if not plain_text(text) and plain_text(originals[at]):
                    (answers[at],) = run(op.flipped("parse_special"), [text])
        answers = self._where_trusted(answers, outcomes) if stands_in else answers
        answers = [answer if isinstance(answer, list | str) else None for answer in answers]
        options = asked.options
        for patch in patches:
            if patch.after:
                answers = [None if answer is None else patch.after(options, answer) for answer in answers]
        return answers

    def _ask(self, answered: Sequence[Outcome], op: Op, inputs: Sequence[Any]) -> list[Any]:
        answers = {each.input: each.expected for each in answered} if op == answered[0].op else {}
        if new := [item for item in dict.fromkeys(inputs) if item not in answers]:
            answers.update(zip(new, self.reference.ask(op, new), strict=True))
        return [answers[item] for item in inputs]

    def _where_trusted(self, predicted: Sequence[Any], outcomes: Sequence[Outcome]) -> list[Any]:
        """A description only approximates an engine, so a change counts where, unpatched, it is right."""
        doubted = [self._is_in_doubt(new, each) for each, new in zip(outcomes, predicted, strict=True)]
        changed = compress(outcomes, doubted)
        if untried := {key: each for each in changed if (key := _key(each)) not in self._faithful}:
            plain = self._run((), outcomes[0].op, [each.input for each in untried.values()])
            self._faithful |= {
                key: untried[key].expected == old for key, old in zip(untried, plain, strict=True)
            }
        return [
            None if in_doubt and not self._faithful[_key(each)] else new
            for each, new, in_doubt in zip(outcomes, predicted, doubted, strict=True)
        ]

    def _is_in_doubt(self, new: Any, outcome: Outcome) -> bool:
        """Where the library ran that very file, a long answer that is the candidate's needs no second run."""
        if new == outcome.expected:
            return False
        entry = entry_of(self.reference.source.engine)
        is_the_engine = entry.literal and entry.library == "tokenizers"
        return not (is_the_engine and len(outcome.input) > _PAST_CHANCE and new == outcome.actual)

    def edited(self, patches: Sequence[Patch]) -> Description:
        """The candidate's own stages go in first, so that a runtime's quirks apply to them too."""
        return self._edited(
            tuple(sorted((each for each in patches if each.edit), key=lambda each: each.order))
        )

    def _edit(self, patches: tuple[Patch, ...]) -> Description:
        """Trials share the edits before their own, and so the model that was loaded for those."""
        assert self.description
        if not patches:
            return self.description
        assert patches[-1].edit
        description = self._edited(patches[:-1])
        if patches[-1].order >= Order.CLASSES:
            description = as_measured(description, lambda: self._punctuation)
        return patches[-1].edit(description)

    @cached_property
    def _punctuation(self) -> Members:
        chars, step = unicode.in_categories("P", "S", "M"), {"type": "Punctuation", "behavior": "Isolated"}
        words = self.stepwise.stages(Description("BPE", (), pre_tokenizer=[step])).words(
            [f"a{c}" for c in chars]
        )
        return Members.of(ord(char) for char, each in zip(chars, words, strict=True) if len(each) > 1)

    @_without_standard_error()
    def _run(self, patches: Sequence[Patch], op: Op, inputs: Sequence[Any]) -> list[Any]:
        try:
            if op.name == "decode":
                return self.stepwise.decode(self.edited(patches), inputs, **op.options)
            return self._encode(patches, op, inputs)
        except TokequivError:  # not every change makes a legal tokenizer
            return [None] * len(inputs)
        except KeyboardInterrupt:
            raise
        except BaseException:  # a Rust panic is no Exception
            if len(inputs) <= 1:
                return [None] * len(inputs)
            half = len(inputs) // 2
            return [each for part in (inputs[:half], inputs[half:]) for each in self._run(patches, op, part)]

    def _encode(self, patches: Sequence[Patch], op: Op, texts: Sequence[str]) -> list[list[int]]:
        description, model = self.edited(patches), cast(Model, self.stepwise.merge)
        for patch in patches:
            model = partial(patch.model, model) if patch.model else model
        add, parse = op.options["add_special"], op.options["parse_special"]
        encode = partial(self.stepwise.encode, add_special=add, parse_special=parse, model=model)
        finders = [patch.spared for patch in patches if patch.spared]
        spared = {
            text: places
            for text in (texts if finders else ())
            if (places := {at for find in finders for span in find(text) for at in range(*span)})
        }
        if not spared:
            return encode(description, texts)
        normal = self._normalized(description, spared, parse_special=parse)
        special = iter(encode(replace(description, normalizer=()), [normal[t] for t in texts if t in spared]))
        plain = iter(encode(description, [text for text in texts if text not in spared]))
        return [next(special if text in spared else plain) for text in texts]

    def _normalized(
        self, description: Description, spared: Mapping[str, set[int]], *, parse_special: bool
    ) -> dict[str, str]:
        """Each text as the normalizer leaves it, but for the characters at the places that are spared."""
        hidden = [
            "".join(_STAND_IN if at in spared[t] else char for at, char in enumerate(t)) for t in spared
        ]
        stages = self.stepwise.stages(replace(description, pre_tokenizer=()))
        added, normal = {each.id: each.content for each in description.added}, {}
        for text, words in zip(spared, stages.words(hidden, parse_special=parse_special), strict=True):
            kept = (char for at, char in enumerate(text) if at in spared[text] or char == _STAND_IN)
            joined = "".join(word if isinstance(word, str) else added.get(word, "") for word in words)
            normal[text] = "".join(next(kept) if char == _STAND_IN else char for char in joined)
        return normal
