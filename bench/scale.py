"""`python -m bench.scale`: how an audit's time and memory grow with the vocabulary and with mismatches."""

import json
import sys
import tempfile
from pathlib import Path

from bench.measure import cost_of_check, real

MOST_BYTES = 2_000_000_000
MOST_SLOWDOWN = 2.0


def main() -> int:
    costs, sizes = {}, {}
    for name in ("mistral", "gemma3"):
        path = real.tokenizer_json(name)
        costs[name] = cost = cost_of_check(f"hf:{path}", f"hf:{path}")
        sizes[name] = len(json.loads(path.read_bytes())["model"]["vocab"])
        print(
            f"{name}, {sizes[name]:,} tokens: {cost.seconds:.1f} s, {cost.cpu_seconds:.1f} CPU s, "
            f"{cost.peak_bytes / 1e9:.2f} GB"
        )
    time_growth = costs["gemma3"].cpu_seconds / costs["mistral"].cpu_seconds
    size_growth = sizes["gemma3"] / sizes["mistral"]
    print(f"{size_growth:.1f} times the vocabulary takes {time_growth:.1f} times the CPU time")

    clean = real.tokenizer_json("mistral")
    content = json.loads(clean.read_bytes())
    del content["normalizer"]["normalizers"][0], content["decoder"]["decoders"][0]
    with tempfile.TemporaryDirectory() as scratch:
        faulty = Path(scratch, "tokenizer.json")
        faulty.write_text(json.dumps(content), encoding="utf-8")
        cost = cost_of_check(f"hf:{clean}", f"hf:{faulty}", "--report-dir", scratch, status=1)
        findings = json.loads(Path(scratch, "report.json").read_bytes())["findings"]
    slowdown = cost.cpu_seconds / costs["mistral"].cpu_seconds
    count = sum(each["count"] for each in findings)
    print(f"{count:,} mismatches: {slowdown:.2f} times the CPU time of none")
    return int(
        costs["gemma3"].peak_bytes > MOST_BYTES or time_growth > size_growth or slowdown > MOST_SLOWDOWN
    )


if __name__ == "__main__":
    sys.exit(main())
