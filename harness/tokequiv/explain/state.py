"""Tells a difference that depends on more than its input: on its batch, or on what was asked before.

Two answers to one input prove that. A cache keeps its wrong answer however often it is asked, so a witness is
also put to a second process, which is asked nothing else.
"""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from tokequiv.compare.judges.answers import Answers
from tokequiv.compare.judges.table import JUDGES
from tokequiv.compare.outcome import FAILS, Outcome, Symptom
from tokequiv.compare.side import Side
from tokequiv.errors import TokequivError
from tokequiv.excuse.cause import Cause
from tokequiv.excuse.known_causes import Account, KnownCauses
from tokequiv.explain.history_search import Found, HistorySearch
from tokequiv.ops.answers import Failure, NoAnswer, Unsupported, is_fatal
from tokequiv.ops.history import History, same_answer
from tokequiv.ops.operation import Op

UNSTABLE = "unstable"
"""The keys of all these causes start with it."""
MAY_NOT_REPLAY = "No history was found that shows it again, so this witness may not replay."
_PASSING, _LASTING = "passing", "lasting"
"""The answer changes when the same process is asked again, or only in another one."""
_MOST_RESTARTS = 40
"""Apart from those of a search. After them, the second process is kept, whatever it has been asked."""
_ROUNDS = 3
_NO_TWIN = "A second process of it does not run, so a wrong answer that its cache repeats gets no history."


def _is_other(answer: Any, given: Any) -> bool:
    return not (isinstance(answer, NoAnswer) or same_answer(answer, given))


def _is_plainly(kind: str, answer: Any) -> bool:
    return isinstance(answer, Failure) and answer.kind == kind and not answer.batch


def _verb(answer: Any) -> str:
    return f"{FAILS[answer.kind]} on" if isinstance(answer, Failure) else "gives another answer to"


def _when(found: Found, *, alone: bool) -> str:
    """The search has played the history in a new process, and has seen no shorter one do it."""
    *earlier, last = found.history
    if alone:
        return "Only as a process's first request." if earlier else "Only in a request of its own."
    batch = f" in a batch with other inputs (here {len(last.inputs) - 1:,})" * (len(last.inputs) > 1)
    return f"Only{batch}{' after an earlier call to the same process' * bool(earlier)}."


