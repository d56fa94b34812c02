"""One audit: start the engines, run each case once for all candidates, and close."""

import gc
import logging
import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Self

from tokequiv.adapters.sources import resolve_all
from tokequiv.audit.checker import Checker
from tokequiv.audit.comparison import IDENTITY, Comparison
from tokequiv.audit.loaders import Rescue, report_rescue, rescue
from tokequiv.audit.options import AuditOptions
from tokequiv.audit.sides import start_sides
from tokequiv.compare.pair import pair_up
from tokequiv.compare.side import Side
from tokequiv.errors import EngineMissingError, TokequivError
from tokequiv.explain import accepted, identity
from tokequiv.explain.lab import Lab
from tokequiv.explain.write_up import candidate_name
from tokequiv.formats.accept_file import Entry, read_entries
from tokequiv.inputs.corpora import check_corpus
from tokequiv.inputs.plan import Plan
from tokequiv.report.write import prepare_report_dir

_PATIENCE = {"quick": 16, "default": 48, "full": 400}
_PATIENCE_TO_ACCEPT = 4000
_DEMO_ACCEPTED = Path(__file__).parents[1] / "demo" / "accepted.toml"
"""The real defects that engines show on the demo."""
_log = logging.getLogger("tokequiv")


class Audit:
    reference: Side
    plan: Plan

    def __init__(self, options: AuditOptions) -> None:
        self.options = options
        self.began = time.monotonic()
        self.sides: list[Side] = []
        self.comparisons: dict[str, Comparison] = {}
        self.unloaded: dict[str, str] = {}
        """By id, why a candidate did not load."""
        self.unresolved: tuple[tuple[str, str, str], ...] = ()
        self.errors: list[str] = []
        self.checks: dict[str, bool] = {}
        """Every case, in order, and whether it has run."""
        self.ordinary: dict[str, tuple[int, int]] = {}
        """By language, the number of ordinary texts and of their tokens."""
        self.entries: list[Entry] = []
        self.still_differing: dict[str, bool] = {}
        """By id, for each accepted entry that was replayed."""
        self.rescues: dict[str, Rescue] = {}
        self._cleanup = ExitStack()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error: object, *_: object) -> None:
        self.close(gently=error is None)

    def close(self, *, gently: bool) -> None:
        for side in self.sides:
            side.runner.close(gently=gently)
        self._cleanup.close()

    def start(self) -> None:
        """Checks the options and starts the engines, without waiting for them. Raises TokequivError."""
        options = self.options
        if options.report_dir:
            prepare_report_dir(options.report_dir)
        if options.update_accepted and not options.accept:
            raise TokequivError("--update-accepted needs a file to write. Add --accept FILE.")
        if options.accept and options.accept.exists():
            self.entries = read_entries(options.accept)
        elif options.accept and not options.update_accepted:
            raise TokequivError(
                f"{options.accept}: no such file. Check the path, or add --update-accepted to make it."
            )
        for path in options.corpus:
            check_corpus(path)
        resolved = resolve_all(options.sources, engines=options.engines, offline=options.offline)
        self.unresolved = resolved.errors
        self.errors += [message for _, _, message in resolved.errors]
        if not options.accept and resolved.sources[0].folder == _DEMO_ACCEPTED.parent:
            self.entries = read_entries(_DEMO_ACCEPTED)
        self.sides = start_sides(resolved.sources, options)

    def load(self) -> None:
        """Waits for the engines. Raises TokequivError if the reference does not load."""
        collecting = gc.isenabled()
        gc.disable()  # descriptions are a great many objects, and none is garbage
        try:
            self.sides[0].load()
            loaded = [self.sides[at] for at in range(1, len(self.sides)) if self._loads(self.sides[at])]
        finally:
            if collecting:
                gc.enable()
        self.reference = self.sides[0]
        lab = Lab(self.reference)
        self._cleanup.callback(lab.close)
        patience = _PATIENCE_TO_ACCEPT if self.options.update_accepted else _PATIENCE[self.options.profile]
        pairs = pair_up(self.reference, loaded)
        self.comparisons = {pair.candidate.id: Comparison(pair, lab, patience) for pair in pairs}
        described = (side.description for side in (self.reference, *loaded) if side.description)
        self.plan = Plan(next(described, None), self.options.profile, self.options.seed)
        if not pairs and not self.errors:
            raise TokequivError(
                f"{self.reference.source.spec}: there is nothing to compare it with"
                + "".join(f" ({reason})" for reason in self.unloaded.values())
                + ". Name a second source."
            )
        for comparison in self.comparisons.values():
            with comparison.guarded():
                if rescued := self.rescues.get(comparison.pair.candidate.id):
                    report_rescue(self, comparison, rescued)
                self._identify(comparison)

    def _loads(self, side: Side) -> bool:
        try:
            side.load()
        except TokequivError as error:
            if rescued := rescue(side, error, self._cleanup):
                side.runner.close()
                self.rescues[side.id] = rescued
                self.sides[self.sides.index(side)] = rescued.side
                return True
            self.unloaded[side.id] = str(error)
            if side.source.named or not isinstance(error, EngineMissingError):
                self.errors.append(str(error))
            return False
        return True

    def entries_for(self, comparison: Comparison) -> list[Entry]:
        name = candidate_name(comparison.pair.candidate)
        return [entry for entry in self.entries if entry.candidate == name]

    def replayed(self, entry: Entry, differs: bool) -> None:
        self.still_differing[entry.id] = differs or self.still_differing.get(entry.id, False)

    def _identify(self, comparison: Comparison) -> None:
        """Before any case, whatever their order: no other answer means anything between two models."""
        casebook = comparison.casebook
        if cause := identity.different_models(casebook):
            cause.counts[IDENTITY] = comparison.tallies[IDENTITY].inputs = comparison.encodings_compared = 1
            comparison.stopped = "the two are not the same model"
            return
        identity.tolerate_formats(casebook)
        if (id_map := comparison.pair.candidate.id_map) and (
            witness := identity.id_map_witness(comparison.pair)
        ):
            cause = casebook.tolerated("id-map")
            cause.counts[IDENTITY] = sum(ours != theirs for ours, theirs in id_map.to_reference.items())
            cause.shown_by(witness, minimal=True)
        for entry in self.entries_for(comparison):
            if entry.witness.keys() in ({"text"}, {"ids"}):
                self.replayed(entry, accepted.install(casebook, entry))

    def run(self, name: str, case: Callable[[Checker], None]) -> None:
        """Runs a case for all candidates, the first time that it is asked for."""
        if self.checks.get(name):
            return
        _log.info("%s (%d of %d)", name, 1 + sum(self.checks.values()), len(self.checks))
        checker = Checker(self, name)
        try:
            if checker.comparisons:
                case(checker)
        except TokequivError as error:
            self.errors.append(str(error))
        self.checks[name] = True
        for comparison in self.comparisons.values():
            if comparison.stopped and name != IDENTITY:
                comparison.skip(name, comparison.stopped)
            elif reason := comparison.left_out_of(name):
                comparison.skip(name, reason)
