"""A loader takes every legal spelling of a file, and makes the same tokenizer of each."""

from tokequiv.audit.loaders import load_each_spelling


def test_respelled_files(check):
    """For a `cmd` line that holds `{model}`."""
    load_each_spelling(check)
