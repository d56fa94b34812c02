"""A served model sees the same on both sides, stops at the same tokens, and its text streams whole."""

from tokequiv.audit.serving_checks import chats_alike, streams_join_up
from tokequiv.inputs import serving
from tokequiv.inputs.not_unicode import streams_with_stray_bytes
from tokequiv.ops.pair import EncodePair
from tokequiv.ops.stop import ROLES, Stop


def test_stop_tokens(check):
    """The same BOS and EOS, a stop wherever the reference stops, and no file that contradicts another."""
    check.ask([Stop()], ROLES)


def test_chat(check):
    """The same ids for each conversation, and no refusal on one side only."""
    chats_alike(check)


def test_streaming(check, plan):
    """Ids fed one at a time give the engine's own whole decode, wherever the prompt ends."""
    cut = serving.cut_everywhere(check.ids_of(serving.texts_to_cut(plan)))
    whole = (((), ids) for ids in check.ids_of(serving.texts_to_stream(plan)))
    streams_join_up(check, [*cut, *whole])


def test_streaming_stray_bytes(check, plan):
    """A byte that is not UTF-8 neither ends a stream nor takes the words after it."""
    streams_join_up(check, streams_with_stray_bytes(plan, check.ids_of_one))


def test_pairs(check):
    """The same special tokens and type ids around two texts."""
    check.ask([EncodePair()], serving.pairs())
