"""Explains differences where one side is recorded, and so cannot be asked about a shrunk input.

Patches still work: they run on the recorded stages around the other side's vocabulary, and count only where
that stand-in gives the recorded answer. What they leave is grouped by how the answers differ.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from itertools import compress

from tokequiv.compare.judges.recorded import listed_as
from tokequiv.compare.outcome import Outcome, Symptom, failure_symptom
from tokequiv.excuse.known_causes import Account
from tokequiv.excuse.trigger import Trigger
from tokequiv.explain.explainer import Explainer
from tokequiv.ops.answers import parting
from tokequiv.ops.decode import Decode

_TRIES = 3
"""A patch is looked for on this many inputs of each symptom, since the shortest may show two faults."""
_SYMPTOMS = {
    "add_special": ("post-processor", "The two sides add other special tokens to the text."),
    "special": ("added-tokens", "The two sides disagree on whether a token is special."),
    "added": ("added-tokens", "An added token is matched by only one of the two sides."),
    "cut": ("unknown", "The two sides cut the same text into other pieces."),
    "spaces": ("pre-tokenizer", "One side gains or loses whitespace when encoding."),
    "text": ("unknown", "The two sides' ids spell other text."),
    "encode": ("unknown", "The two sides give other ids for the same text."),
    "decode-spaces": ("decoder", "The decoded texts differ in whitespace."),
    "decode": ("decoder", "The two sides decode these ids to different text."),
}


class RecordedExplainer(Explainer):
    @cached_property
    def _tried_in_vain(self) -> Counter[str]:
        return Counter()

    def find_causes(self, accounts: Sequence[Account]) -> None:
        while unsettled := self.known.settle(sorted(accounts, key=lambda each: len(each.origin.input))):
            groups: dict[Symptom, list[Account]] = defaultdict(list)
            for account, symptom in zip(unsettled, self._symptoms([a.rest for a in unsettled]), strict=True):
                groups[symptom].append(account)
            if not any(self._finds_patch(symptom, group) for symptom, group in groups.items()):
                for symptom, group in groups.items():
                    self._list(symptom, group)
                return

    def _finds_patch(self, symptom: Symptom, accounts: Sequence[Account]) -> bool:
        for witness in (each.rest for each in accounts if each.rest.symptoms is None):
            if self._tried_in_vain[symptom.key] >= _TRIES:
                break
            if cause := self.patched_cause(witness):
                self.witnesses[cause].add(witness)
                return True
            self._tried_in_vain[symptom.key] += 1
        return False

    def _list(self, symptom: Symptom, accounts: Sequence[Account]) -> None:
        first = accounts[0].origin
        inputs = frozenset(listed_as(each.origin) for each in accounts)
        cause = self.cause_behind(symptom, first.kind)
        self.known.add(cause, Trigger(inputs=inputs))
        self.witnesses[cause].add(first, minimal=True)  # no shorter input is recorded
        for account in accounts:
            account.credit([cause], settled=True)

    def _symptoms(self, outcomes: Sequence[Outcome]) -> list[Symptom]:
        if outcomes[0].symptoms:
            return [replace(each.symptoms[0], feature="") for each in outcomes if each.symptoms]
        names = self._names([each for each in outcomes if not each.failure])
        named = (Symptom(f"recorded:{name}", *_SYMPTOMS[name]) for name in names)
        return [failure_symptom(each) if each.failure else next(named) for each in outcomes]

    def _names(self, outcomes: list[Outcome]) -> list[str]:
        """The key of _SYMPTOMS for each mismatch."""
        if not outcomes:
            return []
        op, outcomes = outcomes[0].op, self.known.residue(outcomes)
        if isinstance(op, Decode):
            names = ["decode-spaces" if _bare(o.expected) == _bare(o.actual) else "decode" for o in outcomes]
        else:
            names = self._encoding_names(outcomes)
        for option in sorted(op.unusual):
            plainer = self.pair.answered(op.flipped(option), [each.input for each in outcomes])
            right = {each.input for each in compress(plainer, self.known.predicted(plainer))}
            blamed = option if option in _SYMPTOMS else "special"
            names = [
                blamed if each.input in right else name for each, name in zip(outcomes, names, strict=True)
            ]
        return names

    def _encoding_names(self, outcomes: Sequence[Outcome]) -> list[str]:
        """The side that runs tells what text both sides' ids spell."""
        sides = (self.pair.reference, self.pair.candidate)
        pipelines = [side.recording.pipeline for side in sides if side.recording and side.recording.pipeline]
        added = {token.id for each in pipelines for token in each.added}
        added -= {side.description.unk_id for side in sides if side.description}
        live = next((side for side in sides if not side.recording), sides[0])
        texts = iter(
            live.ask(Decode(), [tuple(ids) for each in outcomes for ids in (each.expected, each.actual)])
        )
        names = []
        for outcome, ours, theirs in zip(outcomes, texts, texts, strict=True):
            parted = [added.intersection(ids) for ids in parting(outcome.expected, outcome.actual)]
            if parted[0] != parted[1]:
                names.append("added")
            elif not (isinstance(ours, str) and isinstance(theirs, str)):
                names.append("encode")
            else:
                names.append(
                    "cut" if ours == theirs else "spaces" if _bare(ours) == _bare(theirs) else "text"
                )
        return names


def _bare(text: str) -> str:
    return "".join(text.split())
