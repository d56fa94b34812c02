"""Format 2.0 of tokenizer.json, which tokenizers 1.0 saves, read into the steps of format 1.0.

It parts what two pre-tokenizers did at once. ByteLevel is a `byte_level` flag of the model, a Split and
a `piece_normalizer`; Metaspace is a `piece_normalizer` and a Split.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import fields, replace
from typing import Any

from tokequiv.formats.description import STAGE_FIELDS, AddedToken, Description, Serving, Step
from tokequiv.formats.regex_dialects import INEXACT, for_oniguruma, translates_exactly
from tokequiv.formats.side_files import ROLES
from tokequiv.formats.steps import (
    BYTE_LEVEL_REGEX,
    BYTE_SPELLING,
    TEXT_END,
    TEXT_START,
    metaspace_step,
    replace_step,
)

FORMAT_2 = "2.0"
NO_WORD_LIMIT = (1 << 31) - 1
"""Stands for `"max_input_chars_per_word": null`, which format 1.0 cannot say."""
CONTROL_IDS = "control_ids"
"""In a description's metadata. The flag `control` changes no answer, and is kept only to be written again."""
BYTE_LEVEL_PATTERN = {"Regex": {"pattern": BYTE_LEVEL_REGEX, "syntax": "fancy_regex"}}

# No token's entry can look like this: a vocabulary's values are numbers, and a string escapes its quotes.
_VERSION = re.compile(r'"version"\s*:\s*"2\.0"')
_KEYS = {
    *STAGE_FIELDS.values(),
    *("version", "added_tokens", "model", "piece_normalizer", "role_to_token", "truncation", "padding"),
}
_DEFAULTS: Mapping[str, Step] = {
    "Split": {"behavior": "Isolated", "invert": False},
    "Punctuation": {"behavior": "Isolated"},
    "Digits": {"individual_digits": False},
}


def is_format_2(text: str) -> bool:
    return bool(_VERSION.search(text))


def came_from_format_2(description: Description) -> bool:
    return CONTROL_IDS in description.metadata


def check_byte_fallback(description: Description) -> None:
    """tokenizers 1.0 refuses a BPE that has no token for a byte, unless the byte is a piece itself."""
    if description.model == "BPE" and description.model_options.get("byte_fallback"):
        pieces = set(description.tokens)
        for byte in range(256):
            if (token := f"<0x{byte:02X}>") not in pieces and not (byte < 0x80 and chr(byte) in pieces):
                raise ValueError(f"byte fallback without the token {token}")


def _check_as_1_does(raw: Description, data: Mapping[str, Any]) -> None:
    """Before 1.0 only a translation runs, which must not hide that no library loads the file."""
    if unknown := sorted(data.keys() - _KEYS):
        raise ValueError(f"format 2.0 has no key {unknown[0]!r}")
    for token in data.get("added_tokens") or ():
        for flag in fields(AddedToken):
            if flag.name not in token:
                raise ValueError(f"the added token {token['content']!r} lacks the key {flag.name!r}")
    try:
        check_byte_fallback(raw)
    except ValueError as error:
        raise ValueError(f"format 2.0 cannot hold {error}") from None


def word_starts(replacement: str) -> Step:
    """The Split that is the second half of a Metaspace."""
    return {
        "type": "Split",
        "pattern": {"String": replacement},
        "behavior": "MergedWithNext",
        "invert": False,
    }


def from_format_2(raw: Description, data: Mapping[str, Any]) -> Description:
    """`raw` has the steps as the file spells them. Raises KeyError, TypeError or ValueError."""
    _check_as_1_does(raw, data)
    model = data["model"]
    if raw.model == "WordPiece" and raw.model_options["max_input_chars_per_word"] is None:
        raw = replace(raw, model_options={**raw.model_options, "max_input_chars_per_word": NO_WORD_LIMIT})
    steps = [_DEFAULTS.get(step["type"], {}) | step for step in raw.pre_tokenizer]
    decoder = raw.decoder
    if raw.model == "BPE" and model.get("byte_level"):
        use_regex = steps[-1:] == [{"type": "Split", "pattern": BYTE_LEVEL_PATTERN, **_DEFAULTS["Split"]}]
        steps = [*steps[: len(steps) - use_regex], BYTE_SPELLING | {"use_regex": use_regex}]
        # Such a model decodes by itself, whatever decoder the file names.
        decoder = [step for step in decoder if step["type"] == "ByteLevel"][:1] or [BYTE_SPELLING]
    roles = {role: (data.get("role_to_token") or {}).get(f"{role}_token") for role in ROLES}
    description = replace(
        raw,
        pre_tokenizer=steps,
        decoder=decoder,
        post_processor=[_named_template(step, raw) for step in raw.post_processor],
        serving=Serving({role: raw.ids[token] for role, token in roles.items() if token in raw.ids}),
        metadata={CONTROL_IDS: tuple(t["id"] for t in data.get("added_tokens") or () if t.get("control"))},
    )
    for stage, field in STAGE_FIELDS.items():
        steps = getattr(description, field)
        description = description.with_stage(field, list(map(_with_plain_regex, steps)))
        regexes = filter(None, (step.get("pattern", {}).get("Regex") for step in steps))
        if not all(each["syntax"] == "oniguruma" or translates_exactly(each["pattern"]) for each in regexes):
            description = replace(description, lost=(*description.lost, (stage, INEXACT)))
    piece_normalizer = data.get("piece_normalizer")
    return _with_piece_normalizer(description, piece_normalizer) if piece_normalizer else description


