"""What is audited: each published port on the models that it loads, and faults with a labelled cause."""

import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bench.measure import real
from bench.mutation.catalogue import LABELS, command, faults, write_base
from tokequiv.audit.options import AuditOptions
from tokequiv.audit.run import run_audit

_WRAPPERS = "py:examples.published_ports"
_PORTS = {
    "onnxruntime-extensions": (f"{_WRAPPERS}:OnnxRuntimeExtensions", "t5 mistral smollm2"),
    "flash-tokenizer": (f"{_WRAPPERS}:FlashTokenizer", "bert"),
    "tokie": (f"{_WRAPPERS}:Tokie", "smollm2 bert gpt2 xlmr t5 mistral"),
    "kitoken": (f"{_WRAPPERS}:Kitoken", "t5 bert smollm2 gpt2 mistral"),
    "tokenizers-1": ("hf@1.0.0:{folder}", "gpt2 bert t5 mistral"),
}
PARTS = {
    "ports": [f"{port}.{model}" for port, (_, models) in _PORTS.items() for model in models.split()],
    **{part: list(labels) for part, labels in LABELS.items()},
}
_TIMEOUT = 30


@dataclass(frozen=True)
class Told:
    """What a reader is given of one finding."""

    cause: str
    when: str | None
    fix: str | None
    confidence: str
    shown: str
    """The witness and both answers, cut short."""


@dataclass(frozen=True)
class Audited:
    name: str
    seconds: int
    findings: list[Told]


def _sources(name: str, scratch: Path) -> tuple[str, str]:
    if name in PARTS["ports"]:
        port, _, model = name.partition(".")
        return f"hf:{real.model(model)}", _PORTS[port][0].format(folder=real.model(model))
    fault = next(each for part in LABELS for each in faults(part=part) if each.name == name)
    program = command(fault.write(scratch / "port"), fault.quirk)
    return f"hf:{write_base(fault.base, scratch / 'base')}", f"cmd:{program}"


def _short(value: Any) -> str:
    text = ascii(value)
    return text if len(text) <= 100 else f"{text[:60]}...{text[-20:]} (length {len(value)})"


def _answer(value: Any, pieces: Any) -> str:
    return _short(pieces if isinstance(value, list | tuple) and pieces else value)


def audited(name: str, profile: Any) -> Audited:
    start = time.monotonic()
    with tempfile.TemporaryDirectory() as scratch:
        report = run_audit(AuditOptions(_sources(name, Path(scratch)), profile=profile, timeout=_TIMEOUT))
    notes = [note for source in report.sources for note in source.notes if "could be explained" in note]
    if report.errors or notes:
        raise RuntimeError(f"{name}: {report.errors or notes}")
    findings = [
        Told(
            each.cause,
            each.when,
            each.fix,
            each.confidence,
            f"{each.op} {each.kind} {' '.join(map(_short, each.witness.values()))} {dict(each.options)}: "
            f"{_answer(each.expected, each.expected_pieces)} -> {_answer(each.actual, each.actual_pieces)}",
        )
        for each in report.findings
        if each.status == "new"
    ]
    return Audited(name, round(time.monotonic() - start), findings)
