"""The generators that work from a description, and small real tokenizers to try them on."""

import base64
from dataclasses import replace
from functools import cache

import real
from bare import tokenizer_for
from tokequiv.formats.description import AddedToken
from tokequiv.formats.surface import unspell_bytes
from tokequiv.formats.tokenizer_json import read_tokenizer_json
from tokequiv.inputs import added_tokens, classes, code_points, decoding, edges, merges, vocabulary

FROM_VOCABULARY = [
    vocabulary.tokens_alone,
    vocabulary.tokens_in_context,
    merges.every_merge,
    merges.rival_segmentations,
    added_tokens.added_tokens_in_context,
]
FROM_UNICODE = [
    classes.class_sequences,
    code_points.code_points_in_context,
    code_points.decompositions,
    code_points.emoji_sequences,
    edges.text_edges,
    edges.long_texts,
    decoding.decoding_hazards,
]
OF_IDS = [
    added_tokens.added_token_ids,
    decoding.every_id,
    decoding.shuffled_vocabulary,
    decoding.split_characters,
]


@cache
def whole(name):
    return read_tokenizer_json(real.tokenizer_json(name))


@cache
def small(name):
    """A real tokenizer with only its first tokens, which is rebuilt in milliseconds."""
    description = whole(name)
    if name == "bert":
        return replace(description, tokens=description.tokens[:4000] + description.tokens[29600:])
    if name == "t5":
        return replace(
            description, tokens=description.tokens[:3000], scores=description.scores[:3000], added=()
        )
    tokens = list(description.tokens[:3000])
    kept = {*tokens, *(token for token in description.tokens if len(token) == 1 and token < "ԯ"), "▁"} - set(
        tokens
    )
    tokens += sorted(kept)
    known = set(tokens)
    pairs = [pair for pair in description.merges if known.issuperset((*pair, "".join(pair)))]
    added = [token for token in description.added if token.id < 3000]
    added = added or [AddedToken(len(tokens), "<|end|>", special=True)]
    return replace(description, tokens=tokens, merges=pairs, added=added)


def encode(description, texts):
    tokenizer = tokenizer_for(description)
    return [tokenizer.encode(text, add_special=False) for text in texts]


def splitting(pattern):
    return [
        {"type": "Split", "pattern": {"Regex": pattern}, "behavior": "Isolated", "invert": False},
        {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": True, "use_regex": False},
    ]


def write_rank_file(path, ranks):
    """`ranks` has the bytes of each token."""
    path.write_bytes(b"".join(b"%s %d\n" % (base64.b64encode(token), rank) for token, rank in ranks.items()))
    return path


def write_ranks(name, folder):
    """A byte-level model's vocabulary as a tiktoken rank file."""
    description = whole(name)
    ordinary = (row for row in enumerate(description.tokens) if row[0] not in description.special_ids)
    return write_rank_file(folder / f"{name}.tiktoken", {unspell_bytes(piece): at for at, piece in ordinary})