class _State:
    """What is known of one side's state, and the second process in which its answers are checked."""

    def __init__(self, side: Side, field: str, answers: Answers) -> None:
        self.side = side
        self.field = field
        """Where an outcome has its answer."""
        self.causes: dict[tuple[str, str, str], Cause] = {}
        """By operation, kind of difference, and whether it is passing or lasting."""
        self._answers = answers
        self._twin: Side | None = None
        self._restarts = 0
        self._runs_twice = True

    def given(self, outcome: Outcome) -> list[Any]:
        """Its answer, in a list that is empty where a judge did not ask it just so."""
        if outcome.op.name not in JUDGES:
            return [getattr(outcome, self.field)]
        answer = self._answers.given(outcome.op, outcome.input)
        return [] if answer is None or not outcome.op.request_key or self.field == "expected" else [answer]

    def elsewhere(self, op: Op, inputs: Sequence[Any]) -> list[Any]:
        try:
            if self._runs_twice:
                self._twin = self._twin or self.side.twin()
                self._twin.runner.started.result()
                distinct = {repr(each): each for each in inputs}  # a second time would be a hit in its cache
                answers = dict(
                    zip(distinct, self._twin.ask(op, [*distinct.values()], singly=True), strict=True)
                )
                return [answers[repr(each)] for each in inputs]
        except TokequivError:
            self._runs_twice = False
            self.side.runner.notes += (_NO_TWIN,)
        return [Unsupported(_NO_TWIN)] * len(inputs)

    def close(self) -> None:
        twin, self._twin = self._twin, None
        if twin:
            twin.runner.close()

    def renew_twin(self) -> None:
        if self._twin and self._may_restart():
            self.close()

    def restart(self) -> None:
        """What is left is then shrunk on a process that earlier requests have not spoiled."""
        if self.causes and self._may_restart():
            self.side.restart()

    def _may_restart(self) -> bool:
        self._restarts += 1
        return self._restarts <= _MOST_RESTARTS

    def instability(self, outcome: Outcome) -> tuple[str, Any] | None:
        """How the answer changes, and what it changes to."""
        (op, item), failure = outcome[:2], outcome.failure
        if failure and failure.batch:
            return (_PASSING, None) if failure is getattr(outcome, self.field) else None
        if not (given := self.given(outcome)) or (is_fatal(failure) and op.name in JUDGES):
            return None
        timeout = self.side.runner.hasty_timeout if outcome.kind == "hang" else None
        for inputs in ([item], [item, item])[: 1 if failure else 2]:
            for answer in self.side.ask(op, inputs, timeout=timeout):
                if _is_other(answer, given[0]):
                    return _PASSING, answer
        if self.side.literal or is_fatal(failure):  # the one holds no state, and the other was just restarted
            return None
        if self.causes:
            self.renew_twin()
        (answer,) = self.elsewhere(op, [item])
        return (_LASTING, answer) if _is_other(answer, given[0]) else None

    def take(self, accounts: Sequence[Account]) -> None:
        op = accounts[0].rest.op
        if not any(name == op.name for name, _, _ in self.causes):
            return
        waiting = [each for each in accounts if not each.settled and self.given(each.rest)]
        for account in (each for each in waiting if each.rest.failure and each.rest.failure.batch):
            if cause := self.causes.get((op.name, account.rest.kind, _PASSING)):
                account.credit([cause], settled=True)
        waiting = [each for each in waiting[::-1] if not (each.settled or is_fatal(each.rest.failure))]
        self._credit(waiting, self.side.ask(op, [each.rest.input for each in waiting], singly=True), _PASSING)
        for _ in range(_ROUNDS):
            if not (waiting := [each for each in waiting[::-1] if not each.settled]):
                return
            self.renew_twin()
            again = self.elsewhere(op, [each.rest.input for each in waiting])
            if not (changed := self._credit(waiting, again, _LASTING)):
                break
        for account in changed:  # it has another answer each time
            account.settled = True
        self.restart()

    def _credit(self, accounts: Sequence[Account], answers: Sequence[Any], manner: str) -> list[Account]:
        changed = []
        for account, answer in zip(accounts, answers, strict=True):
            rest = account.rest
            if _is_other(answer, self.given(rest)[0]):
                alike = (cause for key, cause in self.causes.items() if key[0] == rest.op.name)
                cause = self.causes.get((rest.op.name, rest.kind, manner)) or next(alike)
                account.go_on_with(rest if rest.op.name in JUDGES else rest._replace(**{self.field: answer}))
                account.credit([cause], settled=rest.op.name in JUDGES or account.rest.agrees)
                changed.append(account)
        return changed


