"""Hypothesis strategies for pairs of tiny tokenizers, the second a small edit of the first."""

from dataclasses import replace
from itertools import product

from hypothesis import strategies as st
from sentencepiece import SentencePieceProcessor
from sentencepiece.sentencepiece_model_pb2 import ModelProto

from tokequiv.formats.affixes import template
from tokequiv.formats.description import AddedToken, Description
from tokequiv.formats.sentencepiece_model import read_sentencepiece
from tokequiv.formats.steps import BYTE_SPELLING, metaspace_step, replace_step, split_step
from tokequiv.formats.surface import BYTE_ALPHABET, spell_bytes
from tokequiv.formats.tokenizer_json import MODEL_DEFAULTS

one_of = st.sampled_from
_ATOMS = ("a", "b", " ", "é", "[ab]", "[^a]", r"\s", r"\S", r"\p{L}", ".", "(?i:A)", r"[^\s\p{L}]", r"\n")
_QUANTIFIERS = ("", "", "", "+", "+", "*", "?", "++", "*+", "?+", "+?", "*?", "??", "{2}", "{1,2}", "{2,}")
_RARE_QUANTIFIERS = ("{,2}", "{1,2}?", "{1,2}+")
_BEHAVIORS = ("Isolated", "Isolated", "Removed", "Contiguous", "MergedWithPrevious", "MergedWithNext")


def every_text(letters, longest):
    return ["".join(each) for size in range(longest + 1) for each in product(letters, repeat=size)]


class Scored:
    """A sentencepiece BPE that changes nothing in its text."""

    def __init__(self, pieces):
        self.proto = proto = ModelProto()
        proto.trainer_spec.model_type = proto.trainer_spec.BPE
        proto.normalizer_spec.add_dummy_prefix = proto.normalizer_spec.remove_extra_whitespaces = False
        proto.pieces.add(piece="<unk>", type=proto.SentencePiece.UNKNOWN)
        for piece, score in pieces:
            proto.pieces.add(piece=piece, score=score)

    def encode(self, texts, **_):
        return SentencePieceProcessor(model_proto=self.proto.SerializeToString()).encode(texts, num_threads=1)

    def described(self, folder):
        (folder / "tiny.model").write_bytes(self.proto.SerializeToString())
        return read_sentencepiece(folder / "tiny.model", None)


@st.composite
def edited(draw, items, fresh):
    """The list with one item swapped with the next, moved, repeated, dropped, replaced or put in."""
    items = list(items)
    at = draw(st.integers(0, len(items)))
    how = draw(one_of(("swap", "move", "repeat", "drop", "replace", "insert")))
    if how == "swap":
        items[at : at + 2] = items[at : at + 2][::-1]
    elif how in ("move", "repeat") and at < len(items):
        item = items.pop(at) if how == "move" else items[at]
        items.insert(draw(st.integers(0, len(items))), item)
    else:
        items[at : at + (how != "insert")] = [] if how == "drop" else [draw(fresh)]
    return items


@st.composite
def _term(draw, depth=0):
    kind = draw(st.integers(0, 11 if depth < 2 else 6))
    quantifier = draw(one_of(_QUANTIFIERS + _RARE_QUANTIFIERS))
    if kind <= 6:
        return draw(one_of(_ATOMS)) + quantifier
    if kind == 7:
        return draw(one_of(("$", r"\z", r"(?!\S)", "(?>[ab]{1,2})", "(?>a{0,2})")))
    body = "|".join(draw(st.lists(_branch(depth + 1), min_size=1, max_size=2)))
    return f"(?{'=!'[kind - 8]}{body})" if kind < 10 else f"(?:{body}){quantifier}"


@st.composite
def _branch(draw, depth=0):
    terms = draw(st.lists(_term(depth), max_size=2))
    terms.insert(draw(st.integers(0, len(terms))), draw(one_of(_ATOMS)) + draw(one_of(("", "+"))))
    return "".join(terms)


_BUILT_IN = (
    {"type": "WhitespaceSplit"},
    {"type": "BertPreTokenizer"},
    {"type": "CharDelimiterSplit", "delimiter": " "},
    *({"type": "Digits", "individual_digits": each} for each in (False, True)),
    *({"type": "Punctuation", "behavior": each} for each in _BEHAVIORS[1:]),
)


