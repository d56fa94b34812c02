"""Where two descriptions differ. A difference is only a lead: an input must show it on the engines."""

import hashlib
import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, fields, replace
from difflib import SequenceMatcher
from functools import partial
from itertools import zip_longest
from typing import Any, NamedTuple

from tokequiv.formats.description import ADDED_TOKEN, STAGE_FIELDS, AddedToken, Description, Step
from tokequiv.formats.format_2 import came_from_format_2

_OFFSETS_ONLY = ("trim_offsets",)
_NAMED_AT_MOST = 3
_FLAGS = [field.name for field in fields(AddedToken)[2:]]


@dataclass(frozen=True, eq=False)
class Difference:
    key: str
    """Holds a digest of the candidate's side, so that a further change there is another difference."""
    stage: str
    sentence: str
    adopt: Callable[[Description], Description]
    """Puts the candidate's side of it into a description."""
    fix: str
    pieces: tuple[str, ...] = ()
    """The tokens that it is about."""
    steps: tuple[Step, ...] = ()
    """The steps that it is about, from both sides."""
    combined: bool = False
    """It joins other differences of the list, in case they only make sense together."""


def digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:10]


def some(items: Sequence[Any]) -> str:
    named = ", ".join(map(repr, items[:_NAMED_AT_MOST]))
    return named + (f" and {len(items) - _NAMED_AT_MOST} more" if len(items) > _NAMED_AT_MOST else "")


def _setting(**values: Any) -> Callable[[Description], Description]:
    return lambda description: replace(description, **values)


def with_option(name: str, value: Any, description: Description) -> Description:
    return replace(description, model_options={**description.model_options, name: value})


def differences(reference: Description, candidate: Description) -> list[Difference]:
    """The cheapest to try first."""
    unstored = reference.unstored | candidate.unstored
    found: list[Difference] = []
    for stage in STAGE_FIELDS:
        if stage not in unstored:
            found += _stage_differences(stage, reference, candidate)
    if {"normalizer", "pre-tokenizer"} <= {each.stage for each in found}:
        found.append(_both_front_stages(reference, candidate))
    if "added-tokens" not in unstored:
        found += _added_differences(reference, candidate)
    return [*found, *_model_differences(reference, candidate)]


def _essence(step: Step, stage: str) -> Step | None:
    """A step without what only changes offsets."""
    if step["type"] == "ByteLevel" and stage != "pre-tokenizer":
        return None if stage == "post-processor" else {"type": "ByteLevel"}
    return {key: value for key, value in step.items() if key not in _OFFSETS_ONLY}


def _spelled(steps: Sequence[Step], stage: str) -> list[tuple[str, Step]]:
    essences = ((_essence(step, stage), step) for step in steps)
    return [(json.dumps(essence, sort_keys=True), step) for essence, step in essences if essence]


def _short(value: Any) -> str:
    if isinstance(value, dict) and len(value) == 1:
        (value,) = value.values()
    text = json.dumps(value, ensure_ascii=False)
    return text if len(text) <= 240 else text[:60] + "..."


def _name(steps: Sequence[Step]) -> str:
    def one(step: Step) -> str:
        return f"{step['type']}({_short(step['pattern'])})" if "pattern" in step else str(step["type"])

    return " + ".join(map(one, steps)) or "nothing"


def _change(stage: str, old: Sequence[Step], new: Sequence[Step]) -> str:
    if not new:
        return f"{_name(old)} is lost: the candidate's {stage} lacks that step."
    if not old:
        return f"The candidate's {stage} has a step that the reference's lacks: {_name(new)}."
    if len(old) == len(new) == 1 and old[0]["type"] == new[0]["type"]:
        changes = [
            f"{key} = {_short(new[0].get(key))} where the reference has {_short(old[0].get(key))}"
            for key in dict.fromkeys((*old[0], *new[0]))
            if old[0].get(key) != new[0].get(key) and key not in _OFFSETS_ONLY
        ]
        return f"The candidate's {old[0]['type']} {stage} has {', and '.join(changes)}."
    return f"The candidate's {stage} has {_name(new)} where the reference's has {_name(old)}."


