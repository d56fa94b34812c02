"""The grammar of a source string, `[engine[@VERSION]:]location`, and of a Hub id."""

import os
import re
from dataclasses import dataclass, replace
from difflib import get_close_matches
from pathlib import Path
from urllib.parse import quote, unquote, urlsplit

from tokequiv.adapters.table import ENGINES, ENTRY_POINT_GROUP, entry_of
from tokequiv.errors import TokequivError

# Two characters at least: one is a Windows drive.
_PREFIX = re.compile(r"(([A-Za-z][\w.-]+)(?:@[^:/\\]*)?):(?!//)(.*)", re.DOTALL)
_VERSION = re.compile(r"v?(\d+(?:\.\d+)*(?:[-.]?(?:a|b|rc|alpha|beta|next|post|dev)\.?\d+)*)", re.ASCII)
_NAME = r"\w[\w.-]{0,95}"
_REVISION = r"refs/(?:pr|convert|heads|tags)/[^/]+|[^/]+"
_HUB_ID = re.compile(rf"({_NAME}/{_NAME})(?:@({_REVISION}))?(?:/(.*))?", re.ASCII)
_HUB_URI = re.compile(rf"hf://(?:models/)?({_NAME}(?:/{_NAME})?)(?:@({_REVISION}))?(?:/(.*))?", re.ASCII)
_NO_MODEL = re.compile(r"(?:datasets|spaces|buckets)/")
_QUANTIZED = re.compile(r"(.*/[^/:]+):([\w.-]+)", re.ASCII)
_HUB_LINK_PATH = re.compile(
    rf"({_NAME}(?:/{_NAME})??)(?:/(?:blob|resolve|raw|tree)/({_REVISION})(?:/(.*))?)?", re.ASCII
)
_HUB_HOSTS = ("huggingface.co", "www.huggingface.co", "hf.co")
_NEVER_ENDS_A_REPO = (".json", ".jsonl", ".txt", ".model", ".inp", ".out")


@dataclass(frozen=True)
class HubId:
    repo: str
    revision: str | None = None
    path: str = ""
    quantization: str = ""
    """The tag of `org/name:Q4_K_M`, by which llama.cpp and Ollama choose one of a repo's GGUFs."""

    def __str__(self) -> str:
        """A location that parses to this again."""
        if self.quantization:
            return f"{replace(self, quantization='')}:{self.quantization}"
        revision = quote(self.revision or "", safe="")
        short = f"{self.repo}{'@' * bool(revision)}{revision}/{self.path}".rstrip("/")
        if _parse_id(short):
            return short
        return f"https://huggingface.co/{self.repo}/tree/{revision or 'main'}/{quote(self.path)}".rstrip("/")


def split_spec(spec: str) -> tuple[str | None, str]:
    """The engine with any `@VERSION`, if one is named, and the location."""
    match = _PREFIX.fullmatch(spec)
    engine, location = None, spec
    if match and (match[2].lower() in ENGINES or not os.path.lexists(spec)):
        engine, location = engine_named(match[1]), match[3]
    if not location.strip():
        raise TokequivError(f"{spec!r} names no location. A source is `[engine:]location`, such as hf:demo.")
    return engine, location


def engine_named(typed: str) -> str:
    """`engine` or `engine@VERSION`, checked and in its usual spelling."""
    name, at, version = typed.partition("@")
    name = _known_engine(name)
    if not at:
        return name
    if not entry_of(name).library:
        able = ", ".join(each for each, entry in ENGINES.items() if entry.library)
        raise TokequivError(f"{typed}: {name} has no releases to choose from. These engines do: {able}.")
    if not (match := _VERSION.fullmatch(version.strip().lower())):
        raise TokequivError(f"{typed}: {version!r} is no version. Name one release, as in hf@1.0.0.")
    return f"{name}@{match[1]}"


def without_release(engine: str) -> str:
    return engine.partition("@")[0]


def _known_engine(name: str) -> str:
    if name.lower() in ENGINES:
        return name.lower()
    from importlib.metadata import entry_points

    known = [*ENGINES, *sorted(entry_points(group=ENTRY_POINT_GROUP).names)]
    if name not in known:
        raise TokequivError(
            f"There is no engine called {name!r}.{did_you_mean(name, known)} "
            f"The engines are {', '.join(known)}."
        )
    return name


def did_you_mean(name: str, known: list[str]) -> str:
    by_lower_case = {each.lower(): each for each in known}
    close = get_close_matches(name.lower(), by_lower_case, 1)
    return f" Did you mean {by_lower_case[close[0]]}?" if close else ""


def hub_id(location: str) -> HubId | None:
    """What a location that is no local file names on the Hub; None if it can only be a path."""
    if (tagged := _QUANTIZED.fullmatch(location)) and (repo := hub_id(tagged[1])) and not repo.path:
        return replace(repo, quantization="" if tagged[2].lower() == "latest" else tagged[2])
    if location.lower().startswith("hf://"):
        return _parse_uri(location)
    if location.lower().startswith(tuple(f"{host}/" for host in _HUB_HOSTS)):
        location = f"https://{location}"
    if location.lower().startswith(("http://", "https://")):
        return _parse_link(location)
    return _parse_id(location)


def _parse_id(location: str) -> HubId | None:
    match = _HUB_ID.fullmatch(location)
    if not match or match[1].lower().endswith(_NEVER_ENDS_A_REPO) or Path(match[1]).parent.is_dir():
        return None
    return HubId(match[1], _revision(match[2]), (match[3] or "").strip("/"))


def _parse_uri(uri: str) -> HubId:
    match = _HUB_URI.fullmatch("hf" + uri[2:])
    if not match or _NO_MODEL.match(match[1]):
        raise TokequivError(f"{uri}: this names no model on the Hub. Write hf://org/name[@revision][/path].")
    return HubId(match[1], _revision(match[2]), (match[3] or "").strip("/"))


def _revision(typed: str | None) -> str | None:
    """The Hub and its cache know a branch or a tag by its short name."""
    return typed and re.sub(r"^refs/(?:heads|tags)/", "", unquote(typed))


def _parse_link(link: str) -> HubId:
    try:
        parts = urlsplit(link)
    except ValueError:
        parts = urlsplit("")
    match = _HUB_LINK_PATH.fullmatch(parts.path.strip("/"))
    if parts.hostname not in _HUB_HOSTS or not match:
        # The link is not repeated whole: it may carry a password or a token.
        raise TokequivError(
            f"{parts.hostname or ''}{parts.path}: this link is not to a model on huggingface.co. "
            "Download the file and give its path, or write server:URL for a running server."
        )
    revision = _revision(match[2])
    return HubId(match[1], None if revision == "main" else revision, unquote(match[3] or ""))
