"""The tokenizer that a GGUF's metadata describes, without the habits of any runtime."""

import base64
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from tokequiv.errors import TokequivError
from tokequiv.formats.description import Description, Serving, Step
from tokequiv.formats.gguf_affixes import post_processor
from tokequiv.formats.gguf_metadata import Metadata, read_metadata
from tokequiv.formats.gguf_pre import PRE_TOKENIZERS, Pre
from tokequiv.formats.gguf_vocabulary import ID_KEYS, PREFIX, Vocabulary, require_utf8
from tokequiv.formats.score_merges import merges_from_scores
from tokequiv.formats.steps import TEXT_END, TEXT_START, metaspace_step, replace_step
from tokequiv.formats.surface import METASPACE
from tokequiv.formats.token_types import BYTE, NORMAL
from tokequiv.formats.tokenizer_json import MODEL_DEFAULTS, checked_merges, with_defaults

_TEMPLATE_KEY = "tokenizer.chat_template"
_EMBEDDED_KEYS = (_TEMPLATE_KEY, "tokenizer.huggingface.json", "tokenizer.rwkv.world")
_SCHEME = "metaspace.prepend_scheme"
_SCHEMES = ("always", "first", "never")
_TRY_LLAMA_CPP = "Correct the key or, if your llama.cpp knows the name, audit the file with `llamacpp:`."


class _UnknownNameError(ValueError):
    def __init__(self, key: str, name: object, known: Mapping[str, Any]) -> None:
        nearest = get_close_matches(f"{name!s:.80}", known, n=1)
        hint = f" (the nearest is {nearest[0]!r})" if nearest else ""
        super().__init__(f"{PREFIX}{key} is {name!r:.80}, which tokequiv does not know{hint}")


def describe_gguf(path: Path) -> Description:
    return describe_metadata(read_metadata(path), path)


def describe_metadata(metadata: Metadata, origin: object) -> Description:
    model = metadata.values.get(f"{PREFIX}model")
    if model in (None, "none", "no_vocab") or f"{PREFIX}tokens" not in metadata.values:
        raise TokequivError(
            f"{origin}: this GGUF has no tokenizer ({PREFIX}model and {PREFIX}tokens). "
            "Give the language model's own GGUF; of a split model, the first shard."
        )
    try:
        if not isinstance(model, str) or model not in _MODELS:
            raise _UnknownNameError("model", model, _MODELS)
        return _describe(metadata, Vocabulary(metadata, model))
    except _UnknownNameError as error:
        raise TokequivError(f"{origin}: {error}. {_TRY_LLAMA_CPP}") from None
    except ValueError as error:
        raise TokequivError(f"{origin}: {error}. Convert the model again.") from None


def _describe(metadata: Metadata, vocabulary: Vocabulary) -> Description:
    pre = _pre(vocabulary)
    description = _MODELS[vocabulary.model](vocabulary, pre)
    if vocabulary.model != "bert" and vocabulary.scalar("clean_spaces", False):
        vocabulary.notes.append(f"{PREFIX}clean_spaces was switched off, as clean-up is in every engine.")
    ids = vocabulary.special_ids
    return replace(
        description,
        model_options={**MODEL_DEFAULTS[description.model], **description.model_options},
        added=vocabulary.added_tokens(newlines=pre.added_newlines),
        normalizer=(*_unicode_normalizer(vocabulary), *description.normalizer),
        post_processor=post_processor(vocabulary, pre),
        padding_ids=vocabulary.padding_ids,
        serving=Serving(
            special_ids=ids,
            stop_ids=frozenset(ids[role] for role in ("eos", "eot", "eom") if role in ids),
            chat_templates=_chat_templates(metadata),
        ),
        metadata={
            key: value.encode(errors="replace").decode() if isinstance(value, str) else value
            for key, value in metadata.values.items()
            if key.startswith(("tokenizer.", "general."))
            and not key.startswith(_EMBEDDED_KEYS)
            and not isinstance(value, list)
        },
        notes=tuple(vocabulary.notes),
        format="gguf",
    )


