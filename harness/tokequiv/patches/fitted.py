"""The patch that carries out a change."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from tokequiv.formats.affixes import edge_ids
from tokequiv.formats.description import AddedToken, Description
from tokequiv.formats.surface import BYTE_TOKEN
from tokequiv.inputs.patterns import is_scalar
from tokequiv.ops.operation import Op
from tokequiv.patches import changes, charsets, lengths, models, splits
from tokequiv.patches.changes import AnyChange
from tokequiv.patches.members import codes_in, tokens_of
from tokequiv.patches.patch import BOTH, DECODE, ENCODE, Order, Patch, Run
from tokequiv.patches.pattern import Matcher, Pattern, Slot
from tokequiv.patches.rewrites import (
    ACTIONS,
    ARITHMETIC,
    COUNTED,
    FUNCTIONS,
    IN_BYTES,
    SPARING,
    UNMATCHED,
    rewritten,
)

OF_IDS, OF_ANSWERS = ("encoded", "ids"), ("encoded", "decoded")
_STAGES = {"text": "normalizer", "encoded": "post-processor", "word": "model"}


def patch_of(change: AnyChange, description: Description | None) -> Patch:
    """Raises ValueError where the change does not apply to this tokenizer."""
    site = getattr(change, "site", "")
    stage = _STAGES.get(site, "decoder") if site else "model"
    ops = DECODE if stage == "decoder" else ENCODE
    blank = Patch(changes.spelled(change), stage, "", ops, only=dict(change.only), change=change)
    edges = edge_ids(description) if description else ([], [])
    match change:
        case changes.Rewrite() if change.action in ACTIONS:
            return _rewriting(blank, change, description)
        case changes.Limit(site="text" | "encoded" | "ids" | "decoded"):
            return _at_its_site(blank, site, partial(_limited, change, edges[1]))
        case changes.Chunks(site="text" | "ids"):
            around = partial(in_parts, partial(lengths.parts_of, change), edges)
            return replace(blank, around=around, stage="decoder" if site == "ids" else "pre-tokenizer")
        case changes.Padding():
            return replace(blank, after=partial(_padded, change), stage="post-processor")
        case changes.Cut(manner="afresh"):
            parts = partial(splits.cut_apart, change, Matcher(change.pattern, description))
            return replace(blank, around=partial(in_parts, parts, edges), stage=_stage_of_cut(change))
        case changes.Blank(empty=True):
            return replace(blank, around=partial(_for_nothing, change, edges), stage="normalizer")
        case changes.Blank():
            return replace(blank, around=partial(_filled, change, description, edges), stage="pre-tokenizer")
    if description is None:
        raise ValueError("the reference has no file to change")
    return _editing(blank, change, description)


def _editing(blank: Patch, change: AnyChange, description: Description) -> Patch:
    splitting = replace(blank, stage="pre-tokenizer")
    match change:
        case changes.Cut():
            edit = partial(splits.with_cut, change, Matcher(change.pattern, description))
            return replace(blank, edit=edit, stage=_stage_of_cut(change), order=Order.CUTS)
        case changes.Reclass():
            return replace(splitting, edit=partial(splits.reclassed, change), order=Order.CLASSES)
        case changes.RegexEdit():
            return replace(splitting, edit=partial(splits.with_edit, change))
        case changes.Limit(site="piece"):
            return replace(blank, edit=partial(lengths.with_short_pieces, change))
        case changes.Limit() | changes.Chunks():
            return replace(blank, model=partial(lengths.with_long_words, change))
        case changes.Charset(site="word") if change.name in charsets.ENCODERS and description.byte_level:
            return replace(blank, model=partial(charsets.with_words_in, change.name))
        case changes.Charset(site="pieces") if change.name in charsets.CODECS:
            return replace(blank, edit=partial(charsets.with_pieces_in, change.name))
        case changes.Invalid():
            around = partial(charsets.ending_at_invalid, change, description)
            return replace(blank, stage="decoder", ops=DECODE, around=around)
        case changes.Algorithm() if change.name in models.ALGORITHMS:
            return replace(blank, model=partial(models.run_algorithm, models.ALGORITHMS[change.name]))
        case changes.Lacking():
            size = len(description.tokens)
            ranges = [
                (first, min(last, size)) for first, last in tokens_of(description).ranges(change.members)
            ]
            kept = {description.unk_id, *(each.id for each in description.added)}
            lost = [index for index in codes_in(ranges) if index not in kept]
            return replace(blank, edit=partial(models.without_tokens, lost))
        case changes.Flag():
            flagged = tokens_of(description).bits(change.members)
            return replace(blank, stage="added-tokens", ops=BOTH, edit=partial(_with_flag, change, flagged))
        case changes.Merges():
            return replace(blank, edit=partial(models.with_merge_moved, change))
        case changes.Score():
            return replace(blank, edit=partial(models.with_score, change))
    raise ValueError("this release has no change of that name")


def _with_flag(change: changes.Flag, flagged: int, description: Description) -> Description:
    def changed(token: AddedToken) -> AddedToken:
        # One that is not listed keeps its place, so that the later ones keep their ids.
        values: dict[str, Any] = (
            {"content": f"\0{token.id}"} if change.name == "listed" else {change.name: change.value}
        )
        return replace(token, **values) if flagged >> token.id & 1 else token

    in_model = range(len(description.tokens) if change.name == "listed" else 0)
    kept = (each for each in description.added if not (flagged >> each.id & 1 and each.id in in_model))
    return replace(description, added=tuple(map(changed, kept)))


def _names_added_tokens(pattern: Pattern) -> bool:
    return any(slot.strings not in ("", "contraction") for slot in pattern.slots)


def _stage_of_cut(change: changes.Cut) -> str:
    return "added-tokens" if _names_added_tokens(change.pattern) else "pre-tokenizer"


def _rewriting(blank: Patch, change: changes.Rewrite, description: Description | None) -> Patch:
    matcher = Matcher(change.pattern, description, of_ids=change.site in OF_IDS)
    matcher.holds("")
    numbers = {"swap": 2, **dict.fromkeys(ARITHMETIC, 1)}.get(change.action, 0)
    is_for_ids = change.site in OF_IDS
    if (
        len(change.values) < numbers
        or (change.action == "wrap" and change.values[0] < 1)
        or (numbers and not is_for_ids)
    ):
        raise ValueError("its action lacks a value")
    if (is_for_ids and change.action in (*FUNCTIONS, *SPARING, *COUNTED)) or not (
        is_for_ids or all(map(is_scalar, change.values))
    ):
        raise ValueError("its action is not for that site")
    work = partial(rewritten, change, matcher)
    if change.action == UNMATCHED:
        return replace(blank, stage="added-tokens", unmatched=matcher.spans)
    if change.action == IN_BYTES:
        if not description or change.site != "encoded":
            raise ValueError("its action is not for that site")
        return replace(blank, stage="model", after=partial(_in_bytes, matcher, description))
    if change.site == "pieces":
        return replace(blank, edit=lambda each: replace(each, tokens=[t and work(t) for t in each.tokens]))
    patch = _at_its_site(blank, change.site, lambda _, sequence: work(sequence))
    if change.action in SPARING:
        return replace(patch, spared=matcher.spans)
    if _names_added_tokens(change.pattern) or ("skip_special", True) in change.only:
        return replace(patch, stage="added-tokens")
    if (
        change.site != "encoded"
        or not change.pattern.match
        or any(slot.edge for slot in change.pattern.slots)
    ):
        return patch
    added = [each.id for each in description.added if each.id != description.unk_id] if description else []
    of_added = any(matcher.holds([index] * count) for index in added for count in (1, 2))
    ordinary = matcher.alphabet.bits(change.pattern.match[0].members).bit_count() > len(added)
    return replace(patch, stage="added-tokens" if of_added and not ordinary else "model")


def _at_its_site(blank: Patch, site: str, work: Callable[[Mapping[str, bool], Any], Any]) -> Patch:
    return replace(blank, after=work) if site in OF_ANSWERS else replace(blank, before=partial(work, {}))


def _in_bytes(matcher: Matcher, description: Description, _: object, ids: list[int]) -> list[int]:
    spelled, pieces = list(ids), description.pieces
    for start, end in reversed(matcher.spans(ids)):
        texts = (pieces[index] or "" for index in ids[start:end] if 0 <= index < len(pieces))
        tokens = (
            token
            for text in texts
            for token in ([text] if BYTE_TOKEN.fullmatch(text) else map("<0x{:02X}>".format, text.encode()))
        )
        spelled[start:end] = [description.ids.get(each, description.unk_id or 0) for each in tokens]
    return spelled


def _limited(change: changes.Limit, last: list[int], options: Mapping[str, bool], item: Any) -> Any:
    return lengths.limited(change, item, last if options.get("add_special") else ())


def _padded(change: changes.Padding, _: object, ids: list[int]) -> list[int]:
    return ids + [change.filler] * (-len(ids) % change.size if change.multiple else change.size - len(ids))


def in_parts(
    parts: Callable[[Any], Any], edges: tuple[list[int], list[int]], inner: Run, op: Op, inputs: Sequence[Any]
) -> list[Any]:
    split = [list(parts(item)) for item in inputs]
    whole = iter(inner(op, [item for item, each in zip(inputs, split, strict=True) if len(each) < 2]))
    joined = iter(lengths.joined(inner, op, [each for each in split if len(each) > 1], edges))
    return [next(joined if len(each) > 1 else whole) for each in split]


def _for_nothing(
    change: changes.Blank, edges: tuple[list[int], list[int]], inner: Run, op: Op, texts: Sequence[Any]
) -> list[Any]:
    ids = [*edges[0], *change.ids, *edges[1]] if op.options["add_special"] else list(change.ids)
    return [answer if text else ids for text, answer in zip(texts, inner(op, texts), strict=True)]


def _filled(
    change: changes.Blank,
    description: Description | None,
    edges: tuple[list[int], list[int]],
    inner: Run,
    op: Op,
    inputs: Sequence[Any],
) -> list[Any]:
    pattern = Pattern((Slot(strings="added"),))
    cut = partial(splits.cut_apart, changes.Cut(pattern, "around", "afresh"), Matcher(pattern, description))

    def filling(op: Op, texts: Sequence[Any]) -> list[Any]:
        return [list(change.ids) if ids == [] else ids for ids in inner(op, texts)]

    split = [cut(text) if op.options["parse_special"] else [text] * bool(text) for text in inputs]
    plain, filled = (lengths.joined(run, op, split, edges) for run in (inner, filling))
    # Where the stretches alone do not give the whole answer, an added token takes in its whitespace.
    return [
        new if old == whole else whole
        for whole, old, new in zip(inner(op, inputs), plain, filled, strict=True)
    ]
