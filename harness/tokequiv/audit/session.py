"""One audit: start the engines, run each case once for all candidates, and close."""

import gc
import logging
import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple, Self

from tokequiv.adapters.kept_answers import KeptAnswers
from tokequiv.adapters.memory import give_back
from tokequiv.adapters.sources import resolve_all
from tokequiv.adapters.table import engine_class
from tokequiv.audit.caches import cache_of_answers, cache_of_audit
from tokequiv.audit.case_files import refuse_unknown_checks
from tokequiv.audit.checker import Checker
from tokequiv.audit.comparison import Batch, Comparison
from tokequiv.audit.loaders import rescue
from tokequiv.audit.options import AuditOptions
from tokequiv.audit.sides import start_sides
from tokequiv.compare.identity import different_models
from tokequiv.compare.judges.answers import Answers
from tokequiv.compare.ledger import Heading
from tokequiv.compare.pair import Pair, pair_up
from tokequiv.compare.side import Side
from tokequiv.errors import EngineMissingError, TokequivError
from tokequiv.excuse.accepted import witness_of
from tokequiv.excuse.cause import Cause
from tokequiv.excuse.rules import TOLERATED, TRAITS
from tokequiv.formats.accept_file import Entry, read_entries
from tokequiv.formats.cache import NO_CACHE
from tokequiv.formats.description import Description
from tokequiv.inputs.corpora import check_corpus
from tokequiv.inputs.plan import Plan
from tokequiv.ops.decode import Decode
from tokequiv.ops.encode import Encode
from tokequiv.ops.load import Load
from tokequiv.patches.changes import read_change
from tokequiv.patches.patched_reference import PatchedReference
from tokequiv.report.write import prepare_report_dir

IDENTITY = "same_model"
REPLAY = "recorded_answers"
ORDINARY = "ordinary_texts"
LOADING = "respelled_files"
_PATIENCE = {"quick": 16, "default": 48, "full": 400}
"""How many witnesses in a row may show nothing new. Each takes a few dozen milliseconds to shrink."""
_PATIENCE_TO_ACCEPT = 4000
"""An entry must cover every input, so it is worth minutes."""
_DEMO_ACCEPTED = Path(__file__).parents[1] / "demo" / "accepted.toml"
"""The real defects that engines show on the demo."""
_log = logging.getLogger("tokequiv")


class Step(NamedTuple):
    """The message that is logged as a check begins."""

    name: str
    done: int
    total: int

    def __str__(self) -> str:
        return f"{self.done} of {self.total} checks done; now {self.name}"


