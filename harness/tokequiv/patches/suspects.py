"""Patches that need no fitting: a setting changed, a standard step lost or gained, a defect of a library."""

import base64
import json
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache, partial
from itertools import combinations, pairwise
from typing import Any

from tokequiv.adapters.stepwise import as_numbered
from tokequiv.compare.structure import digest, some, with_option
from tokequiv.formats.affixes import edge_ids
from tokequiv.formats.description import STAGE_FIELDS, Description, Step
from tokequiv.formats.gguf_pre import PRE_TOKENIZERS
from tokequiv.formats.sentencepiece_model import charsmap_normalizer
from tokequiv.formats.steps import metaspace_step
from tokequiv.ops.answers import renumbered
from tokequiv.ops.operation import Op
from tokequiv.patches.fitted import in_parts
from tokequiv.patches.patch import BOTH, DECODE, ENCODE, Patch, Run
from tokequiv.patches.splits import with_steps

FORMS = ("NFC", "NFD", "NFKC", "NFKD")
_UNPRINTED = re.compile("[\0-\x1f\x7f-\xa0\u1680\u2000-\u200f\u2028\u2029\u2581\ufeff\ufffd]")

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


def usual_suspects(description: Description | None, nfkc: Callable[[str], str]) -> list[Patch]:
    """Narrow ones come first, to win a tie. `nfkc` normalizes with the candidate's Unicode tables."""
    patches = [*_option_suspects(), *_clean_up_suspects()]
    if description:
        patches += [*_step_suspects(description), *_normalizer_suspects(description, nfkc)]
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


def unigram_special_suspect(description: Description) -> Iterator[Patch]:
    if description.model != "Unigram":
        return
    hidden = description.special_ids
    # No input may spell the piece that takes a hidden one's place.
    tokens = [f"\0{digest(at)}" if at in hidden else piece for at, piece in enumerate(description.tokens)]
    # The library gives an added token that its model lacks the next free id.
    moved = sorted(each.id for each in description.added if each.id in hidden or each.id >= len(tokens))
    back = dict(enumerate(moved, len(tokens)))
    yield Patch(
        "model:specials-hidden",
        "model",
        "tokenizers' Unigram model gives a special token's id for its text even where specials are not "
        "parsed; the candidate spells the text out.",
        edit=lambda each: replace(each, tokens=tokens),
        reference_at_fault=True,
        after=lambda _, ids: [back.get(index, index) for index in ids],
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


def _swapping(field: str, old: Step, new: Sequence[Step], description: Description) -> Description:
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
            for name, value in _variants(step):
                cause = f"The candidate acts as if its {kind} {stage} had {name} = {value}."
                edit = partial(_swapping, field, step, [{**step, name: value}])
                fix = f"Honour {name} = {step[name]} in the {kind} {stage}."
                yield Patch(f"{key}:{name}={value}", stage, cause, ops, edit, fix=fix)
            cause = f"{kind} is lost: the candidate acts as if its {stage} lacked that step."
            edit = partial(_swapping, field, step, [])
            yield Patch(f"{key}:lost", stage, cause, ops, edit, fix=f"Apply the {kind} {stage}.")


def _doing(step: Step) -> str:
    if step["type"] != "Replace":
        return f"applies {step['type']}"
    return f"replaces {json.dumps(*step['pattern'].values(), ensure_ascii=False)} by {json.dumps(step['content'], ensure_ascii=False)}"


def _with_step_later(field: str, step: Step, other: Step, description: Description) -> Description:
    return _swapping(field, other, [other, step], _swapping(field, step, [], description))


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


@cache
def _charsmap(encoded: str) -> Callable[[str], str]:
    return charsmap_normalizer(base64.b64decode(encoded))


def _by_charsmap(encoded: str, text: str) -> str:
    return _charsmap(encoded)(text)


def _by_nfkc(nfkc: Callable[[str], str], encoded: str, text: str) -> str:
    """The charsmap for controls and spaces only. The full-width tilde is one that such charsmaps keep."""
    cleaned = _UNPRINTED.sub(lambda match: _by_charsmap(encoded, match[0]), text)
    return "\uff5e".join(map(nfkc, cleaned.split("\uff5e")))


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


def _normalizer_suspects(description: Description, nfkc: Callable[[str], str]) -> Iterator[Patch]:
    for step in description.normalizer:
        kind = step["type"]
        if kind == "Precompiled" and step.get("precompiled_charsmap"):
            yield Patch(
                "normalizer:longest-match",
                "normalizer",
                "tokenizers' Precompiled normalizer goes by grapheme, so it drops marks and does not "
                "compose; the candidate applies the charsmap by longest match, as sentencepiece does.",
                edit=partial(_swapping, "normalizer", step, []),
                before=between_added(description, partial(_by_charsmap, step["precompiled_charsmap"])),
                reference_at_fault=True,
            )
            yield Patch(
                "normalizer:charsmap-as-nfkc",
                "normalizer",
                "The candidate approximates the Precompiled charsmap by NFKC.",
                edit=partial(_swapping, "normalizer", step, []),
                before=between_added(description, partial(_by_nfkc, nfkc, step["precompiled_charsmap"])),
                fix="Apply the charsmap itself.",
            )
        for form in FORMS if kind in (*FORMS, "Precompiled") else ():
            if form != kind:
                edit = partial(_swapping, "normalizer", step, [{"type": form}])
                cause = f"The candidate applies {form} in place of {kind}."
                yield Patch(
                    f"normalizer:{kind}->{form}", "normalizer", cause, edit=edit, fix=f"Apply {kind}."
                )
        if kind == "Prepend":
            edit, cause = (
                partial(_swapping, "normalizer", step, []),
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


def denormalizer_suspect(reference: Description | None, candidate: Description | None) -> Iterator[Patch]:
    """A sentencepiece model may rewrite what it decodes, which no other format can say."""
    ours, theirs = (each.metadata.get("denormalizer") if each else None for each in (reference, candidate))
    if theirs and not ours:
        yield Patch(
            "output:denormalizer",
            "decoder",
            "The candidate applies its sentencepiece model's denormalizer to decoded text, "
            "and the reference has none.",
            DECODE,
            after=lambda _, text: _by_charsmap(theirs, text),
            from_file=True,
        )


def declared_ids_suspect(description: Description) -> Iterator[Patch]:
    declared = {each.content: each.id for each in description.added}
    moved = {t.id: declared[t.content] for t in as_numbered(description) if t.id != declared[t.content]}
    if not moved:
        return

    def around(inner: Run, op: Op, inputs: Sequence[Any]) -> list[Any]:
        if op.name == "encode":
            return [renumbered(ids, moved) if isinstance(ids, list) else ids for ids in inner(op, inputs)]
        back = dict.fromkeys(moved, description.unk_id or 0) | {new: old for old, new in moved.items()}
        return inner(op, [tuple(renumbered(ids, back)) for ids in inputs])

    yield Patch(
        "added-tokens:declared-ids",
        "added-tokens",
        f"tokenizers renumbers the added tokens that its model lacks to {some(list(moved))}; "
        f"the candidate keeps the ids that the file declares, {some(list(moved.values()))}.",
        BOTH,
        around=around,
        fix="Declare the ids that tokenizers gives them, or put them in the model's vocabulary.",
        from_file=True,
    )
