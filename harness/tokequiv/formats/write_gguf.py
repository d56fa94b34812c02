"""Writing a description as a vocab-only GGUF that llama.cpp loads."""

import base64
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from tokequiv.errors import TokequivError
from tokequiv.formats import token_types
from tokequiv.formats.affixes import edge_ids, separator_id
from tokequiv.formats.description import Description, Step
from tokequiv.formats.files import replacing
from tokequiv.formats.gguf_keys import SCHEME
from tokequiv.formats.gguf_vocabulary import ID_KEYS, PREFIX
from tokequiv.formats.rwkv import escaped, is_longest_match
from tokequiv.formats.score_merges import merges_from_scores
from tokequiv.formats.surface import BYTE_TOKEN, METASPACE, unspell_bytes
from tokequiv.formats.write_tokenizer_json import (
    all_scores,
    merge_strings,
    padding_piece,
    utf8,
    with_ids_in_place,
)

_NEVER_MERGED = -1e9


def write_gguf(
    description: Description, path: Path, *, pre: str | None = None, embed_json: bool = False
) -> None:
    """`pre` names the splits of a byte-level vocabulary; the other kinds have no use for it."""
    from gguf import GGUFWriter

    model = _model(description, path)
    if model == "gpt2" and pre is None:
        raise TokequivError(f"{path}: a byte-level vocabulary needs a tokenizer.ggml.pre. Name one.")
    tokens, types = _vocabulary(description, model)
    templates = description.serving.chat_templates or {}
    utf8("\n".join([*tokens, *templates.values()]), path)

    writer = GGUFWriter(None, arch="rwkv6" if model == "rwkv" else model)
    writer.add_tokenizer_model(model)
    writer.add_tokenizer_pre(pre if pre and model == "gpt2" else "default")
    writer.add_token_list(tokens)
    writer.add_token_types(types)
    if model in ("gpt2", "gemma4"):
        merges = merge_strings(description, path, "Convert to a tokenizer.json instead.")
        writer.add_token_merges([*dict.fromkeys(merges[::-1])][::-1])  # a repeated one has its last rank
    if model in ("llama", "t5"):
        writer.add_token_scores(all_scores(description) if description.scores else _rank_scores(description))
    if model == "bert" or separator_id(description) is not None:
        writer.add_token_type_count(2 if model == "bert" else 1 + _second_type_id(description))
    if model == "t5" and (step := _step(description, "Precompiled")) and step["precompiled_charsmap"]:
        writer.add_precompiled_charsmap(base64.b64decode(step["precompiled_charsmap"]))
    for role, index in _special_ids(description, model).items():
        writer.add_uint32(PREFIX + ID_KEYS[role], index)
    for key, value in _flags(description, model):
        (writer.add_string if isinstance(value, str) else writer.add_bool)(PREFIX + key, value)
    if templates:
        writer.add_chat_template([{"name": name, "template": text} for name, text in templates.items()])
    if embed_json:
        writer.add_string("tokenizer.huggingface.json", json.dumps(with_ids_in_place(description)))
    with replacing(path) as scratch:
        try:
            writer.write_header_to_file(scratch)
            writer.write_kv_data_to_file()
            writer.write_tensors_to_file()
        finally:
            writer.close()


def _step(description: Description, kind: str) -> Step | None:
    steps = (*description.normalizer, *description.pre_tokenizer)
    return next((step for step in steps if step["type"] == kind), None)


def _second_type_id(description: Description) -> int:
    items = (item for step in description.post_processor for item in step.get("pair", ()))
    return max((item["Sequence"]["type_id"] for item in items if "Sequence" in item), default=0)


def _prefix_scheme(description: Description) -> str:
    if _step(description, "Prepend"):
        return "always"
    return str((_step(description, "Metaspace") or {}).get("prepend_scheme", "never"))


def _model(description: Description, path: Path) -> str:
    if description.model == "WordLevel":
        raise TokequivError(
            f"{path}: GGUF has no model for whole words. Convert to a tokenizer.json instead."
        )
    if is_longest_match(description):
        return "rwkv"
    if description.model != "BPE":
        return "bert" if description.model == "WordPiece" else "t5"
    if description.byte_level:
        return "gpt2"
    # gemma4 keeps the merges as they are, but cannot prefix every part of a text, and always adds BOS.
    gemma4_fits = _prefix_scheme(description) != "always" and bool(edge_ids(description)[0])
    return "llama" if description.scores or not gemma4_fits or _scores_suffice(description) else "gemma4"


def _rank_scores(description: Description) -> list[float]:
    """Scores under which each token is made as early as its first merge makes it."""
    ranks: dict[str | None, int] = {}
    for left, right in description.merges:
        ranks.setdefault(left + right, len(ranks))
    return [-float(ranks[piece]) if piece in ranks else _NEVER_MERGED for piece in description.pieces]


