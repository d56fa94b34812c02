"""Runs a description on the tokenizers library one stage at a time.

tokenizers 1.0 cannot show what a single stage does, takes seconds to compile a vocabulary again for each
changed stage, and refuses some orders of steps. So the stages before the model run in a *probe*: a small
tokenizer whose ids spell out the words that reach its model. The real model is loaded once, with no stages,
and is given those words. This needs nothing but encoding, so it works alike on every release.
"""

import json
import re
import sys
from array import array
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache, lru_cache, partial
from itertools import chain, groupby
from typing import Any, Generic, TypeVar, cast

from tokequiv.adapters.drivers.hf import Tokenizer
from tokequiv.adapters.library import Library
from tokequiv.adapters.memory import give_back
from tokequiv.adapters.tokenizer_loading import load_tokenizer
from tokequiv.adapters.unigram_variants import changed_pieces, only_for
from tokequiv.errors import TokequivError
from tokequiv.formats.affixes import edge_ids
from tokequiv.formats.description import PIECE_AFFIXES, STAGE_FIELDS, AddedToken, Description, Step
from tokequiv.formats.steps import BYTE_SPELLING
from tokequiv.formats.surface import BYTE_ALPHABET
from tokequiv.formats.tokenizer_json import to_tokenizer_json, with_library_ids

Word = str | int
"""A word in the vocabulary's spelling, or the id of an added token."""

# A probe's model is a BPE without merges. It has each byte four times: as the first of a word, inside one,
# as the last, and alone. Its affixes are control bytes, so that no added token is spelled like a piece.
_PREFIX, _SUFFIX = "Āā", "Ăă"
_AFFIXES = (("", ""), (_PREFIX, ""), (_PREFIX, _SUFFIX), ("", _SUFFIX))
_PROBE = Description(
    "BPE",
    [before + byte + after for before, after in _AFFIXES for byte in BYTE_ALPHABET],
    model_options={"continuing_subword_prefix": _PREFIX, "end_of_word_suffix": _SUFFIX},
)
_PROBED_WORD = re.compile("[\0-\xff][\u0100-\u01ff]*[\u0200-\u02ff]|.", re.DOTALL)
"""In a probe's ids, written as characters. A first byte with no rest is an added token of one character."""
_SPELLED = BYTE_ALPHABET * len(_AFFIXES)
_NATIVE_UTF_32 = f"utf-32-{sys.byteorder[0]}e"

_NO_STAGES: dict[str, Any] = dict.fromkeys(("added", *STAGE_FIELDS.values()), ())
_BYTE_TOKENS = [f"<0x{byte:02X}>" for byte in range(256)]
_BYTE_STAND_INS = {token: chr(0x10FE00 + byte) for byte, token in enumerate(_BYTE_TOKENS)}
_NO_PIECE = "\U0010fdff"
_FEW_CHARACTERS = 200
"""For words this short in all, picking their pieces is far quicker than loading a whole vocabulary."""
_FEW_FOR_UNIGRAM = 5000
"""The same for a model that has no merges to sift."""
_KEPT_PROBES = 16
"""A compiled probe takes some megabytes, and some milliseconds to make again."""
_KEPT_MODELS = 7
"""The plain one, one for each of the few tokens or merges that a candidate may have wrong, and a trial."""
_KEPT_CHARACTERS = 200_000
_AT_ONCE = 1024
"""The library takes over a kilobyte for each text of a batch."""

_T = TypeVar("_T")
_Model = Callable[[Sequence[str]], list[list[int]]]


class _ByIdentity(Generic[_T]):
    """A value in a cache's key, equal to another with the same `key`. It keeps identities in that alive."""

    def __init__(self, value: _T, key: object) -> None:
        self.value = value
        self._key = key

    def __hash__(self) -> int:
        return hash(self._key)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _ByIdentity) and self._key == other._key


class _Probe:
    """Added tokens, a normalizer and some steps of a pre-tokenizer, which give words."""

    def __init__(self, stages: Description, load: Callable[[Description], Tokenizer]) -> None:
        self._in_bytes = any(step["type"] == "ByteLevel" for step in stages.pre_tokenizer)
        steps = (*stages.pre_tokenizer, *([] if self._in_bytes else [BYTE_SPELLING]))
        added = as_numbered(replace(_PROBE, added=stages.added))
        self._tokenizer = load(
            replace(_PROBE, added=added, normalizer=stages.normalizer, pre_tokenizer=steps)
        )
        real_ids = {token.content: token.id for token in stages.added}
        self._added = {chr(token.id): real_ids[token.content] for token in added}

    def _read(self, ids: str) -> Word:
        if ids in self._added:
            return self._added[ids]
        return ids.translate(_SPELLED) if self._in_bytes else ids.encode("utf-16-le")[::2].decode()

    def words(self, texts: Sequence[str], parse_special: bool = True) -> list[list[Word]]:
        answers = chain.from_iterable(
            self._tokenizer.encode(texts[at : at + _AT_ONCE], add_special=False, parse_special=parse_special)
            for at in range(0, len(texts), _AT_ONCE)
        )
        read = cache(self._read)  # most words of a long text are repeats
        return [list(map(read, _PROBED_WORD.findall(_as_characters(ids)))) for ids in answers]


