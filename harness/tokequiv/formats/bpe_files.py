"""vocab.json with merges.txt: a BPE model and its added tokens, without any of the stages around them."""

import re
from dataclasses import replace
from pathlib import Path

from tokequiv.errors import TokequivError
from tokequiv.formats.added_tokens import with_side_tokens
from tokequiv.formats.affixes import template
from tokequiv.formats.description import STAGE_FIELDS, Description, Step
from tokequiv.formats.files import read_json, read_text, sibling
from tokequiv.formats.gguf_pre import PRE_TOKENIZERS
from tokequiv.formats.side_files import TOKENIZER_CONFIG, read_serving, read_side_file
from tokequiv.formats.tokenizer_json import (
    MODEL_DEFAULTS,
    checked_merges,
    read_tokenizer_json,
    tokens_by_id,
    with_defaults,
)

_ROBERTA_CLASSES = {"RobertaTokenizer", "BartTokenizer", "LongformerTokenizer", "LEDTokenizer"}
_NFC_CLASSES = {"GPTNeoXTokenizer", "Qwen2Tokenizer"}
_CLASSES = {"GPT2Tokenizer", "CodeGenTokenizer", *_NFC_CLASSES, *_ROBERTA_CLASSES}


def read_bpe_files(path: Path, folder: Path | None, lender: Description | None = None) -> Description:
    """The stages come from `lender`, else from the folder's tokenizer.json or tokenizer_class, if any."""
    origin = "the reference"
    if lender is None and (beside := sibling(folder, "tokenizer.json")):
        lender, origin = read_tokenizer_json(beside), beside.name
    options = lender.model_options if lender and lender.model == "BPE" else MODEL_DEFAULTS["BPE"]
    tokens = read_vocab(path)
    merges_path = _merges_path(path)
    try:
        merges = checked_merges(_merge_lines(read_text(merges_path)), tokens, options)
    except ValueError as error:
        raise TokequivError(
            f"{merges_path}: {error}. Check that it is whole, and that it belongs with {path.name}."
        ) from None
    description = Description(
        "BPE", tokens, merges, model_options=options, unstored=frozenset(STAGE_FIELDS), format="vocab.json"
    )
    description = with_side_tokens(description, folder, lender.added if lender else ())
    description = replace(description, serving=read_serving(folder, description))
    if lender is None:
        lender, origin = _stages_of_class(folder, description), f"the tokenizer_class in {TOKENIZER_CONFIG}"
    if lender is None:
        return description
    return replace(
        description,
        notes=(f"{path.name} and {merges_path.name} store no stages; they were taken from {origin}.",),
        **{name: getattr(lender, name) for name in STAGE_FIELDS.values()},
    )


def has_stages(description: Description) -> bool:
    return any(getattr(description, name) for name in STAGE_FIELDS.values())


def read_vocab(path: Path) -> list[str | None]:
    vocab = read_json(path)
    try:
        if not isinstance(vocab, dict) or not vocab:
            raise ValueError("not a table of tokens and their ids")
        tokens = tokens_by_id(vocab)
        for piece, index in vocab.items():
            if tokens[index] != piece:
                raise ValueError(f"{piece!r} and {tokens[index]!r} both have the id {index}")
    except ValueError as error:
        raise TokequivError(f"{path}: {error}. Correct it, or give the model's vocab.json.") from None
    return tokens


def _merges_path(vocab: Path) -> Path:
    paired = vocab.stem.lower().replace("vocab", "merges") + ".txt"  # as in NAME-vocab.json
    for name in (paired, "merges.txt", "vocab.bpe"):
        if name != f"{vocab.stem.lower()}.txt" and (found := sibling(vocab.parent, name)):
            return found
    raise TokequivError(f"{vocab}: there is no merges.txt beside it. Put the two files in one folder.")


def _merge_lines(text: str) -> list[list[str]]:
    # Not splitlines() or split(): a token may hold U+0085, U+2028 or a no-break space.
    lines = [line.strip(" ") for line in re.split("[\r\n]", text)]
    lines = [line for line in lines if line]
    if lines and lines[0].startswith("#version"):  # any other line that begins with # is a merge
        del lines[0]
    return [line.split(" ") for line in lines]


def _stages_of_class(folder: Path | None, description: Description) -> Description | None:
    config = read_side_file(folder, TOKENIZER_CONFIG)
    name = str(config.get("tokenizer_class")).removesuffix("Fast")
    if name not in _CLASSES:
        return None
    byte_level = with_defaults(
        {"type": "ByteLevel", "add_prefix_space": bool(config.get("add_prefix_space"))}
    )
    splits: tuple[Step, ...] = (byte_level,)
    if name == "Qwen2Tokenizer":
        splits = PRE_TOKENIZERS["qwen2"].steps
    edges = []
    for role, usual in (("bos", "<s>"), ("eos", "</s>")):
        index = description.serving.special_ids.get(role, description.ids.get(usual))
        is_added = name in _ROBERTA_CLASSES or config.get(f"add_{role}_token")
        edges.append([(piece, i) for piece, i in description.ids.items() if is_added and i == index])
    post_processor = [template(*edges)] if any(edges) else []
    if name in _ROBERTA_CLASSES and all(edges):
        post_processor = [{**byte_level, "type": "RobertaProcessing", "cls": edges[0][0], "sep": edges[1][0]}]
        del post_processor[0]["use_regex"]
    return replace(
        description,
        normalizer=[{"type": "NFC"}] if name in _NFC_CLASSES else [],
        pre_tokenizer=splits,
        post_processor=post_processor,
        decoder=[byte_level],
    )
