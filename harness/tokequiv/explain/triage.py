"""Works through one candidate's mismatches: settle what is known, shrink what is not, and learn from it."""

import time
from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import cached_property, partial
from itertools import chain, zip_longest
from typing import Any

from tokequiv.compare.question import Outcome, Question, encoding, parting
from tokequiv.compare.shrink import PLAIN_CHARACTERS, Shrinker, shrink_all, shrink_sequence
from tokequiv.explain.casebook import Casebook, Lead
from tokequiv.explain.cause import Cause, Symptom
from tokequiv.explain.generalize import Generalizer
from tokequiv.explain.reader import Reader
from tokequiv.explain.symptoms import SEGMENTATION, failure_symptom
from tokequiv.formats.surface import surfaces
from tokequiv.inputs import unicode

MOST_SEGMENTATIONS = 3
"""More separate faults than this in the model's merges or scores are taken to be one."""
_MOST_AT_ONCE = 16
_LEAST_PATIENCE = 4
_DEATHS = {"crash": 12, "hang": 3}
"""How many inputs may kill an engine in each way before it gets no more that might."""
_SECONDS_TO_SHRINK_A_DEATH = 60
_HINTED = 600
_UNSTABLE = Symptom(
    "unstable",
    "unknown",
    "The same input gets another answer when asked again, so this witness may not replay.",
)
_LONGEST_KIN = 128
_STAND_INS = {"L": "a", "N": "0"}


