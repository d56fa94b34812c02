"""Reads a minimal list of ids that the two sides decode differently."""

from functools import lru_cache

from tokequiv.compare.outcome import FAILS, LONG, Outcome, Symptom
from tokequiv.explain.symptoms import SPECIAL, VOCABULARY
from tokequiv.formats.description import Description
from tokequiv.formats.surface import surfaces


def decode_symptom(outcome: Outcome, description: Description | None) -> Symptom:
    op, ids, expected, actual, _ = outcome
    if op.unusual:
        return SPECIAL
    if description and not {token.id for token in description.added}.isdisjoint(ids):
        return Symptom("added", "added-tokens", "The two sides decode an added token differently.")
    if len(ids) >= LONG:
        return Symptom("decode:long", "decoder", "The two sides decode a long list of ids differently.")
    if len(ids) == 1 and len(expected) == len(actual) == 1 and "\ufffd" not in expected + actual:
        return VOCABULARY
    if len(ids) == 1 and not actual and expected.strip("#").isalnum():
        return VOCABULARY
    if "".join(expected.split()) == "".join(actual.split()):
        return Symptom("decode:spaces", "decoder", "The decoded texts differ in whitespace.")
    if (
        len(ids) == 1
        and actual.strip()
        and "\ufffd" not in actual
        and actual not in expected
        and actual.strip() in _known_pieces(description)
    ):
        return VOCABULARY
    return Symptom("decode:text", "decoder", "The two sides decode these ids to different text.")


def spare_id_symptom(outcome: Outcome) -> Symptom:
    what = "an id that the model can emit, by the vocab_size of its config.json, and that has no piece"
    if not (failure := outcome.failure):
        return Symptom("spare-id", "decoder", f"The two sides differ in decoding {what}.")
    who = "candidate" if failure is outcome.actual else "reference"
    return Symptom(f"spare-id:{who}:{failure.kind}", "decoder", f"The {who} {FAILS[failure.kind]} on {what}.")


@lru_cache(maxsize=1)
def _known_pieces(description: Description | None) -> set[str]:
    return {data.decode(errors="ignore").strip() for data in (surfaces(description) if description else ())}