def _ignored(steps: Sequence[Step], *descriptions: Description) -> str:
    # No key stands for a replacement of anything but spaces.
    types = {step["type"] for step in steps if step["type"] != "Replace" or " " in _short(step["pattern"])}
    said = (sentence for each in descriptions for kind, sentence in each.ignored if kind in types)
    return "".join(f" {sentence}" for sentence in dict.fromkeys(said))


def _as_format_2_has_it(stage: str, *descriptions: Description) -> str:
    if stage != "pre-tokenizer" or not any(map(came_from_format_2, descriptions)):
        return ""
    return ' In format 2.0, "piece_normalizer" and the model\'s "byte_level" are parts of that stage.'


def _fix_in_format_2(fields: Sequence[str], candidate: Description) -> str | None:
    """A description's steps are spelled as in format 1.0, so they cannot be pasted into such a file."""
    if not came_from_format_2(candidate):
        return None
    keys = (
        [*fields, "piece_normalizer", "byte_level"]
        if fields[0] in ("normalizer", "pre_tokenizer")
        else fields
    )
    return (
        f"Give the candidate the reference's {', '.join(map(json.dumps, keys))}, "
        "as `tokequiv convert --format 2.0` writes them."
    )


def _splice(field: str, at: int, old: list[Step], new: list[Step], description: Description) -> Description:
    steps = list(getattr(description, field))
    at = next((index for index, step in enumerate(steps) if old and step is old[0]), at)
    kept = [step for step in steps[at:] if not any(step is gone for gone in old)]
    return description.with_stage(field, (*steps[:at], *new, *kept))


def _stage_differences(stage: str, reference: Description, candidate: Description) -> Iterator[Difference]:
    field = STAGE_FIELDS[stage]
    ours, theirs = (_spelled(getattr(each, field), stage) for each in (reference, candidate))
    matcher = SequenceMatcher(None, [text for text, _ in ours], [text for text, _ in theirs], autojunk=False)
    edits = [opcode[1:] for opcode in matcher.get_opcodes() if opcode[0] != "equal"]
    whole = [(0, len(ours), 0, len(theirs))] if len(edits) > 1 else []
    for edit in edits + whole:
        before, after = ours[edit[0] : edit[1]], theirs[edit[2] : edit[3]]
        old, new = [step for _, step in before], [step for _, step in after]
        yield Difference(
            key=f"file:{stage}:{digest([[text for text, _ in side] for side in (before, after)])}",
            stage=stage,
            sentence=_change(stage, old, new)
            + _as_format_2_has_it(stage, reference, candidate)
            + _ignored([*old, *new], reference, candidate),
            adopt=partial(_splice, field, edit[0], old, new),
            fix=_fix_in_format_2([field], candidate)
            or f'Give the candidate the reference\'s "{field}": {_short(getattr(reference, field))}',
            steps=(*old, *new),
            combined=edit in whole,
        )


def _both_front_stages(reference: Description, candidate: Description) -> Difference:
    def front(description: Description) -> list[Step]:
        return [*description.normalizer, *description.pre_tokenizer]

    return Difference(
        key=f"file:normalizer+pre-tokenizer:{digest(front(candidate))}",
        stage="pre-tokenizer",
        sentence=f"The candidate prepares text with {_name(front(candidate))}, "
        f"the reference with {_name(front(reference))}."
        + _as_format_2_has_it("pre-tokenizer", reference, candidate)
        + _ignored([*front(reference), *front(candidate)], reference, candidate),
        adopt=_setting(normalizer=candidate.normalizer, pre_tokenizer=candidate.pre_tokenizer),
        fix=_fix_in_format_2(["normalizer", "pre_tokenizer"], candidate)
        or 'Give the candidate the reference\'s "normalizer" and "pre_tokenizer".',
        combined=True,
    )


