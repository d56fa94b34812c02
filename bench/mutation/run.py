"""`python -m bench.mutation.run`: audit every planted fault and harmless rewrite, and score the findings."""

import argparse
import json
import random
import subprocess
import sys
import tempfile
import traceback
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import asdict, dataclass
from itertools import groupby
from pathlib import Path
from typing import Any

from bench.mutation.catalogue import beyond_short_texts, command, faults, rewrites, write_base
from bench.mutation.port import Port
from bench.mutation.programs import QUIRKS
from bench.mutation.setting_faults import SettingFault
from tokequiv.audit.options import AuditOptions
from tokequiv.audit.run import run_audit
from tokequiv.report.finding import Finding

MODES = ("files", "cmd")
PARTS = ("faults", "rewrites", "beyond")
HARMLESS = "harmless"
_AT_ONCE = 8
"""Candidates in one audit. They share the reference's answers, and nothing else."""
_TIMEOUT = 30


@dataclass(frozen=True)
class Result:
    name: str
    mode: str
    kind: str
    stage: str | None
    """None for what is harmless, and for a fault beyond short texts."""
    stages: list[str]
    """Of the new findings, the most frequent first."""
    minimal: bool
    replayed: int
    """The findings whose `replay` exits with 1."""
    findings: list[str]


def _replays(finding: Finding) -> bool:
    assert finding.replay[0] == "tokequiv"
    with tempfile.TemporaryDirectory() as elsewhere:
        done = subprocess.run([sys.executable, "-m", *finding.replay], cwd=elsewhere, capture_output=True)
    return done.returncode == 1 and b"Traceback" not in done.stderr


def _answer(port: Port, finding: Finding, item: Any) -> Any:
    try:
        return getattr(port, finding.op)(item, **finding.options)
    except BaseException as error:
        return type(error).__name__


