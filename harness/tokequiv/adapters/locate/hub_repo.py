"""One revision of a Hub repo: its list of files, and their copies in the cache."""

import hashlib
import json
import logging
import time
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import NamedTuple
from urllib.parse import quote

from huggingface_hub import constants, errors, get_session, hf_hub_download, hf_hub_url
from huggingface_hub.utils import (  # type: ignore[attr-defined]
    build_hf_headers,
    hf_raise_for_status,
    validate_repo_id,
)

from tokequiv.adapters.locate.hub_errors import explained, is_outage, obstacle
from tokequiv.adapters.locate.remote_gguf import copy_vocabulary
from tokequiv.adapters.locate.spec import HubId
from tokequiv.errors import TokequivError
from tokequiv.formats.files import cache_dir, read_json, write_text

_log = logging.getLogger("tokequiv")
_PAUSES = (0.5, 2)
"""Seconds before each further attempt at a listing of which there is no copy."""


class _File(NamedTuple):
    size: int
    blob: str
    """Changes with the content; empty for a file known only from huggingface_hub's cache."""


class HubRepo:
    def __init__(self, wanted: HubId, *, offline: bool) -> None:
        self.id = HubId(wanted.repo, wanted.revision)
        self.offline = offline or constants.HF_HUB_OFFLINE
        self.notes: tuple[str, ...] = ()
        self._trouble: TokequivError | None = None
        self._revision = wanted.revision or "main"
        self._listing = cache_dir() / "hub" / "listings-v1" / f"{self._key(self._revision)}.json"
        self.files = self._cached_files() if self.offline else self._listed_files()
        if self.offline and not self.files:
            raise self._not_cached("")

    def _key(self, *parts: str) -> str:
        return hashlib.sha256("\n".join([constants.ENDPOINT, self.id.repo, *parts]).encode()).hexdigest()[:32]

    def _listed_files(self) -> dict[str, _File]:
        _log.info("Looking up %s on the Hub", self.id)
        pauses = iter(_PAUSES)
        while True:
            try:
                files = dict(self._tree())
            except Exception as error:  # the HTTP library, and so its exceptions, varies with the version
                if (what := obstacle(error)) and (files := self._cached_files()):
                    self.offline = True
                    self._trouble = explained(error, self.id)
                    self.notes += (f"The Hub {what}, so the cached copy of {self.id} was used.",)
                    return files
                if not is_outage(error) or (pause := next(pauses, None)) is None:
                    raise explained(error, self.id) from None
                time.sleep(pause)
            else:
                write_text(self._listing, json.dumps(files))
                return files

    def _tree(self) -> Iterator[tuple[str, _File]]:
        """Not `list_repo_tree`, which has no timeout and waits a rate limit out five times."""
        validate_repo_id(self.id.repo)
        revision = quote(self._revision, safe="")
        url = f"{constants.ENDPOINT}/api/models/{self.id.repo}/tree/{revision}?recursive=true"
        while url:
            response = get_session().get(
                url, headers=build_hf_headers(), follow_redirects=True, timeout=constants.HF_HUB_ETAG_TIMEOUT
            )
            hf_raise_for_status(response)
            for entry in response.json():
                if entry["type"] == "file":
                    yield entry["path"], _File(entry["size"], entry["oid"])
            url = response.links.get("next", {}).get("url", "")

    def _cached_files(self) -> dict[str, _File]:
        if self._listing.is_file():
            return {path: _File(*file) for path, file in read_json(self._listing).items()}
        # Another program may have filled huggingface_hub's cache, whose layout is documented.
        root = Path(constants.HF_HUB_CACHE) / f"models--{self.id.repo.replace('/', '--')}"
        ref = root / "refs" / self._revision
        snapshot = root / "snapshots" / (ref.read_text().strip() if ref.is_file() else self._revision)
        if paths := [path for path in snapshot.rglob("*") if path.is_file()]:
            self.notes += (f"Only the files of {self.id} that are in the cache were seen.",)
        return {path.relative_to(snapshot).as_posix(): _File(path.stat().st_size, "") for path in paths}

    def download(self, path: str) -> Path:
        try:
            return Path(
                hf_hub_download(self.id.repo, path, revision=self.id.revision, local_files_only=self.offline)
            )
        except Exception as error:
            if self.offline and isinstance(error, errors.LocalEntryNotFoundError):
                raise self._not_cached(path) from None
            raise explained(error, self._id_of(path)) from None

    def vocab_only_copy(self, path: str) -> Path:
        """A GGUF's metadata as a file of its own. The weights are never fetched."""
        blob = self.files[path].blob
        copy = cache_dir().absolute() / "hub" / "gguf-v1" / self._key(path, blob) / PurePosixPath(path).name
        if copy.is_file():
            return copy
        if self.offline:
            return self.download(path)  # there if the user has the whole file
        _log.info("Reading the metadata of %s", self._id_of(path))
        copy_vocabulary(hf_hub_url(self.id.repo, path, revision=self.id.revision), self._id_of(path), copy)
        return copy

    def _id_of(self, path: str) -> HubId:
        return HubId(self.id.repo, self.id.revision, path)

    def _not_cached(self, path: str) -> TokequivError:
        if self._trouble:
            return TokequivError(f"{self._id_of(path)} is not in the cache. {self._trouble}")
        return TokequivError(
            f"{self._id_of(path)}: it is not in the cache, and this run is offline. "
            "Run once with the network and without --offline (or HF_HUB_OFFLINE), or give a local path."
        )
