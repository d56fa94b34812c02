"""Small tokenizer files, for tests of how sources are found."""

import json

from tokequiv.formats.gguf_metadata import Metadata, write_vocab_only
from tokequiv.formats.surface import BYTE_ALPHABET


def write_byte_tokenizer(path, extra=()):
    """A tokenizer.json whose ids are the bytes of the text."""
    vocab = {piece: index for index, piece in enumerate([*BYTE_ALPHABET, *extra])}
    byte_level = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": True}
    model = {"type": "BPE", "vocab": vocab, "merges": []}
    content = {"version": "1.0", "added_tokens": [], "normalizer": None, "pre_tokenizer": byte_level}
    content |= {"post_processor": None, "decoder": byte_level, "model": model}
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(content, ensure_ascii=False, indent=2), "utf-8")
    return path


def write_gguf(path, *, prefix="t", count=300, size=None, **keys):
    """`size` makes it a sparse file of that many bytes. In a key's name, `__` stands for a dot."""
    values = {
        "general.architecture": "llama",
        "general.name": path.stem,
        "tokenizer.ggml.model": "gpt2",
        "tokenizer.ggml.pre": "gpt-2",
        "tokenizer.ggml.tokens": [f"{prefix}{index}" for index in range(count)],
    }
    write_vocab_only(Metadata(values, {}), path, {key.replace("__", "."): keys[key] for key in keys})
    metadata_size = path.stat().st_size
    if size:
        with path.open("r+b") as file:
            file.truncate(size)
    return metadata_size