def _pre(vocabulary: Vocabulary) -> Pre:
    """Only the model `gpt2` chooses by the key `pre`; the others have one meaning."""
    if vocabulary.model == "gemma4":
        return PRE_TOKENIZERS["gemma4"]
    if vocabulary.model != "gpt2":
        return Pre((), add_bos=vocabulary.model != "t5", add_sep=vocabulary.model == "bert")
    if not (name := vocabulary.scalar("pre", "")):
        vocabulary.notes.append(
            f"{PREFIX}pre is missing, which means `default`: the split of hardly any model."
        )
    if name and name not in PRE_TOKENIZERS:
        raise _UnknownNameError("pre", name, PRE_TOKENIZERS)
    return PRE_TOKENIZERS[name or "default"]


def _merged(vocabulary: Vocabulary, pre: Pre) -> Description:
    if not vocabulary.has("merges"):
        raise ValueError(f"the model {vocabulary.model!r} needs {PREFIX}merges, which is missing")
    merges = checked_merges(vocabulary.array("merges", str), vocabulary.tokens, {})
    options: dict[str, Any] = {"ignore_merges": pre.ignore_merges}
    if pre.spelling != "bytes":
        options |= _fallback(vocabulary, to_bytes=pre.spelling == "metaspace")
    description = Description(
        "BPE", vocabulary.tokens, merges, model_options=options, normalizer=pre.normalizer
    )
    if pre.spelling == "metaspace":
        description = _with_metaspace(description, vocabulary, prefix=False)
        return replace(description, pre_tokenizer=(*description.pre_tokenizer, *pre.steps))
    if pre.spelling == "plain":
        return replace(description, pre_tokenizer=pre.steps, decoder=({"type": "Fuse"},))
    last = {**pre.steps[-1], "add_prefix_space": vocabulary.scalar("add_space_prefix", False)}
    decoder = with_defaults({"type": "ByteLevel"})
    return replace(description, pre_tokenizer=(*pre.steps[:-1], last), decoder=(decoder,))


def _scored(vocabulary: Vocabulary, pre: Pre) -> Description:
    tokens = vocabulary.tokens
    if not vocabulary.scores:
        vocabulary.notes.append(f"{PREFIX}scores is missing, so all merges rank the same.")
    scores = vocabulary.scores or [0.0] * len(tokens)
    mergeable = (index for index, kind in enumerate(vocabulary.types) if kind == NORMAL)
    merges = merges_from_scores(tokens, scores, mergeable)
    options = _fallback(vocabulary, to_bytes="<0x00>" in tokens or BYTE in vocabulary.types) | {
        "fuse_unk": True
    }
    return _with_metaspace(Description("BPE", tokens, merges, scores, options), vocabulary, prefix=True)


def _unigram(vocabulary: Vocabulary, pre: Pre) -> Description:
    if not vocabulary.scores:
        raise ValueError(f"the model 't5' needs {PREFIX}scores, which is missing")
    byte_fallback = BYTE in vocabulary.types
    options = {"unk_id": _required_id(vocabulary, "unk"), "byte_fallback": byte_fallback}
    description = Description("Unigram", vocabulary.tokens, (), vocabulary.scores, options)
    description = _with_metaspace(description, vocabulary, prefix=False)
    if not any(METASPACE in token[1:] for token in vocabulary.tokens):
        # No piece crosses a word, and tokenizer.json files score word by word, which settles ties.
        by_word = metaspace_step("never", split=True)
        description = replace(description, pre_tokenizer=(*description.pre_tokenizer, by_word))
    if not byte_fallback:
        scheme = "always" if description.decoder[-1]["type"] == "Strip" else "never"
        description = replace(description, decoder=(metaspace_step(scheme, split=True),))
    return description


def _word_piece(vocabulary: Vocabulary, pre: Pre) -> Description:
    lowercase = vocabulary.scalar("normalizer.lowercase", True)
    strip_accents = vocabulary.scalar("normalizer.strip_accents", lowercase)
    normalizer = {
        "type": "BertNormalizer",
        "clean_text": True,
        "handle_chinese_chars": True,
        "strip_accents": None if strip_accents == lowercase else strip_accents,
        "lowercase": lowercase,
    }
    return Description(
        "WordPiece",
        vocabulary.tokens,
        model_options={"unk_token": vocabulary.tokens[_required_id(vocabulary, "unk")]},
        normalizer=(normalizer,),
        pre_tokenizer=({"type": "BertPreTokenizer"},),
        decoder=({"type": "WordPiece", "prefix": "##", "cleanup": vocabulary.scalar("clean_spaces", True)},),
    )


