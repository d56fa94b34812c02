"""Accepts each pair's differences in the quick profile, runs it on other seeds, and then makes it worse."""

import argparse
import shutil
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from random import Random

from bench.accepting.pairs import PAIRS, RealPair
from bench.accepting.trial import Result, Trials, trials
from bench.accepting.worse import aimed_at, from_quirk
from bench.measure import real
from bench.mutation.bases import load_base, write_tokenizer
from bench.mutation.catalogue import faults
from bench.mutation.edits import edited
from bench.mutation.programs import QUIRKS
from tokequiv.audit.options import AuditOptions
from tokequiv.audit.run import run_audit
from tokequiv.formats.accept_file import read_entries
from tokequiv.ops.decode import Decode
from tokequiv.ops.encode import Encode

PARTS = ("seeds", "aimed", "mutations")


def _is_green(pair: RealPair, accept: Path, **options: object) -> bool:
    report = run_audit(AuditOptions(pair.sources, accept=accept, **options))
    for finding in (each for each in report.findings if each.status == "new"):
        print(f"{pair} {options}: {finding.count} like {finding.witness!a:.100} {finding.cause}", flush=True)
    return report.verdict == "agree" and not report.stale


def _aimed(running: Trials, accept: Path) -> Iterator[tuple[str, Result]]:
    for entry in read_entries(accept):
        for worse in aimed_at(entry, running.ids_of, Random(entry.id)):
            yield worse.name, running.with_hooks(worse)


def _mutations(running: Trials, pair: RealPair, folder: Path) -> Iterator[tuple[str, Result]]:
    """A fault of a file is planted where the candidate loads a tokenizer.json, and a quirk around any."""
    shutil.copytree(real.model(pair.model), folder)
    for fault in (each for each in faults() if each.base == pair.model):
        quirk = QUIRKS.get(fault.quirk or "")
        in_file = not quirk or (quirk.loaded and not quirk.text)
        if in_file and not pair.loads_tokenizer_json:
            continue
        witness = fault.witness()
        op = (Encode if witness.op == "encode" else Decode).with_options(witness.options)
        item = witness.text if witness.ids is None else witness.ids
        if in_file:
            text = quirk and edited(load_base(fault.base).text, quirk.loaded)
            yield (
                fault.name,
                running.with_file(write_tokenizer(text, folder) if text else fault.write(folder), (op, item)),
            )
        elif worse := from_quirk(fault.name, quirk, op, item):
            yield fault.name, running.with_hooks(worse)


def measure(pair: RealPair, parts: list[str], seeds: int, keep: Path | None) -> Counter[tuple[str, str]]:
    counts: Counter[tuple[str, str]] = Counter()
    start = time.monotonic()
    with tempfile.TemporaryDirectory() as scratch:
        accept = (keep or Path(scratch)) / f"{pair}.toml"
        runs = [] if accept.exists() else [("update", {"profile": "quick", "update_accepted": True})]
        if "seeds" in parts:
            runs += [("seeds", {"profile": "quick", "seed": seed}) for seed in range(1, seeds + 1)]
            runs += [("default profile", {"seed": seeds + 1})]
        for part, options in runs:
            counts[part, "green" if _is_green(pair, accept, **options) else "RED"] += 1
        counts["entries", "written"] = len(read_entries(accept))
        if set(parts) != {"seeds"}:
            with trials(pair, accept) as running:
                starts_green = running.is_green()  # if not, any change would count as caught
                counts["control", "green" if starts_green else "RED"] += 1
                made = {
                    "aimed": _aimed(running, accept),
                    "mutations": _mutations(running, pair, Path(scratch, "m")),
                }
                for part in (each for each in parts if starts_green and each in made):
                    for name, result in made[part]:
                        counts[part, result] += 1
                        if result.isupper():
                            print(f"{pair} {result}: {name}", flush=True)
    print(f"{pair} ({time.monotonic() - start:.0f} s): {_told(counts)}", flush=True)
    return counts


def _told(counts: Counter[tuple[str, str]]) -> str:
    return "; ".join(f"{part} {result} {count}" for (part, result), count in sorted(counts.items()))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", default=[""], help="pairs whose names hold one of these")
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--keep", type=Path, help="a folder for the accept files; one that is there is used")
    given = parser.parse_args()
    chosen = [pair for pair in PAIRS if any(part in str(pair) for part in given.only)]
    with ProcessPoolExecutor(given.jobs, max_tasks_per_child=1) as pool:
        each = pool.map(partial(measure, parts=given.parts, seeds=given.seeds, keep=given.keep), chosen)
        total = sum(each, Counter())
    print(f"{len(chosen)} pairs: {_told(total)}")
    return int(any(result.isupper() for _, result in total))


if __name__ == "__main__":
    sys.exit(main())
