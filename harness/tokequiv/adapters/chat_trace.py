"""Rewrites a chat template's syntax tree, so that a rendering tells what it did. It runs in the sandbox.

A trace has the branches that were taken, and each way that a condition came out. With each way go its clues:
the places of the conversation that were read for it, the strings that they were held against, and the types
that they were tested for. A loop is two conditions: whether it has one item, and whether it has more.
"""

import operator
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any

from jinja2 import Environment, Template, Undefined, meta, nodes, pass_context
from jinja2.visitor import NodeTransformer

Path = tuple[str | int, ...]
Clue = tuple[Any, ...]
"""("place", *path), ("type", a test's name), or how a string is looked for, the string, and where."""
_COMPARISONS: Mapping[str, Callable[[Any, Any], bool]] = {
    "eq": operator.eq,
    "ne": operator.ne,
    "in": lambda item, container: item in container,
    "notin": lambda item, container: item not in container,
}
_TESTS = {"eq": "eq", "equalto": "eq", "==": "eq", "ne": "ne", "!=": "ne", "in": "in"}
_METHODS = ("startswith", "endswith", "split", "rsplit", "partition", "find", "count", "replace", "get")
_LIST_FILTERS = ("join", "map", "reject", "rejectattr", "select", "selectattr")
_HOOKS = ("taken", "condition", "loop", "name", "compare", "item", "method")
_LONGEST_STRING = 200
_MOST_CLUES = 24
"""Of one way of one condition, so that neither a long loop nor a large table floods the search."""


