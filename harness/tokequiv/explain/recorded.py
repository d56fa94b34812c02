"""Explains mismatches where one side is recorded, and so cannot be asked about a shrunk input.

Experiments still work: they run on the recorded stages around the other side's vocabulary, and count only
where that stand-in gives the recorded answer. What they leave is grouped by how the answers differ.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from copy import copy
from dataclasses import replace
from functools import cached_property, partial
from itertools import chain
from typing import Any

from tokequiv.compare.pair import Pair
from tokequiv.compare.question import Outcome, decoding, encoding, parting, question_for
from tokequiv.compare.side import Side
from tokequiv.compare.structure import digest
from tokequiv.compare.tolerance import tolerated_by
from tokequiv.explain.casebook import Casebook, Lead
from tokequiv.explain.cause import Cause, Symptom
from tokequiv.explain.lab import Lab
from tokequiv.explain.patch import BOTH, Patch
from tokequiv.explain.symptoms import failure_symptom
from tokequiv.explain.theory import Theory
from tokequiv.explain.triage import Triage

_EXPERIMENTS = 3
"""For each symptom, the number of inputs on which a patch is looked for in vain."""
_AS_DESCRIBED = Patch("as-described", "unknown", "", BOTH, edit=lambda description: description)
_SYMPTOMS = {
    "add_special": ("post-processor", "The two sides add other special tokens to the text."),
    "special": ("added-tokens", "The two sides disagree on whether a token is special."),
    "added": ("added-tokens", "An added token is matched by only one of the two sides."),
    "cut": ("unknown", "The two sides cut the same text into other pieces: a split, merge or score differs."),
    "spaces": ("pre-tokenizer", "One side gains or loses whitespace when encoding."),
    "text": ("unknown", "The two sides' ids spell other text: a normalizer or the vocabulary differs."),
    "encode": ("unknown", "The two sides give other ids for the same text."),
    "decode-spaces": ("decoder", "The decoded texts differ in whitespace."),
    "decode": ("decoder", "The two sides decode these ids to different text."),
    "stream": ("decoder", "The two sides stream these ids as different text."),
    "pair": ("post-processor", "The two sides give other ids or type ids for a pair of texts."),
    "doubled-bos": ("post-processor", "One side begins a chat with BOS twice."),
    "chat": ("unknown", "The two sides render a conversation differently."),
}


def _stand_in(side: Side, other: Side) -> Side:
    pipeline, lender = side.recording and side.recording.pipeline, other.description
    if not pipeline or not lender or pipeline.model != lender.model:
        return side
    described = copy(side)
    described.description = replace(
        pipeline, tokens=lender.tokens, merges=lender.merges, scores=lender.scores
    )
    return described


class _StandInLab(Lab):
    def predict(self, patches: Sequence[Patch], outcomes: Sequence[Outcome]) -> list[Any]:
        if self.reference.description and any(patch.before or patch.forced for patch in patches):
            patches = [*patches, _AS_DESCRIBED]  # the rewritten input has no recorded answer
        return super().predict(patches, outcomes)


def _by_merges(unmerged: Mapping[int, Sequence[int]], _: object, ids: list[int]) -> list[int]:
    return list(chain.from_iterable(unmerged.get(index, (index,)) for index in ids))


class RecordedTheory(Theory):
    def __init__(self, pair: Pair, lab: Lab) -> None:
        reference, candidate = pair.reference, pair.candidate
        described = Pair(_stand_in(reference, candidate), _stand_in(candidate, reference))
        super().__init__(described, _StandInLab(described.reference) if reference.recording else lab)
        self._without_vocabulary = []
        if reference.recording and (unmerged := reference.recording.unmerged):
            cause, fix = "ignore_merges is lost.", "Honour ignore_merges = True in the model."
            after = partial(_by_merges, unmerged)
            self._without_vocabulary = [Patch("model:unmerged", "model", cause, after=after, fix=fix)]

    def proposals(self, witness: Outcome, hint: str = "") -> Iterator[list[Patch]]:
        yield from super().proposals(witness, hint)
        yield self._without_vocabulary


def _listed(outcome: Outcome) -> str:
    """How an accept file names a mismatch: another answer to the same input is another difference."""
    return digest([outcome.question.op, outcome.input, outcome.kind if outcome.failure else outcome.actual])


class RecordedTriage(Triage):
    def __init__(self, casebook: Casebook, patience: int) -> None:
        super().__init__(casebook, patience)
        self._in_vain: Counter[str] = Counter()
        pipelines = (side.recording and side.recording.pipeline for side in self._sides)
        self._added = {token.id for each in pipelines if each for token in each.added}
        self._added -= {each.unk_id for side in self._sides if (each := side.description)}

    @property
    def _sides(self) -> tuple[Side, Side]:
        return self.pair.reference, self.pair.candidate

    def absorb(self, outcomes: Sequence[Outcome]) -> list[Lead]:
        differing = [each for each in self._all_run(list(outcomes)) if each.differs]
        leads = [Lead(each, each) for each in differing if each.failure or not self._follows(each)]
        ordered = sorted(leads, key=lambda lead: len(lead.origin.input))
        open_leads = [lead for lead in self.casebook.settle(ordered) if not self._is_accepted(lead)]
        while open_leads:
            groups: dict[Symptom, list[Lead]] = defaultdict(list)
            for lead, symptom in zip(open_leads, self._symptoms(open_leads), strict=True):
                groups[symptom].append(lead)
            if not any(self._experiment(symptom, group) for symptom, group in groups.items()):
                for symptom, group in groups.items():
                    self._file(symptom, group)
                break
            open_leads = self.casebook.settle(open_leads)
        return leads

    def _all_run(self, outcomes: list[Outcome]) -> list[Outcome]:
        """Asks again for what a crash or a hang left unanswered."""
        done: list[Outcome] = []
        while outcomes:
            done += [each for each in outcomes if not each.not_run]
            self._deaths.update(each.kind for each in outcomes if each.kind in ("crash", "hang"))
            left = [each.input for each in outcomes if each.not_run]
            self.not_run += len(left) if self.gave_up else 0
            outcomes = [] if self.gave_up else self.pair.ask(outcomes[0].question, left)
        return done

    def _follows(self, outcome: Outcome) -> bool:
        """Whether it differs only in its chunks, or as a recorded encoding or decoding does."""
        question, item, expected, actual = outcome
        if question.op == "stream":
            (whole,) = self.pair.ask(question_for("decode", question.options), [item[0] + item[1]])
            joined = whole._replace(expected="".join(expected), actual="".join(actual))
            # After a prompt, a leading space is a space between two words, which no rule tolerates.
            wordpiece = self.pair.description and self.pair.description.model == "WordPiece"
            tolerated = (wordpiece or not item[0]) and tolerated_by(self.pair, joined)
            return whole.differs or not joined.differs or bool(tolerated)
        if question.op == "pair":
            types = {tuple(each["type_ids"]) for each in (expected, actual) if each["type_ids"] is not None}
            if expected["ids"] == actual["ids"]:
                return len(types) < 2
            return any(each.differs for each in self.pair.ask(encoding(add_special=True), item))
        return question.op == "chat" and (expected, actual) in self._chats_encoded

    @cached_property
    def _chats_encoded(self) -> list[tuple[Any, Any]]:
        """Both sides' ids for each recorded text that is a rendered conversation."""
        sections = [each for side in self._sides if side.recording for each in side.recording.sections]
        chats = {tuple(ids) for each in sections if each.op == "chat" for _, ids in each.rows}
        rows = (row for each in sections if each.op == "encode" for row in each.rows)
        texts = [text for text, ids in rows if tuple(ids) in chats]
        return [(each.expected, each.actual) for each in self.pair.ask(encoding(), texts)]

    def _is_accepted(self, lead: Lead) -> bool:
        listed = _listed(lead.origin)
        known = [c for c in self.casebook.causes if c.status == "accepted" and listed in c.trigger.inputs]
        lead.causes += known[:1]
        return bool(known)

    def _experiment(self, symptom: Symptom, leads: Sequence[Lead]) -> bool:
        """True if a patch was confirmed."""
        for witness in (lead.left for lead in leads):
            if (
                self._in_vain[symptom.key] >= _EXPERIMENTS
                or witness.failure
                or witness.question.op not in BOTH
            ):
                break
            if patch := self.casebook.theory.find_patch(witness, self.casebook.ask_safely):
                self.casebook.confirm(patch).shown_by(witness)
                return True
            self._in_vain[symptom.key] += 1
        return False

    def _file(self, symptom: Symptom, leads: Sequence[Lead]) -> None:
        kind = leads[0].origin.kind
        cause = self.casebook.find(symptom.key) or self.casebook.add(
            Cause(symptom.key, symptom.stage, symptom.sentence, kind=kind)
        )
        cause.confidence = "unknown" if symptom.stage == "unknown" else "suspected"
        cause.shown_by(leads[0].origin, minimal=True)  # no shorter input is recorded
        for lead in leads:
            lead.causes.append(cause)
            cause.trigger.inputs.add(_listed(lead.origin))

    def _symptoms(self, leads: Sequence[Lead]) -> list[Symptom]:
        outcomes = [lead.left for lead in leads]
        mismatches = [each for each in outcomes if not each.failure]
        named = (Symptom(f"recorded:{name}", *_SYMPTOMS[name]) for name in self._names(mismatches))
        return [failure_symptom(each) if each.failure else next(named) for each in outcomes]

    def _names(self, outcomes: list[Outcome]) -> list[str]:
        """The key of _SYMPTOMS for each mismatch. All share one question."""
        if not outcomes or (question := outcomes[0].question).op not in BOTH:
            return ["doubled-bos" if _doubles_bos(each) else each.question.op for each in outcomes]
        theory = self.casebook.theory
        outcomes = theory.residue(outcomes)
        if question.op == "decode":
            names = ["decode-spaces" if _bare(o.expected) == _bare(o.actual) else "decode" for o in outcomes]
        else:
            names = self._encoding_names(outcomes)
        for option in sorted(question.unusual):
            plainer = self.pair.ask(question.flipped(option), [each.input for each in outcomes])
            answered = [(at, each) for at, each in enumerate(plainer) if type(each[2]) is type(each[3])]
            answered = [(at, each) for at, each in answered if isinstance(each.actual, list | str)]
            for (at, _), right in zip(answered, theory.explained([o for _, o in answered]), strict=True):
                names[at] = (option if option in _SYMPTOMS else "special") if right else names[at]
        return names

    def _encoding_names(self, outcomes: Sequence[Outcome]) -> list[str]:
        """The side that runs tells what text both sides' ids spell."""
        live = next((side for side in self._sides if not side.recording), self.pair.reference)
        texts = iter(live.ask(decoding(), [tuple(ids) for each in outcomes for ids in each[2:]]))
        names = []
        for outcome, ours, theirs in zip(outcomes, texts, texts, strict=True):
            parted = [self._added.intersection(ids) for ids in parting(outcome.expected, outcome.actual)]
            if parted[0] != parted[1]:
                names.append("added")
            elif not (isinstance(ours, str) and isinstance(theirs, str)):
                names.append("encode")
            else:
                names.append(
                    "cut" if ours == theirs else "spaces" if _bare(ours) == _bare(theirs) else "text"
                )
        return names


def _doubles_bos(outcome: Outcome) -> bool:
    question, _, expected, actual = outcome
    return question.op == "chat" and (actual == expected[:1] + expected or expected == actual[:1] + actual)


def _bare(text: str) -> str:
    return "".join(text.split())