class States:
    def __init__(self, known: KnownCauses) -> None:
        self._known = known
        self._pair = pair = known.pair
        self.witnesses: dict[Cause, Outcome] = {}
        self.histories: dict[Cause, History] = {}
        self.whens: dict[Cause, str] = {}
        self._states = (
            _State(pair.candidate, "actual", known.judges.candidate),
            _State(pair.reference, "expected", known.judges.reference),
        )

    def cause_of(self, outcome: Outcome) -> Cause | Outcome | None:
        """The cause of a difference whose input is not to blame; None if its answers are always these.

        A memory fault ends in an error or a crash, as the heap happens to lie. Then the input is to blame,
        and the outcome with the crash is returned, to stand for both.
        """
        for state in self._states:
            if found := state.instability(outcome):
                manner, other = found
                if _is_plainly("error", getattr(outcome, state.field)) and _is_plainly("crash", other):
                    state.side.restart()
                    return outcome._replace(**{state.field: other})
                if (key := (outcome.op.name, outcome.kind, manner)) not in state.causes:
                    state.causes[key] = self._new_cause(state.side, outcome)
                return state.causes[key]
        return None

    def take(self, accounts: Sequence[Account]) -> None:
        """Once a side is known to have state, credits that with each answer that does not recur."""
        for state in self._states:
            state.take(accounts)

    def start_afresh(self) -> None:
        for state in self._states:
            state.restart()

    def close(self) -> None:
        for state in self._states:
            state.close()

    def _new_cause(self, side: Side, outcome: Outcome) -> Cause:
        op, who = outcome.op, "candidate" if side is self._pair.candidate else "reference"
        log = side.runner.submit(
            lambda: side.log.leading_to(op, outcome.input, death=is_fatal(outcome.failure))
        )
        timeout = side.runner.hasty_timeout if outcome.kind == "hang" else None
        found = None
        with suppress(TokequivError):  # a second process does not run
            found = HistorySearch(side, op, outcome.input, timeout=timeout).find(log.result())
        if found:
            outcome = self._witness(side, outcome, found)
            wrong = outcome.actual if side is self._pair.candidate else outcome.expected
            symptom = self._symptom(who, op, found, wrong_alone=wrong is not found.changed)
        else:
            what = _verb(outcome.failure)
            sentence = f"The {who} {what} this input in one request, and not in another. {MAY_NOT_REPLAY}"
            symptom = Symptom(f"{UNSTABLE}:{who}:{outcome.kind}", "unknown", sentence)
        cause = self._known.find(symptom.key) or self._known.add(Cause.behind(symptom, outcome.kind))
        if cause not in self.witnesses:
            self.witnesses[cause] = outcome
            self.histories |= {cause: found.history} if found else {}
            self.whens |= {cause: _when(found, alone=wrong is not found.changed)} if found else {}
        return cause

    def _witness(self, side: Side, outcome: Outcome, found: Found) -> Outcome:
        """Of the side's two answers, it shows the one that the other side does not give."""
        op, pair = outcome.op, self._pair
        (other,) = (pair.reference if side is pair.candidate else pair.candidate).ask(op, [found.input])
        if op.name in JUDGES and not same_answer(found.changed, other):
            other = found.alone  # the other side's need not be equal to either
        wrong = found.alone if same_answer(found.changed, other) else found.changed
        return Outcome(op, found.input, *((other, wrong) if side is pair.candidate else (wrong, other)))

    def _symptom(self, who: str, op: Op, found: Found, *, wrong_alone: bool) -> Symptom:
        *earlier, last = found.history
        batch = f"in a batch of {len(last.inputs):,}" * (len(last.inputs) > 1)
        after = f"after {len(earlier):,} earlier request{'s' * (len(earlier) > 1)}" * bool(earlier)
        places = [
            f"{batch} {after}".strip(),
            "as a process's first request" if earlier else "in a request of its own",
        ]
        wrong, right = places[::-1] if wrong_alone else places
        verb = _verb(found.alone if wrong_alone else found.changed)
        sentence = f"The {who} {verb} this input {wrong}, but not {right}."
        key = f"{UNSTABLE}:{who}:{op.name}:{'history' if earlier else 'batch'}:{verb.split()[0]}"
        ending = "" if wrong_alone else self._whose_answer(op, found)
        return Symptom(key, "unknown", sentence + ending, confidence="confirmed")

    def _whose_answer(self, op: Op, found: Found) -> str:
        """A sentence, if the changed answer is the right one to something else in a short history."""
        events = [
            (each.op, item) for each in found.history for item in each.inputs if each.op.name == op.name
        ]
        for other, item in events if len(events) <= 4 and not isinstance(found.changed, Failure) else ():
            if other != op and self._pair.reference.ask(other, [found.input]) == [found.changed]:
                differing = (name for name, on in other.options.items() if on != op.options[name])
                options = " and ".join(f"{name}={str(other.options[name]).lower()}" for name in differing)
                return f" That answer is right for {options}, which the earlier request had."
            if item != found.input and self._pair.reference.ask(other, [item]) == [found.changed]:
                return " That answer is right for the other input."
        return ""
