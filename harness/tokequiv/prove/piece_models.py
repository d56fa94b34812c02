"""WordPiece, Unigram and WordLevel are equal when their pieces, scores and limits are.

Each of them looks a piece up only where a word holds its text. So a piece that no word can hold does not
count, unless it stands for unknown text or, in Unigram, has the lowest score, from which that text's follows.
"""

from collections.abc import Iterator
from typing import Any

from tokequiv.adapters.drivers.hf import scores_as_read
from tokequiv.compare.structure import some
from tokequiv.prove.argument import Ruling, first_leads
from tokequiv.prove.bpe_models import UNKNOWN_TEXTS, byte_token, harmless_ones
from tokequiv.prove.tokenizer_file import TokenizerFile
from tokequiv.prove.words import AS_A_WORD, Words, as_typed

_STAGE = "model"
_LONGEST_LEAD = 10_000


def _scores(ours: TokenizerFile, theirs: TokenizerFile) -> list[list[float]]:
    """Each side's scores, as its library reads them.

    tokenizers reads some digits one bit off and saves them so, and a bit can decide a tie. It is asked only
    where the digits differ. sentencepiece stores the bits themselves.
    """
    files = ours, theirs
    if ours.description.model != "Unigram" or ours.description.format == "sentencepiece":
        return [list(each.description.scores) for each in files]
    if ours.is_copy_of(theirs) or ours.score_digits == theirs.score_digits:
        return [list(ours.description.scores)] * 2
    return [scores_as_read(each.score_digits) for each in files]


def _settings(file: TokenizerFile, scores: list[float]) -> dict[str, Any]:
    description = file.description
    settings = dict(description.model_options)
    if "unk_token" in settings:
        settings["unk_token"] = file.vocabulary.get(settings["unk_token"])
    if settings.get("byte_fallback"):
        settings["the byte tokens"] = [file.vocabulary.get(byte_token(byte)) for byte in range(256)]
    if description.format == "sentencepiece":
        settings["the types of the pieces"] = (
            description.special_ids,
            description.metadata["user_defined_ids"],
        )
        settings["the scores"] = scores
    return settings | {"the lowest score": min(scores, default=None)}


def _texts_of(piece: str, file: TokenizerFile, words: Words) -> Iterator[str]:
    description = file.description
    if description.model == "WordLevel":
        yield from words.around(piece, AS_A_WORD)
        return
    yield from words.showing(piece)
    prefix = description.model_options.get("continuing_subword_prefix")
    if prefix and piece.startswith(prefix):
        yield from (stem + text for text in words.showing(piece[len(prefix) :]) for stem in ("q", "ø", "7"))


def compare_pieces(ours: TokenizerFile, theirs: TokenizerFile, words: Words) -> Ruling:
    files = ours, theirs
    if len({each.description.format == "sentencepiece" for each in files}) > 1:
        reason = "tokenizers matches control pieces in the text, and sentencepiece does not."
        return Ruling(_STAGE, False, reason, tuple(token.content for token in ours.description.added[:9]))
    scores = _scores(ours, theirs)
    first, second = (
        {piece: (index, own[index] if own else 0) for piece, index in file.vocabulary.items()}
        for file, own in zip(files, scores, strict=True)
    )
    changed = [piece for piece in first | second if first.get(piece) != second.get(piece)]
    if leads := first_leads(text for piece in changed for text in _texts_of(piece, ours, words)):
        what = "id or score" if scores[0] else "id"
        return Ruling(_STAGE, False, f"The {what} differs for the piece {some(changed)}.", as_typed(leads))
    settings = [_settings(file, own) for file, own in zip(files, scores, strict=True)]
    if keys := [key for key in settings[0] | settings[1] if settings[0].get(key) != settings[1].get(key)]:
        limits = (each.get("max_input_chars_per_word", 0) for each in settings)
        long = ("a" * (limit + 1) for limit in limits if limit < _LONGEST_LEAD)
        return Ruling(_STAGE, False, f"The models differ in {', '.join(keys)}.", (*UNKNOWN_TEXTS, *long))
    what = "pieces, ids, scores" if scores[0] else "pieces, ids"
    return Ruling(_STAGE, True, f"The {what} and limits are the same.{harmless_ones(len(changed))}")
