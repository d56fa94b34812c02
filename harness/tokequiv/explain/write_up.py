"""Turns the causes of a finished audit into findings."""

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import partial
from itertools import compress
from typing import Any

from tokequiv.adapters.base import Failure
from tokequiv.adapters.table import entry_of
from tokequiv.compare.pair import Pair
from tokequiv.compare.question import Outcome, Question
from tokequiv.compare.shrink import shrink_all
from tokequiv.compare.side import Side
from tokequiv.compare.structure import digest
from tokequiv.explain.casebook import Lead
from tokequiv.explain.cause import Cause
from tokequiv.explain.finding import Finding, Impact
from tokequiv.explain.symptoms import LONG, SEGMENTATION, focus_of
from tokequiv.explain.triage import MOST_SEGMENTATIONS, Triage
from tokequiv.explain.trigger import code_point_ranges, ranges
from tokequiv.formats.description import Description
from tokequiv.formats.surface import surfaces

_FLAGS = {
    "add_special": "--add-special",
    "parse_special": "--no-parse-special",
    "skip_special": "--skip-special",
}
_MOST_RANGES = 200
_MOST_CHARACTERS = 4000
_LONGEST_EXAMPLE = 16
_EXAMPLES = 3


def candidate_name(side: Side) -> str:
    """What finding ids and accept files call a candidate: nothing that a path or a command line changes."""
    return (entry_of(side.source.engine).self_named and side.runner.name) or side.source.engine


def finding_id(side: Side, cause: Cause) -> str:
    return cause.entry_id or digest([candidate_name(side), cause.key])


def final_causes(triage: Triage) -> list[Cause]:
    """The causes that were met, each with a minimal witness."""
    causes = [cause for cause in triage.casebook.causes if cause.witnesses]
    many = [each for each in causes if each.key.startswith(SEGMENTATION.key) and each.status == "new"]
    if len(many) > MOST_SEGMENTATIONS:
        causes = [each for each in causes if each not in many] + [_merged(many)]
    for cause in causes:
        question = cause.witnesses[0].question
        if question.op not in ("encode", "decode") or cause.shields:
            continue
        test = partial(_shown_alone, triage, cause, question)
        if not cause.is_minimal(cause.witnesses[0]):
            (cause.witnesses[0],) = shrink_all(cause.witnesses[:1], triage.shrinker, test)
        text = cause.witnesses[0].input
        focus = focus_of(text) if cause.characters else None
        seen = sorted(cause.characters)[:_MOST_CHARACTERS] if focus else []
        trials = [text.replace(focus, char) for char in seen]
        shown = test(trials) if trials else []
        cause.characters = set(compress(seen, shown))
        cause.witnesses[1:1] = [each for each in shown if each and each.input != text][:_EXAMPLES]
    return causes


def _merged(causes: Sequence[Cause]) -> Cause:
    merged = Cause(SEGMENTATION.key, SEGMENTATION.stage, SEGMENTATION.sentence, confidence="suspected")
    for cause in causes:
        merged.trigger.absorb(cause.trigger)
        merged.tokens |= cause.tokens
        for name in ("counts", "ordinary", "token_change"):
            getattr(merged, name).update(getattr(cause, name))
        for witness in cause.witnesses:
            merged.shown_by(witness, minimal=cause.is_minimal(witness))
            merged.seen_under(witness.question)
    return merged


def _shown_alone(triage: Triage, cause: Cause, question: Question, trials: list[Any]) -> list[Outcome | None]:
    """For each trial, its outcome if this cause, and no other, makes it differ."""
    leads = [Lead(each, each) for each in triage.casebook.ask_safely(question, trials) if each.differs]
    left = set(triage.casebook.settle(leads))
    alone = {lead.origin.input: lead.origin for lead in leads if lead.causes == [cause] and lead not in left}
    return [alone.get(trial) for trial in trials]


def replay_arguments(
    pair: Pair, witness: Mapping[str, Any], question: Question, hang: bool = False
) -> tuple[str, ...]:
    arguments = ["tokequiv", "show", pair.reference.source.spec, pair.candidate.source.spec]
    text, repeat = witness.get("text"), []
    if text and len(witness) == 1 and len(text) > LONG and len(set(text)) == 1:
        text, witness, repeat = text[0], {"text": text[0]}, ["--repeat", str(len(text))]
    if len(witness) == 1 and text is not None and text.isascii() and text.isprintable():
        arguments += [f"--text={text}"] if text.startswith("-") else ["--text", text]
    elif list(witness) == ["ids"] and witness["ids"]:
        arguments += ["--ids", ",".join(map(str, witness["ids"]))]
    else:
        arguments += ["--json", json.dumps(witness, separators=(",", ":"))]
    settings = pair.candidate.settings
    arguments += ["--timeout", f"{pair.candidate.runner.timeout:g}"] if hang else []
    paths = {"--llama-lib": settings.llama_lib, "--js-package": settings.js_package}
    arguments += [part for flag, path in paths.items() if path for part in (flag, str(path))]
    return (*arguments, *repeat, *(_FLAGS[option] for option in sorted(question.unusual)))


