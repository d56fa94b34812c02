"""A file's format, told from its first bytes. The names are those of `EngineEntry.formats`."""

import re
import zlib
from contextlib import suppress
from pathlib import Path

from tokequiv.formats import rwkv
from tokequiv.formats.files import encoding_of, read_head, sibling
from tokequiv.formats.vectors import GZIP_MAGIC, KEY, SEPARATOR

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
    "vocab.txt": "vocab.txt",
}
SIDE_FILES = (
    "tokenizer_config.json",
    "special_tokens_map.json",
    "added_tokens.json",
    "config.json",
    "generation_config.json",
    "chat_template.jinja",
    "chat_template.json",
)

_ENDINGS = {".gguf": "gguf", ".tiktoken": "tiktoken", "merges.txt": "merges.txt"}
_JSON_HEAD_BYTES = 1 << 16
_JSON_TOKEN = re.compile(r'"(?:[^"\\]|\\.)*+"?|[{}\[\]:,]|[^\s{}\[\]:,"]+', re.DOTALL)
_TOKENIZER_JSON_KEYS = (
    *("version", "truncation", "padding", "added_tokens", "normalizer", "pre_tokenizer", "post_processor"),
    *("decoder", "model", "piece_normalizer", "role_to_token"),
)
_TOKENIZER_JSON_PARTS = {
    **dict.fromkeys(("added_tokens", "merges", "vocab"), ("[", "{")),
    **dict.fromkeys(("pre_tokenizer", "post_processor", "normalizer"), ("{", "null")),
}
"""How the value of each starts. As a token of a vocabulary, the same key has a number."""
_TEKKEN_PLACES = (("config", "default_vocab_size"), ("vocab", "", "token_bytes"))
_DEEPEST_KEY = 4
"""One more than any key that tells a format has; it bounds the work on deeply nested JSON."""
_FEWEST_TOKENS = 3
"""An object with fewer numbers is more likely some other file than a vocabulary."""
_ONE_CHARACTER = re.compile(r"\\?.|(?:\\u[0-9A-Fa-f]{4}){1,2}")
_FEWEST_CHARACTERS, _SHARE_OF_CHARACTERS = 10, 0.75
"""An alphabet of 26 letters, with a few special tokens, has more."""
_RANKS = re.compile(r"(?:[A-Za-z0-9+/]{2,}={0,2} \d+\r?\n){3}")


def sniff(path: Path) -> str | None:
    head = read_head(path)
    text = _text(head)
    if _is_llama_cpp_input(path, text):
        return "vectors"
    if head.startswith(b"GGUF"):
        return "gguf"
    if head.startswith(GZIP_MAGIC):
        with suppress(zlib.error):
            unpacked = _text(zlib.decompressobj(31).decompress(head, _JSON_HEAD_BYTES))
            return "vectors" if _json_format(unpacked) == "vectors" else None
    if _is_sentencepiece(head):
        return "sentencepiece"
    if text.startswith("{"):
        text = _text(read_head(path, _JSON_HEAD_BYTES))
        found = _json_format(text)
        return "characters" if found == "vocab.json" and _is_of_characters(path, text) else found
    if text.startswith("#version:"):
        return "merges.txt"
    if _RANKS.match(text):
        return "tiktoken"
    lines = [line.strip() for line in re.split("[\r\n]+", text)]
    if rwkv.LINE.fullmatch(lines[0]):
        return "rwkv"
    return "vocab.txt" if "vocab" in path.name.lower() and {"[PAD]", "[UNK]"}.intersection(lines) else None


def _is_of_characters(path: Path, text: str) -> bool:
    """A BPE vocabulary starts with single characters too, but has merges, or spells a line feed as Ċ."""
    keys = [keys[0] for keys in _members(text)[0]]
    single = sum(bool(_ONE_CHARACTER.fullmatch(key)) for key in keys)
    is_bpe = {"Ċ", "\\u010a"}.intersection(keys) or sibling(path.parent, "merges.txt")
    return single >= max(_FEWEST_CHARACTERS, _SHARE_OF_CHARACTERS * len(keys)) and not is_bpe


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


def _is_llama_cpp_input(path: Path, text: str) -> bool:
    """Its texts may look like anything, and a vocab.txt may list its separator, so its name counts too."""
    return SEPARATOR.strip() in text.splitlines() and (
        path.suffix == ".inp" or path.with_suffix(".out").is_file()
    )


def _members(text: str) -> tuple[dict[tuple[str, ...], str], bool]:
    """Reads the first object of a JSON text that may be cut off, and tells whether more follows it.

    Each member is given as its keys from the top, with "" for a list, and the first token of its value:
    `{"a": [{"b": 1}]}` has `("a",): "["` and `("a", "", "b"): "1"`.
    """
    members: dict[tuple[str, ...], str] = {}
    keys: list[str] = []
    previous = ""
    for match in _JSON_TOKEN.finditer(text):
        token = match[0]
        if previous == ":":
            members[tuple(keys[:_DEEPEST_KEY])] = token
        if token in ("{", "["):
            keys.append("")
        elif not keys:
            break
        elif token in ("}", "]"):
            keys.pop()
            if not keys:
                return members, bool(text[match.end() :].strip())
        elif token == ":":
            keys[-1] = previous[1:-1]
        previous = token
    return members, False


def _json_format(text: str) -> str | None:
    """Only keys at their own depth count, since a token or a template may spell any of them."""
    members, more_follows = _members(text)
    top = {keys[0]: value for keys, value in members.items() if len(keys) == 1}
    is_vocabulary = len(top) >= _FEWEST_TOKENS and all(map(str.isdecimal, top.values()))
    if KEY in top and (more_follows or not is_vocabulary):
        return "vectors"
    if is_vocabulary:
        return "vocab.json"
    if next(iter(top), None) in _TOKENIZER_JSON_KEYS and any(
        value in _TOKENIZER_JSON_PARTS.get(keys[-1], ()) for keys, value in members.items()
    ):
        return "tokenizer.json"
    return "tiktoken" if any(place in members for place in _TEKKEN_PLACES) else None
