"""The special tokens that a GGUF's keys put around one text, and around a pair."""

from tokequiv.formats.affixes import template
from tokequiv.formats.description import Step
from tokequiv.formats.gguf_pre import Pre
from tokequiv.formats.gguf_vocabulary import ID_KEYS, PREFIX, Vocabulary

_UNSTATED_IN_GPT2 = 11
"""llama.cpp's BOS and EOS where the file gives none: they are Falcon's."""


def post_processor(vocabulary: Vocabulary, pre: Pre) -> tuple[Step, ...]:
    bert, t5 = vocabulary.model == "bert", vocabulary.model == "t5"
    before = _wanted(vocabulary, "bos", "cls" if bert else "bos", default=pre.add_bos, forced=pre.forces_bos)
    separator = _wanted(vocabulary, "sep", "sep", default=pre.add_sep)
    after = _wanted(vocabulary, "eos", "eos", default=t5) or (separator if bert else [])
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


def _wanted(
    vocabulary: Vocabulary, key: str, role: str, *, default: bool, forced: bool = False
) -> list[tuple[str, int]]:
    name = f"add_{key}_token"
    if forced:
        vocabulary.overrule(name, True)
    elif vocabulary.model == "bert" and key != "bos":  # its converter's values for these are about pairs
        if not default:
            return []
    elif not vocabulary.heeded(name, default):
        return []
    index = vocabulary.special_ids.get(role)
    if index is None:
        missing = f"{key.upper()} is to be added, but {PREFIX}{ID_KEYS[key]} is missing"
        if key == "sep" and vocabulary.model != "bert":
            vocabulary.notes.append(f"{missing}.")
            return []
        if vocabulary.model != "gpt2" or len(vocabulary.tokens) <= _UNSTATED_IN_GPT2:
            vocabulary.contradictions.append(f"{missing}, on which llama.cpp aborts.")
            return []
        vocabulary.contradictions.append(f"{missing}, so llama.cpp adds the id {_UNSTATED_IN_GPT2}.")
        index = _UNSTATED_IN_GPT2
    return [(vocabulary.tokens[index], index)]
