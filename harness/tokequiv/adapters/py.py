"""`py`, and engines from other packages: any Python object with the adapter's `encode`."""

import inspect
import pkgutil
import reprlib
import sys
import traceback
from collections.abc import Callable, Iterable, Mapping, Sequence
from importlib.metadata import entry_points
from operator import index
from pathlib import Path
from typing import Any

from tokequiv.adapters.base import Conversation, Engine, EngineSettings, Failure, Source, StreamInput
from tokequiv.adapters.table import ENGINES, ENTRY_POINT_GROUP
from tokequiv.adapters.tokenizer_loading import advice_on_format
from tokequiv.errors import EngineMissingError, TokequivError
from tokequiv.formats.description import Serving


def _items(value: Any) -> Iterable[Any]:
    """Any list, tuple, array or generator, but not the iterables that are a mistake here."""
    if isinstance(value, str | bytes | Mapping | set):
        raise TypeError
    items: Iterable[Any] = value
    return items


def _ids(value: Any) -> list[int]:
    return list(map(index, _items(value)))


def _text(value: Any) -> str:
    if not isinstance(value, str):
        raise TypeError
    return value.encode().decode()


def _chunks(value: Any) -> list[str]:
    return list(map(_text, _items(value)))


def _pair(value: Any) -> dict[str, Any]:
    ids, type_ids = value["ids"], value.get("type_ids")
    return {"ids": _ids(ids), "type_ids": None if type_ids is None else _ids(type_ids)}


def _serving(value: Any) -> Serving:
    if isinstance(value, Serving):
        return value
    roles = {role: index(value[role]) for role in ("bos", "eos") if value.get(role) is not None}
    stop = value.get("stop")
    return Serving(roles, None if stop is None else frozenset(map(index, stop)))


_SHAPES: dict[str, tuple[Callable[[Any], Any], str]] = {
    "encode": (_ids, "a list of integers for each text"),
    "decode": (_text, "a string for each list of ids"),
    "chat": (_ids, "a list of integers for each conversation"),
    "stream": (_chunks, "a list of strings for each input"),
    "pair": (_pair, '{"ids": [...], "type_ids": [...] or None} for each pair'),
    "serving": (_serving, '{"bos": id, "eos": id, "stop": [ids]}'),
}


def _accepts(function: Any, /, *arguments: object, **keywords: object) -> bool:
    try:
        inspect.signature(function).bind(*arguments, **keywords)
    except TypeError:
        return False
    except ValueError:  # native code need not tell its signature
        pass
    return True