def _as_characters(ids: list[int]) -> str:
    return array("I", ids).tobytes().decode(_NATIVE_UTF_32, "surrogatepass")


def as_numbered(description: Description) -> list[AddedToken]:
    """The added tokens as the library numbers them when it is handed the description."""
    added = sorted((token for token in description.added if token.content), key=lambda token: token.id)
    return with_library_ids(added, description)


def _runs(steps: Sequence[Step]) -> Iterator[tuple[Step, ...]]:
    """The steps in runs that every release loads: one that adds a prefix is first, and ByteLevel last."""
    run: tuple[Step, ...] = ()
    for step in steps:
        adds_prefix = step["type"] == "Metaspace" or step.get("add_prefix_space")
        if run and (adds_prefix or run[-1]["type"] == "ByteLevel"):
            yield run
            run = ()
        run += (step,)
    yield run


def _past_the_start(steps: Sequence[Step]) -> tuple[Step, ...]:
    """For a word that does not open its text, although a probe is given it alone."""
    return tuple(s | {"prepend_scheme": "never"} if s.get("prepend_scheme") == "first" else s for s in steps)


class Stages:
    """The added tokens, normalizer and pre-tokenizer of one description. Raises TokequivError."""

    def __init__(self, description: Description, load: Callable[[Description], Tokenizer]) -> None:
        first, *later = _runs(description.pre_tokenizer)
        self._first = _Probe(replace(description, pre_tokenizer=first), load)
        self._later = []
        for run in later:
            variants = [run] if run == _past_the_start(run) else [run, _past_the_start(run)]
            probes = [_Probe(Description("BPE", (), pre_tokenizer=each), load) for each in variants]
            self._later.append((probes[0], probes[-1]))

    def words(self, texts: Sequence[str], *, parse_special: bool = True) -> list[list[Word]]:
        """What the model is given for each text."""
        cut = self._first.words(texts, parse_special)
        for at_start, elsewhere in self._later:
            opening = _each_once(at_start.words, (word for words in cut for word in words[:1]))
            others = _each_once(elsewhere.words, (word for words in cut for word in words[1:]))
            cut = [
                [*opening[words[0]], *chain.from_iterable(map(others.__getitem__, words[1:]))]
                if words
                else []
                for words in cut
            ]
        return cut

    def split(self, text: str) -> list[str]:
        """The same for one text, where there are no added tokens."""
        return cast(list[str], self.words([text])[0])


class _RecentWords:
    """Trials of changes to the model give the same texts to the same stages, one after the other."""

    def __init__(self) -> None:
        self._cut_by: object = None
        self._words: dict[str, list[Word]] = {}
        self._size = 0

    def words(self, stages: Stages, texts: Sequence[str], parse_special: bool) -> list[list[Word]]:
        if (stages, parse_special) != self._cut_by or (
            self._size > _KEPT_CHARACTERS and not all(map(self._words.__contains__, texts))
        ):
            self._cut_by, self._words, self._size = (stages, parse_special), {}, 0
        if new := [text for text in texts if text not in self._words]:
            self._words.update(zip(new, stages.words(new, parse_special=parse_special), strict=True))
            self._size += sum(map(len, new))
        return [self._words[text] for text in texts]


def _each_once(work: Callable[[list[str]], Sequence[Any]], words: Iterator[Word]) -> dict[Word, Any]:
    """What `work` makes of each distinct word. An added token stays as it is."""
    done: dict[Word, Any] = {word: [word] for word in dict.fromkeys(words)}
    if texts := [word for word in done if isinstance(word, str)]:
        done.update(zip(texts, work(texts), strict=True))
    return done


def ids_of(words: Sequence[Sequence[Word]], model: Callable[[list[str]], Sequence[Any]]) -> list[list[int]]:
    """The ids of each text's words, from a model that encodes a list of words."""
    ids = _each_once(model, chain.from_iterable(words))
    return [list(chain.from_iterable(map(ids.__getitem__, each))) for each in words]


