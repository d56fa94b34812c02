"""The tolerated rule `unicode-version`: the candidate splits text with the tables of another Unicode version.

An engine with tables of another age differs on all that the versions in between added, not on one character.
So the version is read from fixed probes for each version and category, and never from the input at hand.
"""

from tokequiv.excuse.known_causes import KnownCauses
from tokequiv.ops.encode import Encode
from tokequiv.patches.controls import effect_of
from tokequiv.patches.dated_splits import recent_characters, unicode_version_suspects
from tokequiv.patches.patch import Patch

_CONTEXTS = (" {}'s", " a{}b", " {}123", " .{}.", " A{}Bc")
"""Between them they show whether a character is taken for a letter, a number, a sign or a capital."""


def dated_splits(known: KnownCauses) -> Patch | None:
    """The reference's splits with the classes of the Unicode version that the candidate seems to have."""
    if not known.patched.description:
        return None
    table = recent_characters().values()
    chars = dict.fromkeys(
        chr(codes[at])
        for categories in table
        for codes in categories.values()
        for at in (0, len(codes) // 2, -1)
    )
    contexts = []
    for context in _CONTEXTS:
        asked = known.judges.ask_aside(Encode(), [context.format(char) for char in chars])
        probes = [each for each in asked if not (each.failure or each.unanswered)]
        contexts.append((probes, known.patched.applied(known.patches, probes)))
    if all(known.is_right(each) for _, before in contexts for each in before):
        return None
    scores = {}
    for patch in unicode_version_suspects():
        effects = [
            effect_of(before, known.patched.applied([*known.patches, patch], probes), known.is_right)
            for probes, before in contexts
        ]
        # Another fault may upset one context, or look like a version in it while the others deny that.
        gains = sum(max(each.score, 0) for each in effects if not each.spoiled)
        scores[patch] = gains - sum(each.spoiled for each in effects)
    best = max(scores, key=scores.__getitem__)
    return best if scores[best] > 0 else None
