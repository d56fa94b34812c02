"""GGUFs of a few tokens, one for each model, to vary and to damage."""

import io

from tokequiv.errors import TokequivError
from tokequiv.formats.gguf_metadata import Metadata, parse_metadata, write_vocab_only
from tokequiv.formats.gguf_tokenizer import describe_metadata

_PIECES = {
    "tokens": ["<unk>", "<s>", "</s>", "▁", "a", "b", "ab", "▁a", "<0x0A>", "<u>", "é", "[PAD11]"],
    "token_type": [2, 3, 3, 1, 1, 1, 1, 1, 6, 4, 1, 5],
    "scores": [0.0, 0.0, 0.0, -3.0, -4.0, -5.0, -1.0, -2.0, 0.0, 0.0, -6.0, -9.0],
}
KEYS = {
    "llama": _PIECES,
    "t5": {**_PIECES, "eos_token_id": 2, "add_space_prefix": True, "remove_extra_whitespaces": True},
    "gemma4": {**_PIECES, "merges": ["a b", "▁ a"], "bos_token_id": 1, "unknown_token_id": 0},
    "gpt2": {
        "pre": "gpt-2",
        "tokens": ["<s>", "Ġ", "a", "b", "ab", "Ġa", "ba"],
        "token_type": [3, 1, 1, 1, 1, 1, 1],
        "merges": ["a b", "Ġ a"],
        "bos_token_id": 0,
    },
    "bert": {
        "tokens": ["[UNK]", "[CLS]", "[SEP]", "▁a", "b", "▁A", "[unused0]", "▁á"],
        "token_type": [3, 3, 3, 1, 1, 1, 1, 1],
        "unknown_token_id": 0,
        "bos_token_id": 1,
        "seperator_token_id": 2,
    },
}


def write(path, base="llama", keys=None, others=None):
    """`keys` are named without `tokenizer.ggml.`, and `others` in full. None drops a key."""
    values = {"model": base, **KEYS[base], **(keys or {})}
    values = {f"tokenizer.ggml.{name}": value for name, value in values.items()}
    write_vocab_only(Metadata({}, {}), path, {"general.architecture": "llama", **values, **(others or {})})
    return path


def describe_or_refuse(data):
    """What the fuzzer and the property test try: any other exception is a defect."""
    try:
        return describe_metadata(parse_metadata(io.BytesIO(data), "fuzzed"), "fuzzed")
    except TokequivError as error:
        str(error).encode()
        return None
