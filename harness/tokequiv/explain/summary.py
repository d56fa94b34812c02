"""What is said of each cause once all checks have run: its minimal witness, and what it affects."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from itertools import compress
from typing import Any

from tokequiv.compare.outcome import Outcome
from tokequiv.compare.shrink import shrink_all
from tokequiv.excuse.cause import UNEXPLAINED, Cause
from tokequiv.excuse.excuses import Excuses
from tokequiv.excuse.known_causes import Account, KnownCauses, likeness
from tokequiv.excuse.trigger import Trigger, code_point_ranges, ranges
from tokequiv.explain.deaths import MOST_DEATHS
from tokequiv.explain.explainer import Explainer
from tokequiv.explain.reading import focus_of
from tokequiv.ops.history import History
from tokequiv.ops.operation import Op

_MOST_RANGES = 200
"""More would swell a report, and nobody reads them. An accept file has them all."""
_MOST_CHARACTERS = 4000
"""They are tried in the witness in one batch."""
_LONGEST_EXAMPLE = 16
_EXAMPLES = 3
"""A finding lists this many further inputs, if each is short enough to take in at a glance."""


@dataclass(frozen=True)
class Summary:
    witness: Outcome
    examples: tuple[Outcome, ...] = ()
    affected: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    history: History = ()
    """The requests in which the witness has that answer."""
    cause: Cause | None = None
    """The cause as it is told, where that is more than was known when it was first met."""
    when: str | None = None
    needs: Callable[[Outcome], bool] | None = None
    """The test of a condition without which it was not seen to show."""


def summarize(explainer: Explainer, cause: Cause, example: Outcome) -> Summary:
    """`example` is a difference that the cause had a part in, in case it was never seen alone."""
    if cause is UNEXPLAINED:
        return Summary(_without_known_causes(explainer.known, example))
    if cause in explainer.states.witnesses:  # its input is not to blame
        return of_state(explainer, cause)
    known, seen = explainer.known, explainer.witnesses[cause]
    witness, *others = seen.simplest or [example]
    characters: set[str] = set()
    if witness.symptoms is None and not cause.deadly:
        test = partial(_shown_alone, known, cause, witness.op)
        if not seen.is_minimal(witness):
            (witness,) = shrink_all([witness], test, known.pair.plain_ids)
        if isinstance(text := witness.input, str) and seen.characters and (focus := focus_of(text)):
            tried = sorted(seen.characters)[:_MOST_CHARACTERS]
            shown = test([text.replace(focus, char) for char in tried])
            characters, others = set(compress(tried, shown)), [*filter(None, shown), *others]
    trigger = known.triggers.get(cause, Trigger())
    texts = [each.input for each in seen.simplest if isinstance(each.input, str) and seen.is_minimal(each)]
    characters |= trigger.code_points | set(filter(None, map(focus_of, texts)))
    ids = seen.ids.union(trigger.ids, *trigger.id_runs)
    spans = {"code_points": code_point_ranges(characters), "ids": ranges(ids)}
    further = {
        repr(o.input): o for o in others if o.input != witness.input and len(o.input) <= _LONGEST_EXAMPLE
    }
    affected = {name: found[:_MOST_RANGES] for name, found in spans.items() if found}
    return Summary(witness, tuple(further.values())[:_EXAMPLES], affected)


def of_state(explainer: Explainer, cause: Cause) -> Summary:
    states = explainer.states
    return Summary(
        states.witnesses[cause], history=states.histories.get(cause, ()), when=states.whens.get(cause)
    )


def summarize_overreach(excuses: Excuses, cause: Cause, example: Outcome) -> Summary:
    """For a difference that leaves the words which hold an accepted trigger."""

    def test(trials: list[Any]) -> list[Outcome | None]:
        differing = [each for each in excuses.known.pair.answered(example.op, trials) if each.differs]
        accounts = excuses.account_for(differing) if differing else []
        beyond = {each.origin.input: each.origin for each in accounts if cause in each.causes}
        return [beyond.get(trial) for trial in trials]

    return Summary(shrink_all([example], test, excuses.known.pair.plain_ids)[0])


def _without_known_causes(known: KnownCauses, example: Outcome) -> Outcome:
    """The smallest part of a difference that still differs, and that no known cause accounts for."""
    if example.kind in MOST_DEATHS or example.unanswered:
        return example
    for account in known.settle([Account(example, example)]):
        if (rest := account.rest).differs and rest.kind not in MOST_DEATHS:
            test = partial(known.unexplained, rest.op, like=likeness(rest))
            return shrink_all([rest], test, known.pair.plain_ids)[0]
    return example


def _shown_alone(known: KnownCauses, cause: Cause, op: Op, trials: list[Any]) -> list[Outcome | None]:
    """For each trial, its outcome if this cause, and no other, makes it differ."""
    accounts = [Account(each, each) for each in known.pair.answered(op, trials) if each.differs]
    known.settle(accounts)
    alone = {each.origin.input: each.origin for each in accounts if each.settled and each.causes == [cause]}
    return [alone.get(trial) for trial in trials]
