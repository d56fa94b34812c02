"""Rewrites a chat template's syntax tree, so that a rendering tells what it did. It runs in the sandbox.

A trace has the branches that were taken, how each condition came out, the keys that the template looked for
in the conversation, and the strings that it held against the conversation's own.
"""

import operator
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any

from jinja2 import Environment, Template, meta, nodes, pass_context
from jinja2.visitor import NodeTransformer

Path = tuple[str | int, ...]
_COMPARISONS: Mapping[str, Callable[[Any, Any], bool]] = {
    "eq": operator.eq,
    "ne": operator.ne,
    "in": lambda item, container: item in container,
    "notin": lambda item, container: item not in container,
}
_TESTS = {"eq": "eq", "equalto": "eq", "==": "eq", "ne": "ne", "!=": "ne", "in": "in"}
_SEARCHING_METHODS = ("startswith", "endswith", "split", "rsplit", "partition", "find", "count", "replace")
_LONGEST_STRING = 200
_MOST_NOTES = 400
"""Of one kind in one rendering, so that a loop over a large table does not flood the search."""


class Trace:
    def __init__(self) -> None:
        self.taken: set[int] = set()
        self.conditions: set[int] = set()
        """Twice a condition's number, plus one where it held."""
        self.missing: dict[Path, None] = {}
        self.read: dict[Path, None] = {}
        self.strings: dict[tuple[str, str, str], None] = {}
        """How a string was held against another ("eq", "in" or a method's name), and the two."""

    def note(self, how: str, value: Any, wanted: Any) -> None:
        many = wanted if isinstance(wanted, list | tuple | dict) else [wanted]
        for each in many if isinstance(value, str) and not isinstance(wanted, _Watched) else ():
            if isinstance(each, str) and len(each) <= _LONGEST_STRING and len(self.strings) < _MOST_NOTES:
                self.strings[how, value[:_LONGEST_STRING], each] = None

    def as_json(self) -> dict[str, Any]:
        return {name: list(each) for name, each in vars(self).items()}


class _Watched(dict[Any, Any]):
    """A part of the conversation. Its attributes start with `_`, which the sandbox hides."""

    _path: Path
    _trace: Trace

    def _note(self, key: Any) -> None:
        notes = self._trace.read if super().__contains__(key) else self._trace.missing
        if isinstance(key, str) and len(key) <= _LONGEST_STRING and len(notes) < _MOST_NOTES:
            notes[*self._path, key] = None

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
        return [_watched(each, (*path, at), trace) for at, each in enumerate(data)]
    if not isinstance(data, dict):
        return data
    watched = _Watched({key: _watched(value, (*path, key), trace) for key, value in data.items()})
    watched._path, watched._trace = path, trace
    return watched


def _only_refuses(body: list[nodes.Node]) -> bool:
    printed = (each for statement in body if isinstance(statement, nodes.Output) for each in statement.nodes)
    return any(
        isinstance(each, nodes.Call) and each.node == nodes.Name("raise_exception", "load")
        for each in printed
    )


def _hook(name: str, node: nodes.Node, *arguments: nodes.Node) -> nodes.Filter:
    return nodes.Filter(node, f"tokequiv_{name}", list(arguments), [], None, None, lineno=node.lineno)


class _Rewriter(NodeTransformer):
    def __init__(self) -> None:
        self.branches = 0
        self._conditions = 0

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
        return _hook("condition", test, nodes.Const(self._conditions))

    def generic_visit(self, node: nodes.Node, *args: Any, **kwargs: Any) -> nodes.Node:
        node = super().generic_visit(node)
        if isinstance(node, nodes.If | nodes.For):
            node.body, node.else_ = self._branch(node.body), self._branch(node.else_)
        if isinstance(node, nodes.If | nodes.For | nodes.CondExpr) and node.test:
            node.test = self._condition(node.test)
        if isinstance(node, nodes.Compare) and len(node.ops) == 1 and node.ops[0].op in _COMPARISONS:
            return _hook("compare", node.expr, node.ops[0].expr, nodes.Const(node.ops[0].op))
        if isinstance(node, nodes.Getitem) and not isinstance(node.arg, nodes.Const | nodes.Slice):
            return _hook("item", node.node, node.arg)
        method = node.node if isinstance(node, nodes.Call) and node.args else None
        if isinstance(method, nodes.Getattr) and method.attr in (*_SEARCHING_METHODS, "get"):
            assert isinstance(node, nodes.Call)
            method.node = _hook("method", method.node, node.args[0], nodes.Const(method.attr))
        return node


def _given_from_outside(tree: nodes.Template) -> Iterator[str]:
    """The variables that the template reads and never sets, or sets only as their own default."""

    def names(node: nodes.Node) -> set[str]:
        return {each.name for each in (node, *node.find_all(nodes.Name)) if isinstance(each, nodes.Name)}

    assigned = {each.name for each in tree.find_all(nodes.Name) if each.ctx == "store"}
    defaulted = {
        name for each in tree.find_all(nodes.Assign) for name in names(each.target) & names(each.node)
    }
    for branch in tree.find_all(nodes.If):
        targets = (each.target for each in branch.body + branch.else_ if isinstance(each, nodes.Assign))
        defaulted.update(*(names(each) & names(branch.test) for each in targets))
    return (name for name in sorted(meta.find_undeclared_variables(tree)) if name not in assigned - defaulted)


class TracedTemplate:
    def __init__(self, environment: Environment, source: str) -> None:
        self.trace = Trace()
        self._environment = environment
        tree, rewriter = environment.parse(source), _Rewriter()
        self.variables = [name for name in _given_from_outside(tree) if name not in environment.globals]
        for name in ("taken", "condition", "compare", "item", "method"):
            # With the context, or Jinja would call it once, when it compiles constant arguments.
            environment.filters[f"tokequiv_{name}"] = pass_context(partial(self._call, name))
        tests: dict[str, Any] = {name: partial(self._compare, how=how) for name, how in _TESTS.items()}
        environment.tests.update(tests)
        self.template: Template = environment.from_string(rewriter.visit(tree).set_environment(environment))
        self.branches = rewriter.branches

    def watching(self, variables: Mapping[str, Any]) -> dict[str, Any]:
        """Begins a new trace, for a rendering with what this returns."""
        self.trace = Trace()
        return {name: _watched(value, (name,), self.trace) for name, value in variables.items()}

    def _call(self, name: str, _: object, *arguments: Any) -> Any:
        return getattr(self, f"_{name}")(*arguments)

    def _taken(self, number: int) -> None:
        self.trace.taken.add(number)

    def _condition(self, value: Any, number: int) -> Any:
        self.trace.conditions.add(2 * number + bool(value))
        return value

    def _compare(self, left: Any, right: Any, how: str) -> bool:
        if how in ("in", "notin") and isinstance(right, str):
            self.trace.note("in", right, left)
        elif how in ("eq", "ne"):
            self.trace.note("eq", right, left if isinstance(left, str) else None)
        self.trace.note("eq", left, right)
        return _COMPARISONS[how](left, right)

    def _item(self, container: Any, key: Any) -> Any:
        self.trace.note("eq", key, container if isinstance(container, dict) else None)
        return self._environment.getitem(container, key)

    def _method(self, owner: Any, argument: Any, name: str) -> Any:
        if name == "get":
            self.trace.note("eq", argument, owner if isinstance(owner, dict) else None)
        else:
            self.trace.note(name, owner, argument)
        return owner
