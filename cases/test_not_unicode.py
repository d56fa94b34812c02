"""Text that is not Unicode may be refused, but kills no engine."""

from tokequiv.inputs.not_unicode import texts_that_are_not_unicode
from tokequiv.ops.encode_bytes import EncodeBytes


def test_text_that_is_not_unicode(check):
    check.ask([EncodeBytes()], texts_that_are_not_unicode())
