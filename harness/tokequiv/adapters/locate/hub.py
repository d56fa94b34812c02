"""A folder of a Hub repo as a place. Only tokenizer and config files are ever downloaded."""

import re
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from tokequiv.adapters.locate.discover import listed
from tokequiv.adapters.locate.ggufs import first_shard_name
from tokequiv.adapters.locate.hub_repo import HubRepo
from tokequiv.adapters.locate.place import Place
from tokequiv.adapters.locate.sniff import SIDE_FILES, format_by_name
from tokequiv.adapters.locate.spec import HubId, did_you_mean
from tokequiv.errors import TokequivError

_TOKENIZER_NAME = re.compile(
    r".*\.(?:model(?:\.v\w+)?|spm|bpe)|.*(?:tokenizer|vocab|tekken)(?!.*config).*\.json|encoder\.json"
    r"|rwkv_vocab.*\.txt",
    re.IGNORECASE,
)
_NAMED_TEMPLATES = "additional_chat_templates"
_LARGEST_TOKENIZER = 256 << 20
_WEIGHTS = (".safetensors", ".bin", ".pt", ".pth", ".ckpt", ".onnx", ".h5", ".msgpack", ".ot", ".tflite")
_PARALLEL_DOWNLOADS = 8


def open_hub(wanted: HubId, *, offline: bool) -> tuple[Place, str | None]:
    repo = HubRepo(wanted, offline=offline)
    if wanted.quantization:
        wanted = replace(wanted, path=_quantized_file(repo, wanted), quantization="")
    folder, _, name = wanted.path.rpartition("/")
    if wanted.path in repo.files:
        return HubPlace(repo, folder), name
    place = HubPlace(repo, wanted.path)
    if wanted.path and not place.files and not place.subfolders:
        cause = "it is not in the cache" if repo.offline else "the repo has no such file or folder"
        raise TokequivError(
            f"{wanted}: {cause}.{did_you_mean(wanted.path, [*repo.files]) or ' Check the path.'}"
        )
    return place, None


def _quantized_file(repo: HubRepo, wanted: HubId) -> str:
    models = {
        first_shard_name(path) for path in repo.files if _is_gguf(path) and "mmproj" not in path.lower()
    }
    tag = re.compile(rf"(?<![a-z0-9]){re.escape(wanted.quantization)}(?![a-z0-9_])", re.IGNORECASE)
    paths = [path for path in models if tag.search(path)]
    if len(paths) == 1:
        return paths[0]
    if not models:
        raise TokequivError(f"{wanted}: the repo has no GGUF. Leave :{wanted.quantization} out.")
    cause = "several GGUFs are" if paths else "no GGUF is"
    choices = (str(replace(repo.id, path=path)) for path in paths or models)
    raise TokequivError(f"{wanted}: {cause} named so. Name one of these:{listed(choices)}")


class HubPlace(Place):
    def __init__(self, repo: HubRepo, folder: str) -> None:
        self._repo = repo
        self._prefix = f"{folder}/" if folder else ""
        self._paths = sorted(p.removeprefix(self._prefix) for p in repo.files if p.startswith(self._prefix))
        self.notes = repo.notes

    @cached_property
    def files(self) -> list[str]:
        return [path for path in self._paths if "/" not in path]

    @cached_property
    def subfolders(self) -> list[str]:
        return sorted({path.partition("/")[0] for path in self._paths if "/" in path})

    def below(self, subfolder: str) -> Place:
        return HubPlace(self._repo, self._prefix + subfolder)

    def location_of(self, name: str = "") -> str:
        return str(replace(self._repo.id, path=self._prefix + name))

    def may_be_tokenizer(self, name: str) -> bool:
        named_so = bool(format_by_name(name) or _TOKENIZER_NAME.fullmatch(name))
        return _is_gguf(name) or (named_so and not self._holds_weights(name))

    def _holds_weights(self, name: str) -> bool:
        size = self._repo.files[self._prefix + name].size
        return size > _LARGEST_TOKENIZER or name.lower().endswith(_WEIGHTS)

    def format_of(self, name: str) -> str | None:
        return "gguf" if _is_gguf(name) else super().format_of(name)

    def fetch(self, name: str) -> Path:
        if _is_gguf(name) or self._holds_weights(name):  # of such files, only a GGUF has a tokenizer
            return self._repo.vocab_only_copy(self._prefix + name)
        if name.endswith((".inp", ".out")):  # llama.cpp's vectors are a pair
            for each in {name[:-3] + "inp", name[:-3] + "out"}.intersection(self.files):
                self._repo.download(self._prefix + each)
        return self._small_files.get(name) or self._repo.download(self._prefix + name)

    def side_folder(self) -> Path | None:
        return next((path.parent for name, path in self._small_files.items() if "/" not in name), None)

    @cached_property
    def _small_files(self) -> dict[str, Path]:
        """All at once, so that what an engine finds in the folder does not depend on earlier runs."""
        names = [
            *(name for name in self.files if name.lower() in SIDE_FILES),
            *(name for name in self.files if self.may_be_tokenizer(name) and not _is_gguf(name)),
            *(path for path in self._paths if re.fullmatch(rf"{_NAMED_TEMPLATES}/[^/]+\.jinja", path)),
        ]
        with ThreadPoolExecutor(_PARALLEL_DOWNLOADS) as pool:
            paths = pool.map(self._repo.download, [self._prefix + name for name in names])
            return dict(zip(names, paths, strict=True))


def _is_gguf(name: str) -> bool:
    return format_by_name(name) == "gguf"
