"""A folder that may hold tokenizers, on this machine or on the Hub."""

import os
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from tokequiv.adapters.locate.sniff import SIDE_FILES, format_by_name, sniff
from tokequiv.errors import TokequivError

DEMO = "demo"


@dataclass(frozen=True)
class Found:
    """One tokenizer file, now on this machine."""

    format: str | None
    name: str
    location: str
    """Names exactly this file again."""
    path: Path
    folder: Path | None
    notes: tuple[str, ...] = ()


class Place(ABC):
    notes: tuple[str, ...] = ()

    @property
    @abstractmethod
    def files(self) -> Sequence[str]:
        """The names directly in it, sorted."""

    @property
    @abstractmethod
    def subfolders(self) -> Sequence[str]: ...

    @abstractmethod
    def below(self, subfolder: str) -> "Place": ...

    @abstractmethod
    def location_of(self, name: str = "") -> str: ...

    @abstractmethod
    def may_be_tokenizer(self, name: str) -> bool:
        """Decided without a download."""

    @abstractmethod
    def fetch(self, name: str) -> Path: ...

    @abstractmethod
    def side_folder(self) -> Path | None:
        """A local folder with the config files."""

    def format_of(self, name: str) -> str | None:
        """By content; else by name, so that a damaged file is reported rather than overlooked."""
        path = self.fetch(name)
        try:
            return (path.is_file() and sniff(path)) or format_by_name(name)
        except TokequivError:
            return format_by_name(name)

    @cached_property
    def _formats(self) -> dict[str, str | None]:
        return {name: self.format_of(name) for name in self.files if self.may_be_tokenizer(name)}

    def names_of(self, file_format: str) -> list[str]:
        return [name for name, each in self._formats.items() if each == file_format]

    def take(self, name: str) -> Found:
        path = self.fetch(name)
        return Found(self.format_of(name), name, self.location_of(name), path, self.side_folder(), self.notes)


class LocalPlace(Place):
    """Links are not resolved: in the Hub's cache, the side files are beside the link and not the blob."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    @cached_property
    def _entries(self) -> list[os.DirEntry[str]]:
        try:
            with os.scandir(self._folder) as entries:
                return sorted((each for each in entries if each.name[0] != "."), key=lambda each: each.name)
        except OSError:
            return []

    @cached_property
    def files(self) -> list[str]:
        return [each.name for each in self._entries if not each.is_dir()]

    @cached_property
    def subfolders(self) -> list[str]:
        return [each.name for each in self._entries if each.is_dir()]

    def below(self, subfolder: str) -> Place:
        return LocalPlace(self._folder / subfolder)

    def location_of(self, name: str = "") -> str:
        location = str(self._folder / name)
        return f"./{DEMO}" if location == DEMO else location

    def may_be_tokenizer(self, name: str) -> bool:
        return name.lower() not in SIDE_FILES and self.format_of(name) is not None

    def fetch(self, name: str) -> Path:
        return self.side_folder() / name

    def side_folder(self) -> Path:
        return self._folder.absolute()


class DemoPlace(LocalPlace):
    def __init__(self) -> None:
        super().__init__(Path(__file__).parents[2] / DEMO)
        if Path(DEMO).exists():
            self.notes = (f"This is the tokenizer that ships with tokequiv. For yours, write ./{DEMO}.",)

    def location_of(self, name: str = "") -> str:
        return DEMO  # it has one file for each engine
