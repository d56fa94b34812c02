"""What the chat and streaming cases need besides their inputs."""

from collections.abc import Callable, Iterable, Mapping
from functools import cache
from itertools import compress

from tokequiv.adapters.chat_template import configured_tokens, role_tokens
from tokequiv.adapters.server_chats import WANTS_A_DATE, dated
from tokequiv.audit.checker import Checker
from tokequiv.audit.comparison import Comparison
from tokequiv.compare.judges.answers import Answers
from tokequiv.compare.judges.chat_answers import refuse_hostile
from tokequiv.compare.side import Side
from tokequiv.inputs.chat_search import Coverage, covering
from tokequiv.inputs.conversations import basic_conversations
from tokequiv.inputs.serving import chats
from tokequiv.ops.answers import Failure
from tokequiv.ops.chat import Chat
from tokequiv.ops.conversation_features import Conversation
from tokequiv.ops.stream import PromptAndIds, Stream


def chats_alike(check: Checker) -> None:
    """Compares conversations under the usual template, and the basic conversations under each named one.

    Further ones take the branches of the reference's templates, and of the candidate's where they differ.
    """
    screened: list[Mapping[str, str]] = []
    conversations = cache(lambda: chats(check.plan))  # many tokenizers have no template

    @cache
    def search(templates: tuple[tuple[str, str], ...]) -> Coverage:
        tokens = _template_tokens(check.reference)
        return covering(dict(templates), tokens, check.reference.source.spec, check.plan.budget.chat_trials)

    for checker, comparison in check.each():
        with comparison.guarded(check.name, goes_on=True):
            reference, candidate = comparison.judges.reference, comparison.judges.candidate
            for answers in (reference, candidate):
                if answers.templates and answers.templates not in screened:
                    if answers.side.literal and reference.templates:  # it renders in the sandbox itself
                        answers.ask(Chat(), conversations())
                    else:
                        refuse_hostile(answers.templates, answers.side.source.spec, basic_conversations())
                    screened.append(answers.templates)
            if reference.templates is not None and not reference.templates:
                comparison.ledger.skip(check.name, "the reference has no chat template")
                if candidate.templates:
                    comparison.notes.append("It has a chat template; the reference has none.")
                continue
            names = [name for name in reference.templates or () if name != "default"]
            named = [{**each, "template": name} for name in names for each in basic_conversations()]
            checker.ask([Chat()], _for(comparison, [*conversations(), *named]))
            if reference.templates and not comparison.pair.cannot(Chat()):
                _take_branches(checker, comparison, search)


def _for(comparison: Comparison, conversations: list[Conversation]) -> list[Conversation]:
    """A server's clock cannot be set, but many templates take the date from a variable where there is one."""
    sides = comparison.judges.reference, comparison.judges.candidate
    if not any(WANTS_A_DATE in each.side.runner.wants for each in sides):
        return conversations
    return dated(sides[0].templates or sides[1].templates or {}, conversations)


def _template_tokens(side: Side) -> dict[str, str]:
    pieces = side.description.pieces if side.description else []
    by_role = role_tokens(
        Answers(side).serving.special_ids, lambda at: (pieces[at] or None) if at < len(pieces) else None
    )
    return configured_tokens(side.source.folder) | by_role


def _take_branches(
    check: Checker, comparison: Comparison, search: Callable[[tuple[tuple[str, str], ...]], Coverage]
) -> None:
    reference, candidate = comparison.judges.reference, comparison.judges.candidate
    ours, theirs = (search(tuple((each.templates or {}).items())) for each in (reference, candidate))
    # What only the candidate's template takes is no use of the model that the reference stands for.
    further = [each for each, _ in theirs.conversations if theirs is not ours]
    further = list(compress(further, (isinstance(each, list) for each in reference.ask(Chat(), further))))
    asked = _for(comparison, [*(each for each, _ in ours.conversations), *further])
    check.ask([Chat()], asked)
    compared = (
        taken
        for conversation, (_, taken) in zip(asked, ours.conversations, strict=False)
        if all(
            isinstance(each.given(Chat(), conversation), list | Failure) for each in (reference, candidate)
        )
    )
    comparison.ledger.branches = len(frozenset().union(*compared)), ours.branches


def streams_join_up(check: Checker, streams: Iterable[PromptAndIds]) -> None:
    """Compares them with special tokens printed, and skipped too where there are any."""
    reference, streams = check.reference, list(dict.fromkeys(streams))
    with_specials = [each for each in streams if not reference.specials.absent_from(Stream().tokens_in(each))]
    faults: dict[str, str] = {}
    for op, items in ((Stream(), streams), (Stream(skip_special=True), with_specials)):
        check.ask([op], items)
        for comparison in check.comparisons[:1]:
            with comparison.explaining():
                faults = comparison.judges["stream"].faults_of_reference(op, items) | faults
    reference.runner.notes += tuple(faults.values())
