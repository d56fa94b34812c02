"""Checks installed libraries against the versions that pyproject.toml allows."""

from collections.abc import Iterator
from contextlib import suppress
from importlib import metadata

from packaging.requirements import Requirement
from packaging.version import InvalidVersion, Version

from tokequiv.errors import EngineMissingError


def check_dependencies() -> None:
    """Raises EngineMissingError. Call it before importing them: a wrong version may fail on import."""
    for requirement in _requirements_of("tokequiv"):
        if requirement.marker is None:
            _check(requirement, "tokequiv", None)


def check_library(name: str, *, version: str | None = None, user: str = "tokequiv") -> None:
    """The same for one library, optional or not, as the package `user` asks for it.

    `version` is that of the imported module, which may be another copy than the one that pip knows.
    """
    for requirement in _requirements_of(user):
        if requirement.name == name and (user == "tokequiv" or requirement.marker is None):
            _check(requirement, user, version)


def _requirements_of(package: str) -> Iterator[Requirement]:
    with suppress(metadata.PackageNotFoundError):
        yield from map(Requirement, metadata.requires(package) or ())


def _check(requirement: Requirement, user: str, version: str | None) -> None:
    try:
        found = Version(Version(version or metadata.version(requirement.name)).base_version)
    except (metadata.PackageNotFoundError, InvalidVersion):  # conda and Debian do not always record one
        return
    if unmet := [bound for bound in requirement.specifier if not bound.contains(found)]:
        age = "new" if unmet[0].operator.startswith("<") else "old"
        bounds = ",".join(sorted(map(str, requirement.specifier), reverse=True))
        raise EngineMissingError(
            f"{requirement.name} {found} is too {age} for {user}: "
            f"run `pip install '{requirement.name}{bounds}'`."
        )
