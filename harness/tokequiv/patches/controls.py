"""Fixed inputs on which a suspected cause must not contradict the candidate. No seed changes them."""

import random
from collections import Counter
from collections.abc import Callable, Sequence
from itertools import product
from typing import Any, NamedTuple

from tokequiv.compare.outcome import Outcome
from tokequiv.compare.pair import Pair
from tokequiv.inputs.corpora import shipped
from tokequiv.ops.encode import Encode
from tokequiv.ops.operation import Op

_ODD = "aZ0 \n\r\t'.,_-é\u0301ßİ中٣²Ⅷ😀𝐀𝟘\0\x0b\x1c\x85\xa0\u200b\u2028\u3000\ufeffﬁ가"
_CONTEXTS = ("{}", "a{}a", " {} ", "{}'s", "  {}a")
_TOKEN_CONTEXTS = ("{}", "a {} b", "a{}b", "\n{}\n")
_SAMPLED_IDS = 300
_SAMPLED_ADDED = 24
_LONGEST = 200
"""These three keep the controls to about a thousand short inputs, since every fitting patch runs them all."""


def control_inputs(pair: Pair, op: Op) -> list[Any]:
    description = pair.description
    rng = random.Random(0)
    added = list(description.added) if description else []
    added = rng.sample(added, min(len(added), _SAMPLED_ADDED))
    texts = [entry.text for entry in shipped("hazards") if len(entry.text) <= _LONGEST]
    texts += [context.format(char) for context, char in product(_CONTEXTS, _ODD)]
    texts += [context.format(token.content) for context, token in product(_TOKEN_CONTEXTS, added)]
    texts += [entry.text[:_LONGEST] for entry in shipped("prose")[::6]]
    if isinstance(op, Encode):
        return texts
    answers = pair.reference.ask(Encode(), texts)
    inputs = [tuple(ids) for ids in answers if isinstance(ids, list) and ids]
    if description:
        known = [index for index, piece in enumerate(description.pieces) if piece is not None]
        inputs += [(index,) for index in rng.sample(known, min(len(known), _SAMPLED_IDS))]
    return inputs


class Effect(NamedTuple):
    """Of the answers that a patch changes, how many it puts right, leaves wrong, and makes wrong."""

    fixed: int
    missed: int
    spoiled: int

    @property
    def score(self) -> int:
        return self.fixed - self.missed - self.spoiled


def effect_of(
    before: Sequence[Outcome], after: Sequence[Outcome], is_right: Callable[[Outcome], bool]
) -> Effect:
    changed = ((old, new) for old, new in zip(before, after, strict=True) if new.expected != old.expected)
    counts = Counter((is_right(old), is_right(new)) for old, new in changed)
    return Effect(counts[False, True], counts[False, False], counts[True, False])
