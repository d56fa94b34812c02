"""An answer depends on its input alone: not on what was asked before, nor on its neighbours in a batch."""

from tokequiv.inputs import histories


def test_any_order_and_batch(check, plan):
    check.ask_in_order(histories.history(plan, check.ids_of_one))
