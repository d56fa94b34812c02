"""tiktoken's vocabularies, as rank files and as Mistral's tekken.json, and their equivalent in merges."""

from base64 import b64decode
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path
from typing import Any

from tokequiv.errors import TokequivError
from tokequiv.formats.description import AddedToken, Description, Serving, Step
from tokequiv.formats.files import parse_json, read_text
from tokequiv.formats.limits import MAX_TOKENS
from tokequiv.formats.regex_dialects import INEXACT, for_oniguruma, translates_exactly
from tokequiv.formats.steps import BYTE_SPELLING, split_step
from tokequiv.formats.surface import UTF8_BYTES, spell_bytes
from tokequiv.formats.tokenizer_json import MODEL_DEFAULTS

# Up to version 7, tekken.json does not list its special tokens.
_TEKKEN_SPECIALS = (
    *("<unk>", "<s>", "</s>", "[INST]", "[/INST]", "[AVAILABLE_TOOLS]", "[/AVAILABLE_TOOLS]"),
    *("[TOOL_RESULTS]", "[/TOOL_RESULTS]", "[TOOL_CALLS]", "[IMG]", "<pad>", "[IMG_BREAK]", "[IMG_END]"),
    *("[PREFIX]", "[MIDDLE]", "[SUFFIX]", "[SYSTEM_PROMPT]", "[/SYSTEM_PROMPT]", "[TOOL_CONTENT]"),
)
_TEKKEN_ROLES = {"unk": "<unk>", "bos": "<s>", "eos": "</s>", "pad": "<pad>"}


@dataclass(frozen=True)
class RankedVocabulary:
    ranks: Mapping[bytes, int]
    """A token's rank is also its id."""
    pattern: str | None = None
    """None in a rank file, which stores neither a pattern nor special tokens."""
    added: Sequence[AddedToken] = ()
    serving: Serving = field(default_factory=Serving)


def read_ranked(path: Path) -> RankedVocabulary:
    text = read_text(path)
    try:
        vocabulary = _tekken(parse_json(text, path)) if text.lstrip().startswith("{") else _rank_lines(text)
        if not vocabulary.ranks:
            raise ValueError("it holds no tokens")
        if len(set(vocabulary.ranks.values())) < len(vocabulary.ranks):
            raise ValueError("two tokens have the same rank")
        if not 0 <= min(vocabulary.ranks.values()) <= max(vocabulary.ranks.values()) < MAX_TOKENS:
            raise ValueError(f"a rank is not from 0 to {MAX_TOKENS - 1}")
        return vocabulary
    except KeyError as error:
        cause = f"the key {error} is missing"
    except (TypeError, AttributeError, ValueError) as error:
        cause = str(error)
    raise TokequivError(f"{path}: {cause}. Give a whole tiktoken rank file or tekken.json.")


def _rank_lines(text: str) -> RankedVocabulary:
    ranks = {}
    for number, line in enumerate(text.splitlines(), 1):
        if not line.strip():
            continue
        try:
            token, rank = line.split()
            if token != "=":  # Whisper's file spells an empty token so
                ranks[b64decode(token, validate=True)] = int(rank)
        except ValueError:
            raise ValueError(f"line {number} ({line[:40]!r}) is not a base64 token and its rank") from None
    return RankedVocabulary(ranks)


