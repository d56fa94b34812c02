"""The cheapest real audits, for tests and benchmarks of surveys."""

import json
import os
import subprocess
import sys

from source_files import write_byte_tokenizer

COMMAND = [sys.executable, "-m", "tokequiv", "survey"]


def write_model(folder, name, *, faulty=False):
    """A reference and a candidate that lower-cases if `faulty`; returns the model's entry."""
    write_byte_tokenizer(folder / name / "a.json", [f"<{name}>"])
    candidate = write_byte_tokenizer(folder / name / "b.json", [f"<{name}>"])
    if faulty:
        candidate.write_text(
            json.dumps(json.loads(candidate.read_bytes()) | {"normalizer": {"type": "Lowercase"}})
        )
    return entry(name, f"{name}/a.json", f"{name}/b.json")


def entry(name, *sources):
    return f"[[model]]\nname = {json.dumps(name)}\nsources = {json.dumps(sources)}\n"


def write_survey(folder, *entries):
    path = folder / "survey.toml"
    path.write_text('version = 1\nprofile = "quick"\n' + "".join(entries))
    return path


def start(file, *arguments, cache, **variables):
    environment = os.environ | {"TOKEQUIV_CACHE": str(cache), "GITHUB_STEP_SUMMARY": ""} | variables
    return subprocess.Popen(
        [*COMMAND, *map(str, (file, *arguments))],
        env=environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )


def rows(report_dir):
    return json.loads((report_dir / "survey.json").read_text())["models"]
