"""Patches that need no fitting: a setting changed, or a standard step lost, gained or moved."""

import json
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import combinations, pairwise
from typing import Any

from tokequiv.compare.structure import digest, with_option
from tokequiv.formats.affixes import edge_ids
from tokequiv.formats.description import PIECE_AFFIXES, STAGE_FIELDS, Description, Step
from tokequiv.formats.gguf_pre import PRE_TOKENIZERS
from tokequiv.formats.steps import metaspace_step
from tokequiv.patches.fitted import in_parts
from tokequiv.patches.patch import BOTH, DECODE, ENCODE, Patch
from tokequiv.patches.splits import split, with_steps

FORMS = ("NFC", "NFD", "NFKC", "NFKD")
_NORMALIZERS: dict[str, tuple[Step, ...]] = {
    **{form: ({"type": form},) for form in FORMS},
    "lower-casing": ({"type": "Lowercase"},),
    "accent stripping": ({"type": "NFD"}, {"type": "StripAccents"}),
    **{
        f"stripping of whitespace at {ends}": ({"type": "Strip", "strip_left": left, "strip_right": right},)
        for ends, left, right in (
            ("the start", True, False),
            ("the end", False, True),
            ("both ends", True, True),
        )
    },
    "NMT clean-up": ({"type": "Nmt"},),
}
_CLEAN_UPS = {
    "llama.cpp": (" ([?!.,])", " (') ", " ('(?:s|m|re|ve))"),
    "transformers": (" ([?!.,])", " (') ", " (n't|'m|'s|'ve|'re)"),
    "punctuation": (" ([?!.,])",),
}


def usual_suspects(description: Description | None) -> list[Patch]:
    """Narrow ones come first, to win a tie."""
    patches = [*_option_suspects(), *_clean_up_suspects()]
    if description:
        patches += [*_step_suspects(description), *_normalizer_suspects(description)]
        patches += [*_model_suspects(description), *_order_suspects(description)]
    return patches


def _option_suspects() -> Iterator[Patch]:
    for option, ops, value, what in (
        ("parse_special", ENCODE, True, "parses special tokens even when told not to"),
        ("parse_special", ENCODE, False, "never parses special tokens"),
        ("skip_special", DECODE, True, "skips special tokens even when told to keep them"),
        ("skip_special", DECODE, False, "never skips special tokens"),
    ):
        yield Patch(
            f"{option}={value}", "added-tokens", f"The candidate {what}.", ops, forced=(option, value)
        )


def _clean_up(patterns: Sequence[str], _: object, text: str) -> str:
    for pattern in patterns:
        text = re.sub(pattern, r"\1", text)
    return text


def _clean_up_suspects() -> Iterator[Patch]:
    for key, patterns in _CLEAN_UPS.items():
        cause = "The candidate cleans up spaces before punctuation and contractions when decoding."
        fix = (
            "Switch the clean-up of spaces off (clean_up_tokenization_spaces, or clean_spaces in llama.cpp)."
        )
        yield Patch(
            f"output:clean-up:{key}", "decoder", cause, DECODE, after=partial(_clean_up, patterns), fix=fix
        )


def affix_suspect(expected: Sequence[Any], actual: Sequence[Any]) -> Iterator[Patch]:
    """From each side's ids for one plain text, without and with specials: other ids around the same text."""
    if not all(isinstance(ids, list) for ids in (*expected, *actual)) or not expected[0]:
        return
    body = expected[0]

    def around(ids: list[int]) -> tuple[list[int], list[int]] | None:
        starts = [start for start in range(len(ids)) if ids[start : start + len(body)] == body]
        return (ids[: starts[0]], ids[starts[0] + len(body) :]) if starts else None

    ours, theirs = ([around(ids) for ids in side] for side in (expected, actual))
    if None in ours or None in theirs or ours == theirs:
        return

    def after(options: Mapping[str, bool], ids: list[int]) -> list[int]:
        old, new = ours[options["add_special"]], theirs[options["add_special"]]
        assert old and new
        return new[0] + ids[len(old[0]) : len(ids) - len(old[1])] + new[1]

    told = ours[0] == theirs[0]
    old, new = ours[told], theirs[told]
    assert old and new
    when = "With specials added" if told else "Told to add no specials"
    parts = [
        f"puts {new[end] or 'nothing'} {where} the text where the reference puts {old[end] or 'nothing'}"
        + (f" ({role} is lost)" if old[end] and not new[end] else "")
        for end, (where, role) in enumerate((("before", "BOS"), ("after", "EOS")))
        if old[end] != new[end]
    ]
    yield Patch(
        f"affixes:{theirs}", "post-processor", f"{when}, the candidate {', and '.join(parts)}.", after=after
    )