@st.composite
def splits(draw):
    """A split has its branches under a key of its own until `as_steps` joins them."""
    if draw(st.integers(0, 5)) == 5:
        return draw(one_of(_BUILT_IN))
    branches = draw(st.lists(_branch(), min_size=1, max_size=3))
    return {"branches": branches, "behavior": draw(one_of(_BEHAVIORS)), "invert": draw(st.booleans())}


def as_steps(steps):
    return [
        split_step("|".join(step["branches"])) | {key: step[key] for key in ("behavior", "invert")}
        if "branches" in step
        else step
        for step in steps
    ]


@st.composite
def _other_splits(draw, steps, fresh):
    patterns = [at for at, step in enumerate(steps) if "branches" in step]
    if not patterns or draw(st.integers(0, 2)) == 2:
        return draw(edited(steps, fresh))
    step = steps[at := draw(one_of(patterns))]
    if draw(st.integers(0, 3)) == 3:
        change = {"behavior": draw(one_of(_BEHAVIORS)), "invert": draw(st.booleans())}
    else:
        change = {"branches": draw(edited(step["branches"], _branch())) or ["a"]}
    return [*steps[:at], step | change, *steps[at + 1 :]]


@st.composite
def chains(draw):
    first = draw(st.lists(splits(), min_size=1, max_size=3))
    return as_steps(first), as_steps(draw(_other_splits(first, splits())))


@st.composite
def merge_lists(draw, symbols, prefix="", suffix=""):
    """The tokens, and every merge that makes one of them from two others, in any order."""
    tokens = list(symbols)
    for _ in range(draw(st.integers(1, 9))):
        left = draw(one_of([each for each in tokens if not (suffix and each.endswith(suffix))]))
        token = left + draw(one_of([each for each in tokens if each.startswith(prefix)]))[len(prefix) :]
        if token not in tokens and len(token) <= 6 + len(prefix + suffix):
            tokens.append(token)
    merges = [
        (token[:cut], prefix + token[cut:])
        for token in tokens
        for cut in range(1, len(token))
        if token[:cut] in tokens and prefix + token[cut:] in tokens
    ]
    return tokens, draw(st.permutations(merges)) if draw(st.booleans()) else merges


@st.composite
def _other_merges(draw, merges):
    for _ in range(draw(st.integers(1, 3)) if merges else 0):
        merges = draw(edited(merges, one_of(merges))) or merges
    return merges


@st.composite
def merge_orders(draw):
    prefix, suffix = draw(one_of((("", ""), ("", ""), ("#", ""), ("", "/"), ("#", "/"))))
    symbols = sorted(
        {before + char + after for char in "abc" for before in ("", prefix) for after in ("", suffix)}
    )
    tokens, merges = draw(merge_lists(symbols, prefix, suffix))
    options = {"continuing_subword_prefix": prefix or None, "end_of_word_suffix": suffix or None}
    first = Description("BPE", tokens, merges, model_options=MODEL_DEFAULTS["BPE"] | options)
    return first, replace(first, merges=draw(_other_merges(merges)))


LETTERS = "ab éA"
"""What whole pipelines are tried on."""
_NORMALIZERS = one_of(
    [
        *({"type": each} for each in ("NFC", "NFD", "NFKC")),
        *({"type": "Prepend", "prepend": each} for each in (" ", "▁", "a")),
        *(
            replace_step("String", *each)
            for each in ((" ", "▁"), ("▁", " "), ("A", "a"), ("b", ""), ("ab", "b"))
        ),
        *(replace_step("Regex", each, " ") for each in (" +", " {2,}", "  +", "ab|a", "ab?", "b")),
        {"type": "Strip", "strip_left": True, "strip_right": False},
    ]
)
_METASPACES = [
    metaspace_step(scheme, split=on) for scheme in ("always", "first", "never") for on in (False, True)
]
_PRE_TOKENIZERS = st.one_of(splits(), splits(), one_of(_METASPACES))
_RARELY = one_of((False, False, False, True))
_ADDED = st.builds(
    AddedToken,
    st.just(0),
    one_of(("A", "AA", "bA", "Ab", "A ", "éé")),
    st.booleans(),
    *[_RARELY] * 3,
    st.booleans(),
)


