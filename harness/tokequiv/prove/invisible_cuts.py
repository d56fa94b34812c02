"""When other cuts change no id.

Merging is local, so cutting a word where BPE ends a token anyway changes nothing. Take the cuts of both
sides together. If no token can lie whole in a word of one side while the other side cuts it, then each side
gives the ids of those joint cuts, and so both give the same.

With `ignore_merges`, a word that is a token is looked up. That matters only for a token that merging cannot
build, so such a token must not be a whole word on one side only.

None of this holds where a character is dropped, or where unknown characters fuse: a cut shows there without
any token spanning it.
"""

from collections.abc import Iterable, Iterator
from itertools import islice

from tokequiv.compare.structure import some
from tokequiv.prove.argument import MOST_LEADS, Ruling
from tokequiv.prove.bpe_models import BpeModel
from tokequiv.prove.cuts import Cuts, Place
from tokequiv.prove.tokenizer_file import TokenizerFile
from tokequiv.prove.words import Words, as_typed

_STAGE = "pre-tokenizer"


def _disputed(pieces: Iterable[str], words: Words, *, whole: bool = False) -> Iterator[tuple[str, str]]:
    """Each piece that can lie in such a place on some side, with a text in which it does."""
    places = [Place(side, whole, disputed=True) for side in (0, 1)]
    for piece in pieces:
        if text := next((text for place in places for text in words.around(piece, place)), None):
            yield piece, text


def _leads(found: dict[str, str]) -> tuple[str, ...]:
    """Tokens with low ids merge early, so their neighbours are the least likely to take them apart."""
    spread = islice(found.values(), 0, None, 1 + len(found) // MOST_LEADS)
    return as_typed([*islice(found.values(), MOST_LEADS), *spread])


def rule_on_other_cuts(file: TokenizerFile, model: BpeModel | None, words: Words, cuts: Cuts) -> Ruling:
    """`model` is that of `file`, if it is BPE."""
    if dropped := cuts.differing_texts(dropping=True):
        return Ruling(_STAGE, False, "Only one drops a character.", as_typed(dropped[:MOST_LEADS]))
    spanning = dict(_disputed(file.vocabulary, words))
    if not (model and model.is_blind_to_cuts):
        return Ruling(_STAGE, False, "This model may show any cut.", _leads(spanning))
    if built := {piece: text for piece, text in spanning.items() if model.builds(piece)}:
        return Ruling(_STAGE, False, f"Tokens span such a cut: {len(built):,} in all.", _leads(built))
    whole = _disputed(model.whole_words, words, whole=True)
    if looked_up := {piece: text for piece, text in whole if not model.builds(piece)}:
        reason = f"No token spans such a cut, but {some(list(looked_up))}, which no merge builds, "
        reason += "can be a word on one side only."
        return Ruling(_STAGE, False, reason, _leads(looked_up))
    return Ruling(_STAGE, True, "No token spans any such cut, so no id changes.")
