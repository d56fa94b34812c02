"""A loader takes every legal spelling of a file, and makes the same tokenizer of each."""

from tokequiv.audit.loaders import load_each_spelling, obey_saved_settings


def test_respelled_files(check):
    """For a `cmd` line that holds `{model}`."""
    load_each_spelling(check)


def test_saved_truncation_and_padding(check):
    """Every other check runs with both switched off, but a plain loader obeys them."""
    obey_saved_settings(check)
