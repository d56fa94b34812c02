"""The public functions."""

import os
from collections.abc import Sequence
from functools import cached_property
from typing import Any
from weakref import WeakKeyDictionary

from tokequiv.adapters.base import Adapter, EngineSettings, Source
from tokequiv.adapters.sources import resolve
from tokequiv.adapters.table import describe, open_engine
from tokequiv.compare.id_map import IdMap, infer_id_map
from tokequiv.compare.specials import Specials
from tokequiv.formats.description import Description
from tokequiv.ops.answers import Failure
from tokequiv.ops.decode import Decode
from tokequiv.ops.encode import Encode
from tokequiv.ops.operation import Op
from tokequiv.report.escape import visible

__all__ = ["Adapter", "assert_agree", "load"]

_Location = str | os.PathLike[str]
_ENCODINGS = [
    Encode(add_special=add, parse_special=parse) for add in (False, True) for parse in (True, False)
]
_DECODINGS = [Decode(skip_special=skip) for skip in (False, True)]


class _Loaded:
    """An engine as a plain adapter: a failed input raises, where the audit takes it for an answer."""

    def __init__(self, source: _Location, reference: Adapter | None = None) -> None:
        self._spec = os.fspath(source)
        settings = EngineSettings(reference=reference.source if isinstance(reference, _Loaded) else None)
        self.source: Source = resolve(self._spec)
        self._engine = open_engine(self.source, settings)
        self.renumbers = "id-map" in self._engine.traits
        self._id_maps: WeakKeyDictionary[_Loaded, IdMap | None] = WeakKeyDictionary()

    def encode(self, texts: Sequence[str], *, add_special: bool, parse_special: bool) -> list[list[int]]:
        if isinstance(texts, str):
            raise TypeError("encode takes a batch of texts. Write encode([text], ...).")
        return self._checked(self._engine.answer(Encode(add_special, parse_special), list(texts)))

    def decode(self, ids: Sequence[Sequence[int]], *, skip_special: bool) -> list[str]:
        return self._checked(self._engine.answer(Decode(skip_special), [tuple(each) for each in ids]))

    def _checked(self, answers: list[Any]) -> list[Any]:
        for answer in answers:
            if isinstance(answer, Failure):
                raise RuntimeError(f"{self._spec}: {answer.message}")
        return answers

    @cached_property
    def description(self) -> Description | None:
        return describe(self.source, self._engine.settings)

    def id_map_onto(self, reference: "_Loaded") -> IdMap | None:
        if reference not in self._id_maps:  # once, and not for each of Hypothesis's examples
            ours, theirs = reference.description, self.description
            self._id_maps[reference] = (
                infer_id_map(ours, theirs, reference._engine.traits, self._engine.traits)
                if ours and theirs
                else None
            )
        return self._id_maps[reference]

    def __repr__(self) -> str:
        return f"tokequiv.load({self._spec!r})"

    def __del__(self) -> None:
        if hasattr(self, "_engine"):
            self._engine.close()


def load(source: _Location) -> Adapter:
    """The engine for a source, called directly. An option that it lacks raises NotImplementedError."""
    return _Loaded(source)


def assert_agree(a: Adapter | _Location, b: Adapter | _Location, text_or_ids: str | Sequence[int]) -> None:
    """Both encode a text, or decode ids, exactly alike under every choice of options that they share.

    Ids are `a`'s: where `b` numbers the same pieces in another way, as XLM-R's sentencepiece model does,
    its ids are translated. No other difference is tolerated.
    """
    __tracebackhide__ = True
    a = _Loaded(a) if isinstance(a, str | os.PathLike) else a
    b = _Loaded(b, a) if isinstance(b, str | os.PathLike) else b
    item = text_or_ids if isinstance(text_or_ids, str) else list(text_or_ids)
    ops = _ENCODINGS if isinstance(item, str) else _DECODINGS
    id_map = _id_map(a, b)
    expected, actual = _answers(a, ops, item, None), _answers(b, ops, item, id_map)
    if min(len(expected), len(actual)) < len(ops) and _specials(a, b, id_map).absent_from(item):
        expected, actual = _with_moot_options(expected), _with_moot_options(actual)
    shared = [op for op in ops if op in expected and op in actual]
    if not shared:
        raise AssertionError(
            f"nothing was compared: {a!r} and {b!r} share no options with which to {ops[0].name} "
            f"{_shown(item)}. If it holds a special token, leave that out."
        )
    for op in shared:
        if expected[op] != actual[op]:
            raise AssertionError(
                f"{op.name} differs on {_shown(item)} with {op.options}\n"
                f"  {a!r}: {_shown(expected[op])}\n  {b!r}: {_shown(actual[op])}" + _about_ids(a, b, id_map)
            )


def _id_map(a: Adapter, b: Adapter) -> IdMap | None:
    if isinstance(a, _Loaded) and isinstance(b, _Loaded) and (a.renumbers or b.renumbers):
        return b.id_map_onto(a)
    return None


def _about_ids(a: Adapter, b: Adapter, id_map: IdMap | None) -> str:
    if id_map:
        return "\nThe second numbers its pieces in another way; all ids here are the first's."
    loaded = [side for side in (a, b) if isinstance(side, _Loaded)]
    if any(side.renumbers for side in loaded) and sum(bool(side.description) for side in loaded) < 2:
        return "\nIds were compared as they are: an id map needs a vocabulary file on both sides."
    return ""


def _answers(side: Adapter, ops: Sequence[Op], item: str | list[int], id_map: IdMap | None) -> dict[Op, Any]:
    """To each op that the side can answer."""
    own, back = (id_map.to_candidate, id_map.to_reference) if id_map else ({}, {})
    asked = item if isinstance(item, str) else [own.get(index, index) for index in item]
    answers = {}
    for op in ops:
        try:
            (answer,) = getattr(side, op.name)([asked], **op.options)
        except NotImplementedError:
            continue
        answers[op] = answer if isinstance(answer, str) else [back.get(i, i) for i in map(int, answer)]
    return answers


def _specials(a: Adapter, b: Adapter, id_map: IdMap | None) -> Specials:
    ours, theirs = (side.description if isinstance(side, _Loaded) else None for side in (a, b))
    back = id_map.to_reference if id_map else {}
    ids = [
        *(ours.special_ids if ours else ()),
        *(back.get(i, i) for i in (theirs.special_ids if theirs else ())),
    ]
    return Specials([each for each in (ours, theirs) if each], ids)


def _with_moot_options(answers: dict[Op, Any]) -> dict[Op, Any]:
    """Without a special token in the input, an answer holds for both ways to treat one."""
    return {op.flipped(op.moot_option): answer for op, answer in answers.items() if op.moot_option} | answers


def _shown(value: object) -> str:
    return f'"{visible(value)}"' if isinstance(value, str) else str(value)
