"""What every renderer says about a report, as escaped lines without markup."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from tokequiv.ops.history import HISTORY
from tokequiv.report.escape import named, one_line, plain, shell_command
from tokequiv.report.excerpt import counted, first_difference, listed, percent, quoted, times, value
from tokequiv.report.finding import Finding, Impact
from tokequiv.report.matrix import matrix_of
from tokequiv.report.model import NOT_RUN, Report, SourceReport, StaleEntry

Row = tuple[str, str]
"""A label and its text."""

_NAMES = 8
_RANGES = 12
_REQUESTS = 4
_ERROR_LINES = 12
_ERROR_CHARACTERS = 2000
_CHECKS = {
    "agree": "agreed",
    "accepted": "met accepted differences only",
    "differ": "differed",
    "not-checked": "not checked",
}
_FAILED = {"crash": "crashed", "hang": "hung", "error": "refused it"}


def reference_id(report: Report) -> str:
    return one_line(report.sources[0].id) if report.sources else "reference"


def is_failing(finding: Finding, report: Report) -> bool:
    return finding.status == "new" or (finding.status == "tolerated" and not is_minor(finding, report))


def is_minor(finding: Finding, report: Report) -> bool:
    """A loss that both sides share is no difference, so it fails nothing even under --strict."""
    return finding.status == "tolerated" and (not report.strict or finding.rule == "lossy")


def version_of(source: SourceReport) -> str:
    if source.version is None:
        return "not loaded"
    return one_line(" ".join(filter(None, (source.name or source.engine, source.version))))


def notes_of(source: SourceReport, report: Report, *, of_proofs: bool = True) -> list[str]:
    notes = [*source.notes, *["Identical to the reference by structure."] * source.identical_by_structure]
    if of_proofs and source.proof and source.proof.result == "proved" and source.encoding == "searched":
        notes.append("Its file is proved to encode as the reference's does. The engine's code was searched.")
    if source.error and not any(source.error in error for error in report.errors):
        notes.append(source.error)
    return list(map(message, notes))


def settings(report: Report) -> str:
    strict = ", strict" if report.strict else ""
    return one_line(f"tokequiv {report.tokequiv}, profile {report.profile}, seed {report.seed}{strict}")


def was_cut_short(source: SourceReport, report: Report) -> bool:
    """An error that is not another candidate's own may have cost this one checks."""
    others = [each for each in report.sources[1:] if each.spec != source.spec or each.error != source.error]
    return not all(
        any(error == each.error or error.startswith(f"{each.spec}: ") for each in others)
        for error in report.errors
    )


def unrun_checks(report: Report) -> set[str]:
    """Those that `--only`, pytest's selection or an interruption left out."""
    loaded = {each.id for each in report.sources if each.version is not None}
    return {each.name for each in report.checks if each.reason == NOT_RUN and each.candidate in loaded}


def headline(report: Report) -> str:
    if report.verdict == "agree" and unrun_checks(report):
        return "No new difference in the checks that ran"
    accepted = any(finding.status == "accepted" for finding in report.findings)
    return {
        "agree": "No new difference" if accepted else "The tokenizers agree",
        "differ": "The tokenizers differ",
        "incomplete": "The audit is incomplete",
    }[report.verdict]


def tally(report: Report) -> str:
    """The sentence that follows the verdict."""
    findings = Counter(finding.status for finding in report.findings)
    checks = Counter(cell.state for _, row in matrix_of(report).rows for cell in row)
    found = [counted(findings["new"], "new finding") if findings["new"] else "No new finding"]
    found += [f"{findings[status]} {status}" for status in ("accepted", "tolerated") if findings[status]]
    if report.stale:
        found.append(counted(len(report.stale), "stale entry", "stale entries"))
    strict = ""
    if report.strict and (
        report.stale or any(each.rule and is_failing(each, report) for each in report.findings)
    ):
        strict = " Under --strict, tolerated findings and stale entries fail."
    if report.strict and any(each.unsettled for each in report.sources):
        strict += " Under --strict, a difference between the files fails unless it is proved harmless."
    ended = ", ".join(f"{checks[state]} {word}" for state, word in _CHECKS.items() if checks[state]) or "none"
    return f"{', '.join(found)}. Checks: {ended}.{_how_encoding_was_compared(report)}{strict}"


