"""A finding's witness, put into the program that asks one engine about it."""

import re
from dataclasses import dataclass
from string import Template
from typing import Any

from tokequiv.adapters.hf import RUN_AS_FORMAT_1
from tokequiv.adapters.reproductions import reproduction_for
from tokequiv.ops.history import HISTORY
from tokequiv.ops.table import operation_of
from tokequiv.report.escape import defused, one_line
from tokequiv.report.excerpt import ascii_json, spelled_runs, text_runs
from tokequiv.report.finding import Finding
from tokequiv.report.model import Report, SourceReport

_COMMENT = {"python": "#", "javascript": "//"}


@dataclass(frozen=True)
class Snippet:
    source: str
    language: str
    needs: str
    code: str


def _literal(data: Any, language: str) -> str:
    def spell(part: Any) -> str:
        return defused(ascii(part)) if language == "python" else ascii_json(part)

    repeated = {"python": "{} * {}", "javascript": "{}.repeat({})"}.get(language)
    if isinstance(data, str) and repeated:
        return spelled_runs(text_runs(data), spell, repeated)
    return spell(data)


def _snippet(finding: Finding, source: SourceReport, renumbered: bool) -> Snippet | None:
    op = operation_of(finding.witness, finding.options)
    recipe = reproduction_for(source.engine, source.version or "")
    if recipe is None or op.name not in recipe.ops or RUN_AS_FORMAT_1 in source.notes:
        return None
    given = {
        "path": source.path or source.spec,
        **op.options,
        **finding.witness,
    }
    literals = {name: _literal(data, recipe.language) for name, data in given.items()}
    code = Template(f"{recipe.setup}\n{recipe.ops[op.name]}").substitute(literals)
    if renumbered and recipe.language in _COMMENT:
        code += f"\n{_COMMENT[recipe.language]} Its ids are renumbered: the report shows the reference's."
    # The version is an engine's own word, and this is a command that readers copy.
    version = source.version if re.fullmatch(r"[\w.+-]+", source.version or "", re.ASCII) else "VERSION"
    return Snippet(
        one_line(source.id), recipe.language, Template(recipe.needs).substitute(version=version), code
    )


def snippets(finding: Finding, report: Report) -> list[Snippet]:
    """For the candidate, then the reference. None where the witness has another file or a history."""
    if finding.op == "load" or HISTORY in finding.witness or not finding.witness:
        return []
    renumbered = {each.candidate for each in report.findings if each.rule == "id-map"}
    sources = [*(each for each in report.sources[1:] if each.id == finding.candidate), *report.sources[:1]]
    return list(filter(None, (_snippet(finding, source, source.id in renumbered) for source in sources)))