def _tekken(data: dict[str, Any]) -> RankedVocabulary:
    config = data["config"]
    size, reserved = config["default_vocab_size"], config["default_num_special_tokens"]
    if not (isinstance(size, int) and isinstance(reserved, int)):
        raise ValueError("default_vocab_size and default_num_special_tokens are not both integers")
    if not 0 <= reserved <= size <= min(len(data["vocab"]) + reserved, MAX_TOKENS):
        raise ValueError(
            f"its config asks for {size} ids, {reserved} of them special, which it does not hold"
        )
    if listed := data.get("special_tokens"):
        names = {entry["rank"]: str(entry["token_str"]) for entry in listed}
    elif int(config["version"].removeprefix("v")) <= 7:
        names = dict(enumerate(_TEKKEN_SPECIALS))
    else:
        raise KeyError("special_tokens")
    added = [AddedToken(i, names.get(i, f"<SPECIAL_{i}>"), special=True) for i in range(reserved)]
    ids = {token.content: token.id for token in added}
    return RankedVocabulary(
        ranks={
            b64decode(entry["token_bytes"], validate=True): reserved + int(entry["rank"])
            for entry in data["vocab"][: size - reserved]
        },
        pattern=str(config["pattern"]),
        added=added,
        serving=Serving({role: ids[name] for role, name in _TEKKEN_ROLES.items() if name in ids}),
    )


def _last_merge(token: bytes, ranks: Mapping[bytes, int]) -> int | None:
    """Where the two parts meet that tiktoken joins into this token; None if merging never reaches it.

    Merges inside a token's span come in the same order in any text, so there is only one such place.
    """
    rank_of, never = ranks.get, MAX_TOKENS
    parts = [token[index : index + 1] for index in range(len(token))]
    joined = [rank_of(left + right, never) for left, right in pairwise(parts)]
    while len(joined) > 1:
        if (lowest := min(joined)) == never:
            return None
        index = joined.index(lowest)
        parts[index] += parts.pop(index + 1)
        del joined[index]
        if index:
            joined[index - 1] = rank_of(parts[index - 1] + parts[index], never)
        if index < len(joined):
            joined[index] = rank_of(parts[index] + parts[index + 1], never)
    return len(parts[0]) if joined and parts[0] in ranks and parts[1] in ranks else None


def describe_ranked(vocabulary: RankedVocabulary) -> Description:
    ranks = vocabulary.ranks
    added = {token.id: token for token in vocabulary.added}
    tokens: list[str | None] = [None] * (max([*ranks.values(), *added]) + 1)
    merges = []
    for token in sorted(ranks, key=ranks.__getitem__):
        tokens[ranks[token]] = piece = spell_bytes(token)
        if cut := _last_merge(token, ranks):
            merges.append((piece[:cut], piece[cut:]))
    unranked = []
    for each in added.values():  # tokenizers renumbers an added token that its model lacks
        if tokens[each.id] is None and each.content.encode(errors="replace") not in ranks:
            tokens[each.id] = each.content
            unranked.append(each.id)
    pre_tokenizer: list[Step] = []
    unstored = {"post-processor"}
    if vocabulary.pattern is None:
        unstored |= {"added-tokens", "normalizer", "pre-tokenizer"}
    else:
        pre_tokenizer = [split_step(for_oniguruma(vocabulary.pattern)), BYTE_SPELLING]
    return Description(
        model="BPE",
        tokens=tokens,
        merges=merges,
        model_options={**MODEL_DEFAULTS["BPE"], "ignore_merges": True},
        added=tuple(added.values()),
        pre_tokenizer=tuple(pre_tokenizer),
        decoder=(BYTE_SPELLING,),
        unstored=frozenset(unstored),
        serving=vocabulary.serving,
        metadata={"unranked_ids": tuple(unranked)},
        format="tiktoken",
        lost=tuple(_lost(vocabulary)),
    )


def _lost(vocabulary: RankedVocabulary) -> Iterator[tuple[str, str]]:
    if not all(bytes([byte]) in vocabulary.ranks for byte in UTF8_BYTES):
        yield "model", "a byte has no rank, and tiktoken fails where it is left alone."
    if vocabulary.pattern is None:
        return
    if not translates_exactly(vocabulary.pattern):
        yield "pre-tokenizer", INEXACT
    if any(b.startswith(a) for a, b in pairwise(sorted(token.content for token in vocabulary.added))):
        yield "added-tokens", "a special token starts with another, and tiktoken need not take the longer."
