"""The process in which chat templates run, within limits on time, memory and output.

Jinja's sandbox keeps a template from Python, but not from `'a' * 10**12` or from loops within loops.
"""

import contextlib
import json
import signal
import sys
from collections.abc import Callable, Iterable
from datetime import datetime
from functools import cache
from typing import Any, NoReturn

from jinja2 import Template, TemplateError, nodes
from jinja2.ext import Extension, loopcontrols
from jinja2.parser import Parser
from jinja2.sandbox import ImmutableSandboxedEnvironment, is_internal_attribute
from jinja2.utils import Namespace

from tokequiv.adapters.chat_trace import Trace, TracedTemplate

_COMPILED_A_SECOND = 10_000
"""Characters of a template, with a wide margin: one real template takes two seconds to compile."""
_MOST_TO_COMPILE = 20
_MEMORY_BYTES = 512 << 20
_OUTPUT_CHARACTERS = 1 << 18
"""What a template may write beyond four times the conversation's own size."""


class _RefusedError(Exception):
    """The template is at fault, whatever the conversation."""


def _refuse_internal(name: object) -> None:
    if isinstance(name, str) and name.startswith("_"):
        raise _RefusedError(f"reaches for Python's internals ({name[:80]})")


class _Generation(Extension):
    """`{% generation %}` marks the assistant's part for training, and changes no text."""

    tags = {"generation"}  # noqa: RUF012 (Jinja's own declaration)

    def parse(self, parser: Parser) -> nodes.Node:
        line = next(parser.stream).lineno
        body = parser.parse_statements(("name:endgeneration",), drop_needle=True)
        return nodes.CallBlock(self.call_method("_body"), [], [], body, lineno=line)

    def _body(self, caller: Any) -> Any:
        return caller()


class _Namespace(Namespace):
    def __init__(self, /, *args: Any, **kwargs: Any) -> None:
        super().__init__()
        for name, value in dict(*args, **kwargs).items():
            self[name] = value

    def __setitem__(self, name: str, value: Any) -> None:
        _refuse_internal(name)
        super().__setitem__(name, value)


class _Dict:
    """What templates use of `dict`, without handing them a type."""

    fromkeys = dict.fromkeys

    def __call__(self, /, *args: Any, **kwargs: Any) -> dict[Any, Any]:
        return dict(*args, **kwargs)


class _Environment(ImmutableSandboxedEnvironment):
    def unsafe_undefined(self, obj: Any, attribute: str) -> Any:
        # Jinja would print nothing and go on. A method that changes a list stays an ordinary error.
        _refuse_internal(attribute)
        if is_internal_attribute(obj, attribute):
            raise _RefusedError(f"reaches for Python's internals ({attribute})")
        return super().unsafe_undefined(obj, attribute)


def _raise_exception(message: str) -> NoReturn:
    raise TemplateError(message)


def _to_json(
    data: Any, ensure_ascii: bool = False, indent: Any = None, separators: Any = None, sort_keys: bool = False
) -> str:
    return json.dumps(
        data, ensure_ascii=ensure_ascii, indent=indent, separators=separators, sort_keys=sort_keys
    )


def _environment(now: str) -> _Environment:
    environment = _Environment(trim_blocks=True, lstrip_blocks=True, extensions=[_Generation, loopcontrols])
    environment.filters["tojson"] = _to_json
    clock = datetime.fromisoformat(now)
    environment.globals.update(
        raise_exception=_raise_exception,
        strftime_now=lambda format: clock.strftime(format),
        dict=_Dict(),
        namespace=_Namespace,
    )
    return environment


@cache
def _compiled(template: str, now: str) -> Template:
    return _environment(now).from_string(template)


@cache
def _traced(template: str, now: str) -> TracedTemplate:
    return TracedTemplate(_environment(now), template)


def _render(template: str, now: str, variables: dict[str, Any], *, trace: bool) -> dict[str, Any]:
    limit = _OUTPUT_CHARACTERS + 4 * len(json.dumps(variables))
    if not trace:
        return _outcome(lambda: _compiled(template, now).generate(variables), limit)
    if "text" not in (failure := _outcome(lambda: [str(_traced(template, now).branches)], limit)):
        return failure | Trace().as_json() | {"branches": 0, "variables": [], "lists": []}
    traced = _traced(template, now)
    outcome = _outcome(lambda: traced.template.generate(traced.watching(variables)), limit)
    # A sound template may recurse without end on a conversation that the search made up.
    failure = {} if "text" in outcome else {"error": "".join(outcome.values())}
    return (
        failure
        | traced.trace.as_json()
        | {"branches": traced.branches, "variables": traced.variables, "lists": traced.lists}
    )


def _outcome(render: Callable[[], Iterable[str]], limit: int) -> dict[str, str]:
    parts, size = [], 0
    try:
        for part in render():
            parts.append(part)
            if (size := size + len(part)) > limit:
                raise _RefusedError(f"writes more than {limit:,} characters for one conversation")
    except _RefusedError as error:
        return {"refused": str(error)}
    except RecursionError:
        return {"refused": "recurses without end"}
    except MemoryError:
        return {"refused": f"needs more than {_MEMORY_BYTES >> 20} MiB of memory"}
    except OverflowError:
        return {"refused": "asks for too large a range or value"}
    except Exception as error:
        return {"error": f"{type(error).__name__}: {error}"[:1000]}
    return {"text": "".join(parts)}


def main() -> None:
    if sys.platform != "win32":
        import resource

        with contextlib.suppress(ValueError, OSError):  # the limit is lower already, or macOS refuses it
            resource.setrlimit(resource.RLIMIT_AS, (_MEMORY_BYTES, _MEMORY_BYTES))
    for line in sys.stdin.buffer:
        request = json.loads(line)
        replies, trace = [], request["trace"]
        for name, variables in request["jobs"]:
            if sys.platform != "win32":
                # Nothing handles SIGPROF, so it ends the process even in the middle of a C function.
                compiling = len(request["templates"][name]) / _COMPILED_A_SECOND
                signal.setitimer(signal.ITIMER_PROF, request["seconds"] + min(compiling, _MOST_TO_COMPILE))
            replies.append(_render(request["templates"][name], request["now"], variables, trace=trace))
            if "refused" in replies[-1]:
                break
        print(json.dumps(replies), flush=True)


if __name__ == "__main__":
    main()
