"""The usual suspects: ways in which ports and converters are known to go wrong, as patches to try."""

import base64
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache, partial
from typing import Any

from tokequiv.compare.structure import digest, with_option
from tokequiv.formats.description import STAGE_FIELDS, Description, Step
from tokequiv.formats.sentencepiece_model import charsmap_normalizer
from tokequiv.formats.steps import metaspace_step
from tokequiv.ops.answers import parting
from tokequiv.patches.patch import BOTH, DECODE, ENCODE, Patch
from tokequiv.patches.split_suspects import split_suspects

FORMS = ("NFC", "NFD", "NFKC", "NFKD")
_ASTRAL = re.compile("[\U00010000-\U0010ffff]")
_UNPRINTED = re.compile("[\0-\x1f\x7f-\xa0\u1680\u2000-\u200f\u2028\u2029\u2581\ufeff\ufffd]")

_TEXT_REWRITES: dict[str, tuple[str, Callable[[str], str]]] = {
    "bom-at-start": ("drops a byte order mark at the start", lambda text: text.removeprefix("\ufeff")),
    "bom": ("drops U+FEFF", lambda text: text.replace("\ufeff", "")),
    "nul-ends": ("ends the text at the first NUL", lambda text: text.partition("\0")[0]),
    "crlf": ("turns CRLF into LF", lambda text: text.replace("\r\n", "\n")),
    "line-ends": ("turns CR and CRLF into LF", partial(re.compile("\r\n?").sub, "\n")),
    "space-at-start": ("drops one leading space", lambda text: text.removeprefix(" ")),
    "spaces-at-start": ("drops leading spaces", lambda text: text.lstrip(" ")),
    "spaces-at-end": ("drops trailing spaces", lambda text: text.rstrip(" ")),
    "spaces-at-ends": ("trims spaces", lambda text: text.strip(" ")),
    "newline-at-end": ("drops a final newline", lambda text: text.removesuffix("\n")),
    "newlines-at-end": ("drops final line ends", lambda text: text.rstrip("\r\n")),
    "lstrip": ("drops leading whitespace", str.lstrip),
    "rstrip": ("drops trailing whitespace", str.rstrip),
    "strip": ("trims whitespace", str.strip),
    "space-runs": ("collapses runs of spaces", partial(re.compile(" +").sub, " ")),
    "whitespace-runs": ("collapses runs of whitespace", partial(re.compile(r"\s+").sub, " ")),
    "astral-dropped": ("drops characters above U+FFFF", partial(_ASTRAL.sub, "")),
    "astral-replaced": ("turns characters above U+FFFF into U+FFFD", partial(_ASTRAL.sub, "\ufffd")),
    "astral-halved": ("breaks surrogate pairs into two U+FFFD", partial(_ASTRAL.sub, "\ufffd\ufffd")),
}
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
    patches = [*_option_suspects(), *_rewrite_suspects()]
    if description:
        patches += [*_step_suspects(description), *_normalizer_suspects(description, nfkc)]
        patches += [*_model_suspects(description), *split_suspects(description)]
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


def _on_answer(rewrite: Callable[[str], str], _: object, text: str) -> str:
    return rewrite(text)


def _rewrite_suspects() -> Iterator[Patch]:
    for key, (what, rewrite) in _TEXT_REWRITES.items():
        yield Patch(f"input:{key}", "normalizer", f"The candidate {what} before encoding.", before=rewrite)
        after = partial(_on_answer, rewrite)
        yield Patch(f"output:{key}", "decoder", f"The candidate {what} when decoding.", DECODE, after=after)
    cause = "The candidate puts a space before the text."
    yield Patch("input:prefix-space", "pre-tokenizer", cause, before=lambda text: text and " " + text)
    for key, patterns in _CLEAN_UPS.items():
        cause = "The candidate cleans up spaces before punctuation and contractions when decoding."
        fix = (
            "Switch the clean-up of spaces off (clean_up_tokenization_spaces, or clean_spaces in llama.cpp)."
        )
        yield Patch(
            f"output:clean-up:{key}", "decoder", cause, DECODE, after=partial(_clean_up, patterns), fix=fix
        )


def character_suspects(text: str) -> Iterator[Patch]:
    """An ASCII character is in too many inputs to be a trigger, so it gets experiments of its own."""
    for char in sorted(set(text) & set("\t\n\r !\"#$%&'()*+,-./:;<=>?@[\\]^_`{|}~")):
        for new in ("", " ", "\n", "    "):
            if new != char:
                what = f"turns {char!r} into {new!r}" if new else f"drops {char!r}"
                rewrite = partial(re.compile(re.escape(char)).sub, new)
                key = f"input:{char}->{new}"
                yield Patch(key, "normalizer", f"The candidate {what} before encoding.", before=rewrite)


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


def _with_id(old: int, new: Sequence[int], _: object, ids: list[int]) -> list[int]:
    return [each for index in ids for each in (new if index == old else [index])]


def id_suspects(expected: Sequence[int], actual: Sequence[int], unknown: int | None) -> Iterator[Patch]:
    """The unknown token and id 0 are in too many answers to be triggers, and ports mix them up."""
    ours, theirs = parting(expected, actual)
    if len(ours) == 1 and ours[0] in (0, unknown) and len(theirs) <= 1:
        cause = (
            f"The candidate gives {list(theirs) or 'nothing'} wherever the reference gives the id {ours[0]}."
        )
        yield Patch(f"id:{ours[0]}->{list(theirs)}", "model", cause, after=partial(_with_id, ours[0], theirs))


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


def _fused(unknown: int | None, _: object, ids: list[int]) -> list[int]:
    return [index for at, index in enumerate(ids) if index != unknown or ids[at - 1 : at] != [unknown]]


def _model_suspects(description: Description) -> Iterator[Patch]:
    for name, value in description.model_options.items():
        if isinstance(value, bool) and (value or description.model == "BPE"):
            cause = f"{name} is lost." if value else f"The candidate acts as if {name} were set."
            edit = partial(with_option, name, not value)
            fix = f"Honour {name} = {value} in the model."
            yield Patch(f"model:{name}={not value}", "model", cause, edit=edit, fix=fix)
    if description.model == "WordPiece":
        cause = "The candidate gives one unknown token for a run of them."
        yield Patch("model:unknowns-fused", "model", cause, after=partial(_fused, description.unk_id))
    for flag in ("lstrip", "rstrip", "single_word", "normalized"):
        for value in {not getattr(token, flag) for token in description.added}:
            cause = f"The candidate acts as if every added token had {flag} = {value}."
            edit = partial(_all_added, flag, value)
            fix = f"Honour each added token's {flag} flag."
            yield Patch(f"added-tokens:{flag}={value}", "added-tokens", cause, BOTH, edit, fix=fix)
