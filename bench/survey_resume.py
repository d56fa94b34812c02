"""`python -m bench.survey_resume [ENTRIES]`: a survey of 100 entries, killed midway, resumed and run again.

The entries are the cheapest real audits, which is the hardest case for the rerun's ratio.
Time is the CPU seconds of all processes; memory is the peak of their summed resident sets.
`cost_of` would add up the peaks of audits that never run at the same time.
"""

import contextlib
import resource
import sys
import tempfile
import threading
from pathlib import Path
from typing import NamedTuple

import psutil

from bench.measure import from_tests

tiny_surveys = from_tests("tiny_surveys")
RERUN_TARGET = 0.1
MEMORY_TARGET = 1.25


class Run(NamedTuple):
    audited: set[str]
    cached: set[str]
    seconds: float
    mebibytes: float
    status: int


def cpu_seconds() -> float:
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def resident(root: psutil.Process) -> float:
    total = 0
    with contextlib.suppress(psutil.Error):
        for member in (root, *root.children(recursive=True)):
            with contextlib.suppress(psutil.Error):
                total += member.memory_info().rss
    return total / (1 << 20)


def measure(label: str, file: Path, kill_after: int | None = None) -> Run:
    began, samples, ended = cpu_seconds(), [0.0], threading.Event()
    audited: set[str] = set()
    cached: set[str] = set()
    with tiny_surveys.start(file, "--report-dir", file.parent / "out", cache=file.parent / "cache") as survey:
        root = psutil.Process(survey.pid)

        def sample() -> None:
            while not ended.wait(0.25):
                samples.append(resident(root))

        threading.Thread(target=sample, daemon=True).start()
        for line in survey.stdout:
            if line.startswith("["):
                (cached if "(cached)" in line else audited).add(line.split()[1])
            if len(audited) == kill_after:
                survey.kill()
    ended.set()
    run = Run(audited, cached, cpu_seconds() - began, max(samples), survey.returncode)
    print(
        f"{label:<10} {len(audited):4} audited {len(cached):4} cached {run.seconds:7.1f} s "
        f"{run.mebibytes:5.0f} MiB  status {run.status}",
        flush=True,
    )
    return run


def survey_of(folder: Path, entries: int) -> Path:
    models = [tiny_surveys.write_model(folder, f"m{number}") for number in range(entries)]
    return tiny_surveys.write_survey(folder, *models)


def main() -> int:
    entries = int(sys.argv[1]) if sys.argv[1:] else 100
    with tempfile.TemporaryDirectory() as scratch:
        one = measure("one model", survey_of(Path(scratch, "one"), 1))
        file = survey_of(Path(scratch, "many"), entries)
        killed = measure("killed", file, kill_after=entries // 2)
        resumed = measure("resumed", file)
        rerun = measure("unchanged", file)
    repeated = len(killed.audited & resumed.audited) + len(rerun.audited)
    memory = max(killed.mebibytes, resumed.mebibytes) / one.mebibytes
    ratio = rerun.seconds / (killed.seconds + resumed.seconds)
    print(f"{repeated} audits repeated; {memory:.2f} of one model's memory (target {MEMORY_TARGET})")
    print(f"the unchanged rerun takes {ratio:.3f} of the time (target {RERUN_TARGET})")
    whole = resumed.status == rerun.status == 0 and len(rerun.cached) == entries
    return int(not whole or repeated > 0 or memory > MEMORY_TARGET or ratio > RERUN_TARGET)


if __name__ == "__main__":
    sys.exit(main())
