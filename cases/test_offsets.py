"""Where the ids agree, each stands for the same span of the text."""

from tokequiv.inputs import serving
from tokequiv.ops.offsets import Offsets


def test_offsets(check, plan):
    texts = serving.texts_for_offsets(plan)
    check.ask([Offsets()], texts)
    check.ask([Offsets(add_special=True), Offsets(parse_special=False)], texts[::4])
