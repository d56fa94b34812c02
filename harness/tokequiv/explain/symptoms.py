"""The symptoms that are read from encodings and decodings alike, and the part of a witness that matters."""

import re

from tokequiv.compare.outcome import Symptom
from tokequiv.inputs import unicode

SEGMENTATION = Symptom(
    "segmentation", "model", "The two sides cut the same word into other pieces: a merge or a score differs."
)
LONG_WORD = Symptom("long-word", "model", "The two sides give up on a long word at different lengths.")
VOCABULARY = Symptom("vocabulary", "model", "The two sides have different pieces at the same id.")
SPECIAL = Symptom("special", "added-tokens", "The two sides disagree on whether a token is special.")
_PLAIN = re.compile("[ -~]")


def focus_of(text: str) -> str | None:
    """The character of a minimal text that is most likely to matter: a mark, else the last unusual one."""
    unusual = [char for char in text if not _PLAIN.match(char) and char not in "\n\r\t"]
    marks = [char for char in unusual if unicode.category(char)[0] == "M"]
    return next(reversed(marks or unusual), None)