class Trace:
    def __init__(self) -> None:
        self.taken: set[int] = set()
        self.ways: dict[int, dict[Clue, None]] = {}
        """By twice a condition's number, plus one where it held."""
        self.clues: list[Clue] = []
        self.read = 0
        """The clues before this place belong to earlier conditions."""
        self.loops: dict[int, list[Clue]] = {}
        self.paths: dict[int, Path] = {}
        """By `id`, the place of each value of the conversation, under whatever name the template holds it."""

    def note_value(self, value: Any) -> None:
        if isinstance(value, Undefined) and isinstance(name := value._undefined_name, str):
            owner = value._undefined_obj
            self.clues.append(("place", *(owner._path if isinstance(owner, _Watched) else ()), name))
        elif id(value) in self.paths:
            self.clues.append(("place", *self.paths[id(value)]))

    def note_string(self, how: str, value: Any, wanted: Any) -> None:
        if id(wanted) not in self.paths:
            many = list(wanted)[: _MOST_CLUES // 2] if isinstance(wanted, list | tuple | dict) else [wanted]
            own = value[:_LONGEST_STRING] if isinstance(value, str) else None
            self.clues += [
                (how, each, own) for each in many if isinstance(each, str) and not each[_LONGEST_STRING:]
            ]

    def note_way(self, number: int, held: bool) -> list[Clue]:
        clues, self.read = self.clues[self.read :][-_MOST_CLUES:], len(self.clues)
        if len(known := self.ways.setdefault(2 * number + held, {})) < _MOST_CLUES:
            known.update(dict.fromkeys(clues))
        return clues

    def as_json(self) -> dict[str, Any]:
        """The last clues are those of an error."""
        ways = [[way, list(clues)] for way, clues in self.ways.items()]
        return {
            "taken": list(self.taken),
            "ways": ways,
            "last": list(dict.fromkeys(self.clues[-_MOST_CLUES:])),
        }


class _Watched(dict[Any, Any]):
    """A part of the conversation. Its attributes start with `_`, which the sandbox hides."""

    _path: Path
    _trace: Trace

    def _note(self, key: Any) -> None:
        if isinstance(key, str) and len(key) <= _LONGEST_STRING:
            self._trace.clues.append(("place", *self._path, key))

    def __repr__(self) -> str:
        if self._path[2:3] == ("content",):
            raise TypeError("the template prints content as Python would, so it does not expect its type")
        return super().__repr__()

    def __contains__(self, key: Any) -> bool:
        self._note(key)
        return super().__contains__(key)

    def __getitem__(self, key: Any) -> Any:
        self._note(key)
        return super().__getitem__(key)

    def get(self, key: Any, default: Any = None) -> Any:
        self._note(key)
        return super().get(key, default)


def _watched(data: Any, path: Path, trace: Trace) -> Any:
    if isinstance(data, list):
        data = [_watched(each, (*path, at), trace) for at, each in enumerate(data)]
    elif isinstance(data, dict):
        data = _Watched({key: _watched(value, (*path, key), trace) for key, value in data.items()})
        data._path, data._trace = path, trace
    if isinstance(data, list | dict) or (isinstance(data, str) and len(data) > 1):  # others are shared
        trace.paths[id(data)] = path
    return data


def _within(node: nodes.Node, kind: type) -> list[Any]:
    return [each for each in (node, *node.find_all(kind)) if isinstance(each, kind)]


def _names(node: nodes.Node) -> set[str]:
    return {each.name for each in _within(node, nodes.Name)}


def _only_refuses(body: list[nodes.Node]) -> bool:
    printed = (each for statement in body if isinstance(statement, nodes.Output) for each in statement.nodes)
    return any(isinstance(each, nodes.Call) and _names(each.node) == {"raise_exception"} for each in printed)


def _hook(name: str, node: nodes.Node, *arguments: Any) -> nodes.Filter:
    given = [each if isinstance(each, nodes.Node) else nodes.Const(each) for each in arguments]
    return nodes.Filter(node, f"tokequiv_{name}", given, [], None, None, lineno=node.lineno)


class _NameWatcher(NodeTransformer):
    """Notes what a name stands for, where the condition is about that and not about a part of it."""

    def generic_visit(self, node: nodes.Node, *args: Any, **kwargs: Any) -> nodes.Node:
        if isinstance(node, nodes.Name):
            return _hook("name", node, node.name)
        if isinstance(node, nodes.Call) and isinstance(node.node, nodes.Getattr) and node.node.attr != "get":
            node.node.node = self.visit(node.node.node)
        return node if isinstance(node, nodes.Getattr | nodes.Getitem) else super().generic_visit(node)


class _Rewriter(NodeTransformer):
    def __init__(self) -> None:
        self.branches = 0
        self._conditions = 0
        self._loops = [0]

    def _branch(self, body: list[nodes.Node]) -> list[nodes.Node]:
        if not body or _only_refuses(body):
            return body
        self.branches += 1
        return [nodes.ExprStmt(_hook("taken", nodes.Const(self.branches - 1, lineno=1)), lineno=1), *body]

    def _condition(self, test: Any) -> Any:
        if isinstance(test, nodes.And | nodes.Or):
            test.left, test.right = self._condition(test.left), self._condition(test.right)
            return test
        if isinstance(test, nodes.Not):
            test.node = self._condition(test.node)
            return test
        self._conditions += 1
        types = [each.name for each in _within(test, nodes.Test)]
        loop = self._loops[-1] if "loop" in _names(test) else 0
        return _hook("condition", _NameWatcher().visit(test), self._conditions, types, loop)

    def generic_visit(self, node: nodes.Node, *args: Any, **kwargs: Any) -> nodes.Node:
        if isinstance(node, nodes.For):
            self._conditions += 2
            self._loops.append(self._conditions - 1)
        node = super().generic_visit(node)
        if isinstance(node, nodes.If | nodes.For):
            node.body, node.else_ = self._branch(node.body), self._branch(node.else_)
        if isinstance(node, nodes.If | nodes.For | nodes.CondExpr) and node.test:
            node.test = self._condition(node.test)
        if isinstance(node, nodes.For):
            node.iter = _hook("loop", _NameWatcher().visit(node.iter), self._loops.pop())
        if isinstance(node, nodes.Compare) and len(node.ops) == 1 and node.ops[0].op in _COMPARISONS:
            return _hook("compare", node.expr, node.ops[0].expr, node.ops[0].op)
        if isinstance(node, nodes.Getitem) and not isinstance(node.arg, nodes.Const | nodes.Slice):
            return _hook("item", node.node, node.arg)
        if isinstance(node, nodes.Call) and node.args and getattr(node.node, "attr", "") in _METHODS:
            method: Any = node.node
            method.node = _hook("method", method.node, node.args[0], method.attr)
        return node


def _given_from_outside(tree: nodes.Template) -> Iterator[str]:
    """The variables that the template reads and never sets, or sets only as their own default."""
    assigned = {each.name for each in tree.find_all(nodes.Name) if each.ctx == "store"}
    defaulted = {
        name for each in tree.find_all(nodes.Assign) for name in _names(each.target) & _names(each.node)
    }
    for branch in tree.find_all(nodes.If):
        targets = (each.target for each in branch.body + branch.else_ if isinstance(each, nodes.Assign))
        defaulted.update(*(_names(each) & _names(branch.test) for each in targets))
    return (name for name in sorted(meta.find_undeclared_variables(tree)) if name not in assigned - defaulted)


def _used_as_lists(tree: nodes.Template) -> list[str]:
    """The names of the variables and keys that a loop or a filter goes through."""
    uses = [each.iter for each in tree.find_all(nodes.For)]
    uses += [each.node for each in tree.find_all(nodes.Filter) if each.node and each.name in _LIST_FILTERS]
    names = (each.name if isinstance(each, nodes.Name) else getattr(each, "attr", "") for each in uses)
    return sorted(set(filter(None, names)))


class TracedTemplate:
    def __init__(self, environment: Environment, source: str) -> None:
        self.trace = Trace()
        self._environment = environment
        tree, rewriter = environment.parse(source), _Rewriter()
        called = {getattr(each.node, "name", "") for each in tree.find_all(nodes.Call)}
        self.variables = [name for name in _given_from_outside(tree) if name not in called]
        self.lists = _used_as_lists(tree)
        for name in _HOOKS:
            # With the context, or Jinja would call it once, when it compiles constant arguments.
            environment.filters[f"tokequiv_{name}"] = pass_context(
                partial(self._call, getattr(self, f"_{name}"))
            )
        tests: dict[str, Any] = {name: partial(self._compare, how=how) for name, how in _TESTS.items()}
        environment.tests.update(tests)
        self.template: Template = environment.from_string(rewriter.visit(tree).set_environment(environment))
        self.branches = rewriter.branches

    def watching(self, variables: Mapping[str, Any]) -> dict[str, Any]:
        """Begins a new trace, for a rendering with what this returns."""
        self.trace = Trace()
        return {name: _watched(value, (name,), self.trace) for name, value in variables.items()}

    @staticmethod
    def _call(hook: Callable[..., Any], _: object, *arguments: Any) -> Any:
        return hook(*arguments)

    def _taken(self, number: int) -> None:
        self.trace.taken.add(number)

    def _condition(self, value: Any, number: int, types: list[str], loop: int) -> Any:
        self.trace.clues += [*self.trace.loops.get(loop, ()), *(("type", each) for each in types)]
        self.trace.note_way(number, bool(value))
        return value

    def _loop(self, items: Any, number: int) -> Any:
        if isinstance(items, str) and id(items) in self.trace.paths:
            raise TypeError("the template goes through the characters of a string, so it expects a list")
        items = list(items)
        clues = self.trace.loops[number] = self.trace.note_way(number, bool(items))[-2:]
        if items:
            self.trace.clues += clues
            self.trace.note_way(number + 1, len(items) > 1)
        return items

    def _name(self, value: Any, name: str) -> Any:
        self.trace.note_value(value)
        if name in self.variables:
            self.trace.clues.append(("place", name))
        return value

    def _compare(self, left: Any, right: Any, how: str) -> bool:
        if how in ("in", "notin") and isinstance(right, str):
            self.trace.note_string("in", right, left)
        else:
            self.trace.note_string("eq", left, right)
        return _COMPARISONS[how](left, right)

    def _item(self, container: Any, key: Any) -> Any:
        self._method(container, key, "get")
        return self._environment.getitem(container, key)

    def _method(self, owner: Any, argument: Any, name: str) -> Any:
        if name != "get":
            self.trace.note_string(name, owner, argument)
        elif isinstance(owner, dict):  # a table of the template's own
            self.trace.note_string("eq", argument, owner)
        return owner
