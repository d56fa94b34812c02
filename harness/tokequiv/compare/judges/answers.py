"""One side's answers to a judge. Each is asked for once, whichever candidate or shrinking round needs it."""

from collections import Counter
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

from tokequiv.compare.outcome import Outcome
from tokequiv.compare.side import Side
from tokequiv.formats.description import Serving
from tokequiv.ops.answers import AFTER_A_DEATH, NotRun, is_fatal
from tokequiv.ops.decode import Decode
from tokequiv.ops.encode import Encode
from tokequiv.ops.operation import Op

RESTORE_CONFIG = "Copy the reference's tokenizer_config.json into the candidate's folder."
_MOST_DEATHS = {"crash": 24, "hang": 8}
"""A restart costs about a second and a hang a few, so the judges give up on an engine within a minute."""


class Answers:
    def __init__(self, side: Side, *, keeps_asides: bool = False) -> None:
        self.side = side
        self.asides: list[tuple[Op, Any, Any]] = []
        """The encodings and decodings that it gave and that nobody has booked yet, with their inputs."""
        self.keeps_asides = keeps_asides
        self._kept: set[tuple[Op, str]] = set()
        self._given: dict[tuple[Op, str], Any] = {}
        self._deaths: Counter[str] = Counter()

    def ask(self, op: Op, items: Sequence[Any]) -> list[Any]:
        """Inputs after a crash or hang are not run, and get their turn in a later call."""
        keys = [(op, repr(item)) for item in items]
        asked = dict(zip(keys, items, strict=True))
        new = {key: item for key, item in asked.items() if key not in self._given}
        fresh = {}
        if new and all(self._deaths[kind] < most for kind, most in _MOST_DEATHS.items()):
            hasty = self.side.runner.hasty_timeout if self._deaths["hang"] else None
            fresh = dict(zip(new, self.side.ask(op, list(new.values()), timeout=hasty), strict=True))
            self._deaths.update(answer.kind for answer in fresh.values() if is_fatal(answer))
            self._given |= {key: answer for key, answer in fresh.items() if not isinstance(answer, NotRun)}
        if self.keeps_asides and isinstance(op, Encode | Decode):
            due = {key: item for key, item in asked.items() if key in self._given and key not in self._kept}
            self.asides += [(op, item, self._given[key]) for key, item in due.items()]
            self._kept.update(due)
        return [self._given[key] if key in self._given else fresh.get(key, AFTER_A_DEATH) for key in keys]

    def given(self, op: Op, item: Any) -> Any:
        """Its answer, if it was asked."""
        return self._given.get((op, repr(item)))

    def encoded(self, texts: Sequence[str], *, add_special: bool = False) -> list[list[int] | None]:
        answers = self.ask(Encode(add_special=add_special), texts)
        return [each if isinstance(each, list) else None for each in answers]

    def decoded(self, id_lists: Sequence[Sequence[int]], *, skip_special: bool = False) -> list[str | None]:
        answers = iter(self.ask(Decode(skip_special=skip_special), [tuple(ids) for ids in id_lists if ids]))
        texts = [next(answers) if ids else "" for ids in id_lists]
        return [each if isinstance(each, str) else None for each in texts]

    @cached_property
    def serving(self) -> Serving:
        """What the engine goes by; nothing is stated where it has no means to say."""
        if self.side.literal and self.side.description:
            return self.side.description.serving
        try:
            return self.side.serving()
        except NotImplementedError:
            return Serving()

    @cached_property
    def templates(self) -> Mapping[str, str] | None:
        """The chat templates by the engine's word, else by that of its files."""
        if self.serving.chat_templates is None and self.side.description:
            return self.side.description.serving.chat_templates
        return self.serving.chat_templates


def ask_both(reference: Answers, candidate: Answers, op: Op, items: Sequence[Any]) -> list[Outcome]:
    rows = zip(items, reference.ask(op, items), candidate.ask(op, items), strict=True)
    return [Outcome(op, *row) for row in rows]


def lost_config(reference: Answers, candidate: Answers) -> bool:
    """Whether both were given as folders, and only the reference's has a config."""
    folders = reference.side.source.whole and candidate.side.source.whole
    return bool(folders) and reference.templates is not None and candidate.templates is None
