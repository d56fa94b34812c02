"""A file's format, told from its first bytes. The names are those of `EngineEntry.formats`."""

import re
import zlib
from contextlib import suppress
from pathlib import Path

from tokequiv.formats.files import encoding_of, read_head

USUAL_NAMES = {
    "tokenizer.json": "tokenizer.json",
    "tokenizer.model": "sentencepiece",
    "spiece.model": "sentencepiece",
    "sentencepiece.bpe.model": "sentencepiece",
    "sentencepiece.model": "sentencepiece",
    "spm.model": "sentencepiece",
    "vocab.json": "vocab.json",
    "merges.txt": "merges.txt",
    "tekken.json": "tiktoken",
}
SIDE_FILES = (
    "tokenizer_config.json",
    "special_tokens_map.json",
    "added_tokens.json",
    "config.json",
    "generation_config.json",
    "chat_template.jinja",
    "chat_template.json",
    "vocab.txt",
)

_ENDINGS = {".gguf": "gguf", ".tiktoken": "tiktoken", "merges.txt": "merges.txt"}
_JSON_HEAD_BYTES = 1 << 16
_TOKENIZER_JSON = re.compile(
    r'\{\s*"(?:version|truncation|padding|added_tokens|normalizer|pre_tokenizer|post_processor|decoder|model'
    r'|piece_normalizer|role_to_token)"'
)
_TOKENIZER_JSON_PART = re.compile(
    r'"(?:added_tokens|merges|vocab)"\s*:\s*[\[{]|"(?:pre_tokenizer|post_processor|normalizer)"\s*:\s*[{n]'
)
_TEKKEN = re.compile(r'"(?:default_vocab_size|token_bytes)"\s*:\s*[\d"]')
_NOT_AN_ID = re.compile(r'(?<!\\)"\s*:\s*(?:[\[{]\s|"\w|true\b|false\b|null\b|\d+\.\d)')
_VOCAB_JSON = re.compile(r'\{(?:\s*"(?:[^"\\]|\\.)*"\s*:\s*\d+\s*[,}]){3}')
_RANKS = re.compile(r"(?:[A-Za-z0-9+/]{2,}={0,2} \d+\r?\n){3}")


def sniff(path: Path) -> str | None:
    head = read_head(path)
    if head.startswith(b"GGUF"):
        return "gguf"
    if head.startswith(b"\x1f\x8b"):
        with suppress(zlib.error):
            return (
                "vectors" if b'"tokequiv_vectors"' in zlib.decompressobj(31).decompress(head, 256) else None
            )
    if _is_sentencepiece(head):
        return "sentencepiece"
    text = _text(head)
    if text.startswith("{"):
        return _json_format(_text(read_head(path, _JSON_HEAD_BYTES)))
    if "__ggml_vocab_test__" in text.splitlines():
        return "vectors"
    if text.startswith("#version:"):
        return "merges.txt"
    return "tiktoken" if _RANKS.match(text) else None


def format_by_name(name: str) -> str | None:
    """What a file so named is meant to be; for one that is damaged or not here yet."""
    name = name.lower()
    return next((each for ending, each in _ENDINGS.items() if name.endswith(ending)), USUAL_NAMES.get(name))


def _text(head: bytes) -> str:
    return head.decode(encoding_of(head), "replace").lstrip()


def _is_sentencepiece(head: bytes) -> bool:
    """A protobuf whose first field holds a piece's text, then its score or its type."""
    if len(head) < 4 or head[0] != 0x0A or head[2] != 0x0A:
        return False
    after_text = 4 + head[3]
    return after_text < 2 + head[1] and head[after_text : after_text + 1] in (b"\x15", b"\x18")


def _json_format(text: str) -> str | None:
    if '"tokequiv_vectors"' in text.partition("\n")[0]:
        return "vectors"
    if _VOCAB_JSON.match(text) and not _NOT_AN_ID.search(text[:1000]):
        return "vocab.json"
    if _TOKENIZER_JSON.match(text) and _TOKENIZER_JSON_PART.search(text):
        return "tokenizer.json"
    return "tiktoken" if _TEKKEN.search(text) else None
