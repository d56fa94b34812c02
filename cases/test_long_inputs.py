"""Length changes nothing: no limit cuts a text short, no seam shows, and no run is too long."""

from tokequiv.audit.long_inputs import grows_alike, in_time, with_helpers
from tokequiv.inputs import edges, histories, seams
from tokequiv.ops.decode import Decode
from tokequiv.ops.encode import Encode


def test_every_alignment(check, plan):
    check.encodes_alike(seams.hazards_at_every_alignment(plan))


def test_growing_runs(check, plan):
    """The same answers, in a time that grows no faster than the reference's."""
    for unit, longest in with_helpers(check, seams.runs(plan), lambda: seams.longest_texts(plan)[1:]):
        grows_alike(check, Encode(), unit, longest)
    if ids := check.ids_of_one("a word, 中文."):
        grows_alike(check, Decode(), ids, plan.budget.longest // 4)


def test_long_texts(check, plan):
    in_time(check, Encode(), edges.long_texts(plan))


def test_seams_in_long_inputs(check, plan):
    in_time(check, Encode(), seams.words_with_seams(plan))
    in_time(check, Encode(), seams.texts_with_seams(plan))
    in_time(check, Decode(), seams.ids_with_seams(plan, check.ids_of_one))


def test_short_texts_after_all_else(check, plan):
    """Caches are full by now, and buffers have grown."""
    check.ask_in_order(histories.afterwards(plan, check.ids_of_one))
