"""A speech model's vocab.json of characters, with the stages of transformers' Wav2Vec2CTCTokenizer."""

from dataclasses import replace
from pathlib import Path

from tokequiv.errors import TokequivError
from tokequiv.formats.added_tokens import with_side_tokens
from tokequiv.formats.bpe_files import read_vocab
from tokequiv.formats.description import AddedToken, Description
from tokequiv.formats.side_files import TOKENIZER_CONFIG, TOKENS_MAP, content_of, read_serving, read_side_file
from tokequiv.formats.steps import TEXT_END, TEXT_START, replace_step
from tokequiv.formats.tokenizer_json import MODEL_DEFAULTS

_CLASS = "Wav2Vec2CTCTokenizer"
_USUAL_TOKENS = {"bos": "<s>", "eos": "</s>", "unk": "<unk>", "pad": "<pad>", "word_delimiter": "|"}


def read_characters(path: Path, folder: Path | None) -> Description:
    config = read_side_file(folder, TOKENS_MAP) | read_side_file(folder, TOKENIZER_CONFIG)
    if (name := config.get("tokenizer_class") or _CLASS) != _CLASS:
        raise TokequivError(
            f"{path}: this is a vocabulary of characters for {name!s:.80}, and `chars` runs only {_CLASS}'s. "
            f"Use transformers:{path.parent}."
        )
    bare = with_side_tokens(Description("BPE", read_vocab(path), format="characters"), folder)
    named = {role: content_of(config.get(f"{role}_token")) or usual for role, usual in _USUAL_TOKENS.items()}
    if named["unk"] not in bare.ids:
        raise TokequivError(
            f"{path}: it has no {named['unk']!r:.80} for other characters. "
            f"Name the unk_token in {TOKENIZER_CONFIG}; for a BPE vocabulary, put its merges.txt beside it."
        )
    delimiter, ignores_case = named.pop("word_delimiter"), bool(config.get("do_lower_case"))
    # The class lists every longer token again, as one that takes the spaces around it.
    added = {token.id: token for token in bare.added if token.content != delimiter} | {
        index: AddedToken(index, piece, piece in named.values(), lstrip=True, rstrip=True)
        for index, piece in enumerate(bare.tokens)
        if piece and len(piece) > 1
    }
    lacking = (text for text in dict.fromkeys(named.values()) if text not in bare.ids)
    added |= {
        index: AddedToken(index, text, special=True) for index, text in enumerate(lacking, len(bare.pieces))
    }
    capitals = [piece for piece in bare.ids if len(piece) == 1 and piece.isupper()] if ignores_case else []
    description = replace(
        bare,
        model_options={**MODEL_DEFAULTS["BPE"], "unk_token": named["unk"]},
        added=tuple(added[index] for index in sorted(added)),
        normalizer=(
            *(replace_step("String", each.lower(), each) for each in capitals),
            replace_step("String", " ", delimiter),
        ),
        decoder=(
            {"type": "CTC", "pad_token": named["pad"], "word_delimiter_token": delimiter, "cleanup": False},
            replace_step("String", delimiter, config.get("replace_word_delimiter_char", " ")),
            {"type": "Fuse"},
            replace_step("Regex", rf"{TEXT_START}\s+|(?<!\s)\s+{TEXT_END}", ""),
            *(replace_step("String", each, each.lower()) for each in capitals),
        ),
        unstored=frozenset(),
        metadata={"do_lower_case": ignores_case, "word_delimiter_token": delimiter},
        lost=(("normalizer", "case and spaces are Python's, which no step of a pipeline has."),),
        notes=(f"{path.name} has the stages that {_CLASS} makes of {TOKENIZER_CONFIG}.",),
    )
    return replace(description, serving=read_serving(folder, description))
