"""The public functions."""

from collections.abc import Sequence
from typing import Any

from tokequiv.adapters.base import Adapter, EngineSettings, Failure
from tokequiv.adapters.sources import resolve
from tokequiv.adapters.table import open_engine
from tokequiv.report.escape import visible

__all__ = ["Adapter", "assert_agree", "load"]


class _Loaded:
    """An engine as a plain adapter: a failed input raises, where the audit takes it for an answer."""

    def __init__(self, source: str) -> None:
        self._source = source
        self._engine = open_engine(resolve(source), EngineSettings())

    def encode(self, texts: Sequence[str], *, add_special: bool, parse_special: bool) -> list[list[int]]:
        return self._checked(
            self._engine.encode(list(texts), add_special=add_special, parse_special=parse_special)
        )

    def decode(self, ids: Sequence[Sequence[int]], *, skip_special: bool) -> list[str]:
        return self._checked(self._engine.decode([list(each) for each in ids], skip_special=skip_special))

    def _checked(self, answers: list[Any]) -> list[Any]:
        for answer in answers:
            if isinstance(answer, Failure):
                raise RuntimeError(f"{self._source}: {answer.message}")
        return answers

    def __repr__(self) -> str:
        return f"tokequiv.load({self._source!r})"

    def __del__(self) -> None:
        if hasattr(self, "_engine"):
            self._engine.close()


def load(source: str) -> Adapter:
    """The engine for `[engine:]location`, in this process. An option it lacks raises NotImplementedError."""
    return _Loaded(str(source))


def assert_agree(a: Adapter | str, b: Adapter | str, text_or_ids: str | Sequence[int]) -> None:
    """Both encode a text, or decode ids, exactly alike under every choice of options that they share."""
    __tracebackhide__ = True
    sides = [load(side) if isinstance(side, str) else side for side in (a, b)]
    if isinstance(text_or_ids, str):
        op, item = "encode", text_or_ids
        choices = [
            {"add_special": add, "parse_special": parse} for add in (False, True) for parse in (True, False)
        ]
    else:
        op, item = "decode", list(text_or_ids)  # type: ignore[assignment]
        choices = [{"skip_special": skip} for skip in (False, True)]
    answers = [[_answer(side, op, item, options) for options in choices] for side in sides]
    if not any(ours is not None and theirs is not None for ours, theirs in zip(*answers, strict=True)):
        answers = [_where_moot(each) for each in answers]
    shared = [row for row in zip(choices, *answers, strict=True) if row[1] is not None and row[2] is not None]
    if not shared:
        raise AssertionError(f"nothing was compared: {sides[0]!r} and {sides[1]!r} share no way to {op}")
    for options, expected, actual in shared:
        if expected != actual:
            shown = [
                f'"{visible(each)}"' if isinstance(each, str) else str(each)
                for each in (item, expected, actual)
            ]
            raise AssertionError(
                f"{op} differs on {shown[0]} with {options}\n  {sides[0]!r}: {shown[1]}\n  {sides[1]!r}: {shown[2]}"
            )


def _answer(side: Adapter, op: str, item: Any, options: dict[str, bool]) -> Any:
    try:
        (answer,) = getattr(side, op)([item], **options)
    except NotImplementedError:
        return None
    return answer if isinstance(answer, str) else list(answer)


def _where_moot(answers: list[Any]) -> list[Any]:
    """For engines that honour opposite values of parse_special, which is moot on most texts."""
    return [answers[at ^ 1] if answer is None else answer for at, answer in enumerate(answers)]