def _is_minimal(finding: Finding, reference: Port, candidate: Port) -> bool:
    """On the bare engines the witness differs, and no longer does with any one element left out."""
    if list(finding.witness) not in (["text"], ["ids"]):  # the bare program has no other way to ask
        return True
    item = finding.witness.get("text", finding.witness.get("ids"))

    def differs(trial: Any) -> bool:
        return bool(_answer(reference, finding, trial) != _answer(candidate, finding, trial))

    places = range(0, len(item), 1 + len(item) // (50 if len(item) < 100_000 else 5))
    return differs(item) and not any(differs(item[:at] + item[at + 1 :]) for at in places)


def audit_group(names: Sequence[str], mode: str, profile: Any, seed: int) -> list[Result]:
    """The named faults and rewrites share one base."""
    planted: list[Any] = [
        each for each in (*faults(seed), *rewrites(), *beyond_short_texts()) if each.name in names
    ]
    with tempfile.TemporaryDirectory() as scratch:
        base = write_base(planted[0].base, Path(scratch, "base"))
        paths = [each.write(Path(scratch, str(number))) for number, each in enumerate(planted)]
        quirks = [getattr(each, "quirk", None) for each in planted]
        specs = [
            f"hf:{p}" if mode == "files" else f"cmd:{command(p, q)}"
            for p, q in zip(paths, quirks, strict=True)
        ]
        report = run_audit(AuditOptions((f"hf:{base}", *specs), profile=profile, timeout=_TIMEOUT))
        if report.errors:
            raise RuntimeError(f"{[each.name for each in planted]}: {report.errors}")
        reference = Port(base.read_text(encoding="utf-8"), None)
        results = []
        for each, path, quirk, source in zip(planted, paths, quirks, report.sources[1:], strict=True):
            found = [f for f in report.findings if f.candidate == source.id and f.status == "new"]
            found.sort(key=lambda finding: -finding.count)
            stage = getattr(each, "stage", None)
            candidate = Port(path.read_text("utf-8"), QUIRKS.get(quirk or "")) if found and stage else None
            results.append(
                Result(
                    each.name,
                    mode,
                    getattr(each, "kind", HARMLESS),
                    stage,
                    [finding.stage for finding in found],
                    all(_is_minimal(finding, reference, candidate) for finding in found)
                    if candidate
                    else True,
                    sum(map(_replays, found)),
                    [f"{f.id} {f.count} {f.stage} {f.replay[4:]!a:.150} {f.cause!a:.140}" for f in found],
                )
            )
        return results


def _groups(planted: Sequence[Any], modes: Sequence[str]) -> Iterator[tuple[list[str], str]]:
    for mode in modes:
        fitting = [each for each in planted if mode == "cmd" or not getattr(each, "quirk", None)]
        # A program switches saved settings off, and gives no offsets.
        fitting = [each for each in fitting if mode == "files" or not isinstance(each, SettingFault)]
        for _, of_base in groupby(sorted(fitting, key=lambda each: each.base), lambda each: each.base):
            members = list(of_base)
            count = -(-len(members) // _AT_ONCE)
            yield from (([each.name for each in members[start::count]], mode) for start in range(count))


def figures(results: Sequence[Result]) -> dict[str, tuple[int, int]]:
    planted = [each for each in results if each.stage]
    found = [each for each in planted if each.stages]
    harmless = [each for each in results if each.kind == HARMLESS]
    beyond = [each for each in results if each.kind != HARMLESS and not each.stage]
    return {
        "found": (len(found), len(planted)),
        "right stage": (sum(each.stages[0] == each.stage for each in found), len(planted)),
        "at most two findings": (sum(len(each.stages) <= 2 for each in found), len(planted)),
        "minimal witnesses": (sum(each.minimal for each in found), len(found)),
        "rewrites without a finding": (sum(not each.stages for each in harmless), len(harmless)),
        "beyond short texts, found": (sum(bool(each.stages) for each in beyond), len(beyond)),
        "in at most two findings": (sum(0 < len(each.stages) <= 2 for each in beyond), len(beyond)),
        "findings that replay": (sum(each.replayed for each in results), sum(len(r.stages) for r in results)),
    }


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0, help="picks the merges, tokens and scores that change")
    parser.add_argument(
        "--sample", type=int, help="this many faults, and a quarter as many of each other kind"
    )
    parser.add_argument("--only", nargs="+", default=[""], help="names that hold one of these")
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--modes", nargs="+", choices=MODES, default=MODES)
    parser.add_argument("--profile", default="default")
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--log", type=Path, help="append each result here, as a line of JSON")
    arguments = parser.parse_args()
    planted: list[Any] = []
    lists: list[Sequence[Any]] = [
        faults(arguments.seed),
        rewrites(),
        beyond_short_texts(),
    ]
    for listed, share in (
        (lists[PARTS.index(part)], 1 if part == "faults" else 4) for part in arguments.parts
    ):
        chosen = [each for each in listed if any(part in each.name for part in arguments.only)]
        size = min(len(chosen), arguments.sample // share if arguments.sample else len(chosen))
        planted += random.Random(arguments.seed).sample(chosen, size)
    results: list[Result] = []
    broken = False
    with ProcessPoolExecutor(arguments.jobs, max_tasks_per_child=1) as pool:
        groups = _groups(planted, arguments.modes)
        for future in [
            pool.submit(audit_group, *group, arguments.profile, arguments.seed) for group in groups
        ]:
            if error := future.exception():
                traceback.print_exception(error)
                broken = True
                continue
            results += future.result()
            if arguments.log:
                with arguments.log.open("a") as log:
                    log.writelines(json.dumps(asdict(each)) + "\n" for each in future.result())
    for mode in arguments.modes:
        scored = figures([each for each in results if each.mode == mode])
        print(f"{mode}: " + "; ".join(f"{name} {part} of {whole}" for name, (part, whole) in scored.items()))
    wrong = [each for each in results if (each.kind == HARMLESS) == bool(each.stages)]
    for each in wrong:
        print(f"{'false alarm' if each.stages else 'missed'} ({each.mode}): {each.name}")
    for each in (each for each in results if each.replayed < len(each.stages)):
        print(f"does not replay ({each.mode}): {each.name}")
        broken = True
    through_cmd = figures([each for each in results if each.mode == "cmd"])["found"]
    excused = through_cmd[0] >= 0.98 * through_cmd[1]
    return int(broken or any(each.mode == "files" or not each.stage or not excused for each in wrong))


if __name__ == "__main__":
    sys.exit(main())