class Stepwise:
    """Every method raises TokequivError where the library refuses a part of the description."""

    def __init__(self, library: Library, origin: object) -> None:
        self.library = library
        self._origin = origin
        self._stages = lru_cache(_KEPT_PROBES)(self._make_stages)
        self._numbered = lru_cache(_KEPT_PROBES)(self._number)
        self._last_numbered: dict[int, AddedToken] = {}
        self._models: dict[_ByIdentity[Description], _Model] = {}
        self._recent = _RecentWords()
        self._changed = lru_cache(_KEPT_PROBES)(lambda old, new: changed_pieces(old.value, new.value))

    def load(self, description: Description) -> Tokenizer:
        data = to_tokenizer_json(_for_old_releases(description))
        return load_tokenizer(self.library, json.dumps(data), self._origin)

    def stages(self, description: Description) -> Stages:
        """Descriptions that differ only in later stages share them."""
        steps = _fingerprint((*description.normalizer, {}, *description.pre_tokenizer))
        added = self._added(description) if description.added else None
        return self._stages(_ByIdentity((description, added), (id(added), steps)))

    def _make_stages(self, key: _ByIdentity[tuple[Description, dict[int, AddedToken] | None]]) -> Stages:
        description, added = key.value
        return Stages(replace(description, added=[*(added or {}).values()]), self.load)

    def _number(self, key: _ByIdentity[Description]) -> dict[int, AddedToken]:
        """Most changes to the vocabulary leave them as they are, and then the stages are shared too."""
        if (added := {each.id: each for each in as_numbered(key.value)}) != self._last_numbered:
            self._last_numbered = added
        return self._last_numbered

    def _added(self, description: Description) -> dict[int, AddedToken]:
        return self._numbered(_ByIdentity(description, _added_key(description)))

    def normalizer(self, steps: Sequence[Step]) -> Callable[[Sequence[str]], list[str]]:
        if not steps:
            return list
        stages = self.stages(Description("BPE", (), normalizer=steps))
        return lambda texts: [str(words[0]) if words else "" for words in stages.words(texts)]

    def splitter(self, steps: Sequence[Step], normalizer: Sequence[Step] = ()) -> Callable[[str], list[str]]:
        return self.stages(Description("BPE", (), normalizer=normalizer, pre_tokenizer=steps)).split

    def encode(
        self,
        description: Description,
        texts: Sequence[str],
        *,
        add_special: bool,
        parse_special: bool,
        model: Callable[[Description, Sequence[str]], list[list[int]]] | None = None,
    ) -> list[list[int]]:
        """`model` takes the place of the description's own."""
        words = self._recent.words(self.stages(description), texts, parse_special)
        before, after = edge_ids(description) if add_special else ([], [])
        return [before + ids + after for ids in ids_of(words, partial(model or self.merge, description))]

    def merge(self, description: Description, words: Sequence[str]) -> list[list[int]]:
        """The model's ids for each word."""
        key = model_key(description)
        if key in self._models:
            model = self._models[key] = self._models.pop(key)
        elif description.model == "Unigram" and (ids := self._as_a_variant(key, words)) is not None:
            return ids
        elif self._models and description.model != "Unigram" and sum(map(len, words)) <= _FEW_CHARACTERS:
            model = self._load_model(_model_of(_pieces_for(description, words)))
        else:
            if len(self._models) == _KEPT_MODELS:
                del self._models[next(iter(self._models))]
            model = self._models[key] = self._load_model(_model_of(description))
            give_back()
        return model(words)

    def _as_a_variant(self, key: _ByIdentity[Description], words: Sequence[str]) -> list[list[int]] | None:
        """A loaded Unigram model answers the words that no change bears on, if few others are left."""
        for base in [each for each in self._models if each.value.model == "Unigram"]:
            if (pieces := self._changed(base, key)) is None:
                continue
            own = list(filter(re.compile("|".join(map(re.escape, pieces)) or "(?!)").search, words))
            if sum(map(len, own)) > _FEW_FOR_UNIGRAM:
                continue
            given = {}
            if own:
                small, real = only_for(key.value, own)
                answers = zip(own, self._load_model(_model_of(small))(own), strict=True)
                given = {word: [real[index] for index in ids] for word, ids in answers}
            others = iter(self.merge(base.value, [word for word in words if word not in given]))
            return [given[word] if word in given else next(others) for word in words]
        return None

    def _load_model(self, description: Description) -> _Model:
        try:
            return partial(self.load(description).encode, add_special=False, parse_special=True)
        except TokequivError:
            if description.model != "BPE" or not description.model_options.get("byte_fallback"):
                raise
        return self._with_some_bytes(description)

    def _with_some_bytes(self, description: Description) -> _Model:
        """1.0 refuses byte fallback that lacks a byte, so private characters stand in for those it has."""
        pieces = set(description.tokens)

        def spelled(char: str) -> str:
            if char in pieces:
                return char
            tokens = [_BYTE_TOKENS[byte] for byte in char.encode()]
            return (
                "".join(map(_BYTE_STAND_INS.__getitem__, tokens)) if pieces.issuperset(tokens) else _NO_PIECE
            )

        def respelled(word: str) -> str:
            # Before 1.0, an unknown character's id follows the bytes of the characters after it.
            parts = groupby(word, pieces.__contains__)
            return "".join("".join(sorted(map(spelled, run), key=_NO_PIECE.__eq__)) for _, run in parts)

        renamed = [_BYTE_STAND_INS.get(piece or "", piece) for piece in description.tokens]
        model = self._load_model(replace(without_byte_fallback(description), tokens=renamed))
        return lambda words: model(list(map(respelled, words)))

    def decode(
        self, description: Description, ids: Sequence[Sequence[int]], *, skip_special: bool
    ) -> list[str]:
        """On a tokenizer that has only the pieces of these ids."""
        added = self._added(description)
        known = range(len(description.tokens))
        pieces = {
            index: added[index].content if index in added else description.tokens[index]
            for index in dict.fromkeys(chain.from_iterable(ids))
            if index in added or (index in known and description.tokens[index] is not None)
        }
        own = {piece: index for index, piece in enumerate(dict.fromkeys(("<unk>", *pieces.values())))}
        used = [replace(added[index], id=own[pieces[index]]) for index in pieces if index in added]
        normalizer = description.normalizer if any(token.normalized for token in used) else ()
        decoder = self.load(
            Description(
                "WordLevel", list(own), added=used, normalizer=normalizer, decoder=description.decoder
            )
        )
        renumbered = [[own[pieces[index]] for index in each if index in pieces] for each in ids]
        return decoder.decode(renumbered, skip_special=skip_special)


