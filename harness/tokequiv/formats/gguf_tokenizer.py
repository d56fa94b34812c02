"""The tokenizer that a GGUF's metadata describes, with each key meaning what it does to llama.cpp."""

import base64
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from tokequiv.errors import TokequivError
from tokequiv.formats.description import Description, Serving, Step
from tokequiv.formats.gguf_affixes import post_processor
from tokequiv.formats.gguf_keys import REACH, SCHEME
from tokequiv.formats.gguf_metadata import Metadata, read_metadata
from tokequiv.formats.gguf_pre import PRE_TOKENIZERS, Pre
from tokequiv.formats.gguf_vocabulary import ID_KEYS, PREFIX, Vocabulary, require_utf8
from tokequiv.formats.limits import MAX_MERGES
from tokequiv.formats.rwkv import longest_match
from tokequiv.formats.score_merges import merges_from_scores
from tokequiv.formats.steps import TEXT_END, metaspace_step, replace_step
from tokequiv.formats.surface import METASPACE
from tokequiv.formats.token_types import BYTE, NORMAL
from tokequiv.formats.tokenizer_json import MODEL_DEFAULTS, with_defaults

_TEMPLATE_KEY = "tokenizer.chat_template"
_EMBEDDED_KEYS = (_TEMPLATE_KEY, "tokenizer.huggingface.json", "tokenizer.rwkv.world")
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
    _check_scheme(vocabulary, pre)
    description = _MODELS[vocabulary.model](vocabulary, pre)
    if vocabulary.model != "bert" and vocabulary.scalar("clean_spaces", False):
        vocabulary.notes.append(f"{PREFIX}clean_spaces was switched off, as clean-up is in every engine.")
    normalizer = (*_unicode_normalizer(vocabulary), *description.normalizer)
    affixes = post_processor(vocabulary, pre)
    for name in ("add_space_prefix", "remove_extra_whitespaces"):
        vocabulary.heeded(name, False)
    ids = vocabulary.special_ids
    return replace(
        description,
        model_options={**MODEL_DEFAULTS[description.model], **description.model_options},
        added=vocabulary.added_tokens(newlines=pre.added_newlines),
        normalizer=normalizer,
        post_processor=affixes,
        padding_ids=vocabulary.padding_ids,
        serving=Serving(
            special_ids=ids,
            stop_ids=frozenset(ids[role] for role in ("eos", "eot", "eom") if role in ids),
            chat_templates=_chat_templates(metadata),
            contradictions=tuple(vocabulary.contradictions),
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
        ignored=tuple(vocabulary.ignored),
    )


def _pre(vocabulary: Vocabulary) -> Pre:
    """Only the model `gpt2` chooses by the key `pre`; the others have one meaning."""
    if vocabulary.model == "gemma4":
        return PRE_TOKENIZERS["gemma4"]
    if vocabulary.model != "gpt2":
        return Pre((), add_bos=vocabulary.model in ("llama", "bert"), add_sep=vocabulary.model == "bert")
    if not (name := vocabulary.scalar("pre", "")):
        vocabulary.notes.append(
            f"{PREFIX}pre is missing, which means `default`: the split of hardly any model."
        )
    if name and name not in PRE_TOKENIZERS:
        raise _UnknownNameError("pre", name, PRE_TOKENIZERS)
    return PRE_TOKENIZERS[name or "default"]


def _check_scheme(vocabulary: Vocabulary, pre: Pre) -> None:
    scheme = vocabulary.scalar(SCHEME, "")
    if scheme and scheme not in _SCHEMES:
        raise _UnknownNameError(SCHEME, scheme, dict.fromkeys(_SCHEMES))
    stated = f"{PREFIX}{SCHEME} is {scheme!r}"
    if vocabulary.model in REACH[SCHEME].models:
        if scheme == "always":
            raise ValueError(f"{stated}, with which llama.cpp does not load a BPE model")
        if scheme == "first" and pre.spelling != "metaspace":
            raise ValueError(
                f"{stated}, so llama.cpp adds a {METASPACE}, which is no space in this vocabulary"
            )
    elif scheme:
        vocabulary.overrule(SCHEME, "")
        if vocabulary.model in ("llama", "t5") and (prefix := _has_prefix(vocabulary)) == (scheme == "never"):
            does = "adds a" if prefix else "adds no"
            key = "remove_extra_whitespaces" if prefix and _squeezes(vocabulary) else "add_space_prefix"
            vocabulary.contradictions.append(
                f"{stated}, but llama.cpp goes by {PREFIX}{key}, and {does} prefix."
            )


def _squeezes(vocabulary: Vocabulary) -> bool:
    return vocabulary.model == "t5" and vocabulary.scalar("remove_extra_whitespaces", False)


def _has_prefix(vocabulary: Vocabulary) -> bool:
    """Where llama.cpp squeezes spaces, it puts one before every word, the first included."""
    return _squeezes(vocabulary) or vocabulary.heeded("add_space_prefix", vocabulary.model == "llama")


def _merges(vocabulary: Vocabulary) -> tuple[list[tuple[str, str]], list[str]]:
    """Those within the vocabulary, and the others, which llama.cpp loads too."""
    if not vocabulary.has("merges") and vocabulary.scalar("pre", "") != "kimi-k2":
        raise ValueError(f"the model {vocabulary.model!r} needs {PREFIX}merges, which is missing")
    stored = vocabulary.array("merges", str)
    if len(stored) > MAX_MERGES:
        raise ValueError(f"{len(stored)} merges are more than the limit of {MAX_MERGES}")
    known = {piece: piece for piece in vocabulary.tokens}
    inside, outside = [], []
    for merge in dict.fromkeys(stored):  # llama.cpp keeps a repeated merge's first rank, tokenizers its last
        left, _, right = merge[1:].partition(" ")  # the first character may be a space of the token's own
        if (left := merge[:1] + left) in known and right in known and left + right in known:
            inside.append((known[left], known[right]))
        elif right and not merge.startswith("#version"):
            outside.append(merge)
    return inside, outside


def _merged(vocabulary: Vocabulary, pre: Pre) -> Description:
    merges, outside = _merges(vocabulary)
    options: dict[str, Any] = {"ignore_merges": pre.ignore_merges}
    if pre.spelling != "bytes":
        options |= _fallback(vocabulary, to_bytes=pre.spelling == "metaspace")
    description = Description(
        "BPE", vocabulary.tokens, merges, model_options=options, normalizer=pre.normalizer
    )
    if outside:
        stray = f"{PREFIX}merges has {outside[0]!r:.80}, which needs a token that the vocabulary lacks"
        vocabulary.contradictions.append(f"{stray} (such merges: {len(outside)}). llama.cpp loads them.")
        vocabulary.notes.append(
            "`gguf` runs without the merges that need a missing token; llama.cpp does not."
        )
        description = replace(description, lost=(("model", f"{stray}."),))
    if pre.spelling == "metaspace":
        description = _with_metaspace(description, vocabulary)
        return replace(description, pre_tokenizer=(*description.pre_tokenizer, *pre.steps))
    decoder = {"type": "Fuse"} if pre.spelling == "plain" else with_defaults({"type": "ByteLevel"})
    return replace(description, pre_tokenizer=pre.steps, decoder=(decoder,))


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
    return _with_metaspace(Description("BPE", tokens, merges, scores, options), vocabulary)


def _unigram(vocabulary: Vocabulary, pre: Pre) -> Description:
    if not vocabulary.scores:
        raise ValueError(f"the model 't5' needs {PREFIX}scores, which is missing")
    options = {
        "unk_id": _required_id(vocabulary, "unk")
    }  # llama.cpp decodes byte tokens, but never gives one
    description = Description("Unigram", vocabulary.tokens, (), vocabulary.scores, options)
    description = _with_metaspace(description, vocabulary)
    if not any(METASPACE in token[1:] for token in vocabulary.tokens):
        # No piece crosses a word, and tokenizer.json files score word by word, which settles ties.
        by_word = metaspace_step("never", split=True)
        description = replace(description, pre_tokenizer=(*description.pre_tokenizer, by_word))
    if BYTE not in vocabulary.types:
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
    "rwkv": lambda vocabulary, _: longest_match(vocabulary.tokens),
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
    if vocabulary.heeded("normalizer.nfc", False):
        yield {"type": "NFC"}
    for name in ("normalizer.lowercase", "normalizer.strip_accents"):
        vocabulary.heeded(name, False)
    if vocabulary.model != "t5":
        vocabulary.overrule("precompiled_charsmap", [])
    elif charsmap := bytes(byte & 0xFF for byte in vocabulary.array("precompiled_charsmap", int)):
        if int.from_bytes(charsmap[:4], "little") + 4 >= len(charsmap):
            raise ValueError(f"{PREFIX}precompiled_charsmap is cut off")
        yield {"type": "Precompiled", "precompiled_charsmap": base64.b64encode(charsmap).decode()}


def _with_metaspace(description: Description, vocabulary: Vocabulary) -> Description:
    """Spaces become ▁."""
    prefix, squeeze = _has_prefix(vocabulary), _squeezes(vocabulary)
    normalizer = list(description.normalizer)
    if prefix:
        normalizer.append({"type": "Prepend", "prepend": " " if squeeze else METASPACE})
    if squeeze:
        normalizer += [replace_step("Regex", " {2,}", " "), replace_step("Regex", f" {TEXT_END}", "")]
    normalizer.append(replace_step("String", " ", METASPACE))
    pre_tokenizer = [metaspace_step("first", split=False)] if vocabulary.heeded(SCHEME, "") == "first" else []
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
