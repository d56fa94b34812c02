"""Golden vectors hold: the other side gives every recorded answer."""

from tokequiv.audit.replay import replay


def test_recorded_answers(check):
    """Vectors know no other input, so for them this case takes the place of the others."""
    replay(check)
