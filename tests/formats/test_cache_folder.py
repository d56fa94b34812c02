import sys
from pathlib import Path

import pytest

from tokequiv.formats.files import cache_dir


@pytest.mark.skipif(sys.platform != "linux", reason="other systems have another default")
@pytest.mark.parametrize(
    ("own", "shared", "folder"),
    [("/own", "/shared", "/own"), ("", "/shared", "/shared/tokequiv"), ("", "", "/me/.cache/tokequiv")],
)
def test_the_variables_come_before_the_default(monkeypatch, own, shared, folder):
    for name, value in (("TOKEQUIV_CACHE", own), ("XDG_CACHE_HOME", shared), ("HOME", "/me")):
        monkeypatch.setenv(name, value)
    assert cache_dir() == Path(folder)