_MODELS: Mapping[str, Callable[[Vocabulary, Pre], Description]] = {
    "llama": _scored,
    "gpt2": _merged,
    "gemma4": _merged,
    "bert": _word_piece,
    "t5": _unigram,
}


def _required_id(vocabulary: Vocabulary, role: str) -> int:
    if role not in vocabulary.special_ids:
        raise ValueError(f"the model {vocabulary.model!r} needs {PREFIX}{ID_KEYS[role]}, which is missing")
    return vocabulary.special_ids[role]


def _fallback(vocabulary: Vocabulary, *, to_bytes: bool) -> dict[str, Any]:
    unk = vocabulary.special_ids.get("unk")
    unk_token = None if unk is None else vocabulary.tokens[unk]
    return {"unk_token": unk_token, "byte_fallback": to_bytes, "fuse_unk": to_bytes}


def _unicode_normalizer(vocabulary: Vocabulary) -> Iterator[Step]:
    if vocabulary.scalar("normalizer.nfc", False):
        yield {"type": "NFC"}
    if vocabulary.model == "bert":
        return
    if vocabulary.scalar("normalizer.strip_accents", False):
        yield from ({"type": "NFD"}, {"type": "StripAccents"})
    if vocabulary.scalar("normalizer.lowercase", False):
        yield {"type": "Lowercase"}
    if charsmap := bytes(byte & 0xFF for byte in vocabulary.array("precompiled_charsmap", int)):
        if int.from_bytes(charsmap[:4], "little") + 4 >= len(charsmap):
            raise ValueError(f"{PREFIX}precompiled_charsmap is cut off")
        yield {"type": "Precompiled", "precompiled_charsmap": base64.b64encode(charsmap).decode()}


def _with_metaspace(description: Description, vocabulary: Vocabulary, *, prefix: bool) -> Description:
    """Spaces become ▁. A stated prepend scheme is more exact than `add_space_prefix`, and overrules it."""
    scheme = vocabulary.scalar(_SCHEME, "")
    if scheme and scheme not in _SCHEMES:
        raise _UnknownNameError(_SCHEME, scheme, dict.fromkeys(_SCHEMES))
    prefix = not scheme and vocabulary.scalar("add_space_prefix", prefix)
    squeeze = vocabulary.scalar("remove_extra_whitespaces", False)
    normalizer = list(description.normalizer)
    if prefix:
        normalizer.append({"type": "Prepend", "prepend": " " if squeeze else METASPACE})
    if squeeze:
        edges = f" {TEXT_END}" if prefix else f"{TEXT_START} | {TEXT_END}"
        normalizer += [replace_step("Regex", " {2,}", " "), replace_step("Regex", edges, "")]
    normalizer.append(replace_step("String", " ", METASPACE))
    pre_tokenizer = [metaspace_step(scheme, split=False)] if scheme in ("always", "first") else []
    decoder = [replace_step("String", METASPACE, " "), {"type": "ByteFallback"}, {"type": "Fuse"}]
    if prefix or pre_tokenizer:
        decoder.append({"type": "Strip", "content": " ", "start": 1, "stop": 0})
    return replace(
        description, normalizer=tuple(normalizer), pre_tokenizer=tuple(pre_tokenizer), decoder=tuple(decoder)
    )


def _chat_templates(metadata: Metadata) -> dict[str, str]:
    templates = {}
    for key, value in metadata.values.items():
        if key == _TEMPLATE_KEY or key.startswith(f"{_TEMPLATE_KEY}."):
            if not isinstance(value, str):
                raise ValueError(f"{key!r:.80} is not a string")
            require_utf8(key + value, f"{key!r:.80}")
            templates[key[len(_TEMPLATE_KEY) + 1 :] or "default"] = value
    return templates