def _with_plain_regex(step: Step) -> Step:
    if (regex := step.get("pattern", {}).get("Regex")) is None:
        return step
    if not isinstance(regex, dict) or regex.get("syntax") not in ("oniguruma", "fancy_regex"):
        raise ValueError(
            'in format 2.0 a "Regex" has a "pattern", and a "syntax" of oniguruma or fancy_regex'
        )
    pattern = regex["pattern"]
    return step | {
        "pattern": {"Regex": pattern if regex["syntax"] == "oniguruma" else for_oniguruma(pattern)}
    }


def _named_template(step: Step, description: Description) -> Step:
    """Format 2.0 gives a template's ids, and format 1.0 names that a table resolves."""
    if step["type"] != "TemplateProcessing" or step.get("special_tokens") is not None:
        return step
    table: dict[str, Step] = {}

    def named(index: int) -> str:
        name = (0 <= index < len(description.pieces) and description.pieces[index]) or f"<id {index}>"
        table[name] = {"id": name, "ids": [index], "tokens": [name]}
        return name

    def items(entries: Sequence[Step]) -> list[Step]:
        return [
            {
                "Sequence" if "seq" in entry else "SpecialToken": {
                    "id": name,
                    "type_id": entry.get("type_id") or 0,
                }
            }
            for entry in entries
            for name in ([entry["seq"]] if "seq" in entry else map(named, entry["ids"]))
        ]

    return {**step, "single": items(step["single"]), "pair": items(step["pair"]), "special_tokens": table}


def _with_piece_normalizer(description: Description, step: Step) -> Description:
    steps = list(description.pre_tokenizer)
    if step["type"] == "PrefixSpace":
        if [each["type"] for each in steps] == ["ByteLevel"]:
            return description.with_stage("pre_tokenizer", [steps[0] | {"add_prefix_space": True}])
        prefix = metaspace_step("always", split=False) | {"replacement": " "}
        return description.with_stage("pre_tokenizer", [prefix, *steps])
    if step["type"] != "Metaspace":
        raise ValueError(f"the piece_normalizer {step['type']!r} is neither Metaspace nor PrefixSpace")
    replacement, scheme, spaces = step["replacement"], step["prepend"], step["whitespace_match"]
    if spaces not in ("only_space", "any_unicode"):
        raise ValueError(f"the whitespace_match {spaces!r} is neither only_space nor any_unicode")
    split = steps[:1] == [word_starts(replacement)]
    steps[:split] = [metaspace_step(scheme, split=split) | {"replacement": replacement}]
    if spaces == "only_space":
        return description.with_stage("pre_tokenizer", steps)
    if split and scheme == "always":
        return description.with_stage("pre_tokenizer", [{"type": "WhitespaceSplit"}, *steps])
    needless = rf"{TEXT_START}\s+|\s+{TEXT_END}|\s+(?={re.escape(replacement)})"
    squeezing = (replace_step("Regex", needless, ""), replace_step("Regex", r"\s+", " "))
    note = (
        "Format 1.0 has no step for this piece_normalizer, so its handling of whitespace is described as a "
        "normalizer. That is not exact at the start of a text, or beside an added token that is normalized."
    )
    return replace(
        description,
        normalizer=(*description.normalizer, *squeezing),
        pre_tokenizer=tuple(steps),
        notes=(*description.notes, note),
        lost=(*description.lost, ("pre-tokenizer", "the piece_normalizer is only approximated.")),
    )
