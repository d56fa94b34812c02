"""`python -m bench.proofs.speed`: whole runs of `tokequiv prove`, beside llama.cpp's own script on gpt2.

It needs what `bench.speed` needs, and tiktoken.
"""

import sys
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from bench.measure import cost_of, from_tests, real
from bench.speed import cost_of_their_script

_RUNS = 3
_MOST = {"gpt2": 1 / 20, "mistral": 1 / 5}


def main() -> int:
    missed = False
    with TemporaryDirectory() as scratch:
        pairs = [
            ("gpt2", real.gguf("gpt-2")),
            ("gpt2", real.model("gpt2") / "vocab.json"),
            ("gpt2", from_tests("derived").write_ranks("gpt2", Path(scratch))),
            ("mistral", real.mistral_file()),
        ]
        theirs = cost_of_their_script().seconds
        print(f"test-tokenizer-random.py: {theirs:.1f} s")
        for name, other in pairs:
            command = [sys.executable, "-m", "tokequiv", "prove", real.tokenizer_json(name), other]
            ours = median(cost_of(command).seconds for _ in range(_RUNS))
            print(
                f"{name} with {other.name}: {ours:.2f} s, ratio {ours / theirs:.3f} (at most {_MOST[name]})"
            )
            missed |= ours > _MOST[name] * theirs
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
