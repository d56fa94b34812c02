"""`python -m bench.proofs.soak`: the prover's property tests, with one seed after another."""

import argparse
import os
import re
import subprocess
import sys
import time
from pathlib import Path

_TESTS = Path(__file__).parents[2] / "tests" / "prove" / "test_against_the_engine.py"
_SCALE = 4
"""Times as many examples as CI has. Hypothesis starts with the simplest, so a short run says little."""


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=60)
    parser.add_argument("--seed", type=int, default=1, help="the first; CI has 0")
    arguments = parser.parse_args()
    began, seed, pairs = time.monotonic(), arguments.seed, 0
    while (minutes := (time.monotonic() - began) / 60) < arguments.minutes:
        settings = {"PROOF_SEED": seed, "PROOF_SCALE": _SCALE, "TOKEQUIV_TEST_ALL": 1}
        environment = os.environ | {name: str(value) for name, value in settings.items()}
        command = [sys.executable, "-m", "pytest", "--hypothesis-show-statistics", str(_TESTS)]
        done = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
        if done.returncode:
            print(
                done.stdout, done.stderr, f"Failed with seed {seed}, after {minutes:.0f} minutes.", sep="\n"
            )
            return 1
        pairs += sum(map(int, re.findall(r"(\d+) passing", done.stdout)))
        print(f"seed {seed}: {pairs:,} pairs so far", flush=True)
        seed += 1
    print(f"The prover and the engine agreed on {pairs:,} pairs, in {minutes:.0f} minutes.")
    return 0


if __name__ == "__main__":
    sys.exit(main())
