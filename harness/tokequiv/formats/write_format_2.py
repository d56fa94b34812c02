"""Writing a description in format 2.0 of tokenizer.json.

That format has one place for a prefix, before all splits, and spells bytes after them. Steps in another
order are moved there, and the audit that follows a conversion shows whether that changes any ids.
"""

from collections.abc import Sequence
from typing import Any

from tokequiv.formats.description import Description, Step
from tokequiv.formats.format_2 import (
    BYTE_LEVEL_PATTERN,
    CONTROL_IDS,
    FORMAT_2,
    NO_WORD_LIMIT,
    check_byte_fallback,
    word_starts,
)
from tokequiv.formats.side_files import ROLES
from tokequiv.formats.steps import split_step
from tokequiv.formats.tokenizer_json import stage_json


def in_format_2(data: dict[str, Any], description: Description) -> dict[str, Any]:
    """`data` is the description in format 1.0. Raises ValueError for what format 2.0 cannot hold."""
    check_byte_fallback(description)
    model = dict(data["model"])
    byte_level = any(step["type"] == "ByteLevel" for step in description.pre_tokenizer)
    if description.model == "BPE":
        model["byte_level"] = byte_level
    elif byte_level:
        raise ValueError(f"a byte-level {description.model} model")
    if model.get("max_input_chars_per_word") == NO_WORD_LIMIT:
        model["max_input_chars_per_word"] = None
    piece_normalizer, splits = _parted(description.pre_tokenizer)
    stages = {"normalizer": description.normalizer, "pre_tokenizer": splits, "decoder": description.decoder}
    controls, pieces = description.metadata.get(CONTROL_IDS, ()), description.pieces
    roles = {role: description.serving.special_ids.get(role, len(pieces)) for role in ROLES}
    return data | {
        "version": FORMAT_2,
        "added_tokens": [token | {"control": token["id"] in controls} for token in data["added_tokens"]],
        **{name: stage_json(list(map(_respelled, steps)), name) for name, steps in stages.items()},
        "piece_normalizer": piece_normalizer,
        "post_processor": _template(description.post_processor),
        "role_to_token": {f"{r}_token": pieces[i] for r, i in roles.items() if i < len(pieces) and pieces[i]},
        "model": model,
    }


def _respelled(step: Step) -> Step:
    if isinstance(regex := step.get("pattern", {}).get("Regex"), str):
        return step | {"pattern": {"Regex": {"pattern": regex, "syntax": "oniguruma"}}}
    return {key: value for key, value in step.items() if key != "split"}


def _parted(steps: Sequence[Step]) -> tuple[Step | None, list[Step]]:
    """The piece normalizer, and the steps that only split."""
    prefixes: list[Step] = []
    splits: list[Step] = []
    spelled = False
    for step in steps:
        if step["type"] == "Metaspace":
            scheme = step["prepend_scheme"]
            by_word = splits == [{"type": "WhitespaceSplit"}] and scheme == "always" and step["split"]
            spaces = "any_unicode" if by_word else "only_space"
            prefixes.append(
                {"type": "Metaspace", "replacement": step["replacement"], "prepend": scheme}
                | {"whitespace_match": spaces}
            )
            splits = splits[by_word:] + [word_starts(step["replacement"])] * step["split"]
        elif step["type"] == "ByteLevel":
            spelled = True
            prefixes += [{"type": "PrefixSpace"}] * step["add_prefix_space"]
            splits += [split_step("") | {"pattern": BYTE_LEVEL_PATTERN}] * step["use_regex"]
        elif step["type"] == "Digits" and spelled:  # the digits of other scripts are bytes by then
            splits.append(split_step("[0-9]" if step["individual_digits"] else "[0-9]+"))
        else:
            splits.append(step)
    return next(iter(prefixes), None), splits


def _template(steps: Sequence[Step]) -> Step | None:
    steps = [step for step in steps if step["type"] != "ByteLevel"]  # it changes only offsets
    if len(steps) > 1:
        raise ValueError("several post-processors")
    if not steps:
        return None
    (step,) = steps
    if step["type"] == "TemplateProcessing":
        single, pair = (
            [_item(item, step["special_tokens"]) for item in step[key]] for key in ("single", "pair")
        )
    elif step["type"] in ("BertProcessing", "RobertaProcessing"):
        cls, sep = ({"ids": [step[key][1]]} for key in ("cls", "sep"))
        single = [cls, {"seq": "A"}, sep]
        second: list[Step] = [{"seq": "B"}, sep]
        is_bert = step["type"] == "BertProcessing"
        pair = single + ([item | {"type_id": 1} for item in second] if is_bert else [sep, *second])
    else:
        raise ValueError(f"the post-processor {step['type']}")
    return {"type": "TemplateProcessing", "single": single, "pair": pair}


def _item(item: Step, table: Step) -> Step:
    ((kind, entry),) = item.items()
    what = {"seq": entry["id"]} if kind == "Sequence" else {"ids": table[entry["id"]]["ids"]}
    return what | {"type_id": entry["type_id"]}
