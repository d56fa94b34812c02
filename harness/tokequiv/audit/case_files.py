"""The files in `cases`, and the checks that they define."""

import re
from collections.abc import Sequence
from pathlib import Path

from tokequiv.adapters.locate.spec import did_you_mean
from tokequiv.errors import TokequivError
from tokequiv.formats.files import packaged, read_text

_FIRST_TO_LAST = (
    *("identity", "state", "encoding", "decoding", "round_trips", "offsets", "serving", "loading"),
    *("not_unicode", "long_inputs"),
)
"""State goes early, before any cache is full. The inputs that kill engines go last."""


def case_files() -> list[Path]:
    def rank(path: Path) -> int:
        name = path.stem.removeprefix("test_")
        return _FIRST_TO_LAST.index(name) if name in _FIRST_TO_LAST else 2

    return sorted(sorted(packaged("cases").glob("test_*.py")), key=rank)


def check_names() -> list[str]:
    return [name for path in case_files() for name in re.findall(r"(?m)^def test_(\w+)", read_text(path))]


def refuse_unknown_checks(names: Sequence[str]) -> None:
    known = check_names() if names else []
    if unknown := [name for name in names if name not in known]:
        raise TokequivError(
            f"--only: there is no check called {unknown[0]!r}.{did_you_mean(unknown[0], known)} "
            f"The checks are {', '.join(known)}."
        )
