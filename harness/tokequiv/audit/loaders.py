"""Hands a loader each legal spelling of the reference's file."""

from contextlib import ExitStack
from dataclasses import dataclass
from typing import TYPE_CHECKING

from tokequiv.adapters.base import Failure
from tokequiv.adapters.process import EngineHungError
from tokequiv.audit.checker import Checker
from tokequiv.audit.comparison import LOADING, Comparison
from tokequiv.compare.pair import Pair
from tokequiv.compare.question import Outcome, encoding
from tokequiv.compare.respelled import file_to_respell, load_failure, respelled
from tokequiv.compare.shrink import shrink_all
from tokequiv.compare.side import Side
from tokequiv.errors import TokequivError
from tokequiv.explain.accepted import accepted_cause
from tokequiv.explain.cause import Cause
from tokequiv.formats.respellings import REWRITTEN, SPELLINGS, Document, read_document, respellings
from tokequiv.inputs import vocabulary
from tokequiv.inputs.corpora import shipped
from tokequiv.inputs.plan import Plan

if TYPE_CHECKING:
    from tokequiv.audit.session import Audit

_PLAIN_TEXT = "a"


@dataclass(frozen=True)
class Rescue:
    """A loader that refused the reference's file, running on another spelling of it."""

    side: Side
    spelling: str
    refusal: Failure


def rescue(side: Side, error: TokequivError, cleanup: ExitStack) -> Rescue | None:
    path = file_to_respell(side)
    if path is None or isinstance(error.__context__, EngineHungError):  # each try would take as long
        return None
    for name, document in respellings(read_document(path)):
        with ExitStack() as attempt:
            if isinstance(other := attempt.enter_context(respelled(side, document)), Side):
                cleanup.push(attempt.pop_all())
                return Rescue(other, name, load_failure(side, error))
    return None


def report_rescue(audit: "Audit", comparison: Comparison, rescued: Rescue) -> None:
    """The refused file is a finding, whichever cases run."""
    spelling = SPELLINGS[rescued.spelling]
    comparison.notes.append(f"It refuses the reference's file, so it was audited on one {spelling.what}.")
    (ids,) = comparison.pair.reference.ask(encoding(), [_PLAIN_TEXT])
    refused = SPELLINGS.get(spelling.opposite)
    what = refused.what if refused else f"as it stands, but loads one {spelling.what}"
    outcome = Outcome(encoding(), _PLAIN_TEXT, ids, rescued.refusal)
    _add_cause(audit, comparison, spelling.opposite, f"does not load a tokenizer.json {what}", outcome)
    comparison.tallies[LOADING].inputs += 1


def load_each_spelling(check: Checker) -> None:
    description = check.audit.reference.description
    texts = [_PLAIN_TEXT, *(entry.text for entry in shipped("hazards") + shipped("prose")[::8])]
    texts += [f"a {token.content} b" for token in (description.added if description else ())]
    texts += vocabulary.tokens_alone(Plan(description, "quick", check.audit.options.seed))
    for comparison in check.comparisons:
        with comparison.guarded():
            _try_spellings(check.audit, comparison, texts)


def _try_spellings(audit: "Audit", comparison: Comparison, texts: list[str]) -> None:
    """The standard is the loader's own answers on the first file, so that no other fault shows here."""
    if (path := file_to_respell(comparison.pair.candidate)) is None:
        comparison.skip(LOADING, "only a tokenizer.json has other spellings")
        return
    asked = ((encoding(), texts), (encoding(add_special=True), [_PLAIN_TEXT]))
    standard = [
        found for question, inputs in asked if (found := comparison.casebook.ask_safely(question, inputs))
    ]
    if not standard:
        comparison.skip(LOADING, "it encodes none of the texts")
        return
    document = read_document(path)
    rescued = audit.rescues.get(comparison.pair.candidate.id)
    known = (rescued.spelling, SPELLINGS[rescued.spelling].opposite) if rescued else ()
    faults: dict[str, tuple[str, Outcome] | None] = {}
    for name, other in respellings(document):
        if name not in known:
            faults[name] = _fault(comparison, other, standard)
            comparison.tallies[LOADING].inputs += 1
    if sum(map(bool, faults.values())) > 1 and (shared := _fault(comparison, document, standard)):
        faults = {REWRITTEN: shared}
    for name, fault in faults.items():
        if fault:
            _add_cause(
                audit, comparison, name, f"{fault[0]} a tokenizer.json {SPELLINGS[name].what}", fault[1]
            )
    tried = {REWRITTEN, *faults, *(SPELLINGS[name].opposite for name in faults)}  # the file's own too
    for entry in audit.entries_for(comparison):
        if (name := entry.witness.get("spelling", "")) in tried:
            audit.replayed(entry, bool(faults.get(name)))


def _fault(
    comparison: Comparison, document: Document, standard: list[list[Outcome]]
) -> tuple[str, Outcome] | None:
    """What the loader does wrong with the document, and an input that shows it."""
    with respelled(comparison.pair.candidate, document) as side:
        if isinstance(side, Failure):
            question, text, _, ids = standard[0][0]
            return "does not load", Outcome(question, text, ids, side)
        for outcomes in standard:
            question = outcomes[0].question
            answers = side.ask(question, [each.input for each in outcomes])
            again = (
                Outcome(question, o.input, o.actual, new) for o, new in zip(outcomes, answers, strict=True)
            )
            if witness := min((o for o in again if o.differs), key=lambda o: len(o.input), default=None):
                verb = "fails after loading" if witness.failure else "gives other ids for"
                return verb, witness if witness.failure else _shrunk(comparison, side, witness)
    return None


def _shrunk(comparison: Comparison, side: Side, witness: Outcome) -> Outcome:
    both = Pair(comparison.pair.candidate, side)

    def test(trials: list[str]) -> list[Outcome | None]:
        outcomes = both.ask(witness.question, trials)
        return [each if each.differs and not each.failure else None for each in outcomes]

    return shrink_all([witness], comparison.triage.shrinker, test)[0]


def _add_cause(audit: "Audit", comparison: Comparison, spelling: str, what: str, outcome: Outcome) -> None:
    key = f"load:{spelling}:{outcome.kind}"
    entry = next((each for each in audit.entries_for(comparison) if each.key == key), None)
    if entry:
        audit.replayed(entry, True)
    fix = "Read this spelling too: the tokenizers library takes it to mean the same."
    cause = (
        accepted_cause(entry) if entry else Cause(key, "unknown", f"The candidate {what}.", kind=outcome.kind)
    )
    cause.op, cause.spelling, cause.confidence, cause.fix = "load", spelling, "confirmed", fix
    cause.counts[LOADING] += 1
    cause.shown_by(outcome, minimal=True)
    comparison.casebook.add(cause)
