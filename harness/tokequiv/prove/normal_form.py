"""One spelling for the steps between a text and the model, so that equal ones look the same.

A step that does several things is written as one step for each. What remains is of three kinds: a *map*
rewrites each character by itself, a *split* only cuts and drops, and any other step is compared as it is
spelled. The list is then read in *rounds*: some maps, some splits, and at most one other step.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from tokequiv.formats.description import Description, Step
from tokequiv.formats.steps import BYTE_LEVEL_REGEX, replace_step, split_step
from tokequiv.prove.alphabet import DIGIT, PUNCTUATION, WHITESPACE
from tokequiv.prove.argument import UndecidedError
from tokequiv.prove.regex_syntax import Atom, as_string, parse

_BERT_FLAGS = ("clean_text", "handle_chinese_chars", "strip_accents", "lowercase")
_BYTE_LEVEL = ("add_prefix_space", "trim_offsets", "use_regex")
_FORMS = ("NFC", "NFD", "NFKC", "NFKD")
_KNOWN: dict[str, dict[str, tuple[str, ...]]] = {
    "normalizer": {
        **dict.fromkeys((*_FORMS, "Lowercase", "StripAccents", "Nmt"), ()),
        "BertNormalizer": _BERT_FLAGS,
        "ByteLevel": _BYTE_LEVEL,
        "Precompiled": ("precompiled_charsmap",),
        "Prepend": ("prepend",),
        "Replace": ("pattern", "content"),
        "Strip": ("strip_left", "strip_right"),
    },
    "pre-tokenizer": {
        **dict.fromkeys(("BertPreTokenizer", "UnicodeScripts", "Whitespace", "WhitespaceSplit"), ()),
        "ByteLevel": _BYTE_LEVEL,
        "CharDelimiterSplit": ("delimiter",),
        "Digits": ("individual_digits",),
        "FixedLength": ("length",),
        "Metaspace": ("replacement", "prepend_scheme", "split"),
        "Punctuation": ("behavior",),
        "Split": ("pattern", "behavior", "invert"),
    },
    "post-processor": {
        "BertProcessing": ("cls", "sep"),
        "ByteLevel": _BYTE_LEVEL,
        "RobertaProcessing": ("cls", "sep", "trim_offsets", "add_prefix_space"),
        "TemplateProcessing": ("single", "pair", "special_tokens"),
    },
}
"""By stage and type, a step's keys."""
_MAPS = ("Lowercase", "StripAccents", "Nmt", "BertNormalizer")
_IDEMPOTENT = ("Lowercase", "StripAccents")
_IDLE_STRIP = {"type": "Strip", "strip_left": False, "strip_right": False}
IN_BYTES: Step = {"type": "SpellBytes"}
FIND_ADDED_TOKENS: Step = {"type": "AddedTokens"}
"""Added tokens with the flag `normalized` are cut out here, so no step can move past this one."""


@dataclass
class Round:
    maps: list[Step] = field(default_factory=list)
    splits: list[Step] = field(default_factory=list)
    other: Step | None = None
    absent: frozenset[str] = frozenset()
    """Characters that never reach the splits, since a map has replaced them."""


def check_known(step: Step, stage: str) -> None:
    if (keys := _KNOWN[stage].get(step["type"])) is None:
        raise UndecidedError(f"The prover does not know the {stage} {step['type']!r}.")
    if unknown := sorted(step.keys() - {"type", *keys}):
        raise UndecidedError(f"The prover does not know the key {unknown[0]!r} of {step['type']}.")


def _split(kind: str, pattern: str, behavior: str) -> Step:
    return {"type": "Split", "pattern": {kind: pattern}, "behavior": behavior, "invert": False}


def _with_plain_pattern(step: Step) -> Step:
    with suppress(UndecidedError):
        if "Regex" in step["pattern"] and (text := as_string(parse(step["pattern"]["Regex"]))):
            return step | {"pattern": {"String": text}}
    return step


def normalizer_steps(description: Description) -> Iterator[Step]:
    for step in description.normalizer:
        check_known(step, "normalizer")
        if step["type"] == "BertNormalizer":
            yield from _bert_steps(step)
        elif step["type"] == "ByteLevel":
            yield IN_BYTES
        elif step["type"] == "Precompiled":  # the two libraries read one table differently
            yield step | {"by_sentencepiece": description.format == "sentencepiece"}
        elif step != _IDLE_STRIP:
            yield _with_plain_pattern(step) if step["type"] == "Replace" else step


