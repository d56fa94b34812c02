"""Makes conversations until each condition of a template has gone both ways, or no change is left to try.

The template is rendered with a trace. Where a condition has only gone one way so far, the other is a goal,
and its clues suggest changes to the conversation. So do the clues of an error. A changed conversation that
shows anything new is changed in its turn, and variables that do are tried on the first conversations too.
The goal on which the fewest trials were spent goes first. No seed plays a part.
"""

import json
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from itertools import islice
from typing import Any, NamedTuple

from tokequiv.adapters.chat_template import ChatRenderer
from tokequiv.inputs.chat_changes import Change, changed, changes_for
from tokequiv.inputs.conversations import basic_conversations, conversations_of_today
from tokequiv.ops.conversation_features import Conversation

_AT_ONCE = 24
_TRIES_OF_A_CHANGE = 2
"""For one goal, on different conversations."""
_TRIES_FOR_A_WAY, _TRIES_OTHERWISE = 150, 30
"""Some ways cannot be reached, and some errors are meant."""

Branch = tuple[str, int]
"""A template's name, and a number."""
Goal = int | str
"""A way of a condition; or as JSON, a conversation that fails, or variables that are to be spread."""


class Coverage(NamedTuple):
    conversations: list[tuple[Conversation, frozenset[Branch]]]
    """The simplest one for each way of each condition, with the branches that it takes."""
    branches: int
    """Those that only raise an exception are not counted."""


class _Kept(NamedTuple):
    simplicity: tuple[bool, int]
    """Not every port can be given variables, so one without them is simpler."""
    spelled: str
    taken: frozenset[Branch]


def _keys(path: Sequence[Any]) -> tuple[Any, ...]:
    """The end of a path, with a mark for each place in a list."""
    return tuple(each if isinstance(each, str) else 0 for each in path[-2:])


class _Search:
    def __init__(self, renderer: ChatRenderer, name: str) -> None:
        self._renderer, self._name = renderer, name
        self.best: dict[int | Branch, _Kept] = {}
        """By way or branch."""
        self.branches = 0
        self._first: list[Conversation] = []
        self._seen: set[Any] = set()
        self._rendered: set[str] = set()
        self._trials: dict[Goal, list[Iterator[Conversation]]] = defaultdict(list)
        self._spent: Counter[Any] = Counter()

    def run(self, named: str | None, trials: int) -> None:
        self._first = [
            {**each, "template": named} for each in basic_conversations() + conversations_of_today()
        ]
        self._rendered.update(map(json.dumps, self._first))
        self._try([("", each) for each in self._first])
        while len(self._rendered) < trials and (batch := list(islice(self._next(), _AT_ONCE))):
            self._try(batch)

    def _is_open(self, goal: Goal) -> bool:
        most = _TRIES_FOR_A_WAY if isinstance(goal, int) else _TRIES_OTHERWISE
        return goal not in self.best and self._spent[goal] < most

    def _next(self) -> Iterator[tuple[Goal, Conversation]]:
        while goals := [goal for goal, waiting in self._trials.items() if waiting and self._is_open(goal)]:
            for goal in sorted(goals, key=self._spent.__getitem__):
                if not (conversation := next(self._trials[goal][-1], None)):
                    self._trials[goal].pop()
                elif (spelled := json.dumps(conversation)) not in self._rendered:
                    self._rendered.add(spelled)
                    self._spent[goal] += 1
                    yield goal, conversation

    def _changed(self, goal: Goal, conversation: Conversation, changes: Iterator[Change]) -> Iterator[Any]:
        for change in changes:
            kind = goal, repr((_keys(change.path), change.value, change.everywhere))
            if self._spent[kind] < _TRIES_OF_A_CHANGE and (new := changed(conversation, change)):
                self._spent[kind] += 1
                yield new

    def _try(self, trials: Sequence[tuple[Goal, Conversation]]) -> None:
        traces = self._renderer.trace([conversation for _, conversation in trials], self._name)
        for (goal, conversation), trace in zip(trials, traces, strict=True):
            self.branches = trace["branches"]
            if "error" in trace:
                self._get_past_error(conversation, trace, anyway=goal == "")
                continue
            spelled, taken = json.dumps(conversation), frozenset((self._name, at) for at in trace["taken"])
            kept = _Kept(("variables" in conversation, len(spelled)), spelled, taken)
            reached = [*(way for way, _ in trace["ways"]), *taken]
            if "variables" in conversation and not all(each in self.best for each in reached):
                self._spread(conversation["variables"])
            self.best |= {each: min(kept, self.best.get(each, kept)) for each in reached}
            for way, clues in trace["ways"]:
                if self._is_open(way ^ 1) and self._is_new((way, len(reached) // 8), clues):
                    self._aim(way ^ 1, conversation, clues, trace)

    def _is_new(self, what: Any, clues: Sequence[Any]) -> bool:
        """Whether it has not yet been seen with these keys. Another context may open a way that was shut."""
        known = len(self._seen)
        self._seen.update((what, _keys(each[1:])) for each in clues if each[0] == "place")
        self._seen.add(what)
        return len(self._seen) > known

    def _aim(self, goal: Goal, conversation: Conversation, clues: Sequence[Any], trace: Any) -> None:
        changes = changes_for(conversation, clues, trace["variables"], trace["lists"])
        self._trials[goal].append(self._changed(goal, conversation, changes))

    def _get_past_error(self, conversation: Conversation, trace: Mapping[str, Any], *, anyway: bool) -> None:
        unreached = frozenset(way for way, _ in trace["ways"] if way not in self.best)
        if self._is_new((trace["error"], unreached), trace["last"][-2:]) or anyway:
            named = [("place", name) for name in trace["variables"] if repr(name) in trace["error"]]
            self._aim(json.dumps(conversation), conversation, [*trace["last"], *named], trace)

    def _spread(self, variables: Mapping[str, Any]) -> None:
        if (goal := json.dumps(variables)) not in self._trials:
            self._trials[goal].append({**each, "variables": variables} for each in self._first[::-1])


def covering(
    templates: Mapping[str, str], tokens: Mapping[str, str], origin: object, trials: int
) -> Coverage:
    """`tokens` has `bos_token` and the like. Raises TokequivError for a hostile template."""
    kept: set[_Kept] = set()
    branches = 0
    with closing(ChatRenderer(templates, tokens, origin)) as renderer:
        for name in templates:
            unnamed = name == "default" and "tool_use" not in templates  # or tools would choose that one
            (search := _Search(renderer, name)).run(None if unnamed else name, trials)
            kept.update(search.best.values())
            branches += search.branches
    return Coverage([(json.loads(each.spelled), each.taken) for each in sorted(kept)], branches)
