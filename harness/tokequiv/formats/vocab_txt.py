"""vocab.txt: a WordPiece vocabulary with a token on each line, and none of the stages around it."""

import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from tokequiv.errors import TokequivError
from tokequiv.formats.added_tokens import with_side_tokens
from tokequiv.formats.affixes import template
from tokequiv.formats.description import STAGE_FIELDS, AddedToken, Description
from tokequiv.formats.files import read_text, sibling
from tokequiv.formats.side_files import MODEL_CONFIG, TOKENIZER_CONFIG, read_serving, read_side_file
from tokequiv.formats.tokenizer_json import MODEL_DEFAULTS, read_tokenizer_json, tokens_by_id

_BERTS = re.compile(
    r"(?i)(Bert|ConvBert|DistilBert|DPR\w*|Electra|LayoutLM|Lxmert|MobileBert|SqueezeBert)(Tokenizer(Fast)?)?"
)
"""Classes, and types of model, that tokenize as BERT does."""
_OPTIONS = {
    "do_lower_case": "lowercase",
    "strip_accents": "strip_accents",
    "tokenize_chinese_chars": "handle_chinese_chars",
}
_USUAL_TOKENS = {"unk": "[UNK]", "cls": "[CLS]", "sep": "[SEP]", "pad": "[PAD]", "mask": "[MASK]"}


def read_vocab_txt(path: Path, folder: Path | None, lender: Description | None = None) -> Description:
    """The stages come from the folder's config, else from `lender` or the folder's tokenizer.json, if any."""
    origin = "the reference"
    if lender is None and (beside := sibling(folder, "tokenizer.json")):
        lender, origin = read_tokenizer_json(beside), beside.name
    bare = Description(
        "WordPiece",
        _tokens(path, lender),
        model_options=MODEL_DEFAULTS["WordPiece"],
        unstored=frozenset(STAGE_FIELDS),
        format="vocab.txt",
    )
    config = read_side_file(folder, TOKENIZER_CONFIG)
    model = read_side_file(folder, MODEL_CONFIG)
    name = config.get("tokenizer_class") or model.get("tokenizer_class") or model.get("model_type")
    if _BERTS.fullmatch(str(name)) or (name is None and _settings(config)):
        return _as_bert(bare, path, folder, config)
    description = with_side_tokens(bare, folder, lender.added if lender else ())
    description = replace(description, serving=read_serving(folder, description))
    if lender is None or lender.model != "WordPiece":
        return description
    return replace(
        description,
        model_options=lender.model_options,
        notes=(f"{path.name} stores no stages; they were taken from {origin}.",),
        **{field: getattr(lender, field) for field in STAGE_FIELDS.values()},
    ).with_stage(
        "normalizer",
        [s | _settings(config) if s["type"] == "BertNormalizer" else s for s in lender.normalizer],
    )


def _settings(config: Mapping[str, Any]) -> dict[str, bool]:
    """What the config states of a BertNormalizer. That holds over borrowed stages too."""
    return {option: bool(config[key]) for key, option in _OPTIONS.items() if config.get(key) is not None}


def _tokens(path: Path, lender: Description | None) -> list[str | None]:
    # Not splitlines(): a token may be U+2028.
    lines = [line.rstrip(" \t") for line in re.split("\r\n?|\n", read_text(path).rstrip(" \t\r\n"))]
    for index, line in enumerate(lines):
        if not line and not (
            lender and index < len(lender.tokens) and not (lender.tokens[index] or "").strip()
        ):
            raise TokequivError(
                f"{path}: line {index + 1} is blank. Loaders count it as a token, which moves every later "
                "id. Remove it; if the model has an empty token there, name its tokenizer.json first."
            )
    try:
        return tokens_by_id(
            {line: index for index, line in enumerate(lines)}
        )  # a repeated token's last id counts
    except ValueError as error:
        raise TokequivError(f"{path}: {error}. Check that this is the right file.") from None


def _as_bert(bare: Description, path: Path, folder: Path | None, config: Mapping[str, Any]) -> Description:
    """The pipeline that transformers' BertTokenizer makes of these settings."""
    description = with_side_tokens(bare, folder)
    serving = read_serving(folder, description)
    usual = {role: description.ids[text] for role, text in _USUAL_TOKENS.items() if text in description.ids}
    ids = usual | dict(serving.special_ids)
    if lacking := [role for role in ("unk", "cls", "sep") if role not in ids]:
        raise TokequivError(
            f"{path}: it has no {_USUAL_TOKENS[lacking[0]]}. "
            f"Check that it is whole, or name the {lacking[0]}_token in {TOKENIZER_CONFIG}."
        )
    named = {role: (description.pieces[ids[role]] or "", ids[role]) for role in _USUAL_TOKENS if role in ids}
    added = {index: AddedToken(index, text, special=True) for text, index in named.values()}
    added |= {token.id: token for token in description.added}
    single, second = template([named["cls"]], [named["sep"]]), template([], [named["sep"]])
    normalizer = {
        "type": "BertNormalizer",
        "clean_text": True,
        "handle_chinese_chars": True,
        "strip_accents": None,
        "lowercase": True,
        **_settings(config),
    }
    return replace(
        description,
        model_options={**bare.model_options, "unk_token": named["unk"][0]},
        added=tuple(added[index] for index in sorted(added)),
        normalizer=(normalizer,),
        pre_tokenizer=({"type": "BertPreTokenizer"},),
        post_processor=(single | {"pair": single["single"] + second["pair"][len(second["single"]) :]},),
        decoder=({"type": "WordPiece", "prefix": "##", "cleanup": True},),
        unstored=frozenset(),
        serving=serving,
        notes=(f"{path.name} has the stages that BertTokenizer makes of {TOKENIZER_CONFIG}.",),
    )
