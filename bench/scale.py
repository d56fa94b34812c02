"""`python -m bench.scale`: how the time and memory of an audit with findings grow with the vocabulary."""

import json
import sys
import tempfile
from pathlib import Path

from bench.measure import cost_of_check, real

MOST_BYTES = 1_500_000_000


def write_faulty_copy(clean: Path, faulty: Path) -> int:
    """It has a step too many and a merge too few. Returns the size of the vocabulary."""
    content = json.loads(clean.read_bytes())
    content["normalizer"] = {"type": "Sequence", "normalizers": [{"type": "NFC"}, content["normalizer"]]}
    del content["model"]["merges"][0]
    faulty.write_text(json.dumps(content, ensure_ascii=False), encoding="utf-8")
    return len(content["model"]["vocab"])


def main() -> int:
    costs, for_each_token = {}, {}
    for name in ("mistral", "gemma3"):
        with tempfile.TemporaryDirectory() as scratch:
            clean, faulty = real.tokenizer_json(name), Path(scratch, "tokenizer.json")
            size = write_faulty_copy(clean, faulty)
            costs[name] = cost = cost_of_check(f"hf:{clean}", f"hf:{faulty}", "--no-cache", status=1)
        for_each_token[name] = cost.cpu_seconds / size
        print(
            f"{name}, {size:,} tokens: {cost.seconds:.1f} s, {cost.cpu_seconds:.1f} CPU s, "
            f"{cost.bytes_at_once / 1e9:.2f} GB at once, {cost.peak_bytes / 1e9:.2f} GB as a sum of peaks"
        )
    ratio = for_each_token["gemma3"] / for_each_token["mistral"]
    print(f"Gemma 3 takes {ratio:.2f} of Mistral's CPU time for each token (at most 1)")
    return int(costs["gemma3"].bytes_at_once > MOST_BYTES or ratio > 1)


if __name__ == "__main__":
    sys.exit(main())
