"""Peak memory of an audit on a corpus, and on one ten times its size: python bench/corpus_memory.py [MB]"""

import contextlib
import json
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil

from tokequiv.inputs.corpora import shipped

MOST_GROWTH = 1.1


def write_corpus(path: Path, size: int) -> None:
    """Texts that never repeat, so that no cache hides what is kept of each."""
    words = [word for entry in shipped("prose") for word in entry.text.split()]
    chance = random.Random(0)
    with path.open("wb") as file:
        while file.tell() < size:
            text = " ".join(chance.choices(words, k=40))
            file.write(json.dumps({"text": text}, ensure_ascii=False).encode() + b"\n")


def peak_bytes(corpus: Path) -> int:
    """The sum of the largest resident sizes seen of the audit and of each of its workers."""
    line = ["-m", "tokequiv", "check", "hf:demo", "spm:demo", "--profile=quick", f"--corpus={corpus}"]
    peaks: dict[int, int] = {}
    with psutil.Popen([sys.executable, *line], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as audit:
        while audit.poll() is None:
            with contextlib.suppress(psutil.Error):
                for process in (audit, *audit.children()):
                    peaks[process.pid] = max(peaks.get(process.pid, 0), process.memory_info().rss)
            time.sleep(0.1)
    if audit.returncode:
        sys.exit(f"The audit ended with status {audit.returncode}.")
    return sum(peaks.values())


def main() -> int:
    usual = float(sys.argv[1]) if sys.argv[1:] else 1.0
    peaks = []
    with tempfile.TemporaryDirectory() as folder:
        for megabytes in (usual, 10 * usual):
            write_corpus(corpus := Path(folder) / "corpus.jsonl", int(megabytes * 1e6))
            peaks.append(peak_bytes(corpus))
            print(f"corpus of {megabytes:g} MB: peak of {peaks[-1] / 1e6:.0f} MB", flush=True)
    print(f"ratio {peaks[1] / peaks[0]:.2f} (at most {MOST_GROWTH})")
    return int(peaks[1] / peaks[0] > MOST_GROWTH)


if __name__ == "__main__":
    sys.exit(main())
