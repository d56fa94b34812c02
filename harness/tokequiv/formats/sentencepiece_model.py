"""A sentencepiece model, as the tokenizer.json pipeline that comes nearest to it."""

import base64
import math
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from tokequiv.errors import TokequivError
from tokequiv.formats.affixes import template
from tokequiv.formats.description import AddedToken, Description, Serving, Step
from tokequiv.formats.files import read_bytes
from tokequiv.formats.limits import MAX_TOKENS
from tokequiv.formats.score_merges import merges_from_scores
from tokequiv.formats.side_files import (
    TOKENIZER_CONFIG,
    listed_tokens,
    read_renumbered_serving,
    read_side_file,
)
from tokequiv.formats.steps import TEXT_END, TEXT_START, replace_step, split_step
from tokequiv.formats.surface import METASPACE
from tokequiv.formats.token_types import CONTROL, NORMAL, UNKNOWN, UNUSED, USER_DEFINED
from tokequiv.formats.tokenizer_json import MODEL_DEFAULTS

_UNIGRAM, _BPE, _WORD = 1, 2, 3


def parse_model(data: bytes, origin: object) -> Any:
    """The ModelProto of a whole file."""
    from google.protobuf.message import DecodeError
    from sentencepiece.sentencepiece_model_pb2 import ModelProto

    try:
        proto = ModelProto.FromString(data)
    except (DecodeError, UnicodeDecodeError):
        raise TokequivError(
            f"{origin}: cut off, or not a sentencepiece model. Check the path, or download it again."
        ) from None
    # The settings follow the pieces. Without them sentencepiece would load a smaller model in silence.
    if not proto.HasField("normalizer_spec"):
        raise TokequivError(
            f"{origin}: the model is cut off after {len(proto.pieces)} pieces. Download it again."
        )
    if len(proto.pieces) > MAX_TOKENS:
        raise TokequivError(f"{origin}: more than {MAX_TOKENS} pieces. Check that this is the right file.")
    return proto


def read_sentencepiece(path: Path, folder: Path | None) -> Description:
    description = _describe(parse_model(read_bytes(path), path), path)
    description = replace(description, serving=read_renumbered_serving(folder, description))
    if (added := added_by_config(folder, description)) is None:
        return replace(description, unstored=description.unstored | {"post-processor"})
    if not any(added):
        return description
    before, after = ([(_piece(description, folder, index), index) for index in ids] for ids in added)
    return replace(description, post_processor=(template(before, after),))


def added_by_config(folder: Path | None, description: Description) -> tuple[list[int], list[int]] | None:
    """The ids that go before and after a text; None when tokenizer_config.json does not say."""
    config = read_side_file(folder, TOKENIZER_CONFIG)
    if config.get("add_bos_token") is None and not config.get("add_eos_token"):
        return None
    ids = description.serving.special_ids
    wanted = [[role] if config.get(f"add_{role}_token") else [] for role in ("bos", "eos")]
    if any(role not in ids for roles in wanted for role in roles):
        return None
    return [ids[role] for role in wanted[0]], [ids[role] for role in wanted[1]]


def _piece(description: Description, folder: Path | None, index: int) -> str:
    if index < len(description.pieces):
        return description.pieces[index] or ""
    return str(listed_tokens(folder).get(index, {}).get("content", index))


def _describe(proto: Any, origin: object) -> Description:
    trainer, spec = proto.trainer_spec, proto.normalizer_spec
    rows = [(piece.piece, piece.score, piece.type) for piece in proto.pieces]
    tokens, scores, types = ([row[column] for row in rows] for column in range(3))
    if UNKNOWN not in types or not all(isinstance(piece, str) and piece for piece in tokens):
        raise TokequivError(
            f"{origin}: it has no unknown piece, or a piece that is empty or not UTF-8. Export it again."
        )
    unk = types.index(UNKNOWN)
    special = [index for index, kind in enumerate(types) if kind in (UNKNOWN, CONTROL)]
    user_defined = [index for index, kind in enumerate(types) if kind == USER_DEFINED]
    added = [AddedToken(index, tokens[index], special=True) for index in special]
    space = METASPACE if spec.escape_whitespaces else " "

    # An added token cuts the text, and each part would get a prefix and be trimmed. sentencepiece does
    # both once, so where it does either, user-defined pieces stay in the model and are split off there.
    in_model = bool(user_defined) and (spec.add_dummy_prefix or spec.remove_extra_whitespaces)
    pre_tokenizer = [_isolate([tokens[index] for index in user_defined])] if in_model else []
    if in_model:
        added += _shielded(tokens, user_defined, spec.precompiled_charsmap, origin)
    else:
        added += [AddedToken(i, tokens[i], normalized=space in tokens[i]) for i in user_defined]

    model: dict[str, Any]
    if trainer.model_type == _UNIGRAM:
        model = {"model": "Unigram", "scores": scores}
        options = {"unk_id": unk, "byte_fallback": trainer.byte_fallback}
    elif trainer.model_type == _WORD:
        model, options = {"model": "WordLevel"}, {"unk_token": tokens[unk]}
        pre_tokenizer.append(split_step(space) | {"behavior": "MergedWithNext"})
    else:  # a model of characters is BPE without merges
        mergeable = [index for index, kind in enumerate(types) if kind == NORMAL]
        merges = merges_from_scores(tokens, scores, mergeable) if trainer.model_type == _BPE else ()
        model = {"model": "BPE", "scores": scores, "merges": merges}
        options = {"unk_token": tokens[unk], "fuse_unk": True, "byte_fallback": trainer.byte_fallback}
        options["ignore_merges"] = in_model

    names = {role: getattr(trainer, f"{role}_piece") for role in ("bos", "eos", "pad")}
    controls = {tokens[index]: index for index in special}
    special_ids = {role: controls[name] for role, name in names.items() if name in controls} | {"unk": unk}
    only_there = {
        "denormalization rules": proto.denormalizer_spec.precompiled_charsmap,
        "unused pieces": UNUSED in types,
    }
    return Description(
        tokens=tokens,
        model_options={**MODEL_DEFAULTS[model["model"]], **options},
        added=tuple(sorted(added, key=lambda token: token.id)),
        normalizer=tuple(_normalizer(spec, space, as_suffix=trainer.treat_whitespace_as_suffix)),
        pre_tokenizer=tuple(pre_tokenizer),
        decoder=tuple(_decoder(spec, byte_fallback=trainer.byte_fallback)),
        unstored=frozenset({"added-tokens"} if in_model else ()),
        serving=Serving(special_ids=special_ids),
        metadata={
            "normalizer": spec.name,
            "user_defined_ids": tuple(user_defined),
            "denormalizer": base64.b64encode(proto.denormalizer_spec.precompiled_charsmap).decode(),
        },
        notes=tuple(
            f"The model has {what}, which only sentencepiece honours."
            for what in only_there
            if only_there[what]
        ),
        format="sentencepiece",
        lost=tuple(_lost(proto, rows)),
        **model,
    )


