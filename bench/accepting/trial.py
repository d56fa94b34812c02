"""Audits one pair again and again with its engines kept running, as far as it takes to go red.

The ledger alone decides the verdict, so nothing is explained.
"""

import inspect
import runpy
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, Literal
from unittest import mock

from bench.accepting.pairs import RealPair
from bench.accepting.worse import Worse
from tokequiv.audit import session
from tokequiv.audit.case_files import case_files
from tokequiv.audit.options import AuditOptions
from tokequiv.compare.judges.answers import Answers
from tokequiv.compare.pair import pair_up
from tokequiv.compare.side import Side
from tokequiv.errors import TokequivError
from tokequiv.excuse import accepted
from tokequiv.excuse.probes import Probes
from tokequiv.explain.explainer import Explainer
from tokequiv.ops.answers import Unsupported
from tokequiv.ops.operation import Op
from tokequiv.patches.patched_reference import PatchedReference

Result = Literal["red", "GREEN", "NEVER ASKED", "alters nothing", "cannot be planted"]


class Trials:
    def __init__(self, audit: session.Audit) -> None:
        self._audit = audit
        self._plain = audit.sides[1]
        self._shared = (
            Answers(audit.reference),
            PatchedReference(audit.reference, audit.reference.description),
        )
        self._cases = {
            name.removeprefix("test_"): case
            for path in case_files()
            for name, case in runpy.run_path(str(path)).items()
            if name.startswith("test_")
        }

    def ids_of(self, text: str) -> tuple[int, ...]:
        return tuple(self._shared[0].encoded([text])[0] or ()) if text else ()

    def is_green(self, side: Side | None = None) -> bool:
        audit = self._audit
        (pair,) = pair_up(audit.reference, [side or self._plain])
        comparison = audit._comparison(pair, *self._shared)
        audit.comparisons, audit.checks = {pair.candidate.id: comparison}, {}
        with comparison.guarded(session.IDENTITY):
            session._begin(comparison, proving=False)
        for name, case in self._cases.items():
            if comparison.ledger.fails(strict=False):
                break
            plan = {"plan": audit.plan} if "plan" in inspect.signature(case).parameters else {}
            audit.run(name, partial(case, **plan))
        return comparison.ledger.verdict() == "agree"

    def with_hooks(self, worse: Worse) -> Result:
        plain = self._answers(self._plain, worse.clues)
        runner, lacking = self._plain.runner, dict(self._plain.lacking)
        ask, altered = runner.ask, []

        def watched(op: Op, inputs: Any, **manner: Any) -> list[Any]:
            answers = worse.asked(ask, op, inputs, **manner)
            altered.append(answers != ask(op, inputs, **manner))
            return answers

        try:
            with mock.patch.object(runner, "ask", partial(worse.asked, ask)):
                if (answers := self._answers(self._plain, worse.clues)) == plain:
                    return "alters nothing"
                if not self.is_green():
                    return "red"
                if set(map(repr, answers)) == {repr(Unsupported)}:  # it forces an option that the port lacks
                    return "cannot be planted"
            with mock.patch.object(runner, "ask", watched):
                self.is_green()
            return "GREEN" if any(altered) else "NEVER ASKED"
        finally:
            self._plain.lacking = lacking

    def with_file(self, path: Path, clue: tuple[Op, Any]) -> Result:
        """The candidate loads this file in the place of the reference's."""
        source, settings = self._plain.source, self._plain.settings
        if source.path:
            source = replace(source, path=path, location=str(path))
        else:
            settings = replace(settings, reference=replace(self._audit.reference.source, path=path))
        side = Side(source, settings, self._plain.runner.timeout)
        try:
            side.load()
            side.specials = self._plain.specials
            if self._answers(side, [clue]) == self._answers(self._plain, [clue]):
                return "alters nothing"
            return "GREEN" if self.is_green(side) else "red"
        except TokequivError:
            return "cannot be planted"
        finally:
            side.runner.close()

    @staticmethod
    def _answers(side: Side, clues: Any) -> list[Any]:
        """Each clue is asked under every choice of options, since a port may lack its own."""
        answers = (side.ask_unguarded(each, [item])[0] for op, item in clues for each in (op, *op.variants()))
        return [each if isinstance(each, list | str | dict) else type(each) for each in answers]


def _once(make: Callable[..., Any], key: Callable[..., Any]) -> Callable[..., Any]:
    """An entry's trigger and probes are the same in every trial, and making them is most of its time."""
    made: dict[Any, Any] = {}

    def remembered(*arguments: Any) -> Any:
        if (name := key(*arguments)) not in made:
            made[name] = make(*arguments)
        return made[name]

    return remembered


@contextmanager
def trials(pair: RealPair, accept: Path) -> Iterator[Trials]:
    groups = Probes._groups
    listed = _once(
        lambda *given: list(groups(*given)), lambda _, witness, trigger: (id(trigger), witness.kind)
    )
    with (
        mock.patch.object(accepted, "trigger_of", _once(accepted.trigger_of, id)),
        mock.patch.object(Probes, "_groups", listed),
        session.Audit(AuditOptions(pair.sources, accept=accept)) as audit,
        mock.patch.object(Explainer, "explain"),
    ):
        audit.start()
        audit.load()
        yield Trials(audit)
