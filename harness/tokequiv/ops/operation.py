"""The base class of the operations."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from itertools import chain, combinations
from typing import Any, ClassVar, Generic, Self, TypeVar

from tokequiv.ops.shrinking import Shrinker

Input = TypeVar("Input")
Answer = TypeVar("Answer")
IdsOf = Callable[[str], tuple[int, ...]]
"""It gives the reference's ids for a text."""


@dataclass(frozen=True)
class Operation(Generic[Input, Answer]):
    """Something that an engine can be asked. An instance's fields are its options, the plainest by default.

    >>> Encode(add_special=True).witness("a")
    {'text': 'a'}
    """

    name: ClassVar[str]
    """The `op` of reports and of the protocol, and the name of the method that answers it."""
    reported_as: ClassVar[str] = ""
    """For another way to ask for an encoding or a decoding, the `op` of its findings."""
    difference: ClassVar[str] = "mismatch"
    """The `kind` of a finding in which neither side fails."""
    has_probes: ClassVar[bool] = True
    """Whether an accepted entry pins answers around its witness."""
    witness_keys: ClassVar[tuple[str, ...]]
    """The first holds the input. A further one may only say, with `true`, what is asked of it."""
    request_key: ClassVar[str] = ""
    """The field of a protocol request that holds the inputs."""
    answer_form: ClassVar[str] = ""
    """What a well-formed answer is, for the message about one that is not."""
    plainest: ClassVar[Any] = None
    """An input that every engine which has the operation answers."""
    moot_option: ClassVar[str | None] = None
    """The option that changes nothing for an input without special tokens."""

    @classmethod
    def with_options(cls, options: Mapping[str, Any]) -> Self:
        """Options that the operation does not have are ignored."""
        return cls(**{each.name: bool(options[each.name]) for each in fields(cls) if each.name in options})

    @cached_property
    def options(self) -> Mapping[str, bool]:
        return {each.name: getattr(self, each.name) for each in fields(self)}

    @cached_property
    def unusual(self) -> frozenset[str]:
        """The options that are not at their plainest value."""
        return frozenset(each.name for each in fields(self) if getattr(self, each.name) != each.default)

    def flipped(self, *options: str) -> Self:
        return replace(self, **{name: not self.options[name] for name in options})

    def variants(self) -> Iterator[Self]:
        """The same operation under every other choice of options, the nearest first."""
        choices = (combinations(self.options, count) for count in range(1, len(self.options) + 1))
        return (self.flipped(*names) for names in chain.from_iterable(choices))

    def witness(self, item: Input) -> dict[str, Any]:
        """The input as reports and accept files spell it."""
        return {self.witness_keys[0]: self.in_request(item)} | dict.fromkeys(self.witness_keys[1:], True)

    def from_witness(self, witness: Mapping[str, Any]) -> Input:
        """The inverse of `witness`. Raises ValueError, which says what the witness must be."""
        raise NotImplementedError

    def in_request(self, item: Input) -> Any:
        """The input as the protocol spells it."""
        return item

    def from_request(self, value: Any) -> Input:
        """The inverse of `in_request`. Raises ValueError."""
        return self.from_witness({self.witness_keys[0]: value})

    def request(self, inputs: Iterable[Input]) -> dict[str, Any]:
        """The protocol's request for these inputs."""
        return {"op": self.name, self.request_key: list(map(self.in_request, inputs)), **self.options}

    def in_call(self, item: Input) -> Any:
        """The input as a `py` object is given it."""
        return self.in_request(item)

    def read_answer(self, value: Any) -> Answer:
        """An answer from JSON data. Raises ValueError for a wrong form, UnicodeEncodeError for no text."""
        raise NotImplementedError

    def shrinker(self, item: Input, plain_ids: Sequence[int]) -> Shrinker:
        """Proposes simpler inputs, and goes on from the first that still differs."""
        current: Input | None = item
        while current is not None:
            current = yield list(self.simpler(current))

    def simpler(self, item: Input) -> Iterable[Input]:
        """The inputs that are one step simpler, the boldest first."""
        return ()

    def placed(self, item: Input, parts: Sequence[str], ids_of: IdsOf) -> Input:
        """The input between each two parts of a text. Accept files pin the answers, so it must not change.

        >>> Encode().placed("x", ["a", " b", ""], ids_of)
        'ax bx'
        """
        return item

    def of_text(self, text: str, ids_of: IdsOf) -> Input | None:
        """The input that an ordinary text makes, if the operation has to do with texts."""
        return None

    def tokens_in(self, item: Input) -> str | Sequence[int]:
        """The text or ids of the input in which a special token could stand."""
        return ""

    def renumbered_input(self, item: Input, table: Mapping[int, int]) -> Input:
        return item

    def renumbered_answer(self, answer: Answer, table: Mapping[int, int]) -> Answer:
        return answer

    def ids_to_show(self, item: Input, answer: Answer | None) -> Sequence[int] | None:
        """The ids whose pieces a report lists beside this answer."""
        return None


Op = Operation[Any, Any]
"""Any of the operations."""
