"""Fixed inputs on which a suspected cause must not contradict the candidate. No seed changes them."""

import random
from itertools import product
from typing import Any

from tokequiv.compare.pair import Pair
from tokequiv.compare.question import encoding
from tokequiv.explain.split_suspects import recent_characters
from tokequiv.inputs.corpora import shipped

_ODD = "aZ0 \n\r\t'.,_-é\u0301ßİ中٣²Ⅷ😀𝐀𝟘\0\x0b\x1c\x85\xa0\u200b\u2028\u3000\ufeffﬁ가"
_CONTEXTS = ("{}", "a{}a", " {} ", "{}'s", "  {}a")
_TOKEN_CONTEXTS = ("{}", "a {} b", "a{}b", "\n{}\n")
_SAMPLED_IDS = 300
_SAMPLED_ADDED = 24
_LONGEST = 200


def control_inputs(pair: Pair, op: str) -> list[Any]:
    description = pair.description
    rng = random.Random(0)
    added = list(description.added) if description else []
    added = rng.sample(added, min(len(added), _SAMPLED_ADDED))
    texts = [entry.text for entry in shipped("hazards") if len(entry.text) <= _LONGEST]
    texts += [context.format(char) for context, char in product(_CONTEXTS, _ODD)]
    texts += [context.format(token.content) for context, token in product(_TOKEN_CONTEXTS, added)]
    texts += [entry.text[:_LONGEST] for entry in shipped("prose")[::6]]
    if op == "encode":
        return texts
    answers = pair.reference.ask(encoding(), texts)
    inputs = [tuple(ids) for ids in answers if isinstance(ids, list) and ids]
    if description:
        known = [index for index, piece in enumerate(description.pieces) if piece is not None]
        inputs += [(index,) for index in rng.sample(known, min(len(known), _SAMPLED_IDS))]
    return inputs


def recent_stand_ins(text: str) -> list[str]:
    """The text with its newest character swapped for some of each version and category.

    An engine with tables of another age differs on all that the versions in between added, not on one.
    """
    table = recent_characters()
    age_of = {
        code: age for age, categories in table.items() for codes in categories.values() for code in codes
    }
    newest = max(text, key=lambda char: age_of.get(ord(char), (0, 0)))
    stand_ins = [
        chr(code)
        for categories in table.values()
        for codes in categories.values()
        for code in dict.fromkeys((codes[0], codes[len(codes) // 2], codes[-1]))
    ]
    return [text.replace(newest, char) for char in stand_ins] + [char + "'s" for char in stand_ins]
