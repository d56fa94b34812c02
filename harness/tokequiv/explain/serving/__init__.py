"""Differences in what a served model sees: stop tokens, chats, streams and pairs."""
