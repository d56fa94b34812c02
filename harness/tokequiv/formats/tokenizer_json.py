"""tokenizer.json: any legal spelling in, one spelling out."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, fields, replace
from itertools import count
from pathlib import Path
from typing import Any

from tokequiv.errors import TokequivError
from tokequiv.formats.description import ADDED_TOKEN, STAGE_FIELDS, AddedToken, Description, Step
from tokequiv.formats.files import encoding_of, read_head, read_json
from tokequiv.formats.format_2 import FORMAT_2, from_format_2
from tokequiv.formats.limits import MAX_MERGES, MAX_NESTING, MAX_TOKENS

_SEQUENCE_KEYS = {
    "normalizer": "normalizers",
    "pre_tokenizer": "pretokenizers",
    "post_processor": "processors",
    "decoder": "decoders",
}
_TOLD_BY_KEY = {
    "normalizer": {
        "clean_text": "BertNormalizer",
        "strip_left": "Strip",
        "normalizers": "Sequence",
        "pattern": "Replace",
        "prepend": "Prepend",
    },
    "post_processor": {
        "cls trim_offsets add_prefix_space": "RobertaProcessing",
        "cls": "BertProcessing",
        "single": "TemplateProcessing",
    },
    "decoder": {
        "suffix": "BPEDecoder",
        "prefix": "WordPiece",
        "pad_token": "CTC",
        "pattern": "Replace",
        "stop": "Strip",
    },
}
"""The steps that the library loads without a "type", by the first of these sets of keys that they have."""
_FILE_KEYS = {*_SEQUENCE_KEYS, "version", "added_tokens", "model", "truncation", "padding"}
_NAMED = 3
_LATER_FORMAT = re.compile(r"[2-9]\.[0-9]+")
MODEL_DEFAULTS: Mapping[str, Mapping[str, Any]] = {
    "BPE": {
        "unk_token": None,
        "continuing_subword_prefix": None,
        "end_of_word_suffix": None,
        "fuse_unk": False,
        "byte_fallback": False,
        "ignore_merges": False,
    },
    "Unigram": {"unk_id": None, "byte_fallback": False},
    "WordPiece": {"unk_token": "[UNK]", "continuing_subword_prefix": "##", "max_input_chars_per_word": 100},
    "WordLevel": {"unk_token": "<unk>"},
}


def read_tokenizer_json(path: Path) -> Description:
    description = parse_tokenizer_json(read_json(path), path)
    if (encoding := encoding_of(read_head(path))) == "utf-8":
        return description
    note = f"{path.name} has a byte order mark ({encoding}); the tokenizers library's own loader refuses it."
    return replace(description, notes=(*description.notes, note))


def parse_tokenizer_json(data: Any, origin: object) -> Description:
    if not isinstance(data, dict) or not isinstance(data.get("model"), dict) or "vocab" not in data["model"]:
        raise TokequivError(f'{origin}: no "model" with a "vocab" in it. Give the model\'s tokenizer.json.')
    if _LATER_FORMAT.fullmatch(str(version := data.get("version"))) and version != FORMAT_2:
        raise TokequivError(
            f"{origin}: it is in format {version}, and this tokequiv reads 1.0 and 2.0. Upgrade tokequiv."
        )
    try:
        description = _describe(data)
        return from_format_2(description, data) if version == FORMAT_2 else description
    except KeyError as error:
        cause = f"the key {error} is missing"
    except (TypeError, AttributeError) as error:
        cause = f"a value has the wrong type ({error})"
    except ValueError as error:
        cause = str(error)
    raise TokequivError(f"{origin}: {cause}. Correct it, or export the tokenizer again.")


def _describe(data: dict[str, Any]) -> Description:
    model = data["model"]
    kind: Any = model.get("type") or _kind_of_untyped(model)
    if kind not in MODEL_DEFAULTS:
        raise ValueError(f"the model type {kind!r} is none of {', '.join(MODEL_DEFAULTS)}")
    options = {key: model.get(key, default) for key, default in MODEL_DEFAULTS[kind].items()}
    if kind == "BPE":
        options = {key: value or MODEL_DEFAULTS[kind][key] for key, value in options.items()}
        options["unk_token"] = model.get("unk_token")  # even an empty one is looked up
    scores: list[float] = []
    aliases: dict[str, int] = {}
    if kind == "Unigram":
        tokens: list[str | None] = [str(piece) for piece, _ in model["vocab"]]
        scores = [float(score) for _, score in model["vocab"]]
    else:
        tokens = tokens_by_id(model["vocab"])
        if len(model["vocab"]) > len(tokens) - tokens.count(None):
            aliases = {piece: index for piece, index in model["vocab"].items() if tokens[index] != piece}
    stages: dict[str, Any] = {name: tuple(_steps(data.get(name), name)) for name in STAGE_FIELDS.values()}
    saved = {key: data[key] for key in ("truncation", "padding") if data.get(key)}
    switched_off = [*saved, *(["dropout"] if model.get("dropout") else [])]
    return Description(
        model=kind,
        tokens=tokens,
        merges=checked_merges(model.get("merges", ()), [*tokens, *aliases], options) if kind == "BPE" else (),
        scores=scores,
        aliases=aliases,
        model_options=options,
        added=tuple(_added_token(entry) for entry in data.get("added_tokens") or ()),
        saved=saved,
        notes=tuple(
            f"The file's stored {key} was switched off to compare its tokens." for key in switched_off
        ),
        lost=tuple(("model", what) for what in _lost(data, options, aliases)),
        **stages,
    )


def _lost(data: dict[str, Any], options: Mapping[str, Any], aliases: Mapping[str, int]) -> Iterator[str]:
    model, in_format_2 = data["model"], data.get("version") == FORMAT_2
    known = {*options, "type", "vocab", "merges", "dropout", *(["byte_level"] if in_format_2 else [])}
    for key in sorted((model.keys() - known) | (set() if in_format_2 else data.keys() - _FILE_KEYS)):
        yield f"the key {key!r} is one that tokequiv does not know."
    if model.get("dropout"):
        yield "dropout makes the ids random."
    if aliases:
        yield "two pieces have the same id."


def _kind_of_untyped(model: dict[str, Any]) -> str:
    if "merges" in model:
        return "BPE"
    if isinstance(model["vocab"], list):
        return "Unigram"
    return "WordPiece" if model.keys() >= MODEL_DEFAULTS["WordPiece"].keys() else "WordLevel"


def _checked_id(index: object, piece: str) -> int:
    if not isinstance(index, int) or not 0 <= index < MAX_TOKENS:
        raise ValueError(f"the id {index!r} of {piece!r} is not a whole number from 0 to {MAX_TOKENS - 1}")
    return index


def tokens_by_id(vocab: Mapping[str, int]) -> list[str | None]:
    """Raises ValueError for an id that is out of range."""
    size = max((_checked_id(index, piece) for piece, index in vocab.items()), default=-1) + 1
    tokens: list[str | None] = [None] * size
    for piece, index in vocab.items():
        tokens[index] = piece
    return tokens


def checked_merges(
    merges: Sequence[Any], tokens: Sequence[str | None], options: Mapping[str, Any]
) -> list[tuple[str, str]]:
    """Merges, as "a b" or as pairs, that share the vocabulary's strings. Raises ValueError."""
    if len(merges) > MAX_MERGES:
        raise ValueError(f"{len(merges)} merges are more than the limit of {MAX_MERGES}")
    known = {piece: piece for piece in tokens if piece is not None}
    prefix = len(options.get("continuing_subword_prefix") or "")
    pairs = []
    for rank, merge in enumerate(merges):
        parts = merge.split(" ") if isinstance(merge, str) else merge
        if isinstance(merge, str) and merge.startswith("#version"):
            continue
        if len(parts) != 2:
            raise ValueError(f"merge {rank} ({merge!r}) is not two tokens")
        left, right = parts
        try:
            known[left + right[prefix:]]
            pairs.append((known[left], known[right]))
        except KeyError as error:
            raise ValueError(f"merge {rank} ({merge!r}) needs {error}, which the vocabulary lacks") from None
    return pairs