def unmerged_suspect(unmerged: Mapping[int, Sequence[int]]) -> Patch:
    """Vectors have no merges, so `unmerged` has what those give for each token that they do not reach."""
    return Patch(
        "model:unmerged",
        "model",
        "ignore_merges is lost.",
        after=lambda _, ids: [each for index in ids for each in unmerged.get(index, (index,))],
        fix="Honour ignore_merges = True in the model.",
    )


def swapping(field: str, old: Step, new: Sequence[Step], description: Description) -> Description:
    steps = [each for step in getattr(description, field) for each in (new if step == old else [step])]
    return description.with_stage(field, steps)


def _variants(step: Step) -> Iterator[tuple[str, Any]]:
    choices: dict[str, Sequence[Any]] = {
        "prepend_scheme": ("always", "first", "never"),
        "behavior": ("Isolated", "Removed", "MergedWithPrevious", "MergedWithNext", "Contiguous"),
        "strip_accents": (False, True),
        "start": (0, 1, 2),
    }
    for key, value in step.items():
        for other in choices.get(key, (not value,) if isinstance(value, bool) else ()):
            if other != value and key != "trim_offsets":
                yield key, other


def _step_suspects(description: Description) -> Iterator[Patch]:
    """Each step lost, or with one of its settings changed."""
    for stage in ("normalizer", "pre-tokenizer", "decoder"):
        field, ops = STAGE_FIELDS[stage], DECODE if stage == "decoder" else ENCODE
        for index, step in enumerate(getattr(description, field)):
            kind, key = step["type"], f"{stage}:{index}:{step['type']}"
            cause = f"{kind} is lost: the candidate acts as if its {stage} lacked that step."
            edit = partial(swapping, field, step, [])
            yield Patch(f"{key}:lost", stage, cause, ops, edit, fix=f"Apply the {kind} {stage}.")
            for name, value in _variants(step):
                cause = f"The candidate acts as if its {kind} {stage} had {name} = {value}."
                edit = partial(swapping, field, step, [{**step, name: value}])
                fix = f"Honour {name} = {step[name]} in the {kind} {stage}."
                yield Patch(f"{key}:{name}={value}", stage, cause, ops, edit, fix=fix)
            if stage == "decoder" and (prefix := step.get("prefix")):
                cause = f"The candidate does not join the pieces that start with {prefix} when decoding."
                edit = partial(swapping, field, step, [{**step, "prefix": "\0"}])
                yield Patch(f"{key}:prefix", stage, cause, ops, edit, fix=f"Honour the prefix {prefix}.")


def _doing(step: Step) -> str:
    if step["type"] != "Replace":
        return f"applies {step['type']}"
    old, new = (json.dumps(each, ensure_ascii=False) for each in (*step["pattern"].values(), step["content"]))
    return f"replaces {old} by {new}"


def _with_step_later(field: str, step: Step, other: Step, description: Description) -> Description:
    return swapping(field, other, [other, step], swapping(field, step, [], description))


def _order_suspects(description: Description) -> Iterator[Patch]:
    for field, ops in (("normalizer", ENCODE), ("decoder", DECODE)):
        for (at, step), (later, other) in combinations(enumerate(getattr(description, field)), 2):
            cause = (
                f"The candidate's {field} {_doing(step)} after {other['type']} and not before, "
                f"and so in what {other['type']} gives too."
            )
            edit = partial(_with_step_later, field, step, other)
            yield Patch(
                f"{field}:{at}:after:{later}",
                field,
                cause,
                ops,
                edit,
                fix=f"Keep the order of the {field}'s steps.",
            )


def _with_normalizers(first: Sequence[Step], description: Description) -> Description:
    return replace(description, normalizer=(*first, *description.normalizer))


def between_added(description: Description, rewrite: Callable[[str], str]) -> Callable[[str], str]:
    """A normalizer does not see the added tokens that are matched before it."""
    contents = sorted(
        (each.content for each in description.added if not each.normalized), key=len, reverse=True
    )
    added = re.compile(f"({'|'.join(map(re.escape, contents)) or '(?!)'})")
    return lambda text: "".join(
        part if at % 2 else rewrite(part) for at, part in enumerate(added.split(text))
    )


def _with_space(unless: tuple[str, ...], text: str) -> str:
    return f" {text}" if text and not text.startswith(unless) else text


def _as_metaspace(scheme: str, description: Description) -> Description:
    step = metaspace_step(scheme, split=False)
    kept = tuple(each for each in description.normalizer if each["type"] != "Prepend")
    return replace(description, normalizer=kept, pre_tokenizer=(step, *description.pre_tokenizer))


