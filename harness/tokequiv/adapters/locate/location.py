"""What a location points at: a place, and perhaps one file in it."""

import os
from pathlib import Path, PureWindowsPath

from tokequiv.adapters.locate.place import DEMO, DemoPlace, LocalPlace, Place
from tokequiv.adapters.locate.spec import did_you_mean, hub_id
from tokequiv.errors import TokequivError


def open_location(location: str, *, offline: bool) -> tuple[Place, str | None]:
    if location == DEMO:
        return DemoPlace(), None
    path = local_path(location)
    if os.path.lexists(path):
        return _open_path(path)
    if wanted := hub_id(location):
        from tokequiv.adapters.locate.hub import open_hub

        return open_hub(wanted, offline=offline)
    raise TokequivError(f"{location}: no such file or folder.{_advice(location, path)}")


def local_path(location: str) -> Path:
    # A shell leaves the ~ in `--model=~/x` and `hf:~/x` alone. Unlike Path's, this call never raises.
    return Path(os.path.expanduser(location))  # noqa: PTH111


def _open_path(path: Path) -> tuple[Place, str | None]:
    if not os.path.exists(path):  # noqa: PTH110 (Path's raises where permission is lacking)
        raise TokequivError(f"{path}: this link points to a file that is gone. Download it again.")
    if not os.access(path, os.R_OK):
        raise TokequivError(f"{path}: cannot be read (permission denied). Change its permissions.")
    if path.is_dir():
        return LocalPlace(path), None
    if not path.is_file():
        raise TokequivError(f"{path}: this is a pipe or a device. Save the tokenizer in a file.")
    return LocalPlace(path.parent), path.name


def _advice(location: str, path: Path) -> str:
    if os.name != "nt" and PureWindowsPath(location).drive.endswith(":"):
        return " It is a Windows path; give the path as this system sees it."
    missing = next((each for each in (path, *path.parents) if os.path.lexists(each.parent)), path)
    place = LocalPlace(missing.parent)
    near = did_you_mean(missing.name, [*place.files, *place.subfolders])
    hub = "For a model on the Hub, write org/name"
    if len(path.parts) > 1 and missing.parent != Path() and not location.startswith((".", "/", "~")):
        hub = f"As the folder {path.parts[0]} exists, the Hub was not asked; for a repo, give its link"
    return f"{near or ' Check the path.'} {hub}."