def _with_flag(flag: str, values: dict[str, bool], description: Description) -> Description:
    added = [
        replace(token, **{flag: values[token.content]}) if token.content in values else token  # type: ignore[arg-type]
        for token in description.added
    ]
    return replace(description, added=tuple(added))


def _with_tokens_of(candidate: Description, description: Description) -> Description:
    ours = {token.content: token for token in description.added}
    kept = [replace(ours.get(token.content, token), id=token.id) for token in candidate.added]
    # Padding in the place of a lost token is the same loss, seen in decoding.
    padded = sorted(candidate.padding_ids.intersection(token.id for token in description.added))
    kept += [AddedToken(index, candidate.pieces[index] or "") for index in padded]
    if not any(kind == ADDED_TOKEN for kind, _ in description.ignored):
        return replace(description, added=tuple(kept))
    # The library would renumber them again, unless its model has them.
    placed = {token.content: token.id for token in kept}
    return replace(description, added=tuple(kept), aliases={**description.aliases, **placed})


def _added_differences(reference: Description, candidate: Description) -> Iterator[Difference]:
    ours, theirs = (
        {token.content: token for token in each.added if token.id not in each.padding_ids}
        for each in (reference, candidate)
    )
    for flag in _FLAGS:
        values = {
            content: getattr(token, flag)
            for content, token in theirs.items()
            if content in ours and getattr(token, flag) != getattr(ours[content], flag)
        }
        if values:
            yield Difference(
                key=f"file:added-tokens:{flag}:{digest(values)}",
                stage="added-tokens",
                sentence=f'The flag "{flag}" differs on the added token {some(list(values))}.',
                adopt=partial(_with_flag, flag, values),
                fix="; ".join(f'set "{flag}": {_short(not v)} on {c!r}' for c, v in list(values.items())[:3]),
                pieces=tuple(values),
            )
    groups = {
        "lacks the added token": [content for content in ours if content not in theirs],
        "has a further added token": [content for content in theirs if content not in ours],
        "has another id for": [c for c in ours if c in theirs and ours[c].id != theirs[c].id],
    }
    if any(groups.values()):
        renumbering = (
            _ignored([{"type": ADDED_TOKEN}], reference, candidate) if groups["has another id for"] else ""
        )
        yield Difference(
            key=f"file:added-tokens:{digest(sorted((t.id, t.content) for t in theirs.values()))}",
            stage="added-tokens",
            sentence="The candidate "
            + ", and ".join(f"{what} {some(contents)}" for what, contents in groups.items() if contents)
            + "."
            + renumbering,
            adopt=partial(_with_tokens_of, candidate),
            fix='Put the added tokens into "vocab" too, or declare the ids that the library gives them.'
            if renumbering
            else "Give the candidate the reference's added tokens, at the same ids.",
            pieces=tuple(content for contents in groups.values() for content in contents),
        )


def changed_ids(reference: Description, candidate: Description) -> list[int]:
    """The ids that have another piece, or none, on one side."""
    if reference.pieces == candidate.pieces:
        return []
    pairs = enumerate(zip_longest(reference.pieces, candidate.pieces))
    return [index for index, (ours, theirs) in pairs if ours != theirs]


def _out_of_order(ours: Sequence[Any], theirs: Sequence[Any]) -> list[Any]:
    """The merges that start or end a stretch which moved."""
    after = dict(zip(theirs, theirs[1:], strict=False))  # noqa: RUF007
    broken = [pair for pair in zip(ours, ours[1:], strict=False) if after.get(pair[0]) != pair[1]]  # noqa: RUF007
    return list(dict.fromkeys(merge for pair in broken for merge in pair))


class _ModelChange(NamedTuple):
    sentence: str
    names: list[str]
    """The changed pieces, or each changed merge's halves joined as they are. Stored keys digest these."""
    merges: Sequence[tuple[str, str]] = ()