def _normalizer_suspects(description: Description) -> Iterator[Patch]:
    for step in description.normalizer:
        kind = step["type"]
        for form in FORMS if kind in (*FORMS, "Precompiled") else ():
            if form != kind:
                edit = partial(swapping, "normalizer", step, [{"type": form}])
                cause = f"The candidate applies {form} in place of {kind}."
                yield Patch(
                    f"normalizer:{kind}->{form}", "normalizer", cause, edit=edit, fix=f"Apply {kind}."
                )
        if kind == "Prepend":
            edit, cause = (
                partial(swapping, "normalizer", step, []),
                "The candidate adds the prefix space once, ",
            )
            opens = tuple(each.content for each in description.added if each.content)
            for key, rest, unless in (
                ("once", "to the whole text, and not to each stretch between special tokens.", ()),
                ("first", "to a text that no special token opens, and never after one.", opens),
            ):
                yield Patch(
                    f"prefix:{key}",
                    "normalizer",
                    cause + rest,
                    edit=edit,
                    before=partial(_with_space, unless),
                )
        for scheme in ("first", "always") if kind == "Prepend" else ():
            cause = "The candidate adds the prefix space as Metaspace does: not before a leading space" + (
                ", nor after a special token." if scheme == "first" else "."
            )
            yield Patch(f"metaspace:{scheme}", "pre-tokenizer", cause, edit=partial(_as_metaspace, scheme))
    for name, steps in _NORMALIZERS.items():
        cause = f"The candidate applies {name}, which the reference does not."
        edit = partial(_with_normalizers, steps)
        yield Patch(f"normalizer:+{name}", "normalizer", cause, edit=edit, fix=f"Remove {name}.")


def _all_added(flag: str, value: bool, description: Description) -> Description:
    added = tuple(replace(token, **{flag: value}) for token in description.added)  # type: ignore[arg-type]
    return replace(description, added=added)


def _model_suspects(description: Description) -> Iterator[Patch]:
    for name, value in description.model_options.items():
        if isinstance(value, bool) and (value or description.model == "BPE"):
            cause = f"{name} is lost." if value else f"The candidate acts as if {name} were set."
            edit = partial(with_option, name, not value)
            fix = f"Honour {name} = {value} in the model."
            yield Patch(f"model:{name}={not value}", "model", cause, edit=edit, fix=fix)
        elif name in PIECE_AFFIXES and value:
            cause = f"{name} is lost: the candidate looks pieces up without {value}."
            edit, fix = partial(with_option, name, ""), f"Honour {name} = {value} in the model."
            yield Patch(f"model:{name}:lost", "model", cause, edit=edit, fix=fix)
    if description.model == "BPE" and description.unk_id is not None:
        cause = "unk_token is lost: the candidate drops a character that has no token, and merges across it."
        edit, fix = partial(with_option, "unk_token", None), "Give the unknown token for such a character."
        yield Patch("model:unk_token:lost", "model", cause, edit=edit, fix=fix)
    contents = sorted({each.content for each in description.added if each.content}, key=len)
    if any(one != other and other.startswith(one) for one, other in pairwise(sorted(contents))):
        shortest = re.compile(f"({'|'.join(map(re.escape, contents))})")
        around = partial(in_parts, lambda text: filter(None, shortest.split(text)), edge_ids(description))
        cause = "Where one added token is the start of another, the candidate matches the shorter."
        yield Patch(
            "added-tokens:shortest",
            "added-tokens",
            cause,
            around=around,
            only={"parse_special": True},
            fix="Match the longest added token.",
        )
    for flag in ("lstrip", "rstrip", "single_word", "normalized"):
        for value in {not getattr(token, flag) for token in description.added}:
            cause = f"The candidate acts as if every added token had {flag} = {value}."
            edit = partial(_all_added, flag, value)
            fix = f"Honour each added token's {flag} flag."
            yield Patch(f"added-tokens:{flag}={value}", "added-tokens", cause, BOTH, edit, fix=fix)


def known_pre_tokenizers(description: Description) -> Iterator[Patch]:
    """A standard step before the reference's own, or a known pre-tokenizer in their place."""
    further: dict[str, Step] = {
        "single digits": {"type": "Digits", "individual_digits": True},
        "runs of digits": {"type": "Digits", "individual_digits": False},
        "punctuation": {"type": "Punctuation", "behavior": "Isolated"},
        "runs of punctuation": {"type": "Punctuation", "behavior": "Contiguous"},
        "line ends": split(r"\n"),
    }
    for what, step in further.items():
        cause = f"The candidate splits off {what} first, which the reference does not."
        yield Patch(f"split:+{what}", "pre-tokenizer", cause, edit=partial(with_steps, [step], True))
    known: dict[str, tuple[str, Sequence[Step]]] = {}
    if description.byte_level:
        for name, pre in PRE_TOKENIZERS.items():
            known.setdefault(digest(pre.steps), (name, pre.steps))
    elif description.model == "WordPiece":
        known = {
            kind: (kind, [{"type": kind}]) for kind in ("Whitespace", "WhitespaceSplit", "BertPreTokenizer")
        }
    for name, steps in known.values():
        cause = f'The candidate splits text as the pre-tokenizer "{name}" does.'
        fix = "Use the reference's own pre-tokenizer."
        yield Patch(f"pre:{name}", "pre-tokenizer", cause, edit=partial(with_steps, steps, False), fix=fix)
