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

from tokequiv.adapters.base import EngineSettings, Source
from tokequiv.adapters.ports import Port
from tokequiv.adapters.protocol import BYTES, LONE_SURROGATES, answer_from
from tokequiv.adapters.table import ENGINES, ENTRY_POINT_GROUP
from tokequiv.adapters.tokenizer_loading import advice_on_format
from tokequiv.errors import EngineMissingError, TokequivError
from tokequiv.formats.description import Serving
from tokequiv.ops.answers import Failure
from tokequiv.ops.encode import Encode
from tokequiv.ops.encode_bytes import EncodeBytes
from tokequiv.ops.offsets import Offsets
from tokequiv.ops.operation import Op


def _items(value: Any) -> Iterable[Any]:
    """Any list, tuple, array or generator, but not the iterables that are a mistake here."""
    if isinstance(value, str | bytes | Mapping | set):
        raise TypeError
    items: Iterable[Any] = value
    return items


def _as_json(value: Any) -> Any:
    """An answer in the types that the protocol has, so that one check serves both. Raises TypeError."""
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, Mapping):
        return {key: _as_json(value.get(key)) for key in ("ids", "type_ids")}
    items = list(_items(value))
    shape = getattr(items[0], "shape", ()) if items else ()
    if len(shape) or (items and isinstance(items[0], Sequence)):  # chunks of text, or spans
        return list(map(_as_json, items))
    return list(map(index, items))


def _names(adapter: Any, attribute: str) -> frozenset[str]:
    names = getattr(adapter, attribute, ())
    return frozenset([names] if isinstance(names, str) else map(str, names))


def _serving(value: Any) -> Serving:
    if isinstance(value, Serving):
        return value
    roles = {role: index(value[role]) for role in ("bos", "eos") if value.get(role) is not None}
    stop = value.get("stop")
    return Serving(roles, None if stop is None else frozenset(map(index, stop)))


def _accepts(function: Any, /, *arguments: object, **keywords: object) -> bool:
    try:
        inspect.signature(function).bind(*arguments, **keywords)
    except TypeError:
        return False
    except ValueError:  # native code need not tell its signature
        pass
    return True


class PyEngine(Port):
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
        self.traits = _names(adapter, "traits")
        self.wants = _names(adapter, "wants") | {BYTES if self._has(EncodeBytes.name) else LONE_SURROGATES}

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

    def _has(self, op: str) -> bool:
        """A port that is older than one of these two may use its name for something else."""
        found = getattr(self._adapter, op, None)
        later = op in (Offsets.name, EncodeBytes.name)
        return _accepts(found, [], **Encode().options) if later else found is not None

    def _method(self, op: str) -> Any:
        if not self._has(op):
            raise NotImplementedError(f"it has no `{op}` method")
        return getattr(self._adapter, op)

    def _wrong_form(self, name: str, what: str, form: str) -> TokequivError:
        return TokequivError(f"{self.source.spec}: `{name}` returned {what}. Return {form}.")

    def send(self, op: Op, inputs: Sequence[Any]) -> list[Any]:
        returned = self._method(op.name)(list(map(op.in_call, inputs)), **op.options)
        form = f"{op.answer_form} for each input"
        try:
            unread = iter(_items(returned))
        except TypeError:
            raise self._wrong_form(op.name, f"{reprlib.repr(returned)} in place of a list", form) from None
        answers = []
        for each in unread:
            try:
                answers.append(each if isinstance(each, Failure) else answer_from(op, _as_json(each)))
            except (TypeError, ValueError):
                raise self._wrong_form(op.name, f"{reprlib.repr(each)} as an answer", form) from None
        if len(answers) != len(inputs):
            raise self._wrong_form(op.name, f"{len(answers)} answers for {len(inputs)} inputs", form)
        return answers

    def serving(self) -> Serving:
        returned = self._method("serving")()
        try:
            return _serving(returned)
        except (TypeError, AttributeError):
            form = '{"bos": id, "eos": id, "stop": [ids]}'
            raise self._wrong_form("serving", f"{reprlib.repr(returned)} as an answer", form) from None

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
