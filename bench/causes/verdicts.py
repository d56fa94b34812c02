"""Holds findings against their model-labelled verdicts. A sentence that has changed needs a new one."""

import re
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple

import msgspec

from bench.causes.subjects import Audited, Told
from tokequiv.compare.structure import digest

_TALLY = re.compile(r"[\d,]+ of [\d,]+")


@dataclass(frozen=True)
class Verdict:
    cause: str
    """For a port, the name of the true cause in true_causes.toml that the witness shows."""
    verdict: Literal["right", "vague", "false"]
    """Right: it names the cause, or the condition so that the cause is plain. Vague: true, and no more."""
    why: str = ""


class Figure(NamedTuple):
    name: str
    part: int
    whole: int
    is_met: bool = True


def key_of(finding: Told) -> str:
    """How many inputs were tried varies with the machine, and says nothing else."""
    return digest([_TALLY.sub("", each or "") for each in (finding.cause, finding.when, finding.fix)])


def verdicts_on(audits: Sequence[Audited]) -> dict[str, list[Verdict | None]]:
    tables = tomllib.loads(Path(__file__).with_name("verdicts.toml").read_text(encoding="utf-8"))
    known = msgspec.convert(tables, dict[str, dict[str, Verdict]])
    return {
        audit.name: [known.get(audit.name, {}).get(key_of(each)) for each in audit.findings]
        for audit in audits
    }


def _count(verdicts: Sequence[Verdict | None], word: str) -> int:
    return sum(bool(each and each.verdict == word) for each in verdicts)


def of_ports(audits: Sequence[Audited]) -> list[Figure]:
    by_pair = verdicts_on(audits)
    verdicts = [each for own in by_pair.values() for each in own]
    total, false = len(verdicts), _count(verdicts, "false")
    confirmed = sum(each.confidence == "confirmed" for audit in audits for each in audit.findings)
    causes = len({(name, each.cause) for name, own in by_pair.items() for each in own if each})
    return [
        Figure("confirmed", confirmed, total, confirmed >= 0.7 * total),
        Figure("right", _count(verdicts, "right"), total),
        Figure("false", false, total, not false),
        Figure("findings for each cause", total, causes, total <= 1.1 * causes),
    ]


def of_faults(audits: Sequence[Audited]) -> list[Figure]:
    by_fault = list(verdicts_on(audits).values())
    named = sum(len(own) <= 2 and _count(own, "right") > 0 and not _count(own, "false") for own in by_fault)
    return [
        Figure("found", sum(map(bool, by_fault)), len(audits)),
        Figure("named rightly in at most two findings", named, len(audits), named >= 0.8 * len(audits)),
        Figure("with a false sentence", sum(_count(own, "false") > 0 for own in by_fault), len(audits)),
    ]
