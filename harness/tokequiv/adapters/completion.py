"""A source's description, with what its format does not store filled in from files and options."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from tokequiv.adapters.base import EngineSettings, Source
from tokequiv.adapters.locate.spec import did_you_mean
from tokequiv.adapters.sources import resolve
from tokequiv.adapters.table import describe, entry_of
from tokequiv.errors import TokequivError
from tokequiv.formats.added_tokens import with_side_tokens
from tokequiv.formats.affixes import edge_ids, template
from tokequiv.formats.description import STAGE_FIELDS, Description
from tokequiv.formats.files import sibling
from tokequiv.formats.gguf_pre import PRE_TOKENIZERS
from tokequiv.formats.side_files import listed_tokens, read_renumbered_serving
from tokequiv.formats.surface import spell_bytes

_WITHOUT_ADDED_TOKENS = ("sentencepiece", "tiktoken")


@dataclass(frozen=True)
class Completed:
    description: Description
    borrowed: bool
    """The source cannot run alone: it needs a reference to lend it the stages."""


def check_pre(name: str) -> None:
    if name not in PRE_TOKENIZERS:
        raise TokequivError(
            f"--pre {name}: llama.cpp has no such pre-tokenizer.{did_you_mean(name, list(PRE_TOKENIZERS))} "
            "Usual ones are gpt-2, llama-bpe, qwen2 and gpt-4o."
        )


def complete(
    source: Source, *, stages_from: str | None, pre: str | None, edges: Sequence[str] | None, offline: bool
) -> Completed:
    """`edges` lists which of bos and eos go around a text; None leaves that to the files."""
    settings = EngineSettings(offline=offline)
    description = _described(source, settings)
    borrowed = _lacks_splits(description)
    if borrowed and not (stages_from or pre) and (beside := sibling(source.folder, "tokenizer.json")):
        stages_from = str(beside)
    if stages_from:
        lender = resolve(stages_from, offline=offline)
        borrowed |= "pre-tokenizer" in description.unstored
        description = _with_stages_of(source, lender, settings)
    elif borrowed and pre:
        description = _with_pre(description, pre, source)
    if _lacks_splits(description):
        raise TokequivError(
            f"{source.spec}: it does not say how text is split. Add --stages-from SOURCE with a tokenizer "
            "that splits alike, or --pre NAME with one of llama.cpp's names, such as gpt-2."
        )
    if entry_of(source.engine).formats[0] in _WITHOUT_ADDED_TOKENS:
        description = _with_listed_tokens(description, source)
    return Completed(description if edges is None else _with_edges(description, edges, source), borrowed)


def _described(source: Source, settings: EngineSettings) -> Description:
    if (description := describe(source, settings)) is None:
        raise TokequivError(f"{source.spec}: it does not tell its vocabulary. Give the tokenizer's file.")
    return description


def _lacks_splits(description: Description) -> bool:
    return "pre-tokenizer" in description.unstored and not (
        description.pre_tokenizer or description.normalizer
    )


def _with_stages_of(source: Source, lender: Source, settings: EngineSettings) -> Description:
    lent, own = _described(lender, settings), _described(source, replace(settings, reference=lender))
    if not own.unstored & STAGE_FIELDS.keys():
        raise TokequivError(f"{source.spec}: it stores all of its stages. Leave --stages-from out.")
    if "post-processor" not in own.unstored or "post-processor" in lent.unstored:
        return own
    before, after = edge_ids(lent)
    for index in before + after:
        if own.pieces[index : index + 1] != lent.pieces[index : index + 1]:
            raise TokequivError(
                f"{lender.spec}: it adds the id {index} to each text, which is another token in "
                f"{source.spec}. Take the stages from a tokenizer with the same special tokens."
            )
    return replace(own, post_processor=lent.post_processor, unstored=own.unstored - {"post-processor"})


def _with_pre(description: Description, name: str, source: Source) -> Description:
    pre = PRE_TOKENIZERS[name]
    if pre.spelling != "bytes" or spell_bytes(b" ") not in description.ids:
        raise TokequivError(
            f"{source.spec}: --pre gives stages only to a byte-level vocabulary, by a byte-level name. "
            "Use --stages-from SOURCE."
        )
    ignores = pre.ignore_merges or bool(description.model_options.get("ignore_merges"))
    return replace(
        description,
        normalizer=pre.normalizer,
        pre_tokenizer=pre.steps,
        decoder=(pre.steps[-1] | {"add_prefix_space": False},),
        model_options={**description.model_options, "ignore_merges": ignores},
    )


def _with_listed_tokens(description: Description, source: Source) -> Description:
    """The side files' tokens beyond the vocabulary, unless those files number the pieces in another way."""
    listed, size = listed_tokens(source.folder), len(description.pieces)
    if any(
        description.ids.get(entry["content"], max(index, size)) != index for index, entry in listed.items()
    ):
        return description
    more = [token for token in with_side_tokens(description, source.folder).added if token.id >= size]
    if not more:
        return description
    description = replace(description, added=(*description.added, *more))
    return replace(description, serving=read_renumbered_serving(source.folder, description))


def _with_edges(description: Description, edges: Sequence[str], source: Source) -> Description:
    if "post-processor" not in description.unstored:
        raise TokequivError(f"{source.spec}: its files say which tokens it adds. Leave --add-special out.")
    ids = description.serving.special_ids
    for role in edges:
        if role not in ids or ids[role] >= len(description.pieces):
            raise TokequivError(
                f"{source.spec}: it has no {role.upper()} token to add. "
                f"Name one as {role}_token in a tokenizer_config.json beside it."
            )
    before, after = (
        [(description.pieces[ids[role]] or "", ids[role])] if role in edges else [] for role in ("bos", "eos")
    )
    steps = (template(before, after),) if edges else ()
    return replace(description, post_processor=steps, unstored=description.unstored - {"post-processor"})
