"""`python -m bench.proofs.planted`: `tokequiv prove` on the benchmark's faults in files, and its rewrites."""

import argparse
import json
import subprocess
import sys
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from bench.mutation.catalogue import Fault, Rewrite, faults, rewrites, write_base
from bench.mutation.setting_faults import SETTING_FAULTS, SettingFault

_RESULTS = ("proved", "witness", "undecided")
_LEAST_PROVED = 36
_FAULT, _REWRITE = "encoding faults", "harmless rewrites"


def _subjects(seed: int) -> list[Fault | Rewrite | SettingFault]:
    in_files = [each for each in faults(seed) if each.quirk is None]
    return [*rewrites(), *(each for each in SETTING_FAULTS if each.kind == "saved"), *in_files]


def _tokequiv(*arguments: object) -> int:
    command = [sys.executable, "-m", "tokequiv", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, check=False).returncode


def _tried(seed: int, number: int) -> tuple[str, str, str, bool]:
    """Its name, its group, the result, and whether the prover's own leads gave the witness."""
    subject = _subjects(seed)[number]
    group = _REWRITE if isinstance(subject, Rewrite) else _FAULT
    if isinstance(subject, Fault) and subject.witness().op == "decode":
        group = "faults planted for decoding"
    with TemporaryDirectory() as scratch:
        folder = Path(scratch)
        files = write_base(subject.base, folder / "a"), subject.write(folder / "b")
        result = _RESULTS[_tokequiv("prove", *files, "--report-dir", folder / "report")]
        findings = json.loads((folder / "report" / "report.json").read_bytes())["findings"]
        if findings and _tokequiv(*findings[0]["replay"][1:]) != 1:
            result = "a witness that does not replay"
    return subject.name, group, result, any("proof" in each["checks"] for each in findings)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0, help="picks the merges, tokens and scores that change")
    parser.add_argument("--jobs", type=int, default=1)
    arguments = parser.parse_args()
    counts: Counter[tuple[str, str]] = Counter()
    led = 0
    with ProcessPoolExecutor(arguments.jobs) as pool:
        numbers = range(len(_subjects(arguments.seed)))
        for name, group, result, by_lead in pool.map(partial(_tried, arguments.seed), numbers):
            print(f"{name}: {result}{', by the search' * (result == 'witness' and not by_lead)}", flush=True)
            counts[group, result] += 1
            led += by_lead and group == _FAULT
    for (group, result), count in sorted(counts.items()):
        print(f"{group}: {result} {count}")
    print(f"{led} of the encoding faults were shown by the prover's own leads.")
    wrong = [key for key in counts if key[0] == _FAULT and key[1] != "witness"]
    return int(bool(wrong or counts[_REWRITE, "witness"]) or counts[_REWRITE, "proved"] < _LEAST_PROVED)


if __name__ == "__main__":
    sys.exit(main())