def _added_token(entry: dict[str, Any]) -> AddedToken:
    flags = {flag.name: bool(entry.get(flag.name)) for flag in fields(AddedToken)[2:]}
    flags["normalized"] = bool(entry.get("normalized", not flags["special"]))
    return AddedToken(_checked_id(entry["id"], entry["content"]), str(entry["content"]), **flags)


def with_library_ids(added: Sequence[AddedToken], model: Description) -> list[AddedToken]:
    """The library numbers the added tokens that its model lacks on from its size, whatever they declare."""
    if not added:
        return []
    ids = {**model.aliases, **{piece: index for index, piece in enumerate(model.tokens) if piece is not None}}
    new = dict.fromkeys(token.content for token in added if token.content and token.content not in ids)
    ids |= zip(new, count(len(model.tokens) if model.model == "Unigram" else len(ids)), strict=False)
    return [replace(token, id=ids.get(token.content, token.id)) for token in added]


def renumbered(description: Description) -> Description:
    """With the ids that the tokenizers library gives the added tokens, and a sentence if any has moved."""
    added = with_library_ids(description.added, description)
    pairs = zip(description.added, added, strict=True)
    moved = [f"{old.content!r} from {old.id} to {new.id}" for old, new in pairs if old.id != new.id]
    if not moved:
        return description
    more = f" and {len(moved) - _NAMED} more" if moved[_NAMED:] else ""
    sentence = (
        f"The tokenizers library renumbered the file's added tokens: {', '.join(moved[:_NAMED])}{more}."
    )
    return replace(
        description,
        added=tuple(added),
        notes=(*description.notes, sentence),
        ignored=((ADDED_TOKEN, sentence),),
    )