def _lost(proto: Any, rows: Sequence[tuple[str, float, int]]) -> Iterator[tuple[str, str]]:
    trainer = proto.trainer_spec
    pieces: dict[int, set[str]] = defaultdict(set)
    for piece, _, kind in rows:
        pieces[kind].add(piece)
    if trainer.model_type == _WORD:
        yield "model", "the model is one of words, which is only approximated."
    if pieces[UNUSED]:
        yield "model", "there are unused pieces, which sentencepiece merges and then takes apart."
    if trainer.model_type == _BPE and not pieces[NORMAL].issuperset("".join(pieces[NORMAL])):
        yield "model", "a piece has a character that is no piece itself, which only sentencepiece can merge."
    if any(len(piece) == 1 for piece in pieces[UNKNOWN] | pieces[CONTROL]):
        yield "model", "a control piece is a single character, which sentencepiece treats in its own way."
    if not all(math.isfinite(score) for _, score, _ in rows):
        yield "model", "a score is not a finite number."
    if any(" " in piece for piece in pieces[USER_DEFINED]):
        yield (
            "added-tokens",
            "a user-defined piece holds a space, which sentencepiece matches in its own way.",
        )
    if trainer.treat_whitespace_as_suffix and proto.normalizer_spec.add_dummy_prefix:
        yield "normalizer", "a space is added after the text, which is only approximated."


def _shielded(tokens: Sequence[str], ids: Sequence[int], charsmap: bytes, origin: object) -> list[AddedToken]:
    """sentencepiece does not normalize user-defined pieces. Only an added token is spared that here."""
    if not charsmap:
        return []
    try:
        normalize = charsmap_normalizer(charsmap)
        return [
            AddedToken(index, tokens[index]) for index in ids if normalize(tokens[index]) != tokens[index]
        ]
    except (RuntimeError, ValueError, OSError):
        raise TokequivError(f"{origin}: its normalization table is damaged. Download it again.") from None


def charsmap_normalizer(charsmap: bytes) -> Callable[[str], str]:
    """What sentencepiece does with the table alone: no prefix, and spaces as they are."""
    from sentencepiece import SentencePieceNormalizer
    from sentencepiece.sentencepiece_model_pb2 import ModelProto

    model = ModelProto()
    model.normalizer_spec.precompiled_charsmap = charsmap
    off = dict.fromkeys(("add_dummy_prefix", "escape_whitespaces", "remove_extra_whitespaces"), False)
    normalize: Callable[[str], str] = SentencePieceNormalizer(
        model_proto=model.SerializeToString(), **off
    ).normalize
    return normalize


def _isolate(pieces: Sequence[str]) -> Step:
    # Not re.escape: JavaScript refuses an escape of anything but a syntax character.
    escaped = (re.sub(r"[\\^$.*+?()\[\]{}|]", r"\\\g<0>", p) for p in sorted(pieces, key=len, reverse=True))
    return split_step("|".join(escaped))


def _normalizer(spec: Any, space: str, *, as_suffix: bool) -> Iterator[Step]:
    if spec.precompiled_charsmap:
        charsmap = base64.b64encode(spec.precompiled_charsmap).decode()
        yield {"type": "Precompiled", "precompiled_charsmap": charsmap}
    if spec.add_dummy_prefix and not as_suffix:
        yield {"type": "Prepend", "prepend": " " if spec.remove_extra_whitespaces else space}
    if spec.remove_extra_whitespaces:
        yield replace_step("Regex", " {2,}", " ")
        if as_suffix or not spec.add_dummy_prefix:
            yield replace_step("Regex", f"{TEXT_START} ", "")
    if space != " ":
        yield replace_step("String", " ", space)
    if spec.remove_extra_whitespaces:
        yield replace_step("Regex", f"(?<!{space}){space}+{TEXT_END}", "")
    if spec.add_dummy_prefix and as_suffix:
        yield replace_step("Regex", rf"(?<=[\s\S]){TEXT_END}", space)


def _decoder(spec: Any, *, byte_fallback: bool) -> Iterator[Step]:
    yield replace_step("String", METASPACE, " ")
    if byte_fallback:
        yield {"type": "ByteFallback"}
    yield {"type": "Fuse"}
    if spec.add_dummy_prefix or spec.remove_extra_whitespaces:
        yield {"type": "Strip", "content": " ", "start": 1, "stop": 0}
