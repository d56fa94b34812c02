"""An audit's options, declared once for the command and for pytest. This module stays light."""

import argparse
import math
import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, Literal


@dataclass(frozen=True)
class AuditOptions:
    sources: tuple[str, ...]
    engines: Sequence[str] | None = None
    profile: Literal["quick", "default", "full"] = "default"
    seed: int = 0
    corpus: Sequence[Path] = ()
    accept: Path | None = None
    update_accepted: bool = False
    strict: bool = False
    require: Sequence[str] = ()
    report_dir: Path | None = None
    timeout: float = 30.0
    llama_lib: Path | None = None
    js_package: Path | None = None
    offline: bool = False
    finding: Sequence[str] = ()
    reason: str = ""
    remove_stale: bool = False
    no_cache: bool = False
    only: Sequence[str] = ()


def _seed(text: str) -> int:
    if text == "random":
        return random.SystemRandom().randrange(1 << 31)
    if not (text.isascii() and text.isdigit()):
        raise argparse.ArgumentTypeError(f"{text!r} is neither a whole number nor `random`")
    return int(text)


def seconds(text: str) -> float:
    try:
        number = float(text)
    except ValueError:
        number = math.nan
    if not 0 < number < 1e6:
        raise argparse.ArgumentTypeError(f"{text!r} is not a number of seconds above 0")
    return number


def _names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",") if name.strip()]


def _operations(text: str) -> list[str]:
    from tokequiv.ops.table import OPERATIONS

    names = _names(text.lower())
    if unknown := [name for name in names or [text] if name not in OPERATIONS]:
        raise argparse.ArgumentTypeError(f"{unknown[0]!r} is none of {', '.join(OPERATIONS)}")
    return names


def _checks(text: str) -> list[str]:
    """As the report names them, or as pytest does."""
    return [name.removeprefix("test_") for name in _names(text.lower().replace("-", "_"))] or [text]


def user_path(text: str) -> Path:
    return Path(text).expanduser()


_FLAG = {"action": "store_true"}
OPTIONS: dict[str, tuple[str, dict[str, Any]]] = {
    "engines": ("the engines to try on a source given alone", {"type": _names, "metavar": "A,B"}),
    "profile": ("how much to try (default: default)", {"choices": ("quick", "default", "full")}),
    "seed": ("seeds every random choice (default: 0)", {"type": _seed, "metavar": "N|random"}),
    "corpus": (
        "further texts to compare on; repeatable",
        {"type": user_path, "action": "append", "metavar": "FILE"},
    ),
    "accept": ("the TOML file of accepted differences", {"type": user_path, "metavar": "FILE"}),
    "update-accepted": ("write this run's new findings to the accept file", _FLAG),
    "finding": (
        "with --update-accepted, accept only these findings and leave the others red",
        {"type": lambda text: _names(text.lower()) or [text], "action": "extend", "metavar": "ID,ID"},
    ),
    "reason": ("with --update-accepted, why the findings are accepted", {"metavar": "TEXT"}),
    "remove-stale": ("remove the accept file's entries that no longer excuse anything", _FLAG),
    "strict": (
        "also fail on tolerated differences, stale accepted ones, and those in the files not proved harmless",
        _FLAG,
    ),
    "require": (
        "exit with 2 unless every candidate was compared on these operations; encode is always required",
        {"type": _operations, "action": "extend", "metavar": "OP,OP"},
    ),
    "only": (
        "run only this check, by its name in the report; repeatable",
        {"type": _checks, "action": "extend", "metavar": "CHECK"},
    ),
    "report-dir": (
        "for report.json, .html, .md and junit.xml",
        {"type": user_path, "metavar": "DIR"},
    ),
    "timeout": (
        "one input that takes longer is a hang (default: 30)",
        {"type": seconds, "metavar": "SECONDS"},
    ),
    "llama-lib": ("libllama, or the build folder that holds it", {"type": user_path, "metavar": "PATH"}),
    "js-package": ("the transformers.js package to run", {"type": user_path, "metavar": "PATH"}),
    "offline": ("download nothing", _FLAG),
    "no-cache": ("neither read nor write kept inputs, proofs and answers of the reference", _FLAG),
}
ENGINE_OPTIONS = ("timeout", "llama-lib", "js-package", "offline")
"""Those that every command which runs an engine takes."""


def declare(add: Callable[..., object], names: Sequence[str] = tuple(OPTIONS), prefix: str = "") -> None:
    """`add` is argparse's `add_argument` or pytest's `addoption`."""
    for name in names:
        explanation, keywords = OPTIONS[name]
        add(f"--{prefix}{name}", help=explanation, **keywords)


def options_from(namespace: argparse.Namespace, sources: Sequence[str], prefix: str = "") -> AuditOptions:
    given = {field.name: getattr(namespace, prefix + field.name, None) for field in fields(AuditOptions)[1:]}
    return AuditOptions(tuple(sources), **{name: value for name, value in given.items() if value is not None})
