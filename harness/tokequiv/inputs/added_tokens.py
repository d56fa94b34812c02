"""Added tokens, in the contexts that their flags decide."""

import re
from collections.abc import Iterator
from itertools import chain, pairwise, product, zip_longest

from tokequiv.formats.description import AddedToken, Description
from tokequiv.inputs.packing import pack
from tokequiv.inputs.pipeline import pipeline_of
from tokequiv.inputs.plan import Plan, kept
from tokequiv.inputs.unicode import normalize

_SIDES = ("", "a", " ", "\n", "a ", " a")
_RARER_SIDES = ("  ", "\r\n", " \n ", "'s", *"\t1_.é中😀▁\u0301\xa0\x85\u3000\ufeff\u200b\x1c\x00")
_FULL_WIDTH = {code: code + 0xFEE0 for code in range(0x21, 0x7F)}
_USUAL_SPECIALS = (
    *("<s>", "</s>", "<unk>", "<pad>", "<mask>", "<bos>", "<eos>", "<sep>", "<cls>", "<0x41>", "<0x0A>"),
    *("[CLS]", "[SEP]", "[UNK]", "[PAD]", "[MASK]", "[INST]", "<think>", "<tool_call>", "<end_of_turn>"),
    *("<|endoftext|>", "<|im_start|>", "<|im_end|>", "<|begin_of_text|>", "<|eot_id|>", "<|end|>"),
)


@kept
def added_tokens_in_context(plan: Plan) -> Iterator[str]:
    if not (description := plan.description):
        return
    in_depth = _in_depth(plan, description)
    contents = sorted(token.content for token in description.added)
    for token in in_depth:
        yield from _every_context(description, token.content)
    firsts = [token.content for token in in_depth[:6]]
    yield from (f"{left}{gap}{right}" for left, right in product(firsts, repeat=2) for gap in ("", " "))

    def briefly() -> Iterator[str]:
        for token in plan.share(description.added, "added tokens"):
            text = token.content
            # Letters show single_word; spaces, lstrip and rstrip; another spelling, normalized.
            yield f"a{text}b {text} c{''.join(_respellings(description, text)[:1])}d"

    yield from pack(briefly(), " ")
    nested = [(short, long) for short, long in pairwise(contents) if long.startswith(short)]
    yield from pack((f"{short}{long}a{long}{short}" for short, long in plan.share(nested, "nested")), "a")
    # A candidate may know a token that the reference lacks.
    yield from (f"a{text}b {text}" for text in _USUAL_SPECIALS if text not in contents)


@kept
def added_token_ids(plan: Plan) -> Iterator[tuple[int, ...]]:
    """Each added token alone and between words; some also at the edges and beside each other."""
    description = plan.description
    if not description or not description.added:
        return
    pipeline = pipeline_of(description)
    starts = [i for i, text in pipeline.plain.items() if text[0] == " "][:1]
    others = [i for i, text in pipeline.plain.items() if text[0] != " "][:1]
    words = [*starts, *others] or pipeline.model_ids[:1]
    for token in description.added:
        yield (token.id,)
    for token in plan.share(description.added, "added tokens"):
        yield (*words, token.id, *words, token.id, *words[::-1])
    ids = [token.id for token in _in_depth(plan, description)]
    for index, word in product(ids, words):
        yield from ((index, word), (word, index), (index, index, word), (word, index, ids[0], word))


def _in_depth(plan: Plan, description: Description) -> list[AddedToken]:
    """One token of each family (its flags, and its text without numbers) before a second of any."""
    families: dict[object, list[AddedToken]] = {}
    for token in description.added:
        flags = token.special, token.lstrip, token.rstrip, token.single_word, token.normalized
        families.setdefault((flags, re.sub(r"\d+|(?<=(.))\1+", "", token.content, flags=re.S)), []).append(
            token
        )
    rng = plan.random("added tokens in depth")
    for family in families.values():
        rng.shuffle(family)
    tokens = filter(None, chain.from_iterable(zip_longest(*families.values())))
    return list(tokens)[: plan.budget.added_in_depth]


def _respellings(description: Description, text: str) -> list[str]:
    """Other spellings of the text, first those that the reference's normalizer makes the same."""
    variants = [text.lower(), text.upper(), text.translate(_FULL_WIDTH), normalize("NFD", text)]
    variants += [text.replace(" ", "▁"), text.replace("▁", " "), f"{text[:1]}\u200b{text[1:]}"]
    pipeline = pipeline_of(description)
    normal = pipeline.normalize(text)
    others = (each for each in dict.fromkeys(variants) if each != text)
    return sorted(others, key=lambda each: pipeline.normalize(each) != normal)


def _every_context(description: Description, text: str) -> Iterator[str]:
    yield from (before + text + after for before, after in product(_SIDES, repeat=2))
    yield from pack((f"a{side}{text}{side}b" for side in _RARER_SIDES), " ")
    yield from (text * 2, f"{text} {text}", f"{text}\n{text}", f"{text}a{text}", f"{text}  a")
    near_misses = [text[:-1], text[1:], text[:1] + text, text + text[-1:], text[:-1] + text]
    near_misses.append(f"{text[: len(text) // 2]} {text[len(text) // 2 :]}")
    yield from pack([*near_misses, *_respellings(description, text)], " a ")
