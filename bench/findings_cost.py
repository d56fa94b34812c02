"""`python -m bench.findings_cost`: what a planted fault adds to the time of its model's clean audit."""

import argparse
import json
import random
import sys
import tempfile
from functools import cache
from pathlib import Path

from bench.measure import cost_of_check
from bench.mutation.catalogue import command, faults, write_base

MOST = 3.0


def _candidate(mode: str, path: Path, quirk: str | None = None) -> str:
    return f"hf:{path}" if mode == "files" else f"cmd:{command(path, quirk)}"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sample", type=int, help="this many faults")
    parser.add_argument("--seed", type=int, default=0, help="picks the sample")
    parser.add_argument("--only", nargs="+", default=[""], help="names that hold one of these")
    parser.add_argument("--modes", nargs="+", choices=("files", "cmd"), default=("files", "cmd"))
    arguments = parser.parse_args()
    chosen = [each for each in faults() if any(part in each.name for part in arguments.only)]
    chosen = random.Random(arguments.seed).sample(chosen, min(len(chosen), arguments.sample or len(chosen)))
    ratios = []
    with tempfile.TemporaryDirectory() as scratch:
        base_of = cache(lambda name: write_base(name, Path(scratch, name)))

        @cache
        def clean_seconds(name: str, mode: str) -> float:
            return cost_of_check(f"hf:{base_of(name)}", _candidate(mode, base_of(name)), "--no-cache").seconds

        for fault in chosen:
            path = fault.write(folder := Path(scratch, fault.name))
            for mode in (each for each in arguments.modes if each == "cmd" or not fault.quirk):
                sources = f"hf:{base_of(fault.base)}", _candidate(mode, path, fault.quirk)
                cost = cost_of_check(*sources, "--no-cache", "--report-dir", folder / "report", status=1)
                findings = json.loads((folder / "report" / "report.json").read_bytes())["findings"]
                if not any(each["kind"] in ("crash", "hang") for each in findings):
                    ratios.append(ratio := cost.seconds / clean_seconds(fault.base, mode))
                    print(f"{fault.name} ({mode}): {cost.seconds:.1f} s, {ratio:.1f} times", flush=True)
    within = sum(each <= MOST for each in ratios)
    print(f"{within} of {len(ratios)} take at most {MOST:g} times the clean audit.")
    return int(max(ratios, default=0) > MOST)


if __name__ == "__main__":
    sys.exit(main())
