"""The tolerated rule `unicode-version`: the candidate splits text with the tables of another Unicode version.

An engine with tables of another age differs on all that the versions in between added, not on one character.
So the version is read from fixed probes for each version and category, and never from the input at hand.
"""

from tokequiv.excuse.known_causes import KnownCauses
from tokequiv.ops.encode import Encode
from tokequiv.patches.controls import effect_of
from tokequiv.patches.patch import Patch
from tokequiv.patches.split_suspects import recent_characters, unicode_version_suspects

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
    scores: dict[Patch, int] = {}
    for context in _CONTEXTS:  # each on its own, since another fault may spoil one of them
        asked = known.judges.ask_aside(Encode(), [context.format(char) for char in chars])
        probes = [each for each in asked if not (each.failure or each.unanswered)]
        before = known.patched.applied(known.patches, probes)
        for patch in () if all(map(known.is_right, before)) else unicode_version_suspects():
            effect = effect_of(before, known.patched.applied([*known.patches, patch], probes), known.is_right)
            if effect.fixed and not effect.spoiled and effect.missed <= effect.fixed:
                scores[patch] = scores.get(patch, 0) + effect.score
    return max(scores, key=scores.__getitem__, default=None)
