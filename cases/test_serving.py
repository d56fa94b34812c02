"""A served model sees the same on both sides, stops at the same tokens, and its text streams whole."""

from tokequiv.audit.serving_checks import chats_alike, streams_join_up
from tokequiv.inputs import serving
from tokequiv.ops.pair import EncodePair
from tokequiv.ops.stop import ROLES, Stop


def test_stop_tokens(check):
    """The same BOS and EOS, a stop wherever the reference stops, and no file that contradicts another."""
    check.ask([Stop()], ROLES)


def test_chat(check, plan):
    """The same ids for each conversation, and no refusal on one side only."""
    chats_alike(check, serving.chats(plan))


def test_streaming(check, plan):
    """Ids fed one at a time give the engine's own whole decode, wherever the prompt ends."""
    cut = serving.cut_everywhere(check.ids_of(serving.texts_to_cut(plan)))
    whole = (((), ids) for ids in check.ids_of(serving.texts_to_stream(plan)))
    streams_join_up(check, [*cut, *whole])


def test_pairs(check):
    """The same special tokens and type ids around two texts."""
    check.ask([EncodePair()], serving.pairs())