def without_byte_fallback(description: Description) -> Description:
    if not description.model_options.get("byte_fallback"):
        return description
    return replace(description, model_options={**description.model_options, "byte_fallback": False})


def model_key(description: Description) -> _ByIdentity[Description]:
    tables = (id(description.tokens), id(description.merges), id(description.scores))
    return _ByIdentity(description, (tables, tuple(description.model_options.items())))


def _added_key(description: Description) -> object:
    return (id(description.added), id(description.tokens)) if description.added else None


def _fingerprint(steps: Sequence[Step]) -> str:
    # A charsmap is a quarter of a megabyte, and Python keeps a string's hash.
    return json.dumps([{k: hash(v) if isinstance(v, str) else v for k, v in step.items()} for step in steps])


def _model_of(description: Description) -> Description:
    options = dict(description.model_options)
    if description.model == "BPE" and options.get("unk_token") not in description.tokens:
        options["unk_token"] = None  # byte-level files name one that they lack, since it is never needed
    return replace(description, model_options=options, **_NO_STAGES)


def _pieces_for(description: Description, words: Sequence[str]) -> Description:
    """The model with only those pieces and merges that can occur in these words."""
    options = description.model_options
    prefix, suffix = (options.get(key) or "" for key in PIECE_AFFIXES)
    spans = {word[start:end] for word in words for end in range(len(word) + 1) for start in range(end)}
    wanted = {before + span + after for span in spans for before in {"", prefix} for after in {"", suffix}}
    wanted |= {*_BYTE_TOKENS, options.get("unk_token") or "", description.tokens[0] or ""}
    merges = [
        (left, right)
        for left, right in description.merges
        if left in wanted and right in wanted and left + right[len(prefix) :] in wanted
    ]
    tokens = [piece if piece in wanted else None for piece in description.tokens]
    return replace(description, tokens=tokens, merges=merges)


def _for_old_releases(description: Description) -> Description:
    """Before 0.20 a merge is a string, and before 0.19 Metaspace needs a key that is now optional."""

    def spelled(steps: Sequence[Step]) -> list[Step]:
        return [
            step | {"add_prefix_space": step["prepend_scheme"] != "never"}
            if "prepend_scheme" in step
            else step
            for step in steps
        ]

    merges: Any = description.merges
    if not any(" " in left or " " in right or left.startswith("#version") for left, right in merges):
        merges = list(map(" ".join, merges))
    return replace(
        description,
        merges=merges,
        pre_tokenizer=spelled(description.pre_tokenizer),
        decoder=spelled(description.decoder),
    )