def _results_of(merges: Sequence[tuple[str, str]], *sides: Description) -> list[str]:
    """Returns the pieces that the merges make: with the prefix `##`, `a` and `##b` make `ab`."""
    prefixes = [side.model_options.get("continuing_subword_prefix") or "" for side in sides]
    results = (left + right.removeprefix(prefix) for left, right in merges for prefix in prefixes)
    return list(dict.fromkeys(results))


def _model_change(reference: Description, candidate: Description) -> _ModelChange | None:
    if reference.model != candidate.model:
        return _ModelChange(
            f"The candidate's model is {candidate.model}, the reference's {reference.model}.", []
        )
    added = {token.id for each in (reference, candidate) for token in each.added}
    padding = reference.padding_ids | candidate.padding_ids
    in_both = min(len(reference.tokens), len(candidate.tokens))
    renamed = [
        index
        for index in changed_ids(reference, candidate)
        if index not in padding and (index not in added or index < in_both)
    ]
    if renamed:
        pieces = [
            piece
            for index in renamed
            for each in (reference, candidate)
            if index < len(each.pieces) and (piece := each.pieces[index])
        ]
        pieces = list(dict.fromkeys(pieces))
        return _ModelChange(
            f"The vocabularies differ at the id {some(renamed)} (the piece {some(pieces)}).", pieces
        )
    if shared := sorted({piece for piece, _ in reference.aliases.items() ^ candidate.aliases.items()}):
        return _ModelChange(f"On one side only, {some(shared)} shares its id with another piece.", shared)
    if reference.model == "Unigram":
        rescored = [
            piece
            for piece, ours, theirs in zip(reference.tokens, reference.scores, candidate.scores, strict=False)
            if piece and abs(ours - theirs) > 1e-7 * abs(ours)
        ]
        sentence = f"The candidate has another score for {some(rescored)}."
        return _ModelChange(sentence, rescored) if rescored else None
    if list(reference.merges) == list(candidate.merges):
        return None
    ours, theirs = set(reference.merges), set(candidate.merges)
    groups = {
        "lacks the merge": [merge for merge in reference.merges if merge not in theirs],
        "has a further merge": [merge for merge in candidate.merges if merge not in ours],
        "has its merges in another order near": _out_of_order(
            [merge for merge in reference.merges if merge in theirs],
            [merge for merge in candidate.merges if merge in ours],
        ),
    }
    named = [f"{what} {some([' '.join(m) for m in merges])}" for what, merges in groups.items() if merges]
    changed = [merge for merges in groups.values() for merge in merges]
    names = list(dict.fromkeys(map("".join, changed)))
    return _ModelChange(f"The candidate {', and '.join(named) or 'repeats a merge'}.", names, changed)


def _model_differences(reference: Description, candidate: Description) -> Iterator[Difference]:
    if reference.model == candidate.model:
        for name, value in candidate.model_options.items():
            if value != (ours := reference.model_options.get(name, value)):
                yield Difference(
                    key=f"file:model:{name}={value}",
                    stage="model",
                    sentence=f"{name} is lost."
                    if ours is True
                    else f"The candidate has {name} = {_short(value)}.",
                    adopt=partial(with_option, name, value),
                    fix=f'Set "{name}": {_short(ours)} in the candidate\'s model.',
                )
    if change := _model_change(reference, candidate):
        sentence, names, merges = change
        model = {
            name: getattr(candidate, name) for name in ("model", "tokens", "merges", "scores", "aliases")
        }
        if reference.model != candidate.model:
            model["model_options"] = candidate.model_options
        contents = {token.content for each in (reference, candidate) for token in each.added}
        renamed = contents.intersection(names)
        added = partial(_with_tokens_of, candidate) if renamed else _setting()
        yield Difference(
            key=f"file:model:{digest([sentence, names, [candidate.ids.get(name) for name in names]])}",
            stage="added-tokens" if renamed and 2 * len(renamed) >= len(names) else "model",
            sentence=sentence,
            adopt=lambda description: added(replace(description, **model)),
            fix="Carry over the reference's vocabulary, merges and scores unchanged and in order.",
            pieces=tuple(_results_of(merges, reference, candidate) or names),
        )