@st.composite
def _models(draw, in_bytes):
    symbols = list(dict.fromkeys(spell_bytes("ab é".encode()) if in_bytes else "ab ▁"))
    tokens, merges = draw(merge_lists(symbols))
    tokens = ["<unk>", *tokens]
    model = draw(one_of(("BPE", "BPE", "BPE", "BPE", "Unigram", "WordPiece")))
    if model == "Unigram":
        return Description(model, tokens, (), [-draw(st.integers(1, 4)) for _ in tokens], {"unk_id": 0})
    if model == "WordPiece":
        tokens += [f"##{each}" for each in tokens[1::2]]
        return Description(model, tokens, model_options=MODEL_DEFAULTS[model] | {"unk_token": "<unk>"})
    options = {"unk_token": draw(one_of(("<unk>", None))), "fuse_unk": draw(st.booleans())}
    options |= {"ignore_merges": draw(st.booleans()), "byte_fallback": not in_bytes and draw(st.booleans())}
    tokens += [f"<0x{byte:02X}>" for byte in range(256)] * options["byte_fallback"]
    tokens += [each for each in BYTE_ALPHABET if each not in tokens and in_bytes and not options["fuse_unk"]]
    return Description(model, tokens, merges, model_options=MODEL_DEFAULTS[model] | options)


@st.composite
def _other_model(draw, first):
    how = draw(one_of(("merges", "merges", "option", "ids", "piece")))
    if how == "merges" and first.scores:
        return replace(first, scores=[*first.scores[:-1], first.scores[-1] + draw(st.integers(-2, 2))])
    if how == "merges":
        return replace(first, merges=draw(_other_merges(first.merges)))
    if how == "option" and first.model == "BPE":
        key = draw(one_of(("fuse_unk", "ignore_merges")))
        return replace(first, model_options=first.model_options | {key: not first.model_options[key]})
    tokens = list(first.tokens)
    if how == "ids":
        at = draw(st.integers(1, min(len(tokens) - 2, 12)))
        tokens[at : at + 2] = tokens[at : at + 2][::-1]
    elif (piece := draw(one_of(("a b", "bab", "A", "##ab", "ĠĠa")))) not in tokens:
        return replace(first, tokens=[*tokens, piece], scores=first.scores and [*first.scores, -2])
    return replace(first, tokens=tokens)


@st.composite
def _other_added(draw, added):
    if not added or draw(_RARELY):
        return draw(edited(added, _ADDED))
    flag = draw(one_of(("normalized", "normalized", "normalized", "special", "lstrip", "single_word")))
    return [
        replace(each, **{flag: not getattr(each, flag)}) if draw(st.booleans()) else each for each in added
    ]


@st.composite
def pipelines(draw):
    ending = draw(one_of(([], [], [BYTE_SPELLING], [BYTE_SPELLING | {"use_regex": True}])))
    first = replace(
        draw(_models(bool(ending))),
        added=draw(st.lists(_ADDED, max_size=3, unique_by=lambda token: token.content)),
        normalizer=draw(st.lists(_NORMALIZERS, max_size=3)),
        pre_tokenizer=draw(st.lists(_PRE_TOKENIZERS, max_size=2)),
    )
    second = first
    for stage in draw(st.lists(one_of("amnnpppt"), min_size=1, max_size=2)):
        if stage == "m":
            second = draw(_other_model(second))
        elif stage == "a":
            second = replace(second, added=draw(_other_added(second.added)))
        elif stage == "n":
            second = replace(second, normalizer=draw(edited(second.normalizer, _NORMALIZERS)))
        elif stage == "p":
            second = replace(second, pre_tokenizer=draw(_other_splits(second.pre_tokenizer, _PRE_TOKENIZERS)))
        else:
            second = replace(second, post_processor=[template([("<unk>", 0)] * draw(st.booleans()), [])])
    return [_finished(each, ending) for each in (first, second)]


def _finished(description, ending):
    ids = {piece: index for index, piece in enumerate(description.tokens)}
    added = [replace(token, id=ids.setdefault(token.content, len(ids))) for token in description.added]
    return replace(description, added=added, pre_tokenizer=as_steps(description.pre_tokenizer) + ending)
