"""`python -m bench.accepting`: accept files keep real pairs green on other seeds, and hide no fault."""

import argparse
import shutil
import sys
import tempfile
from pathlib import Path

from bench.measure import from_tests, real
from bench.mutation.catalogue import faults

auditing = from_tests("auditing")
_FOLDER_ENGINES = {
    "gpt2": ["js"],
    "bert": ["js"],
    "t5": ["spm", "js"],
    "xlmr": ["spm"],
    "mistral": ["js", "transformers"],
}
MODELS = ("gpt2", "bert", "t5", "mistral", "llama3", "qwen3", "xlmr")


def sources_of(name: str) -> list[str]:
    sources = [f"{engine}:{real.model(name)}" for engine in ("hf", *_FOLDER_ENGINES.get(name, ()))]
    sources += [f"llamacpp:{real.gguf(real.GGUFS[name])}"] if name in real.GGUFS else []
    return sources + ([f"spm:{real.mistral_file()}"] if name == "mistral" else [])


def stays_green(name: str, folder: Path, seeds: int, profile: str) -> bool:
    accept = folder / f"{name}.toml"
    report = auditing.audit(*sources_of(name), profile="default", accept=accept, update_accepted=True)
    accepted = sum(each.status == "accepted" for each in report.findings)
    print(f"{name}: {report.verdict} with {accepted} accepted", *report.errors, flush=True)
    green = 0
    for seed in range(1, seeds + 1):
        again = auditing.audit(*sources_of(name), profile=profile, accept=accept, seed=seed)
        green += again.verdict == "agree" and not again.stale
        for finding in auditing.new_findings(again):
            print(f"  seed {seed}, {finding.candidate}: {finding.witness!a:.80} {finding.cause}", flush=True)
    print(f"{name}: green on {green} of {seeds} other seeds", flush=True)
    return report.verdict == "agree" and green == seeds


def hides_nothing(folder: Path) -> bool:
    """Each gpt2 fault, in the file that transformers.js loads. Red in a few cases is red in all."""
    model, accept = real.model("gpt2"), folder / "js.toml"
    auditing.audit(f"hf:{model}", f"js:{model}", profile="default", accept=accept, update_accepted=True)
    planted = [fault for fault in faults() if fault.base == "gpt2" and not fault.quirk]
    left = {f"js:{fault.write(folder / fault.name)}": fault.name for fault in planted}
    for name in left.values():
        shutil.copy(model / "tokenizer_config.json", folder / name)
    for cases in ("same_", "text_edges or hazards or added_tokens", None):
        specs = list(left)
        for group in (specs[start : start + 10] for start in range(0, len(specs), 10)):
            report = auditing.audit(f"hf:{model}", *group, profile="default", accept=accept, cases=cases)
            red = {finding.candidate for finding in auditing.new_findings(report)}
            for spec, source in zip(group, report.sources[1:], strict=True):
                if source.id in red:
                    del left[spec]
    print(f"js: {len(planted) - len(left)} of {len(planted)} planted faults turn the run red", *left.values())
    return not left


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=[*MODELS, "planted"], help="models, or `planted`")
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--profile", default="default", help="for the other seeds")
    parser.add_argument("--keep", type=Path, help="a folder for the accept files")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = arguments.keep or Path(scratch)
        results = [
            hides_nothing(folder)
            if part == "planted"
            else stays_green(part, folder, arguments.seeds, arguments.profile)
            for part in arguments.parts
        ]
    return int(not all(results))


if __name__ == "__main__":
    sys.exit(main())
