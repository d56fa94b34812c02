"""The references: real tokenizers, and variants that give a small vocabulary a newer model's pipeline."""

import importlib
import json
import shutil
import sys
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from bench.mutation import edits
from bench.mutation.edits import Edit, Spec
from bench.plain import Plain, decoded

# Like 588 of Llama 3's tokens, these are in the vocabulary but no merge makes them.
WHOLE_WORDS = (" gazed", " informants", " Collider")

_VARIANTS: dict[str, tuple[str, Edit]] = {
    "gpt2-llama3": (
        "gpt2",
        edits.chain(
            edits.use_pattern(edits.LLAMA3),
            edits.change("model/merges", lambda merges: merges[: -len(WHOLE_WORDS)]),
            edits.put("model/ignore_merges", True),
            edits.add_tokens("<|begin_of_text|>", "<|eot_id|>", special=True),
            edits.template("<|begin_of_text|> $A"),
        ),
    ),
    "gpt2-qwen": (
        "gpt2",
        edits.chain(
            edits.use_pattern(edits.QWEN),
            edits.put("normalizer", edits.step("NFC")),
            edits.add_tokens("<|im_start|>", "<|im_end|>", special=True),
            edits.add_tokens("<think>", "</think>", "<tool>", "<tool>call", "\t\t", "\t\t\t", special=False),
        ),
    ),
    "mistral-unk": ("mistral", edits.put("model/byte_fallback", False)),
    "gpt2-padded": ("gpt2", edits.chain()),
}
_TEMPLATES = {
    "qwen3": "Qwen-Qwen3-0.6B",
    "qwen35": "Qwen3.5-4B",
    "gptoss": "openai-gpt-oss-120b",
    "glm": "GLM-4.6",
}
"""The base "chat-qwen3" is SmolLM2 with that one of llama.cpp's templates."""
_VARIANTS |= {f"chat-{name}": ("smollm2", edits.chain()) for name in _TEMPLATES}


class Base:
    """One reference, loaded once and never changed."""

    def __init__(self, text: str) -> None:
        self.text = text

    @cached_property
    def tokenizer(self) -> Plain:
        return Plain(self.text)

    @cached_property
    def spec(self) -> Spec:
        return dict(json.loads(self.text))

    @cached_property
    def pieces(self) -> list[str]:
        """The ordinary tokens, by id."""
        vocab = self.tokenizer.native.get_vocab()
        added = {token["content"] for token in self.spec["added_tokens"]}
        return sorted(vocab.keys() - added, key=vocab.__getitem__)

    @cached_property
    def merges(self) -> list[tuple[str, ...]]:
        return [tuple(merge.split(" ")) for merge in self.spec["model"]["merges"]]

    @cached_property
    def ranks(self) -> dict[tuple[str, ...], float]:
        return {merge: rank for rank, merge in enumerate(self.merges)}

    @cached_property
    def scores(self) -> dict[str, float]:
        """Empty unless the model is Unigram."""
        vocab = self.spec["model"]["vocab"]
        return dict(vocab) if isinstance(vocab, list) else {}

    def text_for(self, pieces: list[str]) -> str | None:
        """A text whose encoding ends in these tokens, if one is easily spelled."""
        surface = "".join(pieces)
        if self.spec["decoder"]["type"] == "ByteLevel":
            spellings = [decoded(self.spec["decoder"], pieces)]
        elif surface.startswith("▁"):
            spellings = [surface[1:].replace("▁", " ")]
        else:
            inner = surface.removeprefix("##").replace("▁", " ")
            spellings = [stem + inner for stem in ("", "7", "ø", "\n")]
        for text in spellings:
            ids = self.tokenizer.encode(text, add_special=False)
            if [self.tokenizer.native.id_to_token(each) for each in ids[-len(pieces) :]] == pieces:
                return str(text)
        return None


@cache
def load_base(name: str) -> Base:
    if name in _VARIANTS:
        parent, edit = _VARIANTS[name]
        return Base(edits.edited(load_base(parent).text, edit))
    return Base(_real().tokenizer_json(name).read_text(encoding="utf-8"))


def _real() -> Any:
    tests = str(Path(__file__).parents[2] / "tests")
    if tests not in sys.path:
        sys.path.append(tests)
    return importlib.import_module("real")


def write_base(name: str, folder: Path) -> Path:
    path = write_tokenizer(load_base(name).text, folder)
    if name == "gpt2-padded":
        path.with_name("config.json").write_text('{"vocab_size": 50304}')
    if template := _TEMPLATES.get(name.removeprefix("chat-")):
        source = _real().llama_cpp_source() / "models" / "templates" / f"{template}.jinja"
        shutil.copyfile(source, path.with_name("chat_template.jinja"))
    return path


def write_tokenizer(text: str, folder: Path) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / "tokenizer.json"
    path.write_bytes(text.encode())
    return path
