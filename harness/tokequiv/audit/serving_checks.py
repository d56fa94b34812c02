"""What the serving cases ask for: the same stop tokens, chats and pairs, and streams that join up."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any
from weakref import WeakKeyDictionary

from tokequiv.adapters.base import Conversation
from tokequiv.audit.checker import Checker
from tokequiv.audit.comparison import Comparison
from tokequiv.audit.session import Audit
from tokequiv.compare.question import Question, input_of, question_for
from tokequiv.errors import TokequivError
from tokequiv.explain import accepted
from tokequiv.explain.serving.answers import Answers
from tokequiv.explain.serving.chat import ChatJudge
from tokequiv.explain.serving.chat_answers import CHAT, refuse_hostile
from tokequiv.explain.serving.judge import Judge
from tokequiv.explain.serving.pair import PairJudge, stores_layout
from tokequiv.explain.serving.replay import checked
from tokequiv.explain.serving.stop import ROLES, StopJudge
from tokequiv.explain.serving.stream import StreamJudge
from tokequiv.inputs.conversations import basic_conversations
from tokequiv.inputs.conversations import conversations as any_conversation
from tokequiv.inputs.sampling import sample
from tokequiv.inputs.serving import Stream

_MOST_SIGNS = 24
_MOST_SIGNS_TO_ACCEPT = 400
_CHATS_TO_ACCEPT = 200
_TEXTS_TO_ENCODE = 40
_ANSWERS: WeakKeyDictionary[Audit, dict[str, Answers]] = WeakKeyDictionary()


def stop_alike(check: Checker) -> None:
    for number, comparison in enumerate(check.comparisons):
        with _reporting_errors(check, comparison):
            judge = StopJudge(*_answers(check, comparison))
            judge.speaks_for_reference = number == 0
            _run(check, comparison, judge, {Question("stop"): list(ROLES)})


def chats_alike(check: Checker, conversations: Sequence[Conversation]) -> None:
    """Under the usual template, and the basic conversations under each named one."""
    if check.audit.options.update_accepted:  # so that an entry holds for any seed
        conversations = [*conversations, *sample(any_conversation(), _CHATS_TO_ACCEPT, seed=-1)]
    screened: list[Mapping[str, str]] = []
    for comparison in check.comparisons:
        with _reporting_errors(check, comparison):
            reference, candidate = _answers(check, comparison)
            for answers in (reference, candidate):
                if answers.templates and answers.templates not in screened:
                    if answers.literal and reference.templates:  # it renders in the sandbox itself
                        answers.ask(CHAT, conversations)
                    else:
                        refuse_hostile(answers.templates, answers.side.source.spec, basic_conversations())
                    screened.append(answers.templates)
            if reference.templates is not None and not reference.templates:
                comparison.skip(check.name, "the reference has no chat template")
                comparison.notes += ["It has a chat template; the reference has none."] * bool(
                    candidate.templates
                )
                continue
            names = [name for name in reference.templates or () if name != "default"]
            named = [{**each, "template": name} for name in names for each in basic_conversations()]
            judge = ChatJudge(reference, candidate)
            _run(check, comparison, judge, {CHAT: [*conversations, *named]})
            texts = sorted(judge.encoded_differently, key=len)
            Checker(check.audit, check.name, comparison).encodes_alike(texts[:_TEXTS_TO_ENCODE])


def streams_join_up(check: Checker, streams: Iterable[Stream]) -> None:
    """With special tokens printed, and skipped too where there are any."""
    reference = check.audit.reference
    streams = list(dict.fromkeys(streams))
    with_specials = [each for each in streams if not reference.specials.absent_from(each[0] + each[1])]
    asked = {
        question_for("stream", {}): streams,
        question_for("stream", {"skip_special": True}): with_specials,
    }
    for number, comparison in enumerate(check.comparisons):
        with _reporting_errors(check, comparison):
            judge = StreamJudge(*_answers(check, comparison))
            safe = {question: _harmless(comparison, question, items) for question, items in asked.items()}
            _run(check, comparison, judge, safe)
            if number == 0:
                faults: dict[str, str] = {}
                for question, items in safe.items():
                    faults = judge.faults_of_reference(question, items) | faults
                reference.runner.notes += tuple(faults.values())


def pairs_alike(check: Checker, pairs: Sequence[tuple[str, str]]) -> None:
    for comparison in check.comparisons:
        sides = (comparison.pair.reference, comparison.pair.candidate)
        if guessing := [side for side in sides if not stores_layout(side)]:
            comparison.skip(check.name, f"{guessing[0].id}: its file does not say how a pair is laid out")
            continue
        with _reporting_errors(check, comparison):
            _run(check, comparison, PairJudge(*_answers(check, comparison)), {Question("pair"): pairs})


def _answers(check: Checker, comparison: Comparison) -> tuple[Answers, Answers]:
    known = _ANSWERS.setdefault(check.audit, {})
    reference, candidate = comparison.pair.reference, comparison.pair.candidate
    return known.setdefault(reference.id, Answers(reference)), known.setdefault(
        candidate.id, Answers(candidate)
    )


def _harmless(comparison: Comparison, question: Question, streams: Sequence[Stream]) -> list[Stream]:
    """Without those whose ids are known to kill the candidate's decode."""
    decode = question_for("decode", question.options)
    deadly = comparison.held_back(decode, [prompt + ids for prompt, ids in streams])
    return [each for at, each in enumerate(streams) if at not in deadly]


@contextmanager
def _reporting_errors(check: Checker, comparison: Comparison) -> Iterator[None]:
    """A refused template or a malformed reply makes the run incomplete, and the other checks still run."""
    try:
        yield
    except TokequivError as error:
        check.audit.errors.append(str(error))
        comparison.skip(check.name, "an error ended it")


def _run(
    check: Checker, comparison: Comparison, judge: Judge, asked: Mapping[Question, Sequence[Any]]
) -> None:
    _install_accepted(check.audit, comparison, judge, next(iter(asked)).op)
    most = _MOST_SIGNS_TO_ACCEPT if check.audit.options.update_accepted else _MOST_SIGNS
    for question, items in asked.items():
        for seen in judge.examine(comparison.casebook, question, items, most):
            comparison.tallies[check.name].inputs += 1
            for cause in {judge.causes[sign.feature] for sign in seen.signs if sign.feature in judge.causes}:
                cause.counts[check.name] += 1
    for reason in judge.reasons:
        comparison.skip(check.name, reason)
    comparison.notes += judge.notes


def _install_accepted(audit: Audit, comparison: Comparison, judge: Judge, op: str) -> None:
    """An entry holds while the candidate gives the same answer to its witness."""
    holding = []
    for entry in audit.entries_for(comparison):
        if input_of(entry.witness)[0] != op:
            continue
        try:
            item = checked(*input_of(accepted.stored_witness(entry)))
        except ValueError as error:
            raise TokequivError(
                f"{audit.options.accept}: the witness of {entry.id} is not valid ({error}). "
                "Remove the entry, and write it again with --update-accepted."
            ) from None
        (seen,) = judge.look(question_for(op, entry.options), [item])
        if seen or op == "stop":
            audit.replayed(entry, bool(seen and seen.signs))
        if seen and seen.signs and entry.actual in (None, accepted.answer_digest(seen.outcome)):
            cause = accepted.accepted_cause(entry)
            cause.shown_by(seen.outcome, minimal=True)
            holding.append(comparison.casebook.add(cause))
    judge.causes |= {feature: cause for cause in holding for feature in sorted(cause.trigger.features)}
