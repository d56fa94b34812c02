"""Writing a description as tokenizer.json, with the config files that loaders need beside it."""

import json
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from tokequiv.errors import TokequivError
from tokequiv.formats.affixes import edge_ids
from tokequiv.formats.description import Description
from tokequiv.formats.files import replacing
from tokequiv.formats.side_files import GENERATION_CONFIG, ROLES, TOKENIZER_CONFIG
from tokequiv.formats.tokenizer_json import to_tokenizer_json
from tokequiv.formats.write_format_2 import in_format_2


def padding_piece(index: int) -> str:
    return f"[PAD{index}]"


def with_ids_in_place(description: Description) -> dict[str, Any]:
    """The content of a tokenizer.json in which the tokenizers library keeps every added id.

    It numbers added tokens on from the model's size, whatever ids they declare, unless the model has them.
    """
    data = to_tokenizer_json(description)
    in_model = {piece for piece in description.tokens if piece is not None}
    outside = sorted(
        (token.id, token.content) for token in description.added if token.content not in in_model
    )
    in_sequence = all(index == len(in_model) + place for place, (index, _) in enumerate(outside))
    if description.model != "Unigram":
        if not in_sequence:
            data["model"]["vocab"] |= {content: index for index, content in outside}
    elif not in_sequence or None in description.tokens:
        data["model"]["vocab"] = [
            (padding_piece(index) if piece is None else piece, score)
            for index, (piece, score) in enumerate(
                zip(description.pieces, all_scores(description), strict=True)
            )
        ]
    return data


def all_scores(description: Description) -> list[float]:
    """A score for every id. Added ids get the lowest, since the cost of an unknown character follows it."""
    missing = len(description.pieces) - len(description.scores)
    return [*description.scores, *[min(description.scores)] * missing]


def files_written(description: Description, path: Path) -> list[Path]:
    """Every file that `write_tokenizer_json` replaces."""
    return [path, *(path.with_name(name) for name in _configs(description))]


def write_tokenizer_json(
    description: Description, path: Path, *, merges_as_strings: bool = False, format_2: bool = False
) -> None:
    """No file is replaced until all of them are written."""
    data = with_ids_in_place(description)
    try:
        data = in_format_2(data, description) if format_2 else data
    except ValueError as error:
        raise TokequivError(
            f"{path}: not written, because format 2.0 cannot hold {error}. Use format 1.0."
        ) from None
    if merges_as_strings and description.merges:
        data["model"]["merges"] = merge_strings(description, path, "Write the merges as pairs.")
    texts = {path: json.dumps(data, ensure_ascii=False)}
    for name, config in _configs(description).items():
        texts[path.with_name(name)] = json.dumps(config, ensure_ascii=False, indent=2)
    with ExitStack() as stack:
        for target, text in texts.items():
            stack.enter_context(replacing(target)).write_bytes(utf8(text + "\n", target))


def utf8(text: str, path: Path) -> bytes:
    try:
        return text.encode()
    except UnicodeEncodeError as error:
        near = text[max(error.start - 10, 0) : error.end + 10]
        raise TokequivError(
            f"{path}: not written, because {near!r} is not valid Unicode. Correct it in the source."
        ) from None


def merge_strings(description: Description, path: Path, way_out: str) -> list[str]:
    for left, right in description.merges:
        if " " in left + right:
            raise TokequivError(
                f"{path}: the token {left + right!r} holds a space, "
                f'so its merge cannot be written as "left right". {way_out}'
            )
    return [f"{left} {right}" for left, right in description.merges]


def _configs(description: Description) -> dict[str, dict[str, Any]]:
    serving = description.serving
    config: dict[str, Any] = {
        # A model's own class would rebuild the pipeline; this one takes the file as it is.
        "tokenizer_class": "PreTrainedTokenizerFast",
        "clean_up_tokenization_spaces": False,
    }
    # transformers makes a special token of whatever is named here, which would change how text is split.
    ids = {role: index for role, index in serving.special_ids.items() if index in description.special_ids}
    config |= {f"{role}_token": description.pieces[ids[role]] for role in ROLES if role in ids}
    before, after = edge_ids(description)
    only_bos_and_eos = before in ([], [ids.get("bos")]) and after in ([], [ids.get("eos")])
    if only_bos_and_eos and "post-processor" not in description.unstored:
        config |= {"add_bos_token": bool(before), "add_eos_token": bool(after)}
    if templates := serving.chat_templates:
        named = [{"name": name, "template": text} for name, text in templates.items()]
        config["chat_template"] = templates["default"] if set(templates) == {"default"} else named
    configs = {TOKENIZER_CONFIG: config}
    if serving.stop_ids and serving.stop_ids != {ids.get("eos")}:
        eos = serving.special_ids.get("eos")
        stop_ids = sorted(serving.stop_ids, key=lambda index: (index != eos, index))
        configs[GENERATION_CONFIG] = {"eos_token_id": stop_ids}
    return configs
