"""The steps of action.yml: `run.py cache-key|install|audit`, with the inputs in INPUT_* variables."""

import hashlib
import os
import platform
import shlex
import subprocess
import sys
import time
import venv
from pathlib import Path

PROJECT = Path(__file__).resolve().parents[1]
TEMP = Path(os.environ["RUNNER_TEMP"])
CACHE = TEMP / "tokequiv-cache"
VENV = TEMP / "tokequiv-venv"
PROGRAMS = VENV / ("Scripts" if os.name == "nt" else "bin")
VERDICTS = {0: "agree", 1: "differ"}


def given(name: str) -> str:
    return os.environ.get(f"INPUT_{name}", "").strip()


def lines(name: str) -> list[str]:
    return [line.strip() for line in given(name).splitlines() if line.strip()]


def set_output(name: str, value: str) -> None:
    with Path(os.environ["GITHUB_OUTPUT"]).open("a", encoding="utf-8") as file:
        file.write(f"{name}={value}\n")


def cache_key() -> int:
    """GitHub never updates a cache, so the key also changes each month."""
    inputs = [sys.version, *map(given, ("SOURCES", "PROFILE", "EXTRAS", "PACKAGES"))]
    digest = hashlib.sha256(ascii(inputs).encode() + (PROJECT / "pyproject.toml").read_bytes()).hexdigest()
    set_output("key", f"tokequiv-{sys.platform}-{platform.machine()}-{time.strftime('%Y-%m')}-{digest[:16]}")
    return 0


def install() -> int:
    """Into an environment of its own, so that the job's packages keep their versions."""
    venv.create(VENV, with_pip=True, symlinks=os.name != "nt")
    extras = ",".join(given("EXTRAS").replace(",", " ").split())
    project = f"{PROJECT}[{extras}]" if extras else str(PROJECT)
    pip = [str(PROGRAMS / "python"), "-P", "-m", "pip", "install", "--quiet", "--disable-pip-version-check"]
    return subprocess.call([*pip, "--cache-dir", str(CACHE / "pip"), project, *lines("PACKAGES")])


def audit() -> int:
    try:
        options = shlex.split(given("ARGS"))
    except ValueError as error:
        print(f"tokequiv: the input `args` cannot be split ({error}). Correct its quotes.", file=sys.stderr)
        return 2
    for name in ("ACCEPT", "PROFILE", "REPORT_DIR"):
        if given(name):
            options.insert(0, f"--{name.lower().replace('_', '-')}={given(name)}")
    # Not the job's own Hub cache, which may hold a model's weights.
    caches = {"TOKEQUIV_CACHE": str(CACHE / "tokequiv"), "HF_HUB_CACHE": str(CACHE / "hub")}
    command = [str(PROGRAMS / "tokequiv"), "check", *lines("SOURCES"), *options]
    status = subprocess.call(command, env=caches | dict(os.environ))
    set_output("verdict", VERDICTS.get(status, "incomplete"))
    return status


if __name__ == "__main__":
    sys.exit({"cache-key": cache_key, "install": install, "audit": audit}[sys.argv[1]]())