def _scores_suffice(description: Description) -> bool:
    """Scores order tokens, not merges: every way to make a token is allowed, and all have one rank."""
    scores, ids = _rank_scores(description), description.ids
    order = [scores[ids[left + right]] for left, right in description.merges]
    added = {token.id for token in description.added}
    mergeable = [index for index in ids.values() if index not in added]
    implied = merges_from_scores(description.pieces, scores, mergeable)
    return order == sorted(order, reverse=True) and set(implied) <= set(description.merges)


def _vocabulary(description: Description, model: str) -> tuple[list[str], list[int]]:
    added = {token.id: token for token in description.added}
    user_defined = set(description.metadata.get("user_defined_ids", ()))
    continuing = description.model_options.get("continuing_subword_prefix") or ""
    has_bytes = description.model_options.get("byte_fallback")
    tokens: dict[str, int] = {}
    for index, piece in enumerate(description.pieces):
        token, kind = added.get(index), token_types.NORMAL
        if piece is None or index in description.padding_ids:
            kind = token_types.UNUSED
        elif index == description.unk_id and model in ("llama", "t5"):
            kind = token_types.UNKNOWN
        elif token and token.special:
            kind = token_types.CONTROL
        elif token or index in user_defined:
            kind = token_types.USER_DEFINED
            if model == "llama" and (token is None or token.normalized):
                piece = piece.replace(METASPACE, " ")  # llama.cpp looks for it in the raw text
        elif model == "rwkv":
            piece = escaped(unspell_bytes(piece))
        elif has_bytes and BYTE_TOKEN.fullmatch(piece):
            kind = token_types.BYTE
        elif model == "bert":  # llama.cpp marks a word's start, not its continuation
            continues = piece.startswith(continuing) and piece != continuing
            piece = piece.removeprefix(continuing) if continues else METASPACE + piece
        if piece is None or piece in tokens:  # llama.cpp aborts on a duplicate
            piece, kind = padding_piece(index), token_types.UNUSED
            while piece in tokens or piece in description.ids:
                piece += "_"
        tokens[piece] = kind
    return list(tokens), list(tokens.values())


def _special_ids(description: Description, model: str) -> dict[str, int]:
    ids = dict(description.serving.special_ids)
    stated_eos = [ids["eos"]] if "eos" in ids else []
    if description.unk_id is not None:
        ids["unk"] = description.unk_id
    # llama.cpp adds the tokens of these roles, so they must be the ones that the source adds.
    before, after = edge_ids(description)
    if before:
        ids["bos"] = before[0]
    if after:
        ids |= dict.fromkeys(("sep", "eos") if model == "bert" else ("eos",), after[-1])
    if model != "bert" and (separator := separator_id(description)) is not None:
        ids["sep"] = separator
    for index in (*stated_eos, *sorted(description.serving.stop_ids or ())):
        free = [role for role in ("eos", "eot", "eom") if role not in ids]
        if free and index not in (ids.get("eos"), ids.get("eot"), ids.get("eom")):
            ids[free[0]] = index
    return {role: index for role, index in ids.items() if index < len(description.pieces)}


def _flags(description: Description, model: str) -> Iterator[tuple[str, Any]]:
    if "post-processor" not in description.unstored or description.post_processor:
        before, after = edge_ids(description)
        yield "add_bos_token", bool(before)
        yield "add_eos_token", bool(after)
        yield "add_sep_token", separator_id(description) is not None
    yield "clean_spaces", any(step.get("cleanup") for step in description.decoder)
    if model in ("llama", "t5"):
        yield "add_space_prefix", _prefix_scheme(description) != "never"
    if model == "t5":
        collapses = any(step.get("pattern") == {"Regex": " {2,}"} for step in description.normalizer)
        yield "remove_extra_whitespaces", collapses or bool(_step(description, "WhitespaceSplit"))
    # From here on, a key is written even for a model in which llama.cpp ignores it, as its converter does.
    if _step(description, "Metaspace") and model != "gpt2":
        yield SCHEME, _prefix_scheme(description)
    if _step(description, "NFC"):
        yield "normalizer.nfc", True
    bert = _step(description, "BertNormalizer") or {}
    lowercase = bool(bert.get("lowercase"))
    strips = lowercase if bert.get("strip_accents") is None else bert["strip_accents"]
    for key, is_set, step in (
        ("lowercase", lowercase, "Lowercase"),
        ("strip_accents", strips, "StripAccents"),
    ):
        if (is_set := is_set or bool(_step(description, step))) or bert or model == "bert":
            yield f"normalizer.{key}", is_set
