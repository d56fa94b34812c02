"""`python -m bench.corpus_memory [MB]`: an audit's peak memory on a corpus, and on one ten times its size."""

import json
import random
import sys
import tempfile
from pathlib import Path

from bench.measure import cost_of_check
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


def main() -> int:
    usual = float(sys.argv[1]) if sys.argv[1:] else 1.0
    peaks = []
    with tempfile.TemporaryDirectory() as folder:
        for megabytes in (usual, 10 * usual):
            write_corpus(corpus := Path(folder) / "corpus.jsonl", int(megabytes * 1e6))
            peaks.append(
                cost_of_check("hf:demo", "spm:demo", "--profile=quick", "--corpus", corpus).peak_bytes
            )
            print(f"corpus of {megabytes:g} MB: peak of {peaks[-1] / 1e6:.0f} MB", flush=True)
    print(f"ratio {peaks[1] / peaks[0]:.2f} (at most {MOST_GROWTH})")
    return int(peaks[1] / peaks[0] > MOST_GROWTH)


if __name__ == "__main__":
    sys.exit(main())
