"""Makes conversations until a template's branches have all been taken, or no new one has been for long.

The template is rendered with a trace, which tells the keys that it looked for and the strings that it
compared with. Each of those suggests a change. A changed conversation is kept if its trace shows anything
new, and is then changed in its turn. The change whose kind was tried least goes first. No seed plays a part.
"""

import heapq
import json
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from itertools import count
from typing import Any, NamedTuple

from tokequiv.adapters.chat_template import ChatRenderer
from tokequiv.formats.side_files import ROLES
from tokequiv.inputs.chat_changes import Change, changed, changes_for
from tokequiv.inputs.conversations import basic_conversations, conversations_of_today
from tokequiv.ops.conversation_features import Conversation

_AT_ONCE = 40
_PATIENCE = 4
"""The search ends once a quarter of its trials in a row have shown nothing new."""

Branch = tuple[str, int]
"""A template's name, and a number."""


class Coverage(NamedTuple):
    conversations: list[tuple[Conversation, frozenset[Branch]]]
    """The simplest one for each branch and each way of each condition, with the branches that it takes."""
    branches: int
    """Those that only raise an exception are not counted."""


def _simplicity(conversation: Conversation) -> tuple[bool, int]:
    """Not every port can be given variables."""
    return "variables" in conversation, len(json.dumps(conversation))


def _news_in(trace: Mapping[str, Any]) -> Iterator[Any]:
    yield from (("missing", *(key for key in path if isinstance(key, str))) for path in trace["missing"])
    yield from ((how, wanted) for how, _, wanted in trace["strings"])


class _Search:
    def __init__(self, renderer: ChatRenderer, name: str) -> None:
        self._renderer, self._name = renderer, name
        self.best: dict[tuple[str, int], tuple[tuple[bool, int], Conversation, frozenset[Branch]]] = {}
        self.branches = 0
        self._seen: set[Any] = set()
        self._rendered: set[str] = set()
        self._tried: Counter[str] = Counter()
        self._waiting: list[tuple[int, int, int, Change, Conversation]] = []
        self._order = count()

    def run(self, trials: int) -> None:
        named = None if self._name == "default" else self._name
        self._try(
            [{**each, "template": named} for each in (*basic_conversations(), *conversations_of_today())]
        )
        idle = 0
        while self._waiting and len(self._rendered) < trials and idle * _PATIENCE < trials:
            before = len(self.best)
            self._try(batch := self._next())
            idle = 0 if len(self.best) > before else idle + len(batch)
            if idle >= 4 * _AT_ONCE and sum(kind == "taken" for kind, _ in self.best) == self.branches:
                break

    def _next(self) -> list[Conversation]:
        batch: dict[str, Conversation] = {}
        while self._waiting and len(batch) < _AT_ONCE:
            tries, age, order, change, conversation = heapq.heappop(self._waiting)
            if tries < self._tried[kind := change.kind]:
                heapq.heappush(self._waiting, (self._tried[kind], age, order, change, conversation))
            elif (spelled := json.dumps(new := changed(conversation, change))) not in self._rendered:
                self._tried[kind] += 1
                batch[spelled] = new
        return list(batch.values())

    def _try(self, conversations: Sequence[Conversation]) -> None:
        self._rendered.update(map(json.dumps, conversations))
        traces = self._renderer.trace(conversations, self._name)
        for conversation, trace in zip(conversations, traces, strict=True):
            self.branches = trace["branches"]
            reached = [(kind, number) for kind in ("taken", "conditions") for number in trace[kind]]
            news = {*((*each, "error" in trace) for each in reached), *_news_in(trace)} - self._seen
            if "error" in trace:  # it may be one change away from a conversation that the template takes
                news = {each for each in news if (*each[:2], False) not in self._seen}
            else:
                self._keep(conversation, reached, trace["taken"])
            if news:
                self._seen |= news
                age = next(self._order)
                for change in changes_for(conversation, trace, trace["variables"]):
                    row = self._tried[change.kind], -age, next(self._order), change, conversation
                    heapq.heappush(self._waiting, row)

    def _keep(self, conversation: Conversation, reached: Sequence[tuple[str, int]], taken: list[int]) -> None:
        row = _simplicity(conversation), conversation, frozenset((self._name, each) for each in taken)
        self.best |= {each: row for each in reached if each not in self.best or row[0] < self.best[each][0]}


def covering(templates: Mapping[str, str], origin: object, trials: int) -> Coverage:
    """Raises TokequivError for a template that exceeds the sandbox's limits."""
    rows: dict[str, Any] = {}
    branches = 0
    with closing(ChatRenderer(templates, {f"{role}_token": role for role in ROLES}, origin)) as renderer:
        for name in templates:
            (search := _Search(renderer, name)).run(trials)
            rows |= {json.dumps(row[1]): row for row in search.best.values()}
            branches += search.branches
    return Coverage([row[1:] for row in sorted(rows.values(), key=lambda row: row[0])], branches)