class Triage:
    def __init__(self, casebook: Casebook, patience: int) -> None:
        """`patience` is how many witnesses in a row may show nothing new before the rest are only counted."""
        self.casebook = casebook
        self.pair = casebook.pair
        self.reader = Reader(casebook.theory)
        self.unexamined = 0
        self.not_run = 0
        self._patience = patience
        self._deaths: Counter[str] = Counter()

    @property
    def gave_up(self) -> bool:
        return any(self._deaths[kind] >= most for kind, most in _DEATHS.items())

    def absorb(self, outcomes: Sequence[Outcome]) -> list[Lead]:
        """The outcomes share one question, and each differs or was not run."""
        leads = [Lead(outcome, outcome) for outcome in outcomes]
        open_leads = self.casebook.settle(leads)
        idle, at_once = 0, 1
        last: Cause | None = None
        while open_leads:
            ready = [lead for lead in open_leads if not lead.left.not_run]
            if not ready or (last and (idle >= self._patience or self.gave_up)):
                self._count_only(open_leads, last)
                break
            picked = self._pick(ready, at_once)
            if (
                picked[0].kind not in _DEATHS
                and self.pair.ask(picked[0].question, [picked[0].input]) != picked[:1]
            ):
                idle += 1
                last = self._ask_again(ready, picked[0])
            elif not self._sweep(ready):
                for cause, novel in self._learn(picked):
                    last = cause if cause.status == "new" else last
                    idle = 0 if novel else idle + 1
                at_once = min(2 * at_once, _MOST_AT_ONCE)
            open_leads = self.casebook.settle(open_leads)
        return leads

    def _ask_again(self, leads: Sequence[Lead], witness: Outcome) -> Cause:
        """An answer that changes when asked again has no cause in its input, so none is looked for."""
        cause = self.casebook.find(_UNSTABLE.key) or self.casebook.add(
            Cause(_UNSTABLE.key, _UNSTABLE.stage, _UNSTABLE.sentence, acceptable=False)
        )
        cause.shown_by(witness, minimal=True)
        again = self.pair.ask(witness.question, [lead.left.input for lead in leads])
        for lead, outcome in zip(leads, again, strict=True):
            if outcome != lead.left:
                lead.left, lead.patches_tried = outcome, -1
                lead.causes.append(cause)
        return cause

    def _count_only(self, leads: Sequence[Lead], last: Cause | None) -> None:
        """The run is red already, so nothing is hidden that a run after the fix would not find."""
        self._patience = max(_LEAST_PATIENCE, self._patience // 2)
        for lead in leads:
            if lead.left.not_run:
                self.not_run += 1
            elif last:
                self.unexamined += 1
                lead.causes.append(last)
                lead.guessed = True

    def generalizer(self, kind: str) -> Generalizer:
        return Generalizer(
            self.reader, lambda question, inputs: self.casebook.unexplained(question, inputs, kind)
        )

    def _sweep(self, leads: Sequence[Lead]) -> bool:
        """Tries the leads' characters or ids in the templates of known causes. True if a trigger grew."""
        question = leads[0].left.question
        causes = [cause for cause in self.casebook.triggered(question) if cause.templates]
        if not causes:
            return False
        elements = set(chain.from_iterable(lead.left.input for lead in leads))
        if question.op == "encode":
            elements = {
                char for char in elements if not (char.isascii() and (char.isprintable() or char in "\t\n\r"))
            }
        sizes = [len(cause.trigger.code_points) + len(cause.trigger.ids) for cause in causes]
        for cause in causes:
            self.generalizer(cause.kind).sweep(cause, question.op, elements)
        return sizes != [len(cause.trigger.code_points) + len(cause.trigger.ids) for cause in causes]

    def _pick(self, leads: Sequence[Lead], count: int) -> list[Outcome]:
        """Short ones that look as different from each other as can be."""
        outcomes = sorted((lead.left for lead in leads), key=lambda outcome: len(outcome.input))
        if deadly := [each for each in outcomes if each.kind in _DEATHS]:
            return deadly[:1]
        if count == 1:
            return outcomes[:1]
        kinds: dict[object, list[Outcome]] = defaultdict(list)
        for outcome in outcomes[:: 1 + len(outcomes) // _HINTED]:
            kinds[self._hint(outcome)].append(outcome)
        rarest_first = sorted(kinds.values(), key=len)
        return [each for each in chain.from_iterable(zip_longest(*rarest_first)) if each][:count]

    def _hint(self, outcome: Outcome) -> object:
        if outcome.failure:
            return failure_symptom(outcome).key
        ours, theirs = (part[:4] for part in parting(outcome.expected, outcome.actual))
        if outcome.question.op == "encode" and self.pair.description:
            table = surfaces(self.pair.description)
            ours, theirs = (
                b"".join(table[i] for i in ids if 0 <= i < len(table)).decode(errors="replace")
                for ids in (ours, theirs)
            )
        elif outcome.question.op == "encode":
            return len(ours), len(theirs)
        return ours == theirs, *(
            frozenset(unicode.category(char)[0] for char in side[:2]) for side in (ours, theirs)
        )

    @cached_property
    def plain_ids(self) -> list[int]:
        (ids,) = self.pair.reference.ask(encoding(), ["a a"])
        return list(dict.fromkeys(ids)) if isinstance(ids, list) else []

    def shrinker(self, item: Any) -> Shrinker:
        plain = PLAIN_CHARACTERS if isinstance(item, str) else [(index,) for index in self.plain_ids]
        return shrink_sequence(item, list(plain))

    def _learn(self, outcomes: Sequence[Outcome]) -> list[tuple[Cause, bool]]:
        """For each witness that the outcomes shrink to, its cause and whether that was unknown before."""
        if outcomes[0].kind in _DEATHS:
            self._deaths[outcomes[0].kind] += 1
            return [self._diagnose(self._shrink_death(outcomes[0]))]
        groups: dict[tuple[Question, str], list[Outcome]] = defaultdict(list)
        for outcome in map(self._with_plain_options, outcomes):
            groups[outcome.question, outcome.kind].append(outcome)
        learned: list[tuple[Cause, bool]] = []
        for (question, kind), group in groups.items():
            test = partial(self.casebook.unexplained, question, kind=kind)
            for witness in shrink_all(group, self.shrinker, test):
                if not learned or test([witness.input])[0]:  # else an earlier one of this round covers it
                    learned.append(self._diagnose(self._with_plain_options(witness)))
        return learned

    def _with_plain_options(self, outcome: Outcome) -> Outcome:
        for option in sorted(outcome.question.unusual):
            (plainer,) = self.casebook.unexplained(
                outcome.question.flipped(option), [outcome.input], outcome.kind
            )
            outcome = plainer or outcome
        return outcome

    def _shrink_death(self, outcome: Outcome) -> Outcome:
        """Every trial that succeeds costs a restart, so they go one by one, against the clock."""
        timeout = self.pair.candidate.runner.timeout
        hasty = min(timeout, max(1.0, timeout / 10)) if outcome.kind == "hang" else timeout
        deadline = time.monotonic() + _SECONDS_TO_SHRINK_A_DEATH
        known = self.casebook.triggered(outcome.question, shields_only=True)

        def test(question: Question, seconds: float, trials: list[Any]) -> list[Outcome | None]:
            free = [trial for trial in trials if not self.casebook.without_triggers(trial, known)[1]]
            free = free if time.monotonic() < deadline else []
            outcomes = self.pair.ask(question, free, singly=True, timeout=seconds)
            dead = {each.input: each for each in outcomes if each.kind == outcome.kind}
            return [dead.get(trial) for trial in trials]

        (witness,) = shrink_all([outcome], self.shrinker, partial(test, outcome.question, hasty))
        for option in sorted(witness.question.unusual):
            witness = test(witness.question.flipped(option), hasty, [witness.input])[0] or witness
        if witness is outcome:
            return outcome
        # Right at the edge, a stack overflow or a slow answer comes and goes.
        item = witness.input + witness.input[: len(witness.input) // 20 if len(witness.input) > 1000 else 0]
        if hasty == timeout and item == witness.input:
            return witness
        (confirmed,) = self.pair.ask(witness.question, [item])
        return confirmed if confirmed.kind == outcome.kind else outcome

    def _diagnose(self, witness: Outcome) -> tuple[Cause, bool]:
        casebook = self.casebook
        known = len(casebook.causes)
        if witness.kind == "mismatch" and (excused := casebook.excuse_overreach(witness)):
            return excused, False
        patch = (
            casebook.theory.find_patch(witness, casebook.ask_safely) if witness.kind == "mismatch" else None
        )
        if patch:
            cause = casebook.confirm(patch)
            if patch in casebook.theory.inexact:
                cause.confidence, cause.fix = "suspected", None
        else:
            (symptom,) = self.reader.symptoms([witness])
            cause = self._kin_of(witness) or self._cause_for(symptom, witness)
            self.generalizer(witness.kind).extend(cause, witness, symptom, self.plain_ids)
            cause.seen_under(witness.question)
        cause.shown_by(witness, minimal=True)
        segmentations = sum(each.key.startswith(SEGMENTATION.key) for each in casebook.causes)
        one_of_many = cause.key.startswith(SEGMENTATION.key) and segmentations > MOST_SEGMENTATIONS
        return cause, len(casebook.causes) > known and not one_of_many

    def _kin_of(self, witness: Outcome) -> Cause | None:
        """The new cause whose trigger alone kept the witness from shrinking further, if there is one."""
        question, item = witness.question, witness.input
        causes = [
            each for each in self.casebook.triggered(question) if each.status == "new" and not each.shields
        ]
        if witness.kind != "mismatch" or not causes or len(item) > _LONGEST_KIN:
            return None
        trials = [item[:at] + item[at + 1 :] for at in range(len(item))]
        if isinstance(item, str):
            stand_ins = [_STAND_INS.get(unicode.category(char)[0], char) for char in item]
            trials += [item[:at] + new + item[at + 1 :] for at, new in enumerate(stand_ins)]
            normal = self.reader.normalized(item)
            trials += [normal] if self.pair.candidate.ask(question, [normal]) == [witness.actual] else []
        holders = {trial: self.casebook.without_triggers(trial, causes)[1] for trial in trials}
        outcomes = self.casebook.ask_safely(question, [trial for trial, met in holders.items() if met])
        explained = self.casebook.theory.explained(outcomes)
        return next(
            (holders[o.input][0] for o, done in zip(outcomes, explained, strict=True) if not done), None
        )

    def _cause_for(self, symptom: Symptom, witness: Outcome) -> Cause:
        key, tokens = symptom.key, set()
        if (
            symptom is SEGMENTATION
            and not any(map(str.isalpha, witness.input))
            and (split := self.casebook.find("split"))
        ):
            return split  # where the splits are known to differ, that is the likelier cause between signs
        if symptom is SEGMENTATION:
            description = self.pair.description
            assert description
            parted = sorted(chain(*parting(witness.expected, witness.actual)))
            table = surfaces(description)
            tokens = {index for index in parted if len(table[index].decode(errors="replace").strip()) > 1}
            longest = max(parted, key=lambda index: len(table[index]))
            tokens.add(longest)
            kin = [each for each in self.casebook.causes if each.key.startswith(key) and each.status == "new"]
            sharing = next((each for each in kin if each.tokens & tokens), None)
            if sharing is None and len(kin) > MOST_SEGMENTATIONS:
                sharing = kin[-1]
            key = sharing.key if sharing else f"{key}:{longest}"
        cause = self.casebook.find(key) or self.casebook.add(
            Cause(
                key,
                symptom.stage,
                symptom.sentence,
                kind=witness.kind,
                confidence="unknown" if symptom.stage == "unknown" else "suspected",
                shields=witness.kind in _DEATHS,
            )
        )
        cause.tokens |= tokens
        return cause