class PyEngine(Engine):
    _advice = ""

    def __init__(self, source: Source, settings: EngineSettings) -> None:
        super().__init__(source, settings)
        try:
            self._adapter = adapter = self._create()
        except TokequivError:
            raise
        except (Exception, SystemExit) as error:
            place = traceback.extract_tb(error.__traceback__)[-1]
            raise TokequivError(
                f"{source.spec}: loading it raised {type(error).__name__}: {error} "
                f"({place.filename}, line {place.lineno}). Correct that, and run again.{self._advice}"
            ) from None
        if not _accepts(getattr(adapter, "encode", None), [], add_special=False, parse_special=False):
            raise TokequivError(
                f"{source.spec}: it gave {reprlib.repr(adapter)}. Return an object with the method "
                "encode(texts, *, add_special, parse_special), and perhaps decode(ids, *, skip_special)."
            )
        self.name = str(getattr(adapter, "name", "") or self.name)
        self.version = str(getattr(adapter, "version", "") or self.version)
        traits = getattr(adapter, "traits", ())
        self.traits = frozenset([traits] if isinstance(traits, str) else map(str, traits))

    def _create(self) -> Any:
        module, _, attribute = self.source.location.partition(":")
        if not all(part.isidentifier() for part in f"{module}.{attribute}".split(".")):
            raise TokequivError(
                f"{self.source.spec}: this is not module:factory. For `load` in port/tok.py, "
                "write py:port.tok:load."
            )
        # Last, so that a model's folder cannot stand in for an installed package.
        sys.path.append(str(Path.cwd()))
        try:
            found = pkgutil.resolve_name(f"{module}:")
        except ModuleNotFoundError as error:
            if not f"{module}.".startswith(f"{error.name}."):
                raise
            raise TokequivError(
                f"{self.source.spec}: there is no module {module}. "
                "Install it, run from its folder, or put its folder on PYTHONPATH."
            ) from None
        for name in attribute.split("."):
            if not hasattr(found, name):
                raise TokequivError(f"{self.source.spec}: {module} has no {attribute}. Check the name.")
            found = getattr(found, name)
        if not callable(found) or (hasattr(found, "encode") and not isinstance(found, type)):
            return found
        return found() if _accepts(found) else self._call_with_path(found)

    def _call_with_path(self, factory: Callable[..., Any]) -> Any:
        parameters = inspect.signature(factory).parameters.values()
        variadic = (inspect.Parameter.VAR_POSITIONAL, inspect.Parameter.VAR_KEYWORD)
        required, *more = (
            each for each in parameters if each.default is each.empty and each.kind not in variadic
        )
        if more:
            raise TokequivError(
                f"{self.source.spec}: the factory requires {1 + len(more)} arguments, and can be given only "
                "one, the path of the reference's file. Give the others defaults."
            )
        path = self.settings.reference and self.settings.reference.path
        if not path:
            raise TokequivError(
                f"{self.source.spec}: the factory's parameter `{required.name}` stands for the reference's "
                "file, and there is none. Put a source with a file first, or give the parameter a default."
            )
        self._advice = advice_on_format(path)
        given = path if required.annotation in (Path, "Path", "pathlib.Path") else str(path)
        return factory(**{required.name: given}) if required.kind is required.KEYWORD_ONLY else factory(given)

    def _method(self, op: str) -> Any:
        if not hasattr(self._adapter, op):
            raise NotImplementedError(f"it has no `{op}` method")
        return getattr(self._adapter, op)

    def _wrong_shape(self, op: str, what: str) -> TokequivError:
        return TokequivError(f"{self.source.spec}: `{op}` returned {what}. Return {_SHAPES[op][1]}.")

    def _plain(self, op: str, answer: Any) -> Any:
        try:
            return answer if isinstance(answer, Failure) else _SHAPES[op][0](answer)
        except UnicodeEncodeError:
            return Failure("error", f"its text holds half a surrogate pair: {answer!a}")
        except (TypeError, KeyError, AttributeError):
            raise self._wrong_shape(op, f"{reprlib.repr(answer)} as an answer") from None

    def _ask(self, op: str, inputs: Sequence[Any], **options: bool) -> list[Any]:
        returned = self._method(op)(list(inputs), **options)
        try:
            unread = iter(_items(returned))
        except TypeError:
            raise self._wrong_shape(op, f"{reprlib.repr(returned)} in place of a list") from None
        answers = [self._plain(op, answer) for answer in unread]
        if len(answers) != len(inputs):
            raise self._wrong_shape(op, f"{len(answers)} answers for {len(inputs)} inputs")
        return answers

    def encode(self, texts: Sequence[str], *, add_special: bool, parse_special: bool) -> list[Any]:
        return self._ask("encode", texts, add_special=add_special, parse_special=parse_special)

    def decode(self, ids: Sequence[Sequence[int]], *, skip_special: bool) -> list[Any]:
        return self._ask("decode", [list(each) for each in ids], skip_special=skip_special)

    def chat(self, conversations: Sequence[Conversation]) -> list[Any]:
        return self._ask("chat", conversations)

    def stream(self, inputs: Sequence[StreamInput], *, skip_special: bool) -> list[Any]:
        return self._ask("stream", [tuple(map(list, both)) for both in inputs], skip_special=skip_special)

    def pair(self, pairs: Sequence[tuple[str, str]]) -> list[Any]:
        return self._ask("pair", pairs)

    def serving(self) -> Serving:
        serving: Serving = self._plain("serving", self._method("serving")())
        return serving

    def close(self) -> None:
        if hasattr(self._adapter, "close"):
            self._adapter.close()


class EntryPointEngine(PyEngine):
    def _create(self) -> Any:
        installed = entry_points(group=ENTRY_POINT_GROUP)
        if self.source.engine not in installed.names:
            raise EngineMissingError(
                f"{self.source.spec}: there is no engine named {self.source.engine}. Install the package "
                f"that provides it, or use one of {', '.join([*ENGINES, *sorted(installed.names)])}."
            )
        entry = installed[self.source.engine]
        if entry.dist:
            self.name, self.version = entry.dist.name, entry.dist.version
        return entry.load()(self.source.location)
