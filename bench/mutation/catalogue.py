"""Every fault and rewrite of the benchmark. `python -m bench.mutation.catalogue [SEED]` proves the faults."""

import argparse
import shlex
import sys
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from bench.mutation import (
    further_quirks,
    held_out,
    labelled_quirks,
    model_faults,
    quirks,
    text_faults,
    token_faults,
)
from bench.mutation.bases import load_base, write_base, write_tokenizer
from bench.mutation.harmless import REWRITES, Rewrite
from bench.mutation.proof import Unproven, Witness, candidate_text, plant
from bench.mutation.servers import ENTRIES, is_proven
from bench.mutation.setting_faults import SETTING_FAULTS, SettingFault

__all__ = ["Fault", "Rewrite", "Witness", "command", "faults", "prove", "rewrites", "write_base"]

_PLANS = {
    plan.name: plan
    for module in (model_faults, text_faults, token_faults, quirks, labelled_quirks, further_quirks, held_out)
    for plan in module.TABLE.plans
}
LABELS = {
    "labelled": labelled_quirks.TABLE.labels | further_quirks.TABLE.labels,
    "held-out": held_out.TABLE.labels,
}
"""The programs that come with their true cause, by part of `bench.causes`."""


@dataclass(frozen=True)
class Fault:
    name: str
    base: str
    kind: str
    stage: str
    quirk: str | None
    seed: int

    def write(self, folder: Path) -> Path:
        """Write the candidate's tokenizer.json. A quirk's is the same as its base's."""
        plan = _PLANS[self.name]
        edit = plant(plan, self.seed)[0] if plan.quirk is None else None
        return write_tokenizer(candidate_text(load_base(self.base), edit), folder)

    def witness(self) -> Witness:
        return plant(_PLANS[self.name], self.seed)[1]


@dataclass(frozen=True)
class Served:
    """A subclass of `Server`, on its base's own files."""

    name: str
    base: str
    kind: str

    @property
    def quirk(self) -> str:
        return self.name

    def write(self, folder: Path) -> Path:
        return write_base(self.base, folder)

    def is_proven(self) -> bool:
        with TemporaryDirectory() as scratch:
            return self.kind == "harmless" or is_proven(ENTRIES[self.name], self.write(Path(scratch)))


def faults(seed: int = 0, *, part: str | None = None) -> list[Fault]:
    """The same names for every seed; the seed picks the merges, tokens and scores that change.

    With `part`, they are the programs that have those LABELS.
    """
    return [
        Fault(plan.name, plan.base, plan.kind, plan.stage, plan.name if plan.quirk else None, seed)
        for plan in _PLANS.values()
        if part == next((name for name, labels in LABELS.items() if plan.name in labels), None)
    ]


def rewrites() -> list[Rewrite]:
    return list(REWRITES)


def beyond_short_texts() -> list[Served | SettingFault]:
    """Faults of state, length, time, offsets and serving, and harmless ports that are built like them."""
    return [*(Served(each.name, each.base, each.kind) for each in ENTRIES.values()), *SETTING_FAULTS]


def command(path: Path, quirk: str | None = None) -> str:
    """The command line, without `cmd:`, of a program that serves this file."""
    program = Path(__file__).resolve().with_name("program.py")
    return shlex.join([sys.executable, str(program), str(path), *filter(None, [quirk])])


def prove(fault: Fault) -> bool:
    try:
        fault.witness()
    except Unproven:
        return False
    return True


def main() -> int:
    parser = argparse.ArgumentParser(description="Prove every planted fault, and count them.")
    parser.add_argument("seed", nargs="?", type=int, default=0)
    planted = [*faults(parser.parse_args().seed), *(each for part in LABELS for each in faults(part=part))]
    unproven = [fault.name for fault in planted if not prove(fault)]
    for label in ("base", "kind", "stage"):
        counts = Counter(getattr(fault, label) for fault in planted)
        print(f"by {label}: " + ", ".join(f"{name} {count}" for name, count in counts.most_common()))
    in_program = sum(fault.quirk is not None for fault in planted)
    print(f"{len(planted) - in_program} faults in files, {in_program} quirks, {len(REWRITES)} rewrites")
    print(f"{len(planted) - len(unproven)} of {len(planted)} proven")
    unproven += [each.name for each in beyond_short_texts() if not each.is_proven()]
    counts = Counter(each.kind for each in beyond_short_texts())
    print("beyond short texts: " + ", ".join(f"{name} {count}" for name, count in counts.most_common()))
    for name in unproven:
        print(f"not proven: {name}")
    return 1 if unproven else 0


if __name__ == "__main__":
    sys.exit(main())
