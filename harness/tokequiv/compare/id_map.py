"""The `id-map` rule: one side numbers the same pieces in another way."""

from collections.abc import Container, Sequence
from dataclasses import dataclass, replace

from tokequiv.formats.description import Description

_SAME_PIECES = 0.95
"""The share of the candidate's pieces that the reference must have; the rest may be added tokens."""


@dataclass(frozen=True)
class IdMap:
    to_reference: dict[int, int]
    to_candidate: dict[int, int]

    def translate(self, candidate: Description, reference: Description) -> Description:
        """The candidate's description under the reference's ids."""
        size = max(self.to_reference.values()) + 1
        owners = [self.to_candidate.get(index, len(candidate.pieces)) for index in range(size)]

        def column(values: Sequence[object], fill: Sequence[object]) -> list:  # type: ignore[type-arg]
            return [
                values[owner] if owner < len(values) else fill[index] if index < len(fill) else None
                for index, owner in enumerate(owners)
            ]

        options = dict(candidate.model_options)
        if options.get("unk_id") is not None:
            options["unk_id"] = self.to_reference[options["unk_id"]]
        serving = candidate.serving
        stop_ids = serving.stop_ids and frozenset(self.to_reference.get(i, i) for i in serving.stop_ids)
        return replace(
            candidate,
            tokens=column(candidate.tokens, reference.tokens),
            scores=[score or 0.0 for score in column(candidate.scores, reference.scores)]
            if candidate.scores
            else (),
            model_options=options,
            added=tuple(replace(token, id=self.to_reference[token.id]) for token in candidate.added),
            serving=replace(
                serving,
                special_ids={role: self.to_reference.get(i, i) for role, i in serving.special_ids.items()},
                stop_ids=stop_ids,
            ),
        )


def infer_id_map(
    reference: Description, candidate: Description, our_traits: Container[str], their_traits: Container[str]
) -> IdMap | None:
    """The map by piece text, where the two are one vocabulary and a side claims to number it in its own way.

    Only one offset for all ordinary pieces counts: a gap closed up, or a swap of two ids, is a fault. The
    reference's claim cannot excuse a candidate that inserted a token, so it counts only where the special
    tokens stand in another order too, as they do between fairseq and sentencepiece.
    """
    if "id-map" not in our_traits and "id-map" not in their_traits:
        return None
    pieces = {index: piece for index, piece in enumerate(candidate.pieces) if piece is not None}
    mapped = {index: reference.ids[piece] for index, piece in pieces.items() if piece in reference.ids}
    if len(mapped) < _SAME_PIECES * len(pieces) or all(old == new for old, new in mapped.items()):
        return None
    shifts = {new - old for old, new in mapped.items() if old not in candidate.special_ids}
    if len(shifts) != 1 or shifts == {0}:
        return None
    specials = [mapped[index] for index in sorted(candidate.special_ids) if index in mapped]
    if "id-map" not in their_traits and specials == sorted(specials):
        return None
    spare = iter(range(len(reference.pieces), len(reference.pieces) + len(pieces)))
    mapped |= {index: next(spare) for index in pieces if index not in mapped}
    return IdMap(mapped, {new: old for old, new in mapped.items()})
