"""Length changes nothing: no limit cuts a text short, and no run overflows a stack."""

from tokequiv.inputs import edges


def test_long_texts(check, plan):
    check.encodes_alike(edges.long_texts(plan))