def _how_encoding_was_compared(report: Report) -> str:
    ways = {
        way: ", ".join(one_line(each.id) for each in report.sources if each.encoding == way)
        for way in ("proved", "searched")
    }
    said = [f"{way} for {names}" for way, names in ways.items() if names]
    return f" Encoding was {', and '.join(said)}." if said else ""


def coverage(report: Report) -> list[Row]:
    return [
        (
            one_line(name).replace("_", " "),
            f"{share.covered:,} of {share.total:,} ({percent(share.covered, share.total)})"
            + _if_others_cover_more(report, name)
            + "; a proof covers all" * _is_proved(report, name),
        )
        for name, share in report.coverage.items()
        if share.total
    ]


def _covering_least(report: Report, name: str) -> list[SourceReport]:
    return [each for each in report.sources if each.coverage.get(name) == report.coverage[name]]


def _if_others_cover_more(report: Report, name: str) -> str:
    least = [one_line(each.id) for each in _covering_least(report, name)]
    return f" for {', '.join(least)}" if len(least) < sum(name in s.coverage for s in report.sources) else ""


def _is_proved(report: Report, name: str) -> bool:
    """Then the sweeps were left out."""
    return name in ("tokens", "merges") and {s.encoding for s in _covering_least(report, name)} == {"proved"}


def stale(entry: StaleEntry) -> str:
    return one_line(f"{entry.id} ({entry.candidate}): {entry.cause}")


