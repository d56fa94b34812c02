"""Audits each subject, prints the findings that have no verdict yet, and scores the rest."""

import argparse
import sys
from concurrent.futures import ProcessPoolExecutor, as_completed
from pathlib import Path

import msgspec

from bench.causes.subjects import PARTS, Audited, audited
from bench.causes.verdicts import key_of, of_faults, of_ports, verdicts_on


def _audits(names: list[str], profile: str, jobs: int, log: Path | None) -> list[Audited]:
    lines = log.read_bytes().splitlines() if log and log.exists() else []
    done = {each.name: each for each in (msgspec.json.decode(line, type=Audited) for line in lines)}
    with ProcessPoolExecutor(jobs, max_tasks_per_child=1) as pool:
        for future in as_completed(
            [pool.submit(audited, each, profile) for each in names if each not in done]
        ):
            done[future.result().name] = future.result()
            if log:
                with log.open("ab") as file:
                    file.write(msgspec.json.encode(future.result()) + b"\n")
    return [done[name] for name in names]


def _print_unjudged(audits: list[Audited]) -> int:
    verdicts = verdicts_on(audits)
    unjudged = [
        (audit.name, finding)
        for audit in audits
        for finding, verdict in zip(audit.findings, verdicts[audit.name], strict=True)
        if not verdict
    ]
    for name, each in unjudged:
        print(f'no verdict: ["{name}".{key_of(each)}] ({each.confidence}) {each.shown}')
        print(f"    cause: {each.cause}\n    when: {each.when}\n    fix: {each.fix}")
    return len(unjudged)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=["ports", "held-out"])
    parser.add_argument("--only", nargs="+", default=[""], help="names that hold one of these")
    parser.add_argument("--profile", default="default")
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--log", type=Path, help="keep each audit here, and skip those that it has")
    arguments = parser.parse_args()
    is_met = True
    for part in arguments.parts:
        names = [name for name in PARTS[part] if any(each in name for each in arguments.only)]
        audits = _audits(names, arguments.profile, arguments.jobs, arguments.log)
        unjudged, figures = _print_unjudged(audits), (of_ports if part == "ports" else of_faults)(audits)
        for each in figures:
            print(f"{part}: {each.name}: {each.part}/{each.whole}{'' if each.is_met else ' (missed)'}")
        is_met = is_met and not unjudged and all(each.is_met for each in figures)
    return int(not is_met)


if __name__ == "__main__":
    sys.exit(main())
