"""Every engine, by name. Third parties add theirs through the entry point group `tokequiv.engines`."""

from dataclasses import dataclass, replace
from importlib import import_module

from tokequiv.adapters.base import Engine, EngineSettings, Source
from tokequiv.formats.description import Description


@dataclass(frozen=True)
class EngineEntry:
    target: str
    """`module:Class`, in this package."""
    formats: tuple[str, ...] = ()
    """The file formats that it loads, best first; none when its location is not a file."""
    literal: bool = False
    """It does just what the file says, so a difference is the file's and not a runtime's."""
    self_named: bool = False
    """Finding ids and accept files call it by the name that it gives itself, not by the engine's."""
    library: str | None = None
    """The package of which `engine@VERSION` names a release."""


ENGINES = {
    "hf": EngineEntry("hf:HfEngine", ("tokenizer.json",), literal=True, library="tokenizers"),
    "spm": EngineEntry("spm:SpmEngine", ("sentencepiece",), library="sentencepiece"),
    "gguf": EngineEntry("gguf:GgufEngine", ("gguf",), literal=True),
    "bpe": EngineEntry("vocabularies:BpeEngine", ("vocab.json",), literal=True),
    "wordpiece": EngineEntry("vocabularies:WordPieceEngine", ("vocab.txt",), literal=True),
    "chars": EngineEntry("vocabularies:CharsEngine", ("characters",), literal=True),
    "rwkv": EngineEntry("vocabularies:RwkvEngine", ("rwkv",), literal=True),
    "js": EngineEntry("js:JsEngine", ("tokenizer.json",), library="@huggingface/transformers"),
    "llamacpp": EngineEntry("llamacpp:LlamaCppEngine", ("gguf",)),
    "transformers": EngineEntry(
        "transformers:TransformersEngine",
        ("tokenizer.json", "sentencepiece", "vocab.json", "gguf", "vocab.txt", "characters"),
        library="transformers",
    ),
    "tiktoken": EngineEntry("tiktoken:TiktokenEngine", ("tiktoken",), library="tiktoken"),
    "vectors": EngineEntry("vectors:VectorsEngine", ("vectors",)),
    "cmd": EngineEntry("cmd:CmdEngine", self_named=True),
    "py": EngineEntry("py:PyEngine"),
    "server": EngineEntry("server:ServerEngine"),
}
THIRD_PARTY = EngineEntry("py:EntryPointEngine")
ENTRY_POINT_GROUP = "tokequiv.engines"


def entry_of(engine: str) -> EngineEntry:
    return ENGINES.get(engine, THIRD_PARTY)


def native_engine(file_format: str | None) -> str:
    """The engine that runs a file of this format unless another is named."""
    return next(name for name, entry in ENGINES.items() if entry.formats[:1] == (file_format,))


def engine_class(engine: str) -> type[Engine]:
    module, name = entry_of(engine).target.split(":")
    found: type[Engine] = getattr(import_module(f"tokequiv.adapters.{module}"), name)
    return found


def open_engine(source: Source, settings: EngineSettings) -> Engine:
    return engine_class(source.engine)(source, settings)


def describe_reference(settings: EngineSettings) -> Description | None:
    """For a candidate that borrows its stages."""
    if settings.reference_description or not settings.reference:
        return settings.reference_description
    return describe(settings.reference, replace(settings, reference=None))


def describe(source: Source, settings: EngineSettings) -> Description | None:
    return engine_class(source.engine).describe(source, settings)
