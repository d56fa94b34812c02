"""`python -m bench.gguf_read`: Gemma 4's metadata, read by tokequiv and by gguf.GGUFReader.

Each reader runs in a fresh process. Time is CPU seconds after imports; memory is the process's peak.
"""

import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

SPEED_TARGET = 20
MEMORY_TARGET = 0.25
TOKENS = "tokenizer.ggml.tokens"


def measure(reader: str, path: Path) -> tuple[float, float, int]:
    if reader == "tokequiv":
        from tokequiv.formats.gguf_metadata import read_metadata

        start = time.process_time()
        tokens = len(read_metadata(path).values[TOKENS])
    else:
        from gguf import GGUFReader

        start = time.process_time()
        tokens = len(GGUFReader(path).fields[TOKENS].data)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return time.process_time() - start, peak / (1 << 20 if sys.platform == "darwin" else 1 << 10), tokens


def main() -> int:
    from bench.measure import real  # here, or the readers' processes would load pytest too

    results = []
    for reader in ("tokequiv", "GGUFReader"):
        with ProcessPoolExecutor(1, get_context("spawn")) as pool:
            results.append(pool.submit(measure, reader, real.gguf("gemma-4")).result())
        print("{:<11} {:6.2f} s {:6.0f} MiB {} tokens".format(reader, *results[-1]), flush=True)
    ours, theirs = results
    speed, memory = theirs[0] / ours[0], ours[1] / theirs[1]
    print(
        f"{speed:.0f} times as fast (target {SPEED_TARGET}), in {memory:.2f} of the memory ({MEMORY_TARGET})"
    )
    return int(speed < SPEED_TARGET or memory > MEMORY_TARGET or ours[2] != theirs[2])


if __name__ == "__main__":
    sys.exit(main())
