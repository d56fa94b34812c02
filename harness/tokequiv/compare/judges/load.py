"""Judges a loader on each spelling of the file by its answer on the first, so that no other fault shows."""

from collections.abc import Sequence
from contextlib import ExitStack
from functools import cached_property
from itertools import groupby
from typing import Any

from tokequiv.compare.judges.answers import Answers
from tokequiv.compare.judges.judge import Judge, Known, seen
from tokequiv.compare.outcome import Outcome
from tokequiv.compare.respelled import file_to_respell, respelled
from tokequiv.formats.respellings import ORIGINAL, REWRITTEN, SPELLINGS, Document, read_document
from tokequiv.ops.answers import Failure, Unsupported
from tokequiv.ops.encode import Encode
from tokequiv.ops.operation import Op

NO_SPELLINGS = Unsupported("only a tokenizer.json has other spellings")
_FIX = "Read this spelling too: the tokenizers library takes it to mean the same."


def load_feature(spelling: str, kind: str) -> str:
    return f"load:{spelling}:{kind}"


class LoadJudge(Judge):
    @cached_property
    def document(self) -> Document | None:
        path = file_to_respell(self.pair.candidate)
        return read_document(path) if path else None

    @cached_property
    def _loaded(self) -> dict[str, tuple[Answers | Failure, ExitStack]]:
        """By spelling, the loader running on it or why it refused it, and what ends its process."""
        return {}

    def look(self, op: Op, items: Sequence[Any], known: Known) -> list[Outcome]:
        if self.document is None:
            return [Outcome(op, item, NO_SPELLINGS, NO_SPELLINGS) for item in items]
        outcomes = []
        for name, group in groupby(items, lambda item: item[0]):
            found = self._ask(op, name, [text for _, text in group])
            differing = [each.input[1] for each in found if each.differs and name != ORIGINAL]
            # A fault that every file from a JSON library shows is one finding, not one for each spelling.
            rewritten = {each.input[1]: each for each in self._ask(op, REWRITTEN, differing) if each.differs}
            outcomes += [self._with_symptom(rewritten.get(each.input[1], each)) for each in found]
        return outcomes

    def _ask(self, op: Op, name: str, texts: Sequence[str]) -> list[Outcome]:
        if not texts:
            return []
        encode, loader = Encode.with_options(op.options), self._loader(name)
        expected = self.candidate.ask(encode, texts)
        actual = [loader] * len(texts) if isinstance(loader, Failure) else loader.ask(encode, texts)
        rows = zip(texts, expected, actual, strict=True)
        return [
            Outcome(op, (name, text), old, old if isinstance(old, Failure) else new)
            for text, old, new in rows
        ]

    def _loader(self, name: str) -> Answers | Failure:
        assert self.document
        if (refusal := self.pair.candidate.refused.get(name)) or name == ORIGINAL:
            return refusal or self.candidate
        if name not in self._loaded:
            for other in self._loaded.keys() - {REWRITTEN} if name != REWRITTEN else ():
                self._loaded.pop(other)[1].close()  # a loader may hold a gigabyte
            if (document := SPELLINGS[name].respell(self.document)) is None:
                return self.candidate
            stack = ExitStack()
            side = stack.enter_context(respelled(self.pair.candidate, document))
            self._loaded[name] = side if isinstance(side, Failure) else Answers(side), stack
        return self._loaded[name][0]

    def _with_symptom(self, outcome: Outcome) -> Outcome:
        if not outcome.differs:
            return outcome
        name = outcome.input[0]
        if not outcome.failure:
            verb = "gives other ids for"
        else:
            verb = "does not load" if outcome.failure is self._loader(name) else "fails after loading"
        what = SPELLINGS[name].what if name in SPELLINGS else "as it stands, but loads another spelling of it"
        key = load_feature(name, outcome.kind)
        symptom = seen(key, key, f"The candidate {verb} a tokenizer.json {what}.", fix=_FIX)
        return outcome._replace(symptoms=(symptom,))

    def close(self) -> None:
        for _, stack in self._loaded.values():
            stack.close()
        self._loaded.clear()
