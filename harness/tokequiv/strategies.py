"""Hypothesis strategies for the text and ids on which tokenizers disagree.

    @given(strategies.mixed_text())
    def test_my_port(text):
        assert_agree(reference, my_port, text)

Each text holds at least one thing of its strategy's kind, among plain letters, spaces and punctuation,
since a wrong split only shows beside a neighbour. No text holds a surrogate.
"""

from tokequiv.inputs.strategies import (
    cjk,
    combining_marks,
    control_characters,
    digits,
    emoji,
    id_sequences,
    mixed_text,
    special_token_text,
    whitespace,
    zwj_sequences,
)

__all__ = [
    "cjk",
    "combining_marks",
    "control_characters",
    "digits",
    "emoji",
    "id_sequences",
    "mixed_text",
    "special_token_text",
    "whitespace",
    "zwj_sequences",
]