def pieces_of(description: Description | None, ids: Any) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The pieces, and their bytes in hex."""
    ids = ids.get("ids") if isinstance(ids, dict) else ids
    if description is None or not isinstance(ids, list | tuple) or not all(type(i) is int for i in ids):
        return (), ()
    table = surfaces(description)
    known = [0 <= index < len(table) for index in ids]
    return (
        tuple((description.pieces[i] or "") if ok else "" for i, ok in zip(ids, known, strict=True)),
        tuple(table[i].hex() if ok else "" for i, ok in zip(ids, known, strict=True)),
    )


def _impact(cause: Cause, totals: Mapping[str, tuple[int, int]]) -> tuple[Impact, ...]:
    """Under the options with which the cause affects the most texts."""
    by_question: Counter[Question] = Counter()
    for (question, _), affected in cause.ordinary.items():
        by_question[question] += affected
    worst = next(iter(by_question.most_common(1)), (Question(""), 0))[0]
    return tuple(
        Impact(language, texts, cause.ordinary[worst, language], tokens, cause.token_change[worst, language])
        for language, (texts, tokens) in totals.items()
    )


def _affected(cause: Cause) -> dict[str, tuple[str, ...]]:
    shrunk = [
        each.input for each in cause.witnesses if isinstance(each.input, str) and cause.is_minimal(each)
    ]
    chars = (
        cause.characters | cause.trigger.code_points | {focus for text in shrunk if (focus := focus_of(text))}
    )
    ids = cause.trigger.ids | cause.tokens | {index for run in cause.trigger.id_runs for index in run}
    spans = {"code_points": code_point_ranges(chars), "ids": ranges(ids)}
    return {name: found[:_MOST_RANGES] for name, found in spans.items() if found}


def write_up(pair: Pair, cause: Cause, totals: Mapping[str, tuple[int, int]]) -> Finding:
    """`totals` has the number of ordinary texts and of their tokens, by language."""
    outcome = cause.witnesses[0]
    question = outcome.question
    expected, actual = (None if isinstance(each, Failure) else each for each in outcome[2:])
    shown = (outcome.input, outcome.input) if question.op == "decode" else (expected, actual)
    if question.op == "stream":
        shown = (outcome.input[0] + outcome.input[1],) * 2
    expected_pieces, expected_bytes = pieces_of(pair.description, shown[0])
    actual_pieces, actual_bytes = pieces_of(pair.candidate.description or pair.description, shown[1])
    id_map = pair.candidate.id_map
    raw = None
    if cause.rule == "id-map":
        actual_pieces, actual_bytes = expected_pieces, expected_bytes
    elif id_map and question.op == "encode" and isinstance(actual, list):
        raw = [id_map.to_candidate.get(index, index) for index in actual]
    witness = outcome.witness | ({"spelling": cause.spelling} if cause.spelling else {})
    others = {repr(each.input): each for each in cause.witnesses if each.input != outcome.input}
    further = [each for each in others.values() if len(each.input) <= _LONGEST_EXAMPLE][:_EXAMPLES]
    return Finding(
        id=finding_id(pair.candidate, cause),
        candidate=pair.candidate.id,
        status=cause.status,
        op=cause.op or question.op,
        kind=outcome.kind,
        stage=cause.stage,
        cause=cause.sentence,
        count=max(1, cause.counts.total()),
        witness=witness,
        options=question.options,
        expected=expected,
        actual=actual,
        rule=cause.rule,
        fix=cause.fix,
        confidence=cause.confidence,
        error=outcome.failure.message if outcome.failure else None,
        expected_pieces=expected_pieces,
        actual_pieces=actual_pieces,
        expected_bytes=expected_bytes,
        actual_bytes=actual_bytes,
        actual_raw=raw,
        examples=tuple(each.witness for each in further),
        affected=_affected(cause),
        impact=_impact(cause, totals) if question.op in ("encode", "decode") and not cause.op else (),
        reason=cause.reason,
        checks=tuple(cause.counts),
        replay=replay_arguments(pair, witness, question, outcome.kind == "hang"),
    )
