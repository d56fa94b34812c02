"""Which of the causes in an ordinary text really change its answer, and by how many tokens."""

from collections.abc import Sequence

from tokequiv.compare.outcome import Outcome
from tokequiv.excuse.cause import Cause
from tokequiv.excuse.known_causes import Account, KnownCauses, without_triggers

Shares = dict[Cause, int]


def gain(old: object, new: object) -> int:
    return len(new) - len(old) if isinstance(old, list) and isinstance(new, list) else 0


def shares_of(known: KnownCauses, accounts: Sequence[Account]) -> dict[Account, Shares]:
    """For the accounts that have several causes. All share one operation.

    An input may hold a trigger that does nothing in it, so it is asked with the other triggers taken out.
    """
    several = [each for each in accounts if len(each.causes) > 1 and each.origin.symptoms is None]
    shares: dict[Account, Shares] = {each: {} for each in several}
    for cause in dict.fromkeys(cause for each in several for cause in each.causes):
        op, own = several[0].origin.op, known.patches_of(cause)
        others = {c: trigger for c, trigger in known.acting_on(op).items() if c is not cause}
        alone = {
            each: without_triggers(each.origin.input, others)[0] for each in several if cause in each.causes
        }
        asked = known.pair.ask_past_crashes(op, list(dict.fromkeys(alone.values())))
        answered = [each for each in asked if not (each.failure or each.unanswered)]
        without = known.patched.applied([patch for patch in known.patches if patch not in own], answered)
        left: dict[object, Outcome] = {each.input: each for each in without if each.expected != each.actual}
        left |= {each.input: each for each in asked if each.failure and cause.kind == each.kind}
        for account, item in alone.items():
            if (outcome := left.get(item)) and (cause.rule or outcome.failure or not known.is_right(outcome)):
                shares[account][cause] = gain(outcome.expected, outcome.actual)
    return shares