def _bert_steps(step: Step) -> Iterator[Step]:
    only = {
        flag: {"type": "BertNormalizer", **dict.fromkeys(_BERT_FLAGS, False), flag: True}
        for flag in _BERT_FLAGS
    }
    yield from (only[flag] for flag in _BERT_FLAGS[:2] if step[flag])
    if step["lowercase"] if step.get("strip_accents") is None else step["strip_accents"]:
        yield from ({"type": "NFD"}, only["strip_accents"])  # after NFD, that works on single characters
    if step["lowercase"]:
        yield {"type": "Lowercase"}


def pre_tokenizer_steps(description: Description) -> Iterator[Step]:
    for step in description.pre_tokenizer:
        check_known(step, "pre-tokenizer")
        kind = step["type"]
        if kind == "ByteLevel":
            yield from [{"type": "Prefix", "prefix": " "}] * step["add_prefix_space"]
            yield from [split_step(BYTE_LEVEL_REGEX)] * step["use_regex"]
            yield IN_BYTES
        elif kind == "Metaspace":
            yield from _metaspace_steps(step)
        elif kind in ("WhitespaceSplit", "BertPreTokenizer"):
            yield _split("BuiltIn", WHITESPACE.source, "Removed")
            yield from [_split("BuiltIn", PUNCTUATION.source, "Isolated")] * (kind == "BertPreTokenizer")
        elif kind == "Punctuation":
            yield _split("BuiltIn", PUNCTUATION.source, step.get("behavior", "Isolated"))
        elif kind == "Digits":
            yield _split("BuiltIn", DIGIT.source, "Isolated" if step["individual_digits"] else "Contiguous")
        elif kind == "CharDelimiterSplit":
            yield _split("String", step["delimiter"], "Removed")
        elif (
            kind == "Split"
            and description.format == "tiktoken"
            and "pre-tokenizer" not in description.unstored
        ):
            yield step | {"behavior": "Removed", "invert": True}  # tiktoken drops what does not match
        else:
            yield _with_plain_pattern(step) if kind == "Split" else step


def _metaspace_steps(step: Step) -> Iterator[Step]:
    """A `Prefix` goes before each word that does not start with it."""
    mark, scheme = step["replacement"], step["prepend_scheme"]
    if mark != " ":
        yield replace_step("String", " ", mark)
    if scheme != "never":
        yield {"type": "Prefix", "prefix": mark} | ({} if scheme == "always" else {scheme: True})
    if step["split"]:
        yield _split("String", mark, "MergedWithNext")


def replaced_character(step: Step) -> str | None:
    text: str = step["pattern"].get("String", "") if step["type"] == "Replace" else ""
    return text if len(text) == 1 else None


def is_map(step: Step) -> bool:
    if step["type"] == "Replace" and "Regex" in step["pattern"]:
        with suppress(UndecidedError):
            first, *others = parse(step["pattern"]["Regex"]).branches
            return not others and len(first) == 1 and isinstance(first[0], Atom) and not first[0].folded
    return step["type"] in _MAPS or replaced_character(step) is not None


def _keeps_every_character(step: Step) -> bool:
    return bool(replaced_character(step) and step["content"])


def simplified(steps: Sequence[Step]) -> list[Step]:
    done: list[Step] = []
    for at, step in enumerate(steps):
        last: Step = done[-1] if done else {"type": ""}
        if step["type"] in _FORMS and last["type"] in _FORMS:  # Unicode guarantees how they compose
            done[-1] = {"type": "NF" + "K" * ("K" in last["type"] + step["type"]) + step["type"][-1]}
        elif last["type"] == step["type"] == "Strip":
            done[-1] = {key: last[key] or step[key] for key in step}
        elif last["type"] == step["type"] == "Prepend":
            done[-1] = last | {"prepend": step["prepend"] + last["prepend"]}
        elif last["type"] == "Prepend" and _keeps_every_character(step):
            prepended = last["prepend"].replace(step["pattern"]["String"], step["content"])
            done[-1:] = [step, last | {"prepend": prepended}]
        elif step.get("first"):
            # The first word is the one whose offset is 0, and equal texts may have other offsets.
            done.append(step | {"after": [each for each in steps[:at] if not _keeps_every_character(each)]})
        elif not (step == last and step["type"] in _IDEMPOTENT):
            done.append(step)
    return done


def in_rounds(steps: Sequence[Step]) -> list[Round]:
    rounds = [Round()]
    for step in steps:
        if is_map(step) and rounds[-1].splits:
            rounds.append(Round(absent=rounds[-1].absent))
        current = rounds[-1]
        if is_map(step):
            current.maps.append(step)
            char = replaced_character(step)
            current.absent = (current.absent | {char}) - set(step["content"]) if char else frozenset()
        elif step["type"] == "Split":
            current.splits.append(step)
        else:
            current.other = step
            adds = "" if step == FIND_ADDED_TOKENS else step.get("prepend", step.get("prefix"))
            rounds.append(Round(absent=frozenset() if adds is None else current.absent - set(adds)))
    return rounds
