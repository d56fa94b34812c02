"""Which transformers.js to run: the one named, the project's own, or a pinned one in the cache."""

import hashlib
import logging
import shutil
import subprocess
import tarfile
import tempfile
from pathlib import Path

from tokequiv.adapters.base import EngineSettings
from tokequiv.errors import EngineMissingError, TokequivError
from tokequiv.formats.files import cache_dir, read_json, replacing, sha256_of, sibling

PACKAGE = "@huggingface/transformers"
PINNED_VERSION = "4.3.2"
_PINNED_BUNDLE_SHA256 = "8b5a3171f8876bab2b1820a7d65eb87628e3d30bb5ea85b9dd398e76eb34decb"
# The first two need no other package; the third loads ONNX Runtime.
_BUNDLES = ("dist/transformers.min.js", "dist/transformers.js", "dist/transformers.node.mjs")
STANDALONE, _STANDALONE_BUNDLE = "@huggingface/tokenizers", "dist/tokenizers.mjs"
BEFORE_3 = "@xenova/transformers"
_WAY_OUT = f"Run `npm install {PACKAGE}` in your project, or name a copy with --js-package."


class NpmError(Exception):
    """The message is a clause that says why nothing was fetched."""


def find_bundle(settings: EngineSettings) -> tuple[Path, str]:
    """The file to import, and a note that says where it is from."""
    if named := settings.js_package:
        named = named.expanduser().absolute()
        bundle = (
            named
            if named.is_file()
            else _bundle_in(named) or _installed_in(named, PACKAGE, BEFORE_3, STANDALONE)
        )
        if not bundle:
            raise TokequivError(
                f"{named}: there is no build of transformers.js here ({_BUNDLES[0]}). "
                "Give --js-package the built package's folder, or one bundled file."
            )
        return bundle, f"transformers.js is {bundle}."
    for folder in (Path.cwd(), *Path.cwd().parents):
        if bundle := _installed_in(folder, PACKAGE):  # the others are often there only as dependencies
            return bundle, f"transformers.js is the project's own, {bundle}."
    note = f"transformers.js is the pinned {PINNED_VERSION}, fetched with npm into tokequiv's cache."
    return _pinned(settings.offline), f"{note} --js-package names another."


def _bundle_in(package: Path) -> Path | None:
    return next(
        (package / name for name in (*_BUNDLES, _STANDALONE_BUNDLE) if (package / name).is_file()), None
    )


def _installed_in(project: Path, *names: str) -> Path | None:
    bundles = (_bundle_in(project / "node_modules" / name) for name in names)
    return next(filter(None, bundles), None)


def package_of(version: str) -> str:
    """transformers.js had another name before 3, and its tokenizers alone are a package that is at 0."""
    return {"0": STANDALONE, "1": BEFORE_3, "2": BEFORE_3}.get(version.partition(".")[0], PACKAGE)


def version_beside(bundle: Path) -> str:
    """For a library that does not tell its own."""
    manifest = sibling(bundle.parent.parent, "package.json")
    return str(read_json(manifest).get("version", "")) if manifest else ""


def _pinned(offline: bool) -> Path:
    bundle = cache_dir().absolute() / "js" / f"transformers-{PINNED_VERSION}.mjs"
    if bundle.is_file() and sha256_of(bundle) == _PINNED_BUNDLE_SHA256:
        return bundle
    if offline:
        raise EngineMissingError(
            f"transformers.js is not in the cache, and this run is offline. {_WAY_OUT} "
            "Or run once without --offline."
        )
    logging.getLogger("tokequiv").info("Fetching transformers.js %s into %s", PINNED_VERSION, bundle.parent)
    try:
        data = fetch_bundle(PINNED_VERSION)
    except NpmError as error:
        raise EngineMissingError(f"transformers.js is not installed, and {error}. {_WAY_OUT}") from None
    if hashlib.sha256(data).hexdigest() != _PINNED_BUNDLE_SHA256:
        raise EngineMissingError(
            f"npm's {PACKAGE}@{PINNED_VERSION} does not have the pinned hash. {_WAY_OUT}"
        )
    with replacing(bundle) as scratch:
        scratch.write_bytes(data)
    return bundle


def fetch_bundle(version: str) -> bytes:
    """The one file of that release which tokenizes. Nothing is installed, so no script of it runs."""
    npm = shutil.which("npm")
    if not npm:
        raise NpmError("there is no npm on PATH to fetch it")
    patience = ["--fetch-retries=1", "--fetch-retry-mintimeout=1000", "--fetch-timeout=20000"]
    package = package_of(version)
    command = [npm, "pack", f"{package}@{version}", "--ignore-scripts", "--json", "--silent", *patience]
    with tempfile.TemporaryDirectory() as scratch:
        try:
            done = subprocess.run(command, cwd=scratch, stdin=subprocess.DEVNULL, capture_output=True)
            if b"ETARGET" in done.stdout:
                raise NpmError(f"npm has no release {version} of {package}")
            (archive,) = Path(scratch).glob("*.tgz")
            with tarfile.open(archive) as tar:
                member = tar.extractfile(
                    f"package/{_STANDALONE_BUNDLE if package == STANDALONE else _BUNDLES[0]}"
                )
                return member.read() if member else b""
        except (tarfile.TarError, OSError, EOFError, KeyError, ValueError):
            # npm's output is not repeated: a registry's address may carry a password.
            raise NpmError(f"`npm pack {command[2]}` failed") from None
