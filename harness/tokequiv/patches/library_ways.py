"""Where tokenizers has a way of its own that sentencepiece or a port does not share, as patches."""

import base64
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache, partial
from typing import Any

from tokequiv.adapters.stepwise import as_numbered
from tokequiv.compare.structure import digest, some
from tokequiv.formats.description import Description
from tokequiv.formats.sentencepiece_model import charsmap_normalizer
from tokequiv.ops.answers import renumbered
from tokequiv.ops.operation import Op
from tokequiv.patches.patch import BOTH, DECODE, Patch, Run
from tokequiv.patches.suspects import between_added, swapping

_UNPRINTED = re.compile("[\0-\x1f\x7f-\xa0\u1680\u2000-\u200f\u2028\u2029\u2581\ufeff\ufffd]")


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


@cache
def _charsmap(encoded: str) -> Callable[[str], str]:
    return charsmap_normalizer(base64.b64decode(encoded))


def _by_charsmap(encoded: str, text: str) -> str:
    return _charsmap(encoded)(text)


def _by_nfkc(nfkc: Callable[[str], str], encoded: str, text: str) -> str:
    """The charsmap for controls and spaces only. The full-width tilde is one that such charsmaps keep."""
    cleaned = _UNPRINTED.sub(lambda match: _by_charsmap(encoded, match[0]), text)
    return "\uff5e".join(map(nfkc, cleaned.split("\uff5e")))


def charsmap_suspects(description: Description, nfkc: Callable[[str], str]) -> Iterator[Patch]:
    """`nfkc` normalizes with the candidate's Unicode tables."""
    for step in description.normalizer:
        if step["type"] == "Precompiled" and step.get("precompiled_charsmap"):
            yield Patch(
                "normalizer:longest-match",
                "normalizer",
                "tokenizers' Precompiled normalizer goes by grapheme, so it drops marks and does not "
                "compose; the candidate applies the charsmap by longest match, as sentencepiece does.",
                edit=partial(swapping, "normalizer", step, []),
                before=between_added(description, partial(_by_charsmap, step["precompiled_charsmap"])),
                reference_at_fault=True,
            )
            yield Patch(
                "normalizer:charsmap-as-nfkc",
                "normalizer",
                "The candidate approximates the Precompiled charsmap by NFKC.",
                edit=partial(swapping, "normalizer", step, []),
                before=between_added(description, partial(_by_nfkc, nfkc, step["precompiled_charsmap"])),
                fix="Apply the charsmap itself.",
            )
