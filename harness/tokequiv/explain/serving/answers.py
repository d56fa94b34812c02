"""One side's answers, each asked for once, whichever candidate or shrinking round needs it."""

from collections import Counter
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

from tokequiv.adapters.runner import NoAnswer, is_fatal
from tokequiv.adapters.table import entry_of
from tokequiv.compare.question import Question, decoding, encoding
from tokequiv.compare.side import Side
from tokequiv.formats.description import Serving

_MOST_DEATHS = {"crash": 24, "hang": 8}


class Answers:
    def __init__(self, side: Side) -> None:
        self.side = side
        self._given: dict[tuple[Question, str], Any] = {}
        self._deaths: Counter[str] = Counter()

    def ask(self, question: Question, items: Sequence[Any]) -> list[Any]:
        """Inputs after a crash or hang are NOT_RUN, and get their turn in a later call."""
        keys = [(question, repr(item)) for item in items]
        new = {key: item for key, item in zip(keys, items, strict=True) if key not in self._given}
        if new and all(self._deaths[kind] < most for kind, most in _MOST_DEATHS.items()):
            timeout = self.side.runner.timeout
            if self._deaths["hang"]:  # these inputs are small, and shrinking a hang repeats it
                timeout = min(timeout, max(1.0, timeout / 10))
            answers = self.side.submit(question, list(new.values()), timeout=timeout).result()
            self._deaths.update(answer.kind for answer in answers if is_fatal(answer))
            self._given |= {
                key: answer
                for key, answer in zip(new, answers, strict=True)
                if answer is not NoAnswer.NOT_RUN
            }
        return [self._given.get(key, NoAnswer.NOT_RUN) for key in keys]

    def encoded(self, texts: Sequence[str], *, add_special: bool = False) -> list[list[int] | None]:
        answers = self.ask(encoding(add_special=add_special), texts)
        return [each if isinstance(each, list) else None for each in answers]

    def decoded(self, id_lists: Sequence[Sequence[int]], *, skip_special: bool = False) -> list[str | None]:
        answers = iter(self.ask(decoding(skip_special=skip_special), [tuple(ids) for ids in id_lists if ids]))
        texts = [next(answers) if ids else "" for ids in id_lists]
        return [each if isinstance(each, str) else None for each in texts]

    def why_not(self, question: Question) -> str:
        return f"{self.side.id}: {self.side.unsupported.get(question, 'it has no answer to some inputs')}"

    @property
    def literal(self) -> bool:
        return entry_of(self.side.source.engine).literal

    @cached_property
    def serving(self) -> Serving:
        """What the engine goes by; nothing is stated where it has no means to say."""
        if self.literal and self.side.description:
            return self.side.description.serving
        try:
            return self.side.serving()
        except NotImplementedError:
            return Serving()

    @cached_property
    def templates(self) -> Mapping[str, str] | None:
        """By the engine's word, else by that of its files."""
        if self.serving.chat_templates is None and self.side.description:
            return self.side.description.serving.chat_templates
        return self.serving.chat_templates
