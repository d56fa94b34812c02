"""report.md: for a pull-request comment, a step summary or an upstream bug report."""

import re
from collections.abc import Iterable, Iterator, Sequence

from tokequiv.report import facts
from tokequiv.report.escape import one_line
from tokequiv.report.excerpt import counted
from tokequiv.report.finding import Finding
from tokequiv.report.matrix import NOT_CHECKED, Cell, matrix_of
from tokequiv.report.model import Report
from tokequiv.report.reproduction import snippets

COMMENT_BYTES = 65_000
"""GitHub refuses a comment of more than 65,536 characters."""

MARKS = {"agree": "✅", "differ": "❌", "accepted": "🟡", "not-checked": "➖", "incomplete": "⚠️"}

_LONGEST_SNIPPET = 6000
_CUT = "*Cut to fit. report.html and report.json have the rest.*"
# A `code span`, or a word that GitHub would turn into a link, a mention or an emoji, escaped or not.
_CODE = re.compile(r"(?<!`)`([^`]+)`(?!`)|(?<!\S)(\S*(?:@|#\d|GH-\d|://|www\.|:[\w+-]+:)\S*)")
_MARKUP = re.compile(r"[\\`*\[\]<>&~$#]|(?<![^\W_])_|_(?![^\W_])|^[-+=]|(?<=^\d)[.)]")


def code(text: str) -> str:
    text = one_line(text)
    ticks = "`" * (_most_ticks(text) + 1)
    pad = " " if text.strip("` ") != text and text.strip() else ""
    return f"{ticks}{pad}{text}{pad}{ticks}" if text else ""


def _most_ticks(text: str) -> int:
    return max(map(len, re.findall("`+", text)), default=0)


def prose(text: str) -> str:
    """Any text as one line in which nothing but `code` is markup."""
    parts = _CODE.split(one_line(text.replace("\n", " ")).strip())
    spelled = [
        code(part) if index % 3 else _MARKUP.sub(r"\\\g<0>", part) for index, part in enumerate(parts) if part
    ]
    # Two spans that touch would read as one run of backticks, and neither would close.
    return "".join(
        f" {part}" if before.endswith("`") and part.startswith("`") else part
        for before, part in zip(["", *spelled], spelled, strict=False)
    )


def fenced(text: str, language: str = "text") -> str:
    fence = "`" * max(3, _most_ticks(text) + 1)
    return f"{fence}{language}\n{text}\n{fence}"


def table(head: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """The cells are Markdown already."""
    lines = [head, ["---"] * len(head), *rows]
    return "\n".join("| " + " | ".join(cell.replace("|", "\\|") for cell in line) + " |" for line in lines)


def _folded(title: str, blocks: Iterable[str]) -> str:
    return "\n\n".join([f"<details><summary>{title}</summary>", *blocks, "</details>"])


def bullets(lines: Iterable[str]) -> str:
    return "\n".join(f"- {line}" for line in lines)


def _cell(cell: Cell) -> str:
    return f"{MARKS[cell.state]} {cell.word}" + (f" ({cell.note})" if cell.note else "")


def _checks(report: Report) -> Iterator[str]:
    matrix = matrix_of(report)
    notable, agreed = matrix.split()
    rows = [[prose(name), *map(_cell, row)] for name, row in notable]
    if agreed:
        name = counted(len(agreed), "other check" if notable else "check")
        rows.append([name, *[_cell(Cell("agree"))] * len(matrix.candidates)])
    rows.append(["inputs compared", *(f"{count:,}" for count in matrix.inputs)])
    yield table([f"against {code(facts.reference_id(report))}", *map(code, matrix.candidates)], rows)
    if matrix.reasons:
        yield f"{NOT_CHECKED}:"
        yield "\n".join(f"{n}. {prose(reason)}" for n, reason in enumerate(matrix.reasons, 1))
    covered = [f"Covered {prose(name)}: {prose(share)}" for name, share in facts.coverage(report)]
    if lines := [f"Agreed everywhere: {prose(', '.join(agreed))}"] * bool(agreed) + covered:
        yield _folded("What was covered", [bullets(lines)])


def _finding(finding: Finding, report: Report) -> str:
    title = f"{finding.status.capitalize()} in {code(finding.candidate)}: {prose(finding.cause)}"
    blocks = [
        f"### {MARKS['differ' if facts.is_failing(finding, report) else 'accepted']} {title}",
        " · ".join([code(finding.id), *map(prose, facts.traits(finding))]),
        fenced(facts.aligned(facts.evidence_rows(finding, report))),
        bullets(
            f"**{label.capitalize()}:** {code(text) if label == 'also' else prose(text)}"
            for label, text in facts.explanation_rows(finding)
        ),
    ]
    if command := facts.replay(finding):
        too_long = len(command) > _LONGEST_SNIPPET
        blocks += ["Reproduce with", "the command in report.html." if too_long else fenced(command, "sh")]
    programs = [
        f"On {code(each.source)} ({each.needs}):\n\n{fenced(each.code, each.language)}"
        for each in snippets(finding, report)
        if len(each.code) <= _LONGEST_SNIPPET
    ]
    if programs:
        blocks.append(_folded("Reproduce without tokequiv", programs))
    return "\n\n".join(filter(None, blocks))


def _versions(report: Report) -> Iterator[str]:
    yield "### Versions"
    if report.sources:
        rows = [
            [code(each.id), prose(facts.version_of(each)), code(each.spec), code((each.sha256 or "")[:12])]
            for each in report.sources
        ]
        yield table(["source", "engine", "location", "SHA-256"], rows)
    notes = [f"{code(s.id)}: {prose(note)}" for s in report.sources for note in facts.notes_of(s, report)]
    yield bullets([*notes, prose(facts.settings(report))])


def _size(blocks: Iterable[str]) -> int:
    return sum(len(block.encode()) + 2 for block in blocks)


def render_markdown(report: Report, limit: int = COMMENT_BYTES) -> str:
    """At most `limit` bytes: the last findings shrink to a line each before anything is left out."""
    head = [f"## {MARKS[report.verdict]} tokequiv: {facts.headline(report)}", prose(facts.tally(report))]
    head += [fenced(facts.message(error)) for error in report.errors]
    head += _checks(report) if report.checks else []
    tail = []
    if minor := [prose(facts.brief(each)) for each in report.findings if facts.is_minor(each, report)]:
        tail += ["### Tolerated differences of format", bullets(minor)]
    if report.stale:
        tail += ["### Stale accepted entries", bullets(prose(facts.stale(each)) for each in report.stale)]
    tail += _versions(report)

    major = [each for each in report.findings if not facts.is_minor(each, report)]
    body = [f"- {each.status.capitalize()} in {prose(facts.brief(each))}" for each in major]
    room = limit - _size([*head, *body, *tail])
    for index, finding in enumerate(major):
        whole = _finding(finding, report)
        if (growth := _size([whole]) - _size([body[index]])) <= room:
            body[index], room = whole, room - growth
    blocks = [*head, *body, *tail]
    if room < 0:
        while blocks and _size([*blocks, _CUT]) > limit:
            blocks.pop()
        blocks += [_CUT] * bool(blocks)
    return "\n\n".join(blocks) + "\n" * bool(blocks)