def message(text: str) -> str:
    """What an engine said, without the middle of a long one."""
    lines = plain(text.strip()).split("\n")
    if len(lines) > _ERROR_LINES:
        lines[_ERROR_LINES // 2 : -_ERROR_LINES // 2] = ["..."]
    joined, half = "\n".join(lines), _ERROR_CHARACTERS // 2
    return joined if len(joined) <= _ERROR_CHARACTERS else f"{joined[:half]} ... {joined[-half:]}"


def traits(finding: Finding) -> list[str]:
    """The operation, the stage and how sure the cause is."""
    parts = [finding.op if finding.kind == "mismatch" else f"{finding.op} {finding.kind}"]
    parts += [finding.stage] if finding.stage != "unknown" else []
    parts += [f"cause {finding.confidence}"] if finding.confidence != "unknown" else []
    parts += [f"rule {finding.rule}"] if finding.rule else []
    return [one_line(part) for part in (*parts, counted(finding.count, "input"))]


def brief(finding: Finding) -> str:
    label = ", ".join(filter(None, (finding.candidate, finding.rule)))
    seen = f"{counted(finding.count, 'input')}, such as {witness_line(finding.witness)}"
    return one_line(f"{label}: {finding.cause} ({seen})")


def options(finding: Finding) -> str:
    return one_line(", ".join(f"{name}={str(on).lower()}" for name, on in finding.options.items()))


def focus_of(finding: Finding) -> int:
    """About where in the witness's text the two sides part."""
    pieces = finding.expected_bytes[: first_difference(finding.expected_pieces, finding.actual_pieces)]
    return len(b"".join(map(bytes_of, pieces)).decode(errors="ignore"))


def bytes_of(piece: str) -> bytes:
    try:
        return bytes.fromhex(piece)
    except ValueError:
        return b""


def witness_line(witness: Mapping[str, Any]) -> str:
    return value(*witness.values()) if witness.keys() in ({"text"}, {"ids"}) else value(dict(witness))


def input_rows(finding: Finding) -> Iterator[Row]:
    for key, given in finding.witness.items():
        if key == "conversation" and isinstance(given, dict):
            yield from _conversation_rows(given)
        elif key == HISTORY:
            yield from _history_rows(given)
        elif given is True:  # it only says what was asked
            continue
        elif key == "text" and isinstance(given, str):
            yield "text", quoted(given, focus_of(finding))
        else:
            yield one_line(key), value(given)
    if "ids" in finding.witness and finding.expected_pieces:
        yield "pieces", listed(finding.expected_pieces)


def _history_rows(history: Sequence[Any]) -> Iterator[Row]:
    if len(history) > _REQUESTS:
        yield "request", f"({len(history) - _REQUESTS:,} before these)"
    yield from (("request", value(each)) for each in history[-_REQUESTS:])


def _conversation_rows(conversation: Mapping[str, Any]) -> Iterator[Row]:
    for turn in conversation.get("messages") or ():
        yield "message", value(turn)
    for tool in conversation.get("tools") or ():
        yield "tool", value(tool)
    rest = {key: each for key, each in conversation.items() if key not in ("messages", "tools")}
    yield "with", value({key: each for key, each in rest.items() if each is not None})


def _strings(data: Any) -> Iterator[str]:
    if isinstance(data, str):
        yield data
    elif isinstance(data, Mapping | list | tuple):
        for each in data.values() if isinstance(data, Mapping) else data:
            yield from _strings(each)


def character_names(finding: Finding) -> list[str]:
    return _first(named("".join(_strings([finding.witness, finding.expected, finding.actual]))), _NAMES)


def _first(items: Sequence[str], limit: int) -> list[str]:
    return [*items[:limit], f"and {len(items) - limit:,} more"] if len(items) > limit else list(items)


def answer(finding: Finding, mine: Any, theirs: Any) -> str:
    if finding.kind == "slow":
        return times(mine)
    return f"({_FAILED[finding.kind]})" if mine is None and finding.kind in _FAILED else value(mine, theirs)


def answer_rows(finding: Finding, report: Report) -> Iterator[Row]:
    own_decode = finding.op == "stream" and isinstance(finding.expected, str)
    expecting = "at once" if own_decode else reference_id(report)
    focus = first_difference(finding.expected_pieces, finding.actual_pieces)
    for label, mine, theirs, pieces in (
        (expecting, finding.expected, finding.actual, finding.expected_pieces),
        (one_line(finding.candidate), finding.actual, finding.expected, finding.actual_pieces),
    )["hex" in finding.witness :]:  # the reference is not asked for what is not Unicode
        yield label, answer(finding, mine, theirs)
        if pieces and "ids" not in finding.witness:
            yield "", listed(pieces, focus)
    if finding.actual_raw is not None:
        yield "", f"in its own ids: {value(finding.actual_raw)}"


def evidence_rows(finding: Finding, report: Report) -> list[Row]:
    """The input and both answers."""
    rows = [
        *input_rows(finding),
        ("options", options(finding)),
        *answer_rows(finding, report),
        ("where", ", ".join(character_names(finding))),
        ("error", message(finding.error or "")),
    ]
    return [row for row in rows if row[1]]


def worst_first(finding: Finding) -> list[Impact]:
    measured = [each for each in finding.impact if each.texts]
    return sorted(measured, key=lambda each: -each.affected / each.texts)


def token_change(finding: Finding, impacts: Sequence[Impact]) -> str:
    if finding.kind in _FAILED:  # one side gave no tokens to count
        return ""
    change, total = sum(each.token_change for each in impacts), sum(each.expected_tokens for each in impacts)
    if not change or not total:
        return "same token count"
    return f"{percent(abs(change), total)} {'more' if change > 0 else 'fewer'} tokens"


def impact(finding: Finding) -> str:
    if not (texts := sum(each.texts for each in finding.impact)):
        return ""
    if not finding.share_affected:
        return f"none of {counted(texts, 'ordinary text')}"
    hit = [each for each in worst_first(finding) if each.affected]
    worst = _first([f"{each.language} {percent(each.affected, each.texts)}" for each in hit], 4)
    share = f"{percent(finding.share_affected)} of {counted(texts, 'ordinary text')} ({', '.join(worst)})"
    return one_line("; ".join(filter(None, (share, token_change(finding, finding.impact)))))


def explanation_rows(finding: Finding) -> list[Row]:
    """When it shows, whose fault it is, how much it matters and what to do."""
    odd = f"{finding.odd_one_out} is the odd one out." if finding.odd_one_out else ""
    rows = [
        ("when", one_line(finding.when or "")),
        ("fix", plain(finding.fix or "")),
        ("blame", one_line(finding.blame or odd)),
        ("accepted", plain(finding.reason or "")),
        ("impact", impact(finding)),
        *(
            ("affects", one_line(f"{name.replace('_', ' ')} {', '.join(_first(ranges, _RANGES))}"))
            for name, ranges in finding.affected.items()
            if ranges
        ),
        *(("also", witness_line(example)) for example in finding.examples),
    ]
    return [row for row in rows if row[1]]


def replay(finding: Finding) -> str:
    return shell_command(finding.replay)


def aligned(rows: Sequence[Row], indent: str = "") -> str:
    width = max((len(label) for label, _ in rows), default=0) + 2
    return "\n".join(
        f"{indent}{label if number == 0 else '':<{width}}{line}".rstrip()
        for label, text in rows
        for number, line in enumerate(text.split("\n"))
    )