def _steps(stage: Step | None, name: str, depth: int = 0) -> Iterator[Step]:
    if depth > MAX_NESTING:
        raise ValueError(f"the {name} is nested more than {MAX_NESTING} deep")
    if stage is None:
        return
    if "type" not in stage and (
        told := [kind for key, kind in _TOLD_BY_KEY.get(name, {}).items() if stage.keys() >= set(key.split())]
    ):
        stage = {"type": told[0], **stage}
    if stage["type"] == "Sequence":
        for inner in stage[_SEQUENCE_KEYS[name]]:
            yield from _steps(inner, name, depth + 1)
    else:
        yield with_defaults(stage)


def with_defaults(step: Step) -> Step:
    """A step in today's spelling, with the keys that old files leave out."""
    if step["type"] == "ByteLevel":
        return {"add_prefix_space": True, "trim_offsets": True, "use_regex": True, **step}
    if step["type"] == "Metaspace":
        scheme = "never" if step.get("add_prefix_space") is False else step.get("prepend_scheme", "always")
        return {
            "type": "Metaspace",
            "replacement": step["replacement"],
            "prepend_scheme": scheme,
            "split": step.get("split", True),
        }
    return step


def stage_json(steps: Sequence[Step], name: str) -> Step | None:
    """The value of the field `name` in tokenizer.json."""
    if len(steps) > 1:
        return {"type": "Sequence", _SEQUENCE_KEYS[name]: list(steps)}
    return steps[0] if steps else None


def to_tokenizer_json(description: Description) -> dict[str, Any]:
    model: dict[str, Any] = {"type": description.model}
    model |= {**MODEL_DEFAULTS[description.model], **description.model_options}
    if description.model == "Unigram":
        model["vocab"] = list(zip(description.tokens, description.scores, strict=True))
    else:
        own = {piece: index for index, piece in enumerate(description.tokens) if piece is not None}
        model["vocab"] = {**description.aliases, **own} if description.aliases else own
    if description.model == "BPE":
        model |= {"dropout": None, "merges": description.merges}
    return {
        "version": "1.0",
        "truncation": None,
        "padding": None,
        "added_tokens": [asdict(token) for token in sorted(description.added, key=lambda token: token.id)],
        **{name: stage_json(getattr(description, name), name) for name in STAGE_FIELDS.values()},
        "model": model,
    }
