"""The adapter interface, and the base class that gives built-in engines its optional parts."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol, runtime_checkable

from tokequiv.formats.description import Description, Serving
from tokequiv.ops.answers import Unsupported
from tokequiv.ops.encode import Encode
from tokequiv.ops.encode_bytes import as_string
from tokequiv.ops.operation import Op

if TYPE_CHECKING:
    from tokequiv.formats.vectors import Vectors


@runtime_checkable
class Adapter(Protocol):
    """All that a tokenizer needs to be audited. Raise NotImplementedError for an option it lacks."""

    def encode(self, texts: Sequence[str], *, add_special: bool, parse_special: bool) -> list[list[int]]: ...

    def decode(self, ids: Sequence[Sequence[int]], *, skip_special: bool) -> list[str]: ...


class EngineDiedError(Exception):
    """The program behind an engine ended in the middle of a request."""


@dataclass(frozen=True)
class Release:
    """One version of an engine's library, in the cache."""

    version: str
    path: Path
    """The Python of its environment; for `js`, the file to import."""


@dataclass(frozen=True)
class Source:
    """A source string, resolved to an engine and local files."""

    id: str
    """Unique within a run: the engine's name with any `@VERSION`, then `hf-2` and so on."""
    spec: str
    """A source string that names exactly this again, for replay commands."""
    engine: str
    location: str
    """What follows `engine:`; for cmd, py and server it is all there is."""
    path: Path | None = None
    """The local file that the engine loads (for `bpe`, vocab.json; it may be a folder for `transformers`)."""
    folder: Path | None = None
    """Where tokenizer_config.json and the other side files would be."""
    named: bool = True
    """False when it was discovered, so that a missing engine is only not checked."""
    whole: str | None = field(default=None, compare=False)
    """Where it was given as a folder or a Hub id, that location: what is not in it was lost."""
    notes: tuple[str, ...] = ()
    release: Release | None = None
    """For `engine@VERSION`; without one, the installed library runs."""


@dataclass(frozen=True)
class EngineSettings:
    llama_lib: Path | None = None
    js_package: Path | None = None
    offline: bool = False
    reference: Source | None = None
    """For a candidate: the source to borrow unstored stages from, and the file for `{model}`."""
    reference_description: Description | None = None
    """Where this process has read it already."""


StreamInput = tuple[Sequence[int], Sequence[int]]
"""The prompt's ids, then the generated ids, which are fed one at a time."""
_NO_BYTES = Unsupported("only an engine that takes bytes can be given those that are not UTF-8")


class Engine:
    """A built-in adapter. It has a method for each operation that it answers, which takes a batch.

    An answer may be a `Failure`; an exception that escapes is traced to its input by the worker.
    NotImplementedError(why) means that the operation or option is not checked.
    The constructor raises TokequivError when the source does not load, EngineMissingError when the engine
    is not installed. Heavy libraries are imported there, since `describe` runs in the main process.
    """

    version: str = ""
    name: str = ""
    """What the implementation calls itself, where the engine's name does not say (cmd, py)."""
    traits: frozenset[str] = frozenset()
    """The tolerated rules that this engine claims."""
    wants: frozenset[str] = frozenset()
    """What a port asks for beyond protocol 1."""
    notes: tuple[str, ...] = ()
    stated: Serving | None = None
    """What its files say of serving, where the audit has read them already."""

    def __init__(self, source: Source, settings: EngineSettings) -> None:
        self.source = source
        self.settings = settings

    @classmethod
    def describe(cls, source: Source, settings: EngineSettings) -> Description | None:
        """What the source's files say, without running the engine. None for a black box."""
        return None

    @classmethod
    def recording(cls, source: Source) -> "Vectors | None":
        """For an engine that only looks answers up, all that it knows."""
        return None

    @classmethod
    def loads_reference(cls, source: Source) -> bool:
        """Whether it is handed the reference's file, and so can be handed another spelling of it."""
        return False

    def answer(self, op: Op, inputs: Sequence[Any]) -> list[Any]:
        """Calls the method that has the operation's name, with its options as keywords."""
        if not hasattr(self, op.name):
            raise NotImplementedError(f"it has no means to answer `{op.name}`")
        answers: list[Any] = getattr(self, op.name)(inputs, **op.options)
        return answers

    def encode_bytes(self, inputs: Sequence[bytes], **options: bool) -> list[Any]:
        """An engine that takes strings can be given lone surrogates."""
        texts = list(map(as_string, inputs))
        strings = [text for text in texts if text is not None]
        answers = iter(self.answer(Encode(**options), strings) if strings else ())
        return [_NO_BYTES if text is None else next(answers) for text in texts]

    def serving(self) -> Serving:
        """The special and stop ids that the engine goes by."""
        if self.stated:
            return self.stated
        description = self.describe(self.source, self.settings)
        if description is None:
            raise NotImplementedError("it does not tell its special tokens")
        return description.serving

    def close(self) -> None:
        """Release processes and handles."""