class Audit:
    reference: Side
    plan: Plan

    def __init__(self, options: AuditOptions, *, proving: bool = False) -> None:
        self.options = options
        self.proving = proving
        """Only encoding is compared, in each side's own ids, and nothing is accepted."""
        self.began = time.monotonic()
        self._started_ns = 0
        self._cache = self._answers = NO_CACHE
        self.sides: list[Side] = []
        self.comparisons: dict[str, Comparison] = {}
        self.unloaded: dict[str, str] = {}
        """By id, why a candidate did not load."""
        self.unresolved: tuple[tuple[str, str, str], ...] = ()
        self.errors: list[str] = []
        self.corpus_notes: list[str] = []
        self.checks: dict[str, bool] = {}
        """Every case, in order, and whether it has run."""
        self.ordinary: dict[str, tuple[int, int]] = {}
        """By language, the number of ordinary texts and of their tokens."""
        self.entries: list[Entry] = []
        self._cleanup = ExitStack()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error: object, *_: object) -> None:
        self.close(gently=error is None)

    def close(self, *, gently: bool) -> None:
        for comparison in self.comparisons.values():
            comparison.dismiss_helpers()  # first, since an engine's thread may be waiting for one
        for side in self.sides:
            side.runner.close(gently=gently)
        self._cleanup.close()

    def start(self) -> None:
        """Checks the options and starts the engines, without waiting for them. Raises TokequivError."""
        options = self.options
        refuse_unknown_checks(options.only)
        if options.report_dir:
            prepare_report_dir(options.report_dir)
        if (options.update_accepted or options.remove_stale) and not options.accept:
            flag = "--update-accepted" if options.update_accepted else "--remove-stale"
            raise TokequivError(f"{flag} needs a file to write. Add --accept FILE.")
        if (options.finding or options.reason) and not options.update_accepted:
            raise TokequivError("--finding and --reason say what to accept, and why. Add --update-accepted.")
        if options.accept and options.accept.exists():
            self.entries = _checked_entries(options.accept)
        elif options.accept and not options.update_accepted:
            raise TokequivError(
                f"{options.accept}: no such file. Check the path, or add --update-accepted to make it."
            )
        self.corpus_notes = [note for path in options.corpus for note in check_corpus(path)]
        resolved = resolve_all(options.sources, engines=options.engines, offline=options.offline)
        self.unresolved = resolved.errors
        self.errors += [message for _, _, message in resolved.errors]
        if not (options.accept or self.proving) and resolved.sources[0].folder == _DEMO_ACCEPTED.parent:
            self.entries = read_entries(_DEMO_ACCEPTED)
        self._started_ns = time.time_ns()  # after any download
        self.sides = start_sides(resolved.sources, options)

    def load(self) -> None:
        """Waits for the engines. Raises TokequivError if the reference does not load."""
        collecting = gc.isenabled()
        gc.disable()  # descriptions are a great many objects, and none is garbage
        try:
            _load(self.sides[0])
            loaded = [self.sides[at] for at in range(1, len(self.sides)) if self._loads(self.sides[at])]
        finally:
            if collecting:
                gc.enable()
        give_back()
        self.reference = self.sides[0]
        pairs = pair_up(self.reference, loaded, own_ids=self.proving)
        described = (side.description for side in (self.reference, *loaded) if side.description)
        options = self.options
        self._cache = cache_of_audit(options)
        self._cleanup.callback(self._cache.trim)
        self._answers = cache_of_answers(self._cache, self.reference, options, self._started_ns)
        self.plan = Plan(
            next(described, None),
            options.profile,
            options.seed,
            accepting=options.update_accepted,
            cache=self._cache,
        )
        if not pairs and not self.errors:
            raise TokequivError(
                f"{self.reference.source.spec}: there is nothing to compare it with"
                + "".join(f" ({reason})" for reason in self.unloaded.values())
                + ". Name a second source."
            )
        shared = Answers(self.reference), PatchedReference(self.reference, self.reference.description)
        self.comparisons = {pair.candidate.id: self._comparison(pair, *shared) for pair in pairs}
        for number, comparison in enumerate(self.comparisons.values()):
            comparison.judges["stop"].speaks_for_reference = number == 0
            with comparison.guarded(IDENTITY):
                _begin(comparison, proving=self.proving)
                if options.only:
                    _try_encoding(comparison)

    def _comparison(self, pair: Pair, answers: Answers, patched: PatchedReference) -> Comparison:
        if pair.reference.recording:
            patched = PatchedReference(pair.reference, pair.described[0])
        updating = self.options.update_accepted
        patience = _PATIENCE_TO_ACCEPT if updating else _PATIENCE[self.options.profile]
        comparison = Comparison(pair, answers, patched, self.entries, patience, accepting=updating)
        self._cleanup.callback(patched.close)
        self._cleanup.callback(comparison.close)
        return comparison

    def _loads(self, side: Side) -> bool:
        try:
            _load(side, self.sides[0].description)
        except TokequivError as error:
            if not side.runner.loaded and (rescued := rescue(side, error, self._cleanup)):
                side.runner.close()
                self.sides[self.sides.index(side)] = rescued
                return True
            self.unloaded[side.id] = str(error)
            if side.source.named or not isinstance(error, EngineMissingError):
                self.errors.append(str(error))
            return False
        return True

    @property
    def _has_its_witness(self) -> bool:
        """Then only its impact is still to be measured."""
        return self.proving and any(each.first_differences for each in self.comparisons.values())

    def announce(self, name: str) -> None:
        step = Step(name, sum(self.checks.values()), len(set(self.options.only) or self.checks))
        _log.log(logging.DEBUG if self.proving else logging.INFO, step)

    def run(self, name: str, case: Callable[[Checker], None]) -> None:
        """Runs a case for all candidates, the first time that it is asked for."""
        if self.checks.get(name) or (self._has_its_witness and name != ORDINARY):
            return
        self.checks.setdefault(name, False)
        self.announce(name)
        taking_part = [each for each in self.comparisons.values() if not left_out_of(name, each.pair)]
        kept = KeptAnswers(self._answers.under(name))
        checker = Checker(
            name,
            self.reference,
            taking_part,
            self.plan,
            self.options,
            self.ordinary,
            self._cache,
            kept,
            self.proving,
        )
        try:
            if checker.comparisons:
                case(checker)
        except TokequivError as error:
            self.errors.append(str(error))
        self.reference.runner.submit(kept.save).result()
        self.checks[name] = True
        for comparison in self.comparisons.values():
            if comparison.stopped:
                comparison.ledger.abandon(name, comparison.stopped)
            for reason in (left_out_of(name, comparison.pair), *comparison.judges.take_gaps()):
                if reason and not comparison.stopped:
                    comparison.ledger.skip(name, reason)


