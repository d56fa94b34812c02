"""The symptoms that several readers give, and the part of a witness that they look at."""

import re

from tokequiv.compare.question import Outcome
from tokequiv.explain.cause import Symptom
from tokequiv.inputs import unicode

LONG = 24
"""A minimal witness of this length is about length itself."""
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


def failure_symptom(outcome: Outcome) -> Symptom:
    failure = outcome.failure
    assert failure
    who = "candidate" if failure is outcome.actual else "reference"
    first_line = failure.message.partition("\n")[0]
    # Quoted text and numbers vary with the input; the rest names the failure.
    gist = re.sub(r"""'.*'|".*"|(?<=: ).*[^ -~].*|(0x|U\+)?[0-9a-fA-F]*\d[0-9a-fA-F]*""", "", first_line)[:60]
    verb = {"error": "fails", "crash": "crashes", "hang": "hangs"}[failure.kind]
    what = "on a long input" if len(outcome.input) >= LONG else "on this input"
    key = f"{who}:{failure.kind}:{outcome.question.op}:{what}:{gist if failure.kind != 'hang' else ''}"
    stage = "decoder" if outcome.question.op == "decode" else "unknown"
    return Symptom(key, stage, f"The {who} {verb} {what} ({first_line[:120]}).")
