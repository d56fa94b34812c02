"""What both engines are asked, and what they said."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from tokequiv.adapters.base import Failure
from tokequiv.adapters.runner import NoAnswer

_PLAIN_OPTIONS = {"add_special": False, "parse_special": True, "skip_special": False}


@dataclass(frozen=True)
class Question:
    """An operation with its options."""

    op: str
    settings: tuple[tuple[str, bool], ...] = ()

    @property
    def options(self) -> dict[str, bool]:
        return dict(self.settings)

    @property
    def unusual(self) -> frozenset[str]:
        """The options that are not at their plainest value."""
        return frozenset(name for name, value in self.settings if value != _PLAIN_OPTIONS[name])

    def flipped(self, option: str) -> "Question":
        return Question(self.op, tuple((name, value != (name == option)) for name, value in self.settings))


def encoding(*, add_special: bool = False, parse_special: bool = True) -> Question:
    return Question("encode", (("add_special", add_special), ("parse_special", parse_special)))


def decoding(*, skip_special: bool = False) -> Question:
    return Question("decode", (("skip_special", skip_special),))


class Outcome(NamedTuple):
    """A tuple rather than a dataclass, since an audit can make millions."""

    question: Question
    input: Any
    expected: Any
    actual: Any

    @property
    def not_run(self) -> bool:
        return self.expected is NoAnswer.NOT_RUN or self.actual is NoAnswer.NOT_RUN

    @property
    def failure(self) -> Failure | None:
        """The worse failure of the two sides, the candidate's first."""
        failures = [each for each in (self.actual, self.expected) if isinstance(each, Failure)]
        return min(failures, key=lambda each: each.kind == "error", default=None)

    @property
    def kind(self) -> str:
        return failure.kind if (failure := self.failure) else "mismatch"

    @property
    def differs(self) -> bool:
        """An input that both sides refuse is agreement, unless one of them dies of it."""
        if self.kind in ("crash", "hang"):
            return True
        if isinstance(self.expected, NoAnswer) or isinstance(self.actual, NoAnswer):
            return False
        if isinstance(self.expected, Failure) and isinstance(self.actual, Failure):
            return False
        return bool(self.expected != self.actual)

    @property
    def witness(self) -> dict[str, Any]:
        return witness_of(self.question.op, self.input)


def witness_of(op: str, item: Any) -> dict[str, Any]:
    """An input as reports and accept files spell it."""
    if op == "decode":
        return {"ids": list(item)}
    if op == "stream":
        return {"prompt": list(item[0]), "ids": list(item[1])}
    if op == "pair":
        return {"pair": list(item)}
    return {{"chat": "conversation", "stop": "role"}.get(op, "text"): item}


def input_of(witness: Any) -> tuple[str, Any]:
    """The operation that replays a witness, and its input: the inverse of `witness_of`."""
    if "prompt" in witness:
        return "stream", (tuple(witness["prompt"]), tuple(witness["ids"]))
    for key, op in (("ids", "decode"), ("pair", "pair")):
        if key in witness:
            return op, tuple(witness[key])
    for key, op in (("conversation", "chat"), ("role", "stop"), ("text", "encode")):
        if key in witness:
            return op, witness[key]
    raise KeyError("text")


def question_for(op: str, options: Any) -> Question:
    """The question of a stored witness; options that it leaves out are at their plainest."""
    names = {
        "encode": ("add_special", "parse_special"),
        "decode": ("skip_special",),
        "stream": ("skip_special",),
    }
    return Question(
        op, tuple((name, bool(options.get(name, _PLAIN_OPTIONS[name]))) for name in names.get(op, ()))
    )


def parting(expected: Any, actual: Any) -> tuple[Any, Any]:
    """What is left of two answers without their common start and end."""
    shared = min(len(expected), len(actual))
    start = next((i for i in range(shared) if expected[i] != actual[i]), shared)
    end = next((i for i in range(shared - start) if expected[-1 - i] != actual[-1 - i]), shared - start)
    return expected[start : len(expected) - end], actual[start : len(actual) - end]
