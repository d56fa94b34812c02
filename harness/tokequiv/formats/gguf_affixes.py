"""The special tokens that a GGUF's keys put around one text, and around a pair."""

from tokequiv.formats.affixes import template
from tokequiv.formats.description import Step
from tokequiv.formats.gguf_pre import Pre
from tokequiv.formats.gguf_vocabulary import ID_KEYS, PREFIX, Vocabulary


def post_processor(vocabulary: Vocabulary, pre: Pre) -> tuple[Step, ...]:
    bert, t5 = vocabulary.model == "bert", vocabulary.model == "t5"
    before = _wanted(vocabulary, "bos", "cls" if bert else "bos", default=pre.add_bos)
    separator = _wanted(vocabulary, "sep", "sep", default=pre.add_sep)
    after = separator if bert else _wanted(vocabulary, "eos", "eos", default=t5)
    if not before and not after:
        return ()
    first, second = template(before, after), template([] if bert else separator or before, after)
    one_type = not bert and (t5 or bool(separator))  # as in T5 and RoBERTa
    type_id = int(vocabulary.scalar("token_type_count", 1 if one_type else 2) > 1)
    rest = [
        {kind: {**item, "type_id": type_id} for kind, item in piece.items()}
        for piece in second["pair"][len(second["single"]) :]
    ]
    tokens = first["special_tokens"] | second["special_tokens"]
    return ({**first, "pair": first["single"] + rest, "special_tokens": tokens},)


def _wanted(vocabulary: Vocabulary, key: str, role: str, *, default: bool) -> list[tuple[str, int]]:
    if not vocabulary.scalar(f"add_{key}_token", default):
        return []
    if (index := vocabulary.special_ids.get(role)) is None:
        vocabulary.notes.append(f"{key.upper()} is to be added, but {PREFIX}{ID_KEYS[role]} is missing.")
        return []
    return [(vocabulary.tokens[index], index)]