def left_out_of(check: str, pair: Pair) -> str | None:
    """Why the check is not for this candidate."""
    source = pair.candidate.source
    if check == LOADING and not engine_class(source.engine).loads_reference(source):
        return "it is no program with {model}"
    if check in (IDENTITY, "stop_tokens") or pair.recorded == (check == REPLAY):
        return None
    return f"vectors are compared in {REPLAY}" if pair.recorded else "neither side is golden vectors"


def _checked_entries(path: Path) -> list[Entry]:
    entries = read_entries(path)
    for entry in entries:
        try:
            witness_of(entry)
        except ValueError as error:
            raise TokequivError(
                f"{path}: the witness of {entry.id} is not valid ({error}). "
                "Remove the entry, and write it again with --update-accepted."
            ) from None
        for change in entry.trigger.get("changes", ()):
            try:
                read_change(change)
            except ValueError as error:
                raise TokequivError(
                    f"{path}: a change of {entry.id} is not valid ({error}). "
                    "Remove the entry, and write it again with --update-accepted."
                ) from None
    return entries


def _load(side: Side, reference: Description | None = None) -> None:
    side.load(reference)
    if unknown := sorted(side.traits.difference(TRAITS)):
        raise TokequivError(
            f"{side.source.spec}: it claims the trait {unknown[0]!r}, and there is none of that name. "
            f"The traits are {', '.join(TRAITS)}."
        )


def _begin(comparison: Comparison, *, proving: bool) -> None:
    """What comes before any case, whichever cases run."""
    pair = comparison.pair
    found = different_models(pair, comparison.judges.ask_aside)
    if found and not (proving and isinstance(found[1].op, Decode)):
        comparison.book_one(IDENTITY, Heading.DIFFERS, Cause.behind(found[0], found[1].kind), found[1])
        comparison.stopped = "the two are not the same model"
        return
    comparison.replay_entries(IDENTITY, Encode.name, Decode.name)
    if id_map := pair.candidate.id_map:
        for outcome in comparison.judges.ask_aside(Encode(), [Encode.plainest]):
            comparison.book_one(IDENTITY, Heading.TOLERATED, TOLERATED["id-map"], outcome)
        moved = sum(ours != theirs for ours, theirs in id_map.to_reference.items())
        comparison.evidence[TOLERATED["id-map"]].counts[IDENTITY] = moved
    comparison.book_asides(IDENTITY)
    for spelling in pair.candidate.refused:
        comparison.compare(Batch(LOADING, Load(), [(spelling, Encode.plainest)]))


def _try_encoding(comparison: Comparison) -> None:
    """Encoding is required even where the checks that were chosen have none, so a text is compared aside."""
    for op in (Encode(), *Encode().variants()):
        if comparison.stopped or comparison.ledger.encodes:
            break
        (outcome,) = comparison.judges.ask_aside(op, [Encode.plainest])
        comparison.ledger.encodes = not outcome.unanswered
    comparison.book_asides(IDENTITY)
