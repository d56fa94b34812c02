"""Real pairs that differ: a model's tokenizer.json, and a runtime or a published port of it."""

from typing import NamedTuple

from bench.measure import real

_PORTS = {"tokie": "Tokie", "kitoken": "Kitoken", "flash-tokenizer": "FlashTokenizer"}


class RealPair(NamedTuple):
    model: str
    port: str

    def __str__(self) -> str:
        return f"{self.model}.{self.port}"

    @property
    def sources(self) -> tuple[str, str]:
        folder = real.model(self.model)
        if self.port in _PORTS:
            return f"hf:{folder}", f"py:examples.published_ports:{_PORTS[self.port]}"
        file = real.gguf(real.GGUFS[self.model]) if self.port == "llamacpp" else folder
        return f"hf:{folder}", f"{self.port}:{file}"

    @property
    def loads_tokenizer_json(self) -> bool:
        return self.port in ("tokie", "kitoken", "js")


PAIRS = [
    RealPair(model, port)
    for model, ports in {
        "bert": ("tokie", "flash-tokenizer", "js", "llamacpp"),
        "t5": ("tokie", "spm", "js"),
        "gpt2": ("tokie", "kitoken", "js", "llamacpp"),
        "mistral": ("kitoken", "js"),
    }.items()
    for port in ports
]
